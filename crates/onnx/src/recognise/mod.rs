//! Finds the groups of nodes that one of our operators can replace.
//!
//! Nodes are read as [actions](action), whatever their spelling. Around each transform lies a path of
//! them, and the longest part of it that one node can do, and that nothing else reads, is a fusion.

mod action;
pub(crate) mod basis;
mod declined;
mod envelope;
mod fft;
mod fusion;
mod gathering;
mod lengths;
mod overlap;
mod phase;
mod product;
mod short_time;
#[cfg(test)]
mod tests;
mod track;

use std::collections::{BTreeSet, HashMap, HashSet};

use action::{Action, Link};
pub use basis::may_hold_basis;
pub use declined::Declined;
pub(crate) use declined::{MISSHAPEN, require};
use dftops_core::operator::{Node, Operator, Product};
pub use fusion::{Fusion, Left, Operand, Size, UnitAxes};
use gathering::{Draft, Gathering};
pub(crate) use overlap::{Folding, Frames};
pub(crate) use phase::phases;
pub use phase::{Formula, Phase, hints_at_phase};
use product::Weights;

use crate::facts::{Context, Facts, Sym};
use crate::proto::{GraphProto, NodeProto};

/// How many links a fusion may have before its first transform, and in all.
const MAX_LEADING: usize = 16;
const MAX_LINKS: usize = 64;

/// The fusions and the phases of a graph whose nodes are in order, and whose initializers are
/// constants. Each phase comes with the positions of its nodes. No node is in two of them.
pub fn all(graph: &GraphProto, opset: i64) -> (Vec<Fusion>, Vec<(Phase, Vec<usize>)>) {
    let facts = Facts::new(graph, Context::plain(opset), None);
    let mut search = Search::new(&facts, &[]);
    let has_transform = graph.node.iter().any(NodeProto::is_spectral);
    let phases = phases(&facts, has_transform).into_iter().filter_map(|phase| {
        let inputs = phase.formula.inputs();
        let nodes = search.needless(&phase.output, &inputs)?;
        search.read_all(&nodes, &inputs).then_some(())?;
        search.taken.extend(&nodes);
        Some((phase, nodes))
    });
    let phases = phases.collect();
    (search.fusions(true).0, phases)
}

/// No fusion takes in a node whose operator is among `spared`.
pub(crate) fn find(facts: &Facts, spared: &[String]) -> (Vec<Fusion>, Vec<Left>) {
    Search::new(facts, spared).fusions(!spared.iter().any(|op| op == "ComplexMul"))
}

/// A length that an attribute can hold. TensorRT's parser keeps 32 bits.
fn fixed(len: &Sym) -> Option<usize> {
    len.size().filter(|len| (1..=i32::MAX as usize).contains(len))
}

/// The first link from `start` on that a user would have expected in the fusion before it.
fn first_missed(path: &[&Link], start: usize, follows_istft: bool) -> Option<usize> {
    let is_missed = |action: &Action| {
        action.is_costly() || follows_istft && matches!(action, Action::Divide(_))
    };
    (start..path.len()).find(|&at| path[at].actions.iter().any(is_missed))
}

struct Search<'a> {
    facts: &'a Facts<'a>,
    /// By the position of the node that ends them.
    links: Vec<Vec<Link<'a>>>,
    /// The last link from each value. A product of two parts comes after the slices that make them.
    onward: HashMap<&'a str, (usize, usize)>,
    reads: HashMap<&'a str, usize>,
    taken: HashSet<usize>,
    left: Vec<Left>,
}

