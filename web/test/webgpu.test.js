import assert from "node:assert/strict";
import { test } from "node:test";
import { launch } from "./support/browser.js";
import { chainModel } from "./support/onnx.js";
import { node, openPage, testIn, wasm } from "./support/places.js";

const withoutWebGpu = await openPage("cpu", { on: await launch({ hasWebGpu: false }) });

testIn([node, withoutWebGpu], "without WebGPU, the CPU is taken and that is said", async (run) => {
  const [device, warnings, refusal] = await run(async ({ Device, failure }) => {
    const [warnings, warn] = [[], console.warn];
    console.warn = (text) => warnings.push(text);
    const device = await Device.best();
    console.warn = warn;
    return [String(device), warnings, await failure(Device.webgpu)];
  });
  assert.equal(device, "cpu, simd128");
  assert.match(warnings.join(), /runs on WebAssembly: .*no WebGPU/);
  assert.match(refusal, /^device: .*no WebGPU/);
});

function claimHardware() {
  const { prototype } = globalThis.GPUAdapterInfo;
  Object.defineProperty(prototype, "isFallbackAdapter", { get: () => false });
}

async function bestAndWebGpu({ Device }) {
  const reasons = [];
  const [best, webgpu] = await Promise.all([
    Device.best((reason) => reasons.push(reason)),
    Device.webgpu(),
  ]);
  return [best.kind, best === webgpu, webgpu.kind, reasons.join()];
}

test("a GPU is the best device", async () => {
  const page = await openPage("cpu", { before: claimHardware });
  assert.deepEqual(await page.run(bestAndWebGpu), ["webgpu", true, "webgpu", ""]);
});

test("a software adapter is taken only by name", async () => {
  const [best, , webgpu, reason] = await wasm.run(bestAndWebGpu);
  assert.deepEqual([best, webgpu], ["cpu", "webgpu"]);
  assert.match(reason, /runs in software/);
});

/** Notes what the package asks of the browser. */
function spy() {
  const { GPUAdapter, GPUDevice } = globalThis;
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    return (globalThis.gpuDevice = await requestDevice.call(this, descriptor));
  };
  const { createComputePipeline } = GPUDevice.prototype;
  globalThis.pipelines = 0;
  GPUDevice.prototype.createComputePipeline = function (descriptor) {
    globalThis.pipelines++;
    return createComputePipeline.call(this, descriptor);
  };
}

test("compiling ahead reports each step, and leaves a run nothing to compile", async () => {
  const page = await openPage("webgpu", { before: spy });
  const got = await page.run(
    async ({ Tensor, Vm, device }, model) => {
      const vm = Vm.fromOnnx(model, device);
      const reports = [];
      const note = (done, total) => reports.push([done, total, globalThis.pipelines]);
      await vm.compile({ x: Tensor.zeros([3, 30, 2]) }, note);
      const compiled = globalThis.pipelines;
      const [y] = await vm.run({ x: Tensor.from(new Float32Array(180).fill(-1), [3, 30, 2]) });
      return { reports, later: globalThis.pipelines - compiled, first: (await y.read())[0] };
    },
    chainModel(["Abs"], ["DFT"], ["Neg"]),
  );
  const total = got.reports.length - 1;
  assert.ok(total >= 3);
  for (const [index, [done, of, pipelines]] of got.reports.entries()) {
    assert.deepEqual([done, of, pipelines > 0], [index, total, index > 0]);
  }
  assert.deepEqual([got.later, got.first], [0, -30]);
});

test("a lost device is an error, and another can be opened", async () => {
  const page = await openPage("webgpu", { before: spy });
  const [messages, after] = await page.run(async (context) => {
    const { Device, Tensor, device, failure, floats, listed, rfft } = context;
    const tensor = floats([1, 2]);
    const reading = failure(() => tensor.read());
    await null;
    globalThis.gpuDevice.destroy();
    await globalThis.gpuDevice.lost;
    const later = [() => tensor.read(), () => rfft(tensor), () => device.wait()];
    const messages = await Promise.all([reading, ...later.map(failure)]);
    const fresh = await Device.webgpu();
    return [
      messages,
      await listed(rfft(Tensor.from(Float32Array.of(1, 2), [2], { device: fresh }))),
    ];
  });
  for (const message of messages) assert.match(message, /^device: the WebGPU device was lost/);
  assert.deepEqual(after, [3, 0, -1, 0]);
});

test("a shader that the browser refuses is an error each time, and not a wrong result", async () => {
  const page = await openPage("webgpu");
  const [messages, after] = await page.run(async (context) => {
    const { failure, floats, listed, registerFunction, removeFunction, rfft } = context;
    const transform = () => listed(rfft(floats([1, 2])));
    registerFunction("dftops.source_hook", (name, language, source) => `${source} nonsense`);
    const messages = [await failure(transform), await failure(transform)];
    removeFunction("dftops.source_hook");
    return [messages, await transform()];
  });
  for (const message of messages) assert.match(message, /^device: WebGPU refused: .*nonsense/s);
  assert.deepEqual(after, [3, 0, -1, 0]);
});
