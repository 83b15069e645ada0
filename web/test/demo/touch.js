import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openDemo, PHONE } from "../support/demo.js";

async function assertFitsScreen(page, ids) {
  const { width, height } = PHONE.viewport;
  for (const id of ["body > nav", "#open", "#undo", "#brush", "#device", "#mask", ...ids]) {
    const box = await page.locator(id).boundingBox();
    assert.ok(box.x + box.width <= width && box.y + box.height <= height, id);
  }
}

test("on a phone, the sound's tools and players are on the first screen", async (t) => {
  await assertFitsScreen((await openDemo(t, "index.html", PHONE)).page, ["#original", "#result"]);
});

test("on a phone, the picture's page", async (t) => {
  const { page, channel, onScreen, press, settled } = await openDemo(t, "image.html", PHONE);
  const input = await page.context().newCDPSession(page);

  /** Moves each finger from one point to another. The events carry their own times. */
  async function touch(fingers, restSeconds = 0) {
    const paths = await Promise.all(fingers.map((ends) => Promise.all(ends.map(onScreen))));
    let timestamp = Date.now() / 1000 - restSeconds;
    const send = (type, part, count = paths.length) => {
      const touchPoints = paths.slice(0, count).map(([from, to = from], id) => ({
        id,
        x: from.x + part * (to.x - from.x),
        y: from.y + part * (to.y - from.y),
      }));
      return input.send("Input.dispatchTouchEvent", { type, touchPoints, timestamp });
    };
    for (let count = 1; count <= paths.length; count++) await send("touchStart", 0, count);
    timestamp += restSeconds;
    for (const part of [0.25, 0.5, 0.75, 1]) {
      timestamp += 0.02;
      await send("touchMove", part);
    }
    // A finger that stops before it lifts does not fling the page.
    timestamp += 0.2;
    await send("touchEnd", 1, 0);
    await sleep(100);
    await settled();
  }
  const isPaintedAt = async ([x, y]) =>
    (await channel("#mask", 3))[Math.round(512 * y) * 512 + Math.round(512 * x)] > 0;
  const isPainted = async () => (await channel("#mask", 3)).some(Boolean);

  await t.test("has its tools and its result on the first screen", () =>
    assertFitsScreen(page, ["#result"]),
  );

  for (const [name, ends, restSeconds] of [
    ["a tap", [[0.3, 0.3]], 0],
    [
      "a sideways drag",
      [
        [0.1, 0.3],
        [0.7, 0.3],
      ],
      0,
    ],
    [
      "an upward drag after a rest",
      [
        [0.3, 0.8],
        [0.3, 0.1],
      ],
      0.4,
    ],
  ]) {
    await t.test(`paints with ${name}`, async () => {
      await touch([ends], restSeconds);
      assert.deepEqual([await isPaintedAt([0.3, 0.3]), await page.evaluate("scrollY")], [true, 0]);
      await press("Undo");
      assert.equal(await isPainted(), false);
    });
  }

  await t.test("scrolls with a swipe over the spectrum, which paints nothing", async () => {
    await touch([
      [
        [0.3, 0.8],
        [0.3, 0.1],
      ],
    ]);
    await page.waitForFunction("scrollY > 50");
    assert.equal(await isPainted(), false);
  });

  await t.test("paints nothing with two fingers, which zoom", async () => {
    await touch([[[0.2, 0.3]], [[0.8, 0.3]]]);
    assert.equal(await isPainted(), false);
    await touch([
      [
        [0.4, 0.5],
        [0.05, 0.5],
      ],
      [
        [0.6, 0.5],
        [0.95, 0.5],
      ],
    ]);
    await page.waitForFunction("visualViewport.scale > 1");
    assert.equal(await isPainted(), false);
  });
});
