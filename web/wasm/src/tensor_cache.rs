//! The files of a tensor cache. JavaScript fetches them.

use dftops_tensor_files::tensor_cache as runtime;
use js_sys::Map;
use wasm_bindgen::prelude::*;

use crate::device::Device;
use crate::error::Thrown;
use crate::tensor::Tensor;

#[wasm_bindgen]
pub struct Manifest(runtime::Manifest);

#[wasm_bindgen]
impl Manifest {
    #[wasm_bindgen(constructor)]
    pub fn new(json: &[u8]) -> Result<Self, Thrown> {
        Ok(Self(runtime::Manifest::from_bytes(json)?))
    }

    pub fn metadata(&self) -> String {
        self.0.metadata().into()
    }

    pub fn shards(&self) -> Vec<Shard> {
        self.0.shards().iter().cloned().map(Shard).collect()
    }
}

#[wasm_bindgen]
pub struct Shard(runtime::Shard);

#[wasm_bindgen]
impl Shard {
    pub fn path(&self) -> String {
        self.0.path().into()
    }

    pub fn size_bytes(&self) -> f64 {
        self.0.size_bytes() as f64
    }

    pub fn has_checksum(&self) -> bool {
        self.0.has_checksum()
    }

    /// It fails unless `bytes` are whole.
    #[wasm_bindgen(unchecked_return_type = "Map<string, Tensor>")]
    pub fn tensors(&self, bytes: &[u8], device: &Device) -> Result<Map, Thrown> {
        let moved =
            |(name, tensor): (String, dftops_runtime::Tensor)| Ok((name, tensor.to(&device.0)?));
        let tensors: Result<Vec<_>, Thrown> =
            self.0.tensors(bytes)?.into_iter().map(moved).collect();
        let add =
            |map: Map, (name, tensor): (String, _)| map.set(&name.into(), &Tensor(tensor).into());
        Ok(tensors?.into_iter().fold(Map::new(), add))
    }
}
