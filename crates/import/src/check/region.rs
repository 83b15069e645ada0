//! Finds what a rewrite changed, by comparing the two graphs. It trusts no report of the rewriter's.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{RUNS, Unchecked};
use crate::Error;
use dftops_onnx::proto::{GraphProto, NodeProto};

pub struct Region<'a> {
    pub output: &'a str,
    /// Of the rewritten graph, in order.
    pub nodes: Vec<&'a NodeProto>,
    /// The values of the original that they read.
    pub sources: Vec<&'a str>,
    /// The shapes of the sources in each comparison so far.
    pub runs: Vec<String>,
    /// Whether other sizes for the model gave it the same shapes again.
    pub is_fixed: bool,
    pub first_error: Option<Error>,
}

impl Region<'_> {
    pub fn is_done(&self) -> bool {
        self.is_fixed || self.runs.len() >= RUNS
    }
}

/// Of one graph, by the position of a node of the original.
pub struct Regions<'a> {
    pub original: &'a GraphProto,
    pub ending_at: BTreeMap<usize, Region<'a>>,
    /// Of that node's subgraphs.
    pub inside: BTreeMap<usize, Vec<Self>>,
    /// The nodes that the rewritten graph has too.
    pub kept: HashSet<usize>,
}

impl<'a> Regions<'a> {
    pub fn new(original: &'a GraphProto, rewritten: &'a GraphProto) -> Self {
        let (old, new) = (makers(original), makers(rewritten));
        let (ending_at, inside, kept) = Default::default();
        let mut regions = Self { original, ending_at, inside, kept };
        for (position, node) in original.node.iter().enumerate() {
            let Some(&twin_at) = node.output.iter().find_map(|name| new.get(&name[..])) else {
                continue;
            };
            let twin = &rewritten.node[twin_at];
            if node.subgraphs().next().is_some() {
                let pairs = node.subgraphs().zip(twin.subgraphs());
                regions.inside.insert(position, pairs.map(|(a, b)| Self::new(a, b)).collect());
            }
            // One of our nodes that stayed is still run, which shows that it takes its inputs.
            if regions.inside.contains_key(&position) || twin == node && !node.is_supplied() {
                regions.kept.insert(position);
                continue;
            }
            let (mut written, mut sources) = (BTreeSet::from([twin_at]), Vec::new());
            let mut pending = vec![twin];
            while let Some(next) = pending.pop() {
                for name in next.input.iter().map(String::as_str).filter(|name| !name.is_empty()) {
                    match new.get(name).filter(|_| !old.contains_key(name)) {
                        Some(&at) if written.insert(at) => pending.push(&rewritten.node[at]),
                        None if !sources.contains(&name) => sources.push(name),
                        _ => {}
                    }
                }
            }
            // A portable model follows some nodes, such as `Resize`, by one that only states a length.
            let is_renamed = |&at: &usize| {
                let other = &rewritten.node[at];
                at != twin_at
                    && *other == NodeProto { output: other.output.clone(), ..node.clone() }
            };
            if written.iter().any(is_renamed) {
                regions.kept.insert(position);
                continue;
            }
            let region = Region {
                output: &twin.output[0],
                nodes: written.into_iter().map(|at| &rewritten.node[at]).collect(),
                sources,
                runs: Vec::new(),
                is_fixed: false,
                first_error: None,
            };
            regions.ending_at.insert(position, region);
        }
        regions
    }

    pub fn are_done(&self) -> bool {
        self.ending_at.values().all(Region::is_done)
            && self.inside.values().flatten().all(Self::are_done)
    }

    /// Whether the node ends a region that is not done, or holds one.
    pub fn is_open_at(&self, position: usize) -> bool {
        self.ending_at.get(&position).is_some_and(|region| !region.is_done())
            || self.inside.get(&position).is_some_and(|inner| !inner.iter().all(Self::are_done))
    }

    pub fn unchecked(self) -> Vec<Unchecked> {
        let own = self.ending_at.into_values().filter(|region| region.runs.is_empty());
        own.map(|region| Unchecked { name: region.output.into(), error: region.first_error })
            .chain(self.inside.into_values().flatten().flat_map(Self::unchecked))
            .collect()
    }
}

/// The position of the node that makes each value.
fn makers(graph: &GraphProto) -> HashMap<&str, usize> {
    let outputs = graph.node.iter().enumerate().flat_map(|(position, node)| {
        node.output.iter().filter(|name| !name.is_empty()).map(move |name| (&name[..], position))
    });
    outputs.collect()
}
