// Writes the demo's two pages into dist, with the project's README and manual for them to link to.

import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { posix } from "node:path";
import { build } from "esbuild";
import { marked } from "marked";

const PAGES = {
  "index.html": {
    name: "sound",
    tab: "Sound",
    title: "Paint a noise out of a sound",
    hint: "Paint over a noise to remove it, then play the result. Or drop in your own sound.",
    accept: "audio/*",
    method: `An ONNX model, exported from <code>torch.stft</code>
      and <code>torch.istft</code>, does the work in this page.`,
  },
  "image.html": {
    name: "image",
    tab: "Picture",
    title: "Paint the stripes out of a picture",
    hint: "Stripes show as spots away from the middle. Paint one out, or drop in your own picture.",
    accept: "image/*",
    method: `The middle of the spectrum holds the broad shapes, and the edge holds the fine detail.`,
  },
};

const read = (path) => readFileSync(path, "utf8");

/** The bar at the top of the page that is written to `path`. */
function header(path) {
  const link = (to, text, more = to === path ? 'aria-current="page"' : "") =>
    `<a href="${posix.relative(posix.dirname(path), to)}" ${more}>${text}</a>`;
  const tabs = Object.entries(PAGES).map(([to, { tab }]) => link(to, tab));
  const name = link("README.html", "dftops", 'class="name"');
  return `<nav>${name}${tabs.join("")}${link("README.html", "About")}</nav>`;
}

export async function buildDemo(options) {
  for (const [path, page] of Object.entries(PAGES)) {
    const parts = { ...page, header: header(path), panels: read(`demo/${page.name}/panels.html`) };
    const html = read("demo/page.html").replace(/{{\s*(\w+)\s*}}/g, (_, name) => parts[name]);
    writeFileSync(`dist/${path}`, html);
    // A page finds the package by its import map.
    const files = { entryPoints: [`demo/${page.name}/main.ts`], outfile: `dist/${page.name}.js` };
    await build({ ...options, ...files, external: ["dftops"] });
  }
  for (const path of ["style.css", "sound/model.onnx", "sound/model.onnx.data"]) {
    cpSync(`demo/${path}`, `dist/${posix.basename(path)}`);
  }
  buildManual();
}

function buildManual() {
  mkdirSync("dist/docs", { recursive: true });
  const docs = readdirSync("../docs", { withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = ["README.md", "CHANGELOG.md", ...docs.map(({ name }) => `docs/${name}`)];
  for (const path of paths) {
    if (path.endsWith(".md")) writeFileSync(`dist/${asHtml(path)}`, manualPage(path, paths));
    else cpSync(`../${path}`, `dist/${path}`);
  }
}

const asHtml = (link) => link.replace(/\.md(?=#|$)/, ".html");

/** A link to a file that is not among `paths`, such as a source file, becomes plain text. */
function manualPage(path, paths) {
  const renderer = new marked.Renderer();
  renderer.link = function ({ href, tokens }) {
    const text = this.parser.parseInline(tokens);
    if (/^(https?:|#)/.test(href)) return `<a href="${href}">${text}</a>`;
    const target = posix.join(posix.dirname(path), href.split("#")[0]);
    return paths.includes(target) ? `<a href="${asHtml(href)}">${text}</a>` : text;
  };
  renderer.heading = function ({ depth, text, tokens }) {
    const id = text
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
    return `<h${depth} id="${id}">${this.parser.parseInline(tokens)}</h${depth}>`;
  };
  return `<!doctype html><html lang="en"><meta charset="utf-8"><title>dftops</title>
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <link rel="icon" href="data:,">
    <link rel="stylesheet" href="${posix.relative(posix.dirname(path), "style.css")}">
    ${header(asHtml(path))}<article>${marked.parse(read(`../${path}`), { renderer })}</article>`;
}
