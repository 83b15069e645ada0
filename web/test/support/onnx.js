// As much of ONNX's files as the tests and the benchmark read and write.

import protobuf from "protobufjs";

const { root } = protobuf.parse(`
  syntax = "proto3";
  message Entry { string key = 1; string value = 2; }
  message Tensor {
    repeated int64 dims = 1; int32 type = 2; string name = 8; bytes data = 9;
    repeated Entry external = 13; int32 where = 14;
  }
  message Attribute { string name = 1; optional int64 i = 3; int32 type = 20; }
  message Node {
    repeated string input = 1; repeated string output = 2; string op = 4;
    repeated Attribute attribute = 5;
  }
  message TensorType { int32 element = 1; }
  message Type { TensorType tensor = 1; }
  message Value { string name = 1; Type type = 2; }
  message Graph {
    repeated Node node = 1; string name = 2; repeated Tensor weight = 5;
    repeated Value input = 11; repeated Value output = 12;
  }
  message Opset { int64 version = 2; }
  message Model { int64 ir = 1; Graph graph = 7; repeated Opset opset = 8; }
`);
const [FLOAT, INT_ATTRIBUTE, EXTERNAL] = [1, 2, 1];

/** `undefined` unless it is float32. */
export function readFloats(bytes) {
  const { dims, type, data } = root.lookupType("Tensor").decode(bytes);
  if (type !== FLOAT) return undefined;
  return { shape: dims.map(Number), values: new Float32Array(Uint8Array.from(data).buffer) };
}

/** A float32 model from `x` to `y`, through nodes `[operator, integer attributes]` in a row. */
export function chainModel(...nodes) {
  const names = ["x", ...nodes.slice(1).map((_, index) => `step${index}`), "y"];
  const node = nodes.map(([op, attributes = {}], index) => ({
    op,
    input: [names[index]],
    output: [names[index + 1]],
    attribute: Object.entries(attributes).map(([name, i]) => ({ name, i, type: INT_ATTRIBUTE })),
  }));
  return modelOf(node);
}

/** `y` is `x` and then each weight, which is `{ location, offset, count }` in external data. */
export function externalModel(...weights) {
  const weight = weights.map(({ count, ...place }, index) => ({
    name: `w${index}`,
    dims: [count],
    type: FLOAT,
    where: EXTERNAL,
    external: Object.entries(place).map(([key, value]) => ({ key, value: String(value) })),
  }));
  const input = ["x", ...weight.map(({ name }) => name)];
  const attribute = [{ name: "axis", i: 0, type: INT_ATTRIBUTE }];
  return modelOf([{ op: "Concat", input, output: ["y"], attribute }], weight);
}

function modelOf(node, weight = []) {
  const value = (name) => [{ name, type: { tensor: { element: FLOAT } } }];
  const graph = { name: "chain", node, weight, input: value("x"), output: value("y") };
  const model = { ir: 8, opset: [{ version: 17 }], graph };
  return Uint8Array.from(root.lookupType("Model").encode(model).finish());
}
