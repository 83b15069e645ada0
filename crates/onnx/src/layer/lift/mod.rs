//! Reads as terms the nodes that follow a transform, and those that only move its input.

mod assign;
mod computing;
mod moving;
mod shaped;
mod softshrink;
mod supplied;

use std::collections::{BTreeMap, HashMap, HashSet};

use dftops_core::DType;
use shaped::Shaped;

use super::{Array, Daring, Layer, MAX_DEPTH, Term, View};
use crate::facts::{Facts, Sym, each_index, product};
use crate::proto::NodeProto;
use crate::recognise::{Declined, require};

/// The most axes of a term, and the most elements that its known lengths may multiply to.
const MAX_RANK: usize = 12;
const MAX_ELEMENTS: i64 = 1 << 40;
/// Of a constant that is computed from integers, element by element.
const MAX_COUNTED: usize = 1 << 16;

const UNKNOWN: Declined = "a shape or an index is known only at run time";
const TOO_LARGE: Declined = "the layer is too large";
const UNEQUAL: Declined = "two lengths are not proven to be equal";

pub(super) fn are_usable(dims: &[Sym]) -> bool {
    let known = || dims.iter().filter(|len| len.known().is_some());
    dims.len() <= MAX_RANK
        && known()
            .all(|len| len.known().is_some_and(|len| (1..=i64::from(i32::MAX)).contains(&len)))
        && product(known()).known().is_some_and(|count| count <= MAX_ELEMENTS)
}

/// A node that has been read.
pub struct Member {
    /// The positions of the members that it reads.
    pub reads: Vec<usize>,
    /// Whether writing it anew may gain anything. Otherwise that depends on its readers.
    pub is_worthwhile: bool,
}

struct Value {
    shaped: Shaped,
    position: usize,
    /// A signal is only followed through the nodes that move it. What computes with it is another layer.
    is_signal: bool,
}

pub struct Lifter<'a> {
    pub layer: Layer<'a>,
    pub members: BTreeMap<usize, Member>,
    /// The nodes that a user would expect to go, and why they stay.
    pub left: Vec<(usize, Declined)>,
    constants: &'a HashSet<&'a str>,
    /// The values that only transforms and moving nodes read.
    only_moved: HashSet<&'a str>,
    has_einsum: bool,
    values: HashMap<&'a str, Value>,
    earlier: HashMap<&'a str, Shaped>,
    /// Of the node that is being read: the members that it reads, and how far back the reading is.
    reads: Vec<usize>,
    depth: usize,
}

/// The values that standard nodes compute from stored tensors and integers alone.
pub fn constants<'a>(facts: &Facts<'a>, outer: &HashSet<&str>) -> HashSet<&'a str> {
    let mut constants = HashSet::new();
    for node in &facts.graph.node {
        let is_constant = |name: &String| {
            let is_real =
                || facts.element_type(name).is_none_or(|element| element.float().is_some());
            name.is_empty()
                || facts.tensor(name).is_some()
                || constants.contains(&name[..])
                || outer.contains(&name[..])
                || !is_real()
        };
        let is_read =
            |op| moving::is_moving(op) || computing::is_computing(op) || COUNTING.contains(&op);
        if node.standard_op().is_some_and(is_read) && node.input.iter().all(is_constant) {
            constants.extend(node.output.iter().map(String::as_str));
        }
    }
    constants
}

/// They make numbers that [`Facts::real_at`] knows.
const COUNTING: [&str; 5] = ["Cast", "CastLike", "Constant", "ConstantOfShape", "Range"];

impl<'a> Lifter<'a> {
    /// Reads the transforms of one type, but for those that are `spared`.
    pub fn new(
        facts: &'a Facts<'a>,
        constants: &'a HashSet<&'a str>,
        dtype: DType,
        daring: Daring,
        spared: &[String],
    ) -> Self {
        let nodes = || facts.graph.node.iter();
        let mut only_moved: HashSet<_> =
            nodes().flat_map(|node| &node.output).map(String::as_str).collect();
        let moves = |node: &&NodeProto| {
            node.is_supplied()
                || node.standard_op().is_some_and(|op| op == "Shape" || moving::is_moving(op))
        };
        let others = nodes().filter(|node| !moves(node)).flat_map(NodeProto::reads);
        for name in others.chain(facts.graph.output.iter().map(|output| output.name())) {
            only_moved.remove(name);
        }
        let (members, left, values, earlier, reads) = Default::default();
        let layer = Layer::new(facts, dtype, daring);
        let has_einsum = nodes().any(|node| node.standard_op() == Some("Einsum"));
        let mut lifter = Self {
            layer,
            members,
            left,
            constants,
            only_moved,
            has_einsum,
            values,
            earlier,
            reads,
            depth: 0,
        };

        let (read, mut deciding) = (facts.graph.read_counts(), HashSet::new());
        for (position, node) in nodes().enumerate() {
            let follows = |name: &String| {
                lifter.values.contains_key(&name[..])
                    || lifter.layer.spectra.contains(&name[..])
                    || deciding.contains(&name[..])
            };
            let may_shrink = softshrink::may_be_part(node) && node.input.iter().any(follows);
            if may_shrink {
                deciding.extend(node.output.iter().map(String::as_str));
            }
            let is_read = node.output.iter().any(|name| read.contains_key(&name[..]));
            if is_read && !spared.iter().any(|op| op == node.op_type()) {
                lifter.follow(position, node, may_shrink);
            }
        }
        lifter
    }

