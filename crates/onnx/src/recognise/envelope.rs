//! Proves that a divisor is an inverse STFT's envelope: the overlap-add of its squared window.

use dftops_core::{DType, Stft};

use super::overlap::{self, Folding, Frames};
use super::step::{Link, Step, links};
use super::track::{Axis, AxisId, Track};
use crate::facts::{Factor, Facts, Sym, for_all};
use crate::proto::NodeProto;

/// `dftops::Istft` gives 0 where the envelope is at most this.
const FLOOR: f64 = Stft::ENVELOPE_FLOOR;
/// How many nodes may stand between two sums, or between the last and the division.
const MOST_LINKS: usize = 12;
/// Of the envelope over one frame, each of whose samples has a term for every frame that overlaps it.
const MOST_TERMS: usize = 1 << 28;

pub struct Envelope<'a> {
    facts: &'a Facts<'a>,
    frames: &'a Frames,
    squares: Vec<Factor>,
    /// The part of the signal that is divided, and how many axes follow it.
    samples: &'a Axis,
    trailing_axes: usize,
    rounding: f64,
}

impl<'a> Envelope<'a> {
    pub fn new(
        track: &'a Track,
        samples: AxisId,
        frames: &'a Frames,
        window: &[Factor],
    ) -> Option<Self> {
        let terms = frames.len.saturating_mul(frames.len.div_ceil(frames.hop_len));
        (terms <= MOST_TERMS).then_some(())?;
        let rounding = match track.dtype()? {
            DType::F16 => 1e-3,
            DType::BF16 => 8e-3,
            DType::F64 => f64::EPSILON,
            _ => f32::EPSILON.into(),
        };
        Some(Self {
            facts: track.facts,
            frames,
            squares: window.iter().map(|tap| tap.times(tap)).collect(),
            samples: Some(&track.axes[samples]).filter(|axis| axis.data == axis.len)?,
            trailing_axes: track.order.len() - 1 - track.position(samples)?,
            rounding,
        })
    }

    pub fn is(&self, divisor: &'a str) -> bool {
        self.is_summed(divisor) == Some(true) || self.is_stored(divisor)
    }

    fn matches(&self, got: Option<Factor>, expected: &Factor) -> bool {
        got.is_some_and(|got| got.is_near(expected, 8.0 * self.rounding, self.rounding.powi(2)))
    }

    /// Its value at a sample, for a known window.
    fn at(&self, sample: usize, frame_count: usize) -> Option<f64> {
        let Frames { len, hop_len, .. } = *self.frames;
        let first = (sample + 1).saturating_sub(len).div_ceil(hop_len);
        let frames = first..frame_count.min(sample / hop_len + 1);
        frames.map(|frame| self.squares[sample - frame * hop_len].known()).sum()
    }

    /// Whether the model divides by a tiny number near an end of the signal, where our node would not.
    pub fn dips_under_floor(&self) -> bool {
        let Axis { settled, skipped, len, .. } = self.samples;
        let [start, cut] = [skipped, &(settled - skipped - len)].map(|len| len.size().unwrap_or(0));
        // Enough frames to have a middle, which all longer signals repeat.
        let count = self
            .frames
            .count
            .size()
            .unwrap_or(usize::MAX)
            .min(2 * self.frames.len / self.frames.hop_len + 2);
        let total = count.saturating_sub(1) * self.frames.hop_len + self.frames.len;
        let sums = (start..total.saturating_sub(cut))
            .take(4 * self.frames.len)
            .filter_map(|sample| self.at(sample, count));
        sums.into_iter().any(|sum| sum > 0.0 && sum <= FLOOR)
    }

    /// Where the exporter has done the sum.
    fn is_stored(&self, divisor: &str) -> bool {
        let Some(dims) = self.facts.dims(divisor) else { return false };
        let along = dims
            .len()
            .checked_sub(self.trailing_axes + 1)
            .filter(|&at| dims[at] == self.samples.len);
        let expected = |index: &[Sym]| {
            let sample = (&index[along?] + &self.samples.skipped).size()?;
            self.at(sample, self.frames.count.size()?).map(|sum| Factor::from(sum.max(FLOOR)))
        };
        let got =
            |index: &[Sym]| Some(self.facts.real_at(divisor, index)?.known()?.max(FLOOR).into());
        for_all(dims, |index| expected(index).is_some_and(|sum| self.matches(got(index), &sum)))
    }

