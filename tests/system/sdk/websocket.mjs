// SPDX-License-Identifier: LGPL-2.1-or-later
// The TypeScript SDK's WebSocket, against a server in Croft's place. A sandbox's id says what the
// server does.

import { deepStrictEqual as same, ok, rejects } from "node:assert";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";

import { ConnectionLostError, Croft, ForbiddenError, ProtocolError } from "@croft/sdk";
import { WebSocketServer } from "ws";

import { gather, refusal, textOf } from "./support.mjs";

const MIB = 1 << 20, FLOOD_MIB = 128;
const exit = (ws) => ws.send(JSON.stringify({ type: "exit", exitCode: 0 }));
const send = (ws, data) => new Promise((resolve) => ws.send(data, resolve));
let floodedMib = 0;

const refused = JSON.stringify(refusal(403, "forbidden").body);
const HANDSHAKES = {
  refused: `HTTP/1.1 403 -\r\nContent-Length: ${refused.length}\r\n\r\n${refused}`,
  plain: "HTTP/1.1 200 -\r\nContent-Length: 0\r\n\r\n",
  unsigned: "HTTP/1.1 101 -\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
};
const SESSIONS = {
  async fragments(ws) {
    ws.send(Buffer.from("\x01one "), { fin: false });
    ws.ping();
    await once(ws, "pong");
    ws.send(Buffer.from("two"));
    exit(ws);
    ws.close();
  },
  async flood(ws) {
    for (; floodedMib < FLOOD_MIB; floodedMib++) await send(ws, Buffer.alloc(MIB + 1, 1));
    exit(ws);
  },
  huge(ws) {
    ws.send(Buffer.alloc(9 * MIB), { fin: false });
    ws.send(Buffer.alloc(9 * MIB));
  },
  malformed: (ws, socket) => socket.write(Buffer.from("8f00", "hex")),
  cut: (ws, socket) => socket.end(),
  closed: (ws) => ws.close(),
  silent() {},
};

const idOf = (request) => request.url.split("/")[4];
const sessions = new WebSocketServer({ noServer: true });
const server = createServer((request, response) =>
  response.setHeader("Connection", "close").end(JSON.stringify({ id: idOf(request) })));
server.on("upgrade", (request, socket, head) => {
  socket.on("error", () => {});
  if (idOf(request) in HANDSHAKES) return void socket.resume().end(HANDSHAKES[idOf(request)]);
  sessions.handleUpgrade(request, socket, head, (ws) => ws.once("message", () => {
    ws.send(JSON.stringify({ type: "started", pid: 1 }));
    SESSIONS[idOf(request)](ws, socket);
  }));
});
await once(server.listen(0, "127.0.0.1"), "listening");

const croft = new Croft({ url: `http://127.0.0.1:${server.address().port}`, retries: 0 });
const stream = async (id, options) => (await croft.get(id)).stream("true", options);

same(await textOf(await stream("fragments")), "one two");

const flood = await stream("flood");
for (let before = -1; before < floodedMib; await setTimeout(300)) before = floodedMib;
ok(floodedMib < FLOOD_MIB / 2, `${floodedMib} MiB were taken in with no reader`);
let size = 0;
for await (const { data } of flood) size += data.length;
same(size, FLOOD_MIB * MIB);

for (const [id, kind] of Object.entries({
  refused: ForbiddenError, plain: ProtocolError, unsigned: ProtocolError, huge: ProtocolError,
  malformed: ProtocolError, cut: ConnectionLostError, closed: ConnectionLostError,
})) {
  await rejects(async () => gather(await stream(id)), kind, id);
}

const giveUp = new AbortController(), reason = new Error("enough");
const silent = await stream("silent", { signal: giveUp.signal });
giveUp.abort(reason);
await rejects(silent.wait(), reason);
await silent.write("after the end");

// This waits for every connection, so the client has closed them all.
server.close();
await once(server, "close");
