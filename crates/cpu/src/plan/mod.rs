//! Plans as plain data, made by a pure function of the job and the [`Machine`].

mod chain;
mod cost;
mod deal;
mod fold;
mod holding;
mod job;
mod long;
mod partial;
mod passes;
mod pointwise;
mod real_bins;
mod recipe;
mod short_time;
mod stages;
mod sweep;

use std::fmt;

use dftops_core::{Element, Kind, Scale};

pub use chain::{Buffer, Chain};
pub use cost::Machine;
pub use deal::Deal;
pub use fold::{Fold, Folding, Roll, Samples, Spectrum};
pub use job::{Axis, End, Extent, Job, Loop, Offsets, Phase, ranges, whole};
pub use partial::{Partial, Sums};
pub use passes::Pass;
pub use pointwise::Pointwise;
pub use real_bins::RealBins;
pub use recipe::Recipe;
pub use short_time::{Row, ShortTime};
pub use stages::InTurn;
pub use sweep::{Access, Side, Sweep};

/// Trying every cut between axes takes exponential time, so more than these are only halved.
const MAX_SEARCHED_AXES: usize = 4;

/// A way from a source to a target.
#[derive(Debug)]
pub enum Plan {
    Sweep(Sweep),
    Chain(Chain),
    Fold(Fold),
    Deal(Deal),
    Partial(Partial),
    /// Plans for pieces of the tensors, run in order.
    Parts(Vec<(Offsets, Plan)>),
    /// A copy whose source is the number zero.
    Zeros(Box<Plan>),
    Untangle(Untangle),
    RealBins(RealBins),
    ShortTime(Box<ShortTime>),
    Pointwise(Pointwise),
    InTurn(InTurn),
}

/// The step between a long real transform and the complex one of half its length. Both its sides
/// are complex lines with no gaps, in the precision of the arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct Untangle {
    pub signal_len: usize,
    pub kind: Kind,
    pub source: End,
    pub target: End,
    pub scale: Scale,
    pub cycles: f64,
}

/// Finds the plan that [`cost`] expects to be fastest.
pub struct Planner {
    machine: Machine,
    recipes: recipe::Book,
}

impl Planner {
    pub fn new(machine: Machine) -> Self {
        Self { machine, recipes: recipe::Book::new(machine) }
    }

    pub fn plan(&mut self, job: &Job) -> Plan {
        cheapest(self.candidates(job)).expect("a sweep does any job")
    }

    pub fn candidates(&mut self, job: &Job) -> Vec<Plan> {
        let mut candidates = vec![self.sweep(job)];
        let rank = job.axes.len();
        let cuts = if rank <= MAX_SEARCHED_AXES { 1..rank } else { rank / 2..rank / 2 + 1 };
        candidates.extend(cuts.map(|first_axes| self.split(job, first_axes)));
        candidates.extend(self.fold_planes(job, Default::default()));
        candidates.extend(self.long(job));
        candidates.extend(self.partial(job));
        candidates
    }

    /// Writes zeros to the elements that the target steps of `loops` reach.
    pub fn zeros(&mut self, element: Element, loops: &[Loop]) -> Plan {
        let only_target = |each: &Loop| {
            Loop::new(each.len, Offsets { target: each.step.target, ..Offsets::default() })
        };
        let [source, target] = [Element::Real(self.machine.precision), element].map(End::plain);
        Plan::Zeros(Box::new(self.sweep(&Job::copy(
            loops.iter().map(only_target).collect(),
            source,
            target,
        ))))
    }

    /// What temporary buffers hold.
    fn complex(&self) -> Element {
        Element::Complex(self.machine.precision)
    }
}

fn cheapest(candidates: Vec<Plan>) -> Option<Plan> {
    candidates.into_iter().min_by(|a, b| a.cycles().total_cmp(&b.cycles()))
}

impl Plan {
    /// The expected time.
    pub fn cycles(&self) -> f64 {
        match self {
            Self::Sweep(sweep) => sweep.cycles,
            Self::Chain(chain) => chain.cycles,
            Self::Fold(fold) => fold.cycles(),
            Self::Deal(deal) => deal.cycles,
            Self::Partial(partial) => partial.cycles(),
            Self::Parts(parts) => parts.iter().map(|(_, part)| part.cycles()).sum(),
            Self::Zeros(copy) => copy.cycles(),
            Self::ShortTime(plan) => plan.cycles(),
            Self::Pointwise(plan) => plan.cycles(),
            Self::InTurn(plan) => plan.block_cycles() * Loop::turns(&plan.blocks) as f64,
            Self::Untangle(untangle) => untangle.cycles,
            Self::RealBins(real_bins) => Loop::turns(&real_bins.loops) as f64,
        }
    }

    /// The scratch memory that one thread needs.
    pub fn scratch_bytes(&self) -> usize {
        let most = |plans: &mut dyn Iterator<Item = &Plan>| plans.map(Self::scratch_bytes).max();
        match self {
            Self::Sweep(sweep) => sweep.scratch_bytes,
            Self::Fold(fold) => fold.matrix_bytes().saturating_add(fold.tile_bytes()),
            Self::Deal(deal) => deal.scratch_bytes(),
            Self::Partial(partial) => partial.scratch_bytes(),
            Self::Chain(chain) => (chain.temp_bytes.into_iter())
                .chain(most(&mut chain.links.iter().map(|(link, _)| link)))
                .fold(0, usize::saturating_add),
            Self::Parts(parts) => most(&mut parts.iter().map(|(_, part)| part)).unwrap_or(0),
            Self::Zeros(copy) => copy.scratch_bytes(),
            Self::Untangle(_) | Self::RealBins(_) | Self::Pointwise(_) => 0,
            Self::InTurn(plan) => plan.scratch_bytes(),
            Self::ShortTime(plan) => plan.scratch_bytes,
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, indent: usize) -> fmt::Result {
        write!(f, "{:indent$}", "")?;
        match self {
            Self::Sweep(sweep) => writeln!(f, "{sweep}"),
            Self::Fold(fold) => writeln!(f, "{fold}"),
            Self::Deal(deal) => writeln!(f, "{deal}"),
            Self::Partial(partial) => writeln!(f, "{partial}"),
            Self::Chain(chain) => {
                writeln!(f, "{chain}")?;
                chain.links.iter().try_for_each(|(link, _)| link.write(f, indent + 2))
            }
            Self::Parts(parts) => {
                writeln!(f, "in {} parts", parts.len())?;
                parts.iter().try_for_each(|(_, part)| part.write(f, indent + 2))
            }
            Self::ShortTime(plan) => {
                writeln!(f, "{plan}")?;
                plan.chunks[0].write(f, indent + 2)
            }
            Self::InTurn(plan) => {
                writeln!(f, "{plan}")?;
                plan.links.iter().try_for_each(|(link, _)| link.write(f, indent + 2))
            }
            Self::Pointwise(Pointwise { factors: None, .. }) => writeln!(f, "copy"),
            Self::Pointwise(_) => writeln!(f, "multiply"),
            Self::Zeros(_) => writeln!(f, "write zeros"),
            Self::RealBins(_) => writeln!(f, "make the real bins real"),
            Self::Untangle(Untangle { signal_len, .. }) => writeln!(f, "untangle {signal_len}"),
        }
    }
}

/// One line for each step, with its parts indented below it.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}
