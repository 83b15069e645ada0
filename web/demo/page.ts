/** What both pages of the demo do: load, open a file, choose a device, and filter after each change. */

import { Device, instantiate } from "dftops";

import { Brush, type Point } from "./brush.js";
import { element } from "./elements.js";

/** A picture or a sound that the page shows. */
export interface Subject {
  /** Its name and size, and anything that was done to it on the way in. */
  description: string;
  /** The point about which its spectrum is symmetric, if it is. */
  pivot?: Point;
  /** Shows it without the frequencies that are painted in `mask`. */
  render(device: Device, mask: ImageData, onProgress: (fraction: number) => void): Promise<void>;
}

export interface Demo {
  /** As in "this is not a sound". */
  noun: string;
  /** Whether it is quick enough to filter during a stroke. */
  followsBrush: boolean;
  sample(): Subject;
  open(file: File): Promise<Subject>;
}

const alert = element("alert", HTMLElement);
const status = element("status", HTMLElement);
const choice = element("device", HTMLSelectElement);

export async function start(demo: Demo): Promise<void> {
  try {
    await instantiate();
    let fallback = "";
    const device = await Device.best((reason) => (fallback = ` WebGPU is not in use: ${reason}.`));
    new Page(demo, device, fallback).showSample();
    element("tools", HTMLFieldSetElement).disabled = false;
  } catch (error) {
    report("dftops did not load", error);
  }
}

function report(what: string, error: unknown): void {
  alert.textContent = `${what}: ${error instanceof Error ? error.message : String(error)}`;
  status.textContent = "";
}

class Page {
  readonly #demo: Demo;
  readonly #brush: Brush;
  #device: Device;
  #fallback: string;
  #subject: Subject | undefined;
  #isSample = false;
  /** The last file that was asked for. An earlier one may take longer to read. */
  #wanted: File | undefined;
  #isStale = false;
  #isBusy = false;

  constructor(demo: Demo, device: Device, fallback: string) {
    [this.#demo, this.#device, this.#fallback] = [demo, device, fallback];
    this.#brush = new Brush((isFinished) => {
      // The page moves up when the alert goes, which would bend a stroke.
      if (isFinished) alert.textContent = "";
      element("guide", HTMLElement).hidden = !(this.#isSample && this.#brush.isEmpty);
      if (isFinished || demo.followsBrush) void this.#refresh();
    });
    choice.value = device.kind;
    choice.addEventListener("change", () => void this.#changeDevice());
    element("sample", HTMLButtonElement).addEventListener("click", () => {
      this.showSample();
    });
    onFile((file) => void this.#open(file));
  }

  showSample(): void {
    this.#wanted = undefined;
    this.#show(this.#demo.sample(), true);
  }

  async #open(file: File): Promise<void> {
    this.#wanted = file;
    status.textContent = `Reading ${file.name}…`;
    const subject = await this.#demo.open(file).catch(() => undefined);
    if (this.#wanted !== file) return;
    if (subject) this.#show(subject, false);
    else
      report(
        `${file.name} was not opened`,
        `it is not ${this.#demo.noun} that this browser can read.`,
      );
  }

  #show(subject: Subject, isSample: boolean): void {
    [this.#subject, this.#isSample] = [subject, isSample];
    element("source", HTMLElement).textContent = subject.description;
    this.#brush.reset(subject.pivot);
  }

  async #changeDevice(): Promise<void> {
    try {
      this.#device = choice.value === "cpu" ? Device.cpu() : await Device.webgpu();
      this.#fallback = alert.textContent = "";
      await this.#refresh();
    } catch (error) {
      choice.value = this.#device.kind;
      report("WebGPU cannot be used", error);
    }
  }

  /** Changes that come during one filtering share the next. */
  async #refresh(): Promise<void> {
    this.#isStale = true;
    if (this.#isBusy) return;
    this.#setBusy(true);
    while (this.#isStale) {
      this.#isStale = false;
      await this.#render().catch((error: unknown) => {
        report("The filter failed", error);
      });
    }
    this.#setBusy(false);
  }

  async #render(): Promise<void> {
    // This opens a new device if the old one was lost.
    const device = this.#device.kind === "webgpu" ? await Device.webgpu() : this.#device;
    await this.#subject?.render(device, this.#brush.mask, (fraction) => {
      status.textContent = `Filtering: ${(100 * fraction).toFixed()}%`;
    });
    const name = device.kind === "cpu" ? "WebAssembly" : "WebGPU";
    status.textContent = `Filtered on ${name}.${this.#fallback}`;
  }

  #setBusy(isBusy: boolean): void {
    this.#isBusy = isBusy;
    document.querySelector("main")?.setAttribute("aria-busy", String(isBusy));
  }
}

/** Tells of each file that is chosen, or dropped anywhere on the page. */
function onFile(open: (file: File) => void): void {
  const chooser = element("file", HTMLInputElement);
  element("open", HTMLButtonElement).addEventListener("click", () => {
    chooser.click();
  });
  chooser.addEventListener("change", () => {
    if (chooser.files?.[0]) open(chooser.files[0]);
    // Otherwise the same file cannot be chosen twice.
    chooser.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"] as const) {
    document.addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop" && event.dataTransfer?.files[0]) open(event.dataTransfer.files[0]);
    });
  }
}
