//! Finds NVIDIA's libraries: where the loader looks, then in pip's wheels and in toolkits.

use std::path::{Path, PathBuf};
use std::{env, iter};

use super::{Library, loaded_files};

/// Opens a copy of `library` that works, of the newest CUDA that the driver runs.
pub(super) fn open(library: Library) -> Option<libloading::Library> {
    // For CUDA 13 and then 12: the library's own major version, and its folder in the wheels.
    let (stem, flavours) = match library {
        Library::Driver => {
            let mut files = ["libcuda.so.1", "libcuda.so"].into_iter().filter_map(load);
            return files.find(|file| library.version_of(file).is_ok());
        }
        Library::Cufft => ("libcufft.so", [(12, "nvidia/cu13/lib"), (11, "nvidia/cufft/lib")]),
        Library::Nvrtc => ("libnvrtc.so", [(13, "nvidia/cu13/lib"), (12, "nvidia/cuda_nvrtc/lib")]),
    };
    let driver_is_12 = Library::Driver.version().is_ok_and(|(major, _)| major < 13);
    flavours[usize::from(driver_is_12)..].iter().find_map(|&(major, wheel)| {
        let name = format!("{stem}.{major}");
        let by_name = [stem, &name].into_iter().filter_map(load);
        let by_path =
            iter::once_with(|| installed(&name, wheel)).flatten().filter_map(load_with_builtins);
        by_name
            .chain(by_path)
            .find(|file| library.version_of(file).is_ok_and(|found| found.0 == major))
    })
}

fn load(name: impl AsRef<Path>) -> Option<libloading::Library> {
    // SAFETY: NVIDIA's libraries are made to be loaded at any time.
    unsafe { libloading::Library::new(name.as_ref()) }.ok()
}

/// NVRTC opens its builtins by name, and in early wheels does not look beside itself.
fn load_with_builtins(file: PathBuf) -> Option<libloading::Library> {
    let library = load(&file)?;
    if file.file_name()?.to_str()?.starts_with("libnvrtc") {
        let builtins = matches(file.parent()?, "libnvrtc-builtins.so.*");
        std::mem::forget(builtins.iter().filter_map(load).collect::<Vec<_>>());
    }
    Some(library)
}

fn installed(name: &str, wheel: &str) -> Vec<PathBuf> {
    let in_wheels = package_folders().into_iter().map(|folder| folder.join(wheel));
    let in_prefixes =
        prefixes().into_iter().flat_map(|prefix| ["lib64", "lib"].map(|lib| prefix.join(lib)));
    in_wheels
        .chain(in_prefixes)
        .map(|folder| folder.join(name))
        .filter(|file| file.is_file())
        .collect()
}

/// Where Python packages are: around the loaded files, and in each environment.
pub fn package_folders() -> Vec<PathBuf> {
    let files = loaded_files();
    let around = files.iter().flat_map(|file| file.ancestors()).filter_map(|folder| {
        match folder.file_name()?.to_str()? {
            "site-packages" | "dist-packages" => Some(folder),
            // As after `pip install --target`.
            "trt_dft_plugins" | "tensorrt_libs" | "tensorrt_lean_libs" => folder.parent(),
            _ => None,
        }
    });
    let environments =
        prefixes().into_iter().flat_map(|at| matches(&at, "lib/python3*/*-packages"));
    let mut folders: Vec<_> = around.map(Path::to_path_buf).chain(environments).collect();
    folders.dedup();
    folders
}

/// The roots of Python environments and CUDA toolkits.
fn prefixes() -> Vec<PathBuf> {
    let named = ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"].map(env::var_os);
    let command = env::current_exe().unwrap_or_default();
    let own = command.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    let named = named.into_iter().flatten().map(PathBuf::from).filter(|path| path.is_absolute());
    own.map(Path::to_path_buf).into_iter().chain(named).chain(["/usr/local/cuda".into()]).collect()
}

fn matches(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}
