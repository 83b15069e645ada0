//! Turns a model's graph into a program.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use dftops_files::Folder;
use dftops_runtime::onnx_ops::{Attribute, Attributes, onnx_dtype};
use dftops_runtime::{Block, Input, Len, MAX_NESTING, Program, Step, Tensor};

use crate::operators::{check_operators, function_name};
use crate::{Error, older, tensor_of};
use dftops_onnx::proto::{
    self, AttributeProto, DimensionProto, GraphProto, ModelProto, NodeProto, ValueInfoProto,
};
use dftops_onnx::rewrite::{Setting, Target, inline, rewrite};

/// Reads a model, with the chains around its transforms fused. Its external data is sought in `folder`, and nowhere else.
pub fn read_program(bytes: &[u8], folder: Option<&Path>) -> Result<Program, Error> {
    program_of(bytes.into(), folder.map(Folder::new).as_ref())
}

/// As [`read_program`], for a caller that knows the model's own file.
pub fn program_of(bytes: Vec<u8>, folder: Option<&Folder>) -> Result<Program, Error> {
    program_of_model(ModelProto::parse(bytes)?, folder)
}

/// As [`program_of`], for a model that is already parsed.
pub fn program_of_model(mut model: ModelProto, folder: Option<&Folder>) -> Result<Program, Error> {
    rewrite(&mut model, Target::OnnxRuntime, &Setting::of(folder))?;
    // The rewriter leaves the functions that hold no transform.
    inline(&mut model, |_| true)?;
    import(&model, folder)
}

/// The model node for node, as it is written. Declared output shapes and `value_info` are not read:
/// exporters get them wrong.
fn import(model: &ModelProto, folder: Option<&Folder>) -> Result<Program, Error> {
    let (graph, opset) = (&*model.graph, proto::standard_opset(&model.opset_import));
    check_operators(&graph.node)?;
    let mut importer = Importer::new(opset.unwrap_or(i64::MAX), folder);
    // Before IR version 4, every initializer had to be listed as an input, but none could be fed.
    let weights = graph.initializer.iter().filter(|_| model.ir_version() < 4);
    let weights: BTreeSet<_> = weights.map(|tensor| tensor.name()).collect();
    for value in graph.input.iter().filter(|value| !weights.contains(value.name())) {
        let subject = || format!("input {:?}", value.name());
        importer.program.inputs.push(input(value).map_err(|error| error.within(subject()))?);
    }
    importer.with_graph(graph)
}

/// A program of these steps alone, whose outputs are those of the last.
pub(crate) fn import_nodes(
    nodes: &[&NodeProto],
    opset: i64,
    folder: Option<&Folder>,
) -> Result<Program, Error> {
    check_operators(nodes.iter().copied())?;
    let mut importer = Importer::new(opset, folder);
    for (position, node) in nodes.iter().enumerate() {
        importer.add(node, &node.label(position))?;
    }
    let outputs = nodes.last().into_iter().flat_map(|last| &last.output);
    importer.program.outputs = outputs.filter(|name| !name.is_empty()).cloned().collect();
    Ok(importer.program)
}

pub(crate) fn input(value: &ValueInfoProto) -> Result<Input, Error> {
    let declared = &value.value_type.tensor_type;
    let len = |dim: &DimensionProto| {
        dim.dim_value.and_then(|len| len.try_into().ok()).map_or(Len::Free, Len::Fixed)
    };
    Ok(Input {
        name: value.name().into(),
        dtype: onnx_dtype(declared.elem_type().into())?,
        shape: declared.shape.as_ref().map(|shape| shape.dim.iter().map(len).collect()),
    })
}

struct Importer<'a> {
    program: Program,
    opset: i64,
    folder: Option<&'a Folder>,
    /// How many graphs lie around this one.
    depth: usize,
}

impl<'a> Importer<'a> {
    fn new(opset: i64, folder: Option<&'a Folder>) -> Self {
        Self { program: Program::new(), opset, folder, depth: 0 }
    }

