//! What can be asked of a back end, and what each request needs of its tensors.

use crate::{CosineProblem, FilterProblem, Holding, Kind, Parts, Problem, StftProblem};

/// An operation whose shapes are known. With its tensors' layouts it makes a [`crate::Call`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    Transform(Problem),
    /// The operand is the weights.
    Filter(FilterProblem),
    /// In either direction. The operand is the window.
    Stft(StftProblem),
    /// The input times the operand, or times its conjugate. All three tensors have `shape`.
    Product {
        shape: Vec<usize>,
        conjugates: bool,
    },
    Cosine(CosineProblem),
}

/// What a request needs of one tensor.
#[derive(Clone, Copy)]
pub struct Demand<'a> {
    pub name: &'static str,
    pub shape: &'a [usize],
    /// `None` takes either: a real tensor stands for a complex one with no imaginary parts.
    pub is_complex: Option<bool>,
    /// Whether an axis of 2 follows `shape`: see [`Parts::Planes`].
    pub has_planes: bool,
}

impl<'a> Demand<'a> {
    fn new(name: &'static str, shape: &'a [usize], is_complex: bool) -> Self {
        Self { name, shape, is_complex: Some(is_complex), has_planes: false }
    }

    /// Of the input of `problem`, or of the signal whose frames that is.
    fn input(problem: &Problem, shape: &'a [usize]) -> Self {
        let is_complex = (problem.kind == Kind::RealToComplex).then_some(false);
        Self { is_complex, ..Self::new("input", shape, false) }.held_as(&problem.input_holding)
    }

    fn held_as(self, holding: &Holding) -> Self {
        match holding.parts {
            Parts::Together => self,
            parts => Self { is_complex: Some(false), has_planes: parts == Parts::Planes, ..self },
        }
    }
}

impl Request {
    /// What the input, the operand and the output must be.
    pub fn demands(&self) -> (Demand<'_>, Option<Demand<'_>>, Demand<'_>) {
        let demand = Demand::new;
        let (problem, [input, output], operand) = match self {
            Self::Transform(problem) => {
                (problem, [&problem.input_shape, &problem.output_shape], None)
            }
            Self::Stft(problem) => {
                let mut shapes = [&problem.signal_shape, &problem.spectrum_shape];
                if problem.frames.kind == Kind::ComplexToReal {
                    shapes.reverse();
                }
                let window = demand("window", std::slice::from_ref(&problem.window_len), false);
                (&problem.frames, shapes, Some(window))
            }
            Self::Filter(FilterProblem {
                forward,
                weights_shape,
                output_shape,
                output_holding,
            }) => {
                let output = demand("output", output_shape, forward.kind == Kind::ComplexToComplex);
                return (
                    Demand::input(forward, &forward.input_shape),
                    Some(demand("weight tensor", weights_shape, true)),
                    output.held_as(output_holding),
                );
            }
            Self::Product { shape, .. } => {
                let complex = |name| demand(name, shape, true);
                return (complex("input"), Some(complex("second input")), complex("output"));
            }
            Self::Cosine(CosineProblem { shapes, is_complex, .. }) => {
                let input = demand("input", &shapes.input_shape, *is_complex);
                return (input, None, demand("output", &shapes.output_shape, *is_complex));
            }
        };
        let output = demand("output", output, problem.kind != Kind::ComplexToReal);
        (Demand::input(problem, input), operand, output.held_as(&problem.output_holding))
    }
}
