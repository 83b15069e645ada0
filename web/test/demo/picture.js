import assert from "node:assert/strict";
import { test } from "node:test";
import { largestGap, openDemo } from "../support/demo.js";

const [RED, OPACITY] = [0, 3];

/** A PNG file of red and blue stripes, whose sum is the same everywhere. */
async function stripes({ width, height, across = 0, down = 0 }) {
  const pixels = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const cycles = (across * (pixel % width)) / width + (down * Math.floor(pixel / width)) / height;
    const wave = Math.round(100 * Math.cos(2 * Math.PI * cycles));
    pixels.data.set([128 + wave, 128, 128 - wave, 255], 4 * pixel);
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return new Uint8Array(await (await canvas.convertToBlob()).arrayBuffer());
}

test("the picture's page", async (t) => {
  const demo = await openDemo(t, "image.html");
  const { page, channel, drop, paint, press } = demo;
  const change = async () =>
    largestGap(await channel("#result", RED), await channel("#image", RED));
  const isPainted = async () => (await channel("#mask", OPACITY)).some(Boolean);

  await t.test("removes the sample's stripes where its mark says", async () => {
    assert.match(await demo.settled(), /^Filtered on WebAssembly\. .*in software/);
    assert.ok((await change()) <= 1);
    await paint([await demo.guide()]);
    // The top row is all sky, of the colour #35508f.
    assert.ok(largestGap((await channel("#result", RED)).subarray(0, 384), () => 0x35) <= 3);
    assert.ok((await change()) >= 25);
  });

  await t.test("undoes a stroke, and undoes a clearing", async () => {
    const before = await channel("#result", RED);
    await paint([[0.52, 0.5]]);
    assert.ok(largestGap(await channel("#result", RED), before) > 10);
    await page.keyboard.press("Control+z");
    await press("Clear");
    assert.ok((await change()) <= 1);
    await press("Undo");
    assert.equal(largestGap(await channel("#result", RED), before), 0);
  });

  await t.test("keeps the mean colour when the middle is painted", async () => {
    await paint([[0.5, 0.5]]);
    const mean = async (id) => (await channel(id, RED)).reduce((a, b) => a + b) / 384 ** 2;
    assert.ok(Math.abs((await mean("#result")) - (await mean("#image"))) < 1);
  });

  await t.test("reports a bad file, and keeps the picture and the paint", async () => {
    await drop("notes.txt", Buffer.from("no picture"));
    assert.match(await page.getByRole("alert").textContent(), /notes\.txt .*not a picture/);
    assert.ok(await isPainted());
  });

  await t.test("shows a new picture whole, with no paint and no alert", async () => {
    for (const [width, height, shown, note] of [
      [1024, 200, [512, 100], /1024 × 200, scaled down to 512 × 100\.$/],
      [1, 1, [1, 1], /1 × 1\.$/],
    ]) {
      await drop(`${width}.png`, await page.evaluate(stripes, { width, height, across: 4 }));
      assert.match(await page.locator("#source").textContent(), note);
      assert.deepEqual(
        await page.locator("#result").evaluate((it) => [it.width, it.height]),
        shown,
      );
      assert.deepEqual(
        [await isPainted(), await page.locator("#alert").isVisible()],
        [false, false],
      );
      assert.ok((await change()) <= 1);
    }
  });

  await t.test("does not paint with the right button", async () => {
    await paint(
      [
        [0.3, 0.3],
        [0.4, 0.4],
      ],
      "right",
    );
    assert.equal(await isPainted(), false);
  });

  for (const [device, width, height] of [
    ["WebGPU", 64, 16],
    ["WebAssembly", 121, 45],
  ]) {
    await t.test(`shows and removes stripes of red and blue, on ${device}`, async () => {
      await demo.choose(device);
      const [across, down] = [16, 5];
      await drop(`${device}.png`, await page.evaluate(stripes, { width, height, across, down }));
      const spots = [-1, 0, 1].map((sign) => [
        (width >> 1) + sign * across,
        (height >> 1) + sign * down,
      ]);
      const levels = Array.from(await channel("#spectrum", RED));
      const bright = levels.flatMap((level, index) => (level > 150 ? [index] : []));
      assert.deepEqual(
        bright,
        spots.map(([x, y]) => y * width + x),
      );
      await paint([[(spots[0][0] + 0.5) / width, (spots[0][1] + 0.5) / height]]);
      assert.ok(largestGap(await channel("#result", RED), () => 128) <= 2);
    });
  }
});
