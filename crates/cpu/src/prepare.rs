//! From a call to an executable, for one instruction set.

use dftops_core::Call;

use crate::Error;
use crate::plan::{Machine, Plan, Planner};
use crate::run::{self, Executable, Traffic};
use crate::scratch::Scratch;
use crate::simd::{Simd, Vector, WithVector};

pub fn plan(simd: Simd, call: &Call) -> Plan {
    planner(simd, call).stages(&call.stages())
}

pub fn planner(simd: Simd, call: &Call) -> Planner {
    struct Width;

    impl WithVector for Width {
        type Output = Planner;

        fn call<V: Vector>(self) -> Planner {
            Planner::new(Machine::of::<V>())
        }
    }

    simd.with_vector(call.precision(), Width)
}

/// The executable, and roughly the size of its tables.
pub fn build(simd: Simd, call: &Call) -> Result<(Box<dyn Executable>, usize), Error> {
    let plan = plan(simd, call);
    Ok((follow(simd, call, &plan, Traffic::of(call))?, plan.scratch_bytes()))
}

/// `plan` was made for `simd` and `call`.
pub fn follow(
    simd: Simd,
    call: &Call,
    plan: &Plan,
    traffic: Traffic,
) -> Result<Box<dyn Executable>, Error> {
    struct Build<'a>(&'a Plan, Traffic);

    impl WithVector for Build<'_> {
        type Output = Result<Box<dyn Executable>, Error>;

        fn call<V: Vector>(self) -> Self::Output {
            run::build::<V>(self.0, self.1)
        }
    }

    // Tables grow as the scratch memory does, and failing to allocate one would end the process.
    Scratch::take(plan.scratch_bytes())?;
    simd.with_vector(call.precision(), Build(plan, traffic))
}
