//! A plugin's attributes as TensorRT fields, and as the bytes that IPluginV2 stores.
//!
//! An engine stores the fields that a plugin is created from, after a format version, so one
//! parser serves both. IPluginV2 stores the same values in the same order, as little-endian `i32`.

use std::ffi::CString;
use std::{iter, ptr};

use dftops_core::operator::contrib::ATTRIBUTES;
use dftops_core::operator::{
    self, Attribute, AttributeKind, LENGTHS_IN_SHAPE_ATTRIBUTE, Node, Operator,
};

use crate::error::Error;
use crate::shim;
pub use crate::shim::{DftopsField, DftopsFields};

/// Every later release must read what this one stores: see `tests/plugin_host/test_formats.cpp`.
///
/// Format 2 has the fields of format 1, and may have `lengths_in_shape`. Its engines have a smaller
/// workspace, which a library of format 1 would overrun.
pub const FORMAT_VERSION: i32 = 2;
const VERSION_FIELD: &str = "format_version";

// PluginFieldType
const FLOAT32: i32 = 1;
const FLOAT64: i32 = 2;
const INT32: i32 = 5;
const CHAR: i32 = 6;
const INT64: i32 = 10;

/// All that a plugin is created from.
#[derive(Clone, Debug, PartialEq)]
pub struct Attributes {
    pub node: Node,
    /// Whether the last input gives free lengths by its shape. Otherwise a shape input gives any.
    pub lengths_in_shape: bool,
}

impl Attributes {
    fn new(operator: Operator, given: Vec<(&str, Attribute)>) -> Result<Self, operator::Error> {
        let name = LENGTHS_IN_SHAPE_ATTRIBUTE;
        let is_in_shape = match given.iter().rfind(|entry| entry.0 == name).map(|entry| &entry.1) {
            None | Some(Attribute::Int(0)) => false,
            Some(Attribute::Int(1)) => true,
            Some(got) => {
                return Err(operator::Error::Attribute {
                    name,
                    got: got.clone(),
                    needed: "0 or 1",
                });
            }
        };
        let node = Node::new(operator, given)?;
        Ok(Self { lengths_in_shape: is_in_shape && node.free_lengths() > 0, node })
    }

    pub fn named(&self) -> impl Iterator<Item = (&'static str, Attribute)> + use<> {
        let in_shape =
            self.lengths_in_shape.then_some((LENGTHS_IN_SHAPE_ATTRIBUTE, Attribute::Int(1)));
        self.node.attributes().into_iter().chain(in_shape)
    }
}

/// A `PluginFieldCollection`, with all that it points to.
pub struct FieldList {
    collection: DftopsFields,
    _fields: Vec<DftopsField>,
    _entries: Vec<(CString, Data)>,
}

/// What one field points to.
enum Data {
    Declared(AttributeKind),
    Narrow(Vec<i32>),
    Wide(Vec<i64>),
    Float(f32),
    /// With its NUL, as the ONNX parser gives it.
    Text(Vec<u8>),
}

impl FieldList {
    /// The fields that a creator asks the ONNX parser for.
    pub fn declared(operator: Operator) -> Self {
        let in_shape =
            operator.takes_lengths().then_some(&(LENGTHS_IN_SHAPE_ATTRIBUTE, AttributeKind::Int));
        let all = operator.attributes().iter().chain(in_shape);
        Self::new(all.map(|&(name, kind)| (name, Data::Declared(kind))))
    }

    pub fn saved(attributes: &Attributes) -> Self {
        let attributes = attributes.named().map(|(name, value)| (name, Data::of(value)));
        Self::new(iter::once((VERSION_FIELD, Data::Narrow(vec![FORMAT_VERSION]))).chain(attributes))
    }

    pub fn collection(&self) -> &DftopsFields {
        &self.collection
    }

    fn new(entries: impl Iterator<Item = (&'static str, Data)>) -> Self {
        let entries: Vec<_> = entries
            .map(|(name, data)| (CString::new(name).expect("a field's name has no NUL"), data))
            .collect();
        let fields: Vec<_> = entries.iter().map(|(name, data)| data.field(name)).collect();
        let collection = DftopsFields { count: fields.len() as i32, fields: fields.as_ptr() };
        Self { collection, _fields: fields, _entries: entries }
    }
}

impl Data {
    fn of(value: Attribute) -> Self {
        match value {
            Attribute::Int(one) => Self::of(Attribute::Ints(vec![one])),
            Attribute::Ints(wide) => {
                let narrow: Result<_, _> = wide.iter().map(|&value| value.try_into()).collect();
                narrow.map_or(Self::Wide(wide), Self::Narrow)
            }
            Attribute::Float(value) => Self::Float(value as f32),
            Attribute::Text(text) => Self::Text(text.bytes().chain([0]).collect()),
        }
    }

