//! Modules: named functions, which may be saved.

mod file;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use dftops_kernel::Kernel;
pub(crate) use file::with_constants;

use dftops_files::replace_file;

use crate::error::in_file;
use crate::{Device, Error, Function, Program, Vm, registry};

/// How deeply imports may nest.
const MAX_DEPTH: usize = 16;

/// Kernels, programs and other functions by name, and the modules that it imports.
///
/// A name is looked for in the module itself, and then in each import in turn. A program may call
/// its module's kernels and functions, anything in the imports, and last anything in the registry.
#[derive(Clone, Debug, Default)]
pub struct Module {
    entries: BTreeMap<String, Entry>,
    imports: Vec<Module>,
    is_confined: bool,
}

#[derive(Clone, Debug)]
enum Entry {
    Kernel(Kernel),
    Program(Program),
    /// Native code, or a callback.
    Function(Function),
}

impl Module {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// The system library: the registered functions whose names start with `prefix`, without it.
    pub fn system(prefix: &str) -> Self {
        let entry = |name: String| Some((name.strip_prefix(prefix)?.into(), registry::get(&name)?));
        Self::of_functions(registry::names().into_iter().filter_map(entry))
    }

    /// Reads what [`Self::save`] wrote. Such a file holds no native code.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        in_file(path.as_ref(), || Self::from_bytes(&fs::read(&path)?))
    }

    /// Loads a shared library of CPU kernels that TVM compiled. TVM need not be installed.
    ///
    /// # Safety
    /// The library's code is run, so it must be sound and keep to TVM's ABI. Its kernels write into
    /// tensors that they are passed, whose memory nothing else may be reading or borrowing then.
    #[cfg(unix)]
    pub unsafe fn load_tvm(path: impl AsRef<Path>) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        in_file(path.as_ref(), || unsafe { crate::tvm::load(fs::read(&path)?) })
            .map(Self::of_functions)
    }

    /// Writes it with its imports, or else leaves `path` as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (path, bytes) = (path.as_ref(), self.to_bytes()?);
        in_file(path, || replace_file(path, |mut file| Ok(file.write_all(&bytes)?)))
    }

    /// Adds a kernel, in the place of whatever had the name.
    pub fn add_kernel(&mut self, name: &str, kernel: Kernel) {
        self.entries.insert(name.into(), Entry::Kernel(kernel));
    }

    /// Adds a program, in the place of whatever had the name.
    pub fn add_program(&mut self, name: &str, program: Program) {
        self.entries.insert(name.into(), Entry::Program(program));
    }

    /// Adds any function, in the place of whatever had the name. The module cannot then be saved.
    pub fn add_function(&mut self, name: &str, function: Function) {
        self.entries.insert(name.into(), Entry::Function(function));
    }

    /// Adds a module to look in, after those imported before.
    pub fn import(&mut self, module: Self) -> Result<(), Error> {
        if module.depth() >= MAX_DEPTH {
            let most = format!("at most {MAX_DEPTH}");
            return Err(Error::out_of_range("the depth of imports", most, module.depth() + 1));
        }
        self.imports.push(module);
        Ok(())
    }

    /// For a stranger's module: of the registry, its programs may call only what is built in.
    #[doc(hidden)]
    #[must_use]
    pub fn confined(self) -> Self {
        let imports = self.imports.into_iter().map(Self::confined).collect();
        Self { imports, is_confined: true, ..self }
    }

    /// What it imports, in order.
    pub fn imports(&self) -> &[Self] {
        &self.imports
    }

    /// Its own names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// The function of this name. A program is made ready on `device`, and takes its inputs in
    /// order. A kernel runs where its arguments are.
    pub fn function(&self, name: &str, device: &Device) -> Result<Function, Error> {
        self.find(name, device)?
            .ok_or_else(|| Error::NotFound { noun: "function", name: name.into() })
    }

    fn find(&self, name: &str, device: &Device) -> Result<Option<Function>, Error> {
        let Some(Entry::Program(program)) = self.entries.get(name) else {
            return self.find_callee(name, device);
        };
        let vm = Vm::linked(program, device, &|name| match self.find_callee(name, device)? {
            None if self.is_confined => registry::builtin(name).map(Some),
            found => Ok(found),
        })?;
        Ok(Some(vm.into_function()))
    }

    /// Passes over the module's own programs, so that none can call itself.
    fn find_callee(&self, name: &str, device: &Device) -> Result<Option<Function>, Error> {
        match self.entries.get(name) {
            Some(Entry::Kernel(kernel)) => Ok(Some(kernel.clone().into())),
            Some(Entry::Function(function)) => Ok(Some(function.clone())),
            _ => {
                self.imports.iter().find_map(|each| each.find(name, device).transpose()).transpose()
            }
        }
    }

    fn depth(&self) -> usize {
        self.imports.iter().map(|import| import.depth() + 1).max().unwrap_or(0)
    }

    fn of_functions(functions: impl IntoIterator<Item = (String, Function)>) -> Self {
        let entries =
            functions.into_iter().map(|(name, function)| (name, Entry::Function(function)));
        Self { entries: entries.collect(), ..Self::default() }
    }
}
