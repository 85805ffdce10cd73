// SPDX-License-Identifier: LGPL-2.1-or-later
// A program for E2B's JavaScript desktop SDK: it moves the mouse, and greets the stream's server.
import assert from "node:assert/strict";
import { once } from "node:events";

import { Sandbox } from "/opt/croft/supplies/clients/node_modules/@e2b/desktop/dist/index.mjs";

const desktop = await Sandbox.create({ timeoutMs: 900_000, requestTimeoutMs: 400_000 });
assert.deepEqual(await desktop.getScreenSize(), { width: 1024, height: 768 });
await desktop.leftClick(300, 200);
assert.deepEqual(await desktop.getCursorPosition(), { x: 300, y: 200 });
assert.equal(Buffer.from(await desktop.screenshot()).toString("latin1", 1, 4), "PNG");

// The SDK looks for noVNC 20 times. On one emulated processor that is too few while XFCE starts.
// A search fails if a window goes away during it, so --sync will not do.
await desktop.commands.run(
  "for each in xfce4-panel xfdesktop; do " +
    "until xdotool search --onlyvisible --class $each; do sleep 1; done; done",
  { timeoutMs: 300_000 },
);
await desktop.stream.start();
const socket = new WebSocket(`wss://${new URL(desktop.stream.getUrl()).host}/websockify`);
const [greeting] = await once(socket, "message");
assert.match(await greeting.data.text(), /^RFB 003/);
socket.close();
await desktop.stream.stop();
await desktop.kill();
