//! Proves that a divisor is an inverse STFT's envelope: the overlap-add of its squared window.

use dftops_core::{DType, Stft};

use super::action::{Action, Link, links};
use super::overlap::{self, Folding, Frames};
use super::track::{Axis, AxisId, Track};
use crate::facts::{Factor, Facts, Sym, for_all};
use crate::proto::NodeProto;

/// How many nodes may stand between two sums, or between the last and the division.
const MAX_LINKS: usize = 12;
/// Of the envelope over one frame, each of whose samples has a term for every frame that overlaps it.
const MAX_TERMS: usize = 1 << 28;

/// A model's division by its envelope, which it may first have raised to some number.
pub struct Division {
    /// `None` for a window that is known only at run time.
    squares: Option<Vec<f64>>,
    hop_len: usize,
    floor: f64,
    raised_to: f64,
}

impl Division {
    /// Whether our node gives the same for this part of the signal. Both give 0 where the envelope is 0.
    /// Elsewhere it must be above our floor, and must not have been raised.
    ///
    /// A window that is not known must be `torch.istft`'s, which PyTorch checks for such dips.
    pub fn is_ours(&self, samples: &Axis, is_torchs: bool) -> bool {
        let Some(squares) = &self.squares else { return is_torchs && self.raised_to <= 0.0 };
        let (least, peak) = (self.least(samples), squares.iter().copied().fold(0.0, f64::max));
        least > self.floor * peak && least >= self.raised_to
    }

    /// A bound from below on the envelope where it is not 0, for any number of frames.
    ///
    /// A sample adds up a run of squares that are a hop apart. The first frame gives the run's last
    /// square, so what is cut off the start bounds that from below, and the end bounds the first likewise.
    fn least(&self, samples: &Axis) -> f64 {
        let Some(squares) = &self.squares else { return 0.0 };
        let Axis { settled, skipped, len, .. } = samples;
        let [start, cut] = [skipped, &(settled - skipped - len)].map(|len| len.size().unwrap_or(0));
        let of_phase = |phase: usize| {
            let run: Vec<_> = squares[phase..].iter().copied().step_by(self.hop_len).collect();
            let before = |tap: usize| tap.saturating_sub(phase).div_ceil(self.hop_len);
            let earliest_end = before(start).min(run.len() - 1);
            let latest_start = before(squares.len().saturating_sub(cut)).saturating_sub(1);
            let least_of = |run: &[f64]| run.iter().copied().fold(f64::INFINITY, f64::min);
            let always = match latest_start <= earliest_end {
                true => run[latest_start..=earliest_end].iter().sum(),
                false => least_of(&run[earliest_end..=latest_start]),
            };
            let positive: Vec<_> = run.into_iter().filter(|&square| square > 0.0).collect();
            if always > 0.0 { always } else { least_of(&positive) }
        };
        (0..self.hop_len.min(squares.len())).map(of_phase).fold(f64::INFINITY, f64::min)
    }
}

pub struct Envelope<'a> {
    facts: &'a Facts<'a>,
    frames: &'a Frames,
    squares: Vec<Factor>,
    /// The part of the signal that is divided, and how many axes follow it.
    samples: &'a Axis,
    trailing_axes: usize,
    rounding: f64,
    /// An error in each square of up to this is within the rounding of every sum.
    slack: f64,
    division: Division,
}

impl<'a> Envelope<'a> {
    pub fn new(
        track: &'a Track,
        samples: AxisId,
        frames: &'a Frames,
        window: &[Factor],
    ) -> Option<Self> {
        let (overlap, dtype) = (frames.len.div_ceil(frames.hop_len), track.dtype()?);
        (frames.len.saturating_mul(overlap) <= MAX_TERMS).then_some(())?;
        let rounding = match dtype {
            DType::F16 => 1e-3,
            DType::BF16 => 8e-3,
            _ => Stft::relative_envelope_floor(dtype).sqrt(),
        };
        let squares: Vec<_> = window.iter().map(|tap| tap.times(tap)).collect();
        let division = Division {
            squares: squares.iter().map(Factor::known).collect(),
            hop_len: frames.hop_len,
            floor: Stft::relative_envelope_floor(dtype),
            raised_to: 0.0,
        };
        let axis = Some(&track.axes[samples]).filter(|axis| axis.data == axis.len)?;
        let least = Some(division.least(axis)).filter(|least| least.is_finite())?;
        Some(Self {
            facts: track.facts,
            frames,
            squares,
            samples: axis,
            trailing_axes: track.order.len() - 1 - track.position(samples)?,
            rounding,
            slack: rounding * least / overlap as f64,
            division,
        })
    }

