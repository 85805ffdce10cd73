// SPDX-License-Identifier: LGPL-2.1-or-later
// Volumes: folders that outlive sandboxes, and that several can share.

import { segment } from "./endpoint.js";
import { Files } from "./files.js";
import { Retry } from "./retry.js";
import type { Transport } from "./transport.js";
import type { CallOptions, VolumeInfo, VolumeOptions } from "./types.js";

/** A handle on a volume. Its files need no sandbox: paths start at its root, with no user. */
export class Volume {
  readonly id: string;
  readonly name: string;
  readonly files: Files;
  /** As it was last seen: see refresh(). */
  info: VolumeInfo;
  readonly #transport: Transport;
  readonly #path: string;

  /** @internal */
  constructor(transport: Transport, info: VolumeInfo) {
    this.id = info.id;
    this.name = info.name;
    this.info = info;
    this.#transport = transport;
    this.#path = `/volumes/${segment(info.id)}`;
    this.files = new Files(transport, this.#path);
  }

  async refresh(options?: CallOptions): Promise<VolumeInfo> {
    return (this.info = await this.#transport.call<VolumeInfo>("GET", this.#path, options));
  }

  async resize(size: number | string, options?: CallOptions): Promise<VolumeInfo> {
    const fields = { ...options, size };
    return (this.info = await this.#transport.call<VolumeInfo>("PATCH", this.#path, fields));
  }

  async delete(options?: CallOptions): Promise<void> {
    await this.#transport.call("DELETE", this.#path, options);
  }
}

/** Volumes, each found by its name or id. One that is attached cannot be deleted. */
export class Volumes {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  async create(name: string, options?: VolumeOptions): Promise<Volume> {
    const fields = { ...options, name };
    return new Volume(
      this.#transport, await this.#transport.call("POST", "/volumes", fields, Retry.IfRefused));
  }

  async list(options?: CallOptions): Promise<Volume[]> {
    const all = await this.#transport.list<VolumeInfo>("/volumes", "volumes", {}, options?.signal);
    return all.map((info) => new Volume(this.#transport, info));
  }

  async get(name: string, options?: CallOptions): Promise<Volume> {
    const target = `/volumes/${segment(name)}`;
    return new Volume(this.#transport, await this.#transport.call("GET", target, options));
  }

  async delete(name: string, options?: CallOptions): Promise<void> {
    await this.#transport.call("DELETE", `/volumes/${segment(name)}`, options);
  }
}
