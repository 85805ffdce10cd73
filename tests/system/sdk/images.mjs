// SPDX-License-Identifier: LGPL-2.1-or-later
// Images from the TypeScript SDK. test_image_clients.py gives the folder and the references.

import assert from "node:assert/strict";
import { createReadStream } from "node:fs";

import { BuildError, Croft, NotFoundError } from "@croft/sdk";

import { gather } from "./support.mjs";

const client = new Croft(), same = assert.deepEqual;
const { FOLDER, REFERENCE, DIGEST } = process.env;

async function names() {
  const { images, registries } = client;
  const image =
    await images.importArchive(createReadStream(`${FOLDER}/root.tar`), { name: "sdk/app:v1" });
  same([image.name, image.own, image.kind], ["sdk/app:v1", true, "import"]);
  same((await images.tag("sdk/app:v1", "sdk:v2")).id, image.id);
  same((await images.get("sdk/app:v1")).createdAt, image.createdAt);
  await images.delete("sdk/app:v1");
  same((await images.list()).filter((each) => each.own).map((each) => each.name), ["sdk:v2"]);
  await images.delete("sdk:v2");
  await assert.rejects(images.get("sdk:v2"), NotFoundError);

  await registries.login("example.test:5000", { username: "me", password: "p" });
  same((await registries.list()).map((each) => [each.name, each.username]),
       [["example.test:5000", "me"]]);
  await registries.logout("example.test:5000");
  same(await registries.list(), []);

  await assert.rejects(images.build("sdk", {}), /Give a folder/);
  await assert.rejects(images.build("sdk", { file: "a", dockerfile: "b" }), /not both/);
}

async function builds() {
  const pulled = await client.images.pull(REFERENCE, { name: "sdk-base" });
  same([pulled.source, pulled.digest], [REFERENCE, DIGEST]);

  const lines = [];
  const image = await client.images.build("sdk", {
    context: `${FOLDER}/app`, buildArgs: { WORDS: "a,b=\\" }, egress: ["registry.test"],
    onLog: (line) => lines.push(line),
  });
  assert(lines.some((line) => line.text === "got a,b=\\ in kept"), JSON.stringify(lines));
  const build = await client.builds.get(image.build);
  same(await gather(build.logs({ after: 1, follow: false })), lines.slice(1));
  assert((await client.builds.list()).some((each) => each.id === build.id));
  await client.withSandbox({ image: "sdk", entrypoint: true }, async (sandbox) => {
    same((await sandbox.processes()).map((each) => each.command), [["sleep", "1000"]]);
  });
}

async function failures() {
  const dockerfile = (command) => ({ dockerfile: `FROM ${REFERENCE}\nRUN ${command}` });
  const error = await client.images.build("sdk", dockerfile("echo b''ad; exit 3")).catch((e) => e);
  assert(error instanceof BuildError && error.message.includes("exit 3"), error);
  same([error.build.state, error.log.includes("bad")], ["failed", true]);

  const build = await client.images.startBuild("sdk", dockerfile("echo be''gun; sleep 1000"));
  const stop = new AbortController();
  const onLog = ({ text }) => text === "begun" && stop.abort();
  await assert.rejects(build.wait({ onLog, signal: stop.signal }), { name: "AbortError" });
  same((await build.refresh()).state, "running");
  same((await build.cancel()).state, "cancelled");
  await assert.rejects(build.wait(), /cancelled/);
  await client.builds.clearCache();
}

await { names, builds, failures }[process.argv[2]]();
