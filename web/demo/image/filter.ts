/** The arithmetic of the picture's page. */

import { call, spectralFilter, Tensor, withScope } from "dftops";
import type { Argument, Attributes, Device } from "dftops";

import { cellAt, gainAt } from "../mask.js";

const op = (name: string, ...values: (Argument | Attributes)[]): Tensor =>
  call(name, ...values) as Tensor;
const scalar = (value: number): Tensor => Tensor.from(Float32Array.of(value), []);

/** `[height, width, 3]`, from 0 to 1. */
export function colours({ data, width, height }: ImageData, device: Device): Tensor {
  return withScope(() => {
    const rgba = Tensor.from(data, [height, width, 4], { device }).astype("float32");
    return op("onnx.Div", op("onnx.Slice", rgba, [0], [3], [2]), scalar(255));
  });
}

/** Where the spectrum shows `cycles` along an axis of `length` pixels, as a fraction of its side. */
export function placeOf(cycles: number, length: number): number {
  return (Math.floor(length / 2) + cycles + 0.5) / length;
}

/** The logarithm of each frequency's power, from 0 to 1, with the lowest in the middle. */
export function spectrumOf(image: Tensor): Tensor {
  return withScope(() => {
    const spectra = op("dftops.Fft", image, { axes: [0, 1], real_input: 1, norm: "ortho" });
    // The channels are added as powers. As levels, stripes of red and blue would cancel.
    const power = op("dftops.sum", op("onnx.Mul", spectra, spectra), { axes: [2, 3] });
    const level = op("onnx.Log", op("onnx.Add", op("onnx.Mul", power, scalar(1e2)), scalar(1)));
    const brightest = op("onnx.Max", op("dftops.max", level), scalar(1));
    return spotsWidened(centred(centred(op("onnx.Div", level, brightest), 0), 1));
  });
}

/** `image` without the frequencies that are painted in `mask`, which lies over its spectrum. */
export function filtered(image: Tensor, mask: ImageData): Tensor {
  const [height = 0, width = 0] = image.shape;
  const bins = Math.floor(width / 2) + 1;
  const cellOf = (index: number, length: number, cells: number): number =>
    cellAt(placeOf(index, length) % 1, cells);
  const gains = new Float32Array(height * bins * 2);
  for (let row = 0; row < height; row++) {
    const down = cellOf(row, height, mask.height);
    for (let bin = 0; bin < bins; bin++) {
      gains[(row * bins + bin) * 2] = gainAt(mask, cellOf(bin, width, mask.width), down);
    }
  }
  // Frequency 0 is the picture's mean colour. Without it, the result is black.
  gains[0] = 1;
  using weights = Tensor.from(gains, [height, bins, 1, 2]);
  return spectralFilter(image, weights, { axes: [0, 1] });
}

/** As NumPy's `fftshift`. */
function centred(spectrum: Tensor, axis: number): Tensor {
  const length = spectrum.shape[axis] ?? 0;
  const cut = Math.ceil(length / 2);
  const part = (start: number, end: number): Tensor =>
    op("onnx.Slice", spectrum, [start], [end], [axis]);
  return op("onnx.Concat", part(cut, length), part(0, cut), { axis });
}

/** Even stripes light one pixel, which is too small to see. This widens it to 1% of the side. */
function spotsWidened(levels: Tensor): Tensor {
  const { shape } = levels;
  const reach = shape.map((length) => Math.round(length / 250));
  const window = {
    kernel_shape: reach.map((pixels) => 2 * pixels + 1),
    pads: [...reach, ...reach],
  };
  return op("onnx.MaxPool", levels.reshape([1, 1, ...shape]), window).reshape(shape);
}
