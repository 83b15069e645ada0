//! From a call to an executable, for one instruction set.

use dftops_core::Call;

use crate::Error;
use crate::plan::{Plan, Planner};
use crate::run::{self, Executable, Prefetch};
use crate::scratch::Scratch;
use crate::simd::{Real, Simd, Vector, WithVector};

pub fn plan(simd: Simd, call: &Call) -> Plan {
    struct Width;

    impl WithVector for Width {
        type Output = Planner;

        fn call<V: Vector>(self) -> Planner {
            Planner::new(V::LANES, V::Real::DTYPE)
        }
    }

    simd.with_vector(call.precision(), Width).stages(&call.stages())
}

/// The executable, and roughly the size of its tables.
pub fn build(simd: Simd, call: &Call) -> Result<(Box<dyn Executable>, usize), Error> {
    struct Build<'a>(&'a Plan);

    impl WithVector for Build<'_> {
        type Output = Result<Box<dyn Executable>, Error>;

        fn call<V: Vector>(self) -> Self::Output {
            run::build::<V>(self.0, Prefetch::On)
        }
    }

    let plan = plan(simd, call);
    // Tables grow as the scratch memory does, and failing to allocate one would end the process.
    Scratch::take(plan.scratch_bytes())?;
    Ok((simd.with_vector(call.precision(), Build(&plan))?, plan.scratch_bytes()))
}
