//! What a rewrite did, in lines for a person to read.

use std::collections::HashMap;

use dftops_core::operator::{Form, Node, Shift};

use crate::proto::{ModelProto, NodeProto};
use crate::recognise::Declined;

#[derive(Debug, Default)]
pub struct Report {
    pub is_changed: bool,
    pub fused: Vec<String>,
    /// The spectral layers that were written anew, each by its last value.
    layers: Vec<LayerChange>,
    /// How many of our nodes became standard operators.
    pub written_out: usize,
    pub repaired: Vec<String>,
    /// With the reasons.
    pub left: Vec<String>,
    pub nodes_before: Census,
    pub nodes_after: Census,
    /// Why each standard transform became no node of ours, by its output.
    pub(super) unfused: HashMap<String, Declined>,
    /// The steps that a fusion did not take in, each with the output of that fusion.
    pub(super) apart: Vec<(String, String)>,
    /// The costly nodes that stayed beside a transform.
    pub(super) stayed: Vec<(String, Declined)>,
}

#[derive(Debug)]
struct LayerChange {
    output: String,
    before: String,
    after: String,
}

/// How many nodes have each operator, in the order in which they first come. Constants do not count.
#[derive(Debug, Default)]
pub struct Census(Vec<(String, usize)>);

impl Census {
    pub fn of<'a>(nodes: impl IntoIterator<Item = &'a NodeProto>) -> Self {
        let (mut counts, mut places) = (Vec::new(), HashMap::new());
        for op in nodes.into_iter().map(NodeProto::op_type).filter(|&op| op != "Constant") {
            let place = *places.entry(op).or_insert(counts.len());
            counts.extend((place == counts.len()).then(|| (op.to_owned(), 0)));
            counts[place].1 += 1;
        }
        Self(counts)
    }

    pub fn total(&self) -> usize {
        self.0.iter().map(|entry| entry.1).sum()
    }

    fn count(&self, op: &str) -> usize {
        self.0.iter().find(|entry| entry.0 == op).map_or(0, |entry| entry.1)
    }

    /// The operators of which this has more than `other`, with how many more.
    pub fn beyond(&self, other: &Self) -> Self {
        let more =
            self.0.iter().map(|(op, count)| (op.clone(), count.saturating_sub(other.count(op))));
        Self(more.filter(|entry| entry.1 > 0).collect())
    }
}

impl std::fmt::Display for Census {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let each: Vec<_> =
            self.0.iter().map(|(op, count)| format!("{count} {}", op.escape_debug())).collect();
        f.write_str(&if each.is_empty() { "no node".into() } else { each.join(", ") })
    }
}

impl Report {
    /// A layer that an earlier round changed too keeps its first spelling.
    pub(super) fn add_layer(&mut self, output: &str, old: &[&NodeProto], new: &[NodeProto]) {
        let mut folds: Vec<_> = new
            .iter()
            .filter_map(|node| node.supplied()?.ok())
            .flat_map(|node| folds(&node))
            .collect();
        folds.sort_unstable();
        folds.dedup();
        let census = Census::of(new);
        let after = match &folds[..] {
            _ if new.iter().all(|node| matches!(node.op_type(), "Constant" | "Identity")) => {
                "a constant".into()
            }
            [] => census.to_string(),
            _ => format!("{census}, with {} in the transforms", folds.join(" and ")),
        };
        match self.layers.iter_mut().find(|layer| layer.output == output) {
            Some(layer) => layer.after = after,
            None => {
                let before = Census::of(old.iter().copied()).to_string();
                self.layers.push(LayerChange { output: output.into(), before, after });
            }
        }
    }

    /// Puts what the rounds of fusing found into its lines.
    pub(super) fn close_fusing(&mut self, model: &ModelProto) {
        let made: std::collections::HashSet<_> =
            model.graph.all_nodes().flat_map(|node| &node.output).collect();
        let apart = self.apart.drain(..).filter(|(after, _)| made.contains(after));
        self.left.extend(apart.map(|(_, line)| line));
        self.left.extend(self.stayed.drain(..).map(|(node, why)| format!("{node}: {why}")));
        let lines = self.layers.drain(..).map(|LayerChange { output, before, after }| {
            format!("the layer that ends in {output:?} is {after}; it was {before}")
        });
        self.fused.extend(lines);
    }
}

/// What a node does beside its transform.
fn folds(node: &Node) -> Vec<&'static str> {
    let axes = if let Node::Fft(fft) = node { &fft.axes[..] } else { &[] };
    let of_form = |form| match form {
        Form::Pairs => None,
        Form::Planes(_) => Some("planes"),
        Form::Real => Some("real parts"),
        Form::Magnitude => Some("magnitudes"),
        Form::Power => Some("powers"),
    };
    let modes = axes.iter().any(|axis| axis.modes.is_some()).then_some("kept modes");
    let shifts = axes.iter().any(|axis| axis.shifts != [Shift::NONE; 2]).then_some("shifts");
    node.forms().into_iter().filter_map(of_form).chain(modes).chain(shifts).collect()
}
