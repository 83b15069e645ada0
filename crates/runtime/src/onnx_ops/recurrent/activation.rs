//! The functions that a recurrent layer applies to its gates.

use dftops_kernel::{Binary, Expr, Unary};

use crate::Error;
use crate::onnx_ops::Attributes;
use crate::onnx_ops::elementwise::{elu, hard_sigmoid, leaky, sigmoid, softplus};

#[derive(Clone)]
pub(super) struct Activation {
    /// Of its first input.
    function: Expr,
    /// Of the size of a gate, before the function.
    clip: Option<f64>,
    /// Whether it is the function that its place has by default, with no clipping.
    pub is_usual: bool,
}

impl Activation {
    /// Those of each direction in turn. The attributes that are lists hold their items as text,
    /// separated by commas. Each alpha and beta goes to the next function that takes one.
    pub fn all(
        attributes: &Attributes,
        usual: &[&str],
        directions: usize,
    ) -> Result<Vec<Self>, Error> {
        let items = |name| {
            let text = attributes.text(name)?.unwrap_or_default();
            Ok::<Vec<_>, Error>(text.split_terminator(',').map(str::trim).collect())
        };
        let numbers = |name| {
            let parsed = items(name)?.into_iter().map(str::parse).collect::<Result<Vec<f64>, _>>();
            parsed.map(Vec::into_iter).map_err(|_| invalid!("{name} must list numbers"))
        };
        let (mut alphas, mut betas) = (numbers("activation_alpha")?, numbers("activation_beta")?);
        let (usual, mut names) = (usual.repeat(directions), items("activations")?);
        if names.is_empty() {
            names.clone_from(&usual);
        }
        // An RNN's default lists two, even for one direction.
        if names.len() != usual.len() && (names.len(), usual.len()) != (2, 1) {
            return Err(invalid!("it needs {} activations, but has {}", usual.len(), names.len()));
        }
        let clip = attributes.float("clip")?;
        let activation = |(name, usual): (&&str, &&str)| {
            let mut alpha = |default| alphas.next().unwrap_or(default);
            let mut beta = |default| betas.next().unwrap_or(default);
            let x = Expr::input(0);
            let function = match &*name.to_lowercase() {
                "affine" => alpha(1.0) * x + beta(0.0),
                "elu" => elu(x, alpha(1.0)),
                "hardsigmoid" => hard_sigmoid(x, alpha(0.2), beta(0.5)),
                "leakyrelu" => leaky(x, alpha(0.01).into()),
                "relu" => x.binary(Binary::Max, 0.0),
                "scaledtanh" => alpha(1.0) * (beta(1.0) * x).unary(Unary::Tanh),
                "sigmoid" => sigmoid(x),
                "softplus" => softplus(x),
                "softsign" => x.clone() / (1.0 + x.unary(Unary::Abs)),
                "tanh" => x.unary(Unary::Tanh),
                "thresholdedrelu" => x.clone().binary(Binary::Greater, alpha(1.0)).select(x, 0.0),
                _ => return Err(invalid!("there is no activation {name:?}")),
            };
            Ok(Self {
                function,
                clip,
                is_usual: name.eq_ignore_ascii_case(usual) && clip.is_none(),
            })
        };
        names.iter().zip(&usual).map(activation).collect()
    }

    pub fn of_gate(&self, gate: Expr) -> Expr {
        self.of(match self.clip {
            Some(clip) => gate.binary(Binary::Max, -clip).binary(Binary::Min, clip),
            None => gate,
        })
    }

    /// With no clipping, as for an LSTM's cell.
    pub fn of(&self, value: Expr) -> Expr {
        self.function.of(&[value])
    }
}
