//! The standard operators that only move data.

use dftops_core::operator::Shift;

use super::super::{Mapping, Pieces};
use super::shaped::{Factors, Shaped, first_factor};
use super::{Lifter, TOO_LARGE, UNEQUAL, UNKNOWN};
use crate::facts::{Sym, axis_in, product};
use crate::proto::NodeProto;
use crate::recognise::{Declined, MISSHAPEN, require};

pub(super) const FREE_CUT: Declined =
    "it cuts or pads an axis whose length is known only at run time";

/// The most inputs of a `Concat`, and the most evenly spaced runs among the indices of a `Gather`.
const MAX_JOINED: usize = 16;
const MAX_RUNS: usize = 4;
const MAX_INDICES: usize = 1 << 14;

pub fn is_moving(op: &str) -> bool {
    let all = "Concat Expand Flatten Gather Identity Pad Reshape ScatterElements ScatterND Slice Split \
        Squeeze Tile Transpose Unsqueeze";
    all.split(' ').any(|each| each == op)
}

/// Some entries of an axis.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub first: usize,
    pub step: i64,
    pub len: usize,
}

impl Run {
    pub fn lies_within(self, len: usize) -> bool {
        let last = i128::from(self.step) * (self.len as i128 - 1) + self.first as i128;
        self.len > 0 && self.first < len && (0..len as i128).contains(&last)
    }
}

impl<'a> Lifter<'a> {
    pub(super) fn moved(&mut self, op: &str, node: &'a NodeProto) -> Result<Vec<Shaped>, Declined> {
        let facts = self.facts();
        if op == "Concat" {
            return Ok(vec![self.concat(node)?]);
        }
        let mut value = self.input(node, 0)?;
        let dims = value.dims();
        let declared = facts
            .dims(&node.input[0])
            .filter(|declared| declared.len() == dims.len())
            .ok_or(UNKNOWN)?;
        let output_dims =
            || facts.dims(node.output.first()?).filter(|dims| super::are_usable(dims));
        let axis =
            |default| axis_in(node.int("axis").unwrap_or(default), dims.len()).ok_or(MISSHAPEN);
        let one = match op {
            "Reshape" | "Flatten" => {
                let new = output_dims().ok_or(UNKNOWN)?;
                require(product(new) == product(&dims), UNEQUAL)?;
                self.layer.reshape(&value, new)
            }
            "Expand" | "Tile" => {
                let new = output_dims().filter(|new| new.len() >= dims.len()).ok_or(UNKNOWN)?;
                let (skipped, mut frame) = (
                    new.len() - dims.len(),
                    Vec::from_iter(new.iter().map(|len| vec![len.clone()])),
                );
                for (dim, own) in
                    value.factors().into_iter().enumerate().filter(|(_, own)| !own.is_empty())
                {
                    require(dims[dim] == new[skipped + dim], UNEQUAL)?;
                    frame[skipped + dim] = own;
                }
                Shaped::like(
                    &self.layer.spread(&value, &Vec::from_iter(skipped..new.len()), &frame),
                    &frame,
                )
            }
            "Slice" => {
                for span in facts.spans(node).ok_or(UNKNOWN)? {
                    if span.step != 1 || !span.start.is(0) || span.len != declared[span.axis] {
                        let (first, len) =
                            span.start.size().zip(span.len.size()).ok_or(FREE_CUT)?;
                        value =
                            self.run_of(&value, span.axis, Run { first, step: span.step, len })?;
                    }
                }
                value
            }
            "Split" => {
                let (axis, mut first) = (axis(0)?, 0);
                let parts = node.output.iter().map(|name| {
                    let len =
                        facts.dims(name).and_then(|dims| dims.get(axis)?.size()).ok_or(FREE_CUT)?;
                    first += len;
                    self.run_of(&value, axis, Run { first: first - len, step: 1, len })
                });
                return parts.collect();
            }
            "Gather" => self.gather(&value, axis(0)?, node.input_at(1).ok_or(MISSHAPEN)?)?,
            "Pad" => self.pad(value, node)?,
            "ScatterND" | "ScatterElements" => self.scatter(&value, node)?,
            _ => {
                let order = facts.rearrangement(node).ok_or(UNKNOWN)?;
                require(
                    (0..dims.len()).all(|dim| dims[dim].is(1) || order.contains(&Some(dim))),
                    UNEQUAL,
                )?;
                value.rearranged(&order)
            }
        };
        Ok(vec![one])
    }

