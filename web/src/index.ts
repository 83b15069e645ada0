/// <reference lib="esnext.disposable" preserve="true" />

export { benchmark, type BenchmarkOptions } from "./benchmark.js";
export { clear, draw, type Canvas } from "./canvas.js";
export { instantiate, type WasmSource } from "./core.js";
export { Device, type MemoryUse } from "./device.js";
export type { DType, TypedArray } from "./dtype.js";
export { DftopsError, type ErrorCode } from "./error.js";
export { fetchOnnx, type FetchOnnxOptions } from "./fetch-onnx.js";
export type { FetchOptions } from "./fetching.js";
export * from "./fourier.js";
export { PackedFunction } from "./function.js";
export type { Argument, Attributes, Callback, Value } from "./function.js";
export { Generator } from "./generator.js";
export { withScope, type Handle, type Own } from "./handle.js";
export { Module } from "./module.js";
export * from "./registry.js";
export * as sampling from "./sampling.js";
export { fetchTensorCache, type TensorCache } from "./tensor-cache.js";
export { Tensor, type TensorOptions } from "./tensor.js";
export { Vm, type Progress } from "./vm.js";
