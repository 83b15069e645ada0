//! A module's file: `dftopsmd`, the version in 4 little-endian bytes, a [`Stored`] in CBOR, and the
//! BLAKE3 hash of all that.
//!
//! Every later release must read these files, so the names below, and those in the serialised forms
//! of kernels and programs, never change. `tests/fixtures` has files that releases wrote.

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
    Program(StoredProgram),
}

#[derive(Serialize, Deserialize)]
struct StoredProgram {
    code: Program,
    constants: BTreeMap<String, StoredTensor>,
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
                Entry::Program(program) => StoredEntry::Program(StoredProgram::new(program)?),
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
                StoredEntry::Program(program) => module.add_program(&name, program.restored()?),
            }
        }
        stored.imports.into_iter().try_for_each(|each| module.import(Self::restored(each)?))?;
        Ok(module)
    }
}

impl StoredProgram {
    fn new(program: &Program) -> Result<Self, Error> {
        let constants = program.constants.iter().map(|(name, tensor)| {
            let (dtype, shape, data) = (tensor.dtype(), tensor.shape().into(), tensor.to_bytes()?);
            Ok((name.clone(), StoredTensor { dtype, shape, data }))
        });
        Ok(Self { code: program.clone(), constants: constants.collect::<Result<_, Error>>()? })
    }

    fn restored(mut self) -> Result<Program, Error> {
        for (name, StoredTensor { dtype, shape, data }) in self.constants {
            self.code.constants.insert(name, Tensor::from_bytes(dtype, &shape, &data)?);
        }
        Ok(self.code)
    }
}

/// How a block's program is stored.
pub(crate) mod with_constants {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    use super::{Program, StoredProgram};

    pub fn serialize<S: Serializer>(program: &Program, to: S) -> Result<S::Ok, S::Error> {
        StoredProgram::new(program).map_err(ser::Error::custom)?.serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Program, D::Error> {
        StoredProgram::deserialize(from)?.restored().map_err(de::Error::custom)
    }
}

fn unreadable(reason: impl ToString) -> Error {
    Error::Unreadable { noun: "module", reason: reason.to_string() }
}