    /// The program, with all of `graph` but its inputs.
    fn with_graph(mut self, graph: &GraphProto) -> Result<Program, Error> {
        for proto in &graph.initializer {
            let subject = || format!("initializer {:?}", proto.name());
            let tensor = tensor_of(proto, self.folder).map_err(|error| error.within(subject()))?;
            self.program.constant(proto.name(), tensor);
        }
        for (position, node) in graph.node.iter().enumerate() {
            let label = node.label(position);
            self.add(node, &label).map_err(|error| error.within(label))?;
        }
        self.program.outputs = graph.output.iter().map(|value| value.name().into()).collect();
        Ok(self.program)
    }

    fn block(&self, graph: &GraphProto) -> Result<Block, Error> {
        if self.depth == MAX_NESTING {
            return Err(dftops_runtime::Error::TooDeep.into());
        }
        let inner = Self { program: Program::new(), depth: self.depth + 1, ..*self };
        let program = inner.with_graph(graph)?;
        // Old files list their initializers among the inputs.
        let names = graph.input.iter().map(|value| value.name().to_owned());
        let parameters = names.filter(|name| !program.constants.contains_key(name)).collect();
        Ok(Block::new(parameters, program, graph.output.iter().map(|it| input(it).ok()).collect()))
    }

    /// Adds an attribute's tensor as a constant, and names it. No name of ONNX's own holds a NUL.
    fn hidden_constant(&mut self, tensor: Tensor) -> String {
        let name = format!("\0value {}", self.program.steps.len());
        self.program.constant(&name, tensor);
        name
    }

    fn add(&mut self, node: &NodeProto, label: &str) -> Result<(), Error> {
        if node.standard_op() == Some("Constant") {
            return self.add_constant(node);
        }
        let mut step = Step {
            label: label.into(),
            function: function_name(node),
            inputs: node.input.clone(),
            outputs: node.output.clone(),
            attributes: Attributes::default(),
            blocks: BTreeMap::new(),
        };
        if let Some(supplied) = node.supplied() {
            let attributes = supplied?.attributes().into_iter();
            step.attributes.0.extend(attributes.map(|(name, value)| (name.into(), value)));
        } else {
            for attribute in &node.attribute {
                self.add_attribute(&mut step, node.op_type(), attribute)?;
            }
            older::bring_up_to_date(&mut step, node.op_type(), self.opset)?;
        }
        self.program.steps.push(step);
        Ok(())
    }

    fn add_attribute(
        &mut self,
        step: &mut Step,
        op: &str,
        given: &AttributeProto,
    ) -> Result<(), Error> {
        let listed = |items: Vec<String>| Some(Attribute::Text(items.join(",")));
        let value = match (op, given.name(), given.g.as_ref()) {
            (_, name, Some(graph)) => {
                let block = self.block(graph).map_err(|error| error.within(format!("{name:?}")))?;
                step.blocks.insert(name.into(), block);
                return Ok(());
            }
            ("ConstantOfShape", "value", _) => {
                step.inputs.push(self.hidden_constant(tensor_of(&given.t, self.folder)?));
                return Ok(());
            }
            ("Upsample", "scales", _) => {
                let scales = Tensor::from_slice(&given.floats, &[given.floats.len()])?;
                step.inputs.push(self.hidden_constant(scales));
                return Ok(());
            }
            (_, "activations", _) => {
                listed(given.strings.iter().map(|it| String::from_utf8_lossy(it).into()).collect())
            }
            (_, "activation_alpha" | "activation_beta", _) => {
                listed(given.floats.iter().map(f32::to_string).collect())
            }
            _ => given.value(),
        };
        let value = value.ok_or_else(|| proto::Error::AttributeKind(given.name().into()))?;
        step.attributes.0.insert(given.name().into(), value);
        Ok(())
    }

    fn add_constant(&mut self, node: &NodeProto) -> Result<(), Error> {
        let ([value], [output]) = (&node.attribute[..], &node.output[..]) else {
            return Err(Error::Constant);
        };
        let tensor = match value.name() {
            "value" => tensor_of(&value.t, self.folder)?,
            "value_int" => Tensor::from_slice(&[value.i()], &[])?,
            "value_ints" => Tensor::from_slice(&value.ints, &[value.ints.len()])?,
            "value_float" => Tensor::from_slice(&[value.f()], &[])?,
            "value_floats" => Tensor::from_slice(&value.floats, &[value.floats.len()])?,
            _ => return Err(Error::Constant),
        };
        self.program.constant(output, tensor);
        Ok(())
    }
}
