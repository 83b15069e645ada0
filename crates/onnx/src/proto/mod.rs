//! ONNX's messages, and what the importer and the rewriter both ask of them.

mod data;
mod graph;
mod node;
mod other_formats;

#[allow(clippy::all, clippy::restriction)]
mod schema {
    include!(concat!(env!("OUT_DIR"), "/schema/mod.rs"));
}

use std::fs::File;
use std::io;
use std::path::Path;

pub use data::External;
pub use dftops_core::onnx_type::Type;
use protobuf::Message;
pub use schema::onnx::*;

/// Why a message, or the data that it points to, cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this is not an ONNX model: {0}; a model must be in ONNX's binary format (.onnx)")]
    NotAModel(&'static str),
    #[error("the model is nested too deeply: the limit is 100 messages, or about 30 subgraphs")]
    TooDeep,
    #[error("its shape {0:?} has a negative length, or is too large")]
    Shape(Vec<i64>),
    #[error("its element type is {0}, which dftops does not read")]
    Type(Type),
    #[error("its shape needs {needed} bytes of data, but it has {got}")]
    DataSize { needed: usize, got: u64 },
    #[error("its data is in the file {0:?}, so the model must be given as a path")]
    NoFolder(String),
    #[error("its data is said to be in {0:?}, which is not a file inside the model's folder")]
    OutsideFolder(String),
    #[error("its external data has no location, or an offset that is not a number")]
    ExternalEntry,
    #[error("its data file {location:?} cannot be read")]
    ExternalFile { location: String, source: std::io::Error },
    #[error("attribute {0:?} is of a kind that this operator does not take")]
    AttributeKind(String),
    #[error(transparent)]
    Operator(#[from] dftops_core::operator::Error),
}

impl ModelProto {
    /// Protobuf's limit on one message, which is 2 GB.
    pub(crate) const MAX_BYTES: u64 = i32::MAX as u64;

    /// The result has a graph.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse(bytes.into())
    }

    /// As [`Self::read`], with no copy: the tensors point into `contents`.
    pub fn parse(contents: Vec<u8>) -> Result<Self, Error> {
        let bytes = &bytes::Bytes::from(contents);
        match Self::parse_from_tokio_bytes(bytes) {
            Ok(model) if model.graph.is_some() => Ok(model),
            // The kind of a protobuf error is private.
            Err(error) if error.to_string().contains("recursion limit") => Err(Error::TooDeep),
            _ => Err(Error::NotAModel(other_formats::what_else(bytes))),
        }
    }

    /// `None` if it is too large for one message.
    pub fn write(&self) -> Option<Vec<u8>> {
        (self.compute_size() <= Self::MAX_BYTES).then(|| self.write_to_bytes().ok())?
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        Ok(self.write_to_writer(&mut File::create(path)?)?)
    }

    /// Adds a version of a domain, unless the model has one.
    pub fn import(&mut self, domain: &str, version: i64) {
        let is_same = |other: &str| other == domain || is_standard(other) && is_standard(domain);
        if !self.opset_import.iter().any(|import| is_same(import.domain())) {
            let (domain, version) = (Some(domain.into()), Some(version));
            self.opset_import.push(OperatorSetProto { domain, version, ..Default::default() });
        }
    }
}

/// The version of the standard operators among `imports`.
pub fn standard_opset(imports: &[OperatorSetProto]) -> Option<i64> {
    imports.iter().find(|import| is_standard(import.domain())).map(OperatorSetProto::version)
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schema_keeps_unknown_fields_and_zeros() {
        let path =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/models/contrib_afno/model.onnx");
        let bytes = std::fs::read(path).unwrap();
        let written = ModelProto::read(&bytes).unwrap().write_to_bytes().unwrap();
        // Unknown fields move to the end of their message, so only the order changes.
        let sorted = |mut bytes: Vec<u8>| {
            bytes.sort_unstable();
            bytes
        };
        assert!(sorted(written) == sorted(bytes));
    }
}
