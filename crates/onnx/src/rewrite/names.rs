//! Names for new values and nodes, which the model does not have.

use std::cell::Cell;

use crate::proto::ModelProto;

pub struct Names {
    prefix: String,
    count: Cell<usize>,
}

impl Names {
    pub fn new(model: &ModelProto) -> Self {
        let graphs = model.graph.with_subgraphs();
        let names = graphs.iter().flat_map(|graph| {
            let made = graph.node.iter().flat_map(|node| node.output.iter().chain(&node.name));
            let given = graph.input.iter().flat_map(|input| &input.name);
            made.chain(given).chain(graph.initializer.iter().flat_map(|tensor| &tensor.name))
        });
        let round = |name: &String| name.strip_prefix("dftops")?.split_once('_')?.0.parse().ok();
        let round = names.filter_map(round).max().map_or(0, |last: u32| u64::from(last) + 1);
        Self { prefix: format!("dftops{round}_"), count: Cell::new(0) }
    }

    pub fn fresh(&self, hint: &str) -> String {
        format!("{}{}_{hint}", self.prefix, self.count.replace(self.count.get() + 1))
    }

    pub fn is_fresh(&self, name: &str) -> bool {
        name.starts_with(&self.prefix)
    }
}
