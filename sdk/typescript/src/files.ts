// SPDX-License-Identifier: LGPL-2.1-or-later
// The files of a sandbox, or of a volume.

import { type Query, withQuery } from "./endpoint.js";
import { Retry } from "./retry.js";
import type { Transport } from "./transport.js";
import type { Data, FileEntry, FileInfo, FileOptions, Path } from "./types.js";

function withNumericMode<T extends FileInfo>(entry: T): T {
  return { ...entry, mode: parseInt(String(entry.mode), 8) };
}

/** In a sandbox, a relative path starts where commands do, and ~ is the user's home. */
export class Files {
  readonly #transport: Transport;
  readonly #path: string;

  /** @internal */
  constructor(transport: Transport, ownerPath: string) {
    this.#transport = transport;
    this.#path = ownerPath;
  }

  #target(route: string, path: Path, { user }: FileOptions, query?: Query): string {
    return withQuery(`${this.#path}/${route}`, { path, user, ...query });
  }

  async readText(path: Path, options: FileOptions = {}): Promise<string> {
    const target = this.#target("files", path, options);
    return (await this.#transport.downloadWhole(target, options.signal)).toString();
  }

  readBytes(path: Path, options: FileOptions = {}): Promise<Uint8Array> {
    return this.#transport.downloadWhole(this.#target("files", path, options), options.signal);
  }

  /** Throws if the transfer is cut off, so a stream that ends normally is complete. */
  readStream(path: Path, options: FileOptions = {}): AsyncGenerator<Uint8Array> {
    return this.#transport.download(this.#target("files", path, options), options.signal);
  }

  /** Replaces the file in one step, and makes missing folders. A mode is like 0o755. */
  async write(
    path: Path, data: Data, options: FileOptions & { mode?: number } = {},
  ): Promise<void> {
    const target = this.#target("files", path, options, { mode: options.mode?.toString(8) });
    await this.#transport.upload("PUT", target, data, options.signal);
  }

  async stat(path: Path, options: FileOptions = {}): Promise<FileInfo> {
    const target = this.#target("files/stat", path, options);
    return withNumericMode(await this.#transport.call<FileInfo>("GET", target, options));
  }

  async list(
    path: Path = ".", { signal, ...query }: FileOptions & { depth?: number } = {},
  ): Promise<FileEntry[]> {
    const entries = await this.#transport.list<FileEntry>(
      `${this.#path}/files/list`, "entries", { path, ...query }, signal);
    return entries.map(withNumericMode);
  }

  async mkdir(path: string, options?: FileOptions): Promise<void> {
    const fields = { ...options, path };
    await this.#transport.call("POST", `${this.#path}/files/mkdir`, fields);
  }

  async move(path: string, to: string, options?: FileOptions): Promise<void> {
    const fields = { ...options, path, to };
    await this.#transport.call("POST", `${this.#path}/files/move`, fields, Retry.IfRefused);
  }

  async remove(path: Path, options: FileOptions & { recursive?: boolean } = {}): Promise<void> {
    const target = this.#target("files", path, options, { recursive: options.recursive });
    await this.#transport.call("DELETE", target, options);
  }

  /** A tar of the folder's contents. It comes from the guest, so unpack it with care. */
  readArchive(path: Path, options: FileOptions = {}): AsyncGenerator<Uint8Array> {
    return this.#transport.download(this.#target("archive", path, options), options.signal);
  }

  async writeArchive(path: Path, tar: Data, options: FileOptions = {}): Promise<void> {
    const target = this.#target("archive", path, options);
    await this.#transport.upload("PUT", target, tar, options.signal);
  }
}
