// SPDX-License-Identifier: LGPL-2.1-or-later
// Requests, and making them again.

import { randomBytes, randomUUID } from "node:crypto";
import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";

import { type Endpoint, headerValue, type Query, withQuery } from "./endpoint.js";
import {
  CutOffError, errorFromJson, InvalidRequestError, NotFoundError, ProtocolError,
} from "./errors.js";
import { bodyOf, exchange, lost, readAll, readJson, type Request } from "./exchange.js";
import { Attempts, Repeat } from "./retry.js";
import type { CallOptions, Data, OnceOptions } from "./types.js";
import { EventParser, type Json, parseObject, type ServerEvent } from "./wire.js";

/** The host sends a comment after 15 quiet seconds. */
const EVENT_SILENCE_SECONDS = 60;
const IDLE_CONNECTION_SECONDS = 4;
const JSON_TYPE = { "Content-Type": "application/json" };

/** In a fixed order, so that a caller's own idempotency key meets the same body each time. */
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

export class Transport {
  // Truly private, so that printing a client or a sandbox does not print the key.
  readonly #endpoint: Endpoint;
  readonly #agent: http.Agent;

  constructor(endpoint: Endpoint, private retries: number) {
    this.#endpoint = endpoint;
    this.#agent = new (endpoint.isTls ? https : http).Agent({
      keepAlive: !endpoint.address.socketPath, timeout: IDLE_CONNECTION_SECONDS * 1000,
    });
  }

  private async fetch<T>(
    request: Request, read: (response: http.IncomingMessage) => T | Promise<T>,
  ): Promise<T> {
    const attempts = new Attempts(this.retries, request.repeat, request.signal);
    for (;;) {
      try {
        return await read(await exchange(this.#endpoint, this.#agent, request));
      } catch (error) {
        if (request.method === "DELETE" && attempts.doubt && error instanceof NotFoundError) {
          return {} as T;
        }
        await attempts.pauseAfter(error);
      }
    }
  }

  /** All the options but the signal are the fields of the body. */
  async call<T>(
    method: string, target: string, options: CallOptions = {}, repeat = Repeat.CutOff,
  ): Promise<T> {
    const { signal, ...fields } = options;
    const body = method === "GET" || method === "DELETE" ? undefined : encode(fields);
    const headers = body && JSON_TYPE;
    return await this.fetch({ method, target, repeat, signal, body, headers }, readJson) as T;
  }

  /** A POST that the host does once, however often it is sent. */
  async callOnce<T>(target: string, options: OnceOptions, isCommand = false): Promise<T> {
    const { signal, idempotencyKey = randomUUID(), ...fields } = options;
    return await this.fetch({
      method: "POST", target, signal, body: encode(fields),
      headers: { ...JSON_TYPE, "Idempotency-Key": headerValue("idempotencyKey", idempotencyKey) },
      repeat: isCommand ? Repeat.Lost : Repeat.CutOff,
      timeoutSeconds: isCommand ? 0 : undefined,
    }, readJson) as T;
  }

  /** The first page, with the items of all pages under its name. */
  async pages(path: string, name: string, query: Query, signal?: AbortSignal): Promise<Json> {
    const get = (more: Query) =>
      this.call<Json>("GET", withQuery(path, { ...query, ...more }), { signal });
    let page = await get({});
    const first = page, lists = [page[name]];
    while (page.next !== undefined && page.next !== null) {
      page = await get({ [name === "events" ? "after" : "cursor"]: String(page.next) });
      lists.push(page[name]);
    }
    delete first.next;
    return { ...first, [name]: lists.flat() };
  }

  async list<T>(path: string, name: string, query: Query, signal?: AbortSignal): Promise<T[]> {
    return (await this.pages(path, name, query, signal))[name] as T[];
  }

  async *download(target: string, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
    try {
      yield* await this.fetch({ method: "GET", target, signal, repeat: Repeat.CutOff }, bodyOf);
    } finally {
      signal?.throwIfAborted();
    }
  }

  downloadWhole(target: string, signal?: AbortSignal): Promise<Buffer> {
    return this.fetch({ method: "GET", target, signal, repeat: Repeat.CutOff }, readAll);
  }

  async upload<T>(
    method: string, target: string, data: Data, signal?: AbortSignal, repeat = Repeat.CutOff,
  ): Promise<T> {
    const body = typeof data === "string" ? Buffer.from(data) : data;
    return await this.fetch({
      method, target, signal, body, headers: { "Content-Type": "application/octet-stream" },
      repeat: body instanceof Uint8Array ? repeat : Repeat.Unsent,
    }, readJson) as T;
  }

  /** Events until the caller stops. Each connection asks target() where to carry on. */
  async *follow(target: () => string, signal?: AbortSignal): AsyncGenerator<ServerEvent> {
    const attempts = new Attempts(this.retries, Repeat.CutOff, signal);
    for (;;) {
      try {
        const parser = new EventParser();
        const response = await exchange(this.#endpoint, this.#agent, {
          method: "GET", target: target(), signal, repeat: Repeat.CutOff,
          headers: { Accept: "text/event-stream" },
        });
        for await (const chunk of bodyOf(response, EVENT_SILENCE_SECONDS)) {
          for (const event of parser.feed(chunk)) {
            if (event.event === "error") throw errorFromJson(parseObject(event.data ?? ""));
            attempts.madeProgress();
            yield event;
          }
          if (chunk.toString("latin1", 0, 1) === ":") attempts.madeProgress();
        }
        throw lost("the events ended");
      } catch (error) {
        if (attempts.doubt && error instanceof NotFoundError) {
          throw new CutOffError(`Cut off, and cannot carry on: ${error.message}`, { cause: error });
        }
        await attempts.pauseAfter(error);
      }
    }
  }

  upgrade(target: string, signal?: AbortSignal): Promise<Socket> {
    const headers = {
      Connection: "Upgrade", Upgrade: "websocket", "Sec-WebSocket-Version": "13",
      "Sec-WebSocket-Key": randomBytes(16).toString("base64"),
    };
    const request = { method: "GET", target, signal, headers, repeat: Repeat.CutOff };
    return this.fetch(request, (response) => {
      if (response.statusCode === 101) return response.socket;
      response.destroy();
      throw new ProtocolError("The answer is not a WebSocket: let proxies pass Upgrade");
    });
  }
}
