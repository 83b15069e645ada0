//! An NVIDIA GPU as a device. All its work goes through one stream.

use std::sync::{Arc, Mutex};

use dftops_core::Call;
use dftops_cuda::{
    Buffer, Buffers, Context, DevicePtr, Executables, Gpu, Jobs, Kernel, Module, Stream, compiler,
};
use dftops_kernel::{Language, Launch};

use super::{Backend, Memory, Pending};
use crate::hooks::{Compiled, Hooks};
use crate::{DataType, Error, Tensor, Value, lock};

pub(super) struct Cuda {
    name: String,
    context: Context,
    architecture: u32,
    kernels: Compiled<Queued<Kernel>>,
    transforms: Mutex<Executables>,
    stream: Arc<Stream>,
}

/// What queued work may still use. The driver does not promise to wait before it frees it.
struct Queued<T> {
    resource: T,
    stream: Arc<Stream>,
}

impl<T> Drop for Queued<T> {
    fn drop(&mut self) {
        if let Err(error) = self.stream.wait() {
            log::debug!("while waiting to free a buffer or a kernel: {error}");
        }
    }
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self, Error> {
        let gpu = Gpu::open(ordinal)?;
        let context = gpu.context()?;
        let (stream, (kernels, transforms)) = (Arc::new(Stream::new(context)?), Default::default());
        let (name, architecture) = (gpu.name()?, gpu.limits()?.architecture);
        Ok(Self { name, context, architecture, kernels, transforms, stream })
    }

    fn queued<T>(&self, resource: T) -> Queued<T> {
        Queued { resource, stream: self.stream.clone() }
    }

    fn compile(&self, source: &str, hooks: &Hooks, shared_bytes: usize) -> Result<Kernel, Error> {
        let mut image = match &hooks.cuda_compile {
            None if source.contains('\0') => return Err(invalid!("a kernel's source holds a NUL")),
            None => compiler::cubin(source, self.architecture)?,
            Some(hook) => {
                match hook.call(&[source.into(), format!("sm_{}", self.architecture).into()])? {
                    Value::Str(ptx) => ptx.into(),
                    cubin => cubin.as_bytes()?.into(),
                }
            }
        };
        image.push(0);
        // SAFETY: it ends in a NUL. A hook is trusted to give a whole cubin, as with any code.
        let module = unsafe { Module::load(self.context, &image) }?;
        Ok(module.kernel(c"run", shared_bytes)?)
    }
}

impl Backend for Cuda {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn allocate(&self, size_bytes: usize) -> Result<Memory, Error> {
        let buffer = Buffer::new(self.context, size_bytes)?;
        let address = buffer.start().as_raw();
        Ok(Memory { address, size_bytes, owner: Box::new(self.queued(buffer)) })
    }

    fn write(&self, memory: &Memory, bytes: &[u8]) -> Result<(), Error> {
        assert!(bytes.len() <= memory.size_bytes);
        // SAFETY: the range was just checked.
        Ok(unsafe { self.stream.upload(bytes, start_of(memory)) }?)
    }

    fn read<'a>(&'a self, memory: &'a Memory, start: usize, bytes: &'a mut [u8]) -> Pending<'a> {
        assert!(start + bytes.len() <= memory.size_bytes);
        let from = start_of(memory).after(start);
        // SAFETY: the range was just checked.
        Box::pin(async move { Ok(unsafe { self.stream.download(from, bytes) }?) })
    }

    fn wait(&self) -> Pending<'_> {
        Box::pin(async { Ok(self.stream.wait()?) })
    }

    unsafe fn launch(
        &self,
        launch: &Launch,
        inputs: &[&Tensor],
        output: &Tensor,
    ) -> Result<(), Error> {
        let grid = launch.grid();
        let compile = |source: &str, hooks: &Hooks| {
            Ok(self.queued(self.compile(source, hooks, grid.shared_bytes)?))
        };
        let kernel = self.kernels.get(launch, Language::Cuda, compile)?;
        let addresses = inputs.iter().chain([&output]).map(|it| it.memory().address.addr() as i64);
        let arguments: Vec<_> = addresses.chain(launch.sizes()).collect();
        let blocks =
            grid.blocks.try_into().map_err(|_| invalid!("the kernel needs too many blocks"))?;
        let grid = dftops_cuda::Launch { blocks, threads: grid.threads as u32 };
        let _entered = self.context.enter()?;
        // SAFETY: the caller's promise. The arguments are laid out as the source declares them.
        Ok(unsafe { kernel.resource.launch(grid, &arguments[..], Stream::as_ref(&self.stream)) }?)
    }

    fn fourier(
        &self,
        call: &Call,
        input: &Tensor,
        operand: Option<&Tensor>,
        output: &mut Tensor,
    ) -> Result<(), Error> {
        let jobs = Jobs::new(call);
        let workspace = Tensor::unwritten(DataType::U8, &[jobs.workspace_bytes()], input.device())?;
        let buffers = Buffers {
            operand: operand.map_or(DevicePtr::NULL, first_of),
            ..Buffers::new(first_of(input), first_of(output), first_of(&workspace))
        };
        let transforms = &mut lock(&self.transforms);
        // SAFETY: the buffers have the call's sizes, and those that are written are apart from the
        // others. Their next users come later in this stream.
        Ok(unsafe { jobs.run(transforms, buffers, Stream::as_ref(&self.stream)) }?)
    }
}

fn start_of(memory: &Memory) -> DevicePtr {
    DevicePtr::from_raw(memory.address.cast())
}

fn first_of(tensor: &Tensor) -> DevicePtr {
    start_of(tensor.memory()).after(tensor.offset_bytes())
}
