/** Fetching an ONNX model, and the files of its external data. */

import { checkOptions } from "./checks.js";
import { core } from "./core.js";
import { Device } from "./device.js";
import { DftopsError } from "./error.js";
import { FETCH_OPTIONS, openStore, type FetchOptions } from "./fetching.js";
import { beside } from "./http.js";
import { useFile } from "./versioned-file.js";
import { Vm } from "./vm.js";

export interface FetchOnnxOptions extends FetchOptions {
  /** The URLs of the data files that are not beside the model, by the names that it gives them. */
  dataUrls?: Readonly<Record<string, URL | string>>;
}

/** WebAssembly has 4 GiB of memory, and holds the weights twice while it reads a model. */
const MAX_WEIGHT_BYTES = 2 ** 31;

/**
 * Fetches the ONNX model at `url`, with its external data. The total that `onProgress` is told
 * grows once, when the model's own file has come and has named the others.
 */
export async function fetchOnnx(url: URL | string, options: FetchOnnxOptions = {}): Promise<Vm> {
  checkOptions(options, [...FETCH_OPTIONS, "dataUrls"]);
  const { onProgress, signal, dataUrls = {} } = options;
  const device = Device.unwrap(options.device);
  const modelUrl = absolute(url);
  const store = await openStore(options.cacheName);

  const reportModel = (loadedBytes: number, sizeBytes: number): void => {
    // A report of everything would be false while more files may follow.
    if (loadedBytes < sizeBytes) onProgress?.(loadedBytes, sizeBytes);
  };
  let doneBytes = 0;
  const model = await useFile(modelUrl, { store, signal, onProgress: reportModel }, (bytes) => {
    doneBytes = bytes.length;
    return new (core().OnnxModel)(bytes);
  });
  try {
    const files = dataFiles(model.data_files(), modelUrl, dataUrls);
    const totalBytes = files.reduce((sum, file) => sum + file.usedBytes, doneBytes);
    if (totalBytes >= MAX_WEIGHT_BYTES) {
      const size = `${String(totalBytes)} bytes`;
      throw new DftopsError("memory", `the model has ${size}; WebAssembly can load under 2 GiB`);
    }
    const report = (loadedBytes: number): void => onProgress?.(doneBytes + loadedBytes, totalBytes);
    report(0);
    for (const { location, url, usedBytes } of files) {
      await useFile(url, { store, signal, usedBytes, onProgress: report }, (bytes) => {
        refuseWebPage(bytes);
        model.embed(location, bytes);
      });
      doneBytes += usedBytes;
    }
    signal?.throwIfAborted();
    return Vm.fromModel(model, device);
  } finally {
    model.free();
  }
}

function dataFiles(
  ends: Map<string, number>,
  modelUrl: URL,
  dataUrls: Readonly<Record<string, URL | string>>,
): { location: string; url: URL; usedBytes: number }[] {
  const given = new Map(Object.entries(dataUrls));
  const stray = [...given.keys()].find((location) => !ends.has(location));
  if (stray !== undefined) {
    const known = JSON.stringify([...ends.keys()]);
    throw new DftopsError("name", `dataUrls has "${stray}", but the model's files are ${known}`);
  }
  return Array.from(ends, ([location, usedBytes]) => {
    const elsewhere = given.get(location);
    const url = elsewhere === undefined ? beside(modelUrl, location) : absolute(elsewhere);
    if (url) return { location, url, usedBytes };
    const fault = `the data file "${location}" is outside the model's folder`;
    throw new DftopsError("value", `${fault}; give its URL in dataUrls`);
  });
}

function absolute(url: URL | string): URL {
  return new URL(new Request(url).url);
}

/** Many servers answer for a missing file with their front page, which would pass as weights. */
function refuseWebPage(bytes: Uint8Array): void {
  if (/^\s*<(!doctype html|html)/i.test(new TextDecoder().decode(bytes.subarray(0, 64)))) {
    throw new DftopsError("network", "the server sent a web page in place of the weights");
  }
}
