//! Runs a launch on the processor.
//!
//! An expression is interpreted one step at a time over a tile that fits the nearest cache, so each
//! step is a plain loop that the compiler has vectorised. How work is cut does not depend on the
//! number of threads, so neither do the results.

mod evaluate;
mod indexed;
mod join;
mod lanes;
mod map;
mod math;
mod product;
mod recurrent;
mod reduce;
mod rows;
mod team;
mod tile;
#[cfg(target_arch = "x86_64")]
mod transpose;

use std::ops::Range;

use dftops_cpu::{Engine, Threads};
pub use join::{RowPart, join_rows};
pub use product::{
    Convolution, Fill, Finish, Floats, HAS_DIRECT_PRODUCTS, Taps, curve_before_addition,
    multiply_packed, pack_matrix, packed_matrix_len,
};
pub use recurrent::{Cell, Recurrence};
pub use rows::RowKernel;
use team::{Task, share};
use tile::Tile;

use crate::body::Class;
use crate::launch::Form;
use crate::nest::Places;
use crate::{DataType, Launch};

/// # Safety
/// `storages` are where the memory starts of each input that `launch` was made for, and then of its
/// output. Each is aligned, and holds its tensor's span. Nothing else uses the output's elements,
/// but the output of a map that is no plain copy may be an input with the same layout.
pub unsafe fn run(launch: &Launch, storages: &[*mut u8], engine: Engine) {
    assert_eq!(storages.len(), launch.routine.dtypes.len());
    if launch.output().is_empty() {
        return;
    }
    let (isa, threads) = (Isa::named(engine.simd.name()), engine.threads);
    let bound = BoundLaunch { launch, storages, isa, threads };
    match (launch.routine.form, Class::of(launch.routine.body.dtype())) {
        (Form::Map, _) => map::run(&bound, engine.simd),
        (Form::Indexed, _) => indexed::run(&bound),
        (Form::Reduce(op), Class::Int) => reduce::run::<i64>(&bound, op),
        (Form::Reduce(op), Class::F32) => reduce::run::<f32>(&bound, op),
        (Form::Reduce(op), Class::F64) => reduce::run::<f64>(&bound, op),
        (Form::Product, Class::F64) => product::run::<f64>(&bound, engine),
        (Form::Product, _) => product::run::<f32>(&bound, engine),
    }
}

/// A launch with its memory. To have one is to have the promise of [`run`]: every place that the
/// launch's nests reach can be read, or in the output written.
struct BoundLaunch<'a> {
    launch: &'a Launch,
    storages: &'a [*mut u8],
    isa: Isa,
    threads: Option<&'a dyn Threads>,
}

// SAFETY: threads share the inputs, and each writes its own elements of the output.
unsafe impl Sync for BoundLaunch<'_> {}

impl BoundLaunch<'_> {
    fn output(&self) -> usize {
        self.launch.routine.input_count()
    }

    /// Where index zero is.
    fn origin(&self) -> Places {
        std::array::from_fn(|at| self.launch.offsets_elems.get(at).map_or(0, |&it| it as isize))
    }

    fn address(&self, tensor: usize, places: &Places) -> *mut u8 {
        let size = self.launch.routine.dtypes[tensor].size_bytes() as isize;
        self.storages[tensor].wrapping_offset(places[tensor].wrapping_mul(size))
    }

    /// The tile's address in an input, if it lies there as it would in a register.
    fn in_place(&self, tensor: usize, tile: &Tile) -> Option<*const u8> {
        let dtype = self.launch.routine.dtypes[tensor];
        let is_computed_as_stored = matches!(dtype, DataType::I64 | DataType::F32 | DataType::F64);
        (is_computed_as_stored && tile.is_dense_in(tensor))
            .then(|| self.address(tensor, &tile.places).cast_const())
    }

    fn share(&self, pieces: usize, work: usize, task: Task) {
        share(self.threads, pieces, work, task);
    }
}

/// One of `count` nearly equal ranges that cover `total`.
fn portion(total: usize, number: usize, count: usize) -> Range<usize> {
    let edge = |number: usize| number * (total / count) + number.min(total % count);
    edge(number)..edge(number + 1)
}

/// An instruction set that this processor has.
#[derive(Clone, Copy)]
enum Isa {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// It follows the FFT engine's level, and so `DFTOPS_SIMD`.
    fn named(level: &str) -> Self {
        match level {
            #[cfg(target_arch = "x86_64")]
            "avx512"
                if is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl") =>
            {
                Self::Avx512
            }
            #[cfg(target_arch = "x86_64")]
            "avx512" | "avx2" if is_x86_feature_detected!("avx2") => Self::Avx2,
            _ => Self::Baseline,
        }
    }

    /// Runs `work` compiled for this instruction set. It must be `#[inline(always)]` for that.
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        match self {
            Self::Baseline => work(),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `named` found the features.
            Self::Avx2 => unsafe { with_avx2(work) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Self::Avx512 => unsafe { with_avx512(work) },
        }
    }
}
