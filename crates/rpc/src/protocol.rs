//! The messages. Each is a byte for the version, a head in CBOR, and then any payload.
//!
//! The client sends a [`Request`], and no other until the peer has sent its [`Reply`].

use std::time::Duration;

use dftops_runtime::{Blame, DataType, Error, Tensor, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// It changes when an older side would misread a message.
pub const VERSION: u8 = 1;

/// Twice what WebGPU promises that a kernel can bind.
pub const MAX_PAYLOAD_BYTES: usize = 256 << 20;
/// A head takes many times its size once it is decoded.
pub const MAX_HEAD_BYTES: usize = 1 << 20;
pub const MAX_MESSAGE_BYTES: usize = 1 + MAX_HEAD_BYTES + MAX_PAYLOAD_BYTES;
/// Of lists in lists. The client keeps to it, and [`decode`] takes at least so many.
pub const MAX_DEPTH: usize = 16;
/// Of the tensors, modules and functions that one session holds at a time.
pub const MAX_HELD: usize = 1 << 16;
/// Of the batches in one timing.
pub const MAX_REPEAT: usize = 10_000;

/// Names what a session holds. None is used twice.
pub type Handle = u64;

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// What the client has dropped since its last request.
    pub released: Vec<Handle>,
    pub command: Command,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Describe,
    /// The payload is the elements, row-major and little-endian.
    Upload {
        dtype: DataType,
        shape: Vec<usize>,
    },
    /// The reply's payload is as that of `Upload`.
    Download {
        tensor: Handle,
    },
    /// The payload is a module's file.
    LoadModule,
    /// Without a module, one of the runtime's own.
    GetFunction {
        module: Option<Handle>,
        name: String,
    },
    Call {
        function: Handle,
        arguments: Vec<Datum<Handle>>,
    },
    Time {
        function: Handle,
        arguments: Vec<Datum<Handle>>,
        batches: Batches,
    },
}

/// The settings of a [`dftops_runtime::TimeEvaluator`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Batches {
    pub number: u32,
    pub repeat: usize,
    pub min_batch: Duration,
}

pub type Reply = Result<Answer, Failure>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Description(Description),
    Value(Datum<HeldTensor>),
    /// A module or a function.
    Held(Handle),
    Elements,
    Times(Vec<Duration>),
}

/// The peer's device, and its [`dftops_runtime::MemoryUse`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Description {
    pub device: String,
    pub live_bytes: usize,
    pub pooled_bytes: usize,
    pub peak_bytes: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HeldTensor {
    pub handle: Handle,
    pub dtype: DataType,
    pub shape: Vec<usize>,
}

/// An argument or a result, with a `T` standing for each tensor.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Datum<T> {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    Array(Vec<Self>),
    Tensor(T),
}

/// Why a request was not done. The session goes on.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

/// Where the fault lies, as in [`Blame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Type,
    Value,
    Name,
    Memory,
    #[serde(other)]
    Other,
}

pub fn encode(head: &impl Serialize, payload: &[u8]) -> Result<Vec<u8>, Failure> {
    check_payload(payload.len())?;
    let mut message = vec![VERSION];
    ciborium::into_writer(head, &mut message).map_err(Failure::of_value)?;
    check_limit("bytes of names and arguments", message.len() - 1, MAX_HEAD_BYTES)?;
    message.extend_from_slice(payload);
    Ok(message)
}

/// The head and the payload.
pub fn decode<T: DeserializeOwned>(message: &[u8]) -> Result<(T, &[u8]), Failure> {
    let (&version, body) =
        message.split_first().ok_or_else(|| Failure::of_value("the message is empty"))?;
    if version != VERSION {
        return Err(Failure::of_value(format!(
            "the message is of version {version} of the protocol, and not {VERSION}; \
             use one release of dftops on both sides"
        )));
    }
    let head_room = body.len().min(MAX_HEAD_BYTES);
    let mut unread = &body[..head_room];
    // A list is two levels of CBOR, and a few more surround the outermost.
    let head = ciborium::de::from_reader_with_recursion_limit(&mut unread, 2 * MAX_DEPTH + 16)
        .map_err(|error| Failure::of_value(format!("the message is cut or damaged: {error}")))?;
    let payload = &body[head_room - unread.len()..];
    check_payload(payload.len())?;
    Ok((head, payload))
}

pub(crate) fn check_payload(size_bytes: usize) -> Result<(), Failure> {
    check_limit("bytes in a tensor or a module", size_bytes, MAX_PAYLOAD_BYTES)
}

pub(crate) fn check_limit(what: &str, count: usize, limit: usize) -> Result<(), Failure> {
    if count > limit {
        return Err(Failure::of_value(format!("RPC takes at most {limit} {what}, not {count}")));
    }
    Ok(())
}

impl<T> Datum<T> {
    /// A shape becomes an array, which every function takes in its place.
    pub fn from_value<E: From<Failure>>(
        value: Value,
        stand_in: &mut impl FnMut(Tensor) -> Result<T, E>,
    ) -> Result<Self, E> {
        Ok(match value {
            Value::None => Self::None,
            Value::Bool(value) => Self::Bool(value),
            Value::Int(value) => Self::Int(value),
            Value::Float(value) => Self::Float(value),
            Value::Str(text) => Self::Str(text),
            Value::Shape(lens) => Self::Array(lens.into_iter().map(Self::Int).collect()),
            Value::Array(items) => {
                let items = items.into_iter().map(|item| Self::from_value(item, stand_in));
                Self::Array(items.collect::<Result<_, _>>()?)
            }
            Value::Tensor(tensor) => Self::Tensor(stand_in(tensor)?),
            other => {
                let message = format!("RPC cannot carry {}", other.kind());
                return Err(Failure { kind: FailureKind::Type, message }.into());
            }
        })
    }

    /// The same, with something else for each tensor.
    pub fn try_map<U, E>(&self, map: &mut impl FnMut(&T) -> Result<U, E>) -> Result<Datum<U>, E> {
        Ok(match self {
            Self::None => Datum::None,
            Self::Bool(value) => Datum::Bool(*value),
            Self::Int(value) => Datum::Int(*value),
            Self::Float(value) => Datum::Float(*value),
            Self::Str(text) => Datum::Str(text.clone()),
            Self::Array(items) => {
                Datum::Array(items.iter().map(|item| item.try_map(map)).collect::<Result<_, _>>()?)
            }
            Self::Tensor(tensor) => Datum::Tensor(map(tensor)?),
        })
    }
}

impl Failure {
    pub(crate) fn of_value(message: impl ToString) -> Self {
        Self { kind: FailureKind::Value, message: message.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match error.blame() {
            Blame::Type => FailureKind::Type,
            Blame::Value => FailureKind::Value,
            Blame::Name => FailureKind::Name,
            Blame::Memory => FailureKind::Memory,
            Blame::FileSystem(_) | Blame::Device | Blame::Callee => FailureKind::Other,
        };
        Self { kind, message: error.with_causes() }
    }
}
