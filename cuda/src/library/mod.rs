//! NVIDIA's libraries, loaded at run time, and the checked way to call them.
//!
//! cudarc gives every function's signature and type. Its loader is not used: it panics on what is
//! missing, takes no path, and prefers a toolkit's stub of the driver to the driver.

mod process;
mod search;
mod signature;
mod status;

use std::ffi::c_void;
use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;

pub(crate) use process::stay_loaded;
pub use process::{file_holding, loaded_files};
pub use search::package_folders;
pub(crate) use signature::{Signature, call};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Driver,
    Cufft,
    Nvrtc,
}

impl Library {
    /// The version, as major and minor. For the driver it is the newest CUDA that it runs.
    pub fn version(self) -> Result<(i32, i32), Error> {
        self.version_of(self.load()?)
    }

    /// The file that it was loaded from.
    pub fn path(self) -> Option<PathBuf> {
        let address = self.address(self.version_function()).ok()?;
        // SAFETY: the library stays loaded.
        unsafe { file_holding(address) }.map(|(path, _)| path)
    }

    /// Tells builds apart, wherever their files lie. The version alone has no patch number.
    pub(crate) fn identity(self) -> Result<String, Error> {
        let (major, minor) = self.version()?;
        let size_bytes = self.path().and_then(|path| path.metadata().ok()).map(|file| file.len());
        Ok(format!("{self} {major}.{minor} of {size_bytes:?} bytes"))
    }

    pub(crate) fn remedy(self) -> &'static str {
        match self {
            Self::Driver => {
                "install NVIDIA's driver, 525 or later, or start the container with --gpus all"
            }
            Self::Cufft => {
                "pip install nvidia-cufft (CUDA 13) or nvidia-cufft-cu12 (CUDA 12), or put its \
                 folder on LD_LIBRARY_PATH"
            }
            Self::Nvrtc => {
                "pip install nvidia-cuda-nvrtc (CUDA 13) or nvidia-cuda-nvrtc-cu12 (CUDA 12), or \
                 put its folder on LD_LIBRARY_PATH"
            }
        }
    }

    /// A failure is not remembered: the application may load the library later.
    pub(crate) fn load(self) -> Result<&'static libloading::Library, Error> {
        static OPEN: [OnceLock<libloading::Library>; 3] = [const { OnceLock::new() }; 3];
        if let Some(library) = OPEN[self as usize].get() {
            return Ok(library);
        }
        let library = search::open(self).ok_or(Error::Missing(self))?;
        Ok(OPEN[self as usize].get_or_init(|| library))
    }

    /// # Safety
    /// `F` is the function's type.
    pub(crate) unsafe fn function<F: Copy>(self, name: &'static str) -> Result<F, Error> {
        // SAFETY: the caller's promise, and the library stays loaded.
        unsafe { self.function_in(self.load()?, name) }
    }

    pub(crate) fn address(self, function: &'static str) -> Result<*const c_void, Error> {
        // SAFETY: any symbol has an address.
        unsafe { self.function(function) }
    }

    unsafe fn function_in<F: Copy>(
        self,
        file: &libloading::Library,
        function: &'static str,
    ) -> Result<F, Error> {
        // SAFETY: the caller knows the type.
        let symbol = unsafe { file.get::<F>(function) };
        symbol.map(|symbol| *symbol).map_err(|_| Error::MissingFunction { library: self, function })
    }

    fn version_function(self) -> &'static str {
        match self {
            Self::Driver => "cuDriverGetVersion",
            Self::Cufft => "cufftGetVersion",
            Self::Nvrtc => "nvrtcVersion",
        }
    }

    /// It fails for a toolkit's stub.
    fn version_of(self, file: &libloading::Library) -> Result<(i32, i32), Error> {
        let (name, mut number, mut minor) = (self.version_function(), 0, 0);
        // SAFETY: these are the functions' types, and they write only to the two integers.
        let code = unsafe {
            if self == Self::Nvrtc {
                self.function_in::<unsafe extern "C" fn(*mut i32, *mut i32) -> u32>(file, name)?(
                    &mut number,
                    &mut minor,
                )
            } else {
                self.function_in::<unsafe extern "C" fn(*mut i32) -> u32>(file, name)?(&mut number)
            }
        };
        match self {
            _ if code != 0 => Err(Error::Missing(self)),
            Self::Driver => Ok((number / 1000, number % 1000 / 10)),
            Self::Cufft => Ok((number / 1000, number % 1000 / 100)),
            Self::Nvrtc => Ok((number, minor)),
        }
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Driver => "the NVIDIA driver",
            Self::Cufft => "cuFFT",
            Self::Nvrtc => "NVRTC",
        })
    }
}
