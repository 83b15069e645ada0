import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { chainModel, externalModel } from "./support/onnx.js";
import { node, routes, testEverywhere, testIn, wasm } from "./support/places.js";

const floats = (...values) => Buffer.from(Float32Array.from(values).buffer);
const etagOf = (bytes) => ({ etag: `"${createHash("md5").update(bytes).digest("hex")}"` });

const WEIGHTS = [
  { location: "a.data", offset: 8, count: 2 },
  { location: "more/b #1", count: 3 },
  { location: "a.data", offset: 0, count: 1 },
];
const VALUES = [0, 3, 4, 5, 6, 7, 1];

/** Serves a model and its two data files. A test may change `files`, `answers` and `headers`. */
function publish(weights = WEIGHTS) {
  const folder = `/${randomUUID()}/`;
  const files = {
    "model.onnx": externalModel(...weights),
    "a.data": floats(1, 2, 3, 4, 99),
    "more/b #1": floats(5, 6, 7),
  };
  const site = { folder, path: `${folder}model.onnx`, files, answers: {}, downloads: [] };
  site.headers = etagOf;
  for (const name of Object.keys(files)) {
    routes.set(folder + encodeURI(name).replace("#", "%23"), (response, { method }) => {
      if (method === "GET") site.downloads.push(name);
      for (const header of Object.entries(site.headers(files[name]))) response.setHeader(...header);
      return site.answers[name] ? site.answers[name](response) : response.end(files[name]);
    });
  }
  return site;
}

async function load(context, { path, abortAt, dataPaths = {}, cacheName }) {
  const { device, failure, fetchOnnx, floats, listed, origin } = context;
  const [got, controller] = [{ reports: [] }, new AbortController()];
  const onProgress = (done, total) => {
    got.reports.push([done, total]);
    if (done === abortAt) controller.abort();
  };
  const dataUrls = Object.fromEntries(
    Object.entries(dataPaths).map(([location, path]) => [location, origin + path]),
  );
  got.failure = await failure(async () => {
    const options = { device, onProgress, signal: controller.signal, dataUrls, cacheName };
    const vm = await fetchOnnx(origin + path, options);
    const [y] = await vm.run({ x: floats([0]) });
    [got.values, got.isOnDevice] = [await listed(y), y.device === device];
  });
  return got;
}

testEverywhere("a model is fetched with its external data, with progress", async (run) => {
  const { path, files } = publish();
  const got = await run(load, { path });
  assert.deepEqual([got.values, got.isOnDevice], [VALUES, true]);
  const { length } = files["model.onnx"];
  const expected = [0, 16, 28].map((dataBytes) => [length + dataBytes, length + 28]);
  assert.deepEqual(got.reports, expected);
});

testIn(
  [node, wasm],
  "a model in one file reports progress, with or without a size",
  async (run) => {
    const site = publish();
    const model = chainModel(["Cos"]);
    for (const headers of [{}, { "content-length": model.length }]) {
      site.answers["model.onnx"] = (response) => {
        response
          .writeHead(200, { ...headers, "content-type": "font/ttf" })
          .write(model.slice(0, 9));
        setTimeout(() => response.end(model.slice(9)), 20);
      };
      const got = await run(load, { path: site.path, cacheName: null });
      assert.deepEqual([got.values, got.reports.at(-1)], [[1], [model.length, model.length]]);
    }
    site.answers["model.onnx"] = (response) =>
      response.writeHead(200, { "content-length": 50, "content-type": "font/ttf" }).write("1234");
    const got = await run(load, { path: site.path, abortAt: 4 });
    assert.deepEqual(got.reports, [[4, 50]]);
    assert.match(got.failure, /^AbortError/);
  },
);

const DAMAGE = {
  short: [(response) => response.end(floats(5, 6)), /^value: .*ends at byte 12, .* only 8/],
  missing: [(response) => response.writeHead(404).end(), /^network: .*404/],
  "cut off": [(response) => response.write("1234", () => response.destroy()), /^network/],
};

