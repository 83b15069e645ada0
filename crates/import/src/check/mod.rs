//! Checks a rewrite region by region, on the CPU.
//!
//! A region is the nodes that the rewrite wrote for one value. It is run on what the original graph
//! gives it, and compared with the original's own value. So the layers after it cannot magnify its
//! rounding, and an operator that the runtime lacks elsewhere is no obstacle.

mod made_up;
mod region;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::{BTreeMap, HashSet};

use dftops_files::Folder;
use dftops_runtime::{Named, Program, Tensor};
use made_up::Sizes;
use region::Regions;
use walk::Walk;

use crate::{Error, program};
use dftops_onnx::proto::{GraphProto, ModelProto, ValueInfoProto};
use dftops_onnx::rewrite::{Setting, leave_plugin_domain, mend};

/// Tried for the free axes in turn. Many a model needs a least length, or a multiple.
const FREE_LENS: [usize; 10] = [16, 21, 64, 96, 256, 250, 1024, 1000, 4096, 16384];
/// So many of the first attempts run the layers before a region. Later ones only follow their shapes.
const FULL_ATTEMPTS: usize = 2;
/// How many sets of sizes a region should see.
const RUNS: usize = 2;

/// What the user chose. All else is seeded noise.
#[derive(Default)]
pub struct Given {
    pub inputs: Named,
    /// Of inputs, or of values whose shapes nothing else tells.
    pub shapes: BTreeMap<String, Vec<usize>>,
}

pub enum Event<'a> {
    /// An attempt starts with this input.
    Input { name: &'a str, shown: String },
    /// `from` describes what the region read.
    Compared { name: &'a str, from: &'a str, got: &'a Tensor, expected: &'a Tensor },
    /// Such as on a signal shorter than its mirrored padding, which PyTorch refuses too.
    OnlyOriginalRuns { name: &'a str, from: &'a str, error: &'a Error },
}

/// A region that no attempt could compare.
pub struct Unchecked {
    pub name: String,
    /// Why not, if it was an error. Otherwise its values were never finite numbers other than zero.
    pub error: Option<Error>,
}

/// A program with only the model's inputs: those that are tensors of numbers, and have no default.
pub fn interface(model: &ModelProto) -> Program {
    let mut program = Program::new();
    program.inputs.extend(required_inputs(&model.graph).filter_map(|it| program::input(it).ok()));
    program
}

fn required_inputs(graph: &GraphProto) -> impl Iterator<Item = &ValueInfoProto> {
    let defaults: HashSet<_> = graph.initializer.iter().map(|tensor| tensor.name()).collect();
    graph.input.iter().filter(move |input| !defaults.contains(input.name()))
}

/// Whether a graph of the model has a value of that name.
pub fn has_value(model: &ModelProto, name: &str) -> bool {
    let graphs = model.graph.with_subgraphs();
    graphs.iter().any(|graph| graph.input.iter().any(|input| input.name() == name))
        || model.graph.all_nodes().any(|node| node.output.iter().any(|output| output == name))
}

/// The repairs change answers on purpose, so `original` gets them first.
pub fn compare_regions(
    mut original: ModelProto,
    rewritten: &ModelProto,
    folder: Option<&Folder>,
    given: &Given,
    mut notify: impl FnMut(Event),
) -> Result<Vec<Unchecked>, Error> {
    let (setting, mut rewritten) = (Setting::of(folder), rewritten.clone());
    leave_plugin_domain(&mut original);
    leave_plugin_domain(&mut rewritten);
    mend(&mut original, &setting)?;
    let mut regions = Regions::new(&original.graph, &rewritten.graph);
    let mut seen_inputs = HashSet::new();
    for (attempt, free_len) in FREE_LENS.into_iter().enumerate() {
        if regions.are_done() {
            break;
        }
        let sizes = Sizes::new(&original.graph, given, attempt, free_len);
        let inputs = sizes.shown_inputs(&original.graph);
        let is_new = seen_inputs.insert(inputs.clone());
        for (name, shown) in inputs.into_iter().filter(|_| is_new) {
            notify(Event::Input { name, shown });
        }
        let runs_layers = is_new && attempt < FULL_ATTEMPTS;
        let context = setting.context(&original);
        Walk::new(context, sizes, runs_layers, &mut notify).through(&mut regions);
    }
    Ok(regions.unchecked())
}

/// Runs each of our nodes in a rewritten model, on what the layers before it give. Returns the nodes
/// that could not run.
pub fn run_our_nodes(model: &ModelProto, folder: Option<&Folder>, given: &Given) -> Vec<Unchecked> {
    let (setting, mut regions) = (Setting::of(folder), Regions::new(&model.graph, &model.graph));
    let sizes = Sizes::new(&model.graph, given, 0, FREE_LENS[0]);
    Walk::new(setting.context(model), sizes, true, |_: Event| {}).through(&mut regions);
    regions.unchecked().into_iter().filter(|node| node.error.is_some()).collect()
}
