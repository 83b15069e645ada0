//! The roots of unity that a kernel reads from memory, rounded from f64.

use dftops_core::roots;
use num_complex::Complex32;

/// `exp(sign * 2 pi i * row * column / turn)`, for `columns` columns of each row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Table {
    pub rows: std::ops::Range<usize>,
    pub columns: usize,
    pub turn: usize,
    pub sign: i8,
}

#[derive(Default)]
pub(super) struct Tables(Vec<Table>);

impl Tables {
    /// Where `table` starts, counted in values. Equal tables are stored once.
    pub fn offset_of(&mut self, table: Table) -> usize {
        let earlier = self.0.iter().take_while(|&other| *other != table);
        let offset = earlier.map(|other| other.rows.len() * other.columns).sum();
        if !self.0.contains(&table) {
            self.0.push(table);
        }
        offset
    }

    pub fn bytes(&self) -> Vec<u8> {
        let roots = self.0.iter().flat_map(|table| {
            table
                .rows
                .clone()
                .flat_map(move |row| (0..table.columns).map(move |at| table.root(row * at)))
        });
        roots.flat_map(|root| [root.re, root.im]).flat_map(f32::to_ne_bytes).collect()
    }
}

impl Table {
    fn root(&self, power: usize) -> Complex32 {
        let root = roots::root(power % self.turn, self.turn);
        Complex32::new(root.re as f32, (root.im * -f64::from(self.sign)) as f32)
    }
}
