import { bytesOf } from "./checks.js";
import { core } from "./core.js";
import { Device } from "./device.js";
import { DftopsError } from "./error.js";
import type * as binding from "./generated/binding.js";
import { Handle } from "./handle.js";
import { Tensor } from "./tensor.js";

/** Told how much is done. If it throws, the work stops. */
export type Progress = (done: number, total: number) => void;

/** A model that is ready to run on a device, with inputs of any shapes that it allows. */
export class Vm extends Handle<binding.Vm> {
  private constructor(raw: binding.Vm) {
    super("VM", raw);
  }

  /** Reads an ONNX model that holds all its weights, for `device` or else the CPU. */
  static fromOnnx(bytes: ArrayBuffer | ArrayBufferView, device?: Device): Vm {
    const model = new (core().OnnxModel)(bytesOf(bytes));
    try {
      const [location] = model.data_files().keys();
      if (location === undefined) return Vm.fromModel(model, Device.unwrap(device));
      const advice = "load it with fetchOnnx(url), which fetches that file too";
      throw new DftopsError("value", `the model has weights in the file "${location}"; ${advice}`);
    } finally {
      model.free();
    }
  }

  /** @internal */
  static fromModel(model: binding.OnnxModel, device: binding.Device): Vm {
    return new Vm(core().Vm.from_onnx(model, device));
  }

  get inputNames(): string[] {
    return this.raw.input_names();
  }

  get outputNames(): string[] {
    return this.raw.output_names();
  }

  /** The outputs, in order, on its device. The inputs may be on any. */
  async run(inputs: Readonly<Record<string, Tensor>>): Promise<Tensor[]> {
    return (await this.raw.run(...shared(inputs))).map((raw) => Tensor.wrap(raw));
  }

  /**
   * Compiles every pipeline that inputs of these shapes need, so that no run has to. It goes through
   * the model once, and tells `onProgress` of each step when the device has finished it.
   */
  async compile(
    inputs: Readonly<Record<string, Tensor>>,
    onProgress: Progress = () => undefined,
  ): Promise<void> {
    await this.raw.compile(...shared(inputs), onProgress);
  }
}

function shared(inputs: Readonly<Record<string, Tensor>>): [string[], binding.Tensor[]] {
  const tensors = Object.values(inputs).map((tensor) => Tensor.unwrap(tensor));
  return [Object.keys(inputs), tensors.map((raw) => raw.share())];
}
