/** The page that filters a picture. */

import { draw } from "dftops";

import { element, percent } from "../elements.js";
import { start, type Subject } from "../page.js";
import { colours, filtered, placeOf, spectrumOf } from "./filter.js";
import { readPicture, SAMPLE, samplePicture } from "./picture.js";

const canvas = (id: string): HTMLCanvasElement => element(id, HTMLCanvasElement);

function subjectOf(pixels: ImageData, description: string): Subject {
  let isShown = false;
  return {
    description,
    pivot: [placeOf(0, pixels.width), placeOf(0, pixels.height)],
    async render(device, mask) {
      using image = colours(pixels, device);
      if (!isShown) {
        using spectrum = spectrumOf(image);
        await draw(image, canvas("image"));
        await draw(spectrum, canvas("spectrum"));
        isShown = true;
      }
      using result = filtered(image, mask);
      await draw(result, canvas("result"));
    },
  };
}

function sizeOf({ width, height }: { width: number; height: number }): string {
  return `${String(width)} × ${String(height)}`;
}

const { style } = element("guide", HTMLElement);
style.left = percent(placeOf(SAMPLE.stripesAcross, SAMPLE.width));
style.top = percent(placeOf(SAMPLE.stripesDown, SAMPLE.height));

await start({
  noun: "a picture",
  followsBrush: true,
  sample: () => subjectOf(samplePicture(), `The sample, ${sizeOf(SAMPLE)}.`),
  async open(file) {
    const { pixels, original } = await readPicture(file);
    const [before, after] = [sizeOf(original), sizeOf(pixels)];
    const scaling = before === after ? "" : `, scaled down to ${after}`;
    return subjectOf(pixels, `${file.name}, ${before}${scaling}.`);
  },
});
