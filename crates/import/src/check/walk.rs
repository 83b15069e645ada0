//! One attempt: goes through the original's nodes, and compares each region where it ends.

use std::collections::HashMap;

use dftops_runtime::{Device, Named, Tensor, Vm};

use super::Event;
use super::made_up::{Sizes, Value};
use super::region::{Region, Regions};
use crate::program::import_nodes;
use crate::{Error, tensor_of};
use dftops_onnx::facts::Context;
use dftops_onnx::proto::NodeProto;

/// Of a made-up tensor, once the attempts that run the model's layers are over.
const MAX_LATE_ELEMENTS: usize = 1 << 24;

/// A value is absent if it could be neither computed nor made up.
type Scope<'a> = HashMap<&'a str, Value<'a>>;

pub struct Walk<'a, N> {
    context: Context<'a>,
    sizes: Sizes<'a>,
    /// Otherwise what a kept node makes of made-up values is made up too.
    runs_layers: bool,
    notify: N,
}

impl<'a, N: FnMut(Event)> Walk<'a, N> {
    pub fn new(context: Context<'a>, sizes: Sizes<'a>, runs_layers: bool, notify: N) -> Self {
        Self { context, sizes, runs_layers, notify }
    }

    pub fn through(&mut self, regions: &mut Regions<'a>) {
        self.graph(regions, Scope::new(), &[]);
    }

    /// `scope` has what it reads from outer graphs, and `operands` the inputs of the node that holds it.
    fn graph(
        &mut self,
        regions: &mut Regions<'a>,
        mut scope: Scope<'a>,
        operands: &[Option<Value>],
    ) {
        let (graph, declared) = (regions.original, regions.original.declarations());
        scope.extend(graph.initializer.iter().map(|tensor| (tensor.name(), Value::Stored(tensor))));
        for (position, input) in graph.input.iter().enumerate() {
            if !matches!(scope.get(input.name()), Some(Value::Stored(_))) {
                let like = operands.get(position).and_then(Option::as_ref);
                let value = self.sizes.input(graph, input, like);
                scope.extend(value.map(|value| (input.name(), self.settled(input.name(), value))));
            }
        }

        let (needed, mut last_reads) = needed_nodes(regions);
        let mut failure = None;
        for (position, reads) in needed {
            let node = &graph.node[position];
            let read = |name: &&'a str| Some((*name, scope.get(name)?.clone()));
            let inputs: Vec<_> = reads.iter().filter_map(read).collect();
            for inner in regions.inside.get_mut(&position).into_iter().flatten() {
                let operands = node.input.iter().map(|name| scope.get(&name[..]).cloned());
                self.graph(inner, inputs.iter().cloned().collect(), &Vec::from_iter(operands));
            }

            let is_kept = regions.kept.contains(&position);
            let is_made_up = |(_, value): &(&str, Value)| matches!(value, Value::MadeUp(..));
            let reads_shape = matches!(node.standard_op(), Some("Shape" | "Size"));
            // On made-up values, a loop might never end.
            let is_skipped = node.subgraphs().next().is_some()
                || is_kept && !self.runs_layers && !reads_shape && inputs.iter().any(is_made_up);
            let outputs = (!is_skipped).then(|| self.run(&[node], &node.reads(), &scope));
            let outputs = outputs.and_then(|outputs| {
                outputs
                    .map_err(|error| failure = failure.take().or((!is_kept).then_some(error)))
                    .ok()
            });
            let region = regions.ending_at.get_mut(&position);
            let is_end = region.is_some();
            if let Some(region) = region {
                let error = failure.take();
                match outputs.as_deref() {
                    _ if region.is_done() => {}
                    Some([expected]) => self.compare(region, expected, &scope),
                    _ => region.first_error = region.first_error.take().or(error),
                }
            }

            let names = node.output.iter().map(String::as_str);
            if let Some(outputs) = outputs {
                for (name, tensor) in names.filter(|name| !name.is_empty()).zip(outputs) {
                    declared.get(name).inspect(|info| self.sizes.learn(info, tensor.shape()));
                    let is_fit = node.op_type() == "Constant"
                        || !is_kept && !is_end
                        || self.is_fit(&tensor, is_end);
                    let noise = Value::MadeUp(tensor.dtype(), tensor.shape().into());
                    scope.insert(name, if is_fit { Value::Computed(tensor) } else { noise });
                }
            } else if is_kept || is_end {
                let made_up = self.sizes.outputs((graph, &declared), node, &inputs, self.context);
                for (name, value) in names.zip(made_up) {
                    scope.extend(value.map(|value| (name, self.settled(name, value))));
                }
            }
            for name in reads {
                if last_reads.get(name) == Some(&position) {
                    last_reads.remove(name);
                    scope.remove(name);
                }
            }
        }
    }

