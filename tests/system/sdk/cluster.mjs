// SPDX-License-Identifier: LGPL-2.1-or-later
// Makes a sandbox on node1, and moves it. cluster/test_doors.py runs this at node2.

import assert from "node:assert/strict";

import { Croft } from "@croft/sdk";

const client = new Croft(), labels = { sdk: "typescript" };
assert.deepEqual((await client.hosts()).slice(0, 2),
  [{ name: "node1", state: "up" }, { name: "node2", state: "up" }]);
const sandbox = await client.create({ host: "node1", labels });
await sandbox.files.write("/dev/shm/note", "in memory");
assert.deepEqual((await client.list({ labels })).map((each) => each.info.host), ["node1"]);
const moved = await sandbox.move();
assert.notEqual(moved.host, "node1");
assert.equal(moved.memoryRestored, true);
assert.equal((await sandbox.exec("cat /dev/shm/note")).stdout, "in memory");
await sandbox.delete();
