//! Chains of `DFT` nodes: a transform over several axes, and the spectral filter.

use dftops_core::operator::{Fft, FftAxis, Filter, Node};
use dftops_core::{Direction, Modes, Scaling};

use super::Operand;
use super::declined::{Declined, MISSHAPEN, require};
use super::gathering::{Draft, length};
use super::product::Weights;
use super::track::{Axis, AxisId, FREE_FACTOR, Track, scale_of};
use crate::facts::{Dft, Sym, dft_samples};

pub const UNFINISHED: Declined = "a filter ends with a real signal";

/// Transforms in one direction, along one axis each.
#[derive(Default)]
pub struct Passes {
    pub lengths: Vec<(AxisId, Sym)>,
    /// Of the unconjugated sums.
    pub direction: Option<Direction>,
    /// Whether an action before one cut or padded its axis.
    pub resizes: bool,
    /// Whether the first makes half a spectrum.
    writes_half: bool,
    /// Whether the last takes half a spectrum.
    reads_half: bool,
}

impl Passes {
    pub fn has_real_output(&self) -> bool {
        self.reads_half
    }

    pub fn then(
        mut self,
        track: &mut Track,
        dft: &Dft,
        scaling: Scaling,
    ) -> Result<Self, Declined> {
        require(!self.reads_half, "the first gives a real signal")?;
        let direction =
            |is_inverse| if is_inverse { Direction::Inverse } else { Direction::Forward };
        if dft.is_onesided {
            track.expect_complex(dft.is_inverse)?;
            require(
                !self.writes_half,
                "both transforms are onesided, with no product between them",
            )?;
        }
        track.is_complex()?;
        let id = *track.order.get(dft.axis).ok_or(MISSHAPEN)?;
        let samples = dft_samples(dft, &track.axes[id].len);
        let read = if dft.reads_half() { samples.bins() } else { samples.clone() };
        // The transform of a conjugate is the conjugate of the opposite transform.
        let plain_direction = direction(dft.is_inverse != track.is_conjugated);
        let is_one_way = *self.direction.get_or_insert(plain_direction) == plain_direction;
        require(is_one_way, "one transform is forward, and the other inverse")?;
        require(id < track.input_dims.len(), "a new axis of length 1 is transformed")?;
        require(self.lengths.iter().all(|done| done.0 != id), "one axis is transformed twice")?;
        let is_whole = track.axes[id].is_whole_up_to(&read);
        require(is_whole, "an axis is cut or padded other than to the transform's length")?;
        self.resizes |= !track.axes[id].is_untouched();

        track.factor = track
            .factor
            .times(&scale_of(scaling, direction(dft.is_inverse), &[&samples]).ok_or(FREE_FACTOR)?);
        track.axes[id] =
            Axis::new(if dft.writes_half() { samples.bins() } else { samples.clone() });
        track.set_complex(!dft.reads_half())?;
        track.is_conjugated &= !dft.reads_half();
        self.writes_half |= dft.writes_half();
        self.reads_half |= dft.reads_half();
        self.lengths.push((id, samples));
        Ok(self)
    }

    /// In a node's order: ascending, but with a onesided axis last.
    fn listed(&self) -> Vec<(AxisId, &Sym)> {
        let first = self.lengths.first().filter(|_| self.writes_half);
        let onesided = first.or(self.lengths.last().filter(|_| self.reads_half)).map(|pass| pass.0);
        let mut listed: Vec<_> = self.lengths.iter().map(|(id, len)| (*id, len)).collect();
        listed.sort_by_key(|&(id, _)| (Some(id) == onesided, id));
        listed
    }

