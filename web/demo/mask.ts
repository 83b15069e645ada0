/** Reading the paint. */

/** The row or column of `count` that lies at `fraction` of the way, or else the nearest one. */
export function cellAt(fraction: number, count: number): number {
  return Math.max(0, Math.min(count - 1, Math.floor(fraction * count)));
}

/** 1 where there is no paint, and 0 under it. */
export function gainAt({ data, width }: ImageData, column: number, row: number): number {
  return 1 - (data[(row * width + column) * 4 + 3] ?? 0) / 255;
}
