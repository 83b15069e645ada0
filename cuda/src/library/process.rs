//! The files that this process has loaded.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fs, mem};

/// The files that are mapped into this process.
pub fn loaded_files() -> Vec<PathBuf> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let path_in = |line: &str| line.find('/').map(|start| PathBuf::from(&line[start..]));
    let mut files: Vec<_> = String::from_utf8_lossy(&maps).lines().filter_map(path_in).collect();
    files.dedup();
    files
}

/// The name and base address of the loaded file that holds `address`.
///
/// # Safety
/// That file, if there is one, is not unloaded during the call.
pub unsafe fn file_holding(address: *const c_void) -> Option<(PathBuf, usize)> {
    // SAFETY: `dladdr` takes any address, and the name lives while its file is loaded.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null()).then(|| {
            let name = OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes());
            (name.into(), info.dli_fbase.addr())
        })
    }
}

/// Keeps the library that holds this code loaded for good, as a thread of ours may be running it.
pub(crate) fn stay_loaded() {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: this code's file is loaded, and opening it again runs nothing. For the main program
    // that fails, and is not needed.
    unsafe {
        if let Some((path, _)) = file_holding(stay_loaded as *const c_void) {
            mem::forget(libloading::os::unix::Library::open(Some(path.as_os_str()), flags));
        }
    }
}
