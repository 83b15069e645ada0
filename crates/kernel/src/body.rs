//! An expression once its inputs' types are known, in the few operations that back ends implement.

use crate::expr::Node;
use crate::{Binary, DataType, Error, Expr, Unary};

/// What a value is computed in. Booleans are the integers 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Int,
    F32,
    F64,
}

impl Class {
    pub fn of(dtype: DataType) -> Self {
        match dtype {
            DataType::F64 => Self::F64,
            _ if dtype.is_float() => Self::F32,
            _ => Self::Int,
        }
    }
}

/// Typed steps, of which the last is the result. None is `integer`, `not`, `and`, `or`, `greater`
/// or `greater_equal`. A cast rounds or wraps, even to the type that it reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Body(pub Vec<(Node, DataType)>);

#[derive(Clone, Copy)]
enum Operand {
    Step(usize),
    /// It has no type until it is used.
    Number(f64),
    /// A number that no `f64` holds.
    Integer(i64),
}

impl Body {
    pub fn new(expr: &Expr, inputs: &[DataType]) -> Result<Self, Error> {
        let (mut body, mut values) = (Self(Vec::new()), Vec::with_capacity(expr.size()));
        for &node in expr.nodes() {
            values.push(match node {
                Node::Constant(bits) => Operand::Number(f64::from_bits(bits)),
                Node::Integer(value) => Operand::Integer(value),
                Node::Input(position) => Operand::Step(body.push(node, inputs[position])),
                Node::Unary(op, a) => Operand::Step(body.unary(op, values[a])?),
                Node::Binary(op, a, b) => Operand::Step(body.binary(op, values[a], values[b])?),
                Node::Select(a, b, c) => {
                    Operand::Step(body.select([a, b, c].map(|at| values[at]))?)
                }
                Node::Cast(dtype, a) => Operand::Step(body.cast(dtype, values[a])),
            });
        }
        let [result] = body.alike("the result", [values[values.len() - 1]])?.0;
        body.0.truncate(result + 1);
        match body.0.iter().find(|step| step.1 == DataType::U64) {
            Some(&(_, dtype)) => Err(Error::Operand { op: "a kernel", dtype }),
            None => Ok(body),
        }
    }

    pub fn dtype(&self) -> DataType {
        self.0[self.0.len() - 1].1
    }

    fn push(&mut self, node: Node, dtype: DataType) -> usize {
        self.0.push((node, dtype));
        self.0.len() - 1
    }

    /// Integers are computed in a wide type, so a narrow one wraps after each step.
    fn push_wrapping(&mut self, node: Node, dtype: DataType) -> usize {
        let value = self.push(node, dtype);
        let is_narrow = !dtype.is_float() && dtype != DataType::I64;
        if is_narrow { self.push(Node::Cast(dtype, value), dtype) } else { value }
    }

    fn constant(&mut self, value: f64, dtype: DataType) -> usize {
        let value = if dtype.is_float() { value } else { dtype.rounded(value) };
        self.push(Node::Constant(value.to_bits()), dtype)
    }

    /// Constants are `f64`s, so an int64 is the sum of its two halves.
    fn integer(&mut self, value: i64, dtype: DataType) -> usize {
        if dtype != DataType::I64 {
            return self.constant(value as f64, dtype);
        }
        let low = value & i64::from(u32::MAX);
        let [high, low] = [value - low, low].map(|half| self.constant(half as f64, dtype));
        self.push(Node::Binary(Binary::Add, high, low), dtype)
    }

    /// Gives the operands their one type, which among numbers alone is float32.
    fn alike<const N: usize>(
        &mut self,
        op: &'static str,
        operands: [Operand; N],
    ) -> Result<([usize; N], DataType), Error> {
        let mut dtypes = operands.iter().filter_map(|operand| match *operand {
            Operand::Step(at) => Some(self.0[at].1),
            Operand::Number(_) | Operand::Integer(_) => None,
        });
        let dtype = dtypes.next().unwrap_or(DataType::F32);
        if let Some(other) = dtypes.find(|&other| other != dtype) {
            return Err(Error::Mixed { op, dtypes: [dtype, other] });
        }
        let mut steps = [0; N];
        for (step, operand) in steps.iter_mut().zip(operands) {
            *step = match operand {
                Operand::Step(at) => at,
                Operand::Number(value) if dtype.is_float() || dtype.rounded(value) == value => {
                    self.constant(value, dtype)
                }
                Operand::Number(value) => return Err(Error::Number { value, dtype }),
                Operand::Integer(value) if dtype.is_float() || dtype == DataType::I64 => {
                    self.integer(value, dtype)
                }
                Operand::Integer(value) => {
                    return Err(Error::Number { value: value as f64, dtype });
                }
            };
        }
        Ok((steps, dtype))
    }

