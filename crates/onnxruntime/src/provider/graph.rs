//! The host's graph, copied into the form that the recogniser reads.

use std::collections::HashSet;
use std::ptr;

use dftops_onnx::proto::{
    AttributeProto, DimensionProto, GraphProto, NodeProto, OperatorSetProto, TensorProto,
    TensorShapeProto, TensorTypeProto, TypeProto, ValueInfoProto, standard_opset,
};
use ort_sys::{OrtGraph, OrtNode, OrtOpAttr, OrtOpAttrType, OrtValue, OrtValueInfo};

use crate::host::{Api, HostAttribute, Result, Tensor, TensorInfo, ask, call, function, text};

/// The recogniser needs the values of some large constants: windows, filters, zeros and indices.
/// Those that other operators read are a model's weights, and are not copied.
fn max_copied_elements(reader: &NodeProto) -> i64 {
    match reader.op_type() {
        "Concat" | "Div" | "Mul" | "STFT" | "ScatterND" | "Slice" => 1 << 24,
        _ => 1 << 12,
    }
}

pub struct Graph {
    pub proto: GraphProto,
    pub opset: i64,
    /// In the order of `proto.node`.
    pub nodes: Vec<*const OrtNode>,
}

/// An array of pointers, from the function that counts them and the one that writes them.
macro_rules! list {
    ($api:expr, $owner:expr, $count:ident, $fill:ident) => {{
        let mut items = vec![ptr::null(); ask!($api, $count($owner))?];
        if !items.is_empty() {
            call!($api, $fill($owner, items.as_mut_ptr(), items.len()))?;
        }
        items
    }};
}

/// Each method is unsafe for one reason: its pointer must be valid.
#[derive(Clone, Copy)]
pub struct Reader(pub Api);

impl Reader {
    /// `None` if no node is wanted, which is judged without its attributes.
    pub unsafe fn graph(
        self,
        graph: *const OrtGraph,
        is_wanted: fn(&NodeProto) -> bool,
    ) -> Result<Option<Graph>> {
        let Self(api) = self;
        // SAFETY: the graph owns all that is reached from it.
        unsafe {
            let nodes = list!(api, graph, Graph_GetNumNodes, Graph_GetNodes);
            let mut proto = GraphProto::default();
            for &node in &nodes {
                proto.node.push(self.signature(node)?);
            }
            if !proto.node.iter().any(is_wanted) {
                return Ok(None);
            }
            let mut seen = HashSet::new();
            for (position, &node) in nodes.iter().enumerate() {
                for attribute in list!(api, node, Node_GetNumAttributes, Node_GetAttributes) {
                    proto.node[position].attribute.push(self.attribute(attribute)?);
                }
                let max_elements = max_copied_elements(&proto.node[position]);
                for input in list!(api, node, Node_GetNumInputs, Node_GetInputs) {
                    if !input.is_null() && seen.insert(input) {
                        self.add_source(&mut proto, input, max_elements)?;
                    }
                }
                for output in list!(api, node, Node_GetNumOutputs, Node_GetOutputs) {
                    if !output.is_null() && seen.insert(output) {
                        proto.value_info.push(self.declaration(output)?);
                    }
                }
                // What a subgraph reads must stay, just as an output must.
                for read in list!(api, node, Node_GetNumImplicitInputs, Node_GetImplicitInputs) {
                    proto.output.push(self.declaration(read)?);
                }
            }
            for output in list!(api, graph, Graph_GetNumOutputs, Graph_GetOutputs) {
                proto.output.push(self.declaration(output)?);
            }
            Ok(Some(Graph { proto, opset: self.opset(graph)?.unwrap_or_default(), nodes }))
        }
    }

    /// The node without its attributes.
    pub unsafe fn signature(self, node: *const OrtNode) -> Result<NodeProto> {
        let Self(api) = self;
        // SAFETY: the node's graph owns all that is reached from it.
        unsafe {
            let names = |values: Vec<_>| -> Result<_> {
                values.into_iter().map(|value| self.name(value)).collect()
            };
            Ok(NodeProto {
                name: Some(text(ask!(api, Node_GetName(node))?)),
                op_type: Some(text(ask!(api, Node_GetOperatorType(node))?)),
                domain: Some(text(ask!(api, Node_GetDomain(node))?)),
                input: names(list!(api, node, Node_GetNumInputs, Node_GetInputs))?,
                output: names(list!(api, node, Node_GetNumOutputs, Node_GetOutputs))?,
                ..NodeProto::default()
            })
        }
    }

