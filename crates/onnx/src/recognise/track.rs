//! Follows a tensor's axes through the actions that only move, cut, pad or scale it.

use dftops_core::{DType, Direction, Gain, Padding, Scaling, norm_power};

use super::Operand;
use super::action::Action;
use super::declined::{Declined, MISSHAPEN, require};
use super::fusion::UnitAxes;
use crate::facts::{Factor, Facts, Sym};
use crate::proto::Type;

const NO_PARTS: Declined = "the last axis is not the real and imaginary parts, whole";
pub const FREE_FACTOR: Declined = "a factor is known only at run time, and is no norm";
const UNIT_AXES: Declined = "axes of length 1 are reordered";

/// Names an axis wherever it has moved. The input's axes have their first positions.
pub type AxisId = usize;

/// What has happened to an axis since it was last *settled*: at the input, or by a transform.
#[derive(Clone, PartialEq)]
pub struct Axis {
    pub settled: Sym,
    pub len: Sym,
    /// The entries cut off at its start.
    pub skipped: Sym,
    /// The leading entries that are not padding.
    pub data: Sym,
    /// Where the last cut was asked to end.
    pub end: Option<Sym>,
    /// What was added at both ends alike.
    pub border: Option<(usize, Padding)>,
}

impl Axis {
    pub fn new(len: Sym) -> Self {
        let (settled, data) = (len.clone(), len.clone());
        Self { settled, len, data, skipped: 0.into(), end: None, border: None }
    }

    pub fn is_untouched(&self) -> bool {
        self.is_cut_to(&self.settled)
    }

    /// Whether it is its settled self up to `len`, and nothing else.
    pub fn is_cut_to(&self, len: &Sym) -> bool {
        self.skipped.is(0) && self.border.is_none() && self.len == *len && self.data == *len
    }

    /// Whether, cut or padded to `len`, it is the same as its settled self cut or padded to that.
    pub fn is_whole_up_to(&self, len: &Sym) -> bool {
        self.skipped.is(0)
            && self.border.is_none()
            && self.data.lesser(len) == self.settled.lesser(len)
    }
}

#[derive(Clone)]
pub struct Track<'a> {
    pub facts: &'a Facts<'a>,
    pub input: &'a str,
    pub input_dims: &'a [Sym],
    pub axes: Vec<Axis>,
    pub order: Vec<AxisId>,
    /// The axis of real and imaginary parts, once an action has shown which it is.
    pub parts: Option<AxisId>,
    pub is_input_real: bool,
    /// The tensor is this times the unscaled sums,
    pub factor: Factor,
    /// and perhaps their conjugate.
    pub is_conjugated: bool,
    element: Option<Type>,
    /// Whether a cast has widened it, so that operands have another type than the input.
    pub was_widened: bool,
}

impl<'a> Track<'a> {
    pub fn new(facts: &'a Facts<'a>, input: &'a str) -> Option<Self> {
        let input_dims = facts.dims(input)?;
        Some(Self {
            facts,
            input,
            input_dims,
            axes: input_dims.iter().cloned().map(Axis::new).collect(),
            order: (0..input_dims.len()).collect(),
            parts: None,
            is_input_real: false,
            factor: 1.0.into(),
            is_conjugated: false,
            element: facts.element_type(input),
            was_widened: false,
        })
    }

