//! Values that the check cannot compute: the model's inputs, and the results of operators that the
//! runtime lacks. They get a plausible shape, and are filled with noise.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use dftops_runtime::onnx_ops::onnx_dtype;
use dftops_runtime::{DataType, ShapeText, Tensor};

use super::Given;
use crate::Error;
use dftops_onnx::facts::{Context, Facts};
use dftops_onnx::proto::{
    DimensionProto, GraphProto, NodeProto, TensorProto, Type, ValueInfoProto,
};

/// A tensor this small may hold axes, lengths or scales, on which the shapes after it depend.
const MAX_ARGUMENT_ELEMENTS: usize = 64;

#[derive(Clone)]
pub enum Value<'a> {
    Computed(Tensor),
    /// An initializer, which is read only if a node that runs needs it.
    Stored(&'a TensorProto),
    MadeUp(DataType, Vec<usize>),
}

impl Value<'_> {
    pub fn form(&self) -> Option<(DataType, Vec<usize>)> {
        match self {
            Self::Computed(tensor) => Some((tensor.dtype(), tensor.shape().into())),
            Self::Stored(proto) => Some((dtype_of(proto.element_type())?, proto.shape().ok()?)),
            Self::MadeUp(dtype, shape) => Some((*dtype, shape.clone())),
        }
    }
}

/// The choices of one attempt.
pub struct Sizes<'a> {
    pub given: &'a Given,
    attempt: usize,
    free_len: usize,
    /// Axes of one name have one length.
    named: HashMap<&'a str, usize>,
}

impl<'a> Sizes<'a> {
    pub fn new(graph: &'a GraphProto, given: &'a Given, attempt: usize, free_len: usize) -> Self {
        let mut sizes = Self { given, attempt, free_len, named: HashMap::new() };
        for input in &graph.input {
            let tensor = given.inputs.get(input.name()).map(Tensor::shape);
            let shape = tensor.or(given.shapes.get(input.name()).map(Vec::as_slice));
            shape.into_iter().for_each(|shape| sizes.learn(input, shape));
        }
        for input in &graph.input {
            if let [batch, _, ..] = &input.value_type.tensor_type.shape.dim[..]
                && let Some(name) = &batch.dim_param
            {
                let len = sizes.batch_len();
                sizes.named.entry(name).or_insert(len);
            }
        }
        sizes
    }

    /// Notes the lengths of the axes that a declaration names.
    pub fn learn(&mut self, info: &'a ValueInfoProto, shape: &[usize]) {
        for (dim, &len) in info.value_type.tensor_type.shape.dim.iter().zip(shape) {
            if let Some(name) = &dim.dim_param {
                self.named.entry(name).or_insert(len);
            }
        }
    }

    fn batch_len(&self) -> usize {
        2 + self.attempt % 2
    }

    fn len_of(&self, dim: &DimensionProto) -> Option<usize> {
        let fixed = dim.dim_value.and_then(|len| len.try_into().ok());
        fixed.or_else(|| self.named.get(dim.dim_param()).copied())
    }

    /// The inputs that have no default, each with its shape and type.
    pub fn shown_inputs(&self, graph: &'a GraphProto) -> Vec<(&'a str, String)> {
        let shown = super::required_inputs(graph).filter_map(|input| {
            let (dtype, shape) = self.input(graph, input, None)?.form()?;
            let origin =
                if self.given.inputs.contains_key(input.name()) { "" } else { " (seeded)" };
            Some((input.name(), format!("{} {dtype}{origin}", ShapeText(&shape))))
        });
        shown.collect()
    }

