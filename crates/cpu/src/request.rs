//! The checks on a request's tensors, and the way to a runnable step.

use dftops_core::{DType, Kind, Layout, Request};

use crate::Error;
use crate::plan::{Job, Loop, Plan, Planner, ShortTime};
use crate::run::{self, Prefetch, Step};
use crate::scratch::Scratch;
use crate::simd::{Real, Simd, Vector, WithVector};

/// All that decides a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub simd: Simd,
    pub input: Layout,
    pub operand: Option<Layout>,
    pub output: Layout,
    pub request: Request,
}

/// What a request needs of one tensor.
pub struct Demand<'a> {
    pub name: &'static str,
    pub shape: &'a [usize],
    /// `None` takes either: a real tensor stands for a complex one with no imaginary parts.
    pub is_complex: Option<bool>,
}

/// Of the input, the second input and the output.
pub(crate) fn demands(request: &Request) -> (Demand<'_>, Option<Demand<'_>>, Demand<'_>) {
    let demand = |name, shape, is_complex| Demand { name, shape, is_complex };
    let (kind, [input, output], operand) = match request {
        Request::Transform(problem) => {
            (problem.kind, [&problem.input_shape, &problem.output_shape], None)
        }
        Request::Filter(problem) => {
            let weights = demand("weight tensor", &problem.weights_shape[..], Some(true));
            let input = demand("input", &problem.forward.input_shape, Some(false));
            return (input, Some(weights), demand("output", &problem.output_shape, Some(false)));
        }
        Request::Stft(problem) => {
            let mut shapes = [&problem.signal_shape, &problem.spectrum_shape];
            if problem.frames.kind == Kind::ComplexToReal {
                shapes.reverse();
            }
            let window = demand("window", std::slice::from_ref(&problem.window_len), Some(false));
            (problem.frames.kind, shapes, Some(window))
        }
    };
    let input = demand("input", input, (kind == Kind::RealToComplex).then_some(false));
    (input, operand, demand("output", output, Some(kind != Kind::ComplexToReal)))
}

impl Demand<'_> {
    fn check(&self, layout: &Layout) -> Result<(), Error> {
        let (tensor, got) = (self.name, layout.element());
        if layout.shape() != self.shape {
            return Err(Error::Shape {
                tensor,
                got: layout.shape().to_vec(),
                needed: self.shape.to_vec(),
            });
        }
        if self.is_complex == Some(!got.is_complex()) {
            return Err(Error::Element { tensor, got });
        }
        Ok(())
    }
}

impl Key {
    /// Checks the layouts, and returns the type to compute in.
    fn precision(&self) -> Result<DType, Error> {
        let (input, operand, output) = demands(&self.request);
        input.check(&self.input)?;
        output.check(&self.output)?;
        assert_eq!(operand.is_some(), self.operand.is_some(), "the request decides the inputs");
        operand
            .zip(self.operand.as_ref())
            .map(|(demand, layout)| demand.check(layout))
            .transpose()?;
        if !self.output.is_nested() {
            return Err(Error::OutputStrides);
        }
        let layouts = [&self.input, &self.output].into_iter().chain(&self.operand);
        let mut dtypes = layouts.map(|layout| layout.element().dtype());
        match dtypes.clone().find(|&dtype| dtype != DType::F64) {
            None => Ok(DType::F64),
            Some(narrow) if dtypes.any(|dtype| dtype == DType::F64) => {
                Err(Error::MixedPrecision(narrow))
            }
            Some(_) => Ok(DType::F32),
        }
    }

    pub fn plan(&self) -> Result<Plan, Error> {
        struct Width;

        impl WithVector for Width {
            type Output = Planner;

            fn call<V: Vector>(self) -> Planner {
                Planner::new(V::LANES, V::Real::DTYPE)
            }
        }

        let mut planner = self.simd.with_vector(self.precision()?, Width);
        let (input, output) = (&self.input, &self.output);
        let operand = || self.operand.as_ref().expect("the layouts were checked");
        Ok(match &self.request {
            _ if output.is_empty() => Plan::Parts(Vec::new()),
            Request::Transform(problem) if problem.is_empty() => {
                planner.zeros(output.element(), &Loop::over_target(output))
            }
            Request::Transform(problem) => {
                planner.transform(&Job::transform(problem, input, output))
            }
            Request::Filter(problem) => {
                let weights = operand().broadcast_to(&problem.forward.output_shape)?;
                planner.plan(&Job::filter(problem, input, &weights, output))
            }
            Request::Stft(problem) => Plan::ShortTime(Box::new(ShortTime::new(
                &mut planner,
                problem,
                input,
                operand(),
                output,
            )?)),
        })
    }

    /// The runnable plan, and roughly the size of its tables.
    pub fn build(&self) -> Result<(Box<dyn Step>, usize), Error> {
        struct Build<'a>(&'a Plan);

        impl WithVector for Build<'_> {
            type Output = Result<Box<dyn Step>, Error>;

            fn call<V: Vector>(self) -> Self::Output {
                run::build::<V>(self.0, Prefetch::On)
            }
        }

        let plan = self.plan()?;
        // Tables grow as the scratch memory does, and failing to allocate one would end the process.
        Scratch::take(plan.scratch_bytes())?;
        Ok((self.simd.with_vector(self.precision()?, Build(&plan))?, plan.scratch_bytes()))
    }
}
