//! What is certain of a graph's values before it runs: types, shapes, and single elements.
//!
//! Exporters write wrong lengths in `value_info`, so it gives only the type and rank of a value whose
//! operator has no rule here.

mod arguments;
mod element;
mod factor;
mod image;
mod networks;
mod roll;
mod shape;
mod stored;
mod sym;
mod types;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub use arguments::{Dft, aligned, axis_in, dft_samples};
use dftops_files::Folder;
pub use element::{each_index, for_all};
pub use factor::Factor;
pub use image::Dispute;
pub use sym::{Arena, Sym, product};

use crate::proto::{GraphProto, NodeProto, TensorProto, Type, ValueInfoProto};

/// Nothing is known of a tensor with more axes.
pub const MAX_RANK: usize = 32;

/// What a model says once for all its graphs.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub opset: i64,
    /// Where external data is.
    pub folder: Option<&'a Folder>,
    /// From IR version 4, an initializer that is also an input is only its default.
    pub inputs_override: bool,
    /// The constants whose values the host replaces as it loads the model.
    pub replaced: &'a BTreeSet<String>,
}

impl Context<'_> {
    /// For a graph that holds all its data, and whose initializers are constants.
    pub fn plain(opset: i64) -> Self {
        static NONE: BTreeSet<String> = BTreeSet::new();
        Self { opset, folder: None, inputs_override: false, replaced: &NONE }
    }
}

pub struct Facts<'a> {
    pub graph: &'a GraphProto,
    pub context: Context<'a>,
    outer: Option<&'a Facts<'a>>,
    values: HashMap<&'a str, Fact<'a>>,
    /// Of the present question about an element: how many more nodes it may visit, and how deep it is.
    fuel: Cell<usize>,
    depth: Cell<usize>,
}

#[derive(Default)]
struct Fact<'a> {
    producer: Option<(usize, &'a NodeProto)>,
    tensor: Option<&'a TensorProto>,
    element: Option<Type>,
    dims: Option<Vec<Sym>>,
    /// Whether the dims are by the producer's rule, so that an index can be followed back through it.
    follows_from_inputs: bool,
    bytes: OnceCell<Option<Vec<u8>>>,
    /// Those of a short value, and the names given to unknown ones.
    elements: RefCell<BTreeMap<Vec<usize>, element::Element>>,
}

impl<'a> Facts<'a> {
    /// `outer` is of the graph around a subgraph.
    pub fn new(graph: &'a GraphProto, context: Context<'a>, outer: Option<&'a Self>) -> Self {
        let (fuel, depth) = Default::default();
        let mut facts = Self { graph, context, outer, values: HashMap::new(), fuel, depth };
        for tensor in &graph.initializer {
            facts.values.insert(tensor.name(), Fact::of_tensor(tensor.name(), tensor, context));
        }
        for input in &graph.input {
            if context.inputs_override || !facts.values.contains_key(input.name()) {
                // The shape of a loop's variable may change from one turn to the next.
                facts.values.insert(input.name(), Fact::declared(input, outer.is_none()));
            }
        }
        let declared = graph.declarations();
        let mut read_from_outer = HashSet::new();
        for (position, node) in graph.node.iter().enumerate() {
            let is_outer = |name: &&String| outer.is_some_and(|outer| outer.fact(name).is_some());
            read_from_outer.extend(node.input.iter().filter(is_outer));
            for (output, name) in node.output.iter().enumerate() {
                let said = declared.get(&name[..]).map(|info| Fact::declared(info, false));
                let (said, producer) = (said.unwrap_or_default(), Some((position, node)));
                let constant =
                    node.find("value").filter(|_| node.standard_op() == Some("Constant"));
                // No valid graph gives a name a second meaning.
                let is_taken =
                    facts.values.contains_key(&name[..]) || read_from_outer.contains(name);
                let fact = match constant.and_then(|value| value.t.as_ref()) {
                    _ if is_taken => Fact::default(),
                    Some(tensor) => Fact { producer, ..Fact::of_tensor(name, tensor, context) },
                    None => {
                        let dims =
                            facts.infer_dims(node, output).filter(|dims| dims.len() <= MAX_RANK);
                        Fact {
                            producer,
                            element: facts.infer_type(node, output).or(said.element),
                            follows_from_inputs: dims.is_some(),
                            dims: dims.or(said.dims),
                            ..Fact::default()
                        }
                    }
                };
                let is_integer = matches!(fact.element, Some(Type::I32 | Type::I64));
                facts.values.insert(name, fact);
                if is_integer {
                    // Kept from here on, so that a long computation of a shape is never a deep question.
                    facts.ints(name);
                }
            }
        }
        facts.values.remove("");
        facts
    }

    fn fact(&self, name: &str) -> Option<&Fact<'a>> {
        self.values.get(name).or_else(|| self.outer?.fact(name))
    }

    pub fn dims(&self, name: &str) -> Option<&[Sym]> {
        self.fact(name)?.dims.as_deref()
    }

    pub fn rank(&self, name: &str) -> Option<usize> {
        self.dims(name).map(<[Sym]>::len)
    }

    pub fn element_type(&self, name: &str) -> Option<Type> {
        self.fact(name)?.element
    }

    /// The tensor that is stored under the name, and whether nothing can override it.
    pub fn stored_tensor(&self, name: &str) -> Option<(&'a TensorProto, bool)> {
        let Some(fact) = self.values.get(name) else { return self.outer?.stored_tensor(name) };
        let default = || self.graph.initializer.iter().find(|tensor| tensor.name() == name);
        fact.tensor.map(|tensor| (tensor, true)).or_else(|| Some((default()?, false)))
    }

    /// The tensor that the model stores under this name, unless a host may replace it.
    pub fn tensor(&self, name: &str) -> Option<&TensorProto> {
        self.fact(name)?.tensor
    }

    /// The node of this graph that makes the value, with its position.
    pub fn producer(&self, name: &str) -> Option<(usize, &'a NodeProto)> {
        self.values.get(name)?.producer
    }

    /// The standard operator that makes the value in this graph, with its node.
    pub fn made_by(&self, name: &str) -> Option<(&'a str, &'a NodeProto)> {
        let (_, node) = self.producer(name)?;
        Some((node.standard_op()?, node))
    }

    fn input_dims(&self, node: &NodeProto, position: usize) -> Option<&[Sym]> {
        self.dims(node.input_at(position)?)
    }
}

impl<'a> Fact<'a> {
    fn of_tensor(name: &str, tensor: &'a TensorProto, context: Context) -> Self {
        let is_usable = tensor.dims.len() <= MAX_RANK && tensor.shape().is_ok();
        Self {
            tensor: Some(tensor).filter(|_| !context.replaced.contains(name)),
            element: Some(tensor.element_type()),
            dims: is_usable.then(|| tensor.dims.iter().map(|&len| len.into()).collect()),
            ..Self::default()
        }
    }

    /// Two axes of one name are not taken to be equal: no host checks that they are.
    fn declared(info: &ValueInfoProto, trusts_lengths: bool) -> Self {
        let tensor = &info.value_type.tensor_type;
        let dims = tensor.shape.as_ref().filter(|shape| shape.dim.len() <= MAX_RANK).map(|shape| {
            let lens = shape.dim.iter().map(|dim| dim.dim_value.filter(|&len| len >= 0));
            lens.map(|len| len.filter(|_| trusts_lengths).map_or_else(Sym::length, Sym::from))
                .collect()
        });
        let element = tensor.elem_type.filter(|&number| number != 0).map(Type);
        Self { element, dims, ..Self::default() }
    }
}