    pub fn draft(&self, track: &Track) -> Result<Draft, Declined> {
        let (signal, listed) = (track.signal_axes(), self.listed());
        let (ids, lens): (Vec<_>, Vec<_>) = listed.iter().copied().unzip();
        let direction = match (self.direction.ok_or(MISSHAPEN)?, track.is_conjugated) {
            (direction, false) => direction,
            _ if !track.is_input_real => {
                return Err("the transform of a complex tensor is conjugated");
            }
            (Direction::Forward, _) => Direction::Inverse,
            (Direction::Inverse, _) => Direction::Forward,
        };
        track.require_plain_but_for(&ids)?;
        require(!(self.reads_half && track.is_input_real), "half a spectrum is given as real")?;
        let (scaling, gain) = track.scaling(direction, &lens)?;
        let (perm, output_view) = track.output(&signal, !self.reads_half)?;
        let is_onesided = self.writes_half || self.reads_half;
        let plain = Fft::new(Vec::new(), direction, track.is_input_real, is_onesided);
        let mut fft = Fft { scaling, gain, perm, ..plain };
        let mut free = Vec::new();
        for &(id, len) in &listed {
            let (given, axis) = (&track.input_dims[id], &track.axes[id]);
            let is_half = self.reads_half && Some(&id) == ids.last();
            let modes = if axis.is_untouched() {
                None
            } else {
                let low = axis.end.as_ref().filter(|end| axis.is_cut_to(&axis.settled.lesser(end)));
                let low = low.filter(|_| !fft.spectrum_is_input()).and_then(super::fixed);
                Some(Modes {
                    low: low
                        .ok_or("the result is cut other than to a fixed number of low modes")?,
                    high: 0,
                })
            };
            let axis = signal.iter().position(|&each| each == id).ok_or(MISSHAPEN)? as isize;
            let default = if is_half { given.even_samples() } else { given.clone() };
            fft.axes
                .push(FftAxis { modes, ..FftAxis::new(axis, length(len, &default, &mut free)?) });
        }
        Ok(Draft {
            node: Node::Fft(fft),
            inputs: vec![track.input(&signal)?],
            lengths: free,
            output_view,
        })
    }
}

/// A real transform and a product, with as much of the inverse transform as has followed.
pub struct Filtered {
    forward: Passes,
    weights: Operand,
    inverse: Passes,
}

impl Filtered {
    pub fn new(track: &mut Track, forward: Passes, weights: Weights) -> Result<Self, Declined> {
        let is_spectrum = track.is_complex()? && forward.writes_half && !track.is_conjugated;
        let is_forward = forward.direction == Some(Direction::Forward);
        require(
            is_spectrum && is_forward,
            "a filter starts with the forward transform of a real signal",
        )?;
        require(
            track.axes.iter().all(Axis::is_untouched),
            "the spectrum is cut or padded before the product",
        )?;

        let rank = track.order.len() - 1;
        let fits = |dims: Vec<Sym>| {
            dims.iter().zip(&track.order).all(|(len, &id)| len.is(1) || *len == track.axes[id].len)
        };
        let is_broadcast = weights.dims(track.facts, rank).is_some_and(fits);
        require(is_broadcast, "the weights are not proven to broadcast to the spectrum's shape")?;
        let axes: Vec<_> = track.signal_axes().into_iter().map(|id| track.position(id)).collect();
        let weights = weights.operand(track.facts, rank, &axes);
        let weights = weights.ok_or("the weights are neither one complex tensor nor constants")?;
        Ok(Self { forward, weights, inverse: Passes::default() })
    }

    pub fn then(
        mut self,
        track: &mut Track,
        dft: &Dft,
        scaling: Scaling,
    ) -> Result<Self, Declined> {
        require(dft.is_inverse, "a filter ends with an inverse transform")?;
        self.inverse = self.inverse.then(track, dft, scaling)?;
        Ok(self)
    }

    pub fn draft(&self, track: &Track) -> Result<Draft, Declined> {
        let (signal, listed) = (track.signal_axes(), self.forward.listed());
        let (ids, lens): (Vec<_>, Vec<_>) = listed.iter().copied().unzip();
        require(self.inverse.reads_half, UNFINISHED)?;
        let is_undone =
            self.inverse.direction == Some(Direction::Inverse) && self.inverse.listed() == listed;
        require(
            is_undone,
            "the inverse is not proven to have the forward transform's axes and lengths",
        )?;
        track.require_plain_but_for(&ids)?;

        let mut free = Vec::new();
        let axes = listed.iter().map(|&(id, len)| {
            let given = &track.input_dims[id];
            require(
                track.axes[id].is_cut_to(&given.lesser(len)),
                "the result is not cut to the input's length",
            )?;
            let axis = signal.iter().position(|&each| each == id).ok_or(MISSHAPEN)?;
            Ok((axis as isize, length(len, given, &mut free)?))
        });
        let axes = axes.collect::<Result<_, Declined>>()?;
        let usual = scale_of(Scaling::Backward, Direction::Inverse, &lens);
        let rest = usual.and_then(|usual| track.factor.times(&usual.reciprocal()).known());
        let gain = track.gain(rest.ok_or(FREE_FACTOR)?)?;
        let (perm, output_view) = track.output(&signal, false)?;
        let inputs = vec![track.input(&signal)?, self.weights.clone()];
        Ok(Draft {
            node: Node::Filter(Filter { gain, perm, ..Filter::new(axes) }),
            inputs,
            lengths: free,
            output_view,
        })
    }
}
