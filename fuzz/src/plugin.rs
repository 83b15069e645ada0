//! A plugin's fields, and the bytes that IPluginV2 stores.

use std::ffi::CString;

use dftops_core::DType;
use dftops_core::operator::Operator;
use trt_dft_plugins::fields::{self, Attributes, DftopsField, DftopsFields, FieldList};

const INT32: u8 = 5;
/// The widest type's, so that a field of any type lies within its data.
const ELEMENT_BYTES: usize = 8;

/// The operator's number, and then either stored bytes or fields. A field is a byte for each of its
/// name, type and length, and its data.
pub fn fields(bytes: &[u8]) -> Option<()> {
    let (&number, rest) = bytes.split_first()?;
    let operator = *Operator::ALL.get(usize::from(number))?;
    let attributes = fields::parse_bytes(operator, rest).ok().or_else(|| parse(operator, rest))?;

    // SAFETY: the list owns all that its collection points to.
    let restored = unsafe { fields::parse(operator, FieldList::saved(&attributes).collection()) };
    assert_eq!(restored.expect("what was saved can be restored"), attributes);
    let node = attributes.node;
    let shapes: [&[usize]; 6] = [&[], &[8], &[0, 2], &[3, 5, 2], &[2, 6, 7], &[2, 4, 5, 2]];
    for (first, second) in shapes.iter().flat_map(|&first| shapes.map(|second| (first, second))) {
        let inputs = &[first, second][..operator.tensor_inputs()];
        _ = node.call(DType::F32, inputs, &vec![9; node.free_lengths()]);
    }
    Some(())
}

fn parse(operator: Operator, mut bytes: &[u8]) -> Option<Attributes> {
    let names = operator.attributes().iter().map(|it| it.0).chain([
        "format_version",
        "other",
        "lengths_in_shape",
    ]);
    let names: Vec<_> = names.map(|name| CString::new(name).unwrap()).collect();
    let mut fields = Vec::new();
    while let Some((&[name, kind, length], rest)) = bytes.split_first_chunk() {
        let (length, data) = (length as i8, rest.as_ptr().cast());
        bytes = rest.get(ELEMENT_BYTES * length.max(0) as usize..)?;
        let name = names[usize::from(name) % names.len()].as_ptr();
        fields.push(DftopsField { name, data, kind: kind.into(), length: length.into() });
    }
    let collection = DftopsFields { count: fields.len() as i32, fields: fields.as_ptr() };
    // SAFETY: each field's name and data outlive the call, and are as long as it says.
    unsafe { fields::parse(operator, &collection) }.ok()
}

pub fn good_fields() -> Vec<Vec<u8>> {
    let field = |name: u8, value: u64| [&[name, INT32, 1], &value.to_le_bytes()[..]].concat();
    let of_operator = |(operator, number): (Operator, u8)| {
        let count = if operator.name().ends_with("tft") { 2 } else { 1 };
        let fields = (0..count).flat_map(|name| field(name, 1));
        [number].into_iter().chain(fields).collect()
    };
    let stored = [&[0], [1_i32, 0, 1, 2].map(i32::to_le_bytes).as_flattened()].concat();
    Operator::ALL.into_iter().zip(0..).map(of_operator).chain([stored]).collect()
}
