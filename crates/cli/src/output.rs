//! The file that `dftops run --output` writes.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dftops_files::replace_file;
use dftops_onnx::proto::{TensorProto, Type};
use dftops_runtime::Tensor;
use dftops_tensor_files::numpy;
use protobuf::Message;

use crate::files;

pub struct Output<'a> {
    pub path: &'a Path,
    format: Format,
}

#[derive(PartialEq)]
enum Format {
    Npz,
    Npy,
    Proto,
}

impl<'a> Output<'a> {
    /// Refuses a path that is among those `read`, or whose format cannot hold the outputs `names`.
    pub fn new(path: &'a Path, names: &[String], read: &[PathBuf]) -> Result<Self> {
        if let Some(source) = read.iter().find(|source| files::is_same_file(source, path)) {
            bail!("{}: --output would replace a file that is read", source.display());
        }
        let format = match files::extension(path).as_str() {
            // A pipe or a device has none.
            "npz" | "" => Format::Npz,
            "npy" => Format::Npy,
            "pb" => Format::Proto,
            _ => bail!("{}: --output writes .npz, .npy and .pb files", path.display()),
        };
        let is_one = names.first().is_some_and(|first| names.iter().all(|name| name == first));
        ensure!(
            is_one || format == Format::Npz,
            "{}: this format holds one array, but the outputs are {names:?}; name an .npz file",
            path.display()
        );
        Ok(Self { path, format })
    }

    pub fn write(&self, outputs: BTreeMap<&str, &Tensor>) -> Result<()> {
        let written = match (&self.format, outputs.first_key_value()) {
            (Format::Npy, Some((_, only))) => numpy::write_npy(self.path, only).map_err(Into::into),
            (Format::Proto, Some((name, only))) => write_proto(self.path, name, only),
            _ => numpy::write_npz(self.path, outputs).map_err(Into::into),
        };
        written.with_context(|| files::name(self.path))
    }
}

fn write_proto(path: &Path, name: &str, tensor: &Tensor) -> Result<()> {
    let mut proto = TensorProto {
        name: Some(name.into()),
        dims: tensor.shape().iter().map(|&len| len as i64).collect(),
        data_type: Type::named(tensor.dtype().name()).map(|element| element.0),
        ..TensorProto::default()
    };
    proto.set_raw_data(tensor.to_bytes()?.into());
    ensure!(proto.compute_size() <= i32::MAX as u64, "a .pb file holds 2 GB; name an .npy file");
    let bytes = proto.write_to_bytes()?;
    Ok(replace_file(path, |mut file| file.write_all(&bytes))?)
}
