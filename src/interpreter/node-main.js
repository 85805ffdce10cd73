// SPDX-License-Identifier: LGPL-2.1-or-later
// Runs cells for node_kernel.py. V8's REPL mode allows await at the top, and redeclaring a name.
"use strict";

const fs = require("fs");
const inspector = require("inspector");
const net = require("net");
const path = require("path");
const readline = require("readline");
const util = require("util");
const { Worker } = require("worker_threads");

const random = require("./node-random.js");
const { rewrite, stripTypes } = require("./node-rewrite.js");

const INTERRUPTED = { ename: "Interrupted", evalue: "", traceback: [] };

const session = new inspector.Session();
const post = util.promisify(session.post.bind(session));
const hooks = {};
// The running cell's number, or 0, for the watchdog.
const current = new Int32Array(new SharedArrayBuffer(4));
let answers;
let running = null;
let count = 0;

function send(message) {
  const bytes = Buffer.from(JSON.stringify(message) + "\n");
  for (let at = 0; at < bytes.length; ) at += fs.writeSync(answers, bytes, at);
}

function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
}

function formatsOf(value) {
  const bundle = { "text/plain": util.inspect(value, { depth: 4 }) };
  try {
    if (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype)
      bundle["application/json"] = JSON.parse(JSON.stringify(value));
  } catch {
    // It has no JSON.
  }
  return bundle;
}

// Shows a value, or an object whose keys are MIME types.
function display(value) {
  const entries = Object.entries(value ?? {});
  const isBundle = entries.length > 0 && entries.every(([key]) => /^[a-z]+\/[\w.+-]+$/.test(key));
  const encode = ([type, data]) => [
    type,
    data instanceof Uint8Array ? Buffer.from(data).toString("base64") : data,
  ];
  if (running !== null)
    send({
      bundle: isBundle ? Object.fromEntries(entries.map(encode)) : formatsOf(value),
      main: false,
    });
}

function describeError(error) {
  if (!util.types.isNativeError(error))
    return { ename: "Error", evalue: util.inspect(error), traceback: [] };
  const lines = String(error.stack).split("\n");
  const ours = lines.findIndex((line) => /^ +at .*(node:inspector|croft_interpreter)/.test(line));
  const traceback = ours < 0 ? lines : lines.slice(0, ours);
  return { ename: String(error.name), evalue: String(error.message), traceback };
}

// The inspector hands out references. This gives the value, in an array so that it is not awaited.
async function fetchValue({ objectId, value, unserializableValue }) {
  const { result } = await post("Runtime.evaluate", { expression: "$croft", objectGroup: "cell" });
  await post("Runtime.callFunctionOn", {
    objectId: result.objectId,
    functionDeclaration: "function (value) { this.value = value; }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  return [hooks.value];
}

async function evaluate(code) {
  const { result, exceptionDetails } = await post("Runtime.evaluate", {
    expression: `${code}\n//# sourceURL=cell-${count}`,
    replMode: true,
    awaitPromise: true,
    objectGroup: "cell",
  });
  const [value] = await fetchValue(exceptionDetails?.exception ?? result);
  if (exceptionDetails !== undefined) throw value;
  return value;
}

function setRunning(cell) {
  running = cell;
  Atomics.store(current, 0, cell?.number ?? 0);
  Atomics.notify(current, 0);
}

function end(cell, error) {
  if (cell !== running) return;
  setRunning(null);
  hooks.value = undefined;
  setVariables(cell.replaced);
  session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  send({ error });
}

async function run(cell, language) {
  try {
    const code = language === "typescript" ? stripTypes(cell.code) : cell.code;
    const value = await evaluate(rewrite(code));
    if (value !== undefined && cell === running) send({ bundle: formatsOf(value), main: true });
    end(cell);
  } catch (error) {
    // V8 answers so when the watchdog has stopped it.
    end(cell, error?.code === "ERR_INSPECTOR_COMMAND" ? INTERRUPTED : describeError(error));
  }
}

function interrupt(number) {
  if (running?.number !== number) return;
  end(running, INTERRUPTED);
  // Or V8 would answer for the cell from within a garbage collection, which is fatal.
  session.disconnect();
  session.connect();
}

function begin(cell, language) {
  setRunning(cell);
  count++;
  setVariables(cell.changes);
  cell.replaced = Object.fromEntries(
    Object.keys(cell.env).map((name) => [name, process.env[name] ?? null]),
  );
  setVariables(cell.env);
  if (cell.reseed) random.discardPool();
  // On a stack of its own, which an interrupt may unwind.
  setImmediate(run, cell, language);
}

// What an interrupted cell awaits never arrives, so the cell goes no further.
hooks.guard = (awaited) => {
  const cell = running;
  const unlessEnded = (settle) => (value) => cell === running && settle(value);
  return new Promise((resolve, reject) => {
    // This keeps the cell from being collected, should nothing else ever wake it.
    if (cell !== null) cell.wake = resolve;
    Promise.resolve(awaited).then(unlessEnded(resolve), unlessEnded(reject));
  });
};

module.exports = (load, [language, cells, answersTo, interrupts]) => {
  answers = Number(answersTo);
  hooks.import = load;
  Object.defineProperty(globalThis, "$croft", { value: hooks });
  globalThis.display = display;
  // child_process.fork() would pass ours on.
  process.execArgv = [];
  random.install();
  session.connect();
  // All that a cell wrote must be in the pipe when it ends.
  for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true);
  process.on("uncaughtException", (error) => console.error("Uncaught", error));

  const watchdog = new Worker(path.join(__dirname, "node-watchdog.js"), {
    execArgv: [],
    workerData: { interrupts: Number(interrupts), current },
  });
  watchdog.once("online", () => send({}));
  watchdog.on("message", interrupt);
  readline
    .createInterface({ input: new net.Socket({ fd: Number(cells), writable: false }) })
    .on("line", (line) => begin(JSON.parse(line), language));
};