for (const [name, [answer, pattern]] of Object.entries(DAMAGE)) {
  testIn([node, wasm], `a data file that is ${name} is named, and is not stored`, async (run) => {
    const site = publish();
    site.answers["more/b #1"] = answer;
    const { failure } = await run(load, { path: site.path });
    assert.match(failure, pattern);
    assert.match(failure, /more\/b%20%231/);
    site.answers = {};
    assert.deepEqual((await run(load, { path: site.path })).values, VALUES);
  });
}

testIn([wasm], "a server's front page is not taken for weights, nor stored", async (run) => {
  const site = publish();
  site.answers["a.data"] = (response) => response.end("<!DOCTYPE html><title>An app</title>");
  assert.match((await run(load, { path: site.path })).failure, /a\.data: .*a web page/);
  site.answers = {};
  assert.deepEqual((await run(load, { path: site.path })).values, VALUES);
});

testIn(
  [node, wasm],
  "data from another folder is fetched only if its URL is given",
  async (run) => {
    const other = publish();
    const location = `..${other.folder}a.data`;
    const { path } = publish([{ location, count: 2 }]);
    assert.match((await run(load, { path })).failure, /^value: .*outside the model's folder/);
    const misspelt = await run(load, { path, dataPaths: { "b.data": "/" } });
    assert.match(misspelt.failure, /^name: dataUrls has "b.data", but .*a\.data/);
    assert.deepEqual(other.downloads, []);
    const dataPaths = { [location]: `${other.folder}a.data` };
    assert.deepEqual((await run(load, { path, dataPaths })).values, [0, 1, 2]);
  },
);

testIn([wasm], "a model loads from the files that a user chose", async (run) => {
  const values = await run(
    async ({ fetchOnnx, floats, listed }, model) => {
      const urlOf = (bytes) => URL.createObjectURL(new Blob([bytes]));
      const vm = await fetchOnnx(urlOf(model), { dataUrls: { w: urlOf(Float32Array.of(8)) } });
      return listed((await vm.run({ x: floats([0]) }))[0]);
    },
    externalModel({ location: "w", count: 1 }),
  );
  assert.deepEqual(values, [0, 8]);
});

testIn([node], "a model that is too large is refused before its data is fetched", async (run) => {
  const site = publish([{ location: "a.data", offset: 2 ** 31, count: 1 }]);
  assert.match((await run(load, { path: site.path })).failure, /^memory: .*under 2 GiB/);
  assert.deepEqual(site.downloads, ["model.onnx"]);
});

testIn([node], "bytes that name external data lead to fetchOnnx", async (run) => {
  const open = ({ Vm, failure }, model) => failure(() => Vm.fromOnnx(model));
  assert.match(await run(open, externalModel(...WEIGHTS)), /^value: .*"a.data".*fetchOnnx/);
});

testIn([wasm], "the browser's cache serves each file for as long as it is current", async (run) => {
  const site = publish();
  const visit = async (options) => {
    const { values, reports } = await run(load, { path: site.path, ...options });
    assert.equal(...reports.at(-1));
    return [values, site.downloads.splice(0)];
  };
  const all = Object.keys(site.files);
  assert.deepEqual(await visit(), [VALUES, all]);
  assert.deepEqual(await visit(), [VALUES, []]);
  assert.deepEqual(await visit({ cacheName: null }), [VALUES, all]);

  site.files["more/b #1"] = floats(8, 8, 8);
  assert.deepEqual(await visit(), [[0, 3, 4, 8, 8, 8, 1], ["more/b #1"]]);
  // The stored copy stops where the earlier model's last tensor did.
  site.files["model.onnx"] = externalModel({ location: "a.data", offset: 16, count: 1 });
  const changed = [[0, 99], all.slice(0, 2)];
  assert.deepEqual(await visit(), changed);

  site.headers = () => ({ "last-modified": new Date(0).toUTCString() });
  assert.deepEqual([await visit(), await visit()], [changed, [[0, 99], []]]);
  site.headers = () => ({});
  assert.deepEqual([await visit(), await visit()], [changed, changed]);
});
