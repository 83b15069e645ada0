//! Rewrites whole spectral layers: each is read as [terms](crate::layer), and written anew if that
//! moves less data.

mod contraction;
mod cost;
mod joined;
mod placing;
mod transform;
mod write;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use dftops_core::DType;
use write::Scribe;

use super::Report;
use super::pass::Edits;
use super::writer::Writer;
use crate::facts::Facts;
use crate::layer::lift::{self, Lifter};
use crate::layer::{Daring, Narrowed, Term, View};
use crate::proto::{GraphProto, NodeProto};

/// TensorRT's limit.
const MAX_RANK: usize = 8;

/// One round over a graph. `room` is how many more bytes of constants may be computed and stored.
pub fn streamline(
    writer: &Writer,
    spared: &[String],
    room: &mut usize,
    report: &mut Report,
) -> Edits {
    let (facts, mut edits) = (writer.facts, Edits::default());
    let ours = facts.graph.node.iter().filter(|node| node.is_supplied());
    let types: Vec<_> =
        ours.filter_map(|node| facts.element_type(node.input_at(0)?)?.float()).collect();
    if types.is_empty() {
        return edits;
    }
    let (constants, reads) = (lift::constants(facts, &HashSet::new()), facts.graph.read_counts());
    let graph = Graph { writer, constants: &constants, reads };
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64]
        .into_iter()
        .filter(|dtype| types.contains(dtype))
    {
        let mut taken = HashSet::new();
        for daring in [Daring::Bold, Daring::Cautious] {
            let mut lifter = Lifter::new(facts, &constants, dtype, daring, spared);
            if daring == Daring::Bold {
                let left =
                    lifter.left.iter().map(|&(at, why)| (facts.graph.node[at].label(at), why));
                report.stayed.extend(left);
            }
            for members in layers(&lifter).into_iter() {
                if members.iter().all(|member| !taken.contains(member))
                    && let Some(nodes) = graph.rewritten(&mut lifter, &members, room, report)
                {
                    taken.extend(members);
                    edits.nodes.extend(nodes);
                }
            }
        }
    }
    edits
}

/// The groups of members that read one another, without those at their ends that gain nothing.
fn layers(lifter: &Lifter) -> Vec<BTreeSet<usize>> {
    let mut neighbours: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (&position, member) in lifter.members.iter().rev() {
        if member.is_worthwhile || neighbours.contains_key(&position) {
            neighbours.entry(position).or_default().extend(&member.reads);
            member
                .reads
                .iter()
                .for_each(|&read| neighbours.entry(read).or_default().push(position));
        }
    }
    std::iter::from_fn(|| {
        let (first, mut pending) = neighbours.pop_first()?;
        let mut members = BTreeSet::from([first]);
        while let Some(next) = pending.pop() {
            members.insert(next);
            pending.extend(neighbours.remove(&next).unwrap_or_default());
        }
        Some(members)
    })
    .collect()
}

/// The scribe writes some nodes only to learn how their results would lie.
fn drop_unread(nodes: &mut BTreeMap<usize, Vec<NodeProto>>, outputs: &[Output]) {
    let mut read: HashSet<_> = outputs.iter().map(|output| output.name.to_owned()).collect();
    for nodes in nodes.values_mut().rev() {
        nodes.reverse();
        nodes.retain(|node| {
            let is_read = read.contains(&node.output[0]);
            read.extend(node.input.iter().filter(|_| is_read).cloned());
            is_read
        });
        nodes.reverse();
    }
}

struct Graph<'a> {
    writer: &'a Writer<'a>,
    constants: &'a HashSet<&'a str>,
    reads: HashMap<&'a str, usize>,
}

/// A value of a layer that something outside it reads.
struct Output<'a> {
    position: usize,
    name: &'a str,
    view: View,
    groups: Vec<usize>,
}

impl<'a> Graph<'a> {
    /// The nodes that take the places of a layer's, if they cost less.
    fn rewritten(
        &self,
        lifter: &mut Lifter,
        members: &BTreeSet<usize>,
        room: &mut usize,
        report: &mut Report,
    ) -> Option<BTreeMap<usize, Vec<NodeProto>>> {
        let facts = self.writer.facts;
        let (outputs, gone) = self.ends(lifter, members)?;
        let mut views: Vec<_> = outputs.iter().map(|output| output.view.clone()).collect();
        let narrowed = Narrowed::new(&mut lifter.layer, &mut views);
        let writer = self.writer.apart();
        let mut scribe = Scribe::new(&writer, &mut lifter.layer, narrowed, *room);
        let mut nodes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (output, view) in outputs.iter().zip(&views) {
            let wire = scribe.output(view, &output.groups)?;
            nodes.entry(output.position).or_default().extend(writer.finish(wire, output.name));
        }

        drop_unread(&mut nodes, &outputs);

        // Each new value is studied as if it were in a graph inside this one.
        let new = GraphProto {
            node: nodes.values().flatten().cloned().collect(),
            ..GraphProto::default()
        };
        let new_facts = Facts::new(&new, facts.context, Some(facts));
        let old: Vec<_> = gone.iter().map(|&position| &facts.graph.node[position]).collect();
        let ranks =
            new.node.iter().flat_map(|node| &node.output).filter_map(|name| new_facts.rank(name));
        let before = cost::of(facts, self.constants, old.iter().copied());
        let after = cost::of(&new_facts, &lift::constants(&new_facts, self.constants), &new.node);
        (after.is_better_than(before) && ranks.max() <= Some(MAX_RANK)).then_some(())?;
        *room = scribe.room;
        report.add_layer(outputs.last()?.name, &old, &new.node);
        Some(nodes)
    }

    /// The layer's outputs, and the positions of the nodes that nothing needs once those are written anew.
    fn ends(
        &self,
        lifter: &mut Lifter,
        members: &BTreeSet<usize>,
    ) -> Option<(Vec<Output<'a>>, Vec<usize>)> {
        let facts = self.writer.facts;
        let (mut outputs, mut gone, mut pending) = (Vec::new(), Vec::new(), members.clone());
        let (mut lost_reads, mut needed) = (HashMap::<&str, usize>::new(), HashSet::new());
        while let Some(position) = pending.pop_last() {
            let node = &facts.graph.node[position];
            let is_read = |name: &&String| {
                needed.contains(*name) || self.reads.get(&name[..]) != lost_reads.get(&name[..])
            };
            let read: Vec<_> = node.output.iter().filter(is_read).collect();
            if !members.contains(&position)
                && (!read.is_empty() || node.subgraphs().next().is_some())
            {
                continue;
            }
            for name in read.into_iter().rev() {
                let (view, groups) = lifter.output(name)?;
                for id in lifter.layer.terms_of([&view]) {
                    match lifter.layer.term(id) {
                        Term::Value { name, .. } => drop(needed.insert(name.clone())),
                        Term::Transform(term) => needed.extend(term.names().map(str::to_owned)),
                        _ => {}
                    }
                }
                outputs.push(Output { position, name, view, groups });
            }
            gone.push(position);
            for name in &node.input {
                *lost_reads.entry(name).or_default() += 1;
                pending.extend(
                    facts.producer(name).map(|made| made.0).filter(|&earlier| earlier < position),
                );
            }
        }
        outputs.reverse();
        gone.reverse();
        Some((outputs, gone))
    }
}
