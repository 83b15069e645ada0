/** Finding the page's elements, with their types. */

export function element<T extends HTMLElement>(id: string, kind: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no #${id}`);
  return found;
}

/** A context whose pixels are cheap to read. */
export function readable(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("the browser cannot draw");
  return context;
}

export function percent(fraction: number): string {
  return `${String(100 * fraction)}%`;
}
