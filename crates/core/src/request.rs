//! What can be asked of a back end, and what each request needs of its tensors.

use crate::{CosineProblem, FilterProblem, Kind, Problem, StftProblem};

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
}

impl Request {
    /// What the input, the operand and the output must be.
    pub fn demands(&self) -> (Demand<'_>, Option<Demand<'_>>, Demand<'_>) {
        let demand = |name, shape, is_complex| Demand { name, shape, is_complex: Some(is_complex) };
        let (kind, [input, output], operand) = match self {
            Self::Transform(problem) => {
                (problem.kind, [&problem.input_shape, &problem.output_shape], None)
            }
            Self::Stft(problem) => {
                let mut shapes = [&problem.signal_shape, &problem.spectrum_shape];
                if problem.frames.kind == Kind::ComplexToReal {
                    shapes.reverse();
                }
                let window = demand("window", std::slice::from_ref(&problem.window_len), false);
                (problem.frames.kind, shapes, Some(window))
            }
            Self::Filter(problem) => {
                let input = demand("input", &problem.forward.input_shape, false);
                let weights = demand("weight tensor", &problem.weights_shape, true);
                return (input, Some(weights), demand("output", &problem.output_shape, false));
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
        let is_complex = (kind == Kind::RealToComplex).then_some(false);
        let input = Demand { name: "input", shape: input, is_complex };
        (input, operand, demand("output", output, kind != Kind::ComplexToReal))
    }
}
