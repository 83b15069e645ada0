//! NVIDIA's real NVRTC takes the kernels of the STFT, which `dftops plan --compile` does not reach.

use dftops_core::DType;
use dftops_core::operator::Attribute::{Int, Ints, Text};
use dftops_core::operator::{Node, Operator};
use dftops_cuda::{Job, Limits, Plan, Strategy, compiler};

#[test]
#[ignore = "needs NVRTC"]
fn the_frames_of_audio_models_compile_without_spills() {
    let framings = [
        (400, 160, "reflect", [0, 2, 1], DType::F32, 90),
        (1024, 256, "constant", [0, 1, 2], DType::F16, 75),
        (20, 5, "reflect", [0, 2, 1], DType::F32, 86),
    ];
    for (frame_len, hop_len, pad_mode, perm, dtype, architecture) in framings {
        let mut shape = vec![2, 48000];
        for (operator, own) in [
            (Operator::Stft, ("pad_mode", Text(pad_mode.into()))),
            (Operator::Istft, ("envelope", Int(1))),
        ] {
            let attributes = [
                ("frame_length", Int(frame_len)),
                ("hop_length", Int(hop_len)),
                ("pad_length", Int(frame_len / 2)),
                ("perm", Ints(perm.into())),
                own,
            ];
            let node = Node::new(operator, attributes).unwrap();
            let call = node.call(dtype, &[&shape, &[frame_len as usize]], &[]).unwrap();
            let (job, limits) = (Job::call(&call).unwrap(), Limits::of(architecture).unwrap());
            let kernel =
                Plan::new(&job, Strategy::OnePass, limits).unwrap().passes().remove(0).kernel;
            let log = compiler::compile(&kernel.unwrap().source, architecture).unwrap().log;
            assert!(log.contains(" 0 bytes stack frame"), "{operator} of {frame_len}: {log}");
            shape = call.output_shape;
        }
    }
}
