//! A `ScatterND` or a `ScatterElements` that only assigns to a slice.

use super::moving::{FREE_CUT, Run};
use super::shaped::{Shaped, first_factor};
use super::{Lifter, UNKNOWN};
use crate::facts::{Facts, Sym, axis_in};
use crate::proto::NodeProto;
use crate::recognise::{Declined, MISSHAPEN, require};

const SCATTERED: Declined = "its indices are not proven to be those of a slice";

/// One index of a scatter, as `start + step * i`, where `i` runs along `axis` of the updates.
struct Ramp {
    start: i64,
    step: i64,
    axis: Option<usize>,
}

impl Ramp {
    /// Of the elements of `indices` that have any index of `dims`, followed by `tail`.
    fn of(facts: &Facts, indices: &str, dims: &[Sym], tail: &[Sym]) -> Option<Self> {
        let at = |index: &[Sym]| facts.int_at(indices, &[index, tail].concat());
        let anywhere: Vec<_> = dims.iter().map(Sym::index).collect();
        let value = at(&anywhere)?;
        if let Some(start) = value.known() {
            return Some(Self { start, step: 1, axis: None });
        }
        (0..dims.len()).filter(|&axis| !dims[axis].is(1)).find_map(|axis| {
            let mut index = vec![Sym::default(); dims.len()];
            let start = at(&index)?.known()?;
            index[axis] = 1.into();
            let step = at(&index)?.known()?.checked_sub(start)?;
            (step > 0 && value == &anywhere[axis] * step + start).then_some(Self {
                start,
                step,
                axis: Some(axis),
            })
        })
    }
}

impl<'a> Lifter<'a> {
    pub(super) fn scatter(
        &mut self,
        base: &Shaped,
        node: &'a NodeProto,
    ) -> Result<Shaped, Declined> {
        require(matches!(node.text("reduction"), None | Some("none")), "it adds its updates")?;
        let (facts, indices) = (self.facts(), node.input_at(1).ok_or(MISSHAPEN)?);
        let (shape, updates) = (facts.dims(indices).ok_or(UNKNOWN)?, self.input(node, 2)?);
        let whole = |axis| Ramp { start: 0, step: 1, axis: Some(axis) };
        let mut ramps = Vec::new();
        if node.op_type() == "ScatterND" {
            let (depth, leading) = shape.split_last().ok_or(MISSHAPEN)?;
            require(updates.dims().starts_with(leading), UNKNOWN)?;
            for dim in 0..depth.size().filter(|&depth| depth <= base.rank()).ok_or(UNKNOWN)? {
                ramps.push(
                    Ramp::of(facts, indices, leading, &[(dim as i64).into()]).ok_or(SCATTERED)?,
                );
            }
            ramps.extend((leading.len()..updates.rank()).map(whole));
        } else {
            let dim = axis_in(node.int("axis").unwrap_or(0), updates.rank()).ok_or(MISSHAPEN)?;
            require(updates.dims() == shape, UNKNOWN)?;
            ramps.extend((0..updates.rank()).map(whole));
            ramps[dim] = Ramp::of(facts, indices, shape, &[]).ok_or(SCATTERED)?;
        }
        let (order, dims) = (Vec::from_iter(ramps.iter().map(|ramp| ramp.axis)), updates.dims());
        let uses = |axis| order.iter().filter(|&&each| each == Some(axis)).count();
        require(ramps.len() == base.rank(), MISSHAPEN)?;
        require(
            (0..dims.len()).all(|axis| uses(axis) == 1 || uses(axis) == 0 && dims[axis].is(1)),
            SCATTERED,
        )?;
        self.assign(base, &updates.rearranged(&order), &ramps)
    }

    fn assign(
        &mut self,
        base: &Shaped,
        updates: &Shaped,
        ramps: &[Ramp],
    ) -> Result<Shaped, Declined> {
        let (dims, counts) = (base.dims(), updates.dims());
        let is_cut = |dim: &usize| {
            (ramps[*dim].start, ramps[*dim].step) != (0, 1) || counts[*dim] != dims[*dim]
        };
        let cut: Vec<_> = (0..dims.len()).filter(is_cut).collect();
        let (mut frame, _) = self.common_factors(&[base.clone(), updates.clone()], &cut)?;
        let (mut inner, mut starts) = (frame.clone(), Vec::new());
        for &dim in &cut {
            let (len, count) = dims[dim].size().zip(counts[dim].size()).ok_or(FREE_CUT)?;
            let Ramp { start, step, .. } = ramps[dim];
            let run = Run { first: axis_in(start, len).ok_or(SCATTERED)?, step, len: count };
            // A step takes one entry of each row, once the axis is cut into rows of that length.
            let step = step as usize;
            require(run.lies_within(len) && len.is_multiple_of(step), SCATTERED)?;
            frame[dim] = [len / step, step].map(|len| Sym::from(len as i64)).into();
            inner[dim] = vec![counts[dim].clone(), 1.into()];
            starts.push([run.first / step, run.first % step]);
        }
        let (base, updates) =
            (self.layer.factored(base, &frame), self.layer.factored(updates, &inner));
        let mut at = vec![0; base.dims.len()];
        for (&dim, start) in cut.iter().zip(starts) {
            at[first_factor(&frame, dim)..][..2].copy_from_slice(&start);
        }
        Ok(Shaped::like(&self.layer.assigned(&base, &at, &updates), &frame))
    }
}
