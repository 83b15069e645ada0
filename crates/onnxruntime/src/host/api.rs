//! The table of functions, and statuses in both directions.

use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use dftops_core::operator;
use ort_sys::{OrtApi, OrtApiBase, OrtErrorCode, OrtStatusPtr};

/// The functions of one ONNX Runtime. A process may hold several, so this is never a global.
///
/// It is no reference, since an older release has a shorter table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Api(pub(crate) *const OrtApi);

// SAFETY: the table is constant, and lasts as long as the ONNX Runtime that calls us.
unsafe impl Send for Api {}
// SAFETY: as above.
unsafe impl Sync for Api {}

/// One of the table's functions.
macro_rules! function {
    ($api:expr, $name:ident) => {
        (*$api.0).$name
    };
}

/// Calls a function that returns a status.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $api.check($crate::host::function!($api, $name)($($argument),*))
    };
}

/// As [`call`], for one whose last argument receives a number or a pointer.
macro_rules! ask {
    ($api:expr, $name:ident($($argument:expr),* $(,)?)) => {{
        let mut answer = Default::default();
        $crate::host::call!($api, $name($($argument,)* &raw mut answer)).map(|()| answer)
    }};
}

pub(crate) use {ask, call, function};

impl Api {
    /// Runs `work` under [`Self::guarded`], if the host is release 1.`version` or later.
    ///
    /// # Safety
    /// `base` is ONNX Runtime's.
    pub unsafe fn enter(
        base: *const OrtApiBase,
        version: u32,
        work: impl FnOnce(Self) -> Result<()>,
    ) -> OrtStatusPtr {
        // SAFETY: the caller's word. Every release has the table of version 1.
        let table = |version| Self(unsafe { ((*base).GetApi)(version) });
        match table(version) {
            api if api.0.is_null() => table(1).guarded(|| {
                Err(Failure::invalid(format!("dftops needs ONNX Runtime 1.{version} or later")))
            }),
            api => api.guarded(|| work(api)),
        }
    }

    /// The one guard between ONNX Runtime and Rust, which turns every failure into a status.
    pub fn guarded(self, work: impl FnOnce() -> Result<()>) -> OrtStatusPtr {
        let Failure { code, message } = match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(())) => return OrtStatusPtr::default(),
            Ok(Err(failure)) => failure,
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
                Failure::other(format!("a bug in dftops: {text}"))
            }
        };
        let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
        // SAFETY: the message is copied.
        unsafe { function!(self, CreateStatus)(code, message.as_ptr()) }
    }

    /// # Safety
    /// `status` came from this table, and is ours to release.
    pub unsafe fn check(self, status: OrtStatusPtr) -> Result<()> {
        if status.0.is_null() {
            return Ok(());
        }
        // SAFETY: the caller's word.
        unsafe {
            let failure = Failure::other(text(function!(self, GetErrorMessage)(status.0)));
            function!(self, ReleaseStatus)(status.0);
            Err(failure)
        }
    }
}

/// # Safety
/// `pointer` is null or a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller's word.
    let text = if pointer.is_null() { c"" } else { unsafe { CStr::from_ptr(pointer) } };
    text.to_string_lossy().into()
}

pub type Result<T> = std::result::Result<T, Failure>;

/// What becomes a status.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    code: OrtErrorCode,
    message: String,
}

impl Failure {
    /// The model or its input is at fault.
    pub fn invalid(message: impl Display) -> Self {
        Self { code: OrtErrorCode::ORT_INVALID_ARGUMENT, message: message.to_string() }
    }

    pub fn other(message: impl Display) -> Self {
        Self { code: OrtErrorCode::ORT_FAIL, message: message.to_string() }
    }

    pub fn within(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl From<operator::Error> for Failure {
    fn from(error: operator::Error) -> Self {
        Self::invalid(error)
    }
}

impl From<dftops_cpu::Error> for Failure {
    fn from(error: dftops_cpu::Error) -> Self {
        use dftops_cpu::Error::{OutOfMemory, Simd};
        match error {
            OutOfMemory { .. } | Simd { .. } => Self::other(error),
            _ => Self::invalid(error),
        }
    }
}
