//! Rectangles of elements, and their moves between tensors and registers.

use half::{bf16, f16};

use super::Isa;
use crate::DataType;
use crate::nest::{Loop, Nest, Places};

/// The most elements in a tile. A few registers of this many fit the first-level cache.
pub(super) const TILE_ELEMS: usize = 1024;

/// A nest whose innermost loop is taken `step` iterations at a time.
pub(super) struct Chunks {
    outer: Nest,
    pub inner: Loop,
    pub step: usize,
    /// Whether the outer loops go round for each chunk of the innermost, and not the reverse.
    pub is_outer_faster: bool,
}

impl Chunks {
    pub fn new(loops: &[Loop], most: usize) -> Self {
        let (&inner, outer) = loops.split_last().unwrap_or((&Loop::ONCE, &[]));
        let (outer, step) = (Nest::new(outer.iter().copied()), inner.len.min(most).max(1));
        Self { outer, inner, step, is_outer_faster: false }
    }

    pub fn count(&self) -> usize {
        self.outer.count() * self.inner.len.div_ceil(self.step)
    }

    /// Moves `places` to the chunk of this number, and returns the loop over it.
    pub fn enter(&self, places: &mut Places, number: usize) -> Loop {
        let per_row = self.inner.len.div_ceil(self.step);
        let (row, chunk) = match self.is_outer_faster {
            true => (number % self.outer.count(), number / self.outer.count()),
            false => (number / per_row, number % per_row),
        };
        let start = chunk * self.step;
        self.outer.advance(places, row);
        self.inner.advance(places, start);
        Loop { len: self.step.min(self.inner.len - start), ..self.inner }
    }
}

/// Two loops from `places`. In a register its elements lie row by row, with no gaps.
pub(super) struct Tile {
    pub places: Places,
    pub rows: Loop,
    pub columns: Loop,
}

impl Tile {
    pub fn len(&self) -> usize {
        self.rows.len * self.columns.len
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.rows.len, self.columns.len]
    }

    pub fn strides(&self, tensor: usize) -> [isize; 2] {
        [self.rows.strides[tensor], self.columns.strides[tensor]]
    }

    /// Whether it lies in `tensor` as it would in a register.
    pub fn is_dense_in(&self, tensor: usize) -> bool {
        let [down, across] = self.strides(tensor);
        (self.columns.len == 1 || across == 1)
            && (self.rows.len == 1 || down == self.columns.len as isize)
    }
}

/// A move of a rectangle. Each end is its first element, and its strides down and across.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub isa: Isa,
    pub shape: [usize; 2],
    pub from: (*const u8, [isize; 2]),
    pub to: (*mut u8, [isize; 2]),
}

impl Move {
    /// Swaps its two loops.
    pub fn transpose(&mut self) {
        self.shape.reverse();
        self.from.1.reverse();
        self.to.1.reverse();
    }
}

/// # Safety
/// For each of these, both rectangles are aligned memory of the types that it moves between, and
/// they are apart.
impl Move {
    pub unsafe fn copy(self, size_bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match size_bytes {
                1 => self.converting(|bits: u8| bits),
                2 => self.converting(|bits: u16| bits),
                #[cfg(target_arch = "x86_64")]
                4 if super::transpose::copy(self) => {}
                4 => self.converting(|bits: u32| bits),
                _ => self.converting(|bits: u64| bits),
            }
        }
    }

    /// From `dtype` to what it is computed in.
    pub unsafe fn widen(self, dtype: DataType) {
        // SAFETY: the caller's promise.
        unsafe {
            match dtype {
                DataType::Bool => self.converting(|byte: u8| i64::from(byte != 0)),
                DataType::U8 => self.converting::<u8, i64>(From::from),
                DataType::I8 => self.converting::<i8, i64>(From::from),
                DataType::U16 => self.converting::<u16, i64>(From::from),
                DataType::I16 => self.converting::<i16, i64>(From::from),
                DataType::U32 => self.converting::<u32, i64>(From::from),
                DataType::I32 => self.converting::<i32, i64>(From::from),
                DataType::F16 => self.converting(f16::to_f32_const),
                DataType::BF16 => self.converting(bf16::to_f32),
                _ => self.copy(dtype.size_bytes()),
            }
        }
    }

    /// To `dtype` from what it is computed in.
    pub unsafe fn narrow(self, dtype: DataType) {
        // SAFETY: the caller's promise.
        unsafe {
            match (dtype, dtype.size_bytes()) {
                (DataType::F16, _) => self.converting(f16::from_f32_const),
                (DataType::BF16, _) => self.converting(bf16::from_f32),
                (DataType::F32, size) | (_, size @ 8) => self.copy(size),
                (_, 1) => self.converting(|value: i64| value as u8),
                (_, 2) => self.converting(|value: i64| value as u16),
                _ => self.converting(|value: i64| value as u32),
            }
        }
    }

    unsafe fn converting<S: Copy, T>(mut self, convert: impl Fn(S) -> T) {
        // A pair, as of a complex number, is too short to be the inner loop.
        if self.shape[1] < 8 && self.shape[0] > self.shape[1] {
            self.transpose();
        }
        let Self { isa, shape: [rows, columns], from: (from, reads), to: (to, writes) } = self;
        let (from, to) = (from.cast::<S>(), to.cast::<T>());
        // Strides that are constants let the compiler use whole vectors.
        macro_rules! with_strides {
            ($read:expr, $write:expr) => {
                for row in 0..rows as isize {
                    let from = from.wrapping_offset(row * reads[0]);
                    let to = to.wrapping_offset(row * writes[0]);
                    for at in 0..columns as isize {
                        // SAFETY: the caller's promise.
                        unsafe { to.offset(at * $write).write(convert(*from.offset(at * $read))) };
                    }
                }
            };
        }
        isa.run(
            #[inline(always)]
            move || match (reads[1], writes[1]) {
                (1, 1) => with_strides!(1, 1),
                (0, 1) => with_strides!(0, 1),
                (2, 1) => with_strides!(2, 1),
                (1, 2) => with_strides!(1, 2),
                (read, write) => with_strides!(read, write),
            },
        );
    }
}
