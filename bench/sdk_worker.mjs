// SPDX-License-Identifier: LGPL-2.1-or-later
// A Node SDK in a process of the user's, for sdk.py. Each line of input runs a command, and is
// answered with its milliseconds.

import { createInterface } from "node:readline";

const SUPPLIES = "/opt/croft/supplies";
const [kind, id] = process.argv.slice(2);

async function connect() {
  if (kind === "e2b") {
    const { Sandbox } = await import(`${SUPPLIES}/clients/node_modules/e2b/dist/index.mjs`);
    const sandbox = await Sandbox.connect(id, { timeoutMs: 3600_000 });
    return () => sandbox.commands.run("true");
  }
  const { Croft } = await import(`${SUPPLIES}/sdk/node_modules/@croft/sdk/dist/index.js`);
  const sandbox = await new Croft().get(id);
  return () => sandbox.exec("true", { check: true });
}

const run = await connect();
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
while (!(await lines.next()).done) {
  const started = performance.now();
  await run();
  console.log(performance.now() - started);
}
