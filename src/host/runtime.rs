//! Finds TensorRT's runtimes among the loaded libraries.
//!
//! We link to none of them: one binary serves versions 10 and 11, full and lean, and the Python
//! wheels keep TensorRT's symbols out of the global scope.

use std::ffi::c_void;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{mem, ptr};

use dftops_cuda::{file_holding, loaded_files};
use libloading::os::unix::{Library, RTLD_LAZY};

use crate::error::Error;
use crate::shim::{self, DftopsCreator, DftopsLogger, DftopsRegistry};

/// One copy of TensorRT, which is kept loaded from then on.
#[derive(Clone, Copy)]
pub struct Runtime {
    major: i32,
    get_registry: unsafe extern "C" fn() -> *mut DftopsRegistry,
    get_logger: Option<unsafe extern "C" fn() -> *mut DftopsLogger>,
    /// Where the file that holds it is loaded.
    base: usize,
}

impl Runtime {
    pub fn loaded() -> Vec<Self> {
        let files = loaded_files();
        let named = files.iter().filter(|file| {
            file.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libnvinfer"))
        });
        let mut runtimes: Vec<_> =
            named.filter_map(|file| Self::in_file(file)).chain(Self::in_global_scope()).collect();
        runtimes.sort_by_key(|runtime| runtime.base);
        runtimes.dedup_by_key(|runtime| runtime.base);
        runtimes
    }

    /// The runtime in the global scope, as when a program links TensorRT statically.
    pub fn in_global_scope() -> Option<Self> {
        Self::in_library(Library::this())
    }

    /// The runtime whose own shared library holds `address`, whatever that file is called.
    ///
    /// # Safety
    /// As for [`file_holding`].
    pub unsafe fn holding(address: *const c_void) -> Option<Self> {
        // SAFETY: the caller's promise.
        let (file, base) = unsafe { file_holding(address) }?;
        Self::in_file(&file).filter(|runtime| runtime.base == base)
    }

    /// Whether TensorRT is among the callers on this thread's stack.
    pub fn is_calling() -> bool {
        let mut frames = [ptr::null_mut(); 32];
        // SAFETY: the buffer has the size that is stated.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
        // SAFETY: each frame is of code that is running.
        frames.iter().take(count as usize).any(|&frame| unsafe { Self::holding(frame) }.is_some())
    }

    pub fn major(self) -> i32 {
        self.major
    }

    /// Whether the shim knows this version's vtables.
    pub fn is_supported(self) -> bool {
        matches!(self.major, 10 | 11)
    }

    pub fn registry(self) -> Result<Registry, Error> {
        if !self.is_supported() {
            return Err(Error::HostVersion(self.major));
        }
        // SAFETY: the function takes nothing, and its library stays loaded.
        let raw = unsafe { (self.get_registry)() };
        if raw.is_null() { Err(Error::Null("its registry")) } else { Ok(Registry(raw, self.major)) }
    }

    /// The logger of the application's builder or runtime: null while it has neither.
    pub fn logger(self) -> *mut DftopsLogger {
        // SAFETY: the function takes nothing, and its library stays loaded.
        self.get_logger.map_or(ptr::null_mut(), |get| unsafe { get() })
    }

    fn in_file(file: &Path) -> Option<Self> {
        // SAFETY: with RTLD_NOLOAD nothing new is loaded.
        Self::in_library(unsafe { Library::open(Some(file), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?)
    }

    fn in_library(library: Library) -> Option<Self> {
        // SAFETY: these are the signatures in TensorRT's headers, and the library is never closed.
        let runtime = unsafe {
            let version =
                library.get::<unsafe extern "C" fn() -> i32>("getInferLibVersion").ok()?();
            let get_registry = *library.get("getPluginRegistry").ok()?;
            Self {
                // Before TensorRT 10 the minor version had one digit.
                major: if version < 10_000 { version / 1000 } else { version / 10_000 },
                get_registry,
                get_logger: library.get("getLogger").ok().map(|symbol| *symbol),
                base: file_holding(get_registry as *const c_void)?.1,
            }
        };
        mem::forget(library);
        Some(runtime)
    }
}

/// A runtime's global `IPluginRegistry`, and its major version.
pub struct Registry(*mut DftopsRegistry, i32);

impl Registry {
    pub fn holds(&self, creator: *mut DftopsCreator) -> bool {
        let mut count = 0;
        // SAFETY: the registry is of this version, and its list lasts until it next changes.
        unsafe {
            let first = shim::dftops_shim_registered(self.0, self.1, &mut count);
            shim::slice(first, count).contains(&creator)
        }
    }

    /// Returns false if the creator's name and version are taken.
    ///
    /// # Safety
    /// `creator` lives as long as the registry.
    pub unsafe fn add(&self, creator: *mut DftopsCreator) -> bool {
        // SAFETY: the registry is of this version; the rest is the caller's promise.
        unsafe { shim::dftops_shim_register(self.0, self.1, creator) }
    }
}
