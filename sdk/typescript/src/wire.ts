// SPDX-License-Identifier: LGPL-2.1-or-later
// The formats inside a connection, without any input or output.

import { randomBytes } from "node:crypto";
import { StringDecoder } from "node:string_decoder";

import { ProtocolError } from "./errors.js";
import type { Output } from "./types.js";

const MESSAGE_BYTES_MAX = 16 * 1024 * 1024;
const EMPTY: Buffer = Buffer.alloc(0);

export type Json = Record<string, unknown>;

export enum Opcode { Continuation = 0, Text = 1, Binary = 2, Close = 8, Ping = 9, Pong = 10 }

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

/** A client's WebSocket frame (RFC 6455). */
export function frame(opcode: Opcode, payload: Uint8Array): Buffer {
  const size = payload.length;
  const start = size < 126 ? 2 : size < 0x10000 ? 4 : 10;
  const bytes = Buffer.alloc(start + 4 + size);
  bytes[0] = 0x80 | opcode;
  bytes[1] = 0x80 | (start === 2 ? size : start === 4 ? 126 : 127);
  if (start === 4) bytes.writeUInt16BE(size, 2);
  if (start === 10) bytes.writeBigUInt64BE(BigInt(size), 2);
  const mask = randomBytes(4);
  bytes.set(mask, start);
  for (let i = 0; i < size; i++) bytes[start + 4 + i] = payload[i]! ^ mask[i & 3]!;
  return bytes;
}

export class FrameParser {
  private buffer = EMPTY;
  private message = EMPTY;
  private opcode = Opcode.Binary;

  /** Gives each message that is now whole. */
  *feed(data: Buffer): Generator<[Opcode, Buffer]> {
    this.buffer = this.buffer.length > 0 ? Buffer.concat([this.buffer, data]) : data;
    while (this.buffer.length >= 2) {
      const { buffer } = this;
      const [first = 0, second = 0] = buffer;
      const start = second === 126 ? 4 : second === 127 ? 10 : 2;
      if (buffer.length < start) return;
      const size = start === 2 ? second
        : start === 4 ? buffer.readUInt16BE(2) : Number(buffer.readBigUInt64BE(2));
      if (second & 0x80 || size + this.message.length > MESSAGE_BYTES_MAX) {
        throw new ProtocolError("A WebSocket message from the host is masked or too large");
      }
      if (buffer.length < start + size) return;
      let payload = buffer.subarray(start, start + size);
      this.buffer = buffer.subarray(start + size);

      const opcode: Opcode = first & 0x0f;
      if (opcode >= Opcode.Close) {
        yield [opcode, payload];
        continue;
      }
      if (opcode === Opcode.Continuation) payload = Buffer.concat([this.message, payload]);
      else this.opcode = opcode;
      this.message = first & 0x80 ? EMPTY : payload;
      if (first & 0x80) yield [this.opcode, payload];
    }
  }
}

export interface ServerEvent {
  id?: string;
  event?: string;
  data?: string;
}

/** Server-Sent Events. One that has only an id is given too, as a place to carry on from. */
export class EventParser {
  private decoder = new StringDecoder();
  private rest = "";
  private event?: ServerEvent;

  feed(data: Buffer): ServerEvent[] {
    const lines = (this.rest + this.decoder.write(data)).split("\n");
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
    if (this.rest.length + (this.event?.data?.length ?? 0) > MESSAGE_BYTES_MAX) {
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
