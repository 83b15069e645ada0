//! A device's buffers, and the pool that they return to.

use std::any::Any;
use std::sync::Mutex;

use super::Backend;
#[cfg(unix)]
use super::arena::{Arena, MIN_ARENA_BYTES};
use crate::{Device, DeviceKind, Error, lock};

/// Sizes are rounded up to this, which is also how the host's buffers are aligned.
pub(super) const GRAIN_BYTES: usize = 64;
/// Bounds the time that a search of the pool takes.
const MAX_IDLE_BUFFERS: usize = 256;

/// One allocation.
pub(crate) struct Memory {
    /// Null on a device whose memory has no addresses.
    pub address: *mut u8,
    pub size_bytes: usize,
    /// Frees it when dropped, unless it is the arena's.
    #[allow(dead_code, reason = "only WebGPU looks at it")]
    pub owner: Box<dyn Any + Send + Sync>,
}

// SAFETY: the address is of plain numbers, which are written only by their sole owner.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

/// The memory that dftops holds on a device, not counting what transforms keep for their tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// In tensors.
    pub live_bytes: usize,
    /// Waiting to be used again.
    pub pooled_bytes: usize,
    /// The most that the two have been together.
    pub peak_bytes: usize,
    /// The most that has been in tensors.
    pub peak_live_bytes: usize,
}

/// It grows to at most 1.4 times the most that tensors have needed at once.
pub(super) struct Pool(Mutex<Buffers>);

#[derive(Default)]
struct Buffers {
    /// The one that has waited longest is first.
    idle: Vec<Memory>,
    /// On the CPU, it has the large buffers.
    #[cfg(unix)]
    arena: Option<Arena>,
    usage: MemoryUse,
}

impl Pool {
    pub fn new(_kind: DeviceKind) -> Self {
        Self(Mutex::new(Buffers {
            #[cfg(unix)]
            arena: (_kind == DeviceKind::Cpu).then(Arena::default),
            ..Buffers::default()
        }))
    }

    pub fn usage(&self) -> MemoryUse {
        lock(&self.0).usage
    }

    pub fn release(&self) {
        let mut buffers = lock(&self.0);
        buffers.shrink_to(0);
        let usage = &mut buffers.usage;
        (usage.peak_bytes, usage.peak_live_bytes) = (usage.live_bytes, usage.live_bytes);
    }

    fn take(&self, backend: &dyn Backend, size_bytes: usize) -> Result<Memory, Error> {
        let size_bytes = size_bytes.max(1).next_multiple_of(GRAIN_BYTES);
        let mut buffers = lock(&self.0);
        let memory = buffers.take(backend, size_bytes).or_else(|_| {
            buffers.shrink_to(0);
            buffers.take(backend, size_bytes)
        })?;
        let usage = &mut buffers.usage;
        usage.live_bytes += memory.size_bytes;
        usage.peak_live_bytes = usage.peak_live_bytes.max(usage.live_bytes);
        usage.peak_bytes = usage.peak_bytes.max(usage.live_bytes + usage.pooled_bytes);
        Ok(memory)
    }

    fn give_back(&self, memory: Memory) {
        let mut buffers = lock(&self.0);
        buffers.usage.live_bytes -= memory.size_bytes;
        buffers.usage.pooled_bytes += memory.size_bytes;
        #[cfg(unix)]
        if let Some(arena) = buffers.arena.as_mut().filter(|_| memory.size_bytes >= MIN_ARENA_BYTES)
        {
            return arena.give_back(memory.address, memory.size_bytes);
        }
        buffers.idle.push(memory);
        if buffers.idle.len() > MAX_IDLE_BUFFERS {
            buffers.remove(0);
        }
    }
}

impl Buffers {
    fn take(&mut self, backend: &dyn Backend, size_bytes: usize) -> Result<Memory, Error> {
        #[cfg(unix)]
        if let Some(arena) = self.arena.as_mut().filter(|_| size_bytes >= MIN_ARENA_BYTES) {
            let lacking = || Error::OutOfMemory { size_bytes };
            let (size_bytes, idle_bytes) =
                (Arena::whole_pages(size_bytes).ok_or_else(lacking)?, arena.idle_bytes());
            let address = arena.take(size_bytes).ok_or_else(lacking)?;
            self.usage.pooled_bytes -= idle_bytes - arena.idle_bytes();
            // New pages take no memory until they are written.
            self.make_room(size_bytes);
            return Ok(Memory { address, size_bytes, owner: Box::new(()) });
        }
        self.best_fit(size_bytes).map(Ok).unwrap_or_else(|| {
            self.make_room(size_bytes);
            backend.allocate(size_bytes)
        })
    }

    /// Keeps the pool within its limit, when a buffer of this size is about to be in use.
    fn make_room(&mut self, size_bytes: usize) {
        let needed_bytes = self.usage.live_bytes.saturating_add(size_bytes);
        let peak_bytes = self.usage.peak_live_bytes.max(needed_bytes);
        self.shrink_to((peak_bytes - needed_bytes).saturating_add(peak_bytes / 5 * 2));
    }

    /// Of equal ones the last to come back, which may still be in the cache.
    fn best_fit(&mut self, size_bytes: usize) -> Option<Memory> {
        let sizes = self.idle.iter().map(|memory| memory.size_bytes).enumerate().rev();
        let fitting =
            sizes.filter(|&(_, size)| size >= size_bytes && size - size_bytes <= size / 5);
        let (position, _) = fitting.min_by_key(|&(_, size)| size)?;
        Some(self.remove(position))
    }

    fn shrink_to(&mut self, pooled_bytes: usize) {
        while self.usage.pooled_bytes > pooled_bytes && !self.idle.is_empty() {
            self.remove(0);
        }
        #[cfg(unix)]
        if let Some(arena) = self.arena.as_mut().filter(|_| self.usage.pooled_bytes > pooled_bytes)
        {
            arena.shrink_to(pooled_bytes);
            self.usage.pooled_bytes = arena.idle_bytes();
        }
    }

    fn remove(&mut self, position: usize) -> Memory {
        self.usage.pooled_bytes -= self.idle[position].size_bytes;
        self.idle.remove(position)
    }
}

/// What a tensor and its views share.
pub(crate) struct Storage {
    pub device: Device,
    /// `None` only while it is dropped.
    memory: Option<Memory>,
    is_foreign: bool,
}

impl Storage {
    /// It holds whatever its last user left.
    pub fn new(device: &Device, size_bytes: usize) -> Result<Self, Error> {
        let backend = device.backend()?;
        let memory = device.with_pool(|pool| pool.take(backend, size_bytes))??;
        Ok(Self { device: device.clone(), memory: Some(memory), is_foreign: false })
    }

    pub fn foreign(device: &Device, memory: Memory) -> Self {
        Self { device: device.clone(), memory: Some(memory), is_foreign: true }
    }

    pub fn is_foreign(&self) -> bool {
        self.is_foreign
    }

    pub fn memory(&self) -> &Memory {
        self.memory.as_ref().expect("the storage is alive")
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if self.is_foreign {
            // Its owner knows nothing of our kernels. A device that fails here runs none any more.
            let _ = self.device.wait();
        } else {
            let memory = &mut self.memory;
            let _ = self.device.with_pool(|pool| memory.take().map(|it| pool.give_back(it)));
            // What is left is a parent process's GPU memory, and freeing it would call the driver.
            std::mem::forget(memory.take());
        }
    }
}