    /// `None` if the divisor is not proven to be this envelope.
    pub fn division_by(self, divisor: &'a str) -> Option<Division> {
        let raised_to = self.as_sum(divisor).or_else(|| self.as_stored(divisor))?;
        Some(Division { raised_to, ..self.division })
    }

    fn is_square(&self, got: Option<Factor>, tap: usize) -> bool {
        got.is_some_and(|got| got.is_near(&self.squares[tap], 8.0 * self.rounding, self.slack))
    }

    /// Where the exporter has done the sum. Gives what it is raised to.
    fn as_stored(&self, divisor: &'a str) -> Option<f64> {
        let (divisor, raised_to) = match self.facts.made_by(divisor) {
            Some((_, node)) => self.raising(node).unwrap_or((divisor, 0.0)),
            None => (divisor, 0.0),
        };
        let (dims, squares) = (self.facts.dims(divisor)?, self.division.squares.as_ref()?);
        let along = dims.len().checked_sub(self.trailing_axes + 1)?;
        (dims[along] == self.samples.len).then_some(())?;
        let Frames { len, hop_len, .. } = *self.frames;
        let (count, start) = (self.frames.count.size()?, self.samples.skipped.size()?);
        let end = start.checked_add(dims[along].size()?)?;

        // Whether it is right at a sample, and at so many more that are each a hop further on.
        let is_right = |sample: usize, repeats: usize| {
            let frames =
                (sample + 1).saturating_sub(len).div_ceil(hop_len)..count.min(sample / hop_len + 1);
            let sum: f64 = frames.map(|frame| squares[sample - frame * hop_len]).sum();
            let mut each = dims.to_vec();
            each[along] = (repeats as i64).into();
            for_all(&each, |index| {
                let mut index = index.to_vec();
                index[along] = &index[along] * hop_len as i64 + (sample - start) as i64;
                let got = self.facts.real_at(divisor, &index).and_then(|got| got.known());
                // Where no window reaches, the sum of the frames is 0 whatever divides it.
                got.is_some_and(|got| {
                    if sum == 0.0 {
                        !got.is_nan()
                    } else {
                        (got - sum).abs() <= 8.0 * self.rounding * sum
                    }
                })
            })
        };
        // Between the first frame's end and the last one's start, it repeats with each hop.
        let middle_start = len.clamp(start, end);
        let middle_end = count.saturating_sub(1).saturating_mul(hop_len).clamp(middle_start, end);
        let mut ends = (start..middle_start).chain(middle_end..end);
        let mut phases = (middle_start..middle_end).take(hop_len);
        let holds = ends.all(|sample| is_right(sample, 1))
            && phases.all(|sample| is_right(sample, (middle_end - sample).div_ceil(hop_len)));
        holds.then_some(raised_to)
    }

    /// Where the graph does the sum. Gives what it is raised to.
    fn as_sum(&self, divisor: &'a str) -> Option<f64> {
        let (sum, actions, raised_to) = self.back_to_sum(divisor);
        let (along, is_right) = match self.facts.made_by(sum)? {
            ("Col2Im", node) => {
                let folding =
                    Folding::of(self.facts, node).filter(|it| it.frames == *self.frames)?;
                let squares = node.input_at(0)?;
                let [batch, _, count] = self.facts.dims(squares)? else { return None };
                let is_square = |tap: usize| {
                    for_all(&[batch.clone(), count.clone()], |index| {
                        let index = [index[0].clone(), (tap as i64).into(), index[1].clone()];
                        self.is_square(self.facts.real_at(squares, &index), tap)
                    })
                };
                let along = folding.axes.iter().position(|&axis| axis == Some(1))?;
                (along, (0..self.frames.len).all(is_square))
            }
            (_, node) => {
                let axis = overlap::scatter_axis(self.facts, node)?;
                (axis, self.is_scattered(sum, axis)?)
            }
        };
        let mut track = Track::new(self.facts, sum)?;
        actions.iter().try_for_each(|action| track.follow(action)).ok()?;
        let (axis, trailing_axes) =
            (&track.axes[along], track.order.len() - 1 - track.position(along)?);
        let is_same_part = axis.skipped == self.samples.skipped && axis.len == self.samples.len;
        (is_right && is_same_part && trailing_axes == self.trailing_axes).then_some(raised_to)
    }

