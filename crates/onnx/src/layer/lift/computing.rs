//! The standard operators that compute: element by element, or by sums of products.

use dftops_core::operator::Form;

use super::super::{Operation, Pieces};
use super::shaped::{Factors, Shaped, first_factor};
use super::{Lifter, TOO_LARGE, UNEQUAL, UNKNOWN};
use crate::facts::{MAX_RANK, product};
use crate::proto::NodeProto;
use crate::recognise::{Declined, MISSHAPEN, require};

const UNARY: [&str; 18] = [
    "Abs",
    "Cos",
    "Elu",
    "Erf",
    "Exp",
    "Gelu",
    "LeakyRelu",
    "Log",
    "Mish",
    "Neg",
    "Reciprocal",
    "Relu",
    "Selu",
    "Sigmoid",
    "Sin",
    "Softplus",
    "Sqrt",
    "Tanh",
];
const BINARY: [&str; 5] = ["Add", "Div", "Mul", "Pow", "Sub"];
const SUMMING: [&str; 6] = ["Einsum", "Gemm", "MatMul", "ReduceL2", "ReduceSum", "ReduceSumSquare"];

pub fn is_computing(op: &str) -> bool {
    UNARY.contains(&op) || BINARY.contains(&op) || SUMMING.contains(&op)
}

/// Names an axis of a sum of products. Those of an ellipsis count from its end, and lie below the letters.
type Label = usize;

/// A value, with a label for each of its axes.
type Labelled = (Shaped, Vec<Label>);

fn from_end(rank: usize) -> Vec<Label> {
    (0..rank).rev().collect()
}

impl<'a> Lifter<'a> {
    pub(super) fn computed(&mut self, op: &str, node: &'a NodeProto) -> Result<Shaped, Declined> {
        if let Some(name) = UNARY.iter().chain(&BINARY).find(|&&name| name == op) {
            let count = 1 + usize::from(BINARY.contains(name));
            let operands = (0..count)
                .map(|at| self.operand(node, at).or_else(|why| self.exponent(node, at).ok_or(why)));
            let operands: Vec<_> = operands.collect::<Result<_, _>>()?;
            let operation = Operation::Standard(name, self.layer.keep_attributes(&node.attribute));
            return self.pointwise(operands, |_| operation);
        }
        match op {
            "Einsum" => self.einsum(node),
            "MatMul" => {
                let [a, b] = [self.operand(node, 0)?, self.operand(node, 1)?];
                self.matrix_product(a, b)
            }
            "Gemm" => self.gemm(node),
            _ => self.reduced(op, node),
        }
    }

    /// That of a `Pow` may have another type.
    fn exponent(&mut self, node: &NodeProto, position: usize) -> Option<Shaped> {
        let (facts, name) =
            (self.facts(), node.input_at(1).filter(|_| (node.op_type(), position) == ("Pow", 1))?);
        let int = || Some(facts.int(name)?.known()? as f64);
        let exponent = int()
            .or_else(|| facts.real(name)?.known())
            .filter(|exponent| [0.5, 2.0].contains(exponent))?;
        Some(Shaped::of(self.layer.number(exponent, facts.dims(name)?).into()))
    }

    /// `operation` is given the rank of the broadcast operands.
    pub(super) fn pointwise(
        &mut self,
        operands: Vec<Shaped>,
        operation: impl Fn(usize) -> Operation,
    ) -> Result<Shaped, Declined> {
        let rank = operands.iter().map(Shaped::rank).max().unwrap_or(0);
        let labelled: Vec<_> =
            operands.into_iter().map(|value| (value.clone(), from_end(value.rank()))).collect();
        let (spread, frame) = self.in_frame(&labelled, &from_end(rank))?;
        Ok(Shaped::like(&self.layer.apply(operation(spread[0].dims.len()), &spread), &frame))
    }

