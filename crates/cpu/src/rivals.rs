//! The plans that the planner chooses among, for tests and for `benches/planner.rs`.

use dftops_core::Call;

use crate::engine::places_in;
use crate::run::{Executable, Traffic};
use crate::threads::Context;
use crate::{Error, Simd, prepare};

pub struct Rival {
    pub description: String,
    pub expected_cycles: f64,
    call: Call,
    executable: Box<dyn Executable>,
}

impl Rival {
    /// There are none unless the call is one transform or one filter.
    pub fn all(simd: Simd, call: &Call) -> Result<Vec<Self>, Error> {
        Self::with_traffic(simd, call, Traffic::of(call))
    }

    pub(crate) fn with_traffic(
        simd: Simd,
        call: &Call,
        traffic: Traffic,
    ) -> Result<Vec<Self>, Error> {
        let plans = prepare::planner(simd, call).rivals(&call.stages());
        let rivals = plans.iter().map(|plan| {
            Ok(Self {
                description: plan.to_string(),
                expected_cycles: plan.cycles(),
                call: call.clone(),
                executable: prepare::follow(simd, call, plan, traffic)?,
            })
        });
        rivals.collect()
    }

    /// As [`crate::Engine::call`], on this thread.
    pub fn run(&self, input: &[u8], operand: &[u8], output: &mut [u8]) -> Result<(), Error> {
        let places = places_in(&self.call, input, operand, output)?;
        self.call.check_addresses(
            places.source.addr(),
            places.weights.addr(),
            places.target.addr(),
        )?;
        // SAFETY: the executable was planned for this call, whose tensors were just checked.
        unsafe { self.executable.run(places, &mut Context::default()) }
    }
}
