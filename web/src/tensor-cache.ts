/** Fetching TVM's files of tensors: `tensor-cache.json` and its shards. */

import { checkOptions } from "./checks.js";
import { core } from "./core.js";
import { Device } from "./device.js";
import { DftopsError } from "./error.js";
import type * as binding from "./generated/binding.js";
import { FETCH_OPTIONS, keep, openStore, type FetchOptions } from "./fetching.js";
import { beside, download, fetched } from "./http.js";
import { Tensor } from "./tensor.js";

/** Disposing of it disposes of the tensors that are in it then. */
export interface TensorCache extends Disposable {
  readonly tensors: Map<string, Tensor>;
  /** What the writer added about the model. */
  readonly metadata: unknown;
  dispose(): void;
}

/** One shard's way from the network, or from the browser's cache, to the device. */
interface Route {
  url: URL;
  device: binding.Device;
  store: Cache | undefined;
  signal: AbortSignal | undefined;
  onProgress: (loadedBytes: number) => void;
}

/** Fetches the manifest at `url`, and the shards that it lists. A failure leaves no tensor behind. */
export async function fetchTensorCache(
  url: URL | string,
  options: FetchOptions = {},
): Promise<TensorCache> {
  checkOptions(options, FETCH_OPTIONS);
  const { onProgress, signal, cacheName } = options;
  const device = Device.unwrap(options.device);
  const href = new Request(url).url;
  const response = await fetched(href, { cache: "no-cache", signal });
  const manifest = new (core().Manifest)(new Uint8Array(await response.arrayBuffer()));
  const [shards, metadata] = [manifest.shards(), JSON.parse(manifest.metadata()) as unknown];
  manifest.free();
  const store = await openStore(cacheName);

  const tensors = new Map<string, Tensor>();
  const dispose = (): void => {
    for (const tensor of tensors.values()) tensor.dispose();
  };
  const totalBytes = shards.reduce((sum, shard) => sum + shard.size_bytes(), 0);
  let doneBytes = 0;
  const report = (loadedBytes: number): void => onProgress?.(doneBytes + loadedBytes, totalBytes);
  try {
    for (const shard of shards) {
      const route = { url: locate(shard, href), device, store, signal, onProgress: report };
      for (const [name, raw] of await load(shard, route)) {
        tensors.get(name)?.dispose();
        tensors.set(name, Tensor.wrap(raw));
      }
      doneBytes += shard.size_bytes();
      report(0);
      signal?.throwIfAborted();
    }
  } catch (error) {
    dispose();
    throw error;
  } finally {
    for (const shard of shards) shard.free();
  }
  return { tensors, metadata, dispose, [Symbol.dispose]: dispose };
}

function locate(shard: binding.Shard, manifestUrl: string): URL {
  const url = beside(manifestUrl, shard.path());
  if (url) return url;
  throw new DftopsError("value", `the shard "${shard.path()}" is outside the manifest's folder`);
}

/** Only a checksum can tell a stored shard from an outdated one, so one without is not stored. */
async function load(shard: binding.Shard, route: Route): Promise<Map<string, binding.Tensor>> {
  const { url, device, signal, onProgress } = route;
  const store = shard.has_checksum() ? route.store : undefined;
  try {
    const stored = await store?.match(url);
    if (stored) return shard.tensors(new Uint8Array(await stored.arrayBuffer()), device);
  } catch (error) {
    if (error instanceof DftopsError && error.code !== "value") throw error;
    await store?.delete(url);
  }

  const bytes = await download(url, shard.size_bytes(), signal, onProgress);
  try {
    const tensors = shard.tensors(bytes, device);
    await keep(store, url, bytes);
    return tensors;
  } catch (error) {
    if (error instanceof DftopsError) error.message = `${url.href}: ${error.message}`;
    throw error;
  }
}
