//! From the runtime's errors to JavaScript's, and back.

use std::{fmt, iter};

use dftops_runtime::{Blame, Error};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "../error.js")]
extern "C" {
    type DftopsError;

    #[wasm_bindgen(constructor)]
    fn new(code: &str, message: &str) -> DftopsError;
}

/// What JavaScript threw, or is to throw.
#[derive(Clone, Debug)]
pub struct Thrown(pub JsValue);

impl Thrown {
    pub fn new(blame: Blame, message: &str) -> Self {
        let code = match blame {
            Blame::Type => "type",
            Blame::Name => "name",
            Blame::Memory => "memory",
            Blame::Device => "device",
            Blame::Value | Blame::Callee | Blame::FileSystem(_) => "value",
        };
        Self(DftopsError::new(code, message).into())
    }
}

/// A callback's own error comes out as the very object that it threw.
impl From<Error> for Thrown {
    fn from(error: Error) -> Self {
        let own = error.find_foreign().cloned();
        own.unwrap_or_else(|| Self::new(error.blame(), &error.with_causes()))
    }
}

impl From<dftops_import::Error> for Thrown {
    fn from(error: dftops_import::Error) -> Self {
        let chain = iter::successors(Some(&error as &dyn std::error::Error), |&it| it.source());
        Self::new(Blame::Value, &chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl From<dftops_onnx::proto::Error> for Thrown {
    fn from(error: dftops_onnx::proto::Error) -> Self {
        dftops_import::Error::from(error).into()
    }
}

impl From<Thrown> for JsValue {
    fn from(thrown: Thrown) -> Self {
        thrown.0
    }
}

impl fmt::Display for Thrown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.dyn_ref::<js_sys::Error>() {
            Some(error) => error.message().fmt(f),
            None => write!(f, "{:?}", self.0),
        }
    }
}

impl std::error::Error for Thrown {}
