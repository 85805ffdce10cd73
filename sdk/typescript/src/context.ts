// SPDX-License-Identifier: LGPL-2.1-or-later
// A build's context: a folder less what its .dockerignore leaves out, and a Dockerfile.
//
// The Dockerfile goes under a name of our own, with an ignore file that lists only those two. So
// the builder does not apply the user's rules a second time in its own way.

import { createReadStream, type Dirent } from "node:fs";
import { lstat, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";

import { createTarPacker, type TarHeader, type TarPackController } from "modern-tar";

import { Dockerignore, type Folder } from "./dockerignore.js";
import { CroftError, InvalidRequestError } from "./errors.js";

export const DOCKERFILE = ".croft.Dockerfile";
const IGNORE_SUFFIX = ".dockerignore";
const OWN_NAMES = [DOCKERFILE, DOCKERFILE + IGNORE_SUFFIX];
const DOCKERFILE_BYTES_MAX = 16 * 1024 * 1024;
const IGNORE_BYTES_MAX = 1024 * 1024;
const CHUNK_BYTES = 256 * 1024;

function localError(cause: unknown): CroftError {
  if (cause instanceof CroftError) return cause;
  const reason = cause instanceof Error ? cause.message : String(cause);
  return new InvalidRequestError(`Cannot read the build's context: ${reason}`, { cause });
}

async function readWhole(path: string, bytesMax: number): Promise<Buffer> {
  const data = await buffer(createReadStream(path, { end: bytesMax }));
  if (data.length <= bytesMax) return data;
  throw new InvalidRequestError(`${JSON.stringify(path)} holds more than ${bytesMax} bytes`);
}

function findDockerfile(folder: string, names: string[]): string {
  const name = ["Dockerfile", "dockerfile", "Containerfile"].find((each) => names.includes(each));
  if (name) return join(folder, name);
  throw new InvalidRequestError(
    `There is no Dockerfile in ${JSON.stringify(folder)}: name one with file`);
}

function decode(data: Buffer, path: string): string {
  const mark = data.toString("hex", 0, 2);
  const encoding = mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(data);
    if (!text.includes("\0")) return text;
  } catch {
    // The same advice serves for both.
  }
  throw new InvalidRequestError(`${JSON.stringify(path)} is not UTF-8 text: save it as that`);
}

async function readRules(folder: string, dockerfile?: string): Promise<Dockerignore> {
  const own = dockerfile === undefined ? [] : [dockerfile + IGNORE_SUFFIX];
  for (const path of [...own, join(folder, IGNORE_SUFFIX)]) {
    // One that is there but cannot be read, even a broken link, must not pass for none.
    if (await lstat(path).catch((error: NodeJS.ErrnoException) => error.code !== "ENOENT")) {
      return new Dockerignore(decode(await readWhole(path, IGNORE_BYTES_MAX), path), path);
    }
  }
  return new Dockerignore("", "");
}

async function add(
  tar: TarPackController, header: TarHeader,
  chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
): Promise<void> {
  const writer = tar.add(header).getWriter();
  let left = header.size;
  for await (const chunk of chunks) {
    left -= chunk.length;
    await writer.write(chunk);
  }
  if (left > 0) throw new Error(`${JSON.stringify(header.name)} shrank while it was read`);
  await writer.close();
}

async function addPath(tar: TarPackController, name: string, path: string): Promise<void> {
  const status = await lstat(path), size = status.isFile() ? status.size : 0;
  const type = status.isFile() ? "file" : status.isDirectory() ? "directory"
    : status.isSymbolicLink() ? "symlink" : status.isFIFO() ? "fifo" : undefined;
  if (!type) return;
  const linkname = type === "symlink" ? await readlink(path) : undefined;
  const header = { name, type, size, linkname, mode: status.mode & 0o7777, mtime: status.mtime };
  const options = { end: size - 1, highWaterMark: Math.min(size, CHUNK_BYTES) };
  await add(tar, header as TarHeader, size > 0 ? createReadStream(path, options) : []);
}

/** Each iteration gives a tar, in the order of names. Its entries are root's. */
export class Context {
  private constructor(
    private folder: string, private dockerfile: Buffer, private rules: Dockerignore,
  ) {}

  static async open(folder: string, file?: string, dockerfile?: string): Promise<Context> {
    try {
      // First, since join() would take an empty path for the working folder.
      const names = await readdir(folder);
      if (dockerfile !== undefined) {
        return new Context(folder, Buffer.from(dockerfile), await readRules(folder));
      }
      const path = file ?? findDockerfile(folder, names);
      return new Context(
        folder, await readWhole(path, DOCKERFILE_BYTES_MAX), await readRules(folder, path));
    } catch (error) {
      throw localError(error);
    }
  }

  /** unsent has the ignored folders above, which are sent only once something in them is. */
  private async *walk(prefix: string, folder: Folder, unsent: string[]): AsyncGenerator<string> {
    const entries = await readdir(join(this.folder, prefix), { withFileTypes: true }).catch(
      (error: NodeJS.ErrnoException): Dirent[] => {
        // As in Docker, an ignored folder is no error just because a "!" might match in it.
        if (error.code === "EACCES" && unsent.length > 0) return [];
        throw error;
      });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const name = prefix + entry.name;
      const { isExcluded, below } = this.rules.check(folder, entry.name);
      if (!below || OWN_NAMES.includes(name)) continue;
      unsent.push(name);
      if (!isExcluded) yield* unsent.splice(0);
      if (entry.isDirectory()) yield* this.walk(`${name}/`, below, unsent);
      unsent.pop();
    }
  }

  private async pack(tar: TarPackController): Promise<void> {
    for await (const name of this.walk("", this.rules.top, [])) {
      await addPath(tar, name, join(this.folder, name));
    }
    // The Dockerfile is last, so that nothing can be built from a part of the context.
    const rules = Buffer.from(`${OWN_NAMES.join("\n")}\n`);
    for (const [name, data] of [[DOCKERFILE + IGNORE_SUFFIX, rules],
                                [DOCKERFILE, this.dockerfile]] as const) {
      await add(tar, { name, size: data.length, mode: 0o600, mtime: new Date(0) }, [data]);
    }
    tar.finalize();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    const { readable, controller } = createTarPacker();
    this.pack(controller).catch((error: unknown) => controller.error(localError(error)));
    yield* readable;
  }
}
