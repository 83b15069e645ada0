//! Where a user sees a generated kernel, and may replace it or its compiler.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs, io};

use dftops_core::Cache;
use dftops_kernel::{Language, Launch, Routine};

use crate::{Error, Function, Value, lock, registry};
use dftops_files::replace_file;

/// The registry's name for a function of a kernel's name, language and source. It returns the
/// source to compile, or nothing to keep it.
pub const SOURCE_HOOK: &str = "dftops.source_hook";
/// The registry's name for a function of CUDA source and an architecture such as `sm_90`. It returns
/// a cubin as bytes or PTX as a string, and runs in place of NVRTC.
pub const CUDA_COMPILE_HOOK: &str = "dftops.cuda_compile_hook";

/// More kernels than this in one process come of ever new constants, and the old are not used again.
const MAX_KERNELS: usize = 2048;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Hooks {
    source: Option<Function>,
    pub cuda_compile: Option<Function>,
}

impl Hooks {
    pub fn current() -> Self {
        Self { source: registry::get(SOURCE_HOOK), cuda_compile: registry::get(CUDA_COMPILE_HOOK) }
    }

    /// What to compile in place of `source`: the file that overrides it, then what the hook makes of it.
    pub fn revise(
        &self,
        name: &str,
        language: Language,
        mut source: String,
    ) -> Result<String, Error> {
        let extension = if language == Language::Cuda { "cu" } else { "wgsl" };
        let folder =
            |variable| env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
        let file = format!("{name}_{:.8}.{extension}", blake3::hash(source.as_bytes()).to_hex());
        let failed = |path: PathBuf| |source| Error::KernelFile { path, source };
        if let Some(path) = folder("DFTOPS_DUMP_KERNELS").map(|folder| folder.join(&file)) {
            dump(&path, &source).map_err(failed(path))?;
        }
        if let Some(folder) = folder("DFTOPS_KERNEL_OVERRIDES") {
            match fs::read_to_string(folder.join(&file)) {
                Ok(edited) => source = edited.trim_start_matches('\u{feff}').into(),
                Err(error) if error.kind() == io::ErrorKind::NotFound && folder.is_dir() => {}
                Err(error) => return Err(failed(folder.join(&file))(error)),
            }
        }
        let Some(hook) = &self.source else { return Ok(source) };
        match hook.call(&[name.into(), language.name().into(), source.as_str().into()])? {
            Value::None => Ok(source),
            revised => Ok(revised.as_str()?.into()),
        }
    }
}

/// A file that is there already may have been edited, so it stays.
fn dump(path: &Path, source: &str) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    replace_file(path, |mut file| file.write_all(source.as_bytes()))
}

/// A device's compiled kernels, which last as long as the hooks that they were made under.
pub(crate) struct Compiled<K>(Mutex<(Hooks, Kernels<K>)>);

type Kernels<K> = Cache<(Routine, Arc<K>)>;

impl<K> Default for Compiled<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K> Compiled<K> {
    /// No lock is held while a hook runs or is dropped, since that may launch kernels of its own.
    pub fn get(
        &self,
        launch: &Launch,
        language: Language,
        compile: impl FnOnce(&str, &Hooks) -> Result<K, Error>,
    ) -> Result<Arc<K>, Error> {
        let (hooks, routine) = (Hooks::current(), launch.routine());
        let mut held = lock(&self.0);
        let is_stale = held.0 != hooks;
        let stale = is_stale.then(|| std::mem::replace(&mut *held, (hooks.clone(), Cache::new())));
        let found = held.1.find(|(key, _)| key == routine).map(|(_, kernel)| kernel.clone());
        drop((held, stale));
        if let Some(kernel) = found {
            return Ok(kernel);
        }
        let source = hooks.revise(routine.name(), language, launch.source(language)?)?;
        let kernel = Arc::new(compile(&source, &hooks)?);
        let mut held = lock(&self.0);
        if held.0 == hooks {
            held.1.insert((routine.clone(), kernel.clone()));
            held.1.trim(MAX_KERNELS, |_| 1);
        }
        Ok(kernel)
    }
}
