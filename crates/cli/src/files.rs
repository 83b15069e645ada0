//! Reads models and tensors, naming the file in each error.

use std::fs;
use std::io::Cursor;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use dftops_files::{Folder, formats};
use dftops_onnx::proto::{ModelProto, TensorProto};
use dftops_runtime::{Program, Tensor};
use dftops_tensor_files::numpy::{self, Array, Npz};

pub fn name(path: &Path) -> String {
    path.display().to_string()
}

/// In lower case, and empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether both lead to one file, by any links.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| identity(b) == Some(a))
}

pub fn read_model(path: &Path) -> Result<Program> {
    read(path, |bytes| Ok(dftops_import::program_of(bytes, Some(&Folder::of(path)))?))
}

pub fn read_model_proto(path: &Path) -> Result<ModelProto> {
    read(path, |bytes| Ok(ModelProto::parse(bytes)?))
}

/// Where a model's external data may be: beside its path, and beside the file that this leads to.
pub fn data_files(model: &mut ModelProto, path: &Path) -> Vec<PathBuf> {
    let (names, real) = (dftops_onnx::rewrite::data_files(model), path.canonicalize().ok());
    let places = [path].into_iter().chain(real.as_deref());
    places.flat_map(|place| names.iter().map(|name| place.with_file_name(name))).collect()
}

/// What a file of inputs holds.
pub enum Arrays {
    One(Array),
    Keyed(Npz<Cursor<Vec<u8>>>),
}

/// A file's contents tell its format, whatever it is called.
pub fn read_arrays(path: &Path) -> Result<Arrays> {
    const TAKEN: &str = "an input is NumPy's .npy or .npz, or ONNX's TensorProto (.pb)";
    read(path, |bytes| {
        Ok(match &bytes[..] {
            [0x93, b'N', ..] => Arrays::One(numpy::read_npy(&bytes[..])?),
            [b'P', b'K', 3 | 5, ..] => {
                Arrays::Keyed(Npz::open(Cursor::new(bytes)).map_err(|it| anyhow!("{it}; {TAKEN}"))?)
            }
            _ => Arrays::One(Array { tensor: parse_proto(&bytes, TAKEN)?.1, is_complex: false }),
        })
    })
}

/// A `.pb` file of ONNX's, with the name that it gives its tensor, which may be empty.
pub fn read_proto(path: &Path) -> Result<(String, Tensor)> {
    read(path, |bytes| parse_proto(&bytes, "a test case holds ONNX's TensorProto (.pb)"))
}

fn parse_proto(bytes: &[u8], taken: &str) -> Result<(String, Tensor)> {
    if let Some(proto) = TensorProto::read(bytes) {
        return Ok((proto.name().into(), dftops_import::tensor_of(&proto, None)?));
    }
    let found = match ModelProto::read(bytes) {
        Ok(_) => "it is an ONNX model",
        Err(_) => formats::describe_unreadable(bytes),
    };
    Err(anyhow!("this is not an array: {found}; {taken}"))
}

fn read<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    fs::read(path).map_err(Into::into).and_then(parse).with_context(|| name(path))
}
