// SPDX-License-Identifier: LGPL-2.1-or-later
// The client: an owner's sandboxes, snapshots, volumes, images, limits, usage and events.

import { Builds } from "./builds.js";
import { findEndpoint, headerValue, labelQuery, segment, withQuery } from "./endpoint.js";
import { InvalidRequestError } from "./errors.js";
import { Images, Registries } from "./images.js";
import { Retry } from "./retry.js";
import { Sandbox } from "./sandbox.js";
import { Transport } from "./transport.js";
import type {
  CallOptions, ClientOptions, CreateOptions, CroftEvent, Data, EventOptions, Host, Limits,
  ListOptions, ListSnapshotsOptions, SandboxInfo, Snapshot, Usage, UsageOptions,
} from "./types.js";
import { Volumes } from "./volumes.js";
import { parseObject } from "./wire.js";

const DEFAULT_RETRIES = 6;

function rfc3339(time?: Date | string): string | undefined {
  return time instanceof Date ? time.toISOString() : time;
}

/** Snapshots, each found by its name or id. Sandbox.snapshot() makes one. */
export class Snapshots {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  list({ labels, signal, ...rest }: ListSnapshotsOptions = {}): Promise<Snapshot[]> {
    const query = { ...rest, labels: labelQuery(labels) };
    return this.#transport.list("/snapshots", "snapshots", query, signal);
  }

  async get(name: string, options?: CallOptions): Promise<Snapshot> {
    return this.#transport.call("GET", `/snapshots/${segment(name)}`, options);
  }

  async delete(name: string, options?: CallOptions): Promise<void> {
    await this.#transport.call("DELETE", `/snapshots/${segment(name)}`, options);
  }

  exportArchive(name: string, options?: CallOptions): AsyncGenerator<Uint8Array> {
    return this.#transport.download(`/snapshots/${segment(name)}/export`, options?.signal);
  }

  importArchive(archive: Data, options?: CallOptions & { name?: string }): Promise<Snapshot> {
    const target = withQuery("/snapshots/import", { name: options?.name });
    return this.#transport.upload("POST", target, archive, options?.signal, Retry.IfRefused);
  }
}

/**
 * With no options it finds the host as the command croft does: by CROFT_PROFILE, by CROFT_API_URL
 * and CROFT_TOKEN, by the default profile, or else at the local socket.
 */
export class Croft {
  readonly snapshots: Snapshots;
  readonly volumes: Volumes;
  readonly images: Images;
  readonly builds: Builds;
  readonly registries: Registries;
  readonly #transport: Transport;

  constructor(options: ClientOptions = {}) {
    const { retries = DEFAULT_RETRIES } = options;
    if (!Number.isInteger(retries) || retries < 0) {
      throw new InvalidRequestError("retries must be a whole number, 0 or more");
    }
    this.#transport = new Transport(findEndpoint(options), retries);
    this.snapshots = new Snapshots(this.#transport);
    this.volumes = new Volumes(this.#transport);
    this.images = new Images(this.#transport);
    this.builds = new Builds(this.#transport);
    this.registries = new Registries(this.#transport);
  }

  /** Makes one sandbox, however often the request is sent, and returns when it runs. */
  async create(options: CreateOptions = {}): Promise<Sandbox> {
    const info = await this.#transport.callIdempotent<SandboxInfo>("/sandboxes", options);
    return new Sandbox(this.#transport, info, { owned: true });
  }

  /** Makes a sandbox for the length of a function: "await using", where Node lacks it. */
  async withSandbox<T>(options: CreateOptions, use: (sandbox: Sandbox) => Promise<T>): Promise<T> {
    await using sandbox = await this.create(options);
    return await use(sandbox);
  }

  /** Finds a sandbox by its name or id, without waking it. */
  async get(name: string, options?: CallOptions): Promise<Sandbox> {
    const target = `/sandboxes/${segment(name)}`;
    return new Sandbox(this.#transport, await this.#transport.call("GET", target, options));
  }

  /** All that have these labels, oldest first, from however many pages. */
  async list(options: ListOptions = {}): Promise<Sandbox[]> {
    // The rest goes to the host, which refuses a misspelt filter where ignoring it would list all.
    const { labels, signal, ...rest } = options;
    const found = await this.#transport.list<SandboxInfo>(
      "/sandboxes", "sandboxes", { ...rest, labels: labelQuery(labels) }, signal);
    return found.map((info) => new Sandbox(this.#transport, info));
  }

  /** The hosts of the cluster, or the one host. */
  hosts({ signal }: CallOptions = {}): Promise<Host[]> {
    return this.#transport.list("/hosts", "hosts", {}, signal);
  }

  limits(options?: CallOptions): Promise<Limits> {
    return this.#transport.call("GET", "/limits", options);
  }

  async usage({ from, to, labels, signal, ...rest }: UsageOptions = {}): Promise<Usage> {
    const query = { ...rest, from: rfc3339(from), to: rfc3339(to), labels: labelQuery(labels) };
    return await this.#transport.pages("/usage", "usage", query, signal) as unknown as Usage;
  }

  /** What has happened since the event with that id, oldest first. */
  events({ signal, after = 0, ...rest }: EventOptions = {}): Promise<CroftEvent[]> {
    return this.#transport.list("/events", "events", { ...rest, after }, signal);
  }

  /** Events from now, or after the one with that id, each once, across lost connections. */
  async *followEvents({ signal, after, ...rest }: EventOptions = {}): AsyncGenerator<CroftEvent> {
    let last: number | string | undefined = after;
    const target = () => withQuery("/events", { ...rest, after: last });
    for await (const { id, data } of this.#transport.follow(target, signal)) {
      last = id || last;
      if (data) yield parseObject(data) as CroftEvent;
    }
  }

  /** Any JSON route of the API, such as ("GET", "/keys"). Only a GET is ever sent twice. */
  async request<T = Record<string, unknown>>(
    method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE", path: string,
    fields?: CallOptions & Record<string, unknown>,
  ): Promise<T> {
    const retry = method === "GET" ? Retry.Always : Retry.IfRefused;
    return this.#transport.call(method, headerValue("The path", path), fields, retry);
  }
}
