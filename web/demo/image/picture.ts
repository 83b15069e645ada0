/** Where the page's picture comes from. */

import { readable } from "../elements.js";

/** A larger picture is scaled down, so that the result keeps up with the brush. */
const MAX_SIDE = 512;

/** The stripes are counted in cycles over the whole picture. */
export const SAMPLE = { width: 384, height: 384, stripesAcross: 60, stripesDown: -36 } as const;

/** A sunset, spoilt by stripes, which show as two spots in the spectrum. */
export function samplePicture(): ImageData {
  const { width, height, stripesAcross, stripesDown } = SAMPLE;
  const context = blank(width, height);
  const sky = context.createLinearGradient(0, 0, 0, height);
  sky.addColorStop(0, "#35508f");
  sky.addColorStop(0.7, "#d8925a");
  context.fillStyle = sky;
  context.fillRect(0, 0, width, height);
  const discs = [
    ["#d9cf94", 0.62, 0.42, 0.15],
    ["#5a4670", 0.15, 1.15, 0.58],
    ["#35304f", 0.9, 1.35, 0.66],
  ] as const;
  for (const [colour, x, y, radius] of discs) {
    context.fillStyle = colour;
    context.beginPath();
    context.arc(x * width, y * height, radius * height, 0, 2 * Math.PI);
    context.fill();
  }

  const striped = context.getImageData(0, 0, width, height).data.map((level, index) => {
    const [x, y] = [((index >> 2) % width) / width, Math.floor((index >> 2) / width) / height];
    const stripe = 32 * Math.sin(2 * Math.PI * (stripesAcross * x + stripesDown * y));
    return index % 4 === 3 ? level : level + stripe;
  });
  return new ImageData(striped, width);
}

/** The whole picture in `file` at its own proportions, and the size that it had. */
export async function readPicture(
  file: Blob,
): Promise<{ pixels: ImageData; original: { width: number; height: number } }> {
  const picture = await createImageBitmap(file);
  const original = { width: picture.width, height: picture.height };
  const scale = Math.min(1, MAX_SIDE / Math.max(picture.width, picture.height));
  const scaled = (length: number): number => Math.max(1, Math.round(length * scale));
  const [width, height] = [scaled(picture.width), scaled(picture.height)];
  const context = blank(width, height);
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, 0, 0, width, height);
  picture.close();
  return { pixels: context.getImageData(0, 0, width, height), original };
}

function blank(width: number, height: number): CanvasRenderingContext2D {
  const context = readable(Object.assign(document.createElement("canvas"), { width, height }));
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  return context;
}