    /// Goes back through nodes that move or cut a value, or raise it to some number. Gives the value
    /// that it comes to, the actions from there, and the highest such number.
    fn back_to_sum(&self, mut name: &'a str) -> (&'a str, Vec<Action<'a>>, f64) {
        let (mut actions, mut raised_to) = (Vec::new(), 0.0);
        let is_plain = |link: &Link| {
            link.actions
                .iter()
                .all(|action| matches!(action, Action::Rearrange(_) | Action::Crop { .. }))
        };
        for _ in 0..MAX_LINKS {
            let Some((_, node)) = self.facts.made_by(name) else { break };
            if let Some((source, least)) = self.raising(node) {
                (name, raised_to) = (source, least.max(raised_to));
            } else if let Some(link) = links(self.facts, node).into_iter().find(is_plain) {
                actions.splice(0..0, link.actions);
                name = link.source;
            } else {
                break;
            }
        }
        (name, actions, raised_to)
    }

    /// For a node that only raises a value to a known number: the value, and the number.
    fn raising(&self, node: &'a NodeProto) -> Option<(&'a str, f64)> {
        (matches!(node.standard_op()?, "Clip" | "Max")
            && node.input.iter().skip(2).all(String::is_empty))
        .then_some(())?;
        let (source, least) = (node.input_at(0)?, self.facts.real(node.input_at(1)?)?.known()?);
        let keeps_shape = self.facts.dims(source) == self.facts.dims(node.output.first()?);
        (keeps_shape && !least.is_nan()).then_some((source, least))
    }

    /// One scatter may add all of each frame, or each of a row of them one sample of every frame.
    fn is_scattered(&self, mut sum: &'a str, axis: usize) -> Option<bool> {
        let mut is_added = vec![false; self.frames.len];
        (*self.facts.dims(sum)?.get(axis)? == self.frames.total()).then_some(())?;
        let scatter = |name| {
            let (_, node) = self.facts.producer(name)?;
            (overlap::scatter_axis(self.facts, node) == Some(axis)).then_some(node)
        };
        while let Some(node) = scatter(sum) {
            let (updates, count) = (node.input_at(2)?, &self.frames.count);
            let mut each = self.facts.dims(updates)?.to_vec();
            let rows = std::mem::replace(each.get_mut(axis)?, count.clone());
            let per_frame =
                [1, self.frames.len as i64].into_iter().find(|&taps| rows == count * taps)?;
            for k in 0..per_frame {
                let tap = overlap::target(self.facts, node, k.into())?.size()?;
                let is_square = |index: &[Sym]| {
                    let place = &index[axis] * self.frames.hop_len as i64 + tap as i64;
                    let mut index = index.to_vec();
                    index[axis] = &index[axis] * per_frame + k;
                    self.is_square(self.facts.real_at(updates, &index), tap)
                        && overlap::target(self.facts, node, index[axis].clone()) == Some(place)
                };
                let is_new = !std::mem::replace(is_added.get_mut(tap)?, true);
                (is_new && for_all(&each, is_square)).then_some(())?;
            }
            let data = node.input_at(0)?;
            let (earlier, actions, raised_to) = self.back_to_sum(data);
            if scatter(earlier).is_none() && self.facts.is_zero(data) {
                let mut left_out =
                    self.squares.iter().zip(is_added).filter(|(_, is_added)| !is_added);
                return Some(left_out.all(|(square, _)| square.known() == Some(0.0)));
            }
            let mut track = Track::new(self.facts, earlier).filter(|_| raised_to <= 0.0)?;
            actions.iter().try_for_each(|action| track.follow(action)).ok()?;
            (track.position(axis)? == axis && track.is_plain_but_for(&[])).then_some(())?;
            sum = earlier;
        }
        None
    }
}
