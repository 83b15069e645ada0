/** Files with no checksum, whose stored copy is current only if the server says so. */

import { DftopsError } from "./error.js";
import { keep } from "./fetching.js";
import { fetched, readBody } from "./http.js";

interface Route {
  store: Cache | undefined;
  signal: AbortSignal | undefined;
  /** Only this much of the file is needed. */
  usedBytes?: number;
  /** `sizeBytes` is 0 if the server does not give it. */
  onProgress: (loadedBytes: number, sizeBytes: number) => void;
}

const VERSION_HEADER = "dftops-version";

/** Hands the file's bytes to `use`. A download is stored only if `use` accepts it. */
export async function useFile<T>(
  url: URL,
  route: Route,
  use: (bytes: Uint8Array) => T,
): Promise<T> {
  const { store, signal, usedBytes, onProgress } = route;
  const stored = await currentCopy(url, route);
  if (stored) {
    onProgress(usedBytes ?? stored.length, stored.length);
    return use(stored);
  }

  const response = await fetched(url, { cache: "no-store", signal });
  const sizeBytes = Number(response.headers.get("content-length"));
  const reading = { expectedBytes: usedBytes ?? sizeBytes, limitBytes: usedBytes, signal };
  const bytes = await readBody(url, response, reading, (loadedBytes) => {
    onProgress(loadedBytes, sizeBytes);
  });
  try {
    const result = use(bytes);
    const version = versionOf(response);
    if (version) await keep(store, url, bytes, { [VERSION_HEADER]: version });
    return result;
  } catch (error) {
    if (error instanceof DftopsError) error.message = `${url.href}: ${error.message}`;
    throw error;
  }
}

/** Any failure here means a download, which reports its own failure. */
async function currentCopy(url: URL, route: Route): Promise<Uint8Array | undefined> {
  const { store, signal, usedBytes = 0 } = route;
  try {
    const stored = await store?.match(url);
    if (!stored) return undefined;
    // A conditional GET would need a CORS preflight, which many file servers refuse.
    const head = await fetched(url, { method: "HEAD", cache: "no-store", signal });
    if (versionOf(head) !== stored.headers.get(VERSION_HEADER)) return undefined;
    const bytes = new Uint8Array(await stored.arrayBuffer());
    // Another model may have stored the part of this file that it uses.
    return bytes.length >= usedBytes ? bytes : undefined;
  } catch {
    return undefined;
  }
}

/** Empty if the server names no version. */
function versionOf({ headers }: Response): string {
  return [headers.get("etag"), headers.get("last-modified")].join(" ").trim();
}
