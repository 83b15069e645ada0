//! Where tensors lie and kernels run.

#[cfg(unix)]
mod arena;
mod cpu;
#[cfg(unix)]
mod cuda;
mod memory;
#[cfg(feature = "webgpu")]
mod webgpu;

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use dftops_core::Call;
use dftops_kernel::{DataType, Launch, Target};
pub use memory::MemoryUse;
pub(crate) use memory::{Memory, Storage};

use crate::{Error, Tensor, fork};

/// The kinds of [`Device`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    Cpu,
    Cuda,
    WebGpu,
}

/// A processor and its memory. Opening one again gives the same device.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    kind: DeviceKind,
    ordinal: usize,
    backend: Box<dyn Backend>,
    pool: memory::Pool,
}

/// What a browser must await. Elsewhere it blocks when it is polled.
pub(crate) type Pending<'a> = Pin<Box<dyn Future<Output = Result<(), Error>> + 'a>>;

/// What the runtime needs of a device. Work is done in the order in which it is asked for, so
/// memory may be used again as soon as its last reader has been asked.
pub(crate) trait Backend: Send + Sync {
    fn name(&self) -> String;

    fn supports(&self, _dtype: DataType) -> bool {
        true
    }

    /// A lost device fails from then on, and is opened anew.
    fn is_lost(&self) -> bool {
        false
    }

    fn allocate(&self, size_bytes: usize) -> Result<Memory, Error>;

    /// Frees any memory that the back end itself keeps for reuse.
    fn free_idle(&self) {}

    /// Writes at the start of `memory`, which holds `bytes` and has no other user.
    fn write(&self, memory: &Memory, bytes: &[u8]) -> Result<(), Error>;

    /// Reads a range that lies in `memory`.
    fn read<'a>(&'a self, memory: &'a Memory, start: usize, bytes: &'a mut [u8]) -> Pending<'a>;

    fn wait(&self) -> Pending<'_>;

    /// # Safety
    /// As for [`Device::launch`]. The output is not empty, and the types are supported.
    unsafe fn launch(
        &self,
        launch: &Launch,
        inputs: &[&Tensor],
        output: &Tensor,
    ) -> Result<(), Error>;

    /// The tensors are contiguous, are those that `call` was made for, and have no other writer.
    fn fourier(
        &self,
        call: &Call,
        input: &Tensor,
        operand: Option<&Tensor>,
        output: &mut Tensor,
    ) -> Result<(), Error>;
}

static OPEN: Mutex<Vec<Device>> = Mutex::new(Vec::new());

impl Device {
    /// The processor, with all its cores.
    pub fn cpu() -> Result<Self, Error> {
        dftops_cpu::Cpu::simd()?;
        Ok(Self::host())
    }

    /// An NVIDIA GPU, once it has done a small transform correctly.
    #[cfg(unix)]
    pub fn cuda(ordinal: usize) -> Result<Self, Error> {
        fork::claim_gpu(DeviceKind::Cuda)?;
        if let Some(device) = Self::find(DeviceKind::Cuda, ordinal) {
            return Ok(device);
        }
        let device = Self::new(DeviceKind::Cuda, ordinal, cuda::Cuda::open(ordinal)?);
        crate::fourier::try_out(&device)?;
        Ok(device.remembered())
    }

    /// The best WebGPU adapter.
    pub fn webgpu() -> Result<Self, Error> {
        crate::block_on(Self::webgpu_async())
    }

    /// As [`Self::webgpu`], for a host that may not block.
    #[doc(hidden)]
    pub async fn webgpu_async() -> Result<Self, Error> {
        fork::claim_gpu(DeviceKind::WebGpu)?;
        match Self::find(DeviceKind::WebGpu, 0).filter(|device| !device.0.backend.is_lost()) {
            Some(device) => Ok(device),
            #[cfg(feature = "webgpu")]
            None => {
                Ok(Self::new(DeviceKind::WebGpu, 0, webgpu::WebGpu::open().await?).remembered())
            }
            #[cfg(not(feature = "webgpu"))]
            None => Err(Error::NotBuilt(DeviceKind::WebGpu)),
        }
    }

    /// Its kind.
    pub fn kind(&self) -> DeviceKind {
        self.0.kind
    }

