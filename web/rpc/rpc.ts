/** The page that lends its device to the clients of the `dftops rpc` that serves it. */

import { core, instantiate } from "../src/core.js";
import { Device } from "../src/device.js";

let socket: WebSocket | undefined;
let hasStopped = false;

function show(id: "device" | "note" | "status", text: string): void {
  document.getElementById(id)?.replaceChildren(text);
}

/** Closing the socket tells the client, which would else wait for a reply that never comes. */
function stop(error: unknown): void {
  if (!hasStopped) show("status", error instanceof Error ? error.message : String(error));
  hasStopped = true;
  socket?.close();
}

function openDevice(): Device | Promise<Device> {
  const kind = new URLSearchParams(location.search).get("device");
  if (kind === "cpu" || kind === "webgpu") return Device[kind]();
  return Device.best((reason) => {
    show("note", `This runs on WebAssembly, as ${reason}.`);
  });
}

/** Resolves with an open socket. A browser does not say why one was refused. */
function join(): Promise<WebSocket> {
  const token = encodeURIComponent(location.hash.slice(1));
  const joining = new WebSocket(`ws://${location.host}/peer?token=${token}`);
  joining.binaryType = "arraybuffer";
  return new Promise((resolve, reject) => {
    joining.onopen = () => {
      resolve(joining);
    };
    joining.onclose = () => {
      reject(new Error("The proxy has stopped, or this is not the address that it printed."));
    };
  });
}

/** Answers one client until the socket closes, and then frees all that it made. */
async function serve(link: WebSocket, device: Device): Promise<void> {
  const session = new (core().RpcSession)(device.raw);
  let answered = Promise.resolve();
  let requests = 0;
  link.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
    answered = answered.then(async () => {
      link.send((await session.respond(new Uint8Array(data))) as Uint8Array<ArrayBuffer>);
      show("status", `Serving a client: ${String(++requests)} requests so far`);
    });
  };
  const { reason } = await new Promise<CloseEvent>((resolve) => (link.onclose = resolve));
  await answered;
  session.free();
  if (requests === 0) throw new Error(reason || "The proxy has stopped.");
}

async function main(): Promise<void> {
  await instantiate();
  while (!hasStopped) {
    // Each session opens it anew, in case it was lost in the last.
    const device = await openDevice();
    show("device", device.toString());
    socket = await join();
    show("status", "Waiting for a client");
    await serve(socket, device);
  }
}

// A trap in WebAssembly settles no promise, and arrives only here.
addEventListener("error", (event) => {
  stop(event.message);
});
addEventListener("unhandledrejection", (event) => {
  stop(event.reason);
});
// A new token for the same port changes only the fragment, which loads nothing by itself.
addEventListener("hashchange", () => {
  location.reload();
});
main().catch(stop);
