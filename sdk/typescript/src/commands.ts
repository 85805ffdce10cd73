// SPDX-License-Identifier: LGPL-2.1-or-later
// Running commands: streamed ones, and detached ones.

import { segment, withQuery } from "./endpoint.js";
import { InvalidRequestError, NotFoundError, OutputLostError, WrongStateError } from "./errors.js";
import { Retry } from "./retry.js";
import type { Transport } from "./transport.js";
import type { CallOptions, Data, Exit, Output, ProcessInfo } from "./types.js";
import type { WebSocket } from "./websocket.js";
import { OutputDecoder, parseObject } from "./wire.js";

const TAG_STDOUT = 1;

function exitOf(message: object): Exit {
  const { exitCode, signal, timedOut, outOfMemory } = message as Exit;
  return { exitCode, signal, timedOut, outOfMemory };
}

/**
 * A streamed command. Iterate over it for its output; it waits while nobody does. It lives as long
 * as its connection: leaving its scope, or a loop over it, kills it.
 */
export class Session {
  /** Undefined if it could not start. */
  pid?: number;
  readonly #websocket: WebSocket;
  readonly #decoder = new OutputDecoder(0, false);
  readonly #pending: Output[] = [];
  #reading?: Promise<void>;
  #end?: { exit: Exit } | { error: unknown };

  /** @internal */
  constructor(websocket: WebSocket) {
    this.#websocket = websocket;
  }

  async #read(): Promise<void> {
    try {
      const message = await this.#websocket.receive();
      if (Buffer.isBuffer(message)) {
        const stream = message[0] === TAG_STDOUT ? "stdout" : "stderr";
        this.#pending.push(...this.#decoder.feed(stream, message.subarray(1)));
      } else if (message.type === "started") {
        this.pid = message.pid as number;
      } else if (message.type === "exit") {
        this.#end = { exit: exitOf(message) };
      }
    } catch (error) {
      this.#end = { error };
    }
    this.#reading = undefined;
    if (this.#end) {
      this.#pending.push(...this.#decoder.flush());
      this.close();
    }
  }

  /** @internal */
  async begin(fields: object): Promise<this> {
    try {
      await this.#websocket.sendJson(fields);
    } catch (error) {
      this.close();
      throw error;
    }
    await this.#read();
    if (this.#end && "error" in this.#end) throw this.#end.error;
    return this;
  }

  async #next(): Promise<Output | Exit> {
    for (;;) {
      const output = this.#pending.shift();
      if (output) return output;
      if (this.#end && "error" in this.#end) throw this.#end.error;
      if (this.#end) return this.#end.exit;
      await (this.#reading ??= this.#read());
    }
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Output> {
    try {
      for (let item; "stream" in (item = await this.#next());) yield item;
    } finally {
      this.close();
    }
  }

  /** Waits for the end, and drops the output that nobody has read. */
  async wait(): Promise<Exit> {
    for (;;) {
      const item = await this.#next();
      if ("exitCode" in item) return item;
    }
  }

  /** Waits while the command is not reading, so read its output meanwhile. */
  write(data: string | Uint8Array): Promise<void> {
    return this.#websocket.sendBytes(typeof data === "string" ? Buffer.from(data) : data);
  }

  closeStdin(): Promise<void> {
    return this.#websocket.sendJson({ type: "eof" });
  }

  kill(signal: string | number = "TERM"): Promise<void> {
    return this.#websocket.sendJson({ type: "signal", signal });
  }

  resize(rows: number, columns: number): Promise<void> {
    return this.#websocket.sendJson({ type: "resize", rows, columns });
  }

  /** Kills the command, if it still runs. */
  close(): void {
    this.#websocket.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** A detached command. It and its output stay in the sandbox, whatever becomes of the client. */
export class Process {
  readonly pid: number;
  readonly #transport: Transport;
  readonly #path: string;

  /** @internal */
  constructor(transport: Transport, sandboxPath: string, pid: number) {
    this.pid = pid;
    this.#transport = transport;
    this.#path = `${sandboxPath}/processes/${segment(pid)}`;
  }

  status(options?: CallOptions): Promise<ProcessInfo> {
    return this.#transport.call("GET", this.#path, options);
  }

  async kill(signal: string | number = "TERM", options?: CallOptions): Promise<void> {
    const target = withQuery(this.#path, { signal });
    await this.#transport.call("DELETE", target, options, Retry.IfRefused);
  }

  async #send(data: Data, close: boolean, signal?: AbortSignal): Promise<void> {
    const target = withQuery(`${this.#path}/input`, { close });
    await this.#transport.upload("POST", target, data, signal, Retry.IfRefused);
  }

  /** For one that has stdin: true or a terminal. Waits while the command is not reading. */
  write(data: Data, options?: CallOptions): Promise<void> {
    return this.#send(data, false, options?.signal);
  }

  closeStdin(options?: CallOptions): Promise<void> {
    return this.#send("", true, options?.signal);
  }

  async resize(rows: number, columns: number, options?: CallOptions): Promise<void> {
    const fields = { ...options, rows, columns };
    await this.#transport.call("POST", `${this.#path}/resize`, fields);
  }

  /** @internal Sends all of its input. */
  async feed(data: Data, signal?: AbortSignal): Promise<void> {
    try {
      await this.#send(data, true, signal);
    } catch (error) {
      if ([InvalidRequestError, NotFoundError, WrongStateError].some((k) => error instanceof k)) {
        // A command need not read its input. If the sandbox is at fault, this throws too.
        await this.status({ signal });
        return;
      }
      // The caller gets no handle, and the command would wait for the rest for ever.
      await this.kill("KILL").catch(() => undefined);
      throw error;
    }
  }

  async *#follow(offset: number, skipLost: boolean, signal?: AbortSignal) {
    const decoder = new OutputDecoder(offset, true);
    const target = () =>
      withQuery(`${this.#path}/output`, { offset: decoder.offset, encoding: "base64" });

    for await (const { id, event, data = "" } of this.#transport.follow(target, signal)) {
      if (event !== "stdout" && event !== "stderr" && event !== "exit") continue;
      const body = parseObject(data), start = Number(body.offset ?? id);
      if (start > decoder.offset || event === "exit") yield* decoder.flush();
      if (start > decoder.offset && !skipLost) {
        throw new OutputLostError("The sandbox no longer has the output from byte " +
          `${decoder.offset} to ${start}: pass skipLost`, start);
      }
      decoder.offset = start;
      if (event === "exit") return exitOf(body);
      yield* decoder.feed(event, Buffer.from(String(body.data), "base64"));
    }
    throw new Error("follow() does not end");
  }

  /** The output from a byte offset until the command ends, across lost connections. */
  async *output(
    options: CallOptions & { offset?: number; skipLost?: boolean } = {},
  ): AsyncGenerator<Output> {
    yield* this.#follow(options.offset ?? 0, options.skipLost ?? false, options.signal);
  }

  async wait(options: CallOptions = {}): Promise<Exit> {
    const status = await this.status(options);
    if (status.exitCode !== null) return exitOf(status);
    for (const items = this.#follow(status.outputBytes, true, options.signal); ;) {
      const item = await items.next();
      if (item.done) return item.value;
    }
  }
}