    unsafe fn opset(self, graph: *const OrtGraph) -> Result<Option<i64>> {
        // SAFETY: both arrays have room for the count.
        unsafe {
            let count = ask!(self.0, Graph_GetNumOperatorSets(graph))?;
            let (mut domains, mut versions) = (vec![ptr::null(); count], vec![0; count]);
            let places = (domains.as_mut_ptr(), versions.as_mut_ptr());
            call!(self.0, Graph_GetOperatorSets(graph, places.0, places.1, count))?;
            let imports = domains.into_iter().zip(versions).map(|(domain, version)| {
                let (domain, version) = (Some(text(domain)), Some(version));
                OperatorSetProto { domain, version, ..OperatorSetProto::default() }
            });
            Ok(standard_opset(&Vec::from_iter(imports)))
        }
    }

    /// One of a kind that no transform's chain has keeps only its name.
    unsafe fn attribute(self, attribute: *const OrtOpAttr) -> Result<AttributeProto> {
        let (Self(api), mut kind) = (self, 0_i32);
        // SAFETY: the tensor is ours to release, and is copied first.
        unsafe {
            let name = text(ask!(api, OpAttr_GetName(attribute))?);
            let is_known = call!(api, OpAttr_GetType(attribute, (&raw mut kind).cast())).is_ok();
            if is_known && kind == OrtOpAttrType::ORT_OP_ATTR_TENSOR as i32 {
                let value = ask!(api, OpAttr_GetTensorAttributeAsOrtValue(attribute))?;
                let tensor = self.constant(&name, value);
                function!(api, ReleaseValue)(value);
                return Ok(AttributeProto::of_tensor(&name, tensor?));
            }
            Ok(match HostAttribute::new(api, attribute).value() {
                Some(value) => AttributeProto::of(&name, value),
                None => AttributeProto { name: Some(name), ..AttributeProto::default() },
            })
        }
    }

    /// Declares a value that no node of this graph makes.
    unsafe fn add_source(
        self,
        graph: &mut GraphProto,
        value: *const OrtValueInfo,
        max_elements: i64,
    ) -> Result<()> {
        let Self(api) = self;
        // SAFETY: the graph owns an initializer's value.
        unsafe {
            let mut declared = self.declaration(value)?;
            let shape = declared.value_type.as_mut().and_then(|each| each.tensor_type.as_mut());
            let dims = shape.and_then(|each| each.shape.as_mut()).map(|shape| &mut shape.dim);
            if ask!(api, ValueInfo_IsConstantInitializer(value))? {
                let lens = dims.into_iter().flatten().map(|dim| dim.dim_value());
                if lens.fold(1, i64::saturating_mul) <= max_elements {
                    let data: *const OrtValue = ask!(api, ValueInfo_GetInitializerValue(value))?;
                    if !data.is_null() {
                        graph.initializer.push(self.constant(declared.name(), data)?);
                        return Ok(());
                    }
                }
            } else if ask!(api, ValueInfo_IsFromOuterScope(value))? {
                // The host checks the shapes of a model's inputs. This one is only an exporter's word.
                dims.into_iter().flatten().for_each(|dim| *dim = DimensionProto::default());
            }
            graph.input.push(declared);
            Ok(())
        }
    }

    unsafe fn constant(self, name: &str, value: *const OrtValue) -> Result<TensorProto> {
        // SAFETY: before nodes are assigned, every constant is in the CPU's memory.
        let Tensor { element, shape, bytes } = unsafe { Tensor::read(self.0, value)? };
        Ok(TensorProto {
            name: Some(name.into()),
            data_type: Some(element.0),
            dims: shape.into_iter().map(|len| len as i64).collect(),
            raw_data: Some(bytes.to_vec().into()),
            ..TensorProto::default()
        })
    }

    unsafe fn declaration(self, value: *const OrtValueInfo) -> Result<ValueInfoProto> {
        let Self(api) = self;
        // SAFETY: the value owns its type. Both questions give null where there is no answer.
        unsafe {
            let mut declared = ValueInfoProto::default();
            declared.set_name(self.name(value)?);
            let kind: *const _ = ask!(api, GetValueInfoTypeInfo(value)).unwrap_or_default();
            let info = if kind.is_null() {
                ptr::null()
            } else {
                ask!(api, CastTypeInfoToTensorInfo(kind))?
            };
            if !info.is_null() {
                let TensorInfo { element, dims } = TensorInfo::read(api, info)?;
                let shape = function!(api, TensorTypeAndShape_HasShape)(info)
                    .then(|| TensorShapeProto { dim: dims, ..TensorShapeProto::default() });
                let tensor = TensorTypeProto {
                    elem_type: Some(element.0),
                    shape: shape.into(),
                    ..TensorTypeProto::default()
                };
                let kind = TypeProto { tensor_type: Some(tensor).into(), ..TypeProto::default() };
                declared.value_type = Some(kind).into();
            }
            Ok(declared)
        }
    }

    /// Empty for an input or output that is left out.
    unsafe fn name(self, value: *const OrtValueInfo) -> Result<String> {
        if value.is_null() {
            return Ok(String::new());
        }
        // SAFETY: the value owns its name.
        unsafe { Ok(text(ask!(self.0, GetValueInfoName(value))?)) }
    }
}
