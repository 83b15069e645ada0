import { unexpected } from "./checks.js";
import { core } from "./core.js";
import { DftopsError } from "./error.js";
import type * as binding from "./generated/binding.js";

/** The memory that dftops holds for tensors on a device. */
export interface MemoryUse {
  liveBytes: number;
  /** Waiting to be used again. */
  pooledBytes: number;
  /** The most that the two have been together. */
  peakBytes: number;
}

/** Where tensors lie and kernels run. Opening one again gives the same object. */
export class Device {
  static readonly #open: Device[] = [];

  readonly kind: "cpu" | "webgpu";
  /** @internal */
  readonly raw: binding.Device;

  private constructor(raw: binding.Device) {
    this.kind = raw.kind() as Device["kind"];
    this.raw = raw;
    Device.#open.push(this);
  }

  /** WebAssembly, on the calling thread. */
  static cpu(): Device {
    return Device.wrap(core().Device.cpu());
  }

  /**
   * The best WebGPU adapter, even one that runs in software, or else an error. After the device is
   * lost, this opens a new one.
   */
  static async webgpu(): Promise<Device> {
    if (!browserGpu()) {
      throw new DftopsError("device", "there is no WebGPU here; a page needs HTTPS or localhost");
    }
    return Device.wrap(await core().Device.webgpu());
  }

  /** WebGPU if it has a real GPU. If not, the CPU, and `onFallback` or else the console is told why. */
  static async best(onFallback: (reason: string) => void = warnOfFallback): Promise<Device> {
    const cpu = Device.cpu();
    let reason = "the WebGPU adapter here runs in software, which is slower than WebAssembly";
    try {
      if (!(await hasSoftwareAdapter())) return await Device.webgpu();
    } catch (error) {
      reason = error instanceof Error ? error.message : String(error);
    }
    onFallback(reason);
    return cpu;
  }

  /** @internal */
  static wrap(raw: binding.Device): Device {
    const open = Device.#open.find((device) => device.raw.equals(raw));
    if (open) raw.free();
    return open ?? new Device(raw);
  }

  /** @internal */
  static unwrap(device: Device = Device.cpu()): binding.Device {
    if (!(device instanceof Device)) throw unexpected("a Device", device);
    return device.raw;
  }

  memory(): MemoryUse {
    const [liveBytes, pooledBytes, peakBytes] = this.raw.memory_bytes();
    return { liveBytes, pooledBytes, peakBytes };
  }

  /** Resolves when all the work that it was given is done, and rejects if any failed. */
  wait(): Promise<void> {
    return this.raw.wait();
  }

  /** As `cpu, simd128`. */
  toString(): string {
    return this.raw.description();
  }
}

/** Node has no `navigator.gpu`, and before version 21 no `navigator`. */
function browserGpu(): GPU | undefined {
  return (globalThis as { navigator?: { gpu?: GPU } }).navigator?.gpu;
}

/** It asks for the adapter that `Device.webgpu()` would get. */
async function hasSoftwareAdapter(): Promise<boolean> {
  const adapter = await browserGpu()?.requestAdapter({ powerPreference: "high-performance" });
  return adapter?.info.isFallbackAdapter === true;
}

function warnOfFallback(reason: string): void {
  console.warn(`dftops runs on WebAssembly: ${reason}`);
}
