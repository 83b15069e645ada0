//! Runs a [`plan::RealBins`].

use super::{Executable, Places};
use crate::Error;
use crate::plan::{self, Loop, Offsets};
use crate::threads::Context;

pub struct RealBins {
    /// The longest loop, which runs inside the others.
    inner: Loop,
    outer: Vec<Loop>,
    zero: Vec<u8>,
}

impl RealBins {
    pub fn new(plan: &plan::RealBins) -> Self {
        let mut outer = plan.loops.clone();
        outer.sort_by_key(|each| each.len);
        let inner = outer.pop().unwrap_or(Loop::new(1, Offsets::default()));
        Self { inner, outer, zero: plan.dtype.encode([plan.zero]) }
    }
}

impl Executable for RealBins {
    unsafe fn run(&self, places: Places, _: &mut Context) -> Result<(), Error> {
        for turn in 0..Loop::turns(&self.outer) {
            let first = places.offset(Loop::offsets(&self.outer, turn));
            for index in 0..self.inner.len {
                let number = first.offset(self.inner.step * index).target;
                // SAFETY: the loops reach numbers of the target, which have the size of `zero`.
                unsafe { number.copy_from_nonoverlapping(self.zero.as_ptr(), self.zero.len()) };
            }
        }
        Ok(())
    }

    fn visits(&self) -> usize {
        0
    }
}
