//! Sends the `log` crate's messages to TensorRT's logger, or to standard error while it has none.

use std::ffi::{CString, c_void};
use std::io::{self, Write};
use std::sync::{Mutex, Once, PoisonError};

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::Runtime;
use crate::shim::{self, DftopsLogger, DftopsLoggerFinder};

#[derive(Clone, Copy)]
struct Finder {
    raw: *mut DftopsLoggerFinder,
    runtime: Runtime,
}

// SAFETY: TensorRT lets any thread call a finder.
unsafe impl Send for Finder {}

static FINDER: Mutex<Option<Finder>> = Mutex::new(None);

/// This library has its own copy of the `log` crate, so the host's logging is not touched.
pub fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if log::set_logger(&Forwarder).is_ok() {
            log::set_max_level(LevelFilter::Debug);
        }
    });
}

/// # Safety
/// `raw` is null, or an `ILoggerFinder` that lives while our plugins are in use.
pub unsafe fn set_finder(raw: *mut DftopsLoggerFinder) {
    // SAFETY: a polymorphic object starts with its vtable pointer, which tells whose object it is.
    // That file stays loaded while the object lives.
    let runtime = unsafe {
        let vtable = raw.cast::<*const c_void>().as_ref();
        vtable.and_then(|&at| Runtime::holding(at).or_else(Runtime::in_global_scope))
    };
    *FINDER.lock().unwrap_or_else(PoisonError::into_inner) =
        runtime.filter(|runtime| runtime.is_supported()).map(|runtime| Finder { raw, runtime });
}

/// The logger and its TensorRT's major version. It is never kept: the application may replace it.
fn current_logger() -> Option<(*mut DftopsLogger, i32)> {
    let finder = *FINDER.lock().unwrap_or_else(PoisonError::into_inner);
    let found = finder.map(|Finder { raw, runtime }| {
        // SAFETY: the promise made to `set_finder`, which also checked the version.
        (unsafe { shim::dftops_shim_find_logger(raw, runtime.major()) }, runtime.major())
    });
    found.filter(|(logger, _)| !logger.is_null()).or_else(|| {
        let supported = Runtime::loaded().into_iter().filter(|runtime| runtime.is_supported());
        let mut loggers = supported.map(|runtime| (runtime.logger(), runtime.major()));
        loggers.find(|(logger, _)| !logger.is_null())
    })
}

struct Forwarder;

impl Log for Forwarder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let message = format!("[dftops] {}", record.args()).replace('\0', " ");
        // nvinfer1::ILogger::Severity
        let severity = match record.level() {
            Level::Error => 1,
            Level::Warn => 2,
            Level::Info => 3,
            Level::Debug | Level::Trace => 4,
        };
        match current_logger() {
            Some((logger, major)) => {
                let message = CString::new(message).unwrap_or_default();
                // SAFETY: TensorRT has just given this logger, and the shim knows its version.
                unsafe { shim::dftops_shim_log(logger, major, severity, message.as_ptr()) };
            }
            // `eprintln!` would panic on a closed stream.
            None if record.level() <= Level::Warn => drop(writeln!(io::stderr(), "{message}")),
            None => {}
        }
    }

    fn flush(&self) {}
}
