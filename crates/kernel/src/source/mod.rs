//! A launch as source for a GPU. The loops are written once, here, and a [`Dialect`] spells them.

mod arguments;
mod cuda;
mod loops;
mod wgsl;

use crate::body::Class;
use crate::expr::Node;
use crate::launch::Form;
use crate::{Binary, DataType, Error, Kernel, Launch, Routine, Strided, Target, Unary};

/// Of erf(x) / x in powers of x², for |x| < 1, and of ln(erfc(x)) in powers of x, from 1 to 4.
/// Both are least-squares fits at Chebyshev points, and give erf to 2e-7.
pub(crate) const ERF_NEAR: [f32; 7] = [
    std::f32::consts::FRAC_2_SQRT_PI,
    -0.3761263,
    0.11283626,
    -0.026855398,
    0.0051912167,
    -0.00080348284,
    7.9334226e-5,
];
pub(crate) const ERF_FAR: [f32; 7] = [
    -0.0012330337,
    -1.1235055,
    -0.6440084,
    -0.098118514,
    0.019515796,
    -0.0023879702,
    0.00013195966,
];

named_enum! {
    /// The languages of generated kernels.
    Language, "language" {
        Cuda = "cuda",
        Wgsl = "wgsl",
    }
}

/// How a launch is spread over a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub blocks: usize,
    pub threads: usize,
    pub shared_bytes: usize,
}

/// What differs between the languages. Tensors go by their positions, the output last.
trait Dialect {
    /// The keywords that declare a constant, and a variable of the type of its first value.
    fn keywords(&self) -> [&'static str; 2];
    fn barrier(&self) -> &'static str;
    /// `value` as an index, where its own type might be narrower.
    fn index(&self, value: usize) -> String;
    fn constant(&self, value: f64, class: Class) -> String;
    fn load(&self, tensor: usize, dtype: DataType, place: &str) -> String;
    fn store(&self, dtype: DataType, place: &str, value: &str) -> String;
    /// `condition` is the language's own boolean.
    fn select(&self, condition: &str, if_true: &str, if_false: &str) -> String;
    fn unary(&self, op: Unary, class: Class, value: &str) -> String;
    fn binary(&self, op: Binary, class: Class, left: &str, right: &str) -> String;
    fn cast(&self, to: DataType, value: &str) -> String;
    /// The whole source, around `statements`. They use `block`, `thread`, `sizes` and `scratch`.
    fn file(&self, launch: &Launch, statements: &str) -> String;
}

impl Launch {
    /// In CUDA the entry point is `run`, and in WGSL `main`.
    pub fn source(&self, language: Language) -> Result<String, Error> {
        let dialect: &dyn Dialect = match language {
            Language::Cuda => &cuda::Cuda,
            Language::Wgsl => &wgsl::Wgsl::for_routine(&self.routine)?,
        };
        let mut writer = Writer { dialect, routine: &self.routine, text: String::new(), depth: 1 };
        match self.routine.form {
            Form::Map => writer.map(),
            Form::Indexed => writer.indexed(),
            Form::Reduce(op) => writer.reduce(op),
            Form::Product => writer.product(),
        }
        Ok(dialect.file(self, &writer.text))
    }
}

impl Kernel {
    /// Its source for contiguous inputs of these types and of one shape: vectors, unless its
    /// reduction names more axes. Other layouts have other loops.
    pub fn source(&self, language: Language, dtypes: &[DataType]) -> Result<String, Error> {
        let axes = self.reduce.iter().flat_map(|reduce| reduce.axes.iter().flatten());
        let rank = axes.map(|&axis| axis.max(!axis).min(64) as usize + 1).max().unwrap_or(1);
        let inputs = dtypes.iter().map(|&dtype| Strided::dense(dtype, &vec![2; rank]));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        Launch::new(self, &inputs.iter().collect::<Vec<_>>(), Target::Gpu)?.source(language)
    }
}

impl Language {
    /// Whether kernels in it can load, compute and store this type.
    pub fn has(self, dtype: DataType) -> bool {
        self == Self::Cuda || dtype.size_bytes() <= 4 && dtype != DataType::U32
    }
}

struct Writer<'a> {
    dialect: &'a dyn Dialect,
    routine: &'a Routine,
    text: String,
    depth: usize,
}

impl Writer<'_> {
    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "    ".repeat(self.depth));
    }

    fn define(&mut self, name: &str, value: &str) {
        self.line(&format!("{} {name} = {value};", self.dialect.keywords()[0]));
    }

    fn variable(&mut self, name: &str, value: &str) {
        self.line(&format!("{} {name} = {value};", self.dialect.keywords()[1]));
    }

    fn block(&mut self, head: &str, inside: impl FnOnce(&mut Self)) {
        self.line(format!("{head} {{").trim_start());
        self.depth += 1;
        inside(self);
        self.depth -= 1;
        self.line("}");
    }

    /// `for (name = first; condition; step)`
    fn repeat(
        &mut self,
        name: &str,
        [first, condition, step]: [&str; 3],
        inside: impl FnOnce(&mut Self),
    ) {
        let keyword = self.dialect.keywords()[1];
        self.block(&format!("for ({keyword} {name} = {first}; {condition}; {step})"), inside);
    }

    fn barrier(&mut self) {
        self.line(self.dialect.barrier());
    }

    /// Computes the body from the elements at `{place}0`, `{place}1`, ..., and names its result.
    fn body(&mut self, place: &str) -> String {
        let (dialect, steps) = (self.dialect, &self.routine.body.0);
        let (name, class) = (|at: usize| format!("v{at}"), |at: usize| Class::of(steps[at].1));
        for (at, &(node, dtype)) in steps.iter().enumerate() {
            let value = match node {
                Node::Input(tensor) => dialect.load(tensor, dtype, &format!("{place}{tensor}")),
                Node::Integer(_) => unreachable!("a body has only constants"),
                Node::Constant(bits) => dialect.constant(f64::from_bits(bits), class(at)),
                Node::Unary(op, a) => dialect.unary(op, class(a), &name(a)),
                Node::Binary(op, a, b) => dialect.binary(op, class(a), &name(a), &name(b)),
                Node::Select(a, b, c) => dialect.select(&format!("v{a} != 0"), &name(b), &name(c)),
                Node::Cast(to, a) => dialect.cast(to, &name(a)),
            };
            self.define(&name(at), &value);
        }
        name(steps.len() - 1)
    }

    fn store(&mut self, place: &str, value: &str) {
        let dtype = self.routine.dtypes[self.routine.input_count()];
        self.line(&self.dialect.store(dtype, place, value));
    }
}

/// The operator that both languages have for `op`.
fn symbol(op: Binary) -> &'static str {
    match op {
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::Rem => "%",
        Binary::Equal => "==",
        Binary::Less => "<",
        Binary::LessEqual => "<=",
        _ => unreachable!("{op} is a function, or is not in a body"),
    }
}

/// The helpers that `code` calls, out of `library`. There each is a paragraph that calls only
/// earlier ones, and whose name stands before its first parenthesis.
fn helpers_for(code: &str, library: &str) -> String {
    let mut used = String::new();
    for helper in library.trim_end().rsplit("\n\n") {
        let declaration = helper.lines().find(|line| !line.starts_with("//")).unwrap_or_default();
        let name = declaration.split('(').next().and_then(|head| head.rsplit(' ').next());
        let call = format!("{}(", name.unwrap_or_default());
        if !declaration.is_empty() && (code.contains(&call) || used.contains(&call)) {
            used = format!("{helper}\n\n{used}");
        }
    }
    used
}
