// SPDX-License-Identifier: LGPL-2.1-or-later
// Images, and logins to the registries that they come from.

import { Build } from "./builds.js";
import { labelQuery, segment, withQuery } from "./endpoint.js";
import { InvalidRequestError } from "./errors.js";
import { Retry } from "./retry.js";
import type { Transport } from "./transport.js";
import type {
  BuildOptions, CallOptions, Data, Image, LoginOptions, PullOptions, Registry, WaitOptions,
} from "./types.js";

/** Yours and the administrator's. Making one replaces the one of yours that has its name. */
export class Images {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  list(options?: CallOptions): Promise<Image[]> {
    return this.#transport.list("/images", "images", {}, options?.signal);
  }

  async get(name: string, options?: CallOptions): Promise<Image> {
    return this.#transport.call("GET", `/images/${segment(name)}`, options);
  }

  async delete(name: string, options?: CallOptions): Promise<void> {
    await this.#transport.call("DELETE", `/images/${segment(name)}`, options);
  }

  async tag(name: string, newName: string, options?: CallOptions): Promise<Image> {
    const fields = { ...options, name: newName };
    return this.#transport.call("POST", `/images/${segment(name)}/tag`, fields);
  }

  /** An OCI archive, what docker save wrote, or a tarball of a root filesystem. */
  importArchive(archive: Data, { name, signal }: CallOptions & { name: string }): Promise<Image> {
    const target = withQuery("/images/import", { name });
    return this.#transport.upload("POST", target, archive, signal, Retry.IfRefused);
  }

  async startPull(reference: string, options?: PullOptions): Promise<Build> {
    const fields = { ...options, reference };
    return new Build(
      this.#transport, await this.#transport.call("POST", "/images/pull", fields, Retry.IfRefused));
  }

  async pull(reference: string, options: PullOptions & WaitOptions = {}): Promise<Image> {
    const { onLog, ...rest } = options;
    return (await this.startPull(reference, rest)).wait({ onLog, signal: rest.signal });
  }

  async startBuild(name: string, options: BuildOptions): Promise<Build> {
    const { context, file, dockerfile, buildArgs, egress, signal, ...rest } = options;
    const target = (path?: string) => withQuery("/images/build", {
      ...rest, name, file: path, buildArgs: labelQuery(buildArgs),
      egress: typeof egress === "object" ? egress.join(",") || "none" : egress,
    });
    if (file !== undefined && dockerfile !== undefined) {
      throw new InvalidRequestError("Give file or dockerfile, not both");
    }
    if (typeof context === "string") {
      // Here, so that other programs do not load the tar library.
      const { Context, DOCKERFILE } = await import("./context.js");
      const packed = await Context.open(context, file, dockerfile);
      return new Build(this.#transport, await this.#transport.uploadRepeatable(
        "POST", target(DOCKERFILE), packed, signal, Retry.IfRefused));
    }

    const body = context ?? dockerfile;
    if (body === undefined || (context !== undefined && dockerfile !== undefined)) {
      throw new InvalidRequestError("Give a folder, a tar or a dockerfile, or a folder and that");
    }
    return new Build(this.#transport,
      await this.#transport.upload("POST", target(file), body, signal, Retry.IfRefused));
  }

  /** startBuild(), and then wait(). */
  async build(name: string, { onLog, ...rest }: BuildOptions & WaitOptions): Promise<Image> {
    return (await this.startBuild(name, rest)).wait({ onLog, signal: rest.signal });
  }
}

/** Logins that the host keeps for your pulls and builds. Docker Hub is docker.io. */
export class Registries {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  list(options?: CallOptions): Promise<Registry[]> {
    return this.#transport.list("/registries", "registries", {}, options?.signal);
  }

  async login(host: string, options: LoginOptions): Promise<Registry> {
    return this.#transport.call("PUT", `/registries/${segment(host)}`, options);
  }

  async logout(host: string, options?: CallOptions): Promise<void> {
    await this.#transport.call("DELETE", `/registries/${segment(host)}`, options);
  }
}
