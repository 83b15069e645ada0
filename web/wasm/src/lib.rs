//! The runtime's objects, as JavaScript holds them. `web/src` wraps them in the public API.
//!
//! This crate is internal to dftops, and its interface may change in any release.

mod console;
mod device;
mod error;
mod function;
mod generator;
mod module;
mod onnx_model;
mod rpc;
mod tensor;
mod tensor_cache;
mod value;
mod vm;

use js_sys::Promise;
use wasm_bindgen::JsValue;

use crate::error::Thrown;

/// Unlike an exported `async fn`, this borrows no object, so each may be freed while it is pending.
fn promise<T: Into<JsValue>>(work: impl Future<Output = Result<T, Thrown>> + 'static) -> Promise {
    wasm_bindgen_futures::future_to_promise(async { Ok(work.await?.into()) })
}
