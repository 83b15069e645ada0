//! The STFT with its padding, and the inverse: a transform, a window, an overlap-add and an envelope.

use dftops_core::operator::{Length, Node, ShortTime};
use dftops_core::{Direction, Padding};

use super::Operand;
use super::action::Action;
use super::declined::{Declined, MISSHAPEN, require};
use super::envelope::{Division, Envelope};
use super::fft::Passes;
use super::fusion::UnitAxes;
use super::gathering::{Draft, length};
use super::overlap::{Frames, MAX_FRAME_LEN, scatter_axis};
use super::track::{Axis, AxisId, Track, scale_of};
use crate::facts::{Factor, Facts, Sym};
use crate::proto::NodeProto;

const LONG_FRAME: Declined = "a frame's length is free, or over 2^20";
const NO_OVERLAP_ADD: Declined = "the frames are not proven to be added up, a hop apart";

fn ones(len: usize) -> Operand {
    Operand::Constant { shape: vec![len], values: vec![1.0; len] }
}

/// What an `Stft` node of ours does, so that the nodes around it can join it.
pub fn stft_actions<'a>(
    facts: &Facts,
    node: &'a NodeProto,
    stft: &ShortTime,
) -> Option<Vec<Action<'a>>> {
    let &ShortTime { frame_len, hop_len, pad_len, padding, scaling, gain, ref perm, .. } = stft;
    let plain = ShortTime::new(Direction::Forward, frame_len, hop_len);
    (*stft == ShortTime { pad_len, padding, scaling, gain, perm: perm.clone(), ..plain })
        .then_some(())?;
    let rank = facts.rank(node.input_at(0)?)?;
    let (axis, width) = (rank.checked_sub(1)?, Sym::from(pad_len as i64));
    let pad = Action::Pad { axis, before: width.clone(), after: width, padding };
    let norm = scale_of(scaling, Direction::Forward, &[&(frame_len as i64).into()])?;
    let transform = [
        Action::Rearrange((0..rank).map(Some).chain([None]).collect()),
        Action::Stft { frame_len, hop_len, window: Some(node.input_at(1)?) },
        Action::Scale(norm.times(&f64::from(gain.factor()).into())),
    ];
    (perm.is_empty() || perm.len() == rank + 1).then_some(())?;
    let turn = Action::Rearrange(perm.iter().copied().chain([rank + 1]).map(Some).collect());
    let (pad, turn) = ((pad_len > 0).then_some(pad), (!perm.is_empty()).then_some(turn));
    Some(pad.into_iter().chain(transform).chain(turn).collect())
}

pub struct Analysis<'a> {
    node: ShortTime,
    window: Option<&'a str>,
    frames: AxisId,
    bins: AxisId,
}

impl<'a> Analysis<'a> {
    pub fn new(
        track: &mut Track,
        frame_len: usize,
        hop_len: usize,
        window: Option<&'a str>,
    ) -> Result<Self, Declined> {
        track.expect_complex(false)?;
        let &[.., frames, _] = &track.order[..] else { return Err(MISSHAPEN) };
        let samples = &track.axes[frames];
        let border = samples.border.or(samples.is_untouched().then_some((0, Padding::Zeros)));
        let (pad_len, padding) = border.ok_or("the signal is cut, or padded at one end")?;
        let is_last =
            track.input_dims.get(frames + 1..).is_some_and(|rest| rest.iter().all(|len| len.is(1)));
        let frame = [Sym::from(frame_len as i64)];
        // Only our own node takes a shorter one.
        let fits =
            |dims: &[Sym]| matches!(dims, [len] if len.size().is_some_and(|len| len <= frame_len));
        let window_fits = window.is_none_or(|window| track.facts.dims(window).is_some_and(fits));
        require(is_last, "the samples are not the input's last axis")?;
        require(window_fits, "the window is not proven to have a frame's length")?;
        require(pad_len <= frame_len / 2, "the padding is over half a frame")?;
        require(frame_len <= MAX_FRAME_LEN, LONG_FRAME)?;

        track.axes[frames] = Axis::new((&samples.len - &frame[0]).over(hop_len as i64) + 1);
        let bins = track.new_axis(frame[0].bins());
        track.order.insert(track.order.len() - 1, bins);
        track.set_complex(true)?;
        let node = ShortTime {
            pad_len,
            padding,
            ..ShortTime::new(Direction::Forward, frame_len, hop_len)
        };
        Ok(Self { node, window, frames, bins })
    }

