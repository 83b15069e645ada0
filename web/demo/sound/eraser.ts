/** Runs the model of export_model.py over a sound, in blocks, so that any length fits in memory. */

import { fetchOnnx, Tensor, withScope, type Device, type Vm } from "dftops";

import { cellAt, gainAt } from "../mask.js";
import { SAMPLE_RATE, type Sound } from "./sound.js";
import { depthOf, type Spectrogram } from "./spectrogram.js";

// export_model.py has the same two numbers.
const FRAME_LENGTH = 2048;
const HOP_LENGTH = 512;

const BINS = FRAME_LENGTH / 2 + 1;
const BLOCK_FRAMES = 256;
/** A sample of the result depends on the sound within one frame's length, so blocks join exactly. */
const MARGIN_FRAMES = FRAME_LENGTH / HOP_LENGTH;
const RUN_FRAMES = BLOCK_FRAMES + 2 * MARGIN_FRAMES + 1;

/** How far down the spectrogram each bin lies. */
export const BIN_DEPTHS = Array.from({ length: BINS }, (_, bin) =>
  depthOf((bin * SAMPLE_RATE) / FRAME_LENGTH),
);

const models = new Map<Device, Vm>();

export function frameCount(sound: Sound): number {
  return Math.ceil(sound[0].length / HOP_LENGTH);
}

/** `sound` without what is painted in `mask`. It adds the power of `sound` to `spectrogram`. */
export async function erased(
  sound: Sound,
  mask: ImageData,
  device: Device,
  onProgress: (fraction: number) => void,
  spectrogram?: Spectrogram,
): Promise<Sound> {
  const model = models.get(device) ?? (await fetchOnnx("model.onnx", { device }));
  models.set(device, model);

  const frames = frameCount(sound);
  const channels = sound.map((input) => ({ input, output: new Float32Array(input.length) }));
  for (let first = 0; first < frames; first += BLOCK_FRAMES) {
    onProgress(first / frames);
    // The page draws and takes input between blocks.
    await new Promise((resolve) => setTimeout(resolve));
    using gains = gainsOf(mask, first - MARGIN_FRAMES, frames);
    for (const { input, output } of channels) {
      await withScope(async (own) => {
        const block = blockOf(input, first - MARGIN_FRAMES);
        const [result, power] = own(await model.run({ sound: block, gains })) as [Tensor, Tensor];
        const samples = ((await result.read()) as Float32Array).subarray(
          MARGIN_FRAMES * HOP_LENGTH,
        );
        const target = output.subarray(first * HOP_LENGTH, (first + BLOCK_FRAMES) * HOP_LENGTH);
        target.set(samples.subarray(0, target.length));
        if (!spectrogram) return;
        const powers = (await own(power.transpose([0, 2, 1])).read()) as Float32Array;
        for (let frame = 0; frame < Math.min(BLOCK_FRAMES, frames - first); frame++) {
          const start = (MARGIN_FRAMES + frame) * BINS;
          spectrogram.add(first + frame, powers.subarray(start, start + BINS));
        }
      });
    }
  }
  return channels.map(({ output }) => output) as [Float32Array, ...Float32Array[]];
}

/** The samples of one run, with silence where it reaches past either end of the sound. */
function blockOf(channel: Float32Array, firstFrame: number): Tensor {
  const block = new Float32Array((RUN_FRAMES - 1) * HOP_LENGTH);
  const start = firstFrame * HOP_LENGTH;
  block.set(channel.subarray(Math.max(start, 0), start + block.length), Math.max(-start, 0));
  return Tensor.from(block, [1, block.length]);
}

function gainsOf(mask: ImageData, firstFrame: number, frames: number): Tensor {
  const gains = new Float32Array(BINS * RUN_FRAMES);
  for (const [bin, depth] of BIN_DEPTHS.entries()) {
    const row = cellAt(depth, mask.height);
    for (let frame = 0; frame < RUN_FRAMES; frame++) {
      const column = cellAt((firstFrame + frame + 0.5) / frames, mask.width);
      gains[bin * RUN_FRAMES + frame] = gainAt(mask, column, row);
    }
  }
  return Tensor.from(gains, [BINS, RUN_FRAMES]);
}
