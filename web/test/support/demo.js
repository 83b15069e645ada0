// Opens a page of the demo, and handles it as a user does.

import assert from "node:assert/strict";
import { launch, serve } from "./browser.js";

export const site = `${await serve()}/web/dist/`;
const browser = await launch();

export const PHONE = { viewport: { width: 390, height: 720 }, isMobile: true, hasTouch: true };

/** The page closes when the test `t` ends, which fails if the page threw anything. */
export async function visit(t, options = {}, on = browser) {
  const page = await on.newPage({ viewport: { width: 1000, height: 780 }, ...options });
  // A software adapter on a busy machine is slow to compile shaders.
  page.setDefaultTimeout(120_000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  return page;
}

export async function openDemo(t, path, options, on) {
  const page = await visit(t, options, on);
  await page.goto(site + path);
  const settled = () => page.locator("main[aria-busy=false] #status").textContent();
  await settled();

  /** From fractions of the spectrum to the screen. */
  async function onScreen([across, down]) {
    const { x, y, width, height } = await page.locator("#mask").boundingBox();
    return { x: x + across * width, y: y + down * height };
  }
  return {
    page,
    settled,
    onScreen,
    async paint(points, button = "left") {
      for (const [index, point] of points.entries()) {
        const { x, y } = await onScreen(point);
        await page.mouse.move(x, y);
        if (index === 0) await page.mouse.down({ button });
      }
      await page.mouse.up({ button });
      await settled();
    },
    async press(name) {
      await page.getByRole("button", { name }).click();
      await settled();
    },
    async drop(name, bytes) {
      await page.evaluate(dropFile, [name, new Uint8Array(bytes)]);
      await page.locator("#source, #alert").filter({ hasText: name }).waitFor();
      await settled();
    },
    async choose(kind) {
      await page.getByLabel("Device").selectOption(kind);
      await page.getByText(`Filtered on ${kind}`).waitFor();
      await settled();
    },
    /** The middle of the mark that tells a new user where to paint, in fractions of the spectrum. */
    async guide() {
      const [mark, all] = await Promise.all(
        ["#guide", "#mask"].map((id) => page.locator(id).boundingBox()),
      );
      return [
        (mark.x + mark.width / 2 - all.x) / all.width,
        (mark.y + mark.height / 2 - all.y) / all.height,
      ];
    },
    /** One channel of a canvas, from 0 for red to 3 for opacity. */
    channel: (id, index) => page.locator(id).evaluate(channelOf, index),
  };
}

function dropFile([name, bytes]) {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([bytes], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}

function channelOf(canvas, channel) {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((_, index) => index % 4 === channel);
}

export function largestGap(got, expected) {
  const at = typeof expected === "function" ? expected : (index) => expected[index];
  return got.reduce((most, it, index) => Math.max(most, Math.abs(it - at(index))), 0);
}
