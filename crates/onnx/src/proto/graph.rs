//! Which values a graph reads, and walks over the graphs inside its nodes.

use std::collections::HashMap;

use super::{GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto};

impl ModelProto {
    /// Visits every stored tensor, in graphs and in functions.
    pub fn visit_tensors(&mut self, visit: &mut impl FnMut(&mut TensorProto)) {
        let mut of_graph = |graph: &mut GraphProto| {
            let sparse = graph
                .sparse_initializer
                .iter_mut()
                .flat_map(|it| [&mut it.values, &mut it.indices]);
            let attributes = graph.node.iter_mut().flat_map(|node| &mut node.attribute);
            let held = attributes.flat_map(|it| it.t.as_mut().into_iter().chain(&mut it.tensors));
            graph
                .initializer
                .iter_mut()
                .chain(sparse.flat_map(|it| it.as_mut()))
                .chain(held)
                .for_each(&mut *visit);
        };
        self.graph.mut_or_insert_default().visit_mut(&mut of_graph);
        for function in &mut self.functions {
            let mut body =
                GraphProto { node: std::mem::take(&mut function.node), ..GraphProto::default() };
            body.visit_mut(&mut of_graph);
            function.node = body.node;
        }
    }

    /// As [`Self::visit_tensors`], up to the first error.
    pub fn try_visit_tensors<E>(
        &mut self,
        mut visit: impl FnMut(&mut TensorProto) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut outcome = Ok(());
        self.visit_tensors(&mut |tensor| {
            if outcome.is_ok() {
                outcome = visit(tensor);
            }
        });
        outcome
    }
}

impl GraphProto {
    /// How often each value is read: by a node, from inside a subgraph, or as an output.
    pub fn read_counts(&self) -> HashMap<&str, usize> {
        let mut counts = HashMap::new();
        let outputs = self.output.iter().map(|output| output.name());
        for name in self.node.iter().flat_map(NodeProto::reads).chain(outputs) {
            *counts.entry(name).or_default() += 1;
        }
        counts
    }

    /// The tensors that it stores under a name: its initializers, and its `Constant` nodes' values.
    pub fn constants(&self) -> impl Iterator<Item = (&str, &TensorProto)> {
        let of_nodes = self.node.iter().filter_map(|node| {
            let value = node.find("value").filter(|_| node.standard_op() == Some("Constant"))?;
            Some((&node.output.first()?[..], value.t.as_ref()?))
        });
        self.initializer.iter().map(|tensor| (tensor.name(), tensor)).chain(of_nodes)
    }

    /// What the model says of the values that nodes make. Exporters get their lengths wrong.
    pub fn declarations(&self) -> HashMap<&str, &ValueInfoProto> {
        self.value_info.iter().chain(&self.output).map(|info| (info.name(), info)).collect()
    }

    /// This graph, and every one inside it.
    pub fn with_subgraphs(&self) -> Vec<&Self> {
        let inner = self.node.iter().flat_map(NodeProto::subgraphs).flat_map(Self::with_subgraphs);
        [self].into_iter().chain(inner).collect()
    }

    /// The nodes of those graphs.
    pub fn all_nodes(&self) -> impl Iterator<Item = &NodeProto> {
        self.with_subgraphs().into_iter().flat_map(|graph| &graph.node)
    }

    /// Visits those graphs, each before the ones inside it.
    pub fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        self.node
            .iter_mut()
            .flat_map(NodeProto::subgraphs_mut)
            .for_each(|inner| inner.visit_mut(visit));
    }
}

impl NodeProto {
    /// Its inputs, and every name that its subgraphs read.
    pub fn reads(&self) -> Vec<&str> {
        let inner = self.subgraphs().flat_map(|graph| graph.read_counts().into_keys());
        self.input.iter().map(String::as_str).chain(inner).filter(|name| !name.is_empty()).collect()
    }
}
