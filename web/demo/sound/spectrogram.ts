/** The picture of a sound: time runs to the right, and pitch upwards on the mel scale. */

import { readable } from "../elements.js";
import { cellAt } from "../mask.js";
import { SAMPLE_RATE } from "./sound.js";

const [MAX_COLUMNS, ROWS] = [1024, 400];
/** What lies this far under the loudest point is black. */
const RANGE_DECIBELS = 75;
const COLOURS = ["#05040d", "#2b1259", "#8a226e", "#e2543f", "#fbb13c", "#fff8d0"];

/** How far down the picture a frequency lies, from 0 to 1. */
export function depthOf(hertz: number): number {
  return 1 - Math.log1p(hertz / 700) / Math.log1p(SAMPLE_RATE / 2 / 700);
}

/** Each pixel shows the greatest power that falls in it, so a thin whistle or a click is not lost. */
export class Spectrogram {
  readonly #frames: number;
  readonly #columns: number;
  /** The rows that each bin covers, which reach half way to its neighbours. */
  readonly #spans: (readonly [top: number, bottom: number])[];
  readonly #powers: Float32Array;

  constructor(frames: number, binDepths: readonly number[]) {
    this.#frames = frames;
    this.#columns = Math.min(frames, MAX_COLUMNS);
    this.#powers = new Float32Array(ROWS * this.#columns);
    this.#spans = binDepths.map((depth, bin) => {
      const rowTowards = (other = depth): number => cellAt((depth + other) / 2, ROWS);
      return [rowTowards(binDepths[bin + 1]), rowTowards(binDepths[bin - 1])];
    });
  }

  add(frame: number, binPowers: Float32Array): void {
    const column = cellAt((frame + 0.5) / this.#frames, this.#columns);
    this.#spans.forEach(([top, bottom], bin) => {
      for (let row = top; row <= bottom; row++) {
        const pixel = row * this.#columns + column;
        this.#powers[pixel] = Math.max(this.#powers[pixel] ?? 0, binPowers[bin] ?? 0);
      }
    });
  }

  draw(canvas: HTMLCanvasElement): void {
    const palette = paletteOf(256);
    const loudest = this.#powers.reduce((most, power) => Math.max(most, power), Number.MIN_VALUE);
    const pixels = Uint32Array.from(this.#powers, (power) => {
      const level = 1 + (10 * Math.log10(power / loudest)) / RANGE_DECIBELS;
      return palette[cellAt(level, palette.length)] ?? 0;
    });
    Object.assign(canvas, { width: this.#columns, height: ROWS });
    const image = new ImageData(new Uint8ClampedArray(pixels.buffer), this.#columns);
    readable(canvas).putImageData(image, 0, 0);
  }
}

/** Pixels from the quietest colour to the loudest. */
function paletteOf(count: number): Uint32Array {
  const context = readable(document.createElement("canvas"));
  const gradient = context.createLinearGradient(0, 0, count, 0);
  for (const [index, colour] of COLOURS.entries()) {
    gradient.addColorStop(index / (COLOURS.length - 1), colour);
  }
  context.fillStyle = gradient;
  context.fillRect(0, 0, count, 1);
  return new Uint32Array(context.getImageData(0, 0, count, 1).data.buffer);
}
