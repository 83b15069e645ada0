import { DftopsError } from "./error.js";

/** As `fetch`, with an error for any answer but success. */
export async function fetched(url: URL | string, init?: RequestInit): Promise<Response> {
  const response = await overNetwork(url, fetch(url, init), init?.signal);
  if (!response.ok) throw failed(url, `the server answered ${String(response.status)}`);
  return response;
}

/** Downloads a file of a known size, past the HTTP cache, which would keep a broken one. */
export async function download(
  url: URL,
  sizeBytes: number,
  signal: AbortSignal | undefined,
  onProgress: (loadedBytes: number) => void,
): Promise<Uint8Array<ArrayBuffer>> {
  const response = await fetched(url, { cache: "no-store", signal });
  return readBody(url, response, { expectedBytes: sizeBytes, signal }, (loadedBytes) => {
    if (loadedBytes > sizeBytes) {
      throw failed(url, `it has more than the ${String(sizeBytes)} bytes that are listed`);
    }
    onProgress(loadedBytes);
  });
}

interface Reading {
  /** A guess, which saves copying when it is right. */
  expectedBytes: number;
  /** What comes after this many bytes is not read. */
  limitBytes?: number;
  signal: AbortSignal | undefined;
}

export async function readBody(
  url: URL,
  response: Response,
  { expectedBytes, limitBytes = Infinity, signal }: Reading,
  onProgress: (loadedBytes: number) => void,
): Promise<Uint8Array<ArrayBuffer>> {
  const reader = (response.body ?? new Blob().stream()).getReader();
  let bytes = new Uint8Array(expectedBytes);
  let loadedBytes = 0;
  try {
    while (loadedBytes < limitBytes) {
      const { value } = await overNetwork(url, reader.read(), signal);
      if (!value) break;
      const chunk = value.subarray(0, limitBytes - loadedBytes);
      if (loadedBytes + chunk.length > bytes.length) {
        const earlier = bytes;
        bytes = new Uint8Array(2 * loadedBytes + chunk.length);
        bytes.set(earlier.subarray(0, loadedBytes));
      }
      bytes.set(chunk, loadedBytes);
      onProgress((loadedBytes += chunk.length));
    }
    return bytes.subarray(0, loadedBytes);
  } finally {
    reader.cancel().catch(() => undefined);
  }
}

/** The URL of a file that `owner` names by a path, or `undefined` if that leads out of its folder. */
export function beside(owner: URL | string, path: string): URL | undefined {
  if (!URL.canParse(".", owner)) return undefined;
  const url = new URL(path.split("/").map(encodeURIComponent).join("/"), owner);
  return url.href.startsWith(new URL(".", owner).href) ? url : undefined;
}

/** The browser's own error does not name the file. */
async function overNetwork<T>(
  url: URL | string,
  work: Promise<T>,
  signal?: AbortSignal | null,
): Promise<T> {
  try {
    return await work;
  } catch (error) {
    signal?.throwIfAborted();
    throw failed(url, String(error));
  }
}

function failed(url: URL | string, reason: string): DftopsError {
  return new DftopsError("network", `${String(url)} could not be fetched: ${reason}`);
}
