//! The roots of unity that a kernel reads from memory, rounded from f64.

use dftops_core::roots;
use num_complex::{Complex32, Complex64};

/// What a table holds of each root `w`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Root,
    Conjugate,
    /// `(1 + i w) / 2`, as `mirror.cuh` needs it.
    Untangling,
}

/// `w = exp(-2 pi i * row * column / turn)`, for `columns` columns of each row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Table {
    pub rows: std::ops::Range<usize>,
    pub columns: usize,
    pub turn: usize,
    pub form: Form,
}

#[derive(Default)]
pub(super) struct Tables(Vec<Table>);

impl Tables {
    /// Where `table` starts, counted in values. Equal tables are stored once, and each starts at
    /// an even place, so that a kernel can load two values at once.
    pub fn offset_of(&mut self, table: Table) -> usize {
        let earlier = self.0.iter().take_while(|&other| *other != table);
        let offset = earlier.map(Table::padded_len).sum();
        if !self.0.contains(&table) {
            self.0.push(table);
        }
        offset
    }

    pub fn bytes(&self) -> Vec<u8> {
        let values =
            self.0.iter().flat_map(|table| (0..table.padded_len()).map(|at| table.value(at)));
        values.flat_map(|value| [value.re, value.im]).flat_map(f32::to_ne_bytes).collect()
    }
}

impl Table {
    fn padded_len(&self) -> usize {
        (self.rows.len() * self.columns).next_multiple_of(2)
    }

    fn value(&self, at: usize) -> Complex32 {
        let power = (self.rows.start + at / self.columns) * (at % self.columns);
        let root = roots::root(power % self.turn, self.turn);
        let value = match self.form {
            Form::Root => root,
            Form::Conjugate => root.conj(),
            Form::Untangling => (1.0 + Complex64::I * root) / 2.0,
        };
        Complex32::new(value.re as f32, value.im as f32)
    }
}
