// SPDX-License-Identifier: LGPL-2.1-or-later
// Node cannot reseed V8's or OpenSSL's generator, so a sandbox's copies would draw alike.
// These draw from the kernel instead, which the agent does reseed.
"use strict";

const crypto = require("crypto");
const fs = require("fs");

const device = fs.openSync("/dev/urandom");
const pool = new Uint32Array(4096);
let used = pool.length;

function fill(target, offset = 0, size = undefined) {
  const view = ArrayBuffer.isView(target) ? target : new Uint8Array(target);
  const unit = view.BYTES_PER_ELEMENT ?? 1;
  const end = size === undefined ? view.byteLength : (offset + size) * unit;
  for (let at = offset * unit; at < end; ) at += fs.readSync(device, view, at, end - at, null);
  return target;
}

function discardPool() {
  used = pool.length;
}

function random() {
  if (used === pool.length) {
    fill(pool);
    used = 0;
  }
  return ((pool[used++] >>> 5) * 2 ** 26 + (pool[used++] >>> 6)) / 2 ** 53;
}

function uuid() {
  const bytes = fill(Buffer.alloc(16));
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function integer(...bounds) {
  const [min, max] = bounds.length === 1 ? [0, bounds[0]] : bounds;
  const range = max - min;
  for (;;) {
    const drawn = fill(Buffer.alloc(6)).readUIntLE(0, 6);
    if (drawn < 2 ** 48 - (2 ** 48 % range)) return min + (drawn % range);
  }
}

// The original still runs, and so checks the arguments.
function replace(owner, name, draw) {
  const original = owner[name];
  owner[name] = function (...words) {
    const callback = typeof words.at(-1) === "function" ? words.pop() : null;
    if (callback === null) return draw(original.apply(this, words), ...words);
    return original.call(this, ...words, (error, value) =>
      error ? callback(error) : callback(error, draw(value, ...words)),
    );
  };
}

function install() {
  const web = Object.getPrototypeOf(crypto.webcrypto);
  Math.random = random;
  replace(crypto, "randomBytes", (bytes) => fill(bytes));
  replace(crypto, "randomInt", (_, ...bounds) => integer(...bounds));
  for (const name of ["randomFill", "randomFillSync"])
    replace(crypto, name, (_, ...words) => fill(...words));
  for (const owner of [crypto, web]) replace(owner, "randomUUID", uuid);
  replace(web, "getRandomValues", (array) => fill(array));
}

module.exports = { install, discardPool };
