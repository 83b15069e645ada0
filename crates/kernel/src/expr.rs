//! Expressions of one element from each input.

use std::ops;

use serde::{Deserialize, Serialize};

use crate::DataType;

named_enum! {
    /// A function of one value. Those from `sqrt` to `round` take floats.
    Unary, "unary operation" {
        Neg = "neg",
        Abs = "abs",
        Sqrt = "sqrt",
        Exp = "exp",
        Log = "log",
        Sin = "sin",
        Cos = "cos",
        Atan = "atan",
        Tanh = "tanh",
        Erf = "erf",
        Floor = "floor",
        Ceil = "ceil",
        /// Halves go to the even neighbour.
        Round = "round",
        IsNan = "isnan",
        Not = "not",
    }
}

named_enum! {
    /// A function of two values of one type. Integers wrap, and dividing one by zero gives zero.
    Binary, "binary operation" {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// Integers are rounded towards zero.
        Div = "div",
        /// It has the sign of the first value.
        Rem = "rem",
        /// The exponent may be of any type. Between integers, a negative one rounds towards zero.
        Pow = "pow",
        /// NaN if either is.
        Max = "max",
        /// NaN if either is.
        Min = "min",
        Equal = "equal",
        Less = "less",
        LessEqual = "less_equal",
        Greater = "greater",
        GreaterEqual = "greater_equal",
        And = "and",
        Or = "or",
    }
}

/// One step of an expression. Its operands are the positions of earlier steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Node {
    Input(usize),
    /// The bits of an `f64`, since JSON has no infinity.
    Constant(u64),
    /// A number that no `f64` holds.
    Integer(i64),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    Select(usize, usize, usize),
    Cast(DataType, usize),
}

impl Node {
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let operands = match self {
            Self::Input(_) | Self::Constant(_) | Self::Integer(_) => [None; 3],
            Self::Unary(_, a) | Self::Cast(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        operands.into_iter().flatten()
    }

    fn renumbered(self, places: &[usize]) -> Self {
        match self {
            Self::Input(_) | Self::Constant(_) | Self::Integer(_) => self,
            Self::Unary(op, a) => Self::Unary(op, places[a]),
            Self::Binary(op, a, b) => Self::Binary(op, places[a], places[b]),
            Self::Select(a, b, c) => Self::Select(places[a], places[b], places[c]),
            Self::Cast(dtype, a) => Self::Cast(dtype, places[a]),
        }
    }
}

/// What a kernel computes from one element of each input.
///
/// It has no type of its own: inputs bring theirs, and a number takes that of its neighbour.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<Node>")]
pub struct Expr(Vec<Node>);

impl Expr {
    /// The element of the input at `position`.
    pub fn input(position: usize) -> Self {
        Self(vec![Node::Input(position)])
    }

    /// A number that keeps all its digits beside an int64.
    #[doc(hidden)]
    pub fn integer(value: i64) -> Self {
        let is_exact = value as f64 as i128 == value.into();
        if is_exact { Self::from(value as f64) } else { Self(vec![Node::Integer(value)]) }
    }

    /// `op` of this.
    #[must_use]
    pub fn unary(self, op: Unary) -> Self {
        self.then(|value| Node::Unary(op, value))
    }

    /// `op` of this and `right`.
    #[must_use]
    pub fn binary(mut self, op: Binary, right: impl Into<Self>) -> Self {
        let (left, right) = (self.result(), self.absorb(&right.into(), &[]));
        self.then(|_| Node::Binary(op, left, right))
    }

    /// `if_true` where this boolean is true, and elsewhere `if_false`.
    #[must_use]
    pub fn select(mut self, if_true: impl Into<Self>, if_false: impl Into<Self>) -> Self {
        let condition = self.result();
        let [yes, no] = [if_true.into(), if_false.into()].map(|arm| self.absorb(&arm, &[]));
        self.then(|_| Node::Select(condition, yes, no))
    }

    /// This as `dtype`. Floats become integers by rounding towards zero.
    #[must_use]
    pub fn cast(self, dtype: DataType) -> Self {
        self.then(|value| Node::Cast(dtype, value))
    }

    /// This with `arguments` in the places of its first inputs.
    #[doc(hidden)]
    #[must_use]
    pub fn of(&self, arguments: &[Self]) -> Self {
        let mut whole = Self(Vec::new());
        let places: Vec<_> = arguments.iter().map(|each| whole.absorb(each, &[])).collect();
        // An earlier step may be the result, and no step is kept after it.
        let result = whole.absorb(self, &places);
        whole.0.truncate(result + 1);
        whole
    }

    /// How many operations, inputs and numbers it has.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.0
    }

    fn result(&self) -> usize {
        self.0.len() - 1
    }

    fn then(mut self, step: impl FnOnce(usize) -> Node) -> Self {
        self.0.push(step(self.result()));
        self
    }

    /// Adds the steps of `other` that this lacks, and returns where its result is.
    fn absorb(&mut self, other: &Self, inputs: &[usize]) -> usize {
        let mut places = Vec::with_capacity(other.0.len());
        for node in &other.0 {
            places.push(match node.renumbered(&places) {
                Node::Input(position) if position < inputs.len() => inputs[position],
                node => self.0.iter().position(|&held| held == node).unwrap_or_else(|| {
                    self.0.push(node);
                    self.result()
                }),
            });
        }
        places[other.result()]
    }
}

#[doc(hidden)]
impl TryFrom<Vec<Node>> for Expr {
    type Error = &'static str;

    fn try_from(nodes: Vec<Node>) -> Result<Self, Self::Error> {
        let looks_back = |(place, node): (usize, &Node)| node.operands().all(|at| at < place);
        let is_valid = !nodes.is_empty() && nodes.iter().enumerate().all(looks_back);
        is_valid.then_some(Self(nodes)).ok_or("an expression needs steps that read earlier ones")
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self(vec![Node::Constant(value.to_bits())])
    }
}

impl From<&Self> for Expr {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}

impl ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

macro_rules! arithmetic {
    ($($op:ident $method:ident),*) => {$(
        impl<R: Into<Expr>> ops::$op<R> for Expr {
            type Output = Expr;

            fn $method(self, right: R) -> Expr {
                self.binary(Binary::$op, right)
            }
        }

        impl ops::$op<Expr> for f64 {
            type Output = Expr;

            fn $method(self, right: Expr) -> Expr {
                Expr::from(self).binary(Binary::$op, right)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div, Rem rem);