    pub fn draft(&self, track: &Track) -> Result<Draft, Declined> {
        track.require_plain_but_for(&[])?;
        require(!track.is_conjugated, "the spectra are conjugated")?;
        let mut signal = track.signal_axes();
        signal.retain(|&id| id <= self.frames);
        let frame_len = self.node.frame_len;
        let (scaling, gain) = track.scaling(Direction::Forward, &[&(frame_len as i64).into()])?;
        let (perm, output_view) = track.output(&[&signal[..], &[self.bins]].concat(), true)?;
        let given = |name: &str| Operand::Value { name: name.into(), view: UnitAxes::whole(1) };
        Ok(Draft {
            node: Node::ShortTime(ShortTime { scaling, gain, perm, ..self.node.clone() }),
            inputs: vec![track.input(&signal)?, self.window.map_or_else(|| ones(frame_len), given)],
            lengths: Vec::new(),
            output_view,
        })
    }
}

/// As much of an inverse STFT as has followed the transform of its frames.
pub struct Synthesis {
    /// The input's axis of bins, which becomes that of a frame's samples.
    bins: AxisId,
    frame_len: usize,
    /// The node takes whole spectra, where a transform would cut or pad them.
    has_all_bins: Option<bool>,
    window: Option<(Operand, Vec<Factor>)>,
    /// The input's axis of frames, once they are laid end to end or added up.
    frames: Option<AxisId>,
    added: Option<Frames>,
    division: Option<Division>,
    /// `torch.istft` adds its frames by `ScatterND`. It takes whole spectra, and no envelope that is nearly 0.
    is_torchs: bool,
}

impl Synthesis {
    pub fn new(track: &Track, passes: &Passes) -> Result<Self, Declined> {
        let ([(bins, frame_len)], Some(Direction::Inverse)) =
            (&passes.lengths[..], passes.direction)
        else {
            return Err("an inverse STFT starts with an inverse transform of one axis");
        };
        let frame_len =
            super::fixed(frame_len).filter(|&len| len <= MAX_FRAME_LEN).ok_or(LONG_FRAME)?;
        let given = track.input_dims[*bins].size().map(|given| given == frame_len / 2 + 1);
        let has_all_bins = given.or(passes.resizes.then_some(false));
        Ok(Self {
            bins: *bins,
            frame_len,
            has_all_bins,
            window: None,
            frames: None,
            added: None,
            division: None,
            is_torchs: false,
        })
    }

    pub fn then(mut self, track: &mut Track, action: &Action) -> Result<Self, Declined> {
        let is_whole = track.axes.iter().all(Axis::is_untouched);
        match (action, self.frames, &self.added) {
            (Action::Multiply(window), None, _) if is_whole && self.window.is_none() => {
                let window = self.read_window(track, window);
                self.window =
                    Some(window.ok_or("the factor is no window: it varies from frame to frame")?);
            }
            (&Action::Merge(position), None, _) if is_whole => {
                require(track.position(self.bins) == Some(position + 1), NO_OVERLAP_ADD)?;
                track.order.remove(position + 1);
                self.frames = Some(track.order[position]);
            }
            (Action::Scatter(node), Some(frames), None)
                if is_whole && track.position(frames) == scatter_axis(track.facts, node) =>
            {
                let given = track.axes[frames].len.known();
                let added = Frames::scattered(track.facts, node, self.frame_len)
                    .filter(|added| added.count.known() == given)
                    .ok_or(NO_OVERLAP_ADD)?;
                track.axes[frames] = Axis::new(added.total());
                self.added = Some(added);
                self.is_torchs = node.is_adding_scatter();
            }
            (Action::Fold(folding), None, _) if is_whole => {
                let &[batch, bins, frames] = &track.order[..] else { return Err(MISSHAPEN) };
                require(bins == self.bins && folding.frames.len == self.frame_len, NO_OVERLAP_ADD)?;
                track.axes[frames] = Axis::new(folding.frames.total());
                track.order = vec![batch, frames];
                track.follow(&Action::Rearrange(folding.axes.clone()))?;
                (self.frames, self.added) = (Some(frames), Some(folding.frames.clone()));
            }
            (Action::Divide(divisor), Some(frames), Some(added)) if self.division.is_none() => {
                let flat = vec![Factor::from(1.0); self.frame_len];
                let taps = self.window.as_ref().map_or(&flat, |window| &window.1);
                let division = Envelope::new(track, frames, added, taps)
                    .and_then(|it| it.division_by(divisor));
                self.division = Some(
                    division
                        .ok_or("the divisor is not proven to be the added-up squared windows")?,
                );
            }
            _ => return Err("an inverse STFT has no such step at this point"),
        }
        Ok(self)
    }

