//! What `dftops.onnxruntime` loads in a model's place.

use std::path::{Path, PathBuf};

use dftops_core::operator::{CONTRIB_DOMAIN, DOMAIN, DOMAIN_VERSION};

use super::{Error, Target, rewrite};
use crate::proto::{ModelProto, NodeProto, OperatorSetProto};

/// A model, and the folder of its external data, if it has any.
pub type Loadable = (Vec<u8>, Option<PathBuf>);

/// `None` for a model that needs no change. Its external data is in `folder`.
pub fn for_session(bytes: &[u8], folder: Option<&Path>) -> Result<Option<Loadable>, Error> {
    let mut model = ModelProto::read(bytes)?;
    let is_rewritten = rewrite(&mut model, Target::OnnxRuntime, folder)?.is_changed;
    if !(adopt_contrib_nodes(&mut model) || is_rewritten) {
        return Ok(None);
    }
    let folder = folder.map(|folder| follow_links(&mut model, folder)).transpose()?;
    Ok(Some((model.write().ok_or(Error::TooLarge)?, folder.flatten())))
}

/// Moves them to our own domain, so that the caller's options need not hold the other one, which
/// would break some models that share them. Returns whether there were any.
fn adopt_contrib_nodes(model: &mut ModelProto) -> bool {
    let mut has_any = adopt(&mut model.graph.mut_or_insert_default().node);
    for function in &mut model.functions {
        if adopt(&mut function.node) {
            has_any = true;
            function.opset_import.retain(|import| import.domain() != DOMAIN);
            let (domain, version) = (Some(DOMAIN.into()), Some(DOMAIN_VERSION.into()));
            function.opset_import.push(OperatorSetProto { domain, version, ..Default::default() });
        }
    }
    model.import(DOMAIN, DOMAIN_VERSION.into());
    has_any
}

fn adopt(nodes: &mut [NodeProto]) -> bool {
    let mut has_any = false;
    for node in nodes {
        if node.domain() == CONTRIB_DOMAIN && node.is_supplied() {
            node.set_domain(DOMAIN.into());
            has_any = true;
        }
        node.subgraphs_mut().for_each(|graph| has_any |= adopt(&mut graph.node));
    }
    has_any
}

/// For a model in memory, ONNX Runtime refuses the links of a hub's cache, which lead out of the
/// folder. So each tensor gets its file's real name, from a folder that holds them all.
fn follow_links(model: &mut ModelProto, folder: &Path) -> Result<Option<PathBuf>, Error> {
    let mut files = Vec::new();
    model.visit_tensors(&mut |tensor| {
        files.push(tensor.external().and_then(|data| data.map(|it| it.path(folder)).transpose()));
    });
    let files = files.into_iter().collect::<Result<Vec<_>, _>>()?;
    let holds_all = |above: &&Path| files.iter().flatten().all(|file| file.starts_with(above));
    let first = files.iter().flatten().next();
    let Some(common) = first.and_then(|file| file.ancestors().skip(1).find(holds_all)) else {
        return Ok(None);
    };
    let mut names = files.iter().map(|file| file.as_ref()?.strip_prefix(common).ok());
    model.visit_tensors(&mut |tensor| {
        let location = tensor.external_data.iter_mut().find(|entry| entry.key() == "location");
        if let (Some(name), Some(location)) = (names.next().flatten(), location) {
            location.set_value(name.to_string_lossy().into());
        }
    });
    Ok(Some(common.into()))
}
