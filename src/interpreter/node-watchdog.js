// SPDX-License-Identifier: LGPL-2.1-or-later
// A thread that passes interrupts on, and stops the main thread's code if that is too busy to hear.
"use strict";

const inspector = require("inspector");
const net = require("net");
const { parentPort, workerData } = require("worker_threads");

const PATIENCE_MS = 500;
const { interrupts, current } = workerData;

new net.Socket({ fd: interrupts, writable: false }).on("data", (numbers) => {
  const number = numbers.at(-1);
  parentPort.postMessage(number);
  if (Atomics.wait(current, 0, number, PATIENCE_MS) !== "timed-out") return;

  const session = new inspector.Session();
  session.connectToMainThread();
  session.post("Runtime.terminateExecution", () => session.disconnect());
});
