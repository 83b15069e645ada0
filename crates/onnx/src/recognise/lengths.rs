//! Finds a run-time length among the values that stay when a fusion's nodes have gone.

use std::collections::HashSet;

use super::Size;
use crate::facts::{Facts, Sym};
use crate::proto::Type;

/// Sums are sought among this many.
const MAX_SOURCES: usize = 256;

/// The numbers at hand, each with where it is read.
pub struct Sources(Vec<(Sym, Size)>);

impl Sources {
    /// The dims of `input`, and the integers that the nodes at `positions` read, but for those that
    /// they compute from the `inner` values.
    pub fn new(facts: &Facts, input: &str, positions: &[usize], inner: &[&str]) -> Self {
        let (mut tainted, mut sources): (HashSet<_>, _) =
            (inner.iter().copied().collect(), Vec::new());
        for node in positions.iter().map(|&position| &facts.graph.node[position]) {
            for name in node.input.iter().filter(|name| !tainted.contains(&name[..])) {
                let is_integer = matches!(facts.element_type(name), Some(Type::I32 | Type::I64));
                let elements =
                    facts.ints(name).filter(|_| is_integer).into_iter().flatten().enumerate();
                sources.extend(
                    elements.map(|(index, sym)| (sym, Size::Element { name: name.clone(), index })),
                );
            }
            if node.input.iter().any(|name| tainted.contains(&name[..])) {
                tainted.extend(node.output.iter().map(String::as_str));
            }
        }
        let dims = facts.dims(input).unwrap_or_default().iter().cloned().enumerate();
        sources.splice(0..0, dims.map(|(axis, len)| (len, Size::Dim { name: input.into(), axis })));
        sources.retain(|(sym, _)| sym.known().is_none());
        sources.truncate(MAX_SOURCES);
        Self(sources)
    }

    pub fn express(&self, wanted: &Sym) -> Option<Size> {
        let exactly = |wanted: &Sym| match wanted.known() {
            Some(value) => Some(Size::Constant(value)),
            None => self.0.iter().find(|source| source.0 == *wanted).map(|source| source.1.clone()),
        };
        let as_sum = || {
            self.0.iter().find_map(|(sym, size)| {
                Some(Size::Sum([size.clone(), exactly(&(wanted - sym))?].into()))
            })
        };
        let as_minimum = || {
            let all = Some(wanted.minimum_of()).filter(|all| all.len() > 1)?;
            let sizes: Vec<_> = all.iter().map(|each| self.express(each)).collect::<Option<_>>()?;
            sizes.into_iter().reduce(|a, b| Size::Min([a, b].into()))
        };
        exactly(wanted).or_else(as_sum).or_else(as_minimum)
    }
}
