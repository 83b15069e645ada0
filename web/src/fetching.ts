/** What fetching a model and fetching a tensor cache share: their options, and the browser's store. */

import type { Device } from "./device.js";
import type { Progress } from "./vm.js";

export interface FetchOptions {
  /** The CPU by default. */
  device?: Device;
  /** Counts bytes. */
  onProgress?: Progress;
  signal?: AbortSignal;
  /** Where the browser's Cache API keeps files: `"dftops"` by default, and nowhere if `null`. */
  cacheName?: string | null;
}

export const FETCH_OPTIONS = ["device", "onProgress", "signal", "cacheName"];

/** There is none in Node, on a page that is not secure, or where storage is forbidden. */
export async function openStore(name: string | null = "dftops"): Promise<Cache | undefined> {
  try {
    return name === null ? undefined : await caches.open(name);
  } catch {
    return undefined;
  }
}

/** A full store costs only a download next time, so it is no error. */
export async function keep(
  store: Cache | undefined,
  url: URL,
  bytes: Uint8Array<ArrayBuffer>,
  headers?: HeadersInit,
): Promise<void> {
  await store?.put(url, new Response(bytes, { headers })).catch((error: unknown) => {
    console.warn(`dftops could not store ${url.href}: ${String(error)}`);
  });
}
