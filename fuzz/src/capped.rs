//! An allocator that has little to give, so that code which trusts a declared size aborts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::{ptr, thread};

const MAX_BYTES: usize = 128 << 20;
/// Tensors are allocated zeroed. Small ones keep each run short.
const MAX_ZEROED_BYTES: usize = 4 << 20;

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: each call either fails or is the system's.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        within(MAX_BYTES, layout, || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        within(MAX_ZEROED_BYTES, layout, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

fn within(max_bytes: usize, layout: Layout, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    // Printing a backtrace takes much memory, and hangs without it.
    if layout.size() <= max_bytes || thread::panicking() { allocate() } else { ptr::null_mut() }
}
