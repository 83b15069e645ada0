// The JavaScript half of scripts/build-web: bundles the package and the pages into dist.

import { cpSync, mkdirSync } from "node:fs";
import { build } from "esbuild";
import { buildDemo } from "./demo/build.js";

const common = { bundle: true, format: "esm", target: "es2022", logLevel: "warning" };

await build({ ...common, entryPoints: ["src/index.ts"], outfile: "dist/dftops.js" });
cpSync("src/generated/binding_bg.wasm", "dist/dftops.wasm");
cpSync("../LICENSE", "dist/LICENSE");
mkdirSync("dist/types/generated", { recursive: true });
cpSync("src/generated/binding.d.ts", "dist/types/generated/binding.d.ts");

await buildDemo(common);

// The page that `dftops rpc` serves.
await build({ ...common, entryPoints: ["rpc/rpc.ts"], outdir: "dist" });
cpSync("rpc/rpc.html", "dist/rpc.html");
