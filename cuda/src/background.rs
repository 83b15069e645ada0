//! One thread that compiles and tries out kernels, so that the host's threads need not wait.
//!
//! It lives only while there is work. It takes one task at a time, so two layers that want the
//! same kernel compile it once, and no race disturbs another.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, mem, process, thread};

use crate::library::stay_loaded;
use crate::{Error, Executable, compiler, lock};

/// The usual stack of a main thread, which NVRTC's recursion may count on.
pub(crate) const COMPILER_STACK_BYTES: usize = 8 << 20;

static IS_TURNED_OFF: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The process that started the thread. The child of a `fork` has no such thread, and must wait
/// for none of the locks that it held.
static OWNER: AtomicU32 = AtomicU32::new(0);
static QUEUE: Mutex<Queue> = Mutex::new(Queue { orders: VecDeque::new(), has_thread: false });
/// Held during each task.
static BUSY: Mutex<()> = Mutex::new(());

struct Queue {
    orders: VecDeque<Order>,
    has_thread: bool,
}

struct Order {
    sources: Vec<String>,
    architecture: u32,
    stage: Arc<Mutex<Stage>>,
}

/// It is told whether the sources compiled. It may use the GPU and the log.
type Finish = Box<dyn FnOnce(Result<(), Error>) -> Option<Executable> + Send>;

enum Stage {
    Waiting(Finish),
    Done(Option<Box<Executable>>),
}

/// Dropping it cancels the work, and waits only if that is using the GPU. So nothing touches a
/// host's context or logger once its plans are gone.
pub(crate) struct Task(Arc<Mutex<Stage>>);

/// Makes this process wait for each kernel, as `DFTOPS_BACKGROUND=0` does.
pub fn never_compile_in_background() {
    IS_TURNED_OFF.store(true, Ordering::Relaxed);
}

pub(crate) fn is_allowed() -> bool {
    !IS_TURNED_OFF.load(Ordering::Relaxed)
        && env::var_os("DFTOPS_BACKGROUND").is_none_or(|value| value != "0")
        && [0, process::id()].contains(&OWNER.load(Ordering::Relaxed))
}

impl Task {
    /// `None` if the thread cannot be started.
    pub fn start(sources: Vec<String>, architecture: u32, finish: Finish) -> Option<Self> {
        let mut queue = lock(&QUEUE);
        if OWNER.load(Ordering::Relaxed) == 0 {
            // NVRTC registers exit handlers during its first compilation. Ours must be registered
            // after them, to run before them.
            compiler::warm_up(architecture).ok()?;
            stay_loaded();
            // SAFETY: the handler's library stays loaded.
            (unsafe { libc::atexit(wait_at_exit) } == 0).then_some(())?;
            OWNER.store(process::id(), Ordering::Relaxed);
        }
        if !queue.has_thread {
            let builder = thread::Builder::new().name("dftops-compile".into());
            builder.stack_size(COMPILER_STACK_BYTES).spawn(serve).ok()?;
            queue.has_thread = true;
        }
        let stage = Arc::new(Mutex::new(Stage::Waiting(finish)));
        queue.orders.retain(Order::is_wanted);
        queue.orders.push_back(Order { sources, architecture, stage: Arc::clone(&stage) });
        Some(Self(stage))
    }

    /// The executable that is to take over, once there is one. It never waits.
    pub fn take(&self) -> Option<Box<Executable>> {
        match &mut *self.0.try_lock().ok()? {
            Stage::Waiting(_) => None,
            Stage::Done(successor) => successor.take(),
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if OWNER.load(Ordering::Relaxed) == process::id() {
            *lock(&self.0) = Stage::Done(None);
        }
    }
}

impl Order {
    fn is_wanted(&self) -> bool {
        Arc::strong_count(&self.stage) > 1 && !IS_EXITING.load(Ordering::Relaxed)
    }

    fn fill(&self) {
        let mut sources = self.sources.iter().take_while(|_| self.is_wanted());
        let compiled = sources.try_for_each(|it| compiler::fill_cache(it, self.architecture));
        let mut stage = lock(&self.stage);
        if self.is_wanted()
            && let Stage::Waiting(finish) = mem::replace(&mut *stage, Stage::Done(None))
        {
            *stage = Stage::Done(finish(compiled).map(Box::new));
        }
    }
}

fn serve() {
    loop {
        let _busy = lock(&BUSY);
        let mut queue = lock(&QUEUE);
        let Some(order) = queue.orders.pop_front() else {
            queue.has_thread = false;
            return;
        };
        drop(queue);
        // After a panic, cuFFT goes on serving that shape.
        _ = catch_unwind(AssertUnwindSafe(|| order.fill()));
    }
}

/// NVRTC cannot be interrupted, and would crash if its own handlers ran while it compiles.
extern "C" fn wait_at_exit() {
    if OWNER.load(Ordering::Relaxed) == process::id() {
        IS_EXITING.store(true, Ordering::Relaxed);
        drop(lock(&BUSY));
    }
}