    /// For an action that only moves, cuts, pads or scales.
    pub fn follow(&mut self, action: &Action) -> Result<(), Declined> {
        const MIXED_PADDING: Declined =
            "an axis is padded at both ends, and also cut or padded again";
        match action {
            Action::Rearrange(sources) => {
                let old = std::mem::take(&mut self.order);
                for source in sources {
                    let id = source
                        .map_or_else(|| Some(self.new_axis(1.into())), |at| old.get(at).copied());
                    self.order.push(id.ok_or(MISSHAPEN)?);
                }
            }
            Action::Cast(to) => {
                let own = self.facts.element_type(self.input).ok_or("the type is not known")?;
                // Arithmetic on 16-bit numbers is in float32 anyway.
                let widens = *to == Type::F32 && matches!(own, Type::F16 | Type::BF16);
                require(*to == own || widens, "a cast changes the precision")?;
                self.was_widened |= *to != own;
                self.element = Some(*to);
            }
            Action::Scale(factor) => self.factor = self.factor.times(factor),
            Action::Crop { axis, start, end, len } => {
                let axis = self.axis_at(*axis)?;
                if !start.is(0) || *len != axis.len {
                    require(axis.border.is_none(), MIXED_PADDING)?;
                    axis.data = (&axis.data - start).lesser(len);
                    (axis.skipped, axis.len) = (&axis.skipped + start, len.clone());
                    axis.end = Some(end.clone());
                }
            }
            Action::Pad { axis, before, after, padding } => {
                let axis = self.axis_at(*axis)?;
                require(axis.border.is_none(), MIXED_PADDING)?;
                if before.is(0) && *padding == Padding::Zeros {
                    axis.len = &axis.len + after;
                    axis.data = axis.data.lesser(&axis.len);
                } else {
                    let width = before.size().filter(|_| before == after);
                    let width = width.ok_or("an axis is padded at its start")?;
                    require(axis.is_untouched(), MIXED_PADDING)?;
                    (axis.len, axis.border) = (&axis.len + before + after, Some((width, *padding)));
                }
            }
            Action::Conjugate => {
                require(self.is_complex()?, NO_PARTS)?;
                self.is_conjugated ^= true;
            }
            Action::Complexify => {
                require(self.parts.is_none(), "a real result is made complex again")?;
                self.is_complex()?;
                self.set_complex(true)?;
            }
            _ => return Err("the step does more than move or scale the tensor"),
        }
        Ok(())
    }

    pub fn new_axis(&mut self, len: Sym) -> AxisId {
        self.axes.push(Axis::new(len));
        self.axes.len() - 1
    }

    fn axis_at(&mut self, position: usize) -> Result<&mut Axis, Declined> {
        Ok(&mut self.axes[*self.order.get(position).ok_or(MISSHAPEN)?])
    }

    pub fn position(&self, id: AxisId) -> Option<usize> {
        self.order.iter().position(|&each| each == id)
    }

    /// Takes the last axis for that of the parts, and tells whether it has both.
    pub fn is_complex(&mut self) -> Result<bool, Declined> {
        let last =
            *self.order.last().filter(|&&last| self.axes[last].is_untouched()).ok_or(NO_PARTS)?;
        let count =
            self.axes[last].len.known().filter(|count| (1..=2).contains(count)).ok_or(NO_PARTS)?;
        if self.parts.is_none() {
            self.is_input_real = count == 1;
            require(self.is_input_real || last + 1 == self.input_dims.len(), NO_PARTS)?;
        }
        require(*self.parts.get_or_insert(last) == last, NO_PARTS)?;
        Ok(count == 2)
    }

    /// As [`Self::is_complex`], before a node that takes only one kind of input. If the input's last
    /// length is not known, it is of that kind.
    pub fn expect_complex(&mut self, is_complex: bool) -> Result<(), Declined> {
        let last = &mut self.axes[*self.order.last().ok_or(MISSHAPEN)?];
        if self.parts.is_none() && last.len.known().is_none() && last.is_untouched() {
            *last = Axis::new((1 + i64::from(is_complex)).into());
        }
        let otherwise =
            if is_complex { "its input must be complex" } else { "its input must be real" };
        require(self.is_complex()? == is_complex, otherwise)
    }

    pub fn set_complex(&mut self, is_complex: bool) -> Result<(), Declined> {
        self.axes[self.parts.ok_or(NO_PARTS)?] = Axis::new((1 + i64::from(is_complex)).into());
        Ok(())
    }

    /// The input's axes, but for that of the parts.
    pub fn signal_axes(&self) -> Vec<AxisId> {
        (0..self.input_dims.len()).filter(|&id| Some(id) != self.parts).collect()
    }

