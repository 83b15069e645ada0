//! The model that `dftops.onnxruntime` loads in the place of the caller's.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use dftops_files::Folder;
use dftops_onnx::proto::{ModelProto, TensorProto};
use dftops_onnx::rewrite::{Error, Setting, data_files, for_session, locate_data};
use dftops_onnxruntime::sys::{OrtApiBase, OrtSessionOptions, OrtStatusPtr};
use dftops_onnxruntime::{Failure, Options};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::rewrite::with_causes;

pyo3::create_exception!(dftops._native, InvalidModel, PyValueError, "No host can run the model.");

thread_local! {
    static LENT_OPTIONS: Cell<Option<Options>> = const { Cell::new(None) };
}

/// Registering this module as a library of operators adds none. It hands us a copy of the options.
#[unsafe(no_mangle)]
unsafe extern "system" fn RegisterCustomOps(
    options: *mut OrtSessionOptions,
    base: *const OrtApiBase,
) -> OrtStatusPtr {
    // SAFETY: ONNX Runtime's contract.
    unsafe { Options::lend(options, base, |copy| LENT_OPTIONS.set(Some(copy))) }
}

#[derive(FromPyObject)]
enum Source<'py> {
    Bytes(Bound<'py, PyBytes>),
    Path(PathBuf),
}

#[pyclass(module = "dftops._native")]
pub struct SessionModel {
    /// `None` if the caller's will do.
    model: Option<ModelProto>,
    /// The operators of the caller's model that we could run.
    #[pyo3(get)]
    operators: BTreeSet<String>,
    #[pyo3(get)]
    data_files: BTreeSet<String>,
    /// Where its data files' names start from, unless they are as the caller gave them.
    #[pyo3(get)]
    data_folder: Option<PathBuf>,
}

#[pymethods]
impl SessionModel {
    /// The session's options have just been lent to [`RegisterCustomOps`], on this thread.
    #[new]
    fn new(
        python: Python<'_>,
        source: Source<'_>,
        folder: Option<PathBuf>,
        spared: Vec<String>,
    ) -> PyResult<Self> {
        let options =
            LENT_OPTIONS.take().ok_or_else(|| PyRuntimeError::new_err("no options were lent"))?;
        let mut folder = folder.as_deref().map(Folder::new);
        let contents = match &source {
            Source::Bytes(bytes) => bytes.as_bytes().to_vec(),
            Source::Path(path) => {
                folder.get_or_insert_with(|| Folder::of(path));
                python.detach(|| fs::read(path))?
            }
        };
        python.detach(|| {
            let mut model = ModelProto::parse(contents).map_err(|error| exception(error.into()))?;
            let spectral = model.graph.all_nodes().filter(|node| node.is_spectral());
            let mut operators: BTreeSet<_> = spectral.map(|node| node.op_type().into()).collect();
            let [replaced, in_memory] = replaced_constants(&mut model, &options)
                .map_err(|failure| PyRuntimeError::new_err(failure.to_string()))?;
            let setting = Setting { folder: folder.as_ref(), replaced, spared };
            let is_changed = for_session(&mut model, &setting).map_err(exception)?;
            let may_have_unmasked = match setting.spared[..] {
                [] => is_changed,
                _ => dftops_onnx::recognise::may_hold_basis(&model, setting.folder),
            };
            if may_have_unmasked {
                // It stands for all that is written in standard operators, which every GPU runs.
                operators.insert("ComplexMul".into());
            }
            let located = folder
                .as_ref()
                .filter(|_| is_changed)
                .map(|folder| locate_data(&mut model, folder, &setting.replaced, &in_memory));
            let data_folder = located.transpose().map_err(exception)?.flatten();
            let data_files = data_files(&mut model);
            Ok(Self { model: is_changed.then_some(model), operators, data_files, data_folder })
        })
    }

    #[getter]
    fn is_changed(&self) -> bool {
        self.model.is_some()
    }

    /// Gives up the model.
    fn take_bytes<'py>(&mut self, python: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = self.model.take().and_then(|model| model.write());
        Ok(PyBytes::new(python, &bytes.ok_or_else(|| exception(Error::TooLarge))?))
    }

    /// Gives up the model, unless this fails.
    fn move_to_file(&mut self, python: Python<'_>, path: PathBuf) -> PyResult<()> {
        python.detach(|| self.model.as_ref().map_or(Ok(()), |model| model.save(&path)))?;
        self.model = None;
        Ok(())
    }
}

/// The constants to which the options give a value, and the data files whose contents they give.
fn replaced_constants(
    model: &mut ModelProto,
    options: &Options,
) -> Result<[BTreeSet<String>; 2], Failure> {
    let files = options.files_among(data_files(model).iter().map(String::as_str).collect())?;
    let graphs = model.graph.with_subgraphs();
    let constants = || graphs.iter().flat_map(|graph| graph.constants());
    let mut replaced = options.initializers_among(constants().map(|(name, _)| name).collect())?;
    let is_in_memory = |tensor: &TensorProto| {
        tensor.external().ok().flatten().is_some_and(|data| files.contains(data.location))
    };
    let in_memory = constants().filter(|(_, tensor)| is_in_memory(tensor));
    replaced.extend(in_memory.map(|(name, _)| name.to_owned()));
    Ok([replaced, files])
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::Node { .. } | Error::Complex(_) => InvalidModel::new_err(with_causes(error)),
        _ => PyValueError::new_err(with_causes(error)),
    }
}
