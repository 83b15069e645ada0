// Headless Chromium, and a server on loopback for it to visit.

import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";

export const ROOT = new URL("../../../", import.meta.url);

const TYPES = {
  ".html": "text/html",
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".js": "text/javascript",
  ".wasm": "application/wasm",
};

const SOFTWARE_WEBGPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];

/** Serves the repository, and before it `routes`: a map from a path to a handler. */
export async function serve(routes = new Map()) {
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://127.0.0.1");
    if (routes.has(pathname)) return routes.get(pathname)(response, request);
    const headers = { "content-type": TYPES[extname(pathname)] ?? "text/html" };
    const body = pathname === "/" ? "" : readFile(new URL(`.${pathname}`, ROOT));
    await Promise.resolve(body).then(
      (bytes) => response.writeHead(200, headers).end(bytes),
      () => response.writeHead(404).end(),
    );
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** The adapter runs on the CPU, even on a machine with a GPU. */
export async function launch({ hasWebGpu = true } = {}) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? String(execFileSync("which", ["chromium"])).trim(),
    args: ["--disable-quic", ...(hasWebGpu ? SOFTWARE_WEBGPU : ["--disable-gpu"])],
  });
  after(() => browser.close());
  return browser;
}
