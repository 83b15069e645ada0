//! The peer's side of one client's visit: a request's bytes in, the reply's bytes out.

use std::collections::HashMap;
use std::time::Duration;

use dftops_runtime::{Device, Function, MemoryUse, Module, Tensor, TimeEvaluator, Value, registry};

use crate::protocol::{
    Answer, Batches, Command, Datum, Description, Failure, Handle, HeldTensor, MAX_HELD,
    MAX_REPEAT, Reply, Request, check_limit, check_payload, decode, encode,
};

/// Holds what a client has made, and frees it all when it is dropped.
///
/// A client reaches the runtime's own functions and the modules that it sends, which are data. It
/// reaches nothing that the process has registered.
pub struct Session {
    device: Device,
    clock: Box<dyn Fn() -> Duration>,
    held: HashMap<Handle, Object>,
    next_handle: Handle,
}

enum Object {
    Tensor(Tensor),
    Module(Module),
    Function(Function),
}

impl Session {
    /// `clock` gives the time since any fixed moment.
    pub fn new(device: Device, clock: impl Fn() -> Duration + 'static) -> Self {
        Self { device, clock: Box::new(clock), held: HashMap::new(), next_handle: 0 }
    }

    /// Any bytes get a reply. A request that fails leaves nothing behind.
    pub async fn respond(&mut self, request: &[u8]) -> Vec<u8> {
        let first_new = self.next_handle;
        self.try_respond(request).await.unwrap_or_else(|failure| {
            self.held.retain(|&handle, _| handle < first_new);
            refusal(failure)
        })
    }

    async fn try_respond(&mut self, request: &[u8]) -> Result<Vec<u8>, Failure> {
        let (Request { released, command }, payload) = decode(request)?;
        released.iter().for_each(|handle| _ = self.held.remove(handle));
        let answer = match command {
            Command::Describe => self.describe(),
            Command::Upload { dtype, shape } => {
                let tensor = Tensor::from_bytes(dtype, &shape, payload)?;
                Answer::Value(self.export(tensor.to_async(&self.device).await?.into())?)
            }
            Command::Download { tensor } => return self.download(tensor).await,
            Command::LoadModule => {
                Answer::Held(self.hold(Object::Module(Module::from_bytes(payload)?.confined()))?)
            }
            Command::GetFunction { module, name } => {
                let function = match module {
                    Some(module) => self.module(module)?.function(&name, &self.device)?,
                    None => registry::builtin(&name)?,
                };
                Answer::Held(self.hold(Object::Function(function))?)
            }
            Command::Call { function, arguments } => {
                let result = self.function(function)?.call_async(&self.import(&arguments)?).await?;
                Answer::Value(self.export(result)?)
            }
            Command::Time { function, arguments, batches } => {
                self.time(self.function(function)?, &self.import(&arguments)?, batches).await?
            }
        };
        encode(&Reply::Ok(answer), &[])
    }

    fn describe(&self) -> Answer {
        let MemoryUse { live_bytes, pooled_bytes, peak_bytes, .. } = self.device.memory();
        let device = self.device.to_string();
        Answer::Description(Description { device, live_bytes, pooled_bytes, peak_bytes })
    }

    async fn download(&self, tensor: Handle) -> Result<Vec<u8>, Failure> {
        let tensor = self.tensor(tensor)?;
        check_payload(tensor.size_bytes())?;
        let dense = tensor.to_async(&Device::cpu()?).await?.contiguous()?;
        encode(&Reply::Ok(Answer::Elements), dense.bytes().unwrap_or_default())
    }

    async fn time(&self, function: &Function, arguments: &[Value], batches: Batches) -> Reply {
        let Batches { number, repeat, min_batch } = batches;
        check_limit("batches", repeat, MAX_REPEAT)?;
        let evaluator = TimeEvaluator::new(number, repeat).with_min_batch(min_batch);
        let call = async || function.call_async(arguments).await.map(drop);
        Ok(Answer::Times(evaluator.time_async(call, &self.device, &self.clock).await?))
    }

    fn import(&self, data: &[Datum<Handle>]) -> Result<Vec<Value>, Failure> {
        let import = |datum: &Datum<Handle>| {
            Ok(match datum {
                Datum::None => Value::None,
                Datum::Bool(value) => Value::Bool(*value),
                Datum::Int(value) => Value::Int(*value),
                Datum::Float(value) => Value::Float(*value),
                Datum::Str(text) => Value::Str(text.clone()),
                Datum::Array(items) => Value::Array(self.import(items)?),
                Datum::Tensor(handle) => Value::Tensor(self.tensor(*handle)?.clone()),
            })
        };
        data.iter().map(import).collect()
    }

    /// Its tensors stay here.
    fn export(&mut self, value: Value) -> Result<Datum<HeldTensor>, Failure> {
        Datum::from_value(value, &mut |tensor| {
            let (dtype, shape) = (tensor.dtype(), tensor.shape().into());
            Ok(HeldTensor { handle: self.hold(Object::Tensor(tensor))?, dtype, shape })
        })
    }

    fn hold(&mut self, held: Object) -> Result<Handle, Failure> {
        check_limit("tensors, modules and functions at a time", self.held.len() + 1, MAX_HELD)?;
        let handle = self.next_handle;
        self.next_handle += 1;
        self.held.insert(handle, held);
        Ok(handle)
    }

    fn tensor(&self, handle: Handle) -> Result<&Tensor, Failure> {
        match self.held.get(&handle) {
            Some(Object::Tensor(tensor)) => Ok(tensor),
            _ => Err(not_held("tensor", handle)),
        }
    }

    fn module(&self, handle: Handle) -> Result<&Module, Failure> {
        match self.held.get(&handle) {
            Some(Object::Module(module)) => Ok(module),
            _ => Err(not_held("module", handle)),
        }
    }

    fn function(&self, handle: Handle) -> Result<&Function, Failure> {
        match self.held.get(&handle) {
            Some(Object::Function(function)) => Ok(function),
            _ => Err(not_held("function", handle)),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.held.clear();
        self.device.release_pooled();
    }
}

fn not_held(noun: &str, handle: Handle) -> Failure {
    Failure::of_value(format!("the session holds no {noun} {handle}"))
}

/// A message may quote the request, so it is cut to a length that always fits in a head.
fn refusal(mut failure: Failure) -> Vec<u8> {
    failure.message.truncate(failure.message.floor_char_boundary(4096));
    encode(&Reply::Err(failure), &[]).expect("a short failure is within the limits")
}
