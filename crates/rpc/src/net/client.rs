//! The side that asks.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{mem, process};

use dftops_runtime::{DataType, Module, Tensor};

use super::link::Link;
use super::stream::Interrupt;
use super::{Address, Error, Role, lock};
use crate::protocol::{
    Answer, Batches, Command, Datum, Description, Failure, Handle, HeldTensor, Reply, Request,
    check_payload, decode, encode,
};

/// A session with a peer. Clones share it, and threads take turns.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    /// Or else why there is none any more.
    link: Mutex<Result<Link, String>>,
    released: Mutex<Vec<Handle>>,
    timeout: Duration,
    /// The child of a `fork` shares the socket, and may find the locks taken, so it uses neither.
    process_id: u32,
}

/// A tensor on the peer's device.
#[derive(Clone)]
pub struct RemoteTensor {
    lease: Arc<Lease>,
    pub dtype: DataType,
    pub shape: Vec<usize>,
}

pub struct RemoteModule(Lease);

pub struct RemoteFunction(Lease);

/// Something that the peer holds for us. Once this is dropped, the next request frees it.
struct Lease {
    client: Client,
    handle: Handle,
}

impl Client {
    /// Waits for a free peer. `timeout` is for that, and then for each request.
    pub fn connect(
        address: &Address,
        timeout: Duration,
        interrupt: Interrupt,
    ) -> Result<Self, Error> {
        let link = Mutex::new(Ok(Link::open(address, Role::Client, interrupt)?));
        let client = Self(Arc::new(Shared {
            link,
            released: Mutex::default(),
            timeout,
            process_id: process::id(),
        }));
        match client.describe() {
            Err(Error::TimedOut) => Err(Error::NoPeer),
            described => described.map(|_| client),
        }
    }

    /// Ends the session, which frees all that the peer holds for it.
    pub fn close(&self) {
        if !self.0.is_inherited() {
            hang_up(&mut lock(&self.0.link), "it was closed".into());
        }
    }

    pub fn describe(&self) -> Result<Description, Error> {
        match self.ask(Command::Describe, &[])? {
            Answer::Description(description) => Ok(description),
            _ => Err(wrong_answer()),
        }
    }

    pub fn upload(&self, tensor: &Tensor) -> Result<RemoteTensor, Error> {
        check_payload(tensor.size_bytes())?;
        let command = Command::Upload { dtype: tensor.dtype(), shape: tensor.shape().into() };
        match self.ask(command, &tensor.to_bytes()?)? {
            Answer::Value(Datum::Tensor(held)) => Ok(self.adopt(&held)),
            _ => Err(wrong_answer()),
        }
    }

    pub fn load_module(&self, module: &Module) -> Result<RemoteModule, Error> {
        self.ask_to_hold(Command::LoadModule, &module.to_bytes()?).map(RemoteModule)
    }

    /// One of the runtime's own.
    pub fn function(&self, name: &str) -> Result<RemoteFunction, Error> {
        self.function_in(None, name)
    }

    fn function_in(&self, module: Option<Handle>, name: &str) -> Result<RemoteFunction, Error> {
        let command = Command::GetFunction { module, name: name.into() };
        self.ask_to_hold(command, &[]).map(RemoteFunction)
    }

    fn ask_to_hold(&self, command: Command, payload: &[u8]) -> Result<Lease, Error> {
        match self.ask(command, payload)? {
            Answer::Held(handle) => Ok(Lease { client: self.clone(), handle }),
            _ => Err(wrong_answer()),
        }
    }

    fn ask(&self, command: Command, payload: &[u8]) -> Result<Answer, Error> {
        self.ask_and_read(command, payload, |answer, _| Ok(answer))
    }

    /// `read` takes the answer and its payload.
    fn ask_and_read<T>(
        &self,
        command: Command,
        payload: &[u8],
        read: impl FnOnce(Answer, &[u8]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.0.is_inherited() {
            let reason =
                "the session is that of the process that this was forked from; connect again";
            return Err(Error::Closed(reason.into()));
        }
        let mut state = lock(&self.0.link);
        let link =
            state.as_mut().map_err(|why| Error::Closed(format!("the session is over: {why}")))?;
        let request = Request { released: mem::take(&mut lock(&self.0.released)), command };
        let message = encode(&request, payload)
            .inspect_err(|_| lock(&self.0.released).extend(&request.released))?;
        // A reply that came late would be taken for the next request's.
        let reply = link
            .exchange(message, self.0.timeout)
            .inspect_err(|it| hang_up(&mut state, it.to_string()))?;
        let (answer, payload) =
            decode::<Reply>(&reply).map_err(|it| Error::Protocol(it.message))?;
        read(answer?, payload)
    }

    fn adopt(&self, held: &HeldTensor) -> RemoteTensor {
        let lease = Arc::new(Lease { client: self.clone(), handle: held.handle });
        RemoteTensor { lease, dtype: held.dtype, shape: held.shape.clone() }
    }

    fn handles(&self, data: &[Datum<RemoteTensor>]) -> Result<Vec<Datum<Handle>>, Failure> {
        let mut handle = |RemoteTensor { lease, .. }: &RemoteTensor| {
            let is_ours = Arc::ptr_eq(&lease.client.0, &self.0);
            is_ours
                .then_some(lease.handle)
                .ok_or_else(|| Failure::of_value("the tensor is another session's"))
        };
        data.iter().map(|datum| datum.try_map(&mut handle)).collect()
    }
}

impl RemoteTensor {
    /// A copy on our CPU.
    pub fn download(&self) -> Result<Tensor, Error> {
        let Lease { client, handle } = &*self.lease;
        client.ask_and_read(
            Command::Download { tensor: *handle },
            &[],
            |answer, bytes| match answer {
                Answer::Elements => Ok(Tensor::from_bytes(self.dtype, &self.shape, bytes)?),
                _ => Err(wrong_answer()),
            },
        )
    }
}

impl RemoteModule {
    pub fn function(&self, name: &str) -> Result<RemoteFunction, Error> {
        self.0.client.function_in(Some(self.0.handle), name)
    }
}

impl RemoteFunction {
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    pub fn call(&self, arguments: &[Datum<RemoteTensor>]) -> Result<Datum<RemoteTensor>, Error> {
        let Lease { client, handle } = &self.0;
        let command = Command::Call { function: *handle, arguments: client.handles(arguments)? };
        match client.ask(command, &[])? {
            Answer::Value(result) => result.try_map(&mut |held| Ok(client.adopt(held))),
            _ => Err(wrong_answer()),
        }
    }

    /// The mean time of a call in each batch, by the peer's clock.
    pub fn time(
        &self,
        arguments: &[Datum<RemoteTensor>],
        batches: Batches,
    ) -> Result<Vec<Duration>, Error> {
        let Lease { client, handle } = &self.0;
        let arguments = client.handles(arguments)?;
        match client.ask(Command::Time { function: *handle, arguments, batches }, &[])? {
            Answer::Times(times) => Ok(times),
            _ => Err(wrong_answer()),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.client.0.is_inherited() {
            lock(&self.client.0.released).push(self.handle);
        }
    }
}

impl Shared {
    fn is_inherited(&self) -> bool {
        self.process_id != process::id()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.is_inherited() {
            hang_up(&mut lock(&self.link), String::new());
        }
    }
}

fn hang_up(state: &mut Result<Link, String>, reason: String) {
    if let Ok(link) = mem::replace(state, Err(reason)) {
        link.hang_up();
    }
}

fn wrong_answer() -> Error {
    Error::Protocol("the peer's answer does not fit the request".into())
}
