// SPDX-License-Identifier: LGPL-2.1-or-later
// The formats inside a connection, without any input or output.

import { StringDecoder } from "node:string_decoder";

import { InvalidRequestError, ProtocolError } from "./errors.js";
import type { Output } from "./types.js";

export const MESSAGE_BYTES_MAX = 16 * 1024 * 1024;
const EMPTY: Buffer = Buffer.alloc(0);

export type Json = Record<string, unknown>;

export function parseObject(text: string): Json {
  try {
    const value: unknown = JSON.parse(text);
    if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Json;
  } catch {
    // The same advice serves for both.
  }
  throw new ProtocolError(
    `The answer is not Croft's: check the URL. It began ${JSON.stringify(text.slice(0, 80))}`);
}

/** With sorted keys, so that a caller's own idempotency key always comes with the same body. */
export function encode(fields: object): Buffer {
  return Buffer.from(JSON.stringify(fields, (name, value: unknown) => {
    // It would become null, and so a timeout would silently become none.
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw new InvalidRequestError(`"${name}" must be a number, not ${value}`);
    }
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  }));
}

export interface ServerEvent {
  id?: string;
  event?: string;
  data?: string;
}

/** Server-Sent Events. One that has only an id is given too, as a position to resume from. */
export class EventParser {
  private decoder = new StringDecoder();
  private rest = "";
  private event?: ServerEvent;

  constructor(private bytesMax = MESSAGE_BYTES_MAX) {}

  feed(data: Buffer): ServerEvent[] {
    const lines = this.decoder.write(data).split("\n");
    lines[0] = this.rest + lines[0];
    const events: ServerEvent[] = [];
    this.rest = lines.pop() ?? "";
    for (const line of lines.map((each) => (each.endsWith("\r") ? each.slice(0, -1) : each))) {
      const match = /^(id|event|data)(?:: ?|$)/.exec(line);
      if (match) {
        const name = match[1] as keyof ServerEvent, value = line.slice(match[0].length);
        const before = name === "data" ? this.event?.data : undefined;
        (this.event ??= {})[name] = before === undefined ? value : `${before}\n${value}`;
      } else if (line === "" && this.event) {
        events.push(this.event);
        this.event = undefined;
      }
    }
    if (this.rest.length + (this.event?.data?.length ?? 0) > this.bytesMax) {
      throw new ProtocolError("An event from the host is too large");
    }
    return events;
  }
}

function sizeInWholeCharacters(data: Buffer): number {
  for (let tail = 1; tail <= Math.min(3, data.length); tail++) {
    const byte = data.readUInt8(data.length - tail);
    if ((byte & 0xc0) !== 0x80) {
      const length = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
      return length > tail ? data.length - tail : data.length;
    }
  }
  return data.length;
}

/**
 * Turns a command's bytes into Outputs. With hold, the start of a character waits for its end, so
 * that each Output's end is a clean place to reattach. An interactive command cannot wait.
 */
export class OutputDecoder {
  private held = EMPTY;
  private stream: Output["stream"] = "stdout";
  private decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };

  constructor(public offset: number, private hold: boolean) {}

  private release(size: number): Output[] {
    if (size === 0) return [];
    const { stream } = this, data = this.held.subarray(0, size);
    this.held = this.held.subarray(size);
    const text = this.decoders[stream].write(data);
    return [{ stream, data, text, end: this.offset - this.held.length }];
  }

  feed(stream: Output["stream"], data: Buffer): Output[] {
    const outputs = stream === this.stream ? [] : this.release(this.held.length);
    this.stream = stream;
    this.held = this.held.length > 0 ? Buffer.concat([this.held, data]) : data;
    this.offset += data.length;
    const size = this.hold ? sizeInWholeCharacters(this.held) : this.held.length;
    return [...outputs, ...this.release(size)];
  }

  flush(): Output[] {
    const outputs = this.release(this.held.length);
    for (const stream of ["stdout", "stderr"] as const) {
      const text = this.decoders[stream].end();
      if (text) outputs.push({ stream, data: EMPTY, text, end: this.offset });
    }
    return outputs;
  }
}
