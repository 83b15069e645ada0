import assert from "node:assert/strict";
import { test } from "node:test";
import { largestGap, openDemo } from "../support/demo.js";

const RATE = 44_100;
const tone = (hertz, index) => 0.3 * Math.sin((2 * Math.PI * hertz * index) / RATE);

/** A WAV file of 16-bit samples, each `sampleAt(channel, index)`. */
function wav(channels, length, sampleAt) {
  const samples = Int16Array.from({ length: channels * length }, (_, at) =>
    Math.round(32767 * sampleAt(at % channels, Math.floor(at / channels))),
  );
  const words = (...values) => Uint32Array.from(values).buffer;
  const format = words(
    16,
    1 + (channels << 16),
    RATE,
    2 * channels * RATE,
    2 * channels + (16 << 16),
  );
  const size = samples.byteLength;
  const parts = ["RIFF", words(36 + size), "WAVEfmt ", format, "data", words(size), samples.buffer];
  return Buffer.concat(parts.map((part) => Buffer.from(part)));
}

/** What a player plays, as the browser decodes it. */
async function decoded(player) {
  const bytes = await (await fetch(player.src)).arrayBuffer();
  const sound = await new OfflineAudioContext(1, 1, 44_100).decodeAudioData(bytes);
  return Array.from({ length: sound.numberOfChannels }, (_, index) => sound.getChannelData(index));
}

function amplitudeAt(hertz, samples) {
  const sum = (wave) =>
    samples.reduce(
      (total, it, index) => total + it * wave((2 * Math.PI * hertz * index) / RATE),
      0,
    );
  return (2 * Math.hypot(sum(Math.cos), sum(Math.sin))) / samples.length;
}

test("the sound's page", async (t) => {
  const demo = await openDemo(t, "index.html");
  const { page, drop, paint } = demo;
  const heard = (id) => page.locator(id).evaluate(decoded);

  await t.test("removes the sample's whistle where its mark says, and keeps the tune", async () => {
    const [, down] = await demo.guide();
    await paint([
      [0.005, down],
      [0.995, down],
    ]);
    const path = process.env.DFTOPS_SCREENSHOT;
    if (path) await page.screenshot({ path, quality: 80 });
    const [[original], [result]] = [await heard("#original"), await heard("#result")];
    const kept = (hertz) => amplitudeAt(hertz, result) / amplitudeAt(hertz, original);
    assert.ok(kept(3500) < 1e-3 && Math.abs(kept(261.63) - 1) < 1e-3);
  });

  await t.test("goes on playing through a change, and plays one sound at a time", async () => {
    await page.locator("audio").evaluateAll((players) => players.map((it) => (it.loop = true)));
    await page.locator("#original").evaluate((player) => player.play());
    await page.locator("#result").evaluate((player) => player.play());
    await demo.press("Undo");
    await page.waitForFunction(() => document.querySelector("#result").currentTime > 0.1);
    const paused = await page.locator("audio").evaluateAll((all) => all.map((it) => it.paused));
    assert.deepEqual([paused, await page.locator("#playhead").isVisible()], [[true, false], true]);
  });

  await t.test("reports a file that is not a sound", async () => {
    await drop("notes.txt", Buffer.from("no sound"));
    assert.match(await page.getByRole("alert").textContent(), /notes\.txt .*not a sound/);
  });

  await t.test("takes a sound that is shorter than a frame", async () => {
    await drop(
      "click.wav",
      wav(1, 100, (_, index) => tone(440, index)),
    );
    const [result] = await heard("#result");
    assert.equal(result.length, 100);
    assert.ok(largestGap(result, (index) => tone(440, index)) < 1e-4);
  });

  // The second is longer than one block.
  for (const [device, notes, length] of [
    ["WebGPU", [440], 40_000],
    ["WebAssembly", [440, 660], 150_001],
  ]) {
    await t.test(`removes a tone only where it is painted, on ${device}`, async () => {
      await demo.choose(device);
      const noisy = (channel, index) => tone(notes[channel], index) + tone(6000, index);
      await drop(`${device}.wav`, wav(notes.length, length, noisy));

      const greens = await demo.channel("#spectrogram", 1);
      const columns = greens.length / 400;
      const upperHalf = Array.from({ length: 200 }, (_, row) => greens[row * columns + 20]);
      const down = (upperHalf.indexOf(Math.max(...upperHalf)) + 0.5) / 400;
      await paint([
        [0.5, down],
        [0.995, down],
      ]);

      const result = await heard("#result");
      assert.deepEqual(
        result.map((it) => it.length),
        notes.map(() => length),
      );
      for (const [channel, samples] of result.entries()) {
        const [early, late] = [Math.floor(0.4 * length), Math.floor(0.6 * length)];
        assert.ok(largestGap(samples.subarray(0, early), (at) => noisy(channel, at)) < 1e-4);
        // The tone's sudden end is a click, which has every frequency.
        const clean = (at) => tone(notes[channel], late + at);
        assert.ok(largestGap(samples.subarray(late, -2048), clean) < 1e-3);
      }
    });
  }
});
