//! ONNX models.

use dftops_onnx::proto::ModelProto;
use dftops_onnx::rewrite::{Rewritten, Target};
use dftops_runtime::{Device, Program, Vm};

use crate::{children, read};

/// As `dftops run` does.
pub fn import(bytes: &[u8]) -> Option<()> {
    run(&dftops_import::read_program(bytes, None).ok()?)
}

fn run(program: &Program) -> Option<()> {
    let vm = Vm::new(program, &Device::cpu().unwrap()).ok()?;
    // A model may refuse the lengths that are made up for its free axes.
    _ = program.seeded_inputs().and_then(|inputs| vm.run(&inputs));
    Some(())
}

pub fn rewrite(bytes: &[u8]) -> Option<()> {
    let rewrites = Target::ALL.map(|target| {
        let written = Rewritten::new(bytes, target, None).ok()?.bytes().ok()?;
        ModelProto::read(&written).expect("what was written is a model");
        Some(())
    });
    rewrites.into_iter().flatten().next()
}

pub fn fixtures() -> Vec<Vec<u8>> {
    let cases = children("tests/models").filter(|case| case.is_dir());
    cases.map(|case| read(case.join("model.onnx"))).collect()
}