    fn run_of(&mut self, value: &Shaped, dim: usize, run: Run) -> Result<Shaped, Declined> {
        let factors = value.factors_with_whole([dim]);
        require(run.lies_within(factors[dim][0].size().ok_or(FREE_CUT)?), "it takes no entries")?;
        let pieces = self.layer.factored(value, &factors);
        let step = if run.len > 1 { run.step as i32 } else { 1 };
        let mapping =
            Mapping::slicing(&pieces.dims, first_factor(&factors, dim), run.first, step, run.len);
        Ok(Shaped::like(&self.layer.mapped(&pieces, &mapping), &factors))
    }

    fn gather(&mut self, value: &Shaped, dim: usize, indices: &str) -> Result<Shaped, Declined> {
        let facts = self.facts();
        let (len, shape) =
            (value.dims()[dim].size().ok_or(FREE_CUT)?, facts.dims(indices).ok_or(UNKNOWN)?);
        require(
            shape.len() < 2 && product(shape).size().is_some_and(|count| count <= MAX_INDICES),
            UNKNOWN,
        )?;
        let mut runs: Vec<Run> = Vec::new();
        for index in crate::facts::each_index(shape).ok_or(UNKNOWN)? {
            let at = facts
                .int_at(indices, &index)
                .and_then(|at| axis_in(at.known()?, len))
                .ok_or(UNKNOWN)?;
            let distance = |run: &Run| at as i64 - run.first as i64;
            match runs.last_mut() {
                Some(run) if run.len == 1 && distance(run) != 0 => {
                    *run = Run { step: distance(run), len: 2, ..*run }
                }
                Some(run) if distance(run) == run.step * run.len as i64 => run.len += 1,
                _ => runs.push(Run { first: at, step: 1, len: 1 }),
            }
            require(runs.len() <= MAX_RUNS, "its indices are not evenly spaced")?;
        }
        let parts = runs.into_iter().map(|run| self.run_of(value, dim, run));
        let parts: Vec<_> = parts.collect::<Result<_, _>>()?;
        let kept = (0..value.rank()).filter(|&each| each != dim || !shape.is_empty());
        Ok(self.joined_along(&parts, dim)?.rearranged(&kept.map(Some).collect::<Vec<_>>()))
    }

    fn pad(&mut self, mut value: Shaped, node: &NodeProto) -> Result<Shaped, Declined> {
        let facts = self.facts();
        require(facts.pads_with_zeros(node), "it pads with other values than zeros")?;
        for (dim, widths) in facts.pads(node).ok_or(UNKNOWN)?.into_iter().enumerate() {
            let narrow = |width: &Sym| {
                width.known().and_then(|width| i32::try_from(width).ok()).map(i64::from)
            };
            let (before, after) = narrow(&widths[0]).zip(narrow(&widths[1])).ok_or(FREE_CUT)?;
            if (before, after) == (0, 0) {
                continue;
            }
            let len = value.dims()[dim].known().ok_or(FREE_CUT)? + before.min(0) + after.min(0);
            let kept = Run { first: -before.min(0) as usize, step: 1, len: len.max(0) as usize };
            value = self.run_of(&value, dim, kept)?;
            let factors = value.factors_with_whole([dim]);
            let pieces = self.layer.factored(&value, &factors);
            let padded = pieces.padded(
                first_factor(&factors, dim),
                before.max(0) as usize,
                after.max(0) as usize,
            );
            require(super::are_usable(&padded.dims), TOO_LARGE)?;
            value = Shaped::like(&padded, &factors);
        }
        Ok(value)
    }

