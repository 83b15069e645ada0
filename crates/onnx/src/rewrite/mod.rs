//! Rewrites a model's transforms for a host. `docs/rewriting.md` tells users what it does.

mod data;
mod disguised;
mod file;
mod fuse;
mod inline;
mod layer;
mod names;
mod pass;
mod portable;
mod repair;
mod report;
mod session;
mod simplify;
mod tensorrt;
mod thin_product;
mod version;
mod writer;

use std::collections::BTreeSet;
use std::str::FromStr;

pub use data::{Gathered, data_files, embed_data, gather_data};
use dftops_core::operator::{CONTRIB_DOMAIN, DOMAIN, DOMAIN_VERSION};
use dftops_files::Folder;
pub use file::Rewritten;
pub use inline::inline;
use pass::{Edits, replace_each};
pub use report::{Census, Report};
pub use session::{for_session, locate_data};
use tensorrt::PLUGIN_DOMAIN;
pub use tensorrt::leave_plugin_domain;
pub use thin_product::THIN_PRODUCT;
use writer::Writer;

use crate::facts::Context;
use crate::proto::{self, ModelProto, NodeProto, Type};
use crate::recognise;

/// The first in which `Pad` and `Slice` take inputs, and `Range` exists.
const MIN_OPSET: i64 = 11;
/// For a model that has only our nodes, and so need not name a version of ONNX's.
const USUAL_OPSET: i64 = 17;
/// An odd STFT becomes an odd DFT, and that a plain one.
const MAX_SIMPLIFICATIONS: usize = 2;
/// Over the spectral layers. Once a transform has its kept modes, their order can be simplified too.
const MAX_LAYER_ROUNDS: usize = 4;
/// The most that computed constants may add to a model. It must also stay under protobuf's limit.
const MAX_COMPUTED_BYTES: usize = 512 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    TensorRt,
    OnnxRuntime,
    /// Standard operators only.
    Portable,
    /// TensorRT, through ONNX Runtime's provider.
    OnnxRuntimeTensorRt,
}

impl Target {
    pub const NAMES: [&str; 4] = ["tensorrt", "onnxruntime", "portable", "onnxruntime-tensorrt"];
    /// In the order of their names.
    pub const ALL: [Self; 4] =
        [Self::TensorRt, Self::OnnxRuntime, Self::Portable, Self::OnnxRuntimeTensorRt];

    fn is_tensorrt(self) -> bool {
        matches!(self, Self::TensorRt | Self::OnnxRuntimeTensorRt)
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut all = Self::NAMES.into_iter().zip(Self::ALL);
        all.find(|each| each.0 == name).map(|each| each.1).ok_or_else(|| Error::Target(name.into()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the target must be \"tensorrt\", \"onnxruntime\", \"portable\" or \"onnxruntime-tensorrt\", not {0:?}"
    )]
    Target(String),
    #[error(
        "the transform that makes {0:?} is in float64, which TensorRT does not have; export the model in float32"
    )]
    Float64(String),
    #[error(
        "its opset is {0}, and a portable model needs {MIN_OPSET} or later; convert it with onnx.version_converter"
    )]
    OldOpset(i64),
    #[error(
        "the transform that makes {0:?} has an input of unknown type or rank; run ONNX's shape inference on the model first"
    )]
    Undeclared(String),
    #[error(
        "the constant {0:?} is complex, which no host loads, and the exporter has lost its parts; make it with torch.complex(real, imag) or as a buffer, and export again"
    )]
    Complex(String),
    #[error("its functions call themselves, or are too deep or too large to inline")]
    TooManyCalls,
    #[error("{node}: {reason}")]
    Node { node: String, reason: proto::Error },
    #[error(
        "the model has external data, which bytes cannot lead to; give its path, or use the command dftops rewrite"
    )]
    NoFolder,
    #[error("tensor {name:?}")]
    Tensor {
        name: String,
        #[source]
        reason: proto::Error,
    },
    #[error(
        "the rewritten model is over 2 GB; save the original's weights as external data, and use the command dftops rewrite"
    )]
    TooLarge,
    #[error(transparent)]
    Proto(#[from] proto::Error),
}

