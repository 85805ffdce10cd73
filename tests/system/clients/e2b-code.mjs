// SPDX-License-Identifier: LGPL-2.1-or-later
// E2B's code interpreter for JavaScript, unmodified.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const require = createRequire("/opt/croft/supplies/clients/");
const { Sandbox, NotFoundError, TimeoutError } = require("@e2b/code-interpreter");

// Without these the SDK would call E2B's own service.
for (const name of ["E2B_API_URL", "E2B_SANDBOX_URL", "E2B_DOMAIN"])
  assert.match(process.env[name], /127\.0\.0\.1|localhost/);

const box = await Sandbox.create();
const lines = [];
const ran = await box.runCode("import os; x = 2; print(os.environ['A']); {'x': x}", {
  envs: { A: "a" },
  onStdout: ({ line }) => lines.push(line),
});
assert.deepEqual([lines, ran.results[0].json, ran.executionCount], [["a\n"], { x: 2 }, 1]);
assert.equal((await box.runCode("missing")).error.name, "NameError");

const drawn = await box.runCode("import matplotlib.pyplot as p; p.bar(['a'], [3]); p.show()");
assert.deepEqual(drawn.results[0].chart.elements, [{ label: "a", group: "Group 0", value: 3 }]);

await assert.rejects(box.runCode("while True: pass", { timeoutMs: 1000 }), TimeoutError);
assert.equal((await box.runCode("x")).text, "2");

const context = await box.createCodeContext({ language: "bash" });
assert.deepEqual((await box.listCodeContexts()).at(-1).id, context.id);
await box.restartCodeContext(context);
await box.removeCodeContext(context);
await assert.rejects(box.runCode("1", { context }), NotFoundError);
await box.kill();
// After a refusal the SDK leaves its timer running for a minute.
process.exit(0);
