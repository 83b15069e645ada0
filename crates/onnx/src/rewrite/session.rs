//! What `dftops.onnxruntime` loads in a model's place.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use dftops_core::operator::{CONTRIB_DOMAIN, DOMAIN, DOMAIN_VERSION};
use dftops_files::Folder;

use super::{Error, Setting, Target, pass, rewrite_own_nodes, thin_product};
use crate::proto::{ModelProto, NodeProto};

/// Tells whether it changed the model.
pub fn for_session(model: &mut ModelProto, setting: &Setting) -> Result<bool, Error> {
    // Nodes that were written for the TensorRT provider are left to it.
    let mut is_changed = rewrite_own_nodes(model, Target::OnnxRuntime, setting, 0)?.is_changed;
    if setting.spared.is_empty() && model.graph.all_nodes().any(NodeProto::is_supplied) {
        let context = setting.context(model);
        is_changed |= pass::run(model, context, |writer| Ok(thin_product::claim(writer.facts)))?;
    }
    // Contrib nodes move to our own domain, so that the caller's options need not hold the other one,
    // which would break some models that share them.
    model.graph.mut_or_insert_default().visit_mut(&mut |graph| {
        for node in &mut graph.node {
            if node.domain() == CONTRIB_DOMAIN && node.is_supplied() && !setting.spares(node) {
                node.set_domain(DOMAIN.into());
                is_changed = true;
            }
        }
    });
    model.import(DOMAIN, DOMAIN_VERSION.into());
    Ok(is_changed)
}

/// Gives each external tensor its file's real name: for a model in memory, ONNX Runtime refuses links
/// that lead out of the folder. The names start from the folder that this returns.
///
/// The file of a `replaced` tensor need not exist, and one that is `in_memory` keeps its name.
pub fn locate_data(
    model: &mut ModelProto,
    folder: &Folder,
    replaced: &BTreeSet<String>,
    in_memory: &BTreeSet<String>,
) -> Result<Option<PathBuf>, Error> {
    let mut files = Vec::new();
    model.try_visit_tensors(|tensor| {
        let external = tensor.external()?.filter(|data| !in_memory.contains(data.location));
        files.push(match external.map(|data| data.path(folder)) {
            Some(Err(_)) if replaced.contains(tensor.name()) => None,
            path => path.transpose()?,
        });
        Ok::<_, Error>(())
    })?;
    let holds_all = |above: &&Path| files.iter().flatten().all(|file| file.starts_with(above));
    let first = files.iter().flatten().next();
    let common = first.and_then(|file| file.ancestors().skip(1).find(holds_all));
    let mut names = files.iter().map(|file| file.as_ref()?.strip_prefix(common?).ok());
    model.visit_tensors(&mut |tensor| {
        let location = tensor.external_data.iter_mut().find(|entry| entry.key() == "location");
        if let (Some(name), Some(location)) = (names.next().flatten(), location) {
            location.set_value(name.to_string_lossy().into());
        }
    });
    Ok(common.map(Path::to_owned))
}
