// SPDX-License-Identifier: LGPL-2.1-or-later
// Pulls and builds, which run on the host whatever becomes of the client.

import { segment, withQuery } from "./endpoint.js";
import { BuildError } from "./errors.js";
import { sleep } from "./retry.js";
import type { Schemas } from "./schema.js";
import type { Transport } from "./transport.js";
import type { BuildInfo, BuildLine, CallOptions, Image, LogOptions, WaitOptions } from "./types.js";

const WAIT_SECONDS = 15;
/** So that a build that prints without pause does not use up the caller's rate of requests. */
const POLL_SECONDS = 0.2;
const ERROR_LINES = 20;

/** A pull or a build. */
export class Build {
  readonly id: string;
  /** What the host last said of it, with its progress. */
  info: BuildInfo;
  readonly #transport: Transport;
  readonly #path: string;

  /** @internal */
  constructor(transport: Transport, info: BuildInfo) {
    this.id = info.id;
    this.info = info;
    this.#transport = transport;
    this.#path = `/builds/${segment(info.id)}`;
  }

  async refresh(options?: CallOptions): Promise<BuildInfo> {
    return (this.info = await this.#transport.call<BuildInfo>("GET", this.#path, options));
  }

  /** Returns when it has ended. One that had ended already stays as it is. */
  async cancel(options?: CallOptions): Promise<BuildInfo> {
    const target = `${this.#path}/cancel`;
    return (this.info = await this.#transport.call<BuildInfo>("POST", target, options));
  }

  /** The lines after that number, each once, until the build ends or, without follow, now. */
  async *logs({ after = 0, follow = true, signal }: LogOptions = {}): AsyncGenerator<BuildLine> {
    for (const waitSeconds = follow ? WAIT_SECONDS : undefined; ;) {
      const { build, lines, done } = await this.#transport.poll<Schemas["BuildLog"]>(
        withQuery(`${this.#path}/log`, { after, waitSeconds }), signal);
      this.info = build;
      after = lines.at(-1)?.number ?? after;
      yield* lines;
      if (done || (!follow && lines.length === 0)) return;
      if (follow && !build.endedAt) await sleep(POLL_SECONDS, signal);
    }
  }

  /** Throws a BuildError if it fails or is cancelled. */
  async wait({ onLog, signal }: WaitOptions = {}): Promise<Image> {
    const last: string[] = [];
    for await (const line of this.logs({ signal })) {
      if (last.push(line.text) > ERROR_LINES) last.shift();
      onLog?.(line);
    }
    if (this.info.state !== "ready") throw new BuildError(this.info, last);
    return this.#transport.call("GET", `/images/${segment(this.info.name)}`, { signal });
  }
}

/** Recent pulls and builds. Images.startPull() and startBuild() begin one. */
export class Builds {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  async list(options?: CallOptions): Promise<Build[]> {
    const found = await this.#transport.list<BuildInfo>("/builds", "builds", {}, options?.signal);
    return found.map((info) => new Build(this.#transport, info));
  }

  async get(id: string, options?: CallOptions): Promise<Build> {
    const target = `/builds/${segment(id)}`;
    return new Build(this.#transport, await this.#transport.call("GET", target, options));
  }

  async clearCache(options?: CallOptions): Promise<void> {
    await this.#transport.call("DELETE", "/build-cache", options);
  }
}
