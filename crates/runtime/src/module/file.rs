//! A module's file: `dftopsmd`, the version in 4 little-endian bytes, a [`Stored`] in CBOR, and the
//! BLAKE3 hash of all that.
//!
//! Every later release must read these files, so the names below, and those in the serialised forms
//! of kernels and programs, never change. `tests/fixtures` has a file of each version.

use std::collections::BTreeMap;

use dftops_kernel::Kernel;
use serde::{Deserialize, Serialize};

use super::{Entry, Module};
use dftops_files::formats;

use crate::{DataType, Error, Program, Tensor};

const MAGIC: &[u8] = b"dftopsmd";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    entries: BTreeMap<String, StoredEntry>,
    imports: Vec<Stored>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredEntry {
    Kernel(Kernel),
    Program { code: Program, constants: BTreeMap<String, StoredTensor> },
}

#[derive(Serialize, Deserialize)]
struct StoredTensor {
    dtype: DataType,
    shape: Vec<usize>,
    /// Row-major and little-endian.
    #[serde(with = "serde_bytes")]
    data: Vec<u8>,
}

impl Module {
    /// What [`Self::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = [MAGIC, &VERSION.to_le_bytes()].concat();
        ciborium::into_writer(&self.stored()?, &mut bytes).map_err(Error::foreign)?;
        bytes.extend(blake3::hash(&bytes).as_bytes());
        Ok(bytes)
    }

    /// Reads what [`Self::to_bytes`] gave, in this release or an earlier one.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| {
            let found = formats::describe(bytes).unwrap_or("it does not start as one");
            unreadable(format!(
                "{found}; a module file (.dftops) is what Module.save writes, and an ONNX model is \
                 read as a Program"
            ))
        })?;
        let (version, rest) =
            rest.split_first_chunk().ok_or_else(|| unreadable("it is cut short"))?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            return Err(unreadable(format!("its format is version {version}; upgrade dftops")));
        }
        let is_whole = |(_, hash): &(_, &[u8; blake3::OUT_LEN])| {
            blake3::hash(&bytes[..bytes.len() - hash.len()]) == **hash
        };
        let whole = rest.split_last_chunk().filter(is_whole);
        let (body, _) = whole.ok_or_else(|| unreadable("it is cut short or damaged"))?;
        Self::restored(ciborium::from_reader(body).map_err(unreadable)?)
    }

    fn stored(&self) -> Result<Stored, Error> {
        let entries = self.entries.iter().map(|(name, entry)| {
            let stored = match entry {
                Entry::Kernel(kernel) => StoredEntry::Kernel(kernel.clone()),
                Entry::Program(program) => store(program)?,
                Entry::Function(_) => {
                    let reason = "only kernels and programs can be saved";
                    return Err(invalid!("{name:?} is native code or a callback; {reason}"));
                }
            };
            Ok((name.clone(), stored))
        });
        let imports = self.imports.iter().map(Self::stored).collect::<Result<_, _>>()?;
        Ok(Stored { entries: entries.collect::<Result<_, _>>()?, imports })
    }

    fn restored(stored: Stored) -> Result<Self, Error> {
        let mut module = Self::new();
        for (name, entry) in stored.entries {
            match entry {
                StoredEntry::Kernel(kernel) => module.add_kernel(&name, kernel),
                StoredEntry::Program { mut code, constants } => {
                    for (name, StoredTensor { dtype, shape, data }) in constants {
                        code.constants.insert(name, Tensor::from_bytes(dtype, &shape, &data)?);
                    }
                    module.add_program(&name, code);
                }
            }
        }
        stored.imports.into_iter().try_for_each(|each| module.import(Self::restored(each)?))?;
        Ok(module)
    }
}

fn store(program: &Program) -> Result<StoredEntry, Error> {
    let constants = program.constants.iter().map(|(name, tensor)| {
        let (dtype, shape, data) = (tensor.dtype(), tensor.shape().into(), tensor.to_bytes()?);
        Ok((name.clone(), StoredTensor { dtype, shape, data }))
    });
    let constants = constants.collect::<Result<_, Error>>()?;
    Ok(StoredEntry::Program { code: program.clone(), constants })
}

fn unreadable(reason: impl ToString) -> Error {
    Error::Unreadable { noun: "module", reason: reason.to_string() }
}
