// SPDX-License-Identifier: LGPL-2.1-or-later
// Seeded properties of the TypeScript SDK's parsers: how the bytes are cut up changes nothing.

import { deepStrictEqual as same, ok, throws } from "node:assert";

import { ProtocolError } from "@croft/sdk";

import { EventParser, frame, FrameParser, OutputDecoder } from
  "./node_modules/@croft/sdk/dist/wire.js";
import { below, seededBytes } from "./support.mjs";

const pick = (items) => items[below(items.length)];
const WHOLE = ["a", "\n", "é", "日", "😀", "\0", [0xff]].map((each) => Buffer.from(each));
const PAYLOADS = [0, 1, 125, 126, 65535, 65536].map(seededBytes);

function cutUp(data) {
  const places = Array.from({ length: below(12) }, () => below(data.length + 1));
  places.sort((a, b) => a - b);
  return [0, ...places].map((start, i) => data.subarray(start, places[i]));
}

/** What a server would send, made from a client's frame. */
function unmasked(opcode, payload, isLast = true) {
  const data = frame(opcode, payload), start = data.length - payload.length;
  same(data.subarray(start, start + 300).map((byte, i) => byte ^ data[start - 4 + (i % 4)]),
    payload.subarray(0, 300));
  const head = Buffer.from([opcode | (isLast ? 0x80 : 0), data[1] & 0x7f]);
  return Buffer.concat([head, data.subarray(2, start - 4), payload]);
}

function parse(parser, data) {
  return cutUp(data).flatMap((piece) => [...parser.feed(piece)]);
}

for (let round = 0; round < 200; round++) {
  const first = pick(PAYLOADS), second = pick(PAYLOADS), ping = Buffer.from("p");
  const frames = [unmasked(2, first), unmasked(1, first, false), unmasked(9, ping),
    unmasked(0, second)];
  same(parse(new FrameParser(), Buffer.concat(frames)),
    [[2, first], [9, ping], [1, Buffer.concat([first, second])]]);
  try {
    parse(new FrameParser(), seededBytes(40));
  } catch (error) {
    ok(error instanceof ProtocolError, error);
  }

  const text = Buffer.concat(Array.from({ length: 30 }, () => pick(WHOLE)));
  const decoder = new OutputDecoder(7, true);
  const outputs = [...cutUp(text).flatMap((piece) => decoder.feed("stdout", piece)),
    ...decoder.flush()];
  same(Buffer.concat(outputs.map((each) => each.data)), text);
  same(outputs.map((each) => each.text).join(""), text.toString());
  const read = outputs.slice(0, below(outputs.length) + 1);
  same(read.map((each) => each.text).join("") + text.subarray(read.at(-1).end - 7),
    text.toString());

  const stream = ":\n\nid: 4\n\nid:5\nevent: e\nx: y\ndata: 日\u2028\n:c\ndata\n\ndata: cut";
  same(parse(new EventParser(), Buffer.from(stream.replaceAll("\n", pick(["\n", "\r\n"])))),
    [{ id: "4" }, { id: "5", event: "e", data: "日\u2028\n" }]);
}

throws(() => parse(new FrameParser(), Buffer.from(`827f${"ff".repeat(8)}`, "hex")), ProtocolError);
throws(() => new EventParser().feed(Buffer.alloc(17 << 20)), ProtocolError);