    /// A member's output, with the number of the view's axes that each of its own is made of.
    pub fn output(&mut self, name: &str) -> Option<(View, Vec<usize>)> {
        let Shaped { pieces, groups } = self.values.get(name)?.shaped.clone();
        Some((self.layer.joined(&pieces), groups))
    }

    fn facts(&self) -> &'a Facts<'a> {
        self.layer.facts
    }

    fn follow(&mut self, position: usize, node: &'a NodeProto, may_shrink: bool) {
        let rolled =
            (node.standard_op() == Some("Concat")).then(|| self.facts().roll(node)).flatten();
        let inputs = node.input.iter().map(String::as_str).chain(rolled.map(|roll| roll.source));
        let followed: Vec<_> = inputs.filter_map(|name| self.values.get(name)).collect();
        let follows_spectrum = followed.iter().any(|value| !value.is_signal)
            || node.input.iter().any(|name| self.layer.spectra.contains(&name[..]));
        let follows_gain = followed.iter().any(|value| self.members[&value.position].is_worthwhile);
        let (follows, simplifications) =
            (follows_spectrum || !followed.is_empty(), self.layer.simplifications);

        self.reads.clear();
        let op = node.standard_op().unwrap_or_default();
        let shrunk = may_shrink.then(|| self.softshrink(node)).flatten();
        let (result, is_signal, is_worthwhile) = match (shrunk, node.supplied()) {
            (Some(shrunk), _) => (Ok(vec![shrunk]), false, true),
            (_, Some(Ok(supplied))) => match self.supplied(node, supplied, follows_spectrum) {
                Some((shaped, is_signal)) => (Ok(vec![shaped]), is_signal, true),
                None => return,
            },
            _ if follows && moving::is_moving(op) => {
                let joins = matches!(op, "Concat" | "Pad" | "Expand" | "Tile");
                let is_worthwhile = op.starts_with("Scatter") || follows_gain && !joins;
                (self.moved(op, node), !follows_spectrum, is_worthwhile)
            }
            _ if follows_spectrum && computing::is_computing(op) => {
                (self.computed(op, node).map(|shaped| vec![shaped]), false, op == "Einsum")
            }
            _ => return,
        };
        let outputs = match result.and_then(|outputs| self.checked(node, outputs)) {
            Ok(outputs) => outputs,
            Err(reason) => {
                let is_costly = matches!(op, "Einsum" | "Slice" | "Pad")
                    || op == "ScatterND" && !node.is_adding_scatter();
                self.left.extend((is_costly && follows_spectrum).then_some((position, reason)));
                // What follows is then no whole layer, and little but an `Einsum` gains by rewriting.
                if follows_spectrum && self.has_einsum && matches!(op, "Einsum" | "Slice") {
                    self.layer.spectra.extend(node.output.iter().map(String::as_str));
                }
                return;
            }
        };
        let mut views =
            outputs.iter().flat_map(|shaped| &shaped.pieces.pieces).map(|piece| &piece.view);
        let is_constant = views.all(|view| self.layer.is_constant(view));
        let is_worthwhile =
            is_worthwhile || is_constant || self.layer.simplifications > simplifications;
        self.members
            .insert(position, Member { reads: std::mem::take(&mut self.reads), is_worthwhile });
        for (name, shaped) in node.output.iter().zip(outputs) {
            self.values
                .insert(name, Value { shaped, position, is_signal: is_signal && !is_constant });
        }
    }

