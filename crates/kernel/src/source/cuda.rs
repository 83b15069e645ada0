//! CUDA C++. The source includes nothing, so that any compiler takes it as it is.

use super::{Dialect, helpers_for, symbol};
use crate::body::Class;
use crate::{Binary, DataType, Launch, Unary};

const LIBRARY: &str = include_str!("library.cuh");

pub(super) struct Cuda;

fn stored(dtype: DataType) -> &'static str {
    match dtype {
        DataType::Bool | DataType::U8 => "unsigned char",
        DataType::I8 => "signed char",
        DataType::U16 | DataType::F16 | DataType::BF16 => "unsigned short",
        DataType::I16 => "short",
        DataType::U32 => "unsigned",
        DataType::I32 => "int",
        DataType::U64 | DataType::I64 => "Int",
        DataType::F32 => "float",
        DataType::F64 => "double",
    }
}

fn computed(class: Class) -> &'static str {
    match class {
        Class::Int => "Int",
        Class::F32 => "float",
        Class::F64 => "double",
    }
}

fn widened(dtype: DataType, value: &str) -> String {
    match dtype {
        DataType::F16 | DataType::BF16 => format!("from_{dtype}({value})"),
        DataType::F32 | DataType::F64 | DataType::I64 => value.into(),
        _ => format!("Int({value})"),
    }
}

fn narrowed(dtype: DataType, value: &str) -> String {
    match dtype {
        DataType::F16 | DataType::BF16 => format!("to_{dtype}({value})"),
        DataType::F32 | DataType::F64 | DataType::I64 => value.into(),
        _ => format!("static_cast<{}>({value})", stored(dtype)),
    }
}

/// A function of C's mathematical library.
fn math(name: &str, class: Class, arguments: &str) -> String {
    format!("{name}{}({arguments})", if class == Class::F32 { "f" } else { "" })
}

impl Dialect for Cuda {
    fn keywords(&self) -> [&'static str; 2] {
        ["auto const", "auto"]
    }

    fn barrier(&self) -> &'static str {
        "__syncthreads();"
    }

    fn index(&self, value: usize) -> String {
        format!("Index({value})")
    }

    fn constant(&self, value: f64, class: Class) -> String {
        let single = value as f32;
        match class {
            Class::Int if value as i64 == i64::MIN => format!("Int({}) - 1", -i64::MAX),
            Class::Int => format!("Int({})", value as i64),
            Class::F32 if single.is_finite() => format!("{single:?}f"),
            Class::F64 if value.is_finite() => format!("{value:?}"),
            _ => format!("{}(__uint_as_float({:#x}u))", computed(class), single.to_bits()),
        }
    }

    fn load(&self, tensor: usize, dtype: DataType, place: &str) -> String {
        widened(dtype, &format!("arguments.input{tensor}[{place}]"))
    }

    fn store(&self, dtype: DataType, place: &str, value: &str) -> String {
        format!("arguments.output[{place}] = {};", narrowed(dtype, value))
    }

    fn select(&self, condition: &str, if_true: &str, if_false: &str) -> String {
        format!("{condition} ? {if_true} : {if_false}")
    }

    fn unary(&self, op: Unary, class: Class, value: &str) -> String {
        match (op, class) {
            (Unary::Neg, Class::Int) => format!("Int(-Bits({value}))"),
            (Unary::Abs, Class::Int) => format!("{value} < 0 ? Int(-Bits({value})) : {value}"),
            (Unary::Neg, _) => format!("-{value}"),
            (Unary::IsNan, _) => format!("Int({value} != {value})"),
            (Unary::Abs, _) => math("fabs", class, value),
            (Unary::Round, _) => math("rint", class, value),
            _ => math(op.name(), class, value),
        }
    }

    fn binary(&self, op: Binary, class: Class, left: &str, right: &str) -> String {
        match (op, class) {
            (Binary::Max | Binary::Min, _) => format!("{op}_of({left}, {right})"),
            (Binary::Equal | Binary::Less | Binary::LessEqual, _) => {
                format!("Int({left} {} {right})", symbol(op))
            }
            (Binary::Div | Binary::Rem, Class::Int) => format!("{op}_of({left}, {right})"),
            (Binary::Pow, Class::Int) => format!("whole_power({left}, {right})"),
            (_, Class::Int) => format!("Int(Bits({left}) {} Bits({right}))", symbol(op)),
            (Binary::Rem, _) => math("fmod", class, &format!("{left}, {right}")),
            (Binary::Pow, _) => math("pow", class, &format!("{left}, {right}")),
            _ => format!("{left} {} {right}", symbol(op)),
        }
    }

    fn cast(&self, to: DataType, value: &str) -> String {
        if to == DataType::Bool {
            return format!("Int({value} != 0)");
        }
        widened(to, &narrowed(to, &format!("{}({value})", computed(Class::of(to)))))
    }

    fn file(&self, launch: &Launch, statements: &str) -> String {
        let routine = &launch.routine;
        let (name, threads) = (&routine.name, routine.schedule.threads);
        let (&output, inputs) = routine.dtypes.split_last().expect("there is an output");
        let input = |(at, &dtype)| format!("    {} const* input{at};\n", stored(dtype));
        let (inputs, output): (String, _) =
            (inputs.iter().enumerate().map(input).collect(), stored(output));
        let field = |(field, _)| format!("    alignas(8) Index {field};\n");
        let fields: String = launch.fields().into_iter().map(field).collect();
        let index = if routine.is_huge { "long long" } else { "int" };
        let scratch = match (routine.scratch_len(), computed(Class::of(routine.body.dtype()))) {
            (0, _) => String::new(),
            (_, value) => format!(
                "    extern __shared__ {value} shared_memory[];\n    \
                 {value}* const scratch = shared_memory;\n"
            ),
        };
        let helpers = helpers_for(statements, LIBRARY);
        format!(
            "// {name}\n\n\
             using Index = {index};\nusing Int = long long;\nusing Bits = unsigned long long;\n\n\
             struct Sizes {{\n{fields}}};\n\n\
             struct Arguments {{\n{inputs}    {output}* output;\n    Sizes sizes;\n}};\n\n\
             {helpers}\
             extern \"C\" __global__ void __launch_bounds__({threads}, 1) run(Arguments const arguments) {{\n    \
                 Sizes const& sizes = arguments.sizes;\n    \
                 Index const block = blockIdx.x, thread = threadIdx.x;\n\
             {scratch}{statements}}}\n"
        )
    }
}
