//! Rewrites a model's transforms for a host. `docs/rewriting.md` tells users what it does.

mod file;
mod fuse;
mod inline;
mod names;
mod pass;
mod portable;
mod repair;
mod session;
mod simplify;
mod writer;

use std::path::Path;
use std::str::FromStr;

use dftops_core::operator::{CONTRIB_DOMAIN, DOMAIN, DOMAIN_VERSION};
pub use file::Rewritten;
use pass::{Edits, replace_each};
pub use session::{Loadable, for_session};
use writer::Writer;

use crate::facts::Context;
use crate::proto::{self, ModelProto, NodeProto, Type};

/// The first in which `Pad` and `Slice` take inputs, and `Range` exists.
const LEAST_OPSET: i64 = 11;
/// For a model that has only our nodes, and so need not name a version of ONNX's.
const USUAL_OPSET: i64 = 17;
/// An odd STFT becomes an odd DFT, and that a plain one.
const MOST_SIMPLIFICATIONS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    TensorRt,
    OnnxRuntime,
    /// Standard operators only.
    Portable,
}

impl Target {
    pub const NAMES: [&str; 3] = ["tensorrt", "onnxruntime", "portable"];
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut all =
            Self::NAMES.into_iter().zip([Self::TensorRt, Self::OnnxRuntime, Self::Portable]);
        all.find(|each| each.0 == name).map(|each| each.1).ok_or_else(|| Error::Target(name.into()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the target must be \"tensorrt\", \"onnxruntime\" or \"portable\", not {0:?}")]
    Target(String),
    #[error(
        "the transform that makes {0:?} is in float64, which TensorRT does not have; export the model in float32"
    )]
    Float64(String),
    #[error(
        "its opset is {0}, and a portable model needs {LEAST_OPSET} or later; convert it with onnx.version_converter"
    )]
    OldOpset(i64),
    #[error(
        "the transform that makes {0:?} has an input of unknown type or rank; run ONNX's shape inference on the model first"
    )]
    Undeclared(String),
    #[error("its functions call themselves, or are too deep or too large to inline")]
    TooManyCalls,
    #[error("{node}: {reason}")]
    Node { node: String, reason: proto::Error },
    #[error("the rewritten model is over 2 GB; save the original's weights as external data")]
    TooLarge,
    #[error(transparent)]
    Proto(#[from] proto::Error),
}

/// What a rewrite did, in lines for a person to read.
#[derive(Debug, Default)]
pub struct Report {
    pub is_changed: bool,
    pub fused: Vec<String>,
    /// How many of our nodes became standard operators.
    pub written_out: usize,
    pub repaired: Vec<String>,
    /// With the reasons.
    pub left: Vec<String>,
    pub warnings: Vec<String>,
}

/// External data is read from `folder`. Without one it is not read, and less may be fused. After an
/// error the model is half rewritten.
pub fn rewrite(
    model: &mut ModelProto,
    target: Target,
    folder: Option<&Path>,
) -> Result<Report, Error> {
    let mut report = Report::default();
    let inlined = inline::inline(model, |node| {
        node.is_standard_transform() || target == Target::Portable && node.is_supplied()
    })?;
    report.repaired.extend(inlined.iter().map(|name| format!("the function {name:?} is inlined")));

    let opset = proto::standard_opset(&model.opset_import).unwrap_or(USUAL_OPSET);
    let context = Context { opset, folder, inputs_override: model.ir_version() >= 4 };
    let mut is_changed = !inlined.is_empty();
    if opset >= LEAST_OPSET {
        is_changed |= fuse_all(model, context, target, &mut report)?;
    }
    is_changed |=
        pass::run(model, context, |writer| Ok(repair::widen_indices(writer, &mut report)))?;
    if is_changed {
        pass::run(model, context, |writer| Ok(repair::guard_phases(writer, &mut report)))?;
        let mut declarations = repair::Declarations::default();
        pass::run(model, context, |writer| Ok(declarations.mend(writer.facts)))?;
        if declarations.mended > 0 {
            report.repaired.push(format!(
                "the declared shapes of {} values after a transform",
                declarations.mended
            ));
        }
    }
    if target != Target::OnnxRuntime && model.graph.all_nodes().any(NodeProto::is_supplied) {
        is_changed |= pass::run(model, context, |writer| {
            replace_each(writer, |position, node| match target {
                Target::Portable if node.is_supplied() => {
                    portable::lowered(writer, position, node, &mut report).map(Some)
                }
                _ => Ok(portable::overlap_add_of(writer, node)),
            })
        })?;
    }
    pass::run(model, context, |writer| survey(writer, target, &mut report))?;
    let imports = model.opset_import.clone();
    if is_changed || model.graph.all_nodes().any(|node| node.domain() == DOMAIN) {
        update_imports(model, opset, target);
    }
    is_changed |= model.opset_import != imports;
    Ok(Report { is_changed, ..report })
}

fn fuse_all(
    model: &mut ModelProto,
    context: Context,
    target: Target,
    report: &mut Report,
) -> Result<bool, Error> {
    let mut fuse =
        |model: &mut _| pass::run(model, context, |writer| Ok(fuse::fuse(writer, target, report)));
    let mut is_changed = fuse(model)?;
    for _ in 0..MOST_SIMPLIFICATIONS {
        let simplify = |writer: &Writer| {
            replace_each(writer, |_, node| Ok(simplify::simplified(writer, node)))
        };
        let has_transform = model.graph.all_nodes().any(NodeProto::is_standard_transform);
        if has_transform && pass::run(model, context, simplify)? {
            fuse(model)?;
            is_changed = true;
        }
    }
    Ok(is_changed)
}

/// Refuses what the target cannot run, and reports what is left.
fn survey(writer: &Writer, target: Target, report: &mut Report) -> Result<Edits, Error> {
    let mut sums = 0;
    for (position, node) in writer.facts.graph.node.iter().enumerate() {
        if let Some(supplied) = node.supplied() {
            supplied.map_err(|reason| Error::Node { node: node.label(position), reason })?;
            let element = node.input_at(0).and_then(|input| writer.facts.element_type(input));
            if target == Target::TensorRt && element == Some(Type::F64) {
                return Err(Error::Float64(node.output.concat()));
            }
        } else if node.is_standard_transform() {
            report.left.push(format!(
                "{}, whose arguments are not valid for its input",
                node.label(position)
            ));
        }
        sums += usize::from(node.is_adding_scatter() || node.standard_op() == Some("Col2Im"));
    }
    if sums > 0 {
        report.left.push(format!(
            "{sums} Col2Im or adding ScatterND nodes, which are not proven to belong to an inverse STFT"
        ));
    }
    Ok(Edits::default())
}

fn update_imports(model: &mut ModelProto, opset: i64, target: Target) {
    model.import("", opset);
    let is_used = |domain| model.graph.all_nodes().any(|node| node.domain() == domain);
    // With our library loaded, ONNX Runtime finds the contrib nodes that its own optimiser writes
    // only if the model imports their domain.
    let needs_contrib = is_used(CONTRIB_DOMAIN) || target == Target::OnnxRuntime && is_used(DOMAIN);
    for (domain, is_needed) in [(DOMAIN, is_used(DOMAIN)), (CONTRIB_DOMAIN, needs_contrib)] {
        let in_functions = model.functions.iter().flat_map(|function| &function.opset_import);
        if is_needed {
            model.import(domain, DOMAIN_VERSION.into());
        } else if in_functions.map(|import| import.domain()).all(|each| each != domain) {
            model.opset_import.retain(|import| import.domain() != domain);
        }
    }
}
