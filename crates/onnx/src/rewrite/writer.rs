//! Writes new nodes, in the spelling of the model's opset.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use dftops_core::DType;
use dftops_core::dim::{Algebra, Numbers, Op};
use dftops_core::operator::{Attribute, Node, Shift};

use super::names::Names;
use crate::facts::{Facts, Sym};
use crate::proto::{AttributeProto, NodeProto, TensorProto, Type};

/// A value that a new node may read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Wire(usize);

/// An axis length. A free one is an int64 vector of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Len {
    Known(usize),
    Free(Wire),
}

/// Serves one graph. Nodes that nothing comes to read may be written freely: they are swept away.
/// A node that is asked for again is not written again, so transforms of one length share their tables.
pub struct Writer<'a> {
    pub facts: &'a Facts<'a>,
    names: &'a Names,
    wires: RefCell<Vec<String>>,
    nodes: RefCell<Vec<NodeProto>>,
    constants: RefCell<HashMap<Constant, Wire>>,
    named: RefCell<HashMap<String, Wire>>,
    results: RefCell<HashMap<NodeKey, Wire>>,
    lengths: RefCell<BTreeMap<Sym, Len>>,
}

#[derive(PartialEq, Eq, Hash)]
struct NodeKey {
    /// With its attributes.
    op: String,
    inputs: Vec<Wire>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Constant {
    element: Type,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Constant {
    fn as_value(&self) -> AttributeProto {
        let tensor = TensorProto {
            dims: signed(&self.shape),
            data_type: Some(self.element.0),
            raw_data: Some(self.bytes.clone().into()),
            ..TensorProto::default()
        };
        AttributeProto::of_tensor("value", tensor)
    }
}

impl<'a> Writer<'a> {
    pub fn new(facts: &'a Facts<'a>, names: &'a Names) -> Self {
        let (wires, nodes, constants, named, results, lengths) = Default::default();
        Self { facts, names, wires, nodes, constants, named, results, lengths }
    }

    /// A writer for the same graph, whose nodes need not be used.
    pub fn apart(&self) -> Self {
        Self::new(self.facts, self.names)
    }

    pub fn value(&self, name: &str) -> Wire {
        *self.named.borrow_mut().entry(name.into()).or_insert_with(|| {
            self.wires.borrow_mut().push(name.into());
            Wire(self.wires.borrow().len() - 1)
        })
    }

    /// A new name to stand in for this one. An empty name, which leaves an output out, stays.
    pub fn fresh(&self, name: &str) -> String {
        if name.is_empty() { String::new() } else { self.names.fresh("value") }
    }

    pub fn name(&self, wire: Wire) -> String {
        self.wires.borrow()[wire.0].clone()
    }

    /// The nodes written since the last call, with `result` under the name `output`. They may use the
    /// values of earlier calls, so the calls must follow the graph's order.
    pub fn finish(&self, result: Wire, output: &str) -> Vec<NodeProto> {
        let name = self.name(result);
        let is_last = |node: &NodeProto| node.output[0] == name && node.op_type() != "Constant";
        let is_made_last = self.nodes.borrow().last().is_some_and(is_last);
        let last =
            if is_made_last { result } else { self.add(self.node("Identity", &[result], &[])) };
        self.wires.borrow_mut()[last.0] = output.into();
        let mut nodes = self.nodes.take();
        nodes.last_mut().into_iter().for_each(|last| last.output = vec![output.into()]);
        nodes
    }

    /// Adds the node, giving it one output and, if it has none, a name.
    pub fn add(&self, mut node: NodeProto) -> Wire {
        let name = self.names.fresh(node.op_type());
        node.name.get_or_insert_with(|| name.clone());
        node.output = vec![name.clone()];
        self.nodes.borrow_mut().push(node);
        self.value(&name)
    }

    pub fn node(&self, op: &str, inputs: &[Wire], attributes: &[(&str, Attribute)]) -> NodeProto {
        NodeProto {
            op_type: Some(op.into()),
            input: inputs.iter().map(|&wire| self.name(wire)).collect(),
            attribute: attributes
                .iter()
                .map(|(name, value)| AttributeProto::of(name, value.clone()))
                .collect(),
            ..NodeProto::default()
        }
    }

    /// As [`Self::node`], for one of our operators.
    pub fn supplied(&self, node: &Node, inputs: &[Wire]) -> NodeProto {
        let operator = node.operator();
        let plain = self.node(operator.name(), inputs, &node.attributes());
        NodeProto { domain: Some(operator.domain().into()), ..plain }
    }

    pub fn op(&self, op: &str, inputs: &[Wire]) -> Wire {
        self.op_with(op, inputs, &[])
    }

    pub fn op_with(&self, op: &str, inputs: &[Wire], attributes: &[(&str, Attribute)]) -> Wire {
        let call = NodeKey { op: format!("{op}{attributes:?}"), inputs: inputs.into() };
        let write = || self.add(self.node(op, inputs, attributes));
        *self.results.borrow_mut().entry(call).or_insert_with(write)
    }

    fn tensor(&self, element: Type, shape: &[usize], bytes: Vec<u8>) -> Wire {
        let constant = Constant { element, shape: shape.into(), bytes };
        if let Some(&wire) = self.constants.borrow().get(&constant) {
            return wire;
        }
        let attribute = vec![constant.as_value()];
        let wire = self.add(NodeProto { attribute, ..self.node("Constant", &[], &[]) });
        self.constants.borrow_mut().insert(constant, wire);
        wire
    }

    pub fn reals(
        &self,
        dtype: DType,
        shape: &[usize],
        values: impl IntoIterator<Item = f64>,
    ) -> Wire {
        self.tensor(dtype.into(), shape, dtype.encode(values))
    }

    pub fn real(&self, dtype: DType, value: f64) -> Wire {
        self.reals(dtype, &[], [value])
    }

    pub fn ints(&self, values: &[i64]) -> Wire {
        self.tensor(
            Type::I64,
            &[values.len()],
            values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        )
    }

    pub fn int(&self, value: i64) -> Wire {
        self.tensor(Type::I64, &[], value.to_le_bytes().into())
    }

    /// An int64 tensor whose shape is that vector.
    pub fn integer_zeros(&self, shape: Wire) -> Wire {
        let zero =
            Constant { element: Type::I64, shape: vec![1], bytes: vec![0; size_of::<i64>()] };
        let attribute = vec![zero.as_value()];
        self.add(NodeProto { attribute, ..self.node("ConstantOfShape", &[shape], &[]) })
    }

    pub fn cast(&self, input: Wire, to: Type) -> Wire {
        self.op_with("Cast", &[input], &[("to", Attribute::Int(to.0.into()))])
    }

    pub fn concat(&self, parts: &[Wire], axis: i64) -> Wire {
        match parts {
            [only] => *only,
            _ => self.op_with("Concat", parts, &[("axis", Attribute::Int(axis))]),
        }
    }

    pub fn gather(&self, input: Wire, indices: Wire, axis: usize) -> Wire {
        self.op_with("Gather", &[input, indices], &[("axis", Attribute::Int(axis as i64))])
    }

    pub fn transpose(&self, input: Wire, perm: &[usize]) -> Wire {
        if perm.is_sorted() {
            return input;
        }
        self.op_with("Transpose", &[input], &[("perm", Attribute::Ints(signed(perm)))])
    }

    /// `Squeeze`, `Unsqueeze` or `ReduceSum`, whose axes became an input in opset 13.
    pub fn over_axes(&self, op: &str, input: Wire, axes: &[usize]) -> Wire {
        self.over_signed_axes(op, input, &signed(axes))
    }

    pub fn over_signed_axes(&self, op: &str, input: Wire, axes: &[i64]) -> Wire {
        match axes {
            [] => input,
            _ if self.facts.context.opset >= 13 => self.op(op, &[input, self.ints(axes)]),
            _ => self.op_with(op, &[input], &[("axes", Attribute::Ints(axes.into()))]),
        }
    }

    /// To the lengths in these vectors. From opset 14, a 0 among them is an empty axis.
    pub fn reshape_to(&self, input: Wire, lens: &[Wire]) -> Wire {
        let allows_zero =
            (self.facts.context.opset >= 14).then_some(("allowzero", Attribute::Int(1)));
        self.op_with("Reshape", &[input, self.concat(lens, 0)], allows_zero.as_slice())
    }

    /// Keeps the first `kept` axes, and gives the rest these lengths.
    pub fn reshape(&self, input: Wire, kept: usize, lens: &[Len]) -> Wire {
        let mut shape = self.vector(&[&vec![Len::Known(0); kept], lens].concat());
        if kept > 0 && lens.iter().filter(|&&len| self.known(len).is_none()).count() == 1 {
            // ONNX Runtime would turn the free length of a `Concat` into -1, and fail on an empty batch.
            shape = self.op("Add", &[shape, self.ints(&vec![0; kept + lens.len()])]);
        }
        self.op("Reshape", &[input, shape])
    }

    pub fn slice(&self, input: Wire, axis: usize, start: Len, end: Len) -> Wire {
        self.slices(input, &[(axis, [start, end])])
    }

    /// Each span is an axis, with its start and its end.
    pub fn slices(&self, input: Wire, spans: &[(usize, [Len; 2])]) -> Wire {
        let [starts, ends] = [0, 1]
            .map(|side| self.vector(&spans.iter().map(|span| span.1[side]).collect::<Vec<_>>()));
        let axes: Vec<_> = spans.iter().map(|span| span.0 as i64).collect();
        self.op("Slice", &[input, starts, ends, self.ints(&axes)])
    }

    /// The same tensor, from which a host's shape inference learns those of its `dims` that are known.
    pub fn with_known_dims(&self, input: Wire, dims: &[Len]) -> Wire {
        let lens: Vec<_> = dims.iter().map(|&len| self.known(len).unwrap_or(0)).collect();
        if lens.iter().all(|&len| len == 0) {
            return input;
        }
        self.op("Reshape", &[input, self.ints(&signed(&lens))])
    }

    /// Pads one axis of `rank`. `mode` is `Pad`'s.
    pub fn pad(
        &self,
        input: Wire,
        (axis, rank): (usize, usize),
        widths: [Len; 2],
        mode: &str,
    ) -> Wire {
        if widths == [Len::Known(0); 2] {
            return input;
        }
        let mut pads = vec![Len::Known(0); 2 * rank];
        [pads[axis], pads[rank + axis]] = widths;
        self.op_with("Pad", &[input, self.vector(&pads)], &[("mode", Attribute::Text(mode.into()))])
    }

    /// Rolls an axis of `len` entries.
    pub fn roll(&self, input: Wire, axis: usize, len: Len, shift: Shift) -> Wire {
        let cut = match len {
            _ if shift == Shift::NONE => return input,
            Len::Known(len) if shift.roll(len) == 0 => return input,
            Len::Known(len) => Len::Known(len - shift.roll(len)),
            Len::Free(len) => {
                let [two, halves, entries] =
                    [2, shift.halves, shift.entries].map(|number| self.ints(&[number.into()]));
                let roll = self.op("Mul", &[self.op("Div", &[len, two]), halves]);
                let roll = self.op("Mod", &[self.op("Add", &[roll, entries]), len]);
                Len::Free(self.op("Sub", &[len, roll]))
            }
        };
        let parts = [(cut, len), (Len::Known(0), cut)];
        self.concat(&parts.map(|(start, end)| self.slice(input, axis, start, end)), axis as i64)
    }

    /// Cuts an axis, or pads it with zeros, at its end.
    pub fn resize(&self, input: Wire, (axis, rank): (usize, usize), from: Len, to: Len) -> Wire {
        let kept = if from == to { to } else { self.min(from, to) };
        let cut = if kept == from { input } else { self.slice(input, axis, Len::Known(0), kept) };
        self.pad(cut, (axis, rank), [Len::Known(0), self.apply(Op::Sub, to, kept)], "constant")
    }

    /// `0, 1, ..., count - 1`
    pub fn range(&self, count: Len) -> Wire {
        self.op("Range", &[self.int(0), self.scalar(count), self.int(1)])
    }

    pub fn scalar(&self, len: Len) -> Wire {
        match len {
            Len::Known(len) => self.int(len as i64),
            Len::Free(wire) => self.over_axes("Squeeze", wire, &[0]),
        }
    }

    pub fn vector(&self, lens: &[Len]) -> Wire {
        let runs = lens.chunk_by(|a, b| self.known(*a).and(self.known(*b)).is_some());
        let runs = runs.map(|run| match run {
            [Len::Free(wire)] => *wire,
            _ => self
                .ints(&signed(&run.iter().filter_map(|&len| self.known(len)).collect::<Vec<_>>())),
        });
        self.concat(&runs.collect::<Vec<_>>(), 0)
    }

    pub fn dim(&self, input: Wire, axis: usize) -> Len {
        Len::Free(self.gather(self.op("Shape", &[input]), self.ints(&[axis as i64]), 0))
    }

    /// Of a value of the model, if its rank is known.
    pub fn dims(&self, name: &str) -> Option<Vec<Len>> {
        let dims = self.facts.dims(name)?.iter().enumerate();
        Some(
            dims.map(|(axis, len)| self.length(len, || self.dim(self.value(name), axis))).collect(),
        )
    }

    /// A free one is `read` only the first time that it is asked for.
    pub fn length(&self, len: &Sym, read: impl FnOnce() -> Len) -> Len {
        let free = || *self.lengths.borrow_mut().entry(len.clone()).or_insert_with(read);
        len.size().map_or_else(free, Len::Known)
    }

    /// Of an integer scalar or vector of the model.
    pub fn element(&self, name: &str, index: usize) -> Len {
        if let Some(known) =
            self.facts.ints(name).and_then(|all| all.get(index).and_then(Sym::size))
        {
            return Len::Known(known);
        }
        let mut wire = self.value(name);
        if self.facts.element_type(name) != Some(Type::I64) {
            wire = self.cast(wire, Type::I64);
        }
        Len::Free(match self.facts.dims(name) {
            Some([len]) if len.is(1) => wire,
            Some([_]) => self.gather(wire, self.ints(&[index as i64]), 0),
            _ => self.gather(
                self.op("Reshape", &[wire, self.ints(&[-1])]),
                self.ints(&[index as i64]),
                0,
            ),
        })
    }
}

impl Algebra for Writer<'_> {
    type Dim = Len;

    fn constant(&self, value: usize) -> Len {
        Len::Known(value)
    }

    fn apply(&self, op: Op, left: Len, right: Len) -> Len {
        let name = match (op, left, right) {
            // The model is invalid, and its host will say so.
            (Op::FloorDiv, _, Len::Known(0)) => "Div",
            (_, Len::Known(left), Len::Known(right)) => {
                return Len::Known(Numbers.apply(op, left, right));
            }
            (Op::Add | Op::Sub, _, Len::Known(0)) | (Op::Mul, _, Len::Known(1)) => return left,
            (Op::Add, Len::Known(0), _) => return right,
            (Op::Max, ..) if left == right => return left,
            (Op::Sub, ..) if left == right => return Len::Known(0),
            (Op::Add, ..) => "Add",
            (Op::Sub, ..) => "Sub",
            (Op::Mul, ..) => "Mul",
            (Op::FloorDiv, ..) => "Div",
            (Op::Max, ..) => return self.choose("Greater", left, right),
        };
        Len::Free(self.op(name, &[self.vector(&[left]), self.vector(&[right])]))
    }

    fn known(&self, dim: Len) -> Option<usize> {
        if let Len::Known(len) = dim { Some(len) } else { None }
    }

    fn min(&self, left: Len, right: Len) -> Len {
        match (left, right) {
            (Len::Known(left), Len::Known(right)) => Len::Known(left.min(right)),
            _ if left == right => left,
            _ => self.choose("Less", left, right),
        }
    }
}

impl Writer<'_> {
    /// The `left` length if it is `Less` or `Greater`. Min and Max take integers only from opset 12.
    fn choose(&self, test: &str, left: Len, right: Len) -> Len {
        let both = [left, right].map(|len| self.vector(&[len]));
        Len::Free(match self.facts.context.opset {
            12.. => self.op(if test == "Less" { "Min" } else { "Max" }, &both),
            _ => self.op("Where", &[self.op(test, &both), both[0], both[1]]),
        })
    }
}

fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}
