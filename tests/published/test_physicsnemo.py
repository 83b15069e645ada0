"""PhysicsNeMo's AFNO in `dftops run`. It needs the environment `libraries`."""

import onnx
import torch
from dftops import runtime as rt
from physicsnemo.models.afno import AFNO
from running import assert_as_in_pytorch, assert_near


def test_afno_is_as_in_pytorch_and_never_leaves_the_gpu(tmp_path):
    torch.manual_seed(0)
    module = AFNO(
        inp_shape=[36, 72],
        in_channels=3,
        out_channels=3,
        patch_size=[4, 4],
        embed_dim=32,
        depth=2,
        num_blocks=4,
        hard_thresholding_fraction=0.7,
    )
    # The first weights are so small that the threshold would silence each filter.
    for name, weights in module.named_parameters():
        if ".filter." in name:
            torch.nn.init.normal_(weights, std=0.3)
    x = torch.randn(1, 3, 36, 72)
    model, inputs = assert_as_in_pytorch(module, (x,), tmp_path)
    assert sum(node.op_type == "ScatterND" for node in onnx.load(model).graph.node) >= 8

    vm = rt.Vm(rt.Program.from_onnx(model), "webgpu")
    steps = vm.profile(inputs)
    assert {step["device"] for step in steps} == {"webgpu"}
    assert_near(vm.run(inputs)[0].numpy(), module(x).detach().numpy())
