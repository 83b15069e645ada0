//! Gathers actions into one node, for as long as a node can do them all.

use dftops_core::operator::{Length, Node};

use super::Operand;
use super::action::Action;
use super::declined::{Declined, require};
use super::fft::{Filtered, Passes};
use super::fusion::UnitAxes;
use super::product::Weights;
use super::short_time::{Analysis, Synthesis};
use super::track::Track;
use crate::facts::{Facts, Sym};

/// A fusion, before it is known whether the nodes can go.
pub struct Draft {
    pub node: Node,
    pub inputs: Vec<Operand>,
    pub lengths: Vec<Sym>,
    pub output_view: UnitAxes,
}

pub struct Gathering<'a> {
    track: Track<'a>,
    gathered: Gathered<'a>,
}

/// The node that the actions so far make.
enum Gathered<'a> {
    Nothing,
    Fft(Passes),
    Filter(Filtered),
    Stft(Analysis<'a>),
    Istft(Synthesis),
}

impl<'a> Gathering<'a> {
    pub fn new(facts: &'a Facts<'a>, input: &'a str) -> Result<Self, Declined> {
        Ok(Self {
            track: Track::new(facts, input).ok_or("the rank is not known")?,
            gathered: Gathered::Nothing,
        })
    }

    pub fn then(self, action: &Action<'a>) -> Result<Self, Declined> {
        let Self { mut track, gathered } = self;
        let gathered = match (gathered, action) {
            (gathered, action) if action.may_lead() => track.follow(action).map(|()| gathered)?,
            (Gathered::Nothing, Action::Dft(dft, scaling)) => {
                Gathered::Fft(Passes::default().then(&mut track, dft, *scaling)?)
            }
            (Gathered::Fft(passes), Action::Dft(dft, scaling)) => {
                Gathered::Fft(passes.then(&mut track, dft, *scaling)?)
            }
            (Gathered::Fft(passes), Action::Product(weights)) => {
                Gathered::Filter(Filtered::new(&mut track, passes, *weights)?)
            }
            (Gathered::Fft(passes), Action::Multiply(gains)) if !passes.has_real_output() => {
                Gathered::Filter(Filtered::new(&mut track, passes, Weights::real(gains))?)
            }
            (Gathered::Filter(filter), Action::Dft(dft, scaling)) => {
                Gathered::Filter(filter.then(&mut track, dft, *scaling)?)
            }
            (Gathered::Nothing, &Action::Stft { frame_len, hop_len, window }) => {
                Gathered::Stft(Analysis::new(&mut track, frame_len, hop_len, window)?)
            }
            (Gathered::Fft(passes), action) if passes.has_real_output() => {
                Gathered::Istft(Synthesis::new(&track, &passes)?.then(&mut track, action)?)
            }
            (Gathered::Istft(synthesis), action) => {
                Gathered::Istft(synthesis.then(&mut track, action)?)
            }
            _ => return Err("no one operator of ours does both"),
        };
        Ok(Self { track, gathered })
    }

    /// The node that ends here.
    pub fn draft(&self) -> Result<Draft, Declined> {
        let draft = match &self.gathered {
            Gathered::Nothing => Err("there is no transform"),
            Gathered::Fft(passes) => passes.draft(&self.track),
            Gathered::Filter(filter) => filter.draft(&self.track),
            Gathered::Stft(analysis) => analysis.draft(&self.track),
            Gathered::Istft(synthesis) => synthesis.draft(&self.track),
        }?;
        let has_wide_operand = draft.inputs.len() > 1 && self.track.was_widened;
        require(!has_wide_operand, "the weights or the window have a wider type than the input")?;
        Ok(draft)
    }
}

/// How a node asks for `len`. A free one is added to `free`.
pub fn length(len: &Sym, default: &Sym, free: &mut Vec<Sym>) -> Result<Length, Declined> {
    if len.known().is_some() {
        return super::fixed(len).map(Length::Fixed).ok_or("a length is under 1, or over 2^31");
    }
    if len == default {
        return Ok(Length::Default);
    }
    free.push(len.clone());
    Ok(Length::Free)
}
