//! ONNX models, ready to run.

use dftops_runtime::{self as runtime, Error, Named};
use js_sys::{Array, Promise};
use wasm_bindgen::prelude::*;

use crate::device::Device;
use crate::error::Thrown;
use crate::onnx_model::OnnxModel;
use crate::promise;
use crate::tensor::Tensor;

#[wasm_bindgen]
pub struct Vm(runtime::Vm);

#[wasm_bindgen]
impl Vm {
    /// It leaves `model` empty, so that the weights are not held twice.
    pub fn from_onnx(model: &mut OnnxModel, device: &Device) -> Result<Self, Thrown> {
        let program = dftops_import::program_of_model(std::mem::take(&mut model.0), None)?;
        Ok(Self(runtime::Vm::new(&program, &device.0)?))
    }

    pub fn input_names(&self) -> Vec<String> {
        self.0.input_names().map(Into::into).collect()
    }

    pub fn output_names(&self) -> Vec<String> {
        self.0.output_names().map(Into::into).collect()
    }

    #[wasm_bindgen(unchecked_return_type = "Promise<Tensor[]>")]
    pub fn run(&self, names: Vec<String>, tensors: Vec<Tensor>) -> Promise {
        let (vm, inputs) = (self.0.clone(), named(names, tensors));
        promise(async move {
            let outputs = vm.run_async(&inputs).await?;
            Ok(Array::from_iter(outputs.into_iter().map(Tensor).map(JsValue::from)))
        })
    }

    /// `progress` gets the steps that are done, and their total.
    #[wasm_bindgen(unchecked_return_type = "Promise<void>")]
    pub fn compile(
        &self,
        names: Vec<String>,
        tensors: Vec<Tensor>,
        progress: js_sys::Function,
    ) -> Promise {
        let (vm, inputs) = (self.0.clone(), named(names, tensors));
        let report = move |done: usize, total: usize| {
            let called = progress.call2(&JsValue::UNDEFINED, &done.into(), &total.into());
            called.map(drop).map_err(Thrown).map_err(Error::foreign)
        };
        promise(async move { Ok(vm.warm_up(&inputs, report).await.map(|()| JsValue::UNDEFINED)?) })
    }
}

fn named(names: Vec<String>, tensors: Vec<Tensor>) -> Named {
    names.into_iter().zip(tensors.into_iter().map(|tensor| tensor.0)).collect()
}