/// What is known of the way in which a model will be loaded.
#[derive(Default)]
pub struct Setting<'a> {
    /// Without one, external data is not read, and less may be fused.
    pub folder: Option<&'a Folder>,
    /// The constants whose values the host will replace.
    pub replaced: BTreeSet<String>,
    /// The operators that the host runs on a GPU, whose nodes stay. With `ComplexMul` among them, a
    /// product that is written in standard operators stays too.
    pub spared: Vec<String>,
}

impl<'a> Setting<'a> {
    pub fn of(folder: Option<&'a Folder>) -> Self {
        Self { folder, ..Self::default() }
    }

    pub fn context(&self, model: &ModelProto) -> Context<'_> {
        Context {
            opset: proto::standard_opset(&model.opset_import).unwrap_or(USUAL_OPSET),
            folder: self.folder,
            inputs_override: model.ir_version() >= 4,
            replaced: &self.replaced,
        }
    }

    fn spares(&self, node: &NodeProto) -> bool {
        self.spared.iter().any(|op| op == node.op_type())
    }
}

/// The first half of a rewrite, after which the model means what its author wrote.
pub fn mend(model: &mut ModelProto, setting: &Setting) -> Result<Report, Error> {
    let mut report = Report::default();
    let inlined = inline(model, |node| node.is_spectral() || node.standard_op() == Some("Atan"))?;
    report.repaired.extend(inlined.iter().map(|name| format!("the function {name:?} is inlined")));

    let context = setting.context(model);
    if context.opset >= MIN_OPSET && repair::has_complex_constants(model) {
        pass::run(model, context, |writer| repair::split_complex_constants(writer, &mut report))?;
    }
    let has_transform = model.graph.all_nodes().any(NodeProto::is_spectral);
    if context.opset >= MIN_OPSET && model.graph.all_nodes().any(recognise::hints_at_phase) {
        pass::run(model, context, |writer| {
            Ok(repair::mend_phases(writer, has_transform, &mut report))
        })?;
    }
    report.is_changed = !report.repaired.is_empty();
    Ok(report)
}

/// After an error the model is half rewritten.
pub fn rewrite(model: &mut ModelProto, target: Target, setting: &Setting) -> Result<Report, Error> {
    let adopted = leave_plugin_domain(model);
    rewrite_own_nodes(model, target, setting, adopted)
}

