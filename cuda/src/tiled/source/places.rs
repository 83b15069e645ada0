//! Writes the tensors that a pass reads and writes, as the types of `kernels/access.cuh`.

use dftops_core::view::{Framing, View, ViewAxis};
use dftops_core::{DType, Parts};

use super::{Extra, Writer, below, constant, list, sum, term};
use crate::job::JobKind;
use crate::tiled::pass::{End, Slot};
use crate::tiled::tile::{Side, TileAxis};

fn not_negative(value: &str) -> String {
    format!("NotNegative<{value}>")
}

impl Writer<'_> {
    /// `argument` is the kernel argument that holds its address.
    pub(super) fn place(&mut self, end: &End, side: Side, argument: &str) -> String {
        if side == Side::Signal {
            let samples = self.samples(end, argument);
            let samples = self.scaled(samples, end, side);
            return match &self.pass.operand {
                Some(window) if end.view.framing.is_some() => {
                    format!("Windowed<{samples}, {}>", self.window(window, &end.view))
                }
                _ => samples,
            };
        }
        let values = self.values(end, side, argument);
        let text = self.scaled(values, end, side);
        let last = end.view.axes.len() - 1;
        let ends_onesided = |axis: &&TileAxis| axis.part.axis == last && axis.part.after == 1;
        match self.tile.axes.iter().find(ends_onesided) {
            Some(axis)
                if self.job.is_real && !axis.is_packed && self.pass.work != JobKind::Forward =>
            {
                format!("Doubled<{text}, {}, {}>", self.index(last, side), axis.part.axis_len())
            }
            _ => text,
        }
    }

    /// How far apart two values of one tile can be in a tensor. A stride that is given at run time
    /// does not count, since `GivenStep` takes it in 64 bits.
    pub(super) fn span_bytes(&self, side: Side, view: &View) -> usize {
        let dims = self.tile.dims[..self.tile.inner].iter();
        let fixed = dims.filter(|dim| !self.steps_over_frames(view, dim.axis));
        let each = fixed.map(|dim| (dim.len, dim.stride_bytes(side, view)));
        let moving = each.filter(|&(_, stride)| stride != usize::MAX);
        // A thread whose place wraps round goes back by a whole axis.
        let rolled = view.axes.iter().enumerate().filter(|(_, axis)| axis.roll > 0);
        let wraps = rolled.map(|(at, axis)| (axis.held(), view.stride_bytes(at).unsigned_abs()));
        moving
            .chain(wraps)
            .map(|(len, stride)| stride.saturating_mul(len))
            .fold(0, usize::saturating_add)
    }

    /// One value for each element, whatever the tensor holds of it.
    fn values(&mut self, end: &End, side: Side, argument: &str) -> String {
        let mut address = self.address(&end.view, side);
        let first = self.tensor(end, argument, address.clone(), false);
        match end.view.parts {
            Parts::Together | Parts::Real => first,
            Parts::Planes => {
                // The distance may grow with the batch, on which no kernel depends.
                address.steps.push((self.give(end.view.plane_stride_elems as i64), 1));
                format!("Planes<{first}, {}>", self.tensor(end, argument, address, false))
            }
            Parts::Magnitude => format!("Sizes<{first}, true>"),
            Parts::Power => format!("Sizes<{first}, false>"),
        }
    }

    /// Adds what happens only on the job's first load, or on its last store.
    fn scaled(&self, tensor: String, end: &End, side: Side) -> String {
        match (end.slot, self.job.real_bin_zero()) {
            (Slot::Input, _) => format!("Scaled<{tensor}, Before>"),
            (Slot::Output, None) => format!("Scaled<{tensor}, After>"),
            (Slot::Output, Some(zero)) => {
                let (is_real, is_negative) = (self.is_real_bin(side), zero.is_sign_negative());
                format!("Scaled<RealBins<{tensor}, {is_real}, {is_negative}>, After>")
            }
            _ => tensor,
        }
    }

    /// Whether a point of the output is its own mirror image along every transformed axis.
    fn is_real_bin(&self, side: Side) -> String {
        let along = (self.job.batch.len()..).zip(&self.job.lengths).map(|(axis, &signal_len)| {
            // An axis that this pass leaves alone is walked by its stored elements.
            let walks_bins = self.tile.axes.iter().any(|own| own.part.axis == axis);
            let own_images = self.job.output.axes[axis].own_images(signal_len);
            let choices = own_images.map(|(bin, index)| if walks_bins { bin } else { index });
            let choices = choices.map(|choice| choice.to_string());
            format!("OneOf<{}>", list([self.index(axis, side)].into_iter().chain(choices)))
        });
        format!("All<{}>", list(along))
    }

    fn samples(&mut self, end: &End, argument: &str) -> String {
        let Some((along, across)) =
            end.view.axes.split_last().filter(|_| self.tile.packed_axis().is_some())
        else {
            return self.values(end, Side::Signal, argument);
        };
        let address = self.address(&end.view, Side::Signal);
        let is_even = |axis: &ViewAxis| axis.stride_elems % 2 == 0;
        let are_pairs = self.job.is_aligned
            && end.view.framing.is_none()
            && along.stride_elems == 1
            && along.head.is_multiple_of(2)
            && along.roll.is_multiple_of(2)
            && across.iter().all(is_even);
        let tensor = self.tensor(end, argument, address, are_pairs);
        if are_pairs { tensor } else { self.packed(&tensor) }
    }

    fn window(&self, window: &End, signal: &View) -> String {
        let stride_elems = window.view.axes[0].stride_elems;
        let address = Address {
            steps: vec![(self.place_in_window(signal), stride_elems)],
            checks: self.is_in_window(signal),
        };
        let tensor = self.tensor(window, "operand", address, false);
        if self.tile.packed_axis().is_some() { self.packed(&tensor) } else { tensor }
    }

    fn packed(&self, samples: &str) -> String {
        format!("Packed<{samples}, {}>", self.extra(Extra::Parity))
    }

    /// `are_pairs` if two real samples move as one value.
    fn tensor(&self, end: &End, argument: &str, address: Address, are_pairs: bool) -> String {
        let element = end.view.element;
        let scalar = match element.dtype() {
            DType::F16 => "Half",
            DType::BF16 => "BFloat",
            DType::F32 => "float",
            other => unreachable!("our kernels decline {other}"),
        };
        let is_aligned = self.job.is_aligned || matches!(end.slot, Slot::Workspace(_));
        let parts = match (element.is_complex() || are_pairs, is_aligned) {
            (false, _) => "REAL",
            (true, true) => "PAIR",
            (true, false) => "UNALIGNED_PAIR",
        };
        let steps = address.steps.iter().filter(|(_, stride)| *stride != 0);
        let scalars = element.scalars() as isize;
        let offset =
            sum(steps.map(|(index, stride)| format!("Step<{index}, {}>", stride * scalars)));
        format!(
            "Tensor<&Arguments::{argument}, {scalar}, {parts}, {offset}, All<{}>>",
            list(address.checks)
        )
    }

    fn address(&mut self, view: &View, side: Side) -> Address {
        let mut address = Address { steps: Vec::new(), checks: Vec::new() };
        for (axis, shape) in view.axes.iter().enumerate() {
            let mut index = self.index(axis, side);
            // An axis that this pass leaves alone is walked by its stored elements.
            let walked = self.tile.axes.iter().find(|own| own.part.axis == axis).map(|own| {
                if own.is_packed && side == Side::Spectrum {
                    shape.len
                } else {
                    own.part.axis_len()
                }
            });
            match &view.framing {
                Some(framing) if axis + 1 == view.axes.len() => {
                    let frame =
                        format!("Step<{}, {}>", self.index(axis - 1, side), framing.hop_len);
                    index = sum([frame, index, constant(-(framing.pad_len as isize))]);
                    if framing.reflects {
                        index =
                            format!("Reflected<{index}, {}>", self.give(framing.samples as i64));
                    } else if framing.pad_len > 0 {
                        let samples = self.give(framing.samples as i64);
                        address.checks.extend([not_negative(&index), below(&index, samples)]);
                    }
                    address.checks.extend(self.is_in_window(view));
                }
                _ => {
                    if let Some(len) = walked.filter(|&walked| walked > shape.held()) {
                        let kept = format!("{index}, {}, {}, {len}", shape.head, shape.tail);
                        address.checks.push(format!("IsKept<{kept}>"));
                        index = if shape.tail > 0 { format!("Kept<{kept}>") } else { index };
                    }
                    if walked.is_some() && shape.roll > 0 {
                        index = format!("Rolled<{index}, {}, {}>", shape.roll, shape.held());
                    }
                }
            }
            address.steps.push(match self.steps_over_frames(view, axis) {
                true => {
                    (format!("GivenStep<{index}, {}>", self.give(shape.stride_elems as i64)), 1)
                }
                false => (index, shape.stride_elems),
            });
        }
        address
    }

    /// Whether the stride of `axis` grows with the length of an STFT's signal.
    fn steps_over_frames(&self, view: &View, axis: usize) -> bool {
        let stride = |axis: usize| view.axes[axis].stride_elems.unsigned_abs();
        self.job.frame_axis().is_some_and(|frames| {
            let time = frames + usize::from(view.framing.is_some());
            axis != time && stride(axis) >= stride(time)
        })
    }

    fn place_in_window(&self, signal: &View) -> String {
        let start = signal.framing.as_ref().map_or(0, |framing| framing.window.start as isize);
        sum([self.index(signal.axes.len() - 1, Side::Signal), constant(-start)])
    }

    fn is_in_window(&self, signal: &View) -> Vec<String> {
        let is_short = |framing: &&Framing| framing.window.len() < framing.frame_len;
        let place = self.place_in_window(signal);
        let checks = |framing: &Framing| {
            [not_negative(&place), below(&place, constant(framing.window.len()))]
        };
        signal.framing.iter().filter(is_short).flat_map(checks).collect()
    }

    /// The index along one axis of the whole array.
    fn index(&self, axis: usize, side: Side) -> String {
        let dims = self.tile.dims.iter().enumerate().filter(|(_, dim)| dim.axis == axis);
        let is_packed = side == Side::Signal
            && self.tile.packed_axis().is_some_and(|own| own.part.axis == axis);
        let parity = is_packed.then(|| term(self.extra(Extra::Parity), 1));
        sum(dims.map(|(slot, dim)| self.term(slot, dim.weight(side))).chain(parity))
    }
}

/// Formulas for an element's place, each with its stride in elements, and for its being held.
#[derive(Clone)]
struct Address {
    steps: Vec<(String, isize)>,
    checks: Vec<String>,
}
