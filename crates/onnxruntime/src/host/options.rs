//! A session's options, and which of a model's constants they replace.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char};
use std::ptr;

use ort_sys::{
    ONNXTensorElementDataType, OrtAllocatorType, OrtApiBase, OrtMemType, OrtSessionOptions,
    OrtStatusPtr, OrtValue,
};

use super::{Api, Result, ask, call, function, text};

/// It has every function that is used here, but for that of files in memory.
const OLDEST_RELEASE: u32 = 17;
const RELEASE_WITH_FILES_IN_MEMORY: u32 = 18;

/// Our own copy.
///
/// The host does not list what was added to options. But it refuses a name that they have already, so
/// each name is tried on a further copy.
pub struct Options {
    api: Api,
    raw: *mut OrtSessionOptions,
    takes_files_in_memory: bool,
}

// SAFETY: the copy is ours alone, and is only read.
unsafe impl Send for Options {}
// SAFETY: as above.
unsafe impl Sync for Options {}

impl Options {
    /// For a library's `RegisterCustomOps`, the only way to the options of Python's class.
    ///
    /// # Safety
    /// Both pointers are ONNX Runtime's.
    pub unsafe fn lend(
        raw: *const OrtSessionOptions,
        base: *const OrtApiBase,
        keep: impl FnOnce(Self),
    ) -> OrtStatusPtr {
        // SAFETY: the caller's word.
        unsafe {
            let version = text(((*base).GetVersionString)());
            let release = version.split('.').nth(1).and_then(|minor| minor.parse().ok());
            let release = release.unwrap_or(0).clamp(OLDEST_RELEASE, RELEASE_WITH_FILES_IN_MEMORY);
            Api::enter(base, release, |api| Self::copy(api, raw, release).map(keep))
        }
    }

    /// # Safety
    /// `raw` is valid, and `api` is the table of that release or a later one.
    pub(crate) unsafe fn copy(
        api: Api,
        raw: *const OrtSessionOptions,
        release: u32,
    ) -> Result<Self> {
        // SAFETY: the caller's word.
        let raw = unsafe { ask!(api, CloneSessionOptions(raw))? };
        Ok(Self { api, raw, takes_files_in_memory: release >= RELEASE_WITH_FILES_IN_MEMORY })
    }

    /// The names that `add_initializer` or `add_external_initializers` gave a value.
    pub fn initializers_among(&self, names: BTreeSet<&str>) -> Result<BTreeSet<String>> {
        let (api, mut number) = (self.api, 0_f32);
        // SAFETY: `number` outlives the tensor, and the tensor outlives the copy that `refused` makes.
        unsafe {
            let (allocator, kind) =
                (OrtAllocatorType::OrtDeviceAllocator, OrtMemType::OrtMemTypeDefault);
            let memory = ask!(api, CreateCpuMemoryInfo(allocator, kind))?;
            let (data, element) = (
                (&raw mut number).cast(),
                ONNXTensorElementDataType::ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
            );
            let value = ask!(
                api,
                CreateTensorWithDataAsOrtValue(
                    memory,
                    data,
                    size_of::<f32>(),
                    ptr::null(),
                    0,
                    element
                )
            );
            function!(api, ReleaseMemoryInfo)(memory);
            let value: *mut OrtValue = value?;
            let found = self.refused(names, |raw, name| {
                call!(api, AddInitializer(raw, name, value))?;
                call!(api, AddExternalInitializers(raw, &name, &value.cast_const(), 1))
            });
            function!(api, ReleaseValue)(value);
            found
        }
    }

    /// The data files whose contents `add_external_initializers_from_files_in_memory` gave.
    pub fn files_among(&self, names: BTreeSet<&str>) -> Result<BTreeSet<String>> {
        if !self.takes_files_in_memory {
            return Ok(BTreeSet::new());
        }
        let mut contents: [c_char; 1] = [0];
        let contents = contents.as_mut_ptr();
        // SAFETY: the table has the function, and the contents outlive the copy that `refused` makes.
        self.refused(names, |raw, name| unsafe {
            call!(self.api, AddExternalInitializersFromMemory(raw, &name, &contents, &1, 1))
        })
    }

    fn refused(
        &self,
        names: BTreeSet<&str>,
        add: impl Fn(*mut OrtSessionOptions, *const c_char) -> Result<()>,
    ) -> Result<BTreeSet<String>> {
        // SAFETY: we own `self.raw`.
        let scratch = unsafe { Self::copy(self.api, self.raw, OLDEST_RELEASE)? };
        let is_refused = |name: &&str| {
            CString::new(*name).is_ok_and(|name| add(scratch.raw, name.as_ptr()).is_err())
        };
        Ok(names.into_iter().filter(is_refused).map(str::to_owned).collect())
    }
}

impl Drop for Options {
    fn drop(&mut self) {
        // SAFETY: `copy` made it, and this is its last use.
        unsafe { function!(self.api, ReleaseSessionOptions)(self.raw) };
    }
}
