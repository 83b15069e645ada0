//! Packed functions, callbacks and the registry.

use std::ffi::{c_char, c_void};

use dftops_runtime::{Error, Function, Value, registry};

use super::value::{CValue, Owned};
use super::{c_str, deliver, deliver_handle, free, items, text};
use crate::arguments::{null, required};
use crate::status::{Failure, Status, guarded, last_error};

type Body = unsafe extern "C" fn(*mut c_void, *const Owned, usize, *mut Owned) -> i32;

struct Callback {
    body: Body,
    context: *mut c_void,
    free_context: Option<unsafe extern "C" fn(*mut c_void)>,
}

// SAFETY: the header says that any thread may call a callback, and free its context.
unsafe impl Send for Callback {}
// SAFETY: as above.
unsafe impl Sync for Callback {}

impl Callback {
    fn call(&self, arguments: &[Value]) -> Result<Value, Error> {
        let arguments: Vec<_> = arguments.iter().cloned().map(Owned::from).collect();
        let mut result = Owned::NONE;
        // SAFETY: the header's contract.
        unsafe {
            match (self.body)(self.context, arguments.as_ptr(), arguments.len(), &mut result) {
                0 => result.0.to_value().map_err(|Failure(_, message)| Error::foreign(message)),
                _ => Err(Error::foreign(last_error())),
            }
        }
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        if let Some(free_context) = self.free_context {
            // SAFETY: the header's contract.
            unsafe { free_context(self.context) }
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_function_new(
    body: Option<Body>,
    context: *mut c_void,
    free_context: Option<unsafe extern "C" fn(*mut c_void)>,
    result: *mut *mut Function,
) -> Status {
    let make = || {
        let callback =
            Callback { body: body.ok_or_else(|| null("callback"))?, context, free_context };
        Ok(Function::new(move |arguments| callback.call(arguments)))
    };
    // SAFETY: the header's contract.
    unsafe { deliver_handle(result, make) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_fail(message: *const c_char) -> Status {
    // SAFETY: the header's contract.
    let message = || unsafe { c_str("message", message) };
    guarded(|| Err(Failure(Status::CalleeFailed, message()?.to_string_lossy().into())))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_function_call(
    function: *const Function,
    arguments: *const CValue,
    count: usize,
    result: *mut Owned,
) -> Status {
    // SAFETY: the header's contract.
    unsafe {
        deliver(result, || {
            let given = items("arguments", arguments, count)?.iter();
            let arguments = given.map(|value| value.to_value()).collect::<Result<Vec<_>, _>>()?;
            Ok(required("function", function)?.call(&arguments)?.into())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_function_register(
    name: *const c_char,
    function: *const Function,
    replace: i32,
) -> Status {
    // SAFETY: the header's contract.
    guarded(|| unsafe {
        let (name, function) = (text("name", name)?, required("function", function)?);
        Ok(registry::register(name, function.clone(), replace != 0)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_function_remove(name: *const c_char) -> Status {
    // SAFETY: the header's contract.
    guarded(|| unsafe { text("name", name) }.map(|name| drop(registry::remove(name))))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_function_get(
    name: *const c_char,
    result: *mut *mut Function,
) -> Status {
    // SAFETY: the header's contract.
    unsafe { deliver_handle(result, || Ok(registry::require(text("name", name)?)?)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_function_names(result: *mut Owned) -> Status {
    let names = || Value::Array(registry::names().into_iter().map(Value::Str).collect());
    // SAFETY: the header's contract.
    unsafe { deliver(result, || Ok(names().into())) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_function_free(function: *mut Function) {
    // SAFETY: the header's contract.
    unsafe { free(function) }
}
