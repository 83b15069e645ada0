//! Advice to the system on large buffers.

/// They take fewer faults to fill, and let the processor prefetch further. A refusal does no harm.
#[cfg(target_os = "linux")]
pub fn ask_for_huge_pages(address: *mut u8, size_bytes: usize) {
    const PAGE_BYTES: usize = 2 << 20;
    let skipped = address.align_offset(PAGE_BYTES);
    let pages = size_bytes.saturating_sub(skipped) / PAGE_BYTES;
    if pages > 0 {
        let start = address.wrapping_add(skipped).cast();
        // SAFETY: this advice changes the contents of no memory.
        unsafe { libc::madvise(start, pages * PAGE_BYTES, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn ask_for_huge_pages(_address: *mut u8, _size_bytes: usize) {}
