"""Counts the layers of blocks that are rewritten for TensorRT, and the bytes that they move.

scripts/count-traffic runs it; docs/performance.md has the method.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import blocks
import onnx
import report
from dftops.onnxruntime import InferenceSession
from torch import Tensor

RESHAPES = {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
# They read only as much as they write.
SELECTIONS = {"Gather", "Slice"}


def layers_of(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes that work on every run. TensorRT computes the others as it builds."""
    varying, layers = {value.name for value in graph.input}, []
    for node in graph.node:
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(node.output)
            layers.append(node)
    return [layer for layer in layers if layer.op_type not in RESHAPES]


def traffic(path: Path, x: Tensor) -> str:
    model = onnx.load(path)
    layers = layers_of(model.graph)
    names = sorted({name for layer in layers for name in (*layer.input, *layer.output) if name})
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    values = InferenceSession(model.SerializeToString()).run(names, {"x": x.numpy()})
    sizes = {"": 0} | {name: value.nbytes for name, value in zip(names, values, strict=True)}
    total = 0
    for layer in layers:
        read = layer.output if layer.op_type in SELECTIONS else layer.input
        total += sum(sizes[name] for name in (*read, *layer.output))
    return f"{len(layers)} layers, {total / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", nargs="*", help="the commands of other releases, to compare")
    commands = [*parser.parse_args().earlier, str(Path(sys.executable).with_name("dftops"))]
    print(report.table_head(["block", "input", "as exported", *commands]))
    for model in blocks.BLOCKS:
        module, x = model.seeded()
        with tempfile.TemporaryDirectory() as folder:
            path, output = Path(folder) / "exported.onnx", Path(folder) / "rewritten.onnx"
            path.write_bytes(blocks.export(module, x))
            cells = [model.name, "x".join(map(str, x.shape)), traffic(path, x)]
            for command in commands:
                rewrite = [command, "rewrite", str(path), "-o", str(output), "--for", "tensorrt"]
                subprocess.run(rewrite, check=True, stdout=subprocess.DEVNULL)
                cells.append(traffic(output, x))
        print(report.table_row(cells), flush=True)


if __name__ == "__main__":
    main()
