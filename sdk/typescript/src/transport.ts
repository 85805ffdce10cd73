// SPDX-License-Identifier: LGPL-2.1-or-later
// Requests and their retries.

import { randomUUID } from "node:crypto";
import http from "node:http";
import https from "node:https";

import { type Endpoint, headerValue, type Query, withQuery } from "./endpoint.js";
import { CutOffError, errorFromJson, NotFoundError } from "./errors.js";
import {
  bodyOf, exchange, JSON_BYTES_MAX, lost, readAll, readJson, type Request,
} from "./exchange.js";
import { Attempts, Retry } from "./retry.js";
import type { CallOptions, Data, OnceOptions } from "./types.js";
import { WebSocket } from "./websocket.js";
import { encode, EventParser, type Json, parseObject, type ServerEvent } from "./wire.js";

/** The host sends a comment after 15 quiet seconds. */
const EVENT_SILENCE_SECONDS = 60;
const IDLE_CONNECTION_SECONDS = 4;
const JSON_TYPE = { "Content-Type": "application/json" };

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

  private async withRetries<T>(request: Request, attempt: () => Promise<T>): Promise<T> {
    const attempts = new Attempts(this.retries, request.retry, request.signal);
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        if (request.method === "DELETE" && attempts.uncertain && error instanceof NotFoundError) {
          return {} as T;
        }
        await attempts.pauseAfter(error);
      }
    }
  }

  private fetch<T>(
    request: Request, read: (response: http.IncomingMessage) => T | Promise<T>,
  ): Promise<T> {
    return this.withRetries(
      request, async () => read(await exchange(this.#endpoint, this.#agent, request)));
  }

  /** All the options but the signal are the fields of the body. */
  async call<T>(
    method: string, target: string, options: CallOptions = {}, retry = Retry.Always,
  ): Promise<T> {
    const { signal, ...fields } = options;
    const body = method === "GET" || method === "DELETE" ? undefined : encode(fields);
    const headers = body && JSON_TYPE;
    return await this.fetch({ method, target, retry, signal, body, headers }, readJson) as T;
  }

  /** A POST that the host does once, however often it is sent. */
  async callIdempotent<T>(target: string, options: OnceOptions, isCommand = false): Promise<T> {
    const { signal, idempotencyKey = randomUUID(), ...fields } = options;
    return await this.fetch({
      method: "POST", target, signal, body: encode(fields),
      headers: { ...JSON_TYPE, "Idempotency-Key": headerValue("idempotencyKey", idempotencyKey) },
      retry: isCommand ? Retry.IfLost : Retry.Always,
      timeoutSeconds: isCommand ? 0 : undefined,
    }, readJson) as T;
  }

  /** A POST that may be silent for hours, and is never done twice. */
  private postLong<T>(
    target: string, { signal, ...fields }: CallOptions,
    read: (response: http.IncomingMessage) => T | Promise<T>,
  ): Promise<T> {
    return this.fetch({
      method: "POST", target, signal, body: encode(fields), headers: JSON_TYPE,
      retry: Retry.IfRefused, timeoutSeconds: 0,
    }, read);
  }

  async callLong<T>(target: string, options: CallOptions): Promise<T> {
    return await this.postLong(target, options, readJson) as T;
  }

  /** The events of one answer, which cannot be resumed. */
  async *events(target: string, options: CallOptions): AsyncGenerator<ServerEvent> {
    const parser = new EventParser(JSON_BYTES_MAX);
    try {
      const chunks = await this.postLong(target, options, bodyOf);
      for await (const chunk of chunks) yield* parser.feed(chunk);
    } finally {
      options.signal?.throwIfAborted();
    }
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
      yield* await this.fetch({ method: "GET", target, signal, retry: Retry.Always }, bodyOf);
    } finally {
      signal?.throwIfAborted();
    }
  }

  downloadWhole(target: string, signal?: AbortSignal): Promise<Buffer> {
    return this.fetch({ method: "GET", target, signal, retry: Retry.Always }, readAll);
  }

  upload<T>(
    method: string, target: string, data: Data, signal?: AbortSignal, retry = Retry.Always,
  ): Promise<T> {
    const body = typeof data === "string" ? Buffer.from(data) : data;
    return this.uploadRepeatable(
      method, target, body, signal, body instanceof Uint8Array ? retry : Retry.IfUnsent);
  }

  /** The body must start afresh for each attempt that retry allows. */
  async uploadRepeatable<T>(
    method: string, target: string, body: Request["body"], signal: AbortSignal | undefined,
    retry: Retry,
  ): Promise<T> {
    const headers = { "Content-Type": "application/octet-stream" };
    return await this.fetch({ method, target, signal, body, headers, retry }, readJson) as T;
  }

  /** A GET that the host answers within seconds, with news or without. */
  async poll<T>(target: string, signal?: AbortSignal): Promise<T> {
    const request = { method: "GET", target, signal, retry: Retry.Always };
    return await this.fetch({ ...request, timeoutSeconds: EVENT_SILENCE_SECONDS }, readJson) as T;
  }

  /** Events until the caller stops. Each connection asks target() where to resume. */
  async *follow(target: () => string, signal?: AbortSignal): AsyncGenerator<ServerEvent> {
    const attempts = new Attempts(this.retries, Retry.Always, signal);
    for (;;) {
      try {
        const parser = new EventParser();
        const response = await exchange(this.#endpoint, this.#agent, {
          method: "GET", target: target(), signal, retry: Retry.Always,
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
        if (attempts.uncertain && error instanceof NotFoundError) {
          throw new CutOffError(`Cut off, and cannot carry on: ${error.message}`, { cause: error });
        }
        await attempts.pauseAfter(error);
      }
    }
  }

  upgrade(target: string, signal?: AbortSignal): Promise<WebSocket> {
    const request = { method: "GET", target, signal, retry: Retry.Always };
    return this.withRetries(request, () => WebSocket.open(this.#endpoint, request));
  }
}
