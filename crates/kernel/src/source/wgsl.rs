//! WGSL, with no optional feature. Types narrower than a word are packed into words.

use super::{Dialect, ERF_FAR, ERF_NEAR, helpers_for, symbol};
use crate::body::Class;
use crate::{Binary, DataType, Error, Language, Launch, Routine, Unary};

const LIBRARY: &str = concat!(
    include_str!("../../../webgpu/shaders/rounding.wgsl"),
    "\n",
    include_str!("library.wgsl")
);

pub(super) struct Wgsl;

impl Wgsl {
    pub fn for_routine(routine: &Routine) -> Result<Self, Error> {
        match routine.dtypes().find(|&dtype| !Language::Wgsl.has(dtype)) {
            Some(dtype) => Err(Error::Operand { op: "WebGPU", dtype }),
            None if routine.is_huge => Err(Error::TooLargeForWebGpu),
            None => Ok(Self),
        }
    }
}

fn computed(class: Class) -> &'static str {
    if class == Class::Int { "i32" } else { "f32" }
}

/// The width of a type that shares its word with others.
fn packed_bits(dtype: DataType) -> Option<usize> {
    Some(8 * dtype.size_bytes()).filter(|&bits| bits < 32)
}

/// The value of the low bits of `word`.
fn widened(dtype: DataType, word: &str) -> String {
    let bits = 8 * dtype.size_bytes();
    match dtype {
        DataType::F16 => format!("unpack2x16float({word}).x"),
        DataType::BF16 => format!("bitcast<f32>({word} << 16u)"),
        DataType::I8 | DataType::I16 => format!("extractBits(i32({word}), 0u, {bits}u)"),
        _ => format!("i32(extractBits({word}, 0u, {bits}u))"),
    }
}

/// A word with `value` in its low bits.
fn narrowed(dtype: DataType, value: &str) -> String {
    if dtype.is_float() { format!("to_{dtype}({value})") } else { format!("u32({value})") }
}

fn horner(coefficients: &[f32], x: &str) -> String {
    let terms = coefficients.iter().rev().map(|coefficient| format!("{coefficient:?}"));
    terms.reduce(|inner, term| format!("{term} + {x} * ({inner})")).unwrap_or_default()
}

impl Dialect for Wgsl {
    fn keywords(&self) -> [&'static str; 2] {
        ["let", "var"]
    }

    fn barrier(&self) -> &'static str {
        "workgroupBarrier();"
    }

    fn index(&self, value: usize) -> String {
        value.to_string()
    }

    fn constant(&self, value: f64, class: Class) -> String {
        match value as f32 {
            _ if class == Class::Int => format!("i32({})", value as i32),
            single if single.abs() < f32::MAX => format!("{single:?}f"),
            single => format!("from_bits({:#x}u)", single.to_bits()),
        }
    }

    fn load(&self, tensor: usize, dtype: DataType, place: &str) -> String {
        let Some(bits) = packed_bits(dtype) else { return format!("input{tensor}[{place}]") };
        let count = 32 / bits;
        widened(
            dtype,
            &format!("(input{tensor}[{place} / {count}] >> u32({place} % {count} * {bits}))"),
        )
    }

    fn store(&self, dtype: DataType, place: &str, value: &str) -> String {
        match packed_bits(dtype) {
            Some(bits) => format!("store_packed({place}, {bits}u, {});", narrowed(dtype, value)),
            None => format!("output[{place}] = {value};"),
        }
    }

    fn select(&self, condition: &str, if_true: &str, if_false: &str) -> String {
        format!("select({if_false}, {if_true}, {condition})")
    }

    fn unary(&self, op: Unary, _: Class, value: &str) -> String {
        match op {
            Unary::Neg => format!("-{value}"),
            Unary::IsNan => format!("i32(is_nan({value}))"),
            Unary::Log | Unary::Sin | Unary::Cos | Unary::Atan | Unary::Tanh | Unary::Erf => {
                format!("{op}_of({value})")
            }
            _ => format!("{op}({value})"),
        }
    }

    fn binary(&self, op: Binary, class: Class, left: &str, right: &str) -> String {
        match (op, class) {
            (Binary::Max | Binary::Min, Class::Int) => format!("{op}({left}, {right})"),
            (Binary::Pow, Class::Int) => format!("whole_power({left}, {right})"),
            (Binary::Div, Class::Int)
            | (Binary::Rem, Class::F32)
            | (Binary::Max | Binary::Min | Binary::Pow, _) => {
                format!("{op}_of({left}, {right})")
            }
            (Binary::Equal | Binary::Less | Binary::LessEqual, _) => {
                format!("i32({left} {} {right})", symbol(op))
            }
            _ => format!("{left} {} {right}", symbol(op)),
        }
    }

    fn cast(&self, to: DataType, value: &str) -> String {
        let converted = format!("{}({value})", computed(Class::of(to)));
        match packed_bits(to) {
            _ if to == DataType::Bool => format!("i32({value} != 0)"),
            Some(_) => widened(to, &narrowed(to, &converted)),
            None => converted,
        }
    }

    fn file(&self, launch: &Launch, statements: &str) -> String {
        let routine = &launch.routine;
        let (name, threads) = (&routine.name, routine.schedule.threads);
        let fields: String =
            launch.fields().iter().map(|it| format!("    {}: i32,\n", it.0)).collect();
        let binding = |(at, &dtype): (usize, &DataType)| {
            let (head, word) = match at == routine.input_count() {
                true => ("read_write> output".into(), "atomic<u32>"),
                false => (format!("read> input{at}"), "u32"),
            };
            let element = packed_bits(dtype).map_or(computed(Class::of(dtype)), |_| word);
            format!("@group(0) @binding({}) var<storage, {head}: array<{element}>;\n", at + 1)
        };
        let bindings: String = routine.dtypes.iter().enumerate().map(binding).collect();
        let scratch = match (routine.scratch_len(), computed(Class::of(routine.body.dtype()))) {
            (0, _) => String::new(),
            (len, value) => format!("var<workgroup> scratch: array<{value}, {len}>;\n"),
        };
        let helpers = helpers_for(statements, LIBRARY)
            .replace("ERF_NEAR", &horner(&ERF_NEAR, "square"))
            .replace("ERF_FAR", &horner(&ERF_FAR, "far"));
        // One dimension holds only 65535 workgroups, so the grid is folded, and may have some over.
        format!(
            "// {name}\n\n\
             struct Sizes {{\n{fields}}}\n\n\
             @group(0) @binding(0) var<storage, read> sizes: Sizes;\n\
             {bindings}{scratch}\n{helpers}\
             @compute @workgroup_size({threads})\n\
             fn main(\n    \
                 @builtin(workgroup_id) place: vec3u,\n    \
                 @builtin(num_workgroups) grid: vec3u,\n    \
                 @builtin(local_invocation_index) invocation: u32,\n\
             ) {{\n    \
                 let block = i32(place.y * grid.x + place.x);\n    \
                 let thread = i32(invocation);\n    \
                 if (block >= sizes.blocks) {{\n        return;\n    }}\n\
             {statements}}}\n"
        )
    }
}
