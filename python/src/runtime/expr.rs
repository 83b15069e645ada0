//! Expressions, written with Python's operators.

#![allow(unsafe_op_in_unsafe_fn, reason = "PyO3's code for operators trips it inside our macro")]

use dftops_runtime::{self as rt, Binary, Unary};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::device::DType;

/// What a kernel computes from one element of each input. Numbers take their neighbour's dtype.
#[pyclass(frozen, module = "dftops.runtime")]
pub struct Expr(pub rt::Expr);

/// An argument that is an expression or a number.
struct Operand(rt::Expr);

impl FromPyObject<'_, '_> for Operand {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(match object.cast::<Expr>() {
            Ok(expr) => expr.get().0.clone(),
            Err(_) => match object.extract() {
                Ok(integer) => rt::Expr::integer(integer),
                Err(_) => object.extract::<f64>()?.into(),
            },
        }))
    }
}

macro_rules! expression_methods {
    (
        unary { $($unary:ident = $unary_op:ident),* }
        binary { $($binary:ident = $binary_op:ident),* }
        reflected { $($reflected:ident = $reflected_op:ident),* }
    ) => {
        #[pymethods]
        impl Expr {
            /// The element of the input at `position`.
            #[staticmethod]
            fn input(position: usize) -> Self {
                Self(rt::Expr::input(position))
            }

            /// `if_true` where this boolean is true, and elsewhere `if_false`.
            fn select(&self, if_true: Operand, if_false: Operand) -> Self {
                Self(self.0.clone().select(if_true.0, if_false.0))
            }

            /// This as `dtype`. Floats become integers by rounding towards zero.
            fn astype(&self, dtype: DType) -> Self {
                Self(self.0.clone().cast(dtype.0))
            }

            fn __pow__(&self, exponent: Operand, _modulus: Option<Py<PyAny>>) -> Self {
                Self(self.0.clone().binary(Binary::Pow, exponent.0))
            }

            fn __rpow__(&self, base: Operand, _modulus: Option<Py<PyAny>>) -> Self {
                Self(base.0.binary(Binary::Pow, &self.0))
            }

            fn __ne__(&self, right: Operand) -> Self {
                self.__eq__(right).__invert__()
            }

            fn __bool__(&self) -> PyResult<bool> {
                Err(PyTypeError::new_err("an expression has no value yet; use &, |, ~ and select"))
            }

            $(fn $unary(&self) -> Self {
                Self(self.0.clone().unary(Unary::$unary_op))
            })*

            $(fn $binary(&self, right: Operand) -> Self {
                Self(self.0.clone().binary(Binary::$binary_op, right.0))
            })*

            $(fn $reflected(&self, left: Operand) -> Self {
                Self(left.0.binary(Binary::$reflected_op, &self.0))
            })*
        }
    };
}

expression_methods! {
    unary {
        __neg__ = Neg, __abs__ = Abs, __invert__ = Not, sqrt = Sqrt, exp = Exp, log = Log,
        sin = Sin, cos = Cos, atan = Atan, tanh = Tanh, erf = Erf, floor = Floor, ceil = Ceil,
        round = Round, isnan = IsNan
    }
    binary {
        __add__ = Add, __sub__ = Sub, __mul__ = Mul, __truediv__ = Div, __and__ = And, __or__ = Or,
        __eq__ = Equal, __lt__ = Less, __le__ = LessEqual, __gt__ = Greater, __ge__ = GreaterEqual,
        fmod = Rem, maximum = Max, minimum = Min
    }
    reflected {
        __radd__ = Add, __rsub__ = Sub, __rmul__ = Mul, __rtruediv__ = Div, __rand__ = And,
        __ror__ = Or
    }
}
