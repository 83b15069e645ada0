//! What all the threads of a process share: the plans, and the pool.
//!
//! The child of a `fork` has none of its parent's other threads, and one of them may have held a
//! lock. So the child forgets all of this, and starts again.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use crate::plans::Plans;

#[derive(Default)]
pub struct State {
    pub plans: Plans,
    #[cfg(not(target_family = "wasm"))]
    pub pool: crate::pool::Pool,
}

static STATE: AtomicPtr<State> = AtomicPtr::new(ptr::null_mut());

pub fn state() -> &'static State {
    if STATE.load(Ordering::Acquire).is_null() {
        forget_on_fork();
        // The loser of a race leaks its empty state.
        _ = STATE.compare_exchange(
            ptr::null_mut(),
            Box::into_raw(Box::default()),
            Ordering::AcqRel,
            Ordering::Acquire,
        );
    }
    // SAFETY: a state is never freed, and only a new process, on its one thread, unsets the pointer.
    unsafe { &*STATE.load(Ordering::Acquire) }
}

fn forget_on_fork() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);

    if !REGISTERED.load(Ordering::Acquire) {
        #[cfg(unix)]
        {
            extern "C" fn forget() {
                STATE.store(ptr::null_mut(), Ordering::Release);
            }
            // SAFETY: the handler only stores to an atomic, so it does no harm to register it twice.
            unsafe { libc::pthread_atfork(None, None, Some(forget)) };
        }
        REGISTERED.store(true, Ordering::Release);
    }
}
