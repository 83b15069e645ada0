//! The shapes that recurrent layers, attention, `Einsum` and nodes with subgraphs give.

use super::shape::{broadcast, broadcast_len};
use super::{Facts, Sym};
use crate::proto::{GraphProto, NodeProto};

/// The branches of an `If` are studied anew for each output, so those of one with more are not.
const MAX_OUTPUTS: usize = 8;

impl Facts<'_> {
    pub(super) fn recurrent_dims(&self, node: &NodeProto, output: usize) -> Option<Vec<Sym>> {
        let [first, second, _] = self.input_dims(node, 0)? else { return None };
        let weights = || self.input_dims(node, 2)?.last().cloned();
        let hidden = node.int("hidden_size").map(Sym::from).or_else(weights)?;
        let ways = Sym::from(1 + i64::from(node.text("direction") == Some("bidirectional")));
        let [first, second] = [first, second].map(Sym::clone);
        Some(match (node.int("layout") == Some(1), output) {
            (false, 0) => vec![first, ways, second, hidden],
            (false, _) => vec![ways, second, hidden],
            (true, 0) => vec![first, second, ways, hidden],
            (true, _) => vec![first, ways, hidden],
        })
    }

    pub(super) fn attention_dims(&self, node: &NodeProto) -> Option<Vec<Sym>> {
        let (mut dims, values) = (self.input_dims(node, 0)?.to_vec(), self.input_dims(node, 2)?);
        let width = match values {
            [_, _, all] => {
                all.over(node.int("kv_num_heads").filter(|&heads| heads > 0)?)
                    * node.int("q_num_heads")?
            }
            _ => values.last()?.clone(),
        };
        *dims.last_mut()? = width;
        Some(dims)
    }

    pub(super) fn einsum_dims(&self, node: &NodeProto) -> Option<Vec<Sym>> {
        let equation = node.text("equation")?.replace(' ', "").replace("...", ".");
        let (inputs, output) = match equation.split_once("->") {
            Some((inputs, output)) => (inputs, output.chars().collect()),
            None => {
                let is_once = |&letter: &char| {
                    letter.is_alphabetic() && equation.matches(letter).count() == 1
                };
                let mut once: Vec<_> = equation.chars().filter(is_once).chain(['.']).collect();
                once.sort_unstable();
                (&equation[..], once)
            }
        };
        // The axes of each input that has this letter. An ellipsis stands for any number of them.
        let axes_of = |letter: char| {
            inputs.split(',').enumerate().filter_map(move |(position, letters)| {
                let at = letters.find(letter)?;
                let axes = || {
                    let dims = self.input_dims(node, position)?;
                    let from_end = (dims.len() + at + 1).checked_sub(letters.len());
                    match letter {
                        '.' => dims.get(at..from_end?),
                        _ if letters[..at].contains('.') => {
                            dims.get(from_end?.checked_sub(1)?..from_end?)
                        }
                        _ => dims.get(at..=at),
                    }
                };
                Some(axes())
            })
        };
        let mut dims = Vec::new();
        for letter in output {
            if letter == '.' {
                dims.extend(
                    axes_of(letter)
                        .try_fold(Vec::new(), |all, axes| Some(broadcast(&all, axes?)))?,
                );
            } else {
                let lens = axes_of(letter)
                    .map(|axes| axes.map_or_else(Sym::length, |axes| axes[0].clone()));
                dims.push(lens.reduce(|a, b| broadcast_len(&a, &b))?);
            }
        }
        Some(dims)
    }

    /// What the branches of an `If` that may run agree on. Those of an inner graph give only their declared ranks.
    pub(super) fn branch_dims(&self, node: &NodeProto, output: usize) -> Option<Vec<Sym>> {
        let of = |branch: &GraphProto| {
            if self.is_subgraph() || node.output.len() > MAX_OUTPUTS {
                return declared_dims(branch, output);
            }
            let facts = Facts::new(branch, self.context, Some(self));
            facts.dims(branch.output.get(output)?.name()).map(<[Sym]>::to_vec)
        };
        // The older exporter writes `squeeze(dim)` as an `If` on a length.
        if let Some(condition) = node.input_at(0).and_then(|name| self.int(name)?.known()) {
            let taken = if condition == 0 { "else_branch" } else { "then_branch" };
            return of(node.find(taken)?.g.as_ref()?);
        }
        let mut branches = node.subgraphs().map(of);
        let (first, second) = (branches.next()??, branches.next()??);
        let agreed =
            first.iter().zip(&second).map(|(a, b)| if a == b { a.clone() } else { Sym::length() });
        (first.len() == second.len()).then(|| agreed.collect())
    }

    /// The rank of an output of a `Loop` or a `Scan`: a variable's, or one more than that of a turn's result.
    pub(super) fn repeated_dims(
        &self,
        op: &str,
        node: &NodeProto,
        output: usize,
    ) -> Option<Vec<Sym>> {
        let others = if op == "Loop" { 2 } else { node.int("num_scan_inputs")?.try_into().ok()? };
        let is_stacked = output >= node.input.len().checked_sub(others)?;
        let mut dims = declared_dims(node.subgraphs().next()?, output + usize::from(op == "Loop"))?;
        dims.extend(is_stacked.then(Sym::length));
        Some(dims)
    }
}

fn declared_dims(graph: &GraphProto, output: usize) -> Option<Vec<Sym>> {
    super::Fact::declared(graph.output.get(output)?, false).dims
}
