// SPDX-License-Identifier: LGPL-2.1-or-later
// Seeded properties of the TypeScript SDK's parsers: how the bytes are cut up changes nothing.

import { deepStrictEqual as same, throws } from "node:assert";

import { ProtocolError } from "@croft/sdk";

import { EventParser, OutputDecoder } from "./node_modules/@croft/sdk/dist/wire.js";
import { below } from "./support.mjs";

const pick = (items) => items[below(items.length)];
const WHOLE = ["a", "\n", "é", "日", "😀", "\0", [0xff]].map((each) => Buffer.from(each));

function cutUp(data) {
  const places = Array.from({ length: below(12) }, () => below(data.length + 1));
  places.sort((a, b) => a - b);
  return [0, ...places].map((start, i) => data.subarray(start, places[i]));
}

function parse(parser, data) {
  return cutUp(data).flatMap((piece) => [...parser.feed(piece)]);
}

for (let round = 0; round < 200; round++) {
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

throws(() => new EventParser().feed(Buffer.alloc(17 << 20)), ProtocolError);
