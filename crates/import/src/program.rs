//! Turns a model's graph into a program.

use std::collections::BTreeMap;
use std::path::Path;

use dftops_core::operator::Operator;
use dftops_core::operator::standard::Dft;
use dftops_files::Folder;
use dftops_runtime::onnx_ops::{self, Attribute, Attributes, ONNX_DOMAIN, onnx_dtype};
use dftops_runtime::{Input, Len, Program, Step, Tensor};

use crate::{Error, tensor_of};
use dftops_onnx::proto::{self, DimensionProto, ModelProto, NodeProto, ValueInfoProto};
use dftops_onnx::rewrite::{Setting, Target, rewrite};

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
    import(&model, folder)
}

/// The model node for node, as it is written. Declared output shapes and `value_info` are not read:
/// exporters get them wrong.
fn import(model: &ModelProto, folder: Option<&Folder>) -> Result<Program, Error> {
    let (graph, opset) = (&*model.graph, proto::standard_opset(&model.opset_import));
    check_operators(&graph.node)?;

    let mut importer =
        Importer { program: Program::new(), opset: opset.unwrap_or(i64::MAX), folder };
    for value in &graph.input {
        let subject = || format!("input {:?}", value.name());
        importer.program.inputs.push(input(value).map_err(|error| error.within(subject()))?);
    }
    for proto in &graph.initializer {
        let subject = || format!("initializer {:?}", proto.name());
        let tensor = tensor_of(proto, folder).map_err(|error| error.within(subject()))?;
        importer.program.constant(proto.name(), tensor);
    }
    for (position, node) in graph.node.iter().enumerate() {
        let label = node.label(position);
        importer.add(node, &label).map_err(|error| error.within(label))?;
    }
    importer.program.outputs = graph.output.iter().map(|value| value.name().into()).collect();
    Ok(importer.program)
}

/// A program of these steps alone, whose outputs are those of the last.
pub(crate) fn import_nodes(
    nodes: &[&NodeProto],
    opset: i64,
    folder: Option<&Folder>,
) -> Result<Program, Error> {
    check_operators(nodes.iter().copied())?;
    let mut importer = Importer { program: Program::new(), opset, folder };
    for (position, node) in nodes.iter().enumerate() {
        importer.add(node, &node.label(position))?;
    }
    let outputs = nodes.last().into_iter().flat_map(|last| &last.output);
    importer.program.outputs = outputs.filter(|name| !name.is_empty()).cloned().collect();
    Ok(importer.program)
}

fn function_name(node: &NodeProto) -> String {
    let standard = node.standard_op().map(|_| ONNX_DOMAIN);
    let domain = standard.or(node.operator().map(Operator::domain)).unwrap_or(node.domain());
    format!("{domain}.{}", node.op_type())
}

/// Names every operator that we lack, each with its first node. A model cannot call the other
/// functions of the registry.
fn check_operators<'a>(nodes: impl IntoIterator<Item = &'a NodeProto>) -> Result<(), Error> {
    let mut unknown = BTreeMap::new();
    for (position, node) in nodes.into_iter().enumerate() {
        let is_known = match node.standard_op() {
            Some(name) => name == "Constant" || onnx_ops::exists(&function_name(node)),
            None => node.is_supplied(),
        };
        if !is_known {
            let separator = if node.domain().is_empty() { "" } else { "::" };
            let name = [node.domain(), separator, node.op_type()].concat();
            unknown.entry(name).or_insert_with(|| match node.name() {
                "" => position.to_string(),
                name => format!("{name:?}"),
            });
        }
    }
    let each = unknown.iter().map(|(name, node)| format!("{} (node {node})", name.escape_debug()));
    if unknown.is_empty() { Ok(()) } else { Err(Error::UnknownOperators(each.collect())) }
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
}

impl Importer<'_> {
    fn add(&mut self, node: &NodeProto, label: &str) -> Result<(), Error> {
        let mut inputs = node.input.clone();
        let attributes = match (node.standard_op(), node.supplied()) {
            (Some("Constant"), _) => return self.add_constant(node),
            (Some("ConstantOfShape"), _) => {
                if let Some(value) = node.find("value") {
                    // No name of ONNX's own holds a NUL.
                    inputs.push(format!("\0value {}", self.program.steps.len()));
                    let value = tensor_of(&value.t, self.folder)?;
                    self.program.constant(&inputs[inputs.len() - 1], value);
                }
                Attributes::default()
            }
            (_, Some(supplied)) => {
                let attributes = supplied?.attributes().into_iter();
                Attributes(attributes.map(|(name, value)| (name.into(), value)).collect())
            }
            _ => self.standard_attributes(node)?,
        };
        let (label, function, outputs) = (label.into(), function_name(node), node.output.clone());
        self.program.steps.push(Step { label, function, inputs, outputs, attributes });
        Ok(())
    }

    /// The runtime's defaults are the newest version's, so those of an older one are written out.
    fn standard_attributes(&self, node: &NodeProto) -> Result<Attributes, Error> {
        let older: &[_] = match node.op_type() {
            "DFT" => &[("axis", Dft::default_axis(self.opset))],
            "Softmax" | "LogSoftmax" if self.opset < 13 => &[("axis", 1), ("to_last_axis", 1)],
            _ => &[],
        };
        let older = older.iter().map(|&(name, value)| Ok((name.into(), Attribute::Int(value))));
        let given = node.attribute.iter().map(|each| match each.value() {
            Some(value) => Ok((each.name().into(), value)),
            None => Err(proto::Error::AttributeKind(each.name().into())),
        });
        Ok(Attributes(older.chain(given).collect::<Result<_, _>>()?))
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
