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
