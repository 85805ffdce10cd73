// SPDX-License-Identifier: LGPL-2.1-or-later
// The hosts and keys that "croft login" saved, in GLib's key file format.

import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

import { InvalidRequestError } from "./errors.js";

export const LOCAL = "local";
const FORMAT_VERSION = 1;
const FILE_BYTES_MAX = 16 * 1024 * 1024;
const GROUP_PREFIX = "Profile ";
const ESCAPES: Record<string, string> = { s: " ", n: "\n", t: "\t", r: "\r" };

type Groups = Map<string, Map<string, string>>;

export interface Profile {
  url: string;
  key: string;
  /** Certificates in PEM form. */
  ca?: string;
  allowsHttp: boolean;
}

/** Empty if it is not a key file. */
function parse(text: string): Groups {
  const groups: Groups = new Map();
  let group;
  // trim() also drops a byte-order mark.
  for (const line of text.split("\n").map((each) => each.trim())) {
    const equals = line.indexOf("=");
    if (line.startsWith("[") && line.endsWith("]")) {
      const name = line.slice(1, -1);
      groups.set(name, (group = groups.get(name) ?? new Map<string, string>()));
    } else if (line && !line.startsWith("#")) {
      if (!group || equals < 0) return new Map();
      group.set(line.slice(0, equals).trim(), line.slice(equals + 1).trim().replace(
        /\\(.)/g, (_, letter: string) => ESCAPES[letter] ?? letter));
    }
  }
  return groups;
}

function read(path: string): Groups {
  let groups;
  try {
    groups = parse(statSync(path).size <= FILE_BYTES_MAX ? readFileSync(path, "utf8") : "");
  } catch (cause) {
    throw new InvalidRequestError(`Cannot read ${path}: ${String(cause)}`, { cause });
  }
  const version = groups.get("Croft")?.get("Version") ?? "";
  if (!/^[1-9]\d{0,8}$/.test(version)) {
    throw new InvalidRequestError(`${path} is damaged: remove it, and log in again`);
  }
  if (Number(version) > FORMAT_VERSION) {
    throw new InvalidRequestError(`${path} was written by a newer croft: upgrade this SDK`);
  }
  return groups;
}

/** A user who has no home, or cannot enter it, has no profiles. */
function findFile(): string | undefined {
  try {
    const path = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "croft/profiles");
    return existsSync(path) ? path : undefined;
  } catch {
    return undefined;
  }
}

export class Profiles {
  readonly default: string;
  readonly #groups: Groups;

  constructor() {
    const path = findFile();
    this.#groups = path ? read(path) : new Map();
    this.default = this.#groups.get("Croft")?.get("Default") ?? LOCAL;
  }

  get(name: string): Profile {
    const group = this.#groups.get(GROUP_PREFIX + name), quoted = JSON.stringify(name);
    const url = group?.get("URL"), key = group?.get("Key");
    if (!group || url === undefined) {
      throw new InvalidRequestError(`There is no profile ${quoted}: croft profile list shows them`);
    }
    if (!key) throw new InvalidRequestError(`The profile ${quoted} is damaged: log in again`);
    return { url, key, ca: group.get("CA"), allowsHttp: group.get("InsecureHTTP") === "true" };
  }

  /** The default profile if it has this URL, or else the first that has. */
  find(url: string): Profile | undefined {
    const names = [...this.#groups]
      .filter(([name, group]) => name.startsWith(GROUP_PREFIX) && group.get("URL") === url)
      .map(([name]) => name.slice(GROUP_PREFIX.length));
    const name = names.includes(this.default) ? this.default : names[0];
    return name === undefined ? undefined : this.get(name);
  }
}
