/** Painting on the mask with a mouse, a pen or a finger, and undoing it. */

import { element, readable } from "./elements.js";

/** From the left and from the top. */
export type Point = readonly [x: number, y: number];

/** Its lengths are the screen's, at the time when it was painted. */
interface Stroke {
  box: DOMRect;
  radius: number;
  points: Point[];
}

/** A finger that rests for this long paints in any direction, and does not scroll. */
const HOLD_MS = 300;

export class Brush {
  readonly #context = readable(element("mask", HTMLCanvasElement));
  readonly #size = element("brush", HTMLInputElement);
  readonly #undo = element("undo", HTMLButtonElement);
  readonly #clear = element("clear", HTMLButtonElement);
  readonly #onChange: (isFinished: boolean) => void;
  /** The strokes after each change, with the present ones last. */
  #history: (readonly Stroke[])[] = [];
  #wet: { stroke: Stroke; press: PointerEvent } | undefined;
  #pivot: Point | undefined;

  constructor(onChange: (isFinished: boolean) => void) {
    this.#onChange = onChange;
    this.#followPointers();
    this.#followTools();
    this.#showSize();
  }

  get isEmpty(): boolean {
    return this.#strokes.length === 0 && !this.#wet;
  }

  /** A pixel's opacity says how much of what lies under it is removed. */
  get mask(): ImageData {
    const { width, height } = this.#context.canvas;
    return this.#context.getImageData(0, 0, width, height);
  }

  /** Forgets all paint. With a `pivot`, in fractions of the mask, each stroke gets a twin opposite. */
  reset(pivot?: Point): void {
    [this.#history, this.#wet, this.#pivot] = [[], undefined, pivot];
    this.#changed();
  }

  get #strokes(): readonly Stroke[] {
    return this.#history.at(-1) ?? [];
  }

  #followPointers(): void {
    const { canvas } = this.#context;
    canvas.addEventListener("pointerdown", (press) => {
      if (!press.isPrimary || press.button !== 0) return;
      canvas.setPointerCapture(press.pointerId);
      const [box, radius] = [canvas.getBoundingClientRect(), this.#size.valueAsNumber];
      this.#wet = { stroke: { box, radius, points: [] }, press };
      this.#extend(press);
      // A finger may be about to scroll.
      if (press.pointerType !== "touch") this.#changed();
    });
    canvas.addEventListener("pointermove", (event) => {
      if (this.#extend(event)) this.#changed();
    });
    canvas.addEventListener("pointerup", (event) => {
      if (event.pointerId !== this.#wet?.press.pointerId) return;
      this.#history.push([...this.#strokes, this.#wet.stroke]);
      this.#wet = undefined;
      this.#changed();
    });

    // The browser cancels a pointer when it starts to scroll, and a second finger means a zoom.
    const abandon = (): void => {
      if (!this.#wet) return;
      this.#wet = undefined;
      this.#changed();
    };
    canvas.addEventListener("pointercancel", abandon);
    document.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary) abandon();
    });
    const keepHeldFinger = (event: TouchEvent): void => {
      const isHeld = this.#wet && event.timeStamp - this.#wet.press.timeStamp >= HOLD_MS;
      if (isHeld && event.cancelable) event.preventDefault();
    };
    canvas.addEventListener("touchmove", keepHeldFinger, { passive: false });
    canvas.addEventListener("contextmenu", (event) => {
      if (this.#wet) event.preventDefault();
    });
  }

  #followTools(): void {
    this.#undo.addEventListener("click", () => {
      this.#history.pop();
      this.#changed();
    });
    this.#clear.addEventListener("click", () => {
      this.#history.push([]);
      this.#changed();
    });
    this.#size.addEventListener("input", () => {
      this.#showSize();
    });
    document.addEventListener("keydown", ({ key, ctrlKey, metaKey, shiftKey }) => {
      if (key === "z" && (ctrlKey || metaKey) && !shiftKey) this.#undo.click();
    });
  }

  /** Returns whether `event` belongs to the stroke that is being painted. */
  #extend({ pointerId, clientX, clientY }: PointerEvent): boolean {
    if (pointerId !== this.#wet?.press.pointerId) return false;
    const { x, y } = this.#context.canvas.getBoundingClientRect();
    this.#wet.stroke.points.push([clientX - x, clientY - y]);
    return true;
  }

  #changed(): void {
    this.#context.reset();
    for (const stroke of this.#strokes) this.#draw(stroke);
    if (this.#wet) this.#draw(this.#wet.stroke);
    this.#undo.disabled = this.#history.length === 0;
    this.#clear.disabled = this.#strokes.length === 0;
    this.#onChange(!this.#wet);
  }

  #draw({ box, radius, points }: Stroke): void {
    const context = this.#context;
    const { width, height } = context.canvas;
    const path = new Path2D();
    for (const [x, y] of points) {
      // A line of no length is not drawn.
      path.lineTo(x, y);
      path.lineTo(x + 0.01, y);
    }
    context.lineWidth = 2 * radius;
    context.lineCap = context.lineJoin = "round";
    context.strokeStyle = "#22c7e0";
    const [across, down] = [width / box.width, height / box.height];
    context.setTransform(across, 0, 0, down, 0, 0);
    context.stroke(path);
    if (!this.#pivot) return;
    const [x, y] = this.#pivot;
    context.setTransform(-across, 0, 0, -down, 2 * x * width, 2 * y * height);
    context.stroke(path);
  }

  /** The cursor is a ring of the brush's size. */
  #showSize(): void {
    const radius = this.#size.valueAsNumber;
    const [middle, side] = [String(radius + 1), String(2 * radius + 2)];
    const ring = `<circle cx='50%' cy='50%' r='${String(radius)}' fill='none' stroke='white'/>`;
    const svg = `<svg xmlns='http://www.w3.org/2000/svg' width='${side}' height='${side}'>${ring}</svg>`;
    const url = `data:image/svg+xml,${encodeURIComponent(svg)}`;
    this.#context.canvas.style.cursor = `url("${url}") ${middle} ${middle}, crosshair`;
  }
}