    fn field(&self, name: &CString) -> DftopsField {
        let (kind, data, length) = match self {
            Self::Declared(AttributeKind::Float) => (FLOAT32, ptr::null(), 1),
            Self::Declared(AttributeKind::Text) => (CHAR, ptr::null(), 1),
            Self::Declared(_) => (INT32, ptr::null(), 1),
            Self::Narrow(values) => (INT32, values.as_ptr().cast(), values.len()),
            Self::Wide(values) => (INT64, values.as_ptr().cast(), values.len()),
            Self::Float(value) => (FLOAT32, ptr::from_ref(value).cast(), 1),
            Self::Text(bytes) => (CHAR, bytes.as_ptr().cast(), bytes.len()),
        };
        DftopsField { name: name.as_ptr(), data, kind, length: length as i32 }
    }
}

/// Only `Rfft` and `Irfft` have an IPluginV2.
pub fn saved_bytes(node: &Node) -> Vec<u8> {
    let Node::Contrib(node) = node else { return Vec::new() };
    iter::once(FORMAT_VERSION).chain(node.attributes()).flat_map(i32::to_le_bytes).collect()
}

/// Reads the fields of an ONNX node, or those that an engine stored.
///
/// # Safety
/// `collection` is null or points to a well-formed `PluginFieldCollection`.
pub unsafe fn parse(
    operator: Operator,
    collection: *const DftopsFields,
) -> Result<Attributes, Error> {
    // SAFETY: the caller's promise covers the collection, its fields, their names and their data.
    unsafe {
        let fields = collection.as_ref().map_or(&[][..], |all| shim::slice(all.fields, all.count));
        let named = fields.iter().map(|field| (shim::text(field.name), field));
        let (versions, attributes): (Vec<_>, Vec<_>) =
            named.partition(|(name, _)| name == VERSION_FIELD);
        // First, because a later format may hold fields that mean nothing here.
        for (_, field) in versions {
            check_version(value(field)?)?;
        }
        let values = attributes.iter().map(|(name, field)| Ok((&**name, value(field)?)));
        Ok(Attributes::new(operator, values.collect::<Result<Vec<_>, Error>>()?)?)
    }
}

/// Reads what [`saved_bytes`] wrote.
pub fn parse_bytes(operator: Operator, bytes: &[u8]) -> Result<Attributes, Error> {
    let (words, rest) = bytes.as_chunks();
    let mut values = words.iter().map(|&word| Attribute::Int(i32::from_le_bytes(word).into()));
    check_version(values.next().ok_or(Error::DamagedState(bytes.len()))?)?;
    if values.len() != ATTRIBUTES.len() || !rest.is_empty() {
        return Err(Error::DamagedState(bytes.len()));
    }
    Ok(Attributes::new(operator, ATTRIBUTES.into_iter().zip(values).collect())?)
}

fn check_version(version: Attribute) -> Result<(), Error> {
    let is_known = (1..=FORMAT_VERSION).any(|known| version == Attribute::Int(known.into()));
    if is_known { Ok(()) } else { Err(Error::FormatVersion(version)) }
}

/// # Safety
/// The field's name and data are null, or are what it says they are.
unsafe fn value(field: &DftopsField) -> Result<Attribute, Error> {
    /// As bytes, since data inside an engine need not be aligned.
    unsafe fn elements<const SIZE: usize>(field: &DftopsField) -> impl Iterator<Item = [u8; SIZE]> {
        // SAFETY: the promise made to `value`.
        unsafe { shim::slice(field.data.cast(), field.length) }.iter().copied()
    }
    let integers = |values: Vec<i64>| match values[..] {
        [one] => Attribute::Int(one),
        _ => Attribute::Ints(values),
    };
    let &DftopsField { name, data, kind, length } = field;
    // SAFETY: the caller's promise.
    unsafe {
        Ok(match (kind, length) {
            _ if data.is_null() && length > 0 => return Err(Error::Null("a field's data")),
            (INT32, 0..) => {
                integers(elements(field).map(|x| i32::from_ne_bytes(x).into()).collect())
            }
            (INT64, 0..) => integers(elements(field).map(i64::from_ne_bytes).collect()),
            (FLOAT32, 1) => Attribute::Float(data.cast::<f32>().read_unaligned().into()),
            (FLOAT64, 1) => Attribute::Float(data.cast::<f64>().read_unaligned()),
            (CHAR, 0..) => {
                let text = String::from_utf8_lossy(shim::slice(data.cast(), length));
                Attribute::Text(text.trim_end_matches('\0').into())
            }
            _ => return Err(Error::FieldType { name: shim::text(name).into(), kind, length }),
        })
    }
}