    fn checked(&self, node: &NodeProto, outputs: Vec<Shaped>) -> Result<Vec<Shaped>, Declined> {
        require(outputs.len() == node.output.len(), UNKNOWN)?;
        for (name, shaped) in node.output.iter().zip(&outputs) {
            require(
                self.facts().element_type(name) == Some(self.layer.dtype.into()),
                "it has another type",
            )?;
            let mut depths =
                shaped.pieces.pieces.iter().map(|piece| self.layer.entries[piece.view.term].depth);
            require(
                depths.all(|depth| depth <= MAX_DEPTH) && are_usable(&shaped.pieces.dims),
                TOO_LARGE,
            )?;
        }
        Ok(outputs)
    }

    fn input(&mut self, node: &'a NodeProto, position: usize) -> Result<Shaped, Declined> {
        self.value(node.input_at(position).ok_or(UNKNOWN)?)
    }

    /// An input of a node that computes, for which a signal is just a value of the graph.
    fn operand(&mut self, node: &'a NodeProto, position: usize) -> Result<Shaped, Declined> {
        let name = node.input_at(position).ok_or(UNKNOWN)?;
        match self.values.get(name) {
            Some(value) if value.is_signal => self.as_it_is(name),
            _ => self.value(name),
        }
    }

    fn value(&mut self, name: &'a str) -> Result<Shaped, Declined> {
        if let Some(value) = self.values.get(name) {
            self.reads.push(value.position);
            return Ok(value.shaped.clone());
        }
        if let Some(known) = self.earlier.get(name) {
            return Ok(known.clone());
        }
        let (plain, linked) = (self.as_it_is(name)?, self.reads.len());
        self.depth += 1;
        let read = (self.depth < MAX_DEPTH / 4).then(|| self.read_back(name)).flatten();
        self.depth -= 1;
        // What is made of a member is not for another layer to share.
        let shaped = read.filter(|_| self.reads.len() == linked).unwrap_or(plain);
        self.reads.truncate(linked);
        self.earlier.insert(name, shaped.clone());
        Ok(shaped)
    }

    fn as_it_is(&mut self, name: &str) -> Result<Shaped, Declined> {
        // ONNX Runtime would fold new nodes that read only this with the model's own values.
        let is_replaced = self.facts().context.replaced.contains(name);
        require(!is_replaced, "the session's options replace its weights")?;
        let dims = self.facts().dims(name).filter(|dims| are_usable(dims)).ok_or(UNKNOWN)?;
        require(
            self.facts().element_type(name) == Some(self.layer.dtype.into()),
            "it has another type",
        )?;
        let view =
            self.layer.add(Term::Value { name: name.into(), dims: dims.into() }, dims.into());
        Ok(Shaped::of(view.into()))
    }

    /// Through the node that makes a value, if that is a constant or only moves data.
    fn read_back(&mut self, name: &'a str) -> Option<Shaped> {
        let facts = self.facts();
        let dims = facts.dims(name)?;
        let is_constant = self.constants.contains(name) || facts.tensor(name).is_some();
        if facts.tensor(name).is_some() {
            return facts.is_zero(name).then(|| Shaped::of(super::Pieces::zeros(dims.into())));
        }
        let (op, node) = facts.made_by(name)?;
        let outputs = match op {
            _ if is_constant && COUNTING.contains(&op) => Ok(vec![self.counted(name, dims)?]),
            _ if moving::is_moving(op) && (is_constant || self.only_moved.contains(name)) => {
                self.moved(op, node)
            }
            _ if is_constant => self.computed(op, node).map(|shaped| vec![shaped]),
            _ => return None,
        };
        let outputs = self.checked(node, outputs.ok()?).ok()?;
        outputs.into_iter().nth(node.output.iter().position(|output| output == name)?)
    }

    fn counted(&mut self, name: &str, dims: &[Sym]) -> Option<Shaped> {
        let facts = self.facts();
        let anywhere: Vec<_> = dims.iter().map(Sym::index).collect();
        let view = match facts.real_at(name, &anywhere).and_then(|real| real.known()) {
            Some(0.0) => return Some(Shaped::of(super::Pieces::zeros(dims.into()))),
            Some(number) => self.layer.number(number, dims),
            None => {
                product(dims).size().filter(|&count| count <= MAX_COUNTED)?;
                let values = each_index(dims)?.map(|index| facts.real_at(name, &index)?.known());
                let shape = dims.iter().map(Sym::size).collect::<Option<_>>()?;
                self.layer.table(Array { shape, values: values.collect::<Option<_>>()? }, dims)
            }
        };
        Some(Shaped::of(view.into()))
    }
}
