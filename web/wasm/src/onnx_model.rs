//! A parsed ONNX model. JavaScript fetches its external data.

use std::collections::BTreeMap;
use std::ops::Range;

use dftops_onnx::proto::{self, ModelProto, TensorProto};
use dftops_runtime::Blame;
use js_sys::{Map, Uint8Array};
use wasm_bindgen::prelude::*;

use crate::error::Thrown;

#[wasm_bindgen]
pub struct OnnxModel(pub(crate) ModelProto);

#[wasm_bindgen]
impl OnnxModel {
    #[wasm_bindgen(constructor)]
    pub fn new(bytes: &Uint8Array) -> Result<Self, Thrown> {
        Ok(Self(ModelProto::parse(copy_of(bytes)?)?))
    }

    /// The location of each data file, with the offset at which its last tensor ends.
    #[wasm_bindgen(unchecked_return_type = "Map<string, number>")]
    pub fn data_files(&mut self) -> Result<Map, Thrown> {
        let mut ends = BTreeMap::<String, u64>::new();
        self.0.try_visit_tensors(|tensor| {
            if let Some((location, range)) = place_of(tensor)? {
                let end = ends.entry(location.into()).or_default();
                *end = range.end.max(*end);
            }
            Ok::<_, Thrown>(())
        })?;
        let add = |map: Map, (location, end): (String, u64)| {
            map.set(&location.into(), &(end as f64).into())
        };
        Ok(ends.into_iter().fold(Map::new(), add))
    }

    /// Moves into the model every tensor that lies in the data file `location`.
    pub fn embed(&mut self, location: &str, contents: &Uint8Array) -> Result<(), Thrown> {
        self.0.try_visit_tensors(|tensor| {
            let Some((_, range)) = place_of(tensor)?.filter(|place| place.0 == location) else {
                return Ok(());
            };
            let (name, end, size_bytes) = (tensor.name(), range.end, contents.length());
            if end > size_bytes.into() {
                let message = format!(
                    "tensor {name:?} ends at byte {end}, but {location:?} has only {size_bytes} bytes"
                );
                return Err(Thrown::new(Blame::Value, &message));
            }
            let bytes = copy_of(&contents.subarray(range.start as u32, end as u32))?;
            (tensor.raw_data, tensor.data_location) = (Some(bytes.into()), None);
            tensor.external_data.clear();
            Ok(())
        })
    }
}

/// The file that holds an external tensor, and the tensor's bytes within it.
fn place_of(tensor: &TensorProto) -> Result<Option<(&str, Range<u64>)>, Thrown> {
    let within = |error: proto::Error| {
        Thrown::new(Blame::Value, &format!("tensor {:?}: {error}", tensor.name()))
    };
    let Some(data) = tensor.external().map_err(within)? else { return Ok(None) };
    // The importer refuses a tensor whose size is unknown, and says why.
    let end = data.offset_bytes.saturating_add(data.size_bytes.unwrap_or(0));
    Ok(Some((data.location, data.offset_bytes..end)))
}

/// An allocation that fails would otherwise stop the whole WebAssembly module.
fn copy_of(source: &Uint8Array) -> Result<Vec<u8>, Thrown> {
    let (mut bytes, size_bytes) = (Vec::new(), source.length() as usize);
    bytes.try_reserve_exact(size_bytes).map_err(|_| {
        Thrown::new(Blame::Memory, &format!("there is no room for {size_bytes} bytes of the model"))
    })?;
    bytes.resize(size_bytes, 0);
    source.copy_to(&mut bytes);
    Ok(bytes)
}