    /// Whether a node can end here, given that it sees to the axes `excepted`.
    pub fn is_plain_but_for(&self, excepted: &[AxisId]) -> bool {
        let mut axes = self.axes.iter().enumerate();
        self.element == self.facts.element_type(self.input)
            && axes.all(|(id, axis)| axis.is_untouched() || excepted.contains(&id))
    }

    /// As [`Self::is_plain_but_for`], with the reason.
    pub fn require_plain_but_for(&self, excepted: &[AxisId]) -> Result<(), Declined> {
        require(
            self.element == self.facts.element_type(self.input),
            "the result has another type",
        )?;
        require(
            self.is_plain_but_for(excepted),
            "an axis is cut or padded in a way that no attribute says",
        )
    }

    /// The input, with these of its axes and any imaginary part.
    pub fn input(&self, axes: &[AxisId]) -> Result<Operand, Declined> {
        let kept = axes.iter().copied().chain(self.parts.filter(|_| !self.is_input_real));
        let view = UnitAxes::new(self.input_dims.len(), kept.map(Some)).ok_or(UNIT_AXES)?;
        Ok(Operand::Value { name: self.input.into(), view })
    }

    /// For a node whose result has the axes `made`: its `perm`, and the view that gives this tensor.
    pub fn output(
        &self,
        made: &[AxisId],
        is_complex: bool,
    ) -> Result<(Vec<usize>, UnitAxes), Declined> {
        let index = |id: &AxisId| made.iter().position(|each| each == id);
        let mut perm: Vec<_> = self.order.iter().filter_map(index).collect();
        for dropped in (0..made.len()).filter(|&at| self.position(made[at]).is_none()) {
            perm.insert(dropped.min(perm.len()), dropped);
        }
        let permuted: Vec<_> =
            perm.iter().map(|&at| made[at]).chain(self.parts.filter(|_| is_complex)).collect();
        let sources = self.order.iter().map(|id| permuted.iter().position(|each| each == id));
        Ok((perm, UnitAxes::new(permuted.len(), sources).ok_or(NO_PARTS)?))
    }

    pub fn dtype(&self) -> Option<DType> {
        self.facts.element_type(self.input)?.float()
    }

    /// The `norm` and `scale` that give the factor, for a transform of these lengths.
    pub fn scaling(
        &self,
        direction: Direction,
        lengths: &[&Sym],
    ) -> Result<(Scaling, Gain), Declined> {
        let choices = [Scaling::Backward, Scaling::Ortho, Scaling::Forward].into_iter();
        let gains = choices.filter_map(|scaling| {
            let rest = self.factor.times(&scale_of(scaling, direction, lengths)?.reciprocal());
            Some((scaling, rest.known()?))
        });
        let distance = |gain: f64| gain.abs().ln().abs();
        let (scaling, gain) =
            gains.min_by(|a, b| distance(a.1).total_cmp(&distance(b.1))).ok_or(FREE_FACTOR)?;
        Ok((scaling, self.gain(gain)?))
    }

    /// A factor that differs from 1 only by the rounding of its constants is 1.
    pub fn gain(&self, factor: f64) -> Result<Gain, Declined> {
        let is_single = self.dtype().is_some_and(|dtype| dtype != DType::F64);
        let rounding = 8.0 * if is_single { f32::EPSILON.into() } else { f64::EPSILON };
        let gain = if (factor - 1.0).abs() <= rounding { 1.0 } else { factor as f32 };
        let is_kept = (f64::from(gain) - factor).abs() <= rounding * factor.abs();
        require(gain.is_normal() && is_kept, "a float32 attribute cannot hold the factor")?;
        Ok(Gain::new(gain))
    }
}

/// The factor that a scaling puts on the sums of a transform of these lengths.
pub fn scale_of(scaling: Scaling, direction: Direction, lengths: &[&Sym]) -> Option<Factor> {
    let samples = lengths.iter().fold(Factor::from(1.0), |all, &len| all.times(&len.into()));
    match norm_power(scaling, direction) {
        0.0 => Some(1.0.into()),
        power => samples.power(power),
    }
}