    fn concat(&mut self, node: &'a NodeProto) -> Result<Shaped, Declined> {
        let facts = self.facts();
        if let Some(roll) = facts.roll(node) {
            let value = self.value(roll.source)?;
            let shift = facts
                .shift_of(&roll, value.dims().get(roll.axis).ok_or(MISSHAPEN)?)
                .ok_or(UNKNOWN)?;
            return Ok(self.roll(&value, roll.axis, shift));
        }
        require(node.input.len() <= MAX_JOINED, TOO_LARGE)?;
        let is_empty =
            |name: &&String| facts.dims(name).is_some_and(|dims| dims.iter().any(|len| len.is(0)));
        let parts = node.input.iter().filter(|name| !is_empty(name)).map(|name| self.value(name));
        let parts: Vec<_> = parts.collect::<Result<_, _>>()?;
        let dim = node
            .int("axis")
            .zip(parts.first())
            .and_then(|(axis, first)| axis_in(axis, first.rank()));
        self.joined_along(&parts, dim.ok_or(MISSHAPEN)?)
    }

    pub(super) fn roll(&mut self, value: &Shaped, dim: usize, shift: Shift) -> Shaped {
        if shift == Shift::NONE {
            return value.clone();
        }
        let factors = value.factors_with_whole([dim]);
        let pieces = self.layer.factored(value, &factors);
        self.layer.simplifications += 1;
        Shaped::like(&self.layer.rolled(&pieces, first_factor(&factors, dim), shift), &factors)
    }

    fn joined_along(&mut self, parts: &[Shaped], dim: usize) -> Result<Shaped, Declined> {
        let first = parts.first().ok_or(MISSHAPEN)?;
        let (mut frame, lens) = self.common_factors(parts, &[dim])?;
        let total: Option<usize> = lens.iter().map(|dims| dims[dim].size()).sum();
        require(total.ok_or(FREE_CUT)? <= i32::MAX as usize, TOO_LARGE)?;
        let axis = first_factor(&frame, dim);
        let mut joined = |factors: &dyn Fn(usize) -> Vec<Sym>| -> Shaped {
            let each = parts.iter().enumerate().map(|(at, part)| {
                frame[dim] = factors(at);
                self.layer.factored(part, &frame)
            });
            let each: Vec<Pieces> = each.collect();
            Shaped::like(&self.layer.concatenated(&each, axis), &frame)
        };
        let plain = joined(&|at| vec![lens[at][dim].clone()]);
        // Equal parts may be the entries of a new axis, as the planes of doubled channels are.
        let may_stack =
            plain.pieces.pieces.len() > 1 && lens.iter().all(|dims| dims[dim] == lens[0][dim]);
        let stacked =
            may_stack.then(|| joined(&|_| [vec![1.into()], first.factors().remove(dim)].concat()));
        Ok(stacked.filter(|stacked| stacked.pieces.only().is_some()).unwrap_or(plain))
    }

    /// The finest factors of each axis, and each value's dims. The dims must agree but for `apart`.
    pub(super) fn common_factors(
        &self,
        values: &[Shaped],
        apart: &[usize],
    ) -> Result<(Factors, Vec<Vec<Sym>>), Declined> {
        let (mut frame, all) =
            (values[0].factors(), Vec::from_iter(values.iter().map(Shaped::dims)));
        for (value, dims) in values.iter().zip(&all) {
            require(dims.len() == frame.len(), MISSHAPEN)?;
            for (dim, own) in
                value.factors().into_iter().enumerate().filter(|(dim, _)| !apart.contains(dim))
            {
                require(dims[dim] == all[0][dim], UNEQUAL)?;
                if own.len() > frame[dim].len() {
                    frame[dim] = own;
                }
            }
        }
        Ok((frame, all))
    }
}