    /// The operands, broadcast to the axes of these labels.
    fn in_frame(
        &mut self,
        operands: &[Labelled],
        labels: &[Label],
    ) -> Result<(Vec<Pieces>, Factors), Declined> {
        let place = |label: &Label| labels.iter().position(|each| each == label).ok_or(MISSHAPEN);
        let mut frame: Factors = vec![Vec::new(); labels.len()];
        for (value, own) in operands {
            for (factors, label) in
                value.factors().into_iter().zip(own).filter(|(factors, _)| !factors.is_empty())
            {
                let shared = &mut frame[place(label)?];
                require(shared.is_empty() || product(&*shared) == product(&factors), UNEQUAL)?;
                if factors.len() > shared.len() {
                    *shared = factors;
                }
            }
        }
        require(super::are_usable(&frame.concat()), TOO_LARGE)?;
        let spread = operands.iter().map(|(value, own)| {
            Ok(self.layer.spread(
                value,
                &own.iter().map(place).collect::<Result<Vec<_>, _>>()?,
                &frame,
            ))
        });
        Ok((spread.collect::<Result<_, Declined>>()?, frame))
    }

    fn is_spectral(&self, value: &Shaped) -> bool {
        value.pieces.pieces.iter().any(|piece| self.layer.is_spectral(&piece.view))
    }

    /// The sum of the two's products over every label that the `result` lacks.
    fn sum_of_products(
        &mut self,
        mut both: [Labelled; 2],
        result: &[Label],
    ) -> Result<Shaped, Declined> {
        if !self.is_spectral(&both[0].0) && self.is_spectral(&both[1].0) {
            both.swap(0, 1);
        }
        both[0].0 = self.fitted(&both[0], &both[1]);
        let mut labels = result.to_vec();
        for label in both.iter().flat_map(|(_, own)| own) {
            labels.extend((!labels.contains(label)).then_some(label));
        }
        let (spread, frame) = self.in_frame(&both, &labels)?;
        let (weights, kept) = (self.layer.joined(&spread[1]), first_factor(&frame, result.len()));
        let sums = self.layer.contract(&spread[0], &weights, weights.rank() - kept);
        Ok(Shaped::like(&sums.into(), &frame[..result.len()].to_vec()))
    }

    /// Weights for so many modes fit a spectrum only if it has that many. So where a slice of a free
    /// length gives *at most* their number, a reshape states that number, and fails as the product would.
    fn fitted(&mut self, (data, own): &Labelled, (weights, other): &Labelled) -> Shaped {
        let (mut dims, given) = (data.dims(), weights.dims());
        for (len, label) in dims.iter_mut().zip(own) {
            let wanted = other.iter().position(|each| each == label).map(|dim| &given[dim]);
            if let Some(wanted) =
                wanted.filter(|wanted| wanted.size() > Some(1) && len.minimum_of().contains(wanted))
            {
                *len = wanted.clone();
            }
        }
        let stated =
            data.dims().into_iter().zip(&dims).enumerate().filter(|(_, (old, new))| old != *new);
        stated.fold(data.clone(), |data, (dim, (_, len))| {
            let axis = first_factor(&data.factors(), dim);
            let view = self.layer.joined(&data.pieces);
            match self.layer.with_length(&view, axis, len).filter(|_| data.groups[dim] == 1) {
                Some(view) => Shaped { pieces: view.into(), ..data },
                None => data,
            }
        })
    }

    fn matrix_product(&mut self, a: Shaped, b: Shaped) -> Result<Shaped, Declined> {
        let [rows, inner, columns] = [0, 1, 2].map(|letter| MAX_RANK + letter);
        let labels = |rank: usize, matrix: [Label; 2]| match rank {
            0 => Err(MISSHAPEN),
            1 => Ok(vec![inner]),
            _ => Ok([from_end(rank - 2), matrix.into()].concat()),
        };
        let (left, right) = (labels(a.rank(), [rows, inner])?, labels(b.rank(), [inner, columns])?);
        let mut result = from_end(a.rank().max(b.rank()).saturating_sub(2));
        result.extend(
            [rows, columns]
                .into_iter()
                .filter(|label| left.contains(label) || right.contains(label)),
        );
        self.sum_of_products([(a, left), (b, right)], &result)
    }

    fn gemm(&mut self, node: &'a NodeProto) -> Result<Shaped, Declined> {
        require(
            ["alpha", "beta"].iter().all(|name| node.find(name).is_none_or(|it| it.f() == 1.0)),
            "it is scaled",
        )?;
        let mut matrix = |at, flag| {
            let value = self.operand(node, at)?;
            require(value.rank() == 2, MISSHAPEN)?;
            Ok::<_, Declined>(if node.int(flag) == Some(1) {
                value.rearranged(&[Some(1), Some(0)])
            } else {
                value
            })
        };
        let (a, b) = (matrix(0, "transA")?, matrix(1, "transB")?);
        let sums = self.matrix_product(a, b)?;
        if node.input_at(2).is_none() {
            return Ok(sums);
        }
        let bias = self.operand(node, 2)?;
        self.pointwise(vec![sums, bias], |_| Operation::ADD)
    }

