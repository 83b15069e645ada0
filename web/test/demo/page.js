import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { launch, ROOT } from "../support/browser.js";
import { openDemo, PHONE, site, visit } from "../support/demo.js";

test("a file of the demo that does not load is reported at the top", async (t) => {
  const page = await visit(t, PHONE);
  for (const [file, message] of [
    ["dftops.js", /scripts did not load/],
    ["dftops.wasm", /dftops did not load: .*dftops\.wasm.*404/],
    ["model.onnx.data", /model\.onnx\.data.*404/],
  ]) {
    await page.route(`**/${file}`, (route) => route.fulfill({ status: 404 }), { times: 1 });
    await page.goto(`${site}index.html`);
    const { y } = await page.getByRole("alert").filter({ hasText: message }).boundingBox();
    assert.ok(y < 100);
  }
});

test("without WebGPU the demo runs, and says why it cannot switch", async (t) => {
  const { page, settled } = await openDemo(t, "image.html", {}, await launch({ hasWebGpu: false }));
  assert.match(await settled(), /^Filtered on WebAssembly\. WebGPU is not in use: .*no WebGPU/);
  await page.getByLabel("Device").selectOption("WebGPU");
  await page.getByRole("alert").filter({ hasText: "WebGPU cannot be used" }).waitFor();
  assert.equal(await page.getByLabel("Device").inputValue(), "cpu");
});

test("every link that starts from the demo leads to a file, the project's README among them", () => {
  const dist = new URL("web/dist/", ROOT);
  const reached = new Set([`${dist}index.html`]);
  for (const file of reached) {
    assert.ok(existsSync(new URL(file)), file);
    const html = file.endsWith(".html") ? readFileSync(new URL(file), "utf8") : "";
    for (const [, link] of html.matchAll(/<[^>]* (?:href|src)="([^"#:]+)[#"]/g)) {
      reached.add(new URL(link, file).href);
    }
  }
  for (const path of ["README.html", "docs/browser.html", "docs/demo.jpg", "image.js"]) {
    assert.ok(reached.has(dist + path), path);
  }
});
