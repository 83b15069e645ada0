//! Keeps the runtime usable in the child of a `fork`, which has none of its parent's other threads.
//!
//! The child keeps the registry and the CPU's tensors, so a fork waits until no other thread is
//! changing them. A GPU's driver has threads and locks of its own, so the child may not use it.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::Duration;

use crate::{DeviceKind, Error};

/// The threads that hold a [`Delay`].
static DELAYING: AtomicUsize = AtomicUsize::new(0);
/// The threads that are in `fork`.
static FORKING: AtomicUsize = AtomicUsize::new(0);
/// A bit for each kind of GPU that this process has reached for.
static CLAIMED_GPUS: AtomicU8 = AtomicU8::new(0);
/// Those that its parent had, at the fork.
static INHERITED_GPUS: AtomicU8 = AtomicU8::new(0);

thread_local! {
    static DELAYS_HELD: Cell<usize> = const { Cell::new(0) };
}

/// No other thread forks while this lives. Its holder must not wait for a user's code, since a
/// thread that forks may hold Python's lock.
pub(crate) struct Delay(());

impl Delay {
    pub fn new() -> Self {
        if DELAYS_HELD.replace(DELAYS_HELD.get() + 1) == 0 {
            DELAYING.fetch_add(1, SeqCst);
            while FORKING.load(SeqCst) > 0 {
                DELAYING.fetch_sub(1, SeqCst);
                wait_for_none(&FORKING);
                DELAYING.fetch_add(1, SeqCst);
            }
        }
        Self(())
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        if DELAYS_HELD.replace(DELAYS_HELD.get() - 1) == 1 {
            DELAYING.fetch_sub(1, SeqCst);
        }
    }
}

fn wait_for_none(threads: &AtomicUsize) {
    while threads.load(SeqCst) > 0 {
        thread::sleep(Duration::from_micros(50));
    }
}

/// A value that no child finds half made.
pub(crate) fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let _delay = Delay::new();
        cell.get_or_init(make)
    })
}

/// A lock that no child finds taken. The fields are dropped in order.
pub(crate) struct Guard<'a, T> {
    locked: MutexGuard<'a, T>,
    _delay: Delay,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> Guard<'_, T> {
    let _delay = Delay::new();
    Guard { locked: crate::lock(mutex), _delay }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.locked
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.locked
    }
}

/// Comes before the first call to a GPU's driver, which children of this process then lose.
pub fn claim_gpu(kind: DeviceKind) -> Result<(), Error> {
    CLAIMED_GPUS.fetch_or(1 << kind as u8, SeqCst);
    check_usable(kind)
}

pub(crate) fn check_usable(kind: DeviceKind) -> Result<(), Error> {
    let is_inherited = INHERITED_GPUS.load(SeqCst) & (1 << kind as u8) != 0;
    if is_inherited { Err(Error::Forked(kind)) } else { Ok(()) }
}

#[cfg(unix)]
mod handlers {
    use super::{CLAIMED_GPUS, DELAYING, FORKING, INHERITED_GPUS, SeqCst, wait_for_none};

    /// The loader calls it. Registering on first use would itself race with a fork.
    #[used]
    #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
    #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
    static ON_LOAD: extern "C" fn() = register;

    extern "C" fn register() {
        // SAFETY: the handlers are functions of this library, and go when it is unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }

    extern "C" fn before() {
        finish_first_uses();
        FORKING.fetch_add(1, SeqCst);
        wait_for_none(&DELAYING);
    }

    /// Each of these is set up once. A child would wait for ever for one that was half done.
    /// What is named here is linked into every program, so the runtime's own tables use `once`.
    fn finish_first_uses() {
        let _ = dftops_cpu::Cpu::simd();
        // The engine's threads steal work through it.
        crossbeam_epoch::default_collector();
    }

    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }

    extern "C" fn in_child() {
        FORKING.store(0, SeqCst);
        DELAYING.store(0, SeqCst);
        INHERITED_GPUS.store(CLAIMED_GPUS.load(SeqCst), SeqCst);
    }
}