    /// Its number among those of its kind.
    pub fn ordinal(&self) -> usize {
        self.0.ordinal
    }

    /// Whether its kernels take this type. Its memory holds any.
    pub fn supports(&self, dtype: DataType) -> bool {
        self.0.backend.supports(dtype)
    }

    /// Returns when all the work that it was given is done.
    pub fn wait(&self) -> Result<(), Error> {
        crate::block_on(self.wait_async())
    }

    /// As [`Self::wait`], for a host that may not block.
    #[doc(hidden)]
    pub async fn wait_async(&self) -> Result<(), Error> {
        self.backend()?.wait().await
    }

    /// How much of its memory we hold.
    pub fn memory(&self) -> MemoryUse {
        self.with_pool(memory::Pool::usage).unwrap_or_default()
    }

    /// Frees the buffers that wait to be used again, and starts a new peak.
    pub fn release_pooled(&self) {
        if self.with_pool(memory::Pool::release).is_ok() {
            self.0.backend.free_idle();
        }
    }

    pub(crate) fn host() -> Self {
        Self::find(DeviceKind::Cpu, 0)
            .unwrap_or_else(|| Self::new(DeviceKind::Cpu, 0, cpu::Cpu).remembered())
    }

    pub(crate) fn is_host(&self) -> bool {
        self.kind() == DeviceKind::Cpu
    }

    pub(crate) fn target(&self) -> Target {
        if self.is_host() { Target::Cpu } else { Target::Gpu }
    }

    pub(crate) fn check_support(
        &self,
        dtypes: impl IntoIterator<Item = DataType>,
    ) -> Result<(), Error> {
        match dtypes.into_iter().find(|&dtype| !self.supports(dtype)) {
            Some(dtype) => Err(Error::LacksDType { device: self.kind(), dtype }),
            None => Ok(()),
        }
    }

    /// # Safety
    /// The tensors are on this device, and `launch` was made for their layouts and for its target.
    /// Nothing else reads or writes the output's memory meanwhile.
    pub(crate) unsafe fn launch(
        &self,
        launch: &Launch,
        inputs: &[&Tensor],
        output: &Tensor,
    ) -> Result<(), Error> {
        self.check_support(launch.routine().dtypes())?;
        if output.is_empty() {
            Ok(())
        } else {
            // SAFETY: the caller's promise, and the checks here.
            unsafe { self.backend()?.launch(launch, inputs, output) }
        }
    }

    pub(crate) fn backend(&self) -> Result<&dyn Backend, Error> {
        fork::check_usable(self.kind()).map(|()| &*self.0.backend)
    }

    /// A fork waits only for the CPU's pool, since its child cannot use a GPU's.
    fn with_pool<T>(&self, work: impl FnOnce(&memory::Pool) -> T) -> Result<T, Error> {
        fork::check_usable(self.kind())?;
        let _delay = self.is_host().then(fork::Delay::new);
        Ok(work(&self.0.pool))
    }

    pub(crate) fn new(kind: DeviceKind, ordinal: usize, backend: impl Backend + 'static) -> Self {
        let (backend, pool) = (Box::new(backend), memory::Pool::new(kind));
        Self(Arc::new(Shared { kind, ordinal, backend, pool }))
    }

    fn find(kind: DeviceKind, ordinal: usize) -> Option<Self> {
        fork::lock(&OPEN)
            .iter()
            .find(|open| (open.kind(), open.ordinal()) == (kind, ordinal))
            .cloned()
    }

    /// Of two threads that open a device at once, both get the first one's.
    fn remembered(self) -> Self {
        let mut open = fork::lock(&OPEN);
        let is_same =
            |other: &&mut Self| (other.kind(), other.ordinal()) == (self.kind(), self.ordinal());
        let lost = match open.iter_mut().find(is_same) {
            Some(first) if !first.0.backend.is_lost() => return first.clone(),
            Some(lost) => Some(std::mem::replace(lost, self.clone())),
            None => {
                open.push(self.clone());
                None
            }
        };
        // Dropping a device drops its hooks, which runs their owner's code.
        drop((open, lost));
        self
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

/// As `cpu, avx512`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.kind(), self.0.backend.name())
    }
}

/// As `cuda:0`.
impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind(), self.ordinal())
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::WebGpu => "webgpu",
        })
    }
}
