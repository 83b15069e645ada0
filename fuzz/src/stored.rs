//! Arrays, tensor caches and modules. Checksums are made to agree, so that damage gets past them.

use std::io::Cursor;

use dftops_runtime::{DataType, Device, Module, Tensor};
use dftops_tensor_files::numpy::{self, Npz};
use dftops_tensor_files::tensor_cache::Manifest;

use crate::{children, in_repository, models, read};

/// A `.npy`, `.npz` or `.pb` file.
pub fn arrays(bytes: &[u8]) -> Option<()> {
    let npz = || {
        let mut archive = Npz::open(Cursor::new(bytes)).ok()?;
        archive.names().iter().try_for_each(|name| archive.read(name).map(drop)).ok()
    };
    let npy = || numpy::read_npy(bytes).map(drop).ok();
    let proto = || {
        dftops_import::tensor_of(&dftops_onnx::proto::TensorProto::read(bytes)?, None)
            .map(drop)
            .ok()
    };
    npy().or_else(npz).or_else(proto)
}

pub fn good_arrays() -> Vec<Vec<u8>> {
    let proto = in_repository("tests/models/contrib_rfft2/test_data_set_0/input_0.pb");
    children("tests/fixtures/numpy").chain([proto]).map(read).collect()
}

/// A manifest, a zero byte, and what each of its shards holds.
pub fn cache(bytes: &[u8]) -> Option<()> {
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    let (manifest, contents) = (Manifest::from_bytes(parts.next()?).ok()?, parts.next()?);
    manifest.shards().iter().try_for_each(|shard| shard.tensors(contents).map(drop)).ok()
}

pub fn good_caches() -> Vec<Vec<u8>> {
    let files: Vec<_> = children("tests/fixtures/tensor-cache-1").map(read).collect();
    let (shard, manifest) = (&files[0], str::from_utf8(&files[1]).unwrap());
    let unchecked = manifest.replace("md5sum", "unused");
    [manifest, &unchecked].map(|json| [json.as_bytes(), &[0], shard].concat()).into()
}

/// A module's file, less its hash.
pub fn module(bytes: &[u8]) -> Option<()> {
    let module = Module::from_bytes(&[bytes, blake3::hash(bytes).as_bytes()].concat()).ok()?;
    Module::from_bytes(&module.to_bytes().unwrap()).expect("what was saved can be loaded");
    for name in module.names() {
        let function = module.function(name, &Device::cpu().unwrap()).ok()?;
        for dtype in [DataType::F32, DataType::I32] {
            let x = Tensor::seeded(dtype, &[2, 3, 4], 0).unwrap();
            (0..3).for_each(|count| _ = function.call(&vec![x.clone().into(); count]));
        }
    }
    Some(())
}

pub fn good_modules() -> Vec<Vec<u8>> {
    let of_model = |model: Vec<u8>| {
        let (mut module, mut program) =
            (Module::new(), dftops_import::read_program(&model, None).unwrap());
        // Its inputs get defaults, so that it runs with no arguments.
        program.constants.extend(program.seeded_inputs().unwrap());
        module.add_program("main", program);
        module.to_bytes().unwrap()
    };
    let first = read(in_repository("tests/fixtures/module-1.dftops"));
    let files = models::fixtures().into_iter().map(of_model).chain([first]);
    files.map(|file| file[..file.len() - blake3::OUT_LEN].into()).collect()
}
