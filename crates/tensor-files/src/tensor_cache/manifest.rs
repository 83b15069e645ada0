//! The format of a tensor cache, in bytes. It knows nothing of where they come from.

use std::collections::BTreeMap;

use half::bf16;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use dftops_files::formats;

use dftops_runtime::{DataType, Error, Tensor};

const SHARD_FORMAT: &str = "raw-shard";

/// The contents of `tensor-cache.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    metadata: Option<Box<RawValue>>,
    #[serde(rename = "records")]
    shards: Vec<Shard>,
}

/// One file of tensors, as its [`Manifest`] describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shard {
    #[serde(rename = "dataPath")]
    path: String,
    format: String,
    #[serde(rename = "nbytes")]
    size_bytes: u64,
    records: Vec<Record>,
    /// TVM's early releases wrote none.
    md5sum: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Record {
    name: String,
    shape: Vec<usize>,
    dtype: DataType,
    format: Encoding,
    #[serde(rename = "nbytes")]
    size_bytes: usize,
    #[serde(rename = "byteOffset")]
    offset_bytes: usize,
}

/// How a tensor is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Encoding {
    /// As it is.
    #[default]
    #[serde(rename = "raw")]
    Raw,
    /// float32 is rounded to bfloat16, and comes back as float32. Other types are stored raw.
    #[serde(rename = "f32-to-bf16")]
    F32ToBf16,
}

impl Manifest {
    /// Reads the JSON. Python's `NaN` becomes `null`, and its `Infinity` becomes `1e999`.
    pub fn from_bytes(json: &[u8]) -> Result<Self, Error> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let json = strict(json);
        serde_json::from_slice(&json).map_err(|error| no_manifest(&json, &error))
    }

    /// What the writer added about the model, as JSON.
    pub fn metadata(&self) -> &str {
        self.metadata.as_deref().map_or("{}", RawValue::get)
    }

    /// The files that hold the tensors.
    pub fn shards(&self) -> &[Shard] {
        &self.shards
    }

    pub(super) fn new(metadata: &str) -> Result<Self, Error> {
        let metadata = RawValue::from_string(metadata.into())
            .map_err(|error| Error::out_of_range("the metadata", "JSON", error.to_string()))?;
        Ok(Self { metadata: Some(metadata), shards: Vec::new() })
    }

    /// Describes a shard of `tensors`, and returns it with its bytes. Its name tells its contents.
    pub(super) fn add_shard(
        &mut self,
        tensors: &[(&str, &Tensor)],
        encoding: Encoding,
    ) -> Result<(&Shard, Vec<u8>), Error> {
        let (mut bytes, mut records) = (Vec::new(), Vec::new());
        for &(name, tensor) in tensors {
            let (dtype, offset_bytes) = (tensor.dtype(), bytes.len());
            // TVM's native loader fails on an empty tensor that is to be widened.
            let encoding = if tensor.is_empty() { Encoding::Raw } else { encoding };
            match encoding.stored(dtype) == dtype {
                true => bytes.extend(tensor.to_bytes()?),
                false => bytes.extend(tensor.to_vec()?.into_iter().flat_map(narrow)),
            }
            let (name, shape) = (name.into(), tensor.shape().into());
            let size_bytes = bytes.len() - offset_bytes;
            records.push(Record { name, shape, dtype, format: encoding, size_bytes, offset_bytes });
        }
        let md5sum = md5sum(&bytes);
        self.shards.push(Shard {
            path: content_name(&md5sum),
            format: SHARD_FORMAT.into(),
            size_bytes: bytes.len() as u64,
            records,
            md5sum: Some(md5sum),
        });
        Ok((&self.shards[self.shards.len() - 1], bytes))
    }
}

impl Shard {
    /// Where it lies, from the manifest's folder.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its size.
    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// Whether [`Self::tensors`] can tell its bytes from any others of that size.
    #[doc(hidden)]
    pub fn has_checksum(&self) -> bool {
        self.md5sum.is_some()
    }

    /// The tensors in its `bytes`, on the CPU, once their size and checksum are right.
    pub fn tensors(&self, bytes: &[u8]) -> Result<Vec<(String, Tensor)>, Error> {
        if self.format != SHARD_FORMAT {
            return Err(damaged(format!("a shard has the unknown format {:?}", self.format)));
        }
        self.check_size(bytes.len() as u64)?;
        if self.md5sum.as_ref().is_some_and(|listed| !listed.eq_ignore_ascii_case(&md5sum(bytes))) {
            return Err(damaged("the shard's checksum is not the one listed"));
        }
        // Records that overlap would let a small file take any amount of memory.
        let sizes = self.records.iter().map(|record| record.size_bytes);
        if sizes.fold(0, usize::saturating_add) > bytes.len() {
            return Err(damaged("the shard is smaller than its tensors"));
        }
        self.records.iter().map(|record| Ok((record.name.clone(), record.tensor(bytes)?))).collect()
    }

