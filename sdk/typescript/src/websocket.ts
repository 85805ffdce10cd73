// SPDX-License-Identifier: LGPL-2.1-or-later
// A client's side of a WebSocket: ws, with back-pressure and the SDK's errors.

import type { ClientRequest } from "node:http";
import net from "node:net";
import tls from "node:tls";

import type { ClientOptions, default as Ws } from "ws";

import type { Endpoint } from "./endpoint.js";
import { errorFromJson, ProtocolError } from "./errors.js";
import { complete, lost, type Request } from "./exchange.js";
import { encode, type Json, MESSAGE_BYTES_MAX, parseObject } from "./wire.js";

const HEARTBEAT_SECONDS = 15;
const FRAME_BYTES = 256 * 1024;
const UNREAD_BYTES_MAX = 1024 * 1024;
/** Each message costs memory, however short it is. */
const MESSAGE_OVERHEAD = 256;

function connect({ address, isTls }: Endpoint): net.Socket {
  if (address.socketPath) return net.connect(address.socketPath);
  const options = {
    ...address, port: Number(address.port || (isTls ? 443 : 80)), autoSelectFamily: true,
  };
  return isTls ? tls.connect(options) : net.connect(options);
}

/**
 * It reads a little ahead of its caller, because Node drops a socket's unread data when a write to
 * it fails, and that would be the very message that says why.
 */
export class WebSocket {
  private unread: { data: Buffer; isBinary: boolean }[] = [];
  private unreadBytes = 0;
  private hasOpened = false;
  private failure?: unknown;
  private wake?: () => void;

  static async open(endpoint: Endpoint, request: Request): Promise<WebSocket> {
    // Here, because ws is slow to import and many programs never stream a command.
    const { default: Client } = await import("ws");
    const { signal } = request;
    signal?.throwIfAborted();
    let handshake!: ClientRequest;
    const options: ClientOptions & { signal?: AbortSignal } = {
      // The URL gives only the path, so that one form serves a Unix socket, TCP and TLS.
      createConnection: () => connect(endpoint),
      finishRequest: (outgoing) => (handshake = outgoing),
      headers: endpoint.headers, signal, maxPayload: MESSAGE_BYTES_MAX, perMessageDeflate: false,
    };
    const ws = new Client(`ws://localhost${endpoint.base}${request.target}`, options);
    // With a listener, ws leaves a refusal's body to be read.
    ws.on("unexpected-response", () => {});
    const websocket = new WebSocket(ws, signal);
    try {
      const response = await complete(endpoint, handshake, request);
      if (response.statusCode !== 101 || !websocket.hasOpened) {
        throw new ProtocolError("The answer is not a WebSocket: let proxies pass Upgrade");
      }
    } catch (error) {
      websocket.close();
      throw error;
    }
    return websocket;
  }

  private constructor(private ws: Ws, signal?: AbortSignal) {
    let cause: unknown = "closed early";
    const abort = () => {
      this.unread = [];
      this.close(signal?.reason);
    };
    // While the caller is behind, the host's pings wait unread, and it would drop the connection.
    const heartbeat = setInterval(() => {
      if (ws.isPaused && !ws.bufferedAmount) ws.pong();
    }, HEARTBEAT_SECONDS * 1000).unref();
    ws.on("upgrade", ({ socket }) => socket.on("error", (error) => (cause = error)));
    ws.on("open", () => (this.hasOpened = true));
    ws.on("message", (data, isBinary) => this.enqueue(data as Buffer, isBinary));
    ws.on("error", (error) => this.close(new ProtocolError(
      `A WebSocket message from the host is malformed or too large (${error.message})`,
      { cause: error })));
    ws.on("close", () => {
      clearInterval(heartbeat);
      signal?.removeEventListener("abort", abort);
      this.close(lost(cause));
    });
    signal?.addEventListener("abort", abort);
  }

  private enqueue(data: Buffer, isBinary: boolean): void {
    if (this.failure) return;
    this.unread.push({ data, isBinary });
    this.unreadBytes += data.length + MESSAGE_OVERHEAD;
    if (this.unreadBytes > UNREAD_BYTES_MAX) this.ws.pause();
    this.wake?.();
  }

  /** Never fails: the reader learns whether the other side had finished or was cut off. */
  private send(data: Uint8Array, binary: boolean): Promise<void> {
    return new Promise((resolve) => this.ws.send(data, { binary }, () => resolve()));
  }

  close(failure?: unknown): void {
    this.failure ??= failure ?? lost("closed early");
    this.ws.terminate();
    this.wake?.();
  }

  sendJson(fields: object): Promise<void> {
    return this.send(encode(fields), false);
  }

  /** All is queued at once, so that writes that nobody awaits keep their order. */
  async sendBytes(data: Uint8Array): Promise<void> {
    let sent;
    for (let start = 0; start < data.length; start += FRAME_BYTES) {
      sent = this.send(data.subarray(start, start + FRAME_BYTES), true);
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
    this.unreadBytes -= message.data.length + MESSAGE_OVERHEAD;
    if (this.unreadBytes <= UNREAD_BYTES_MAX && this.ws.isPaused) this.ws.resume();
    if (message.isBinary) return message.data;
    const event = parseObject(message.data.toString());
    if (event.type === "error") throw errorFromJson(event);
    return event;
  }
}
