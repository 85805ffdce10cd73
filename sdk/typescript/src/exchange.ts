// SPDX-License-Identifier: LGPL-2.1-or-later
// One HTTP request and its answer.

import { once } from "node:events";
import http from "node:http";
import https from "node:https";

import type { Endpoint } from "./endpoint.js";
import {
  ConnectionLostError, type CroftError, errorFromJson, InvalidRequestError, ProtocolError,
  RateLimitedError, UnreachableError,
} from "./errors.js";
import { parseRetryAfter, Retry } from "./retry.js";
import { type Json, parseObject } from "./wire.js";

const CONNECT_SECONDS = 30;
/** Longer than the 30 minutes that the host allows a call. */
const CALL_SECONDS = 31 * 60;
const KEEPALIVE_SECONDS = 30;
export const JSON_BYTES_MAX = 128 * 1024 * 1024;

type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export interface Request {
  method: string;
  target: string;
  retry: Retry;
  headers?: Record<string, string>;
  body?: Uint8Array | Chunks;
  /** The longest silence. 0 is for ever. */
  timeoutSeconds?: number;
  signal?: AbortSignal;
}

export function lost(cause: unknown): ConnectionLostError {
  const reason = cause instanceof Error ? cause.message : String(cause);
  return new ConnectionLostError(
    `The connection to Croft was lost (${reason}): the work may have been done`, { cause });
}

function unreachable(endpoint: Endpoint, cause: NodeJS.ErrnoException): UnreachableError {
  const code = cause.code ?? "", isUntrusted = /CERT|UNABLE_TO_VERIFY/.test(code);
  let advice = "check the URL, and that croft-edge.service runs there";
  if (isUntrusted) advice = "name the host's CA in caFile or CROFT_CA_FILE";
  else if (code === "EACCES") advice = "join the group croft";
  else if (endpoint.address.socketPath) {
    advice = "start croft.target, or set CROFT_API_URL and CROFT_TOKEN";
  }
  const error = new UnreachableError(
    `Cannot reach Croft at ${endpoint.name} (${cause.message || code}): ${advice}`, { cause });
  error.retryable = !isUntrusted && code !== "EACCES" && code !== "ENOENT";
  return error;
}

/** The timeout does not run while the caller handles a chunk. */
export async function* bodyOf(
  response: http.IncomingMessage, timeoutSeconds = CALL_SECONDS,
): AsyncGenerator<Buffer> {
  const watch = () =>
    setTimeout(() => response.destroy(new Error("timed out")), timeoutSeconds * 1000);
  let timer = watch();
  try {
    for await (const chunk of response) {
      clearTimeout(timer);
      yield chunk as Buffer;
      timer = watch();
    }
  } catch (cause) {
    throw lost(cause);
  } finally {
    clearTimeout(timer);
  }
}

export async function readAll(
  response: http.IncomingMessage, bytesMax = Infinity,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of bodyOf(response)) {
    if ((size += chunk.length) > bytesMax) throw new ProtocolError("The answer is too large");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readJson(response: http.IncomingMessage): Promise<Json> {
  return parseObject((await readAll(response, JSON_BYTES_MAX)).toString());
}

async function readError(response: http.IncomingMessage): Promise<CroftError> {
  const status = response.statusCode ?? 0;
  const body = await readJson(response).catch((error: unknown): Json => {
    if (error instanceof ProtocolError) return {};
    throw error;
  });
  let error: CroftError;
  if ((status === 502 || status === 504) && body.requestId === "edge") {
    // The edge lost its connection to the gateway, so the outcome is unknown.
    error = lost(`HTTP ${status} from the edge`);
  } else if (typeof body.code === "string") {
    error = errorFromJson(body);
  } else if ([502, 503, 504].includes(status)) {
    // A proxy's own page, which does not tell whether the request got through.
    error = lost(`HTTP ${status} from a proxy`);
  } else if (status === 429) {
    error = new RateLimitedError("A proxy refused the request with HTTP 429: try later");
    error.retryable = true;
  } else {
    error = new ProtocolError(`The answer, HTTP ${status}, is not Croft's: check the URL`);
  }
  error.status = status;
  error.retryAfterSeconds = parseRetryAfter(response.headers["retry-after"]);
  return error;
}

async function sendChunks(outgoing: http.ClientRequest, chunks: Chunks, ended: AbortSignal) {
  for await (const chunk of chunks) {
    if (!(chunk instanceof Uint8Array)) {
      throw new InvalidRequestError("A stream must give bytes: do not set its encoding");
    }
    ended.throwIfAborted();
    if (!outgoing.write(chunk)) await once(outgoing, "drain", { signal: ended });
  }
  outgoing.end();
}

/** Sends the body of a request that has been begun, and waits for the head of the answer. */
function send(endpoint: Endpoint, outgoing: http.ClientRequest, request: Request) {
  const { body, timeoutSeconds = CALL_SECONDS } = request;
  return new Promise<http.IncomingMessage>((resolve, reject) => {
    const giveUp = () => outgoing.destroy(new Error("timed out"));
    const connecting = setTimeout(giveUp, CONNECT_SECONDS * 1000);
    let upload: AbortController | undefined;
    let isConnected = false;

    function begin() {
      isConnected = true;
      clearTimeout(connecting);
      // A command may be silent for hours, so only the kernel can tell that the host is gone.
      outgoing.socket?.setKeepAlive(true, KEEPALIVE_SECONDS * 1000);
      outgoing.setTimeout(timeoutSeconds * 1000, giveUp);
      if (body === undefined || body instanceof Uint8Array) return;
      const ended = (upload = new AbortController()).signal;
      sendChunks(outgoing, body, ended).catch((error: unknown) => {
        if (ended.aborted) return;
        reject(error);
        outgoing.destroy();
      });
    }

    function answered(response: http.IncomingMessage) {
      response.socket.setTimeout(0);
      // The host may refuse a body, and answer, before it has all been sent.
      if (!outgoing.writableFinished) response.once("close", () => outgoing.destroy());
      upload?.abort();
      resolve(response);
    }

    outgoing.once("socket", (socket) => {
      if (outgoing.reusedSocket) begin();
      else socket.once(endpoint.isTls ? "secureConnect" : "connect", begin);
    });
    outgoing.on("error", (cause) => {
      clearTimeout(connecting);
      upload?.abort();
      reject(isConnected ? lost(cause) : unreachable(endpoint, cause));
    });
    outgoing.once("response", answered);
    outgoing.once("upgrade", answered);
    if (body === undefined || body instanceof Uint8Array) outgoing.end(body);
  });
}

/** Finishes a request that has been begun. Gives a successful answer whose body is unread. */
export async function complete(
  endpoint: Endpoint, outgoing: http.ClientRequest, request: Request,
): Promise<http.IncomingMessage> {
  const response = await send(endpoint, outgoing, request);
  if ((response.statusCode ?? 0) >= 300) throw await readError(response);
  return response;
}

/** A successful answer whose body is unread. */
export async function exchange(
  endpoint: Endpoint, agent: http.Agent, request: Request,
): Promise<http.IncomingMessage> {
  const { method, signal } = request;
  signal?.throwIfAborted();
  const options = {
    ...endpoint.address, method, signal, autoSelectFamily: true,
    path: endpoint.base + request.target,
    headers: { ...endpoint.headers, ...request.headers },
    // A pooled connection may close as the request is sent, which looks like a lost answer.
    agent: request.retry >= Retry.IfLost ? agent : false,
  };
  return complete(endpoint, (endpoint.isTls ? https : http).request(options), request);
}
