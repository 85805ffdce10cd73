// SPDX-License-Identifier: LGPL-2.1-or-later
// runCode and contexts, in a sandbox of the image code, through the faulty relay.

import { deepStrictEqual as same, ok, rejects } from "node:assert";
import { randomUUID } from "node:crypto";

import * as sdk from "@croft/sdk";

import { refusal } from "./support.mjs";

const client = new sdk.Croft();
const box = await client.get(process.env.SANDBOX);
const unique = `t${randomUUID().slice(-12)}`;
const CELL = `
import sys, pandas
from IPython.display import display
print("日本", flush=True)
print("warned", file=sys.stderr, flush=True)
display({"image/png": "AP8=", "application/json": {"a_b": [1]}}, raw=True)
pandas.DataFrame({"n": [x, 2]})
`;

const inject = async (...faults) => (await client.request("POST", "/relay", { faults })).seen;
const ignore = () => {};

async function cells() {
  same((await box.runCode("x = 1")).results, []);
  const whole = await box.runCode(CELL), [shown, table] = whole.results;
  same([whole.stdout, whole.stderr, whole.error], ["日本\n", "warned\n", null]);
  same([shown.png, shown.json], ["AP8=", { a_b: [1] }]);
  same([table.main, table.data], [true, { n: [1, 2] }]);

  const seen = { stdout: "", stderr: "", results: [] };
  const streamed = await box.runCode(CELL, {
    onStdout: (text) => (seen.stdout += text), onStderr: (text) => (seen.stderr += text),
    onResult: (result) => seen.results.push(result),
  });
  same(streamed, { ...whole, executionCount: whole.executionCount + 1 });
  same(seen, { stdout: whole.stdout, stderr: whole.stderr, results: whole.results });

  const { error } = await box.runCode("import os; int(os.environ['V'])", { env: { V: "v" } });
  ok(error.name === "ValueError" && error.traceback.includes("'v'"));
  const late =
    await box.runCode("import time; time.sleep(99)", { timeoutSeconds: 0.2, onResult: ignore });
  same([late.timedOut, late.error.name], [true, "TimeoutError"]);

  // The cell cannot end until the callback has run, and that cannot until output has come.
  await box.runCode(
    `print(flush=True)\nwhile not os.path.exists('/tmp/${unique}'): time.sleep(0.05)`,
    { onStdout: () => box.files.write(`/tmp/${unique}`, "") });
  const endless = "print(flush=True); time.sleep(999)", stop = new AbortController();
  await rejects(box.runCode(endless, { onStdout: () => Promise.reject(new Error("own")) }), /own/);
  await rejects(box.runCode(endless, { signal: stop.signal, onStdout: () => stop.abort() }),
    { name: "AbortError" });

  await inject(refusal(503, "unavailable", true), { answer: 0 });
  await rejects(box.runCode("x += 1"), sdk.ConnectionLostError);
  same((await inject({ status: 200, body: 'event: stdout\ndata: {"data": "a"}\n\n' })).length, 2);
  await rejects(box.runCode("x += 1", { onResult: ignore }), sdk.ConnectionLostError);
  const text = "a".repeat(17 << 20);
  await inject(
    { status: 200, body: `event: result\ndata: {"text": "${text}"}\n\nevent: end\ndata: {}\n\n` });
  ok((await box.runCode("large", { onResult: ignore })).results[0].text === text);
  same((await box.runCode("x")).results[0].text, "2");
}

async function contexts() {
  const made = await box.contexts.create({ name: unique, language: "python", cwd: "/tmp" });
  same((await box.contexts.list()).at(-1), made);
  same((await box.runCode("y = %pwd\nprint(y)", { context: made.name })).stdout, "/tmp\n");
  same((await box.runCode("y")).error.name, "NameError");
  same(await box.contexts.restart(unique), made);
  same((await box.runCode("y", { context: unique })).error.name, "NameError");
  await box.contexts.delete(unique);
  await rejects(box.contexts.restart(unique), sdk.NotFoundError);
  for (const onStdout of [undefined, ignore]) {
    await rejects(box.runCode("1", { language: "cobol", onStdout }), /cobol/);
  }
}

await { cells, contexts }[process.argv[2]]();