    pub(super) fn check_size(&self, size_bytes: u64) -> Result<(), Error> {
        if size_bytes != self.size_bytes {
            let listed = self.size_bytes;
            return Err(damaged(format!(
                "the shard has {size_bytes} bytes, but {listed} are listed"
            )));
        }
        Ok(())
    }

    pub(super) fn is_named_by_us(&self) -> bool {
        let md5sum = self.md5sum.as_ref().filter(|it| it.bytes().all(|it| it.is_ascii_hexdigit()));
        md5sum.is_some_and(|md5sum| self.path == content_name(md5sum))
    }
}

impl Record {
    fn tensor(&self, shard: &[u8]) -> Result<Tensor, Error> {
        let bytes = shard.get(self.offset_bytes..).and_then(|rest| rest.get(..self.size_bytes));
        let bytes =
            bytes.ok_or_else(|| damaged(format!("{:?} lies outside its shard", self.name)))?;
        let stored = Tensor::from_bytes(self.format.stored(self.dtype), &self.shape, bytes)
            .map_err(|error| damaged(format!("in {:?}, {error}", self.name)))?;
        if stored.dtype() == self.dtype {
            return Ok(stored);
        }
        Tensor::filled_by(self.dtype, &self.shape, |wide| {
            for (wide, &[low, high]) in wide.as_chunks_mut().0.iter_mut().zip(bytes.as_chunks().0) {
                *wide = [0, 0, low, high];
            }
        })
    }
}

impl Encoding {
    pub(super) fn stored(self, dtype: DataType) -> DataType {
        if (self, dtype) == (Self::F32ToBf16, DataType::F32) { DataType::BF16 } else { dtype }
    }
}

fn no_manifest(json: &[u8], error: &serde_json::Error) -> Error {
    let found = match serde_json::from_slice::<BTreeMap<String, &RawValue>>(json) {
        Ok(fields) if fields.contains_key("records") => format!("a record is wrong ({error})"),
        Ok(_) => r#"it is JSON that lists no "records""#.into(),
        Err(error) if json.trim_ascii_start().starts_with(b"{") && formats::is_text(json) => {
            format!("its JSON is damaged or cut short, at line {}", error.line())
        }
        Err(_) => formats::describe_unreadable(json).into(),
    };
    damaged(format!("{found}; a cache is TVM's tensor-cache.json in UTF-8, with its shards"))
}

/// Outside strings, replaces the words that Python writes for numbers that JSON lacks.
fn strict(mut json: &[u8]) -> Vec<u8> {
    // The space keeps a number from joining digits before it.
    const WORDS: [(&[u8], &[u8]); 3] =
        [(b"NaN", b"null"), (b"Infinity", b" 1e999"), (b"-Infinity", b" -1e999")];
    let (mut strict, mut is_quoted) = (Vec::with_capacity(json.len()), false);
    while let Some(&byte) = json.first() {
        is_quoted ^= byte == b'"';
        let plain = &json[..json.len().min(if byte == b'\\' { 2 } else { 1 })];
        let word = WORDS.into_iter().find(|(word, _)| !is_quoted && json.starts_with(word));
        let (read, written) = word.unwrap_or((plain, plain));
        strict.extend(written);
        json = &json[read.len()..];
    }
    strict
}

/// A finite number stays finite: attention masks hold the largest ones.
fn narrow(value: f32) -> [u8; 2] {
    let most = if value.is_finite() { bf16::MAX.to_f32() } else { f32::INFINITY };
    bf16::from_f32(value.clamp(-most, most)).to_le_bytes()
}

fn md5sum(bytes: &[u8]) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(bytes).into()))
}

fn content_name(md5sum: &str) -> String {
    format!("params_{md5sum}.bin")
}

pub(super) fn damaged(reason: impl ToString) -> Error {
    Error::Unreadable { noun: "tensor cache", reason: reason.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn metadata(written: &str) -> Result<String, Error> {
        let json = format!(r#"{{"metadata": {written}, "records": []}}"#);
        Ok(Manifest::from_bytes(json.as_bytes())?.metadata().into())
    }

    #[test]
    fn pythons_words_for_numbers_become_json_and_strings_stay() {
        let read = metadata(r#"["NaN\"NaN\\",NaN,Infinity,-Infinity]"#);
        assert_eq!(read.unwrap(), r#"["NaN\"NaN\\",null, 1e999, -1e999]"#);
        assert!(metadata("1Infinity").is_err());
    }
}
