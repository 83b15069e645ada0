//! A node's inputs, attributes and subgraphs.

use dftops_core::operator::{
    Attribute, CONTRIB_DOMAIN, DOMAIN, LENGTHS_IN_SHAPE_ATTRIBUTE, Node, Operator,
};

use super::{AttributeProto, Error, GraphProto, NodeProto, TensorProto, is_standard};

// AttributeProto.AttributeType
const FLOAT: i32 = 1;
const INT: i32 = 2;
const STRING: i32 = 3;
const TENSOR: i32 = 4;
const INTS: i32 = 7;

impl NodeProto {
    /// The operator's name, if it is one of ONNX's own.
    pub fn standard_op(&self) -> Option<&str> {
        is_standard(self.domain()).then(|| self.op_type())
    }

    pub fn is_standard_transform(&self) -> bool {
        matches!(self.standard_op(), Some("DFT" | "STFT"))
    }

    /// Whether it is a `ScatterND` that adds its updates.
    pub(crate) fn is_adding_scatter(&self) -> bool {
        self.standard_op() == Some("ScatterND") && self.text("reduction") == Some("add")
    }

    /// `None` for one that is left out.
    pub fn input_at(&self, position: usize) -> Option<&str> {
        self.input.get(position).map(String::as_str).filter(|name| !name.is_empty())
    }

    pub fn find(&self, name: &str) -> Option<&AttributeProto> {
        self.attribute.iter().find(|attribute| attribute.name() == name)
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        self.find(name).map(AttributeProto::i)
    }

    pub fn ints(&self, name: &str) -> Option<&[i64]> {
        self.find(name).map(|attribute| &attribute.ints[..])
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.find(name).map(|attribute| str::from_utf8(attribute.s()).unwrap_or_default())
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = &GraphProto> {
        self.attribute.iter().flat_map(|each| each.g.as_ref().into_iter().chain(&each.graphs))
    }

    pub fn subgraphs_mut(&mut self) -> impl Iterator<Item = &mut GraphProto> {
        let attributes = self.attribute.iter_mut();
        attributes.flat_map(|each| each.g.as_mut().into_iter().chain(&mut each.graphs))
    }

    /// How messages name the node at `position` in its graph.
    pub fn label(&self, position: usize) -> String {
        match self.name() {
            "" => format!("{} node {position}", self.op_type().escape_debug()),
            name => format!("{} node {name:?}", self.op_type().escape_debug()),
        }
    }

    /// Its operator, if dftops supplies that. Our own domain has the contrib operators too.
    pub fn operator(&self) -> Option<Operator> {
        let find = |domain| Operator::find(domain, self.op_type());
        find(self.domain()).or_else(|| find(CONTRIB_DOMAIN).filter(|_| self.domain() == DOMAIN))
    }

    /// Whether dftops supplies its operator, whatever its attributes.
    pub fn is_supplied(&self) -> bool {
        self.operator().is_some()
    }

    /// Whether it takes its free lengths from the shape of its last input, and not from the values.
    pub fn has_lengths_in_shape(&self) -> bool {
        self.int(LENGTHS_IN_SHAPE_ATTRIBUTE) == Some(1)
    }

    /// Whether it is a standard transform, or one of our operators.
    pub fn is_spectral(&self) -> bool {
        self.is_standard_transform() || self.is_supplied()
    }

    /// The node as one of the operators that dftops supplies, if it is one.
    pub fn supplied(&self) -> Option<Result<Node, Error>> {
        let operator = self.operator()?;
        let attributes = self.attribute.iter().map(|attribute| {
            let value =
                attribute.value().ok_or_else(|| Error::AttributeKind(attribute.name().into()));
            Ok((attribute.name(), value?))
        });
        let attributes: Result<Vec<_>, Error> = attributes.collect();
        Some(attributes.and_then(|attributes| Ok(Node::new(operator, attributes)?)))
    }
}

impl AttributeProto {
    pub fn of(name: &str, value: Attribute) -> Self {
        let named = |kind| Self { name: Some(name.into()), kind: Some(kind), ..Self::default() };
        match value {
            Attribute::Int(value) => Self { i: Some(value), ..named(INT) },
            Attribute::Ints(ints) => Self { ints, ..named(INTS) },
            Attribute::Float(value) => Self { f: Some(value as f32), ..named(FLOAT) },
            Attribute::Text(text) => Self { s: Some(text.into_bytes().into()), ..named(STRING) },
        }
    }

    pub fn of_tensor(name: &str, tensor: TensorProto) -> Self {
        Self {
            name: Some(name.into()),
            kind: Some(TENSOR),
            t: Some(tensor).into(),
            ..Self::default()
        }
    }

    /// `None` for the kinds that a [`Attribute`] cannot hold, and for a function's parameter.
    pub fn value(&self) -> Option<Attribute> {
        match self
            .kind
            .or(self.has_i().then_some(INT))
            .filter(|_| self.ref_attr_name().is_empty())?
        {
            INT => Some(Attribute::Int(self.i())),
            INTS => Some(Attribute::Ints(self.ints.clone())),
            FLOAT => Some(Attribute::Float(self.f().into())),
            STRING => Some(Attribute::Text(String::from_utf8_lossy(self.s()).into())),
            _ => None,
        }
    }
}