    /// A made-up scalar or vector may be a length or a window, from which other values must follow.
    fn settled(&self, name: &str, value: Value<'a>) -> Value<'a> {
        match &value {
            Value::MadeUp(dtype, shape) if shape.len() <= 1 => {
                self.sizes.noise(name, *dtype, shape).map_or(value, Value::Computed)
            }
            _ => value,
        }
    }

    /// Noise through a logarithm gives NaN, which would hide every later difference.
    fn is_fit(&self, tensor: &Tensor, is_end: bool) -> bool {
        let is_finite = || tensor.values().is_ok_and(|mut values| values.all(f64::is_finite));
        (self.runs_layers || !is_end || tensor.shape().len() <= 1)
            && (!tensor.dtype().is_float() || is_finite())
    }

    fn compare(&mut self, region: &mut Region, expected: &Tensor, scope: &Scope) {
        let forms = region.sources.iter().filter_map(|name| match scope.get(name)? {
            Value::Stored(_) => None,
            value => value.form().filter(|form| form.0.is_float()),
        });
        let shown =
            |(dtype, shape): (_, Vec<_>)| format!("{} {dtype}", dftops_runtime::ShapeText(&shape));
        let (name, from) = (region.output, &forms.map(shown).collect::<Vec<_>>().join(" and "));
        let run = format!("{from} to {expected}");
        if region.runs.contains(&run) {
            region.is_fixed = true;
            return;
        }
        let got = match self.run(&region.nodes, &region.sources, scope) {
            Ok(mut outputs) => outputs.remove(0),
            Err(error) => {
                (self.notify)(Event::OnlyOriginalRuns { name, from, error: &error });
                region.first_error.get_or_insert(error);
                return;
            }
        };
        match where_finite(got, expected) {
            Ok(Some([got, expected])) => {
                (self.notify)(Event::Compared { name, from, got: &got, expected: &expected });
                region.runs.push(run);
            }
            Ok(None) => {}
            Err(error) => region.first_error = Some(error),
        }
    }

    fn run(
        &self,
        nodes: &[&NodeProto],
        reads: &[&str],
        scope: &Scope,
    ) -> Result<Vec<Tensor>, Error> {
        let mut program = import_nodes(nodes, self.context.opset, self.context.folder)?;
        for &name in reads {
            let tensor = match scope.get(name) {
                Some(Value::Computed(tensor)) => tensor.clone(),
                Some(Value::Stored(proto)) => tensor_of(proto, self.context.folder)?,
                Some(Value::MadeUp(dtype, shape)) if self.may_fill(shape) => {
                    self.sizes.noise(name, *dtype, shape)?
                }
                _ => return Err(Error::NoValue(name.into())),
            };
            program.constant(name, tensor);
        }
        Ok(Vm::new(&program, &Device::cpu()?)?.run(&Named::new())?)
    }

    fn may_fill(&self, shape: &[usize]) -> bool {
        let count = shape.iter().fold(1, |all: usize, &len| all.saturating_mul(len));
        self.runs_layers || count <= MAX_LATE_ELEMENTS
    }
}

/// A node's position, and the values that it and its region read.
type Needed<'a> = (usize, Vec<&'a str>);

/// The nodes that the open regions need, in order, and where each value is read last.
fn needed_nodes<'a>(regions: &Regions<'a>) -> (Vec<Needed<'a>>, HashMap<&'a str, usize>) {
    let (mut needed, mut last_reads) = (Vec::new(), HashMap::new());
    for (position, node) in regions.original.node.iter().enumerate().rev() {
        if regions.is_open_at(position)
            || node.output.iter().any(|it| last_reads.contains_key(&it[..]))
        {
            let mut reads = node.reads();
            reads.extend(regions.ending_at.get(&position).iter().flat_map(|it| &it.sources));
            for &name in &reads {
                last_reads.entry(name).or_insert(position);
            }
            needed.push((position, reads));
        }
    }
    needed.reverse();
    (needed, last_reads)
}

/// Both with zeros where the original has no number, as at a sample that no window covers. `None` if
/// that leaves nothing to compare.
fn where_finite(got: Tensor, expected: &Tensor) -> Result<Option<[Tensor; 2]>, Error> {
    if (got.shape(), got.dtype()) != (expected.shape(), expected.dtype()) {
        return Ok(Some([got, expected.clone()]));
    }
    if !expected.values()?.any(|value| value.is_finite() && value != 0.0) {
        return Ok(None);
    }
    let masked = |tensor: &Tensor| {
        let pairs = tensor.values()?.zip(expected.values()?);
        let values = pairs.map(|(value, wanted)| if wanted.is_finite() { value } else { 0.0 });
        Tensor::from_values(tensor.dtype(), tensor.shape(), values)
    };
    Ok(Some([masked(&got)?, masked(expected)?]))
}
