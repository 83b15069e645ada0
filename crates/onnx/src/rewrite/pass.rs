//! Runs one pass over a model's graphs: plans from the facts, edits, and sweeps what is left unread.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Error;
use super::names::Names;
use super::writer::{Wire, Writer};
use crate::facts::{Context, Facts};
use crate::proto::{GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto};

/// What a pass asks of one graph.
#[derive(Default)]
pub struct Edits {
    /// What takes the place of the node at each position.
    pub nodes: BTreeMap<usize, Vec<NodeProto>>,
    /// These replace the entries of their names, or join `value_info`.
    pub declarations: Vec<ValueInfoProto>,
    /// These replace the initializers of their names.
    pub initializers: Vec<TensorProto>,
}

struct NestedEdits {
    edits: Edits,
    /// Of the subgraphs, in the order of their nodes.
    inner: Vec<NestedEdits>,
}

/// `pass` sees each graph before those inside it. Tells whether it changed anything.
pub fn run(
    model: &mut ModelProto,
    context: Context,
    mut pass: impl FnMut(&Writer) -> Result<Edits, Error>,
) -> Result<bool, Error> {
    let names = Names::new(model);
    let plan = NestedEdits::new(&Facts::new(&model.graph, context, None), &names, &mut pass)?;
    Ok(plan.apply(model.graph.mut_or_insert_default(), context, &names))
}

/// The edits that put what `write` gives in the place of each node for which it gives anything.
pub fn replace_each(
    writer: &Writer,
    mut write: impl FnMut(usize, &NodeProto) -> Result<Option<Wire>, Error>,
) -> Result<Edits, Error> {
    let mut edits = Edits::default();
    for (position, node) in writer.facts.graph.node.iter().enumerate() {
        if let [output] = &node.output[..]
            && let Some(result) = write(position, node)?
        {
            edits.nodes.insert(position, writer.finish(result, output));
        }
    }
    Ok(edits)
}

impl NestedEdits {
    fn new(
        facts: &Facts,
        names: &Names,
        pass: &mut dyn FnMut(&Writer) -> Result<Edits, Error>,
    ) -> Result<Self, Error> {
        let edits = pass(&Writer::new(facts, names))?;
        let subgraphs = facts.graph.node.iter().flat_map(NodeProto::subgraphs);
        let inner = subgraphs
            .map(|graph| Self::new(&Facts::new(graph, facts.context, Some(facts)), names, pass));
        Ok(Self { edits, inner: inner.collect::<Result<_, _>>()? })
    }

    fn is_empty(&self) -> bool {
        self.edits.nodes.is_empty()
            && self.edits.declarations.is_empty()
            && self.edits.initializers.is_empty()
            && self.inner.iter().all(Self::is_empty)
    }

    fn apply(mut self, graph: &mut GraphProto, context: Context, names: &Names) -> bool {
        if self.is_empty() {
            return false;
        }
        let were_read: HashSet<_> = graph.read_counts().into_keys().map(str::to_owned).collect();
        for (plan, inner) in
            self.inner.into_iter().zip(graph.node.iter_mut().flat_map(NodeProto::subgraphs_mut))
        {
            plan.apply(inner, context, names);
        }
        let old = std::mem::take(&mut graph.node).into_iter().enumerate();
        graph.node = old
            .flat_map(|(at, node)| self.edits.nodes.remove(&at).unwrap_or_else(|| vec![node]))
            .collect();
        declare(graph, self.edits.declarations);
        for new in self.edits.initializers {
            if let Some(old) = graph.initializer.iter_mut().find(|old| old.name == new.name) {
                *old = new;
            }
        }
        sweep(graph, context, |name| were_read.contains(name) || names.is_fresh(name));
        true
    }
}

fn declare(graph: &mut GraphProto, declarations: Vec<ValueInfoProto>) {
    let new: HashMap<_, _> = declarations.iter().map(|info| (info.name(), info)).collect();
    let mut placed = HashSet::new();
    for old in graph.value_info.iter_mut().chain(&mut graph.output) {
        if let Some(info) = new.get(old.name()) {
            old.value_type = info.value_type.clone();
            placed.insert(info.name());
        }
    }
    graph
        .value_info
        .extend(declarations.iter().filter(|info| !placed.contains(info.name())).cloned());
}

/// Removes the unread values that `may_go`. What the model's author left unread stays.
fn sweep(graph: &mut GraphProto, context: Context, may_go: impl Fn(&str) -> bool) {
    let (mut reads, mut gone) = (graph.read_counts(), HashSet::new());
    let is_unread =
        |reads: &HashMap<&str, usize>, name: &str| reads.get(name).is_none_or(|&count| count == 0);
    for node in graph.node.iter().rev() {
        if node.output.iter().all(|name| is_unread(&reads, name))
            && node.output.iter().any(|name| may_go(name))
        {
            gone.extend(node.output.iter().filter(|name| !name.is_empty()).cloned());
            node.reads().into_iter().for_each(|name| *reads.entry(name).or_insert(1) -= 1);
        }
    }
    let inputs = graph.input.iter().filter(|_| context.inputs_override);
    let inputs: HashSet<_> = inputs.map(|input| input.name()).collect();
    let constants = graph.initializer.iter().map(|tensor| tensor.name());
    gone.extend(
        constants
            .filter(|name| is_unread(&reads, name) && may_go(name) && !inputs.contains(name))
            .filter(|name| !context.replaced.contains(*name))
            .map(str::to_owned),
    );

    graph.node.retain(|node| !node.output.iter().any(|name| gone.contains(name)));
    graph.initializer.retain(|tensor| !gone.contains(tensor.name()));
    graph.input.retain(|info| !gone.contains(info.name()));
    graph.value_info.retain(|info| !gone.contains(info.name()));
}
