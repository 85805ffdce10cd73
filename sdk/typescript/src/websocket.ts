// SPDX-License-Identifier: LGPL-2.1-or-later
// A client's side of a WebSocket.

import type { Socket } from "node:net";

import { errorFromJson } from "./errors.js";
import { lost } from "./exchange.js";
import { encode } from "./transport.js";
import { frame, FrameParser, type Json, Opcode, parseObject } from "./wire.js";

const HEARTBEAT_SECONDS = 15;
const FRAME_BYTES = 256 * 1024;
const UNREAD_BYTES_MAX = 1024 * 1024;
/** Each message costs memory, however short it is. */
const MESSAGE_OVERHEAD = 256;

/**
 * It reads a little ahead of its caller, because Node drops what a socket has not yet given when a
 * write to it fails, and that would be the very message that says why.
 */
export class WebSocket {
  private unread: [Opcode, Buffer][] = [];
  private unreadBytes = 0;
  private failure?: unknown;
  private wake?: () => void;

  constructor(private socket: Socket, signal?: AbortSignal) {
    const parser = new FrameParser();
    const abort = () => {
      this.unread = [];
      this.close(signal?.reason);
    };
    // While the caller is behind, the host's pings wait unread, and it would take us for gone.
    const heartbeat = setInterval(() => {
      if (socket.isPaused() && !socket.writableLength) void this.send(Opcode.Pong, Buffer.alloc(0));
    }, HEARTBEAT_SECONDS * 1000).unref();
    socket.on("data", (data) => {
      try {
        for (const message of parser.feed(data)) this.take(...message);
      } catch (error) {
        this.close(error);
      }
    });
    socket.on("error", (cause) => this.close(lost(cause)));
    socket.on("end", () => this.close());
    socket.on("close", () => {
      clearInterval(heartbeat);
      signal?.removeEventListener("abort", abort);
      this.close();
    });
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
  }

  private take(opcode: Opcode, payload: Buffer): void {
    if (opcode === Opcode.Ping) {
      void this.send(Opcode.Pong, payload);
    } else if (opcode === Opcode.Close) {
      this.close();
    } else if (opcode !== Opcode.Pong) {
      this.unread.push([opcode, payload]);
      this.unreadBytes += payload.length + MESSAGE_OVERHEAD;
      if (this.unreadBytes > UNREAD_BYTES_MAX) this.socket.pause();
      this.wake?.();
    }
  }

  /** Never fails: the reader learns whether the other side had finished or was cut off. */
  private send(opcode: Opcode, payload: Uint8Array): Promise<void> {
    return new Promise((resolve) => this.socket.write(frame(opcode, payload), () => resolve()));
  }

  close(failure?: unknown): void {
    this.failure ??= failure ?? lost("closed early");
    this.socket.destroy();
    this.wake?.();
  }

  sendJson(fields: object): Promise<void> {
    return this.send(Opcode.Text, encode(fields));
  }

  /** All is queued at once, so that writes that nobody awaits keep their order. */
  async sendBytes(data: Uint8Array): Promise<void> {
    let sent;
    for (let start = 0; start < data.length; start += FRAME_BYTES) {
      sent = this.send(Opcode.Binary, data.subarray(start, start + FRAME_BYTES));
    }
    await sent;
  }

  /** The next message, for one caller at a time. One that reports an error is thrown. */
  async receive(): Promise<Buffer | Json> {
    let message;
    while (!(message = this.unread.shift())) {
      if (this.failure) throw this.failure;
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
    const [opcode, payload] = message;
    this.unreadBytes -= payload.length + MESSAGE_OVERHEAD;
    if (this.unreadBytes <= UNREAD_BYTES_MAX) this.socket.resume();
    if (opcode === Opcode.Binary) return payload;
    const event = parseObject(payload.toString());
    if (event.type === "error") throw errorFromJson(event);
    return event;
  }
}
