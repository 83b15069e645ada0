//! Device memory, and the pool that it returns to.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::{Error, Gpu, lock};

/// Idle buffers may always take this much. Beyond it, no more than the peak of those in use.
const IDLE_FLOOR_BYTES: usize = 64 << 20;

/// The queue runs in order, so a buffer can be reused while work on it is still queued.
#[derive(Debug)]
pub struct Buffer {
    pub(crate) raw: wgpu::Buffer,
    size_bytes: usize,
    pool: Arc<Mutex<Pool>>,
}

/// A byte of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub buffer: &'a Buffer,
    pub offset_bytes: usize,
}

/// The device memory that buffers take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub used_bytes: usize,
    /// Idle, and kept for reuse.
    pub pooled_bytes: usize,
    /// The most that was ever used.
    pub peak_bytes: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Pool {
    /// By size.
    idle: HashMap<usize, Vec<wgpu::Buffer>>,
    memory: Memory,
}

impl Gpu {
    /// Its contents are unspecified. Kernels may touch all of its last 32-bit word.
    pub fn buffer(&self, size_bytes: usize) -> Result<Buffer, Error> {
        self.limits().check_buffer(size_bytes)?;
        let room_bytes = size_class(size_bytes).min(self.limits().buffer_bytes);
        let mut pool = lock(&self.0.pool);
        let raw = match pool.idle.get_mut(&room_bytes).and_then(Vec::pop) {
            Some(raw) => {
                pool.memory.pooled_bytes -= room_bytes;
                raw
            }
            None => self.allocate(&mut pool, room_bytes)?,
        };
        pool.memory.used_bytes += room_bytes;
        pool.memory.peak_bytes = pool.memory.peak_bytes.max(pool.memory.used_bytes);
        Ok(Buffer { raw, size_bytes, pool: self.0.pool.clone() })
    }

    pub fn memory(&self) -> Memory {
        lock(&self.0.pool).memory
    }

    /// Frees the buffers that are kept for reuse.
    pub fn free_idle(&self) {
        lock(&self.0.pool).free_idle();
    }

    fn allocate(&self, pool: &mut Pool, size_bytes: usize) -> Result<wgpu::Buffer, Error> {
        use wgpu::BufferUsages as Usages;
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size: size_bytes as u64,
            usage: Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST,
            mapped_at_creation: false,
        };
        let create = || self.checked(|device, _| device.create_buffer(&descriptor));
        if pool.memory.pooled_bytes > pool.memory.peak_bytes.max(IDLE_FLOOR_BYTES) {
            pool.free_idle();
        }
        create().or_else(|_| {
            pool.free_idle();
            create()
        })
    }
}

impl Pool {
    fn free_idle(&mut self) {
        // A browser would keep a dropped buffer until it collects its garbage.
        self.idle.drain().flat_map(|(_, buffers)| buffers).for_each(|buffer| buffer.destroy());
        self.memory.pooled_bytes = 0;
    }
}

/// Rounds up by less than an eighth, so that near sizes share buffers.
fn size_class(size_bytes: usize) -> usize {
    size_bytes.max(1).next_multiple_of((size_bytes.next_power_of_two() / 16).max(256))
}

impl Buffer {
    pub(crate) fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    pub fn at(&self, offset_bytes: usize) -> Place<'_> {
        Place { buffer: self, offset_bytes }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let (mut pool, room_bytes) = (lock(&self.pool), self.raw.size() as usize);
        pool.memory.used_bytes -= room_bytes;
        pool.memory.pooled_bytes += room_bytes;
        pool.idle.entry(room_bytes).or_default().push(self.raw.clone());
    }
}

impl Place<'_> {
    /// Checks that the buffer holds these bytes, counted from here.
    pub(crate) fn check_span(self, span: Range<i128>) -> Result<(), Error> {
        let [start, end] = [span.start, span.end].map(|at| at + self.offset_bytes as i128);
        let size_bytes = self.buffer.size_bytes;
        if start < 0 || end > size_bytes as i128 {
            return Err(Error::OutOfBounds { start, end, size_bytes });
        }
        Ok(())
    }
}
