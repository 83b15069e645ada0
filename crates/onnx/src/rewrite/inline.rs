//! Puts the bodies of functions that hold transforms in the place of their calls. Only there are the
//! types, ranks and attributes known.

use std::collections::{HashMap, HashSet};

use protobuf::Message;

use super::Error;
use super::names::Names;
use crate::proto::{
    AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, ValueInfoProto,
};

/// How many nodes the calls may turn into.
const MAX_NODES: usize = 1 << 20;
/// Of calls and subgraphs, one inside another. A function that calls itself ends here.
const MAX_DEPTH: usize = 128;

type Key = [String; 3];

fn defined(function: &FunctionProto) -> Key {
    [function.domain(), function.name(), function.overload()].map(str::to_owned)
}

fn called(node: &NodeProto) -> Key {
    [node.domain(), node.op_type(), node.overload()].map(str::to_owned)
}

fn with_inner(nodes: &[NodeProto]) -> impl Iterator<Item = &NodeProto> {
    nodes.iter().chain(nodes.iter().flat_map(NodeProto::subgraphs).flat_map(GraphProto::all_nodes))
}

/// Inlines the functions that hold a node that `is_sought`, themselves or through others. Gives their names.
pub fn inline(
    model: &mut ModelProto,
    is_sought: impl Fn(&NodeProto) -> bool,
) -> Result<Vec<String>, Error> {
    let mut callers: HashMap<Key, Vec<&FunctionProto>> = HashMap::new();
    for function in &model.functions {
        with_inner(&function.node)
            .for_each(|node| callers.entry(called(node)).or_default().push(function));
    }
    let mut pending: Vec<_> =
        model.functions.iter().filter(|it| with_inner(&it.node).any(&is_sought)).collect();
    let mut functions = HashMap::new();
    while let Some(function) = pending.pop() {
        functions.insert(defined(function), function.clone());
        pending.extend(callers.remove(&defined(function)).unwrap_or_default());
    }
    if functions.is_empty() {
        return Ok(Vec::new());
    }

    let names = Names::new(model);
    let mut inliner =
        Inliner { functions, names, inlined: HashSet::new(), node_count: 0, size_bytes: 0 };
    inliner.expand(model.graph.mut_or_insert_default(), 0)?;

    let (gone, kept) = std::mem::take(&mut model.functions)
        .into_iter()
        .partition(|it| inliner.inlined.contains(&defined(it)));
    model.functions = kept;
    let gone: Vec<FunctionProto> = gone;
    for import in gone.iter().flat_map(|function| &function.opset_import) {
        model.import(import.domain(), import.version());
    }
    Ok(gone.iter().map(|function| function.name().into()).collect())
}

struct Inliner {
    functions: HashMap<Key, FunctionProto>,
    names: Names,
    inlined: HashSet<Key>,
    /// Of the bodies written so far.
    node_count: usize,
    size_bytes: u64,
}

impl Inliner {
    fn expand(&mut self, graph: &mut GraphProto, depth: usize) -> Result<(), Error> {
        let stacked = |nodes: Vec<_>, depth| nodes.into_iter().rev().map(move |it| (it, depth));
        let mut pending: Vec<_> = stacked(std::mem::take(&mut graph.node), depth).collect();
        while let Some((mut node, depth)) = pending.pop() {
            let Some(function) = self.functions.get(&called(&node)) else {
                node.subgraphs_mut().try_for_each(|inner| self.expand(inner, depth + 1))?;
                graph.node.push(node);
                continue;
            };
            let body = FunctionCall { node: &node, function, prefix: self.names.fresh("") }.body();
            self.node_count += body.all_nodes().count();
            self.size_bytes += body.compute_size();
            if self.node_count > MAX_NODES
                || self.size_bytes > ModelProto::MAX_BYTES
                || depth + nesting(&body) > MAX_DEPTH
            {
                return Err(Error::TooManyCalls);
            }
            self.inlined.insert(called(&node));
            graph.value_info.extend(body.value_info);
            pending.extend(stacked(body.node, depth + 1));
        }
        Ok(())
    }
}

/// 1 for a graph with no subgraph.
fn nesting(graph: &GraphProto) -> usize {
    1 + graph.node.iter().flat_map(NodeProto::subgraphs).map(nesting).max().unwrap_or(0)
}

struct FunctionCall<'a> {
    node: &'a NodeProto,
    function: &'a FunctionProto,
    /// Of the body's own names.
    prefix: String,
}

impl FunctionCall<'_> {
    fn body(&self) -> GraphProto {
        let is_local = |info: &&ValueInfoProto| self.outer_name(info.name()).is_none();
        let mut body = GraphProto {
            node: self.function.node.clone(),
            value_info: self.function.value_info.iter().filter(is_local).cloned().collect(),
            ..GraphProto::default()
        };
        body.visit_mut(&mut |graph| {
            let infos =
                [&mut graph.input, &mut graph.output, &mut graph.value_info].into_iter().flatten();
            let tensors = graph.initializer.iter_mut().flat_map(|tensor| &mut tensor.name);
            let wires = graph
                .node
                .iter_mut()
                .flat_map(|node| node.input.iter_mut().chain(&mut node.output));
            for name in infos
                .flat_map(|info| &mut info.name)
                .chain(tensors)
                .chain(wires)
                .filter(|name| !name.is_empty())
            {
                *name =
                    self.outer_name(name).map_or_else(|| self.prefix.clone() + name, str::to_owned);
            }
            for name in graph
                .node
                .iter_mut()
                .flat_map(|node| &mut node.name)
                .filter(|name| !name.is_empty())
            {
                name.insert_str(0, &self.prefix);
            }
        });
        body.node.iter_mut().for_each(|node| self.bind_attributes(node));
        body
    }

    /// The caller's name for a parameter. An input that it leaves out has an empty one.
    fn outer_name(&self, name: &str) -> Option<&str> {
        let place = |parameters: &[String]| parameters.iter().position(|each| each == name);
        match (place(&self.function.input), place(&self.function.output)) {
            (Some(position), _) => Some(self.node.input_at(position).unwrap_or_default()),
            (_, position) => {
                self.node.output.get(position?).map(String::as_str).filter(|name| !name.is_empty())
            }
        }
    }

    /// Its own subgraphs come first: one that the caller gives has no parameters of this function.
    fn bind_attributes(&self, node: &mut NodeProto) {
        let inner = node.subgraphs_mut().flat_map(|graph| &mut graph.node);
        inner.for_each(|node| self.bind_attributes(node));
        node.attribute.retain_mut(|attribute| {
            let parameter = attribute.ref_attr_name();
            if parameter.is_empty() {
                return true;
            }
            let default =
                || self.function.attribute_default.iter().find(|each| each.name() == parameter);
            let Some(given) = self.node.find(parameter).or_else(default) else { return false };
            *attribute = AttributeProto { name: attribute.name.take(), ..given.clone() };
            true
        });
    }
}
