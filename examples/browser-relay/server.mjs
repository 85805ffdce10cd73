// SPDX-License-Identifier: LGPL-2.1-or-later
// Relays a command's output to a browser, which never sees a key. It keeps no state: the sandbox
// has the output, and the browser has the offset, as the id of the last event that it saw.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import { Croft } from "@croft/sdk";

const [name, command, port = "8080"] = process.argv.slice(2);
if (!command) {
  console.error("Usage: node server.mjs SANDBOX COMMAND [PORT]");
  process.exit(2);
}

const page = readFileSync(new URL("index.html", import.meta.url));
const sandbox = await new Croft().get(name);
// A restarted server makes the same key, and so gets the same process.
const idempotencyKey = createHash("sha256").update(`${sandbox.id} ${command}`).digest("hex");
const job = await sandbox.spawn(command, { idempotencyKey });

async function relay(request, response) {
  const left = new AbortController(), { signal } = left;
  response.on("close", () => left.abort());
  response.writeHead(200, { "Content-Type": "text/event-stream", "Cache-Control": "no-store" });
  response.write("retry: 300\n\n");
  try {
    const offset = Number(request.headers["last-event-id"] ?? 0);
    for await (const { stream, text, end } of job.output({ offset, signal })) {
      const isFlowing = response.write(`id: ${end}\ndata: ${JSON.stringify({ stream, text })}\n\n`);
      if (!isFlowing) await once(response, "drain", { signal });
    }
    const { exitCode } = await job.wait({ signal });
    response.end(`event: end\ndata: Exited with ${exitCode}\n\n`);
  } catch (error) {
    // The browser tries again by itself, unless it is told that this is the end.
    const isTransient = error.retryable || error.code === "connection_lost";
    response.end(isTransient ? "" : `event: end\ndata: Failed: ${error.code}\n\n`);
  }
}

const server = createServer((request, response) => {
  // Another site could point a name of its own at this address, and read the output.
  if (!/^(127\.0\.0\.1|localhost):\d+$/.test(request.headers.host)) response.writeHead(403).end();
  else if (request.url === "/output") relay(request, response);
  else response.writeHead(200, { "Content-Type": "text/html; charset=utf-8" }).end(page);
});
server.listen(Number(port), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}/`);
});