    /// A factor that varies only along a frame.
    fn read_window(&self, track: &Track, name: &str) -> Option<(Operand, Vec<Factor>)> {
        let dims = track.facts.dims(name)?;
        let along = (track.position(self.bins)? + dims.len()).checked_sub(track.order.len())?;
        let expected = |axis| if axis == along { self.frame_len as i64 } else { 1 };
        dims.iter().enumerate().all(|(axis, len)| len.is(expected(axis))).then_some(())?;
        let taps = crate::facts::each_index(dims)?.map(|index| track.facts.real_at(name, &index));
        let taps: Vec<_> = taps.collect::<Option<_>>()?;
        let operand = match taps.iter().map(Factor::known).collect() {
            Some(values) => Operand::Constant { shape: vec![self.frame_len], values },
            None => Operand::Value {
                name: name.into(),
                view: UnitAxes::new(dims.len(), [Some(along)])?,
            },
        };
        Some((operand, taps))
    }

    pub fn draft(&self, track: &Track) -> Result<Draft, Declined> {
        let (frames, added) = self.frames.zip(self.added.as_ref()).ok_or(NO_OVERLAP_ADD)?;
        let (samples, signal) = (&track.axes[frames], track.signal_axes());
        let pad_len = samples.skipped.size().filter(|&len| len <= self.frame_len / 2);
        let pad_len = pad_len.ok_or("over half a frame is cut off the signal's start")?;
        let available = &samples.settled - &samples.skipped;
        let is_run = samples.border.is_none() && samples.data == available.lesser(&samples.len);
        require(is_run, "the signal is cut and then padded")?;
        require(signal.contains(&frames), NO_OVERLAP_ADD)?;
        track.require_plain_but_for(&[frames])?;
        let divides_alike =
            self.division.as_ref().is_none_or(|it| it.is_ours(samples, self.is_torchs));
        require(
            divides_alike,
            "the envelope may be near 0, where the model and our node would differ",
        )?;

        // The result has no `perm`, so the spectrum's puts the leading axes in the result's order.
        let mut made = signal.clone();
        made.retain(|&id| id != frames && id != self.bins);
        made.sort_by_key(|&id| track.position(id));
        made.push(frames);
        let (order, output_view) = track.output(&made, false)?;
        require(order.is_sorted(), "the samples are not the result's last axis")?;
        made.push(self.bins);
        let perm = signal.iter().map(|id| made.iter().position(|each| each == id));

        let (usual, mut free) = (available - &samples.skipped, Vec::new());
        let length = if samples.len == usual {
            Length::Default
        } else {
            length(&samples.len, &usual, &mut free)?
        };
        let (scaling, gain) =
            track.scaling(Direction::Inverse, &[&(self.frame_len as i64).into()])?;
        let node = ShortTime {
            pad_len,
            scaling,
            gain,
            perm: perm.collect::<Option<_>>().ok_or(MISSHAPEN)?,
            length,
            divides_by_envelope: self.division.is_some(),
            ..ShortTime::new(Direction::Inverse, self.frame_len, added.hop_len)
        };
        let is_whole = self.has_all_bins.unwrap_or(self.is_torchs) && !track.is_input_real;
        require(is_whole, "the input is not proven to hold each frame's whole spectrum")?;
        let window =
            self.window.as_ref().map_or_else(|| ones(self.frame_len), |window| window.0.clone());
        let inputs = vec![track.input(&signal)?, window];
        Ok(Draft { node: Node::ShortTime(node), inputs, lengths: free, output_view })
    }
}