    fn is_summed(&self, divisor: &'a str) -> Option<bool> {
        let (sum, steps) = self.back_to_sum(divisor);
        let (along, is_right) = match self.facts.made_by(sum)? {
            ("Col2Im", node) => {
                let folding =
                    Folding::of(self.facts, node).filter(|it| it.frames == *self.frames)?;
                let squares = node.input_at(0)?;
                let is_square = |index: &[Sym]| {
                    let square = index[1].size().map(|tap| &self.squares[tap]);
                    square.is_some_and(|square| {
                        self.matches(self.facts.real_at(squares, index), square)
                    })
                };
                let along = folding.axes.iter().position(|&axis| axis == Some(1))?;
                (along, for_all(self.facts.dims(squares)?, is_square))
            }
            ("ScatterND", _) => (0, self.is_scattered(sum)?),
            _ => return None,
        };
        let mut track = Track::new(self.facts, sum)?;
        steps.iter().try_for_each(|step| track.follow(step))?;
        let (axis, trailing_axes) =
            (&track.axes[along], track.order.len() - 1 - track.position(along)?);
        let is_same_part = axis.skipped == self.samples.skipped && axis.len == self.samples.len;
        Some(is_right && is_same_part && trailing_axes == self.trailing_axes)
    }

    /// Goes back through nodes that move or cut a value, or keep it above the floor. Gives the value
    /// that it comes to, and the steps from there.
    fn back_to_sum(&self, mut name: &'a str) -> (&'a str, Vec<Step<'a>>) {
        let mut steps = Vec::new();
        let is_plain = |link: &Link| {
            link.steps.iter().all(|step| matches!(step, Step::Rearrange(_) | Step::Crop { .. }))
        };
        for _ in 0..MOST_LINKS {
            let Some((op, node)) = self.facts.made_by(name) else { break };
            if matches!(op, "Clip" | "Max") && self.only_lifts_to_floor(node) {
                name = &node.input[0];
            } else if let Some(link) = links(self.facts, node).into_iter().find(is_plain) {
                steps.splice(0..0, link.steps);
                name = link.source;
            } else {
                break;
            }
        }
        (name, steps)
    }

    fn only_lifts_to_floor(&self, node: &NodeProto) -> bool {
        let least = node.input_at(1).and_then(|least| self.facts.real(least)?.known());
        node.input_at(2).is_none() && least.is_some_and(|least| least <= FLOOR * 1.001)
    }

    /// One `ScatterND` may add all of each frame, or each of a row of them one sample of every frame.
    fn is_scattered(&self, mut sum: &'a str) -> Option<bool> {
        let mut is_added = vec![false; self.frames.len];
        (*self.facts.dims(sum)?.first()? == self.frames.total()).then_some(())?;
        while let Some(("ScatterND", node)) = self.facts.made_by(sum) {
            let (updates, count) = (node.input_at(2)?, &self.frames.count);
            let (rows, batch) =
                self.facts.dims(updates).filter(|_| node.is_adding_scatter())?.split_first()?;
            let per_frame =
                [1, self.frames.len as i64].into_iter().find(|&taps| *rows == count * taps)?;
            for k in 0..per_frame {
                let tap = overlap::target(self.facts, node, k.into())?.size()?;
                let is_square = |index: &[Sym]| {
                    let row = &index[0] * per_frame + k;
                    let place = &index[0] * self.frames.hop_len as i64 + tap as i64;
                    let update = self
                        .facts
                        .real_at(updates, &[std::slice::from_ref(&row), &index[1..]].concat());
                    overlap::target(self.facts, node, row) == Some(place)
                        && self.matches(update, &self.squares[tap])
                };
                let is_new = !std::mem::replace(is_added.get_mut(tap)?, true);
                (is_new && for_all(&[std::slice::from_ref(count), batch].concat(), is_square))
                    .then_some(())?;
            }
            let data = node.input_at(0)?;
            if self.facts.is_zero(data) {
                let mut left_out =
                    self.squares.iter().zip(is_added).filter(|(_, is_added)| !is_added);
                return Some(left_out.all(|(square, _)| square.known() == Some(0.0)));
            }
            let (earlier, steps) = self.back_to_sum(data);
            let mut track = Track::new(self.facts, earlier)?;
            steps.iter().try_for_each(|step| track.follow(step))?;
            (track.position(0)? == 0 && track.is_plain_but_for(&[])).then_some(())?;
            sum = earlier;
        }
        None
    }
}