/// `adopted` of our nodes have just been moved out of [`PLUGIN_DOMAIN`]. Any others there stay.
fn rewrite_own_nodes(
    model: &mut ModelProto,
    target: Target,
    setting: &Setting,
    adopted: usize,
) -> Result<Report, Error> {
    let nodes_before = Census::of(model.graph.all_nodes());
    let mut report = mend(model, setting)?;
    let (context, mut is_changed) = (setting.context(model), report.is_changed);
    if context.opset >= MIN_OPSET {
        is_changed |= unmask_all(model, target, setting, &mut report)?;
        is_changed |= fuse_all(model, target, setting, &mut report)?;
    }
    is_changed |=
        pass::run(model, context, |writer| Ok(repair::widen_indices(writer, &mut report)))?;
    is_changed |= repair::drop_empty_inputs(model);
    if target.is_tensorrt() && model.graph.all_nodes().any(NodeProto::is_supplied) {
        is_changed |= pass::run(model, context, |writer| {
            replace_each(writer, |_, node| {
                Ok(tensorrt::with_lengths_in_shape(writer, node, &mut report))
            })
        })?;
    }
    let ends_in_plugin_domain =
        |node: &&NodeProto| target == Target::OnnxRuntimeTensorRt && node.is_supplied();
    is_changed |= model.graph.all_nodes().filter(ends_in_plugin_domain).count() != adopted;
    if is_changed {
        let mut declarations = repair::Declarations::default();
        pass::run(model, context, |writer| Ok(declarations.mend(writer.facts)))?;
        if declarations.mended > 0 {
            report.repaired.push(format!(
                "the declared shapes of {} values after a transform",
                declarations.mended
            ));
        }
    }
    if target == Target::Portable && model.graph.all_nodes().any(NodeProto::is_supplied) {
        pass::run(model, context, |writer| Ok(portable::settle_lengths(writer)))?;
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
    let has_ours = model.graph.all_nodes().any(NodeProto::is_supplied);
    if target == Target::OnnxRuntimeTensorRt {
        tensorrt::enter_plugin_domain(model);
    }
    let imports = model.opset_import.clone();
    if is_changed || model.graph.all_nodes().any(|node| node.domain() == DOMAIN) {
        update_imports(model, context.opset, target);
    }
    is_changed |= model.opset_import != imports;
    if is_changed || has_ours {
        is_changed |= version::lower(model);
    }
    (report.is_changed, report.nodes_before) = (is_changed, nodes_before);
    report.nodes_after = Census::of(model.graph.all_nodes());
    Ok(report)
}

/// A portable transform is a matrix product again, and a host's GPU runs these layers itself.
fn unmask_all(
    model: &mut ModelProto,
    target: Target,
    setting: &Setting,
    report: &mut Report,
) -> Result<bool, Error> {
    let is_wanted = target != Target::Portable && setting.spared.is_empty();
    let is_changed = is_wanted
        && recognise::may_hold_basis(model, setting.folder)
        && pass::run(model, setting.context(model), |writer| {
            Ok(disguised::unmask(writer, target, report))
        })?;
    if is_changed {
        // Some repairs are only for a model with a transform.
        report.repaired.extend(mend(model, setting)?.repaired);
    }
    Ok(is_changed)
}

fn fuse_all(
    model: &mut ModelProto,
    target: Target,
    setting: &Setting,
    report: &mut Report,
) -> Result<bool, Error> {
    let context = setting.context(model);
    let mut fuse = |model: &mut _| {
        pass::run(model, context, |writer| Ok(fuse::fuse(writer, target, &setting.spared, report)))
    };
    let mut is_changed = fuse(model)?;
    for _ in 0..MAX_SIMPLIFICATIONS {
        let simplify = |writer: &Writer| {
            replace_each(writer, |_, node| {
                Ok(if setting.spares(node) { None } else { simplify::simplified(writer, node) })
            })
        };
        let has_transform = model.graph.all_nodes().any(NodeProto::is_standard_transform);
        if has_transform && pass::run(model, context, simplify)? {
            fuse(model)?;
            is_changed = true;
        }
    }
    let spare_bytes = ModelProto::MAX_BYTES.saturating_sub(protobuf::Message::compute_size(model));
    let mut room = MAX_COMPUTED_BYTES.min(spare_bytes as usize / 2);
    for _ in 0..MAX_LAYER_ROUNDS {
        report.stayed.clear();
        let streamline =
            |writer: &Writer| Ok(layer::streamline(writer, &setting.spared, &mut room, report));
        if !(model.graph.all_nodes().any(NodeProto::is_supplied)
            && pass::run(model, context, streamline)?)
        {
            break;
        }
        is_changed = true;
    }
    report.close_fusing(model);
    Ok(is_changed)
}

/// Refuses what the target cannot run, and reports what is left.
fn survey(writer: &Writer, target: Target, report: &mut Report) -> Result<Edits, Error> {
    let mut sums = 0;
    for (position, node) in writer.facts.graph.node.iter().enumerate() {
        if let Some(supplied) = node.supplied() {
            supplied.map_err(|reason| Error::Node { node: node.label(position), reason })?;
            let element = node.input_at(0).and_then(|input| writer.facts.element_type(input));
            if target.is_tensorrt() && element == Some(Type::F64) {
                return Err(Error::Float64(node.output.concat()));
            }
        } else if node.is_standard_transform() {
            let reason = report.unfused.get(&node.output.concat());
            let reason = reason.unwrap_or(&"its arguments are not valid for its input");
            report.left.push(format!("{}: {reason}", node.label(position)));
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
    let needs = [
        (DOMAIN, is_used(DOMAIN)),
        (CONTRIB_DOMAIN, needs_contrib),
        (PLUGIN_DOMAIN, is_used(PLUGIN_DOMAIN)),
    ];
    for (domain, is_needed) in needs {
        let in_functions = model.functions.iter().flat_map(|function| &function.opset_import);
        if is_needed {
            model.import(domain, DOMAIN_VERSION.into());
        } else if in_functions.map(|import| import.domain()).all(|each| each != domain) {
            model.opset_import.retain(|import| import.domain() != domain);
        }
    }
}
