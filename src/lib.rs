//! `libtrt_dft_plugins.so`: the operators of dftops as TensorRT plugins.
//!
//! This file holds the ways in, which are the library's only exports.

mod creators;
mod error;
#[doc(hidden)]
pub mod fields;
mod forwarded;
mod host;
mod lengths;
mod plugin;
mod shim;
mod tactics;
mod types;

use std::ptr;

use creators::Generation;
use error::{Error, guarded};
use host::{Runtime, logger};
use shim::{DftopsCreator, DftopsLoggerFinder};

/// Called by `IPluginRegistry::loadLibrary`, before [`getCreators`].
///
/// # Safety
/// `finder` is null, or an `ILoggerFinder` that lives while our plugins are in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn setLoggerFinder(finder: *mut DftopsLoggerFinder) {
    guarded("setLoggerFinder", (), || {
        // SAFETY: the caller's promise.
        unsafe { logger::set_finder(finder) };
        Ok(())
    });
}

/// The creators that `IPluginRegistry::loadLibrary` is to register.
///
/// The IPluginV2 ones are not among them, and register themselves. Of two creators with one name,
/// TensorRT 10's `deregisterLibrary` leaves one behind, and the library cannot then be loaded again.
#[unsafe(no_mangle)]
pub extern "C" fn getCreators(count: &mut i32) -> *const *mut DftopsCreator {
    *count = 0;
    guarded("getCreators", ptr::null(), || {
        let creators = creators::of(Generation::V3)?;
        *count = creators.len() as i32;
        Ok(creators.as_ptr())
    })
}

/// Registers the creators with each TensorRT in the process that lacks them.
///
/// Returns how many TensorRT runtimes now have them, or -1 after logging an error.
#[unsafe(no_mangle)]
pub extern "C" fn dftops_register_plugins() -> i32 {
    guarded("registering the plugins", -1, || register(&[Generation::V3, Generation::V2]))
}

fn register(generations: &[Generation]) -> Result<i32, Error> {
    let runtimes = Runtime::loaded();
    let outcomes: Vec<_> =
        runtimes.iter().map(|&runtime| creators::register(runtime, generations)).collect();
    match outcomes.iter().filter(|outcome| outcome.is_ok()).count() {
        0 => outcomes.into_iter().collect::<Result<(), _>>().map(|()| 0),
        served => Ok(served as i32),
    }
}

/// A plain `dlopen` registers the creators. When TensorRT itself opens the library, it is left those
/// of [`getCreators`]: it would refuse the library, or an engine that embeds it, if it had them.
extern "C" fn on_load() {
    guarded("loading the plugin library", (), || {
        let all = [Generation::V3, Generation::V2];
        register(if Runtime::is_calling() { &[Generation::V2] } else { &all }).map(drop)
    });
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;
