//! Scratch memory, which each thread keeps from one call to the next.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::slice;

use crate::simd::Real;
use crate::{Error, ask_for_huge_pages};

/// A larger buffer goes back to the allocator after use.
const MAX_KEPT_BYTES: usize = 32 << 20;

#[repr(C, align(64))]
struct CacheLine([u8; 64]);

type Buffer = Vec<MaybeUninit<CacheLine>>;

thread_local! {
    /// A stack, so that nested executables meet the same buffers in each call.
    static SPARE: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) };
}

/// Uninitialised memory, aligned for any vector.
pub struct Scratch {
    buffer: Buffer,
    start: *mut u8,
}

impl Scratch {
    pub fn take(bytes: usize) -> Result<Self, Error> {
        let spare =
            if bytes > 0 { SPARE.try_with(|spare| spare.borrow_mut().pop()) } else { Ok(None) };
        let (mut buffer, lines) =
            (spare.ok().flatten().unwrap_or_default(), bytes.div_ceil(size_of::<CacheLine>()));
        if buffer.capacity() < lines {
            buffer = Buffer::new();
            buffer.try_reserve_exact(lines).map_err(|_| Error::OutOfMemory { bytes })?;
        }
        let start = buffer.as_mut_ptr().cast::<u8>();
        // Such a buffer is mapped anew in each call, and small pages' faults would double its time.
        if bytes > MAX_KEPT_BYTES {
            ask_for_huge_pages(start, bytes);
        }
        if cfg!(test) {
            // SAFETY: the capacity covers `bytes`. All ones is a NaN, which exposes a stale read.
            unsafe { start.write_bytes(0xff, bytes) };
        }
        Ok(Self { buffer, start })
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if (1..=MAX_KEPT_BYTES / size_of::<CacheLine>()).contains(&self.buffer.capacity()) {
            // A thread that is ending has no stack any more, and the buffer is then freed.
            _ = SPARE.try_with(|spare| spare.borrow_mut().push(mem::take(&mut self.buffer)));
        }
    }
}

/// Scratch memory as a slice.
pub struct Numbers<T> {
    scratch: Scratch,
    len: usize,
    number: PhantomData<T>,
}

impl<T: Real> Numbers<T> {
    pub fn zeros(len: usize) -> Result<Self, Error> {
        let scratch = Scratch::take(len.saturating_mul(size_of::<T>()))?;
        // SAFETY: it has room for `len` numbers.
        unsafe { scratch.as_ptr().cast::<T>().write_bytes(0, len) };
        Ok(Self { scratch, len, number: PhantomData })
    }
}

impl<T> Deref for Numbers<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `zeros` initialised them.
        unsafe { slice::from_raw_parts(self.scratch.as_ptr().cast(), self.len) }
    }
}

impl<T> DerefMut for Numbers<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.scratch.as_ptr().cast(), self.len) }
    }
}