    fn cast(&mut self, dtype: DataType, operand: Operand) -> usize {
        match operand {
            Operand::Number(value) => self.constant(value, dtype),
            Operand::Integer(value) => self.integer(value, dtype),
            // Half precision may hold more digits here than its type has.
            Operand::Step(at) if self.0[at].1 == dtype && dtype.size_bytes() != 2 => at,
            Operand::Step(at) => self.push(Node::Cast(dtype, at), dtype),
        }
    }

    fn unary(&mut self, op: Unary, operand: Operand) -> Result<usize, Error> {
        let ([a], dtype) = self.alike(op.name(), [operand])?;
        match (op, dtype) {
            (Unary::Not, DataType::Bool) => {
                self.binary(Binary::Equal, operand, Operand::Number(0.0))
            }
            (Unary::Not, _) | (_, DataType::Bool) => Err(Error::Operand { op: op.name(), dtype }),
            (Unary::Neg | Unary::Abs, _) => Ok(self.push_wrapping(Node::Unary(op, a), dtype)),
            _ if !dtype.is_float() => Err(Error::Operand { op: op.name(), dtype }),
            (Unary::IsNan, _) => Ok(self.push(Node::Unary(op, a), DataType::Bool)),
            _ => Ok(self.push(Node::Unary(op, a), dtype)),
        }
    }

    fn binary(&mut self, op: Binary, left: Operand, right: Operand) -> Result<usize, Error> {
        if op == Binary::Pow {
            return self.power(left, right);
        }
        let ([a, b], dtype) = self.alike(op.name(), [left, right])?;
        let (node, dtype) = match (op, dtype) {
            (Binary::Equal | Binary::Less | Binary::LessEqual, _) => {
                (Node::Binary(op, a, b), DataType::Bool)
            }
            (Binary::Greater, _) => (Node::Binary(Binary::Less, b, a), DataType::Bool),
            (Binary::GreaterEqual, _) => (Node::Binary(Binary::LessEqual, b, a), DataType::Bool),
            (Binary::Max | Binary::Min, _) => (Node::Binary(op, a, b), dtype),
            (Binary::And, DataType::Bool) => (Node::Binary(Binary::Min, a, b), dtype),
            (Binary::Or, DataType::Bool) => (Node::Binary(Binary::Max, a, b), dtype),
            (Binary::And | Binary::Or, _) | (_, DataType::Bool) => {
                return Err(Error::Operand { op: op.name(), dtype });
            }
            _ => return Ok(self.push_wrapping(Node::Binary(op, a, b), dtype)),
        };
        Ok(self.push(node, dtype))
    }

    fn power(&mut self, base: Operand, exponent: Operand) -> Result<usize, Error> {
        let dtype = match (base, exponent) {
            (Operand::Step(at), _) | (_, Operand::Step(at)) => self.0[at].1,
            _ => DataType::F32,
        };
        let known = match exponent {
            Operand::Number(value) => value,
            Operand::Integer(value) => value as f64,
            Operand::Step(at) => match self.0[at].0 {
                Node::Constant(bits) => f64::from_bits(bits),
                _ => f64::NAN,
            },
        };
        if known == 2.0 || known == 3.0 {
            let square = self.binary(Binary::Mul, base, base)?;
            let is_cube = known == 3.0;
            return if is_cube {
                self.binary(Binary::Mul, Operand::Step(square), base)
            } else {
                Ok(square)
            };
        }
        let is_whole = |operand| match operand {
            Operand::Step(at) => !self.0[at].1.is_float(),
            Operand::Number(value) => DataType::I32.rounded(value) == value,
            Operand::Integer(_) => true,
        };
        if Class::of(dtype) == Class::Int && is_whole(base) && is_whole(exponent) {
            let [a, b] = [base, exponent].map(|operand| match operand {
                Operand::Step(at) => at,
                Operand::Number(value) => self.constant(value, DataType::I32),
                Operand::Integer(value) => self.integer(value, DataType::I64),
            });
            return Ok(self.push_wrapping(Node::Binary(Binary::Pow, a, b), dtype));
        }
        let wide = if Class::of(dtype) == Class::F32 { DataType::F32 } else { DataType::F64 };
        let [a, b] = [base, exponent].map(|operand| self.cast(wide, operand));
        let power = self.push(Node::Binary(Binary::Pow, a, b), wide);
        Ok(self.cast(dtype, Operand::Step(power)))
    }

    fn select(&mut self, [condition, if_true, if_false]: [Operand; 3]) -> Result<usize, Error> {
        match self.alike("select", [condition])? {
            ([condition], DataType::Bool) => {
                let ([yes, no], dtype) = self.alike("select", [if_true, if_false])?;
                Ok(self.push(Node::Select(condition, yes, no), dtype))
            }
            (_, dtype) => Err(Error::Operand { op: "the condition of select", dtype }),
        }
    }
}