impl<'a> Search<'a> {
    fn new(facts: &'a Facts<'a>, spared: &[String]) -> Self {
        let links_of = |node: &'a NodeProto| match spared.iter().any(|op| op == node.op_type()) {
            true => Vec::new(),
            false => action::links(facts, node),
        };
        let links: Vec<_> = facts.graph.node.iter().map(links_of).collect();
        let mut onward = HashMap::new();
        for (position, links) in links.iter().enumerate() {
            onward
                .extend(links.iter().enumerate().map(|(way, link)| (link.source, (position, way))));
        }
        Self {
            facts,
            links,
            onward,
            reads: facts.graph.read_counts(),
            taken: HashSet::new(),
            left: Vec::new(),
        }
    }

    fn fusions(mut self, with_lone_products: bool) -> (Vec<Fusion>, Vec<Left>) {
        let positions = 0..self.facts.graph.node.len();
        let mut found: Vec<_> =
            positions.clone().filter_map(|at| self.around_transform(at)).collect();
        if with_lone_products {
            found.extend(positions.filter_map(|at| self.lone_product(at)));
        }
        (found, self.left)
    }

    fn free_links(&self, position: usize) -> &[Link<'a>] {
        if self.taken.contains(&position) { &[] } else { &self.links[position] }
    }

    /// The links before and after this one, and its place among them.
    fn path<'s>(&'s self, anchor: &'s Link<'a>) -> (Vec<&'s Link<'a>>, usize) {
        let before = |link: &&Link| {
            let (position, _) = self.facts.producer(link.source)?;
            self.free_links(position).iter().find(|link| link.actions.iter().all(Action::may_lead))
        };
        let after = |link: &&Link| {
            let &(position, way) = self.onward.get(link.target)?;
            self.free_links(position).get(way)
        };
        let mut path: Vec<_> =
            std::iter::successors(before(&anchor), before).take(MAX_LEADING).collect();
        path.reverse();
        let place = path.len();
        path.extend(std::iter::successors(Some(anchor), after).take(MAX_LINKS - place));
        (path, place)
    }

    fn around_transform(&mut self, position: usize) -> Option<Fusion> {
        let anchor = self
            .free_links(position)
            .iter()
            .find(|link| link.actions.iter().any(Action::is_transform))?;
        let (path, place) = self.path(anchor);
        let node = &self.facts.graph.node[position];
        let is_ours = node.standard_op().is_none();
        // Rfft and Irfft are ours already, so one alone stays as it is.
        let is_contrib = is_ours && node.op_type() != Operator::Fft.name();
        let (found, reasons) = self.longest_fusion(&path, place, is_contrib);

        let end = found.as_ref().map(|found| found.0).or(is_ours.then_some(place));
        let is_istft =
            found.as_ref().is_some_and(|found| found.1.node.operator() == Operator::Istft);
        let left = first_missed(&path, end.map_or(place, |end| end + 1), is_istft).map(|at| {
            // A filter is unfinished until its last inverse transform, so that one tells what is amiss.
            let telling = reasons[at..].iter().find(|&&reason| reason != fft::UNFINISHED);
            let (output, after) = (path[at].target.into(), end.map(|end| path[end].target.into()));
            Left { output, after, reason: telling.unwrap_or(&reasons[at]) }
        });
        self.left.extend(left);
        let (_, fusion) = found?;
        self.taken.extend(&fusion.replaced);
        Some(fusion)
    }

    /// Of the fusions that hold the link at `place`, the one that ends last, with its last link.
    /// For each later link, also why no fusion ends there.
    fn longest_fusion(
        &self,
        path: &[&Link<'a>],
        place: usize,
        needs_two_links: bool,
    ) -> (Option<(usize, Fusion)>, Vec<Declined>) {
        // For each last link: the nodes that could end there, shortest first, or why there is none.
        let mut endings: Vec<Vec<_>> = path.iter().map(|_| Vec::new()).collect();
        for start in (0..=place).rev() {
            let mut gathering = Gathering::new(self.facts, path[start].source);
            for (end, link) in path.iter().enumerate().skip(start) {
                gathering = gathering
                    .and_then(|gathering| link.actions.iter().try_fold(gathering, Gathering::then));
                endings[end].push((
                    start,
                    gathering.as_ref().map_err(|why| *why).and_then(Gathering::draft),
                ));
            }
        }
        let mut reasons = vec![MISSHAPEN; path.len()];
        for (end, drafts) in endings.into_iter().enumerate().skip(place).rev() {
            for (start, draft) in
                drafts.into_iter().rev().filter(|&(start, _)| !needs_two_links || start != end)
            {
                match draft.and_then(|draft| self.fusion(&path[start..=end], draft)) {
                    Ok(fusion) => return (Some((end, fusion)), reasons),
                    Err(reason) => reasons[end] = reason,
                }
            }
        }
        (None, reasons)
    }

    fn lone_product(&mut self, position: usize) -> Option<Fusion> {
        self.facts.graph.node[position].standard_op()?;
        let fusion = self.free_links(position).iter().find_map(|link| {
            let [Action::Product(weights)] = link.actions[..] else { return None };
            self.facts.element_type(link.source)?.float()?;
            let (conjugate, rank) = (weights.conjugate(), self.facts.rank(link.target)?);
            let axes: Vec<_> = (0..rank - 1).map(Some).collect();
            let whole = |name: &str| {
                Some(Operand::Value {
                    name: name.into(),
                    view: UnitAxes::whole(self.facts.rank(name)?),
                })
            };
            let other = match conjugate.map_or(weights, Weights::Whole) {
                Weights::Whole(name) => whole(name)?,
                parts => parts.operand(self.facts, rank - 1, &axes)?,
            };
            let node = Node::Product(Product { conjugates: conjugate.is_some() });
            let inputs = vec![whole(link.source)?, other];
            self.fusion(
                &[link],
                Draft { node, inputs, lengths: Vec::new(), output_view: UnitAxes::whole(rank) },
            )
            .ok()
        })?;
        self.taken.extend(&fusion.replaced);
        Some(fusion)
    }

    /// The draft as a fusion, if nothing else reads the values between its links.
    fn fusion(&self, path: &[&Link<'a>], draft: Draft) -> Result<Fusion, Declined> {
        let Draft { node, inputs, lengths, output_view } = draft;
        let output = path[path.len() - 1].target;
        let inner: Vec<_> = path[1..].iter().map(|link| link.source).collect();
        let mut kept: Vec<_> = inputs.iter().filter_map(Operand::name).collect();
        let mut replaced = self.needless(output, &kept).ok_or(MISSHAPEN)?;
        let mut sizes = Vec::new();
        if !lengths.is_empty() {
            let sources = lengths::Sources::new(self.facts, path[0].source, &replaced, &inner);
            let expressed: Option<_> = lengths.iter().map(|len| sources.express(len)).collect();
            sizes = expressed.ok_or("a length is computed from a value between the two")?;
            kept.extend(sizes.iter().flat_map(Size::names));
            replaced = self.needless(output, &kept).ok_or(MISSHAPEN)?;
        }
        let is_gone = |name: &&str| {
            self.facts.producer(name).is_some_and(|(at, _)| replaced.binary_search(&at).is_ok())
        };
        require(inner.iter().all(is_gone), "something else reads a value between the two")?;
        require(self.read_all(&replaced, &kept), "something else reads a part of the weights")?;
        Ok(Fusion { replaced, node, inputs, lengths: sizes, output: output.into(), output_view })
    }

    /// Whether each of the values is an input of one of the nodes.
    fn read_all(&self, positions: &[usize], names: &[&str]) -> bool {
        let inputs = || positions.iter().flat_map(|&at| &self.facts.graph.node[at].input);
        names.iter().all(|name| inputs().any(|input| input == name))
    }

    /// The nodes that nothing would need, if `output` were made of the `kept` values alone.
    fn needless(&self, output: &str, kept: &[&str]) -> Option<Vec<usize>> {
        let (last, _) = self.facts.producer(output)?;
        let (mut gone, mut pending) = (BTreeSet::from([last]), vec![last]);
        let mut lost_reads: HashMap<&str, usize> = HashMap::new();
        while let Some(position) = pending.pop() {
            for name in &self.facts.graph.node[position].input {
                *lost_reads.entry(name).or_default() += 1;
                let Some((earlier, node)) = self.facts.producer(name) else { continue };
                let is_unread = |name: &String| {
                    !kept.contains(&&name[..])
                        && self.reads.get(&name[..]) == lost_reads.get(&name[..])
                };
                let may_go = !self.taken.contains(&earlier) && node.subgraphs().next().is_none();
                if may_go && node.output.iter().all(is_unread) && gone.insert(earlier) {
                    pending.push(earlier);
                }
            }
        }
        Some(gone.into_iter().collect())
    }
}