    /// For an input of `graph`. In a loop's body, `like` is the value that it starts from.
    pub fn input(
        &self,
        graph: &GraphProto,
        info: &ValueInfoProto,
        like: Option<&Value>,
    ) -> Option<Value<'a>> {
        if let Some(tensor) = self.given.inputs.get(info.name()) {
            return Some(Value::Computed(tensor.clone()));
        }
        let (declared, like) = (&info.value_type.tensor_type, like.and_then(Value::form));
        let dtype = dtype_of(Type(declared.elem_type())).or(like.as_ref().map(|like| like.0))?;
        let lens = match (declared.shape.as_ref(), like) {
            (Some(shape), like) => {
                let like = like.map(|like| like.1).filter(|like| like.len() == shape.dim.len());
                let len = |(axis, dim)| self.len_of(dim).or(like.as_ref().map(|like| like[axis]));
                Some(shape.dim.iter().enumerate().map(len).collect())
            }
            (None, like) => like.map(|like| like.1.into_iter().map(Some).collect()),
        };
        Some(Value::MadeUp(dtype, self.shape(graph, info.name(), lens)))
    }

    /// For the outputs of a node that does not run. Their shapes come from the rule for its operator,
    /// then from what the model declares, and are else guessed.
    pub fn outputs(
        &self,
        (graph, declared): (&GraphProto, &HashMap<&str, &ValueInfoProto>),
        node: &NodeProto,
        inputs: &[(&str, Value)],
        context: Context,
    ) -> Vec<Option<Value<'a>>> {
        let alone = graph_of(node, inputs, context);
        let facts = Facts::new(&alone, context, None);
        let mut forms = inputs.iter().filter_map(|(_, value)| value.form());
        let first_float = forms.find(|form| form.0.is_float());
        let made_up = |name: &String| {
            let said = declared.get(&name[..]).map(|info| &info.value_type.tensor_type);
            let element = facts.element_type(name).or(said.and_then(|it| it.elem_type).map(Type));
            let guess = first_float.as_ref().map_or(DataType::F32, |form| form.0);
            let dtype = element.map_or(Some(guess), dtype_of)?;
            let said = said.and_then(|it| it.shape.as_ref()).map(|shape| &shape.dim[..]);
            let said: Option<Vec<_>> =
                said.map(|dims| dims.iter().map(|it| self.len_of(it)).collect());
            let lens = match facts.dims(name) {
                // The input is too short for this node.
                Some(dims) if dims.iter().any(|len| len.known().is_some_and(|len| len < 0)) => {
                    return None;
                }
                Some(dims) => {
                    let said = said.filter(|said| said.len() == dims.len()).unwrap_or_default();
                    let of_axis =
                        |axis: usize| dims[axis].size().or(*said.get(axis).unwrap_or(&None));
                    Some((0..dims.len()).map(of_axis).collect())
                }
                None => said.or_else(|| {
                    let like = first_float.as_ref().filter(|_| self.attempt < super::FULL_ATTEMPTS);
                    Some(like?.1.iter().copied().map(Some).collect())
                }),
            };
            Some(Value::MadeUp(dtype, self.shape(graph, name, lens)))
        };
        node.output.iter().map(made_up).collect()
    }

    /// Fills in the lengths that are not known, or a whole shape whose rank is not.
    fn shape(
        &self,
        graph: &GraphProto,
        name: &str,
        lens: Option<Vec<Option<usize>>>,
    ) -> Vec<usize> {
        if let Some(given) = self.given.shapes.get(name) {
            return given.clone();
        }
        // Signals, spectra and images take turns.
        let mut lens = lens.unwrap_or_else(|| vec![None; [3, 2, 4, 3, 5][self.attempt % 5]]);
        let rank = lens.len();
        if let Some(last @ None) = lens.last_mut() {
            *last = graph.node.iter().find_map(|reader| parts_needed(reader, name, rank));
        }
        let free = |axis| if axis == 0 && rank > 1 { self.batch_len() } else { self.free_len };
        lens.iter().enumerate().map(|(axis, len)| len.unwrap_or(free(axis))).collect()
    }

    /// Integers may be lengths, for which 0 is of no use, or axes and indices, which must be small.
    pub fn noise(&self, name: &str, dtype: DataType, shape: &[usize]) -> Result<Tensor, Error> {
        if !dtype.is_float() {
            let value = if self.attempt.is_multiple_of(2) { self.free_len } else { 1 };
            return Ok(Tensor::from_values(dtype, shape, std::iter::repeat(value as f64))?);
        }
        let mut seed = DefaultHasher::new();
        name.hash(&mut seed);
        Ok(Tensor::seeded(dtype, shape, seed.finish())?)
    }
}

/// The last length that a transform needs of its input: 1 for a real one, 2 for a complex one.
fn parts_needed(reader: &NodeProto, name: &str, rank: usize) -> Option<usize> {
    let is_set = |flag| reader.int(flag).is_some_and(|value| value != 0);
    match reader.op_type() {
        _ if reader.input_at(0) != Some(name) => None,
        "DFT" if is_set("onesided") && !is_set("inverse") => Some(1),
        "STFT" => (rank > 2).then_some(1),
        "Fft" => (!is_set("real_input")).then_some(2),
        "DFT" | "Irfft" | "Istft" | "ComplexMul" | "ComplexMulConj" => Some(2),
        _ => None,
    }
}

/// The node by itself, with its inputs' shapes, and the values of its small arguments.
fn graph_of(node: &NodeProto, inputs: &[(&str, Value)], context: Context) -> GraphProto {
    let mut graph = GraphProto { node: vec![node.clone()], ..GraphProto::default() };
    for (name, value) in inputs {
        let Some((dtype, shape)) = value.form() else { continue };
        let element = Type::named(dtype.name()).map(|element| element.0);
        let dims = shape.iter().map(|&len| len as i64);
        let bytes = match value {
            _ if shape.iter().fold(1, |all, len| len.saturating_mul(all))
                > MAX_ARGUMENT_ELEMENTS =>
            {
                None
            }
            Value::Computed(tensor) => tensor.to_bytes().ok(),
            Value::Stored(proto) => proto.bytes(context.folder).ok().map(Vec::from),
            Value::MadeUp(..) => None,
        };
        let (name, dims) = (Some((*name).to_owned()), dims.collect());
        let tensor = TensorProto {
            name,
            dims,
            data_type: element,
            raw_data: bytes.map(Into::into),
            ..Default::default()
        };
        match tensor.raw_data {
            Some(_) => graph.initializer.push(tensor),
            None => graph.input.push(tensor.declaration()),
        }
    }
    graph
}

fn dtype_of(element: Type) -> Option<DataType> {
    onnx_dtype(element.0.into()).ok()
}
