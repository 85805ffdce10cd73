// SPDX-License-Identifier: LGPL-2.1-or-later
// Where the API is, and how the paths and headers of requests are written.

import { existsSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";

import { InvalidRequestError } from "./errors.js";
import { LOCAL, type Profile, Profiles } from "./profiles.js";
import type { ClientOptions, Labels } from "./types.js";

const LOCAL_SOCKET = "/run/croft/api.sock";
const LOCAL_CA = "/var/lib/croft/edge/ca.pem";
const LOOPBACK = /^((.+\.)?localhost|127(\.\d+){3}|::1)$/;
const BASE = "/api/v1";
const VERSION = "0.1.0";

export interface Endpoint {
  name: string;
  base: string;
  isTls: boolean;
  headers: Record<string, string>;
  address: {
    socketPath?: string;
    host?: string;
    port?: string;
    servername?: string;
    secureContext?: SecureContext;
  };
}

export type Query = Record<string, string | number | boolean | Uint8Array | undefined>;

/** A value that was pasted or read from a file may bring a byte-order mark or a newline. */
function setting(given: string | undefined, variable: string): string {
  return (given ?? process.env[variable] ?? "").trim();
}

function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new InvalidRequestError(
      "The API's URL must be like https://HOST:PORT, with no user or query");
  }
  return url;
}

function readCa(path: string): string {
  try {
    return readFileSync(path, "utf8").trim();
  } catch (cause) {
    throw new InvalidRequestError(`Cannot use the CA file ${path}: ${String(cause)}`, { cause });
  }
}

function authorities(host: string, given?: string, saved?: string): string[] | undefined {
  if (saved && given === undefined) return [saved];
  const caFile = setting(given, "CROFT_CA_FILE");
  if (caFile) return [readCa(caFile)];
  // Naming any would switch off those that the user gave to Node.
  if (!LOOPBACK.test(host) || process.env.NODE_EXTRA_CA_CERTS || !existsSync(LOCAL_CA)) return;
  return [...rootCertificates, readCa(LOCAL_CA)];
}

function prefixOf(url: URL): string {
  return url.pathname.replace(/(\/api\/v1)?\/*$/, "");
}

/** The default one if the name is empty. Undefined stands for the local socket. */
function findProfile(name: string): Profile | undefined {
  if (name === LOCAL) return;
  const profiles = new Profiles(), chosen = name || profiles.default;
  return chosen === LOCAL ? undefined : profiles.get(chosen);
}

function findRemoteHost(options: ClientOptions): Profile | undefined {
  // Options come before variables, so a key that is given never goes to a profile's host.
  const name = options.url || options.token ? "" : setting(options.profile, "CROFT_PROFILE");
  if (name) return findProfile(name);
  const url = setting(options.url, "CROFT_API_URL"), key = setting(options.token, "CROFT_TOKEN");
  if (!url && key) {
    throw new InvalidRequestError("A key needs a URL too: give url, or set CROFT_API_URL");
  }
  if (!url) return findProfile("");
  const given = { url, key, allowsHttp: false }, parsed = parseUrl(url);
  if (key || options.token !== undefined) return given;
  return new Profiles().find(parsed.origin + prefixOf(parsed)) ?? given;
}

export function findEndpoint(options: ClientOptions): Endpoint {
  if (options.url && options.socketPath) {
    throw new InvalidRequestError("Give url or socketPath, not both");
  }
  if (options.profile && (options.url || options.token || options.socketPath)) {
    throw new InvalidRequestError("A profile has its own host and key: give it alone");
  }
  const headers: Endpoint["headers"] = { "User-Agent": `croft-typescript/${VERSION}` };
  const remote = options.socketPath ? undefined : findRemoteHost(options);
  if (!remote) {
    const socketPath = options.socketPath || LOCAL_SOCKET;
    return { name: socketPath, base: BASE, isTls: false, headers, address: { socketPath } };
  }

  const url = parseUrl(remote.url);
  const isTls = url.protocol === "https:";
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const allowsHttp = remote.allowsHttp || setting(undefined, "CROFT_INSECURE_HTTP") === "1";
  if (!isTls && !LOOPBACK.test(host) && !allowsHttp) {
    throw new InvalidRequestError(
      "Plain HTTP would show the key to the network: use https, or set CROFT_INSECURE_HTTP=1");
  }
  headers.Host = url.host;
  if (remote.key) headers.Authorization = `Bearer ${headerValue("The key", remote.key)}`;
  const ca = isTls ? authorities(host, options.caFile, remote.ca) : undefined;
  const address = {
    // RFC 6761: these names are loopback, whether or not the system's resolver knows it.
    host: host.endsWith(".localhost") ? "localhost" : host,
    port: url.port,
    servername: isIP(host) ? "" : host,
    secureContext: ca && createSecureContext({ ca }),
  };
  return { name: remote.url, base: prefixOf(url) + BASE, isTls, headers, address };
}

export function headerValue(what: string, value: string): string {
  if (!/^[!-~]+$/.test(value)) {
    throw new InvalidRequestError(`${what} must be printable ASCII, without spaces, and not empty`);
  }
  return value;
}

function percentEncode(value: string | number | boolean | Uint8Array): string {
  const bytes = Buffer.from(value instanceof Uint8Array ? value : Buffer.from(String(value)));
  return bytes.toString("latin1").replace(
    /[^\w.~-]/g, (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** One path segment. A server would resolve "", "." and "..", and so reach another route. */
export function segment(name: string | number): string {
  if (/^\.{0,2}$/.test(String(name ?? ""))) {
    throw new InvalidRequestError(`${JSON.stringify(name)} is not a name or an id`);
  }
  return percentEncode(name);
}

export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).flatMap(
    ([name, value]) => (value === undefined ? [] : `${name}=${percentEncode(value)}`));
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

export function labelQuery(labels: Labels = {}): string | undefined {
  const pairs = Object.entries(labels).map((pair) => pair.join("=").replace(/[\\,]/g, "\\$&"));
  return pairs.join(",") || undefined;
}