    fn einsum(&mut self, node: &'a NodeProto) -> Result<Shaped, Declined> {
        let equation = node.text("equation").ok_or(MISSHAPEN)?.replace(' ', "").replace("...", ".");
        let (inputs, output) = equation.split_once("->").ok_or("its equation names no result")?;
        let labels = |letters: &str, rank: usize| {
            let hidden = (rank + usize::from(letters.contains('.')))
                .checked_sub(letters.len())
                .ok_or(MISSHAPEN)?;
            let each = letters.bytes().flat_map(|letter| {
                if letter == b'.' { from_end(hidden) } else { vec![MAX_RANK + usize::from(letter)] }
            });
            let labels: Vec<_> = each.collect();
            require(labels.len() == rank, MISSHAPEN)?;
            require(
                (1..rank).all(|at| !labels[..at].contains(&labels[at])),
                "it takes a diagonal",
            )?;
            Ok::<_, Declined>(labels)
        };
        let mut operands = Vec::new();
        for (position, letters) in inputs.split(',').enumerate() {
            let value = self.operand(node, position)?;
            operands.push((value.clone(), labels(letters, value.rank())?));
        }
        let result = labels(output, self.facts().rank(&node.output.concat()).ok_or(UNKNOWN)?)?;
        require(operands.len() == node.input.len(), MISSHAPEN)?;
        if operands.len() == 1 {
            operands.push((Shaped::of(self.layer.number(1.0, &[]).into()), Vec::new()));
        }
        // The weights are multiplied together first, which is done once if they are constants.
        operands.sort_by_key(|(value, _)| !self.is_spectral(value));
        while let Some((last, second)) = operands.pop().zip(operands.pop()) {
            if operands.is_empty() {
                return self.sum_of_products([second, last], &result);
            }
            let is_needed = |label: &Label| {
                result.contains(label) || operands.iter().any(|(_, own)| own.contains(label))
            };
            let all: std::collections::BTreeSet<_> =
                second.1.iter().chain(&last.1).copied().collect();
            let kept: Vec<_> = all.into_iter().filter(is_needed).collect();
            operands.push((self.sum_of_products([second, last], &kept)?, kept));
        }
        Err(MISSHAPEN)
    }

    /// The magnitudes or the powers of a spectrum, or a sum of constants.
    fn reduced(&mut self, op: &str, node: &'a NodeProto) -> Result<Shaped, Declined> {
        const OTHER: Declined = "it sums more than the two parts of a transform's result";
        let value = self.operand(node, 0)?;
        let dims = self
            .facts()
            .axes(node, 1, value.rank())
            .ok_or(UNKNOWN)?
            .filter(|dims| !dims.is_empty())
            .ok_or(OTHER)?;
        let kept: Vec<_> = (0..value.rank()).filter(|dim| !dims.contains(dim)).collect();
        let sums = if op == "ReduceSum" && !self.is_spectral(&value) {
            let one = Shaped::of(self.layer.number(1.0, &[]).into());
            self.sum_of_products(
                [(value.clone(), (0..value.rank()).collect()), (one, Vec::new())],
                &kept,
            )?
        } else {
            require(dims.len() == 1 && value.groups[dims[0]] == 1, OTHER)?;
            let (mut factors, view) = (value.factors(), self.layer.joined(&value.pieces));
            let parts =
                if op == "ReduceSum" { self.layer.as_square(&view).ok_or(OTHER)? } else { view };
            let form = if op == "ReduceL2" { Form::Magnitude } else { Form::Power };
            let sizes =
                self.layer.size(&parts, first_factor(&factors, dims[0]), form).ok_or(OTHER)?;
            factors.remove(dims[0]);
            Shaped::like(&sizes.into(), &factors)
        };
        let places = (0..value.rank()).map(|dim| kept.iter().position(|&each| each == dim));
        Ok(if node.int("keepdims") == Some(0) {
            sums
        } else {
            sums.rearranged(&places.collect::<Vec<_>>())
        })
    }
}
