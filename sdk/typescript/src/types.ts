// SPDX-License-Identifier: LGPL-2.1-or-later
// What calls take and give. The fields come from the OpenAPI document, so this file only names the
// types and says where the SDK differs from the API. Times are RFC 3339.

import type { BodyOf, Override, QueryOf, Schemas } from "./schema.js";

export interface ClientOptions {
  /** CROFT_API_URL unless given. */
  url?: string;
  /** CROFT_TOKEN unless given. */
  token?: string;
  socketPath?: string;
  /** One that "croft login" saved, or "local". CROFT_PROFILE unless given. */
  profile?: string;
  /** Certificates to trust in place of Node's own. CROFT_CA_FILE unless given. */
  caFile?: string;
  /** How often a call may be retried: 6 unless given. */
  retries?: number;
}

export interface CallOptions {
  /** Stops waiting. What the host has begun goes on. */
  signal?: AbortSignal;
}

export interface OnceOptions extends CallOptions {
  /** For 24 hours, the same key and arguments give the same result. Random unless given. */
  idempotencyKey?: string;
}

export type State = Schemas["Sandbox"]["state"];
export type Labels = Record<string, string>;
/** A shell command, or an exact argument list. */
export type Command = string | readonly string[];
/** A path in a sandbox. Give bytes for one that is not UTF-8. */
export type Path = string | Uint8Array;
/** Node's streams and the web's are async iterables. */
export type Data = string | Uint8Array | Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
export type EgressRule = BodyOf<"setEgress">["egress"];

export type Size = BodyOf<"resumeSandbox">;
/** Times count from now, and 0 is never. */
export type Settings = BodyOf<"updateSandbox">;
export type CreateOptions = BodyOf<"createSandbox"> & OnceOptions;
export type ForkOptions = Omit<BodyOf<"forkSandbox">, "count"> & OnceOptions;
export type StopOptions = BodyOf<"stopSandbox"> & CallOptions;
export type MoveOptions = Omit<BodyOf<"moveSandbox">, "host"> & CallOptions;
export type SnapshotOptions = Omit<BodyOf<"saveSnapshot">, "name"> & OnceOptions;
export type HostOptions = Omit<BodyOf<"hostPort">, "port"> & CallOptions;
export type ListOptions = Override<QueryOf<"listSandboxes">, { labels?: Labels }> & CallOptions;
export type ListSnapshotsOptions =
  Override<QueryOf<"listSnapshots">, { labels?: Labels }> & CallOptions;

export type VolumeOptions = Omit<BodyOf<"createVolume">, "name"> & CallOptions;
export type AttachOptions = Omit<BodyOf<"attachVolume">, "path"> & CallOptions;

export type PullOptions = Omit<BodyOf<"pullImage">, "reference"> & CallOptions;
export type LoginOptions = BodyOf<"loginRegistry"> & CallOptions;

export type BuildOptions = CallOptions & Override<Omit<QueryOf<"buildImage">, "name">, {
  /** A folder's path, a tar, or nothing. */
  context?: Data;
  /** The Dockerfile's path: here or, if the context is a tar, in that. */
  file?: string;
  /** The Dockerfile's text, in place of a file. */
  dockerfile?: string;
  buildArgs?: Record<string, string>;
  egress?: EgressRule;
}>;

export interface WaitOptions extends CallOptions {
  onLog?: (line: BuildLine) => void;
}

export interface LogOptions extends CallOptions {
  /** The number of the last line that you have. */
  after?: number;
  /** True unless given. */
  follow?: boolean;
}

/** Without the fields that exec, stream and spawn set themselves. */
export type CommandOptions = CallOptions & Omit<
  BodyOf<"exec">,
  "command" | "commandEncoding" | "terminal" | "rows" | "columns" | "stdin" | "stdinEncoding" |
  "encoding" | "detach" | "keepStdin" | "tag"
>;

export interface ExecOptions extends CommandOptions, OnceOptions {
  stdin?: string | Uint8Array;
  /** Throws a CommandError unless it exits with 0. */
  check?: boolean;
}

export interface StreamOptions extends CommandOptions {
  /** Lets it take input, as a terminal does too. */
  stdin?: boolean;
  terminal?: { rows: number; columns: number };
}

export interface SpawnOptions extends CommandOptions, OnceOptions {
  /** All of its input; or true, to write to it later, as a terminal lets you too. */
  stdin?: boolean | string | Uint8Array;
  terminal?: { rows: number; columns: number };
}

/** The callbacks get output as it comes. A promise that one returns is waited for. */
export type CodeOptions = Omit<BodyOf<"runCode">, "code"> & CallOptions & {
  onStdout?: (text: string) => unknown;
  onStderr?: (text: string) => unknown;
  onResult?: (result: CodeResult) => unknown;
};
export type ContextOptions = BodyOf<"createContext"> & CallOptions;

export interface FileOptions extends CallOptions {
  user?: string;
}

export type UsageOptions = CallOptions & Override<QueryOf<"getUsage">, {
  from?: Date | string;
  to?: Date | string;
  /** Counts only sandboxes that have these. */
  labels?: Labels;
}>;

export type EventOptions = CallOptions & Pick<QueryOf<"listEvents">, "after" | "sandbox">;

export type SandboxInfo = Override<Schemas["Sandbox"], { egress: string }>;
export type Exit =
  Pick<Schemas["ExecResult"], "exitCode" | "signal" | "timedOut" | "outOfMemory">;
export type ExecResult =
  Omit<Schemas["ExecResult"], "stdoutBase64" | "stderrBase64" | "encoding"> &
  { stdoutBytes: Uint8Array; stderrBytes: Uint8Array };

/** A piece of a command's output. */
export interface Output {
  stream: "stdout" | "stderr";
  data: Uint8Array;
  /** Never split inside a character. Bytes that are not UTF-8 become U+FFFD. */
  text: string;
  /** The bytes so far, of both streams: the offset from which to resume. */
  end: number;
}

export type ProcessInfo =
  Override<Schemas["Process"], { pid: number; startedAt: string; outputBytes: number }>;
export type FileInfo = Override<
  Omit<Schemas["FileEntry"], "name" | "nameBase64" | "path" | "pathBase64">,
  { type: string; size: number; mode: number; modifiedAt: string }
>;
export type FileEntry = Override<Schemas["FileEntry"], FileInfo & { name: string; path: string }>;
export type Execution = Schemas["Execution"];
export type CodeResult = Schemas["CodeResult"];
export type CodeError = Schemas["CodeError"];
export type CodeContext = Schemas["CodeContext"];
export type Snapshot = Schemas["Snapshot"];
export type VolumeInfo = Schemas["Volume"];
export type VolumeAttachment = Schemas["VolumeAttachment"];
export type VolumeMount = Schemas["VolumeMount"];
export type Image = Schemas["Image"];
export type BuildInfo = Schemas["Build"];
export type BuildLine = Schemas["BuildLine"];
export type Registry = Schemas["Registry"];
export type Port = Override<Schemas["Port"], { url: string }>;
export type Networks = Schemas["Networks"];
export type Egress = Schemas["Egress"];
export type Metrics = Schemas["SandboxMetrics"];
export type Limit = Schemas["Limit"];
export type Host = Schemas["Host"];
export type Limits = Schemas["Limits"];
export type UsageRow = Schemas["UsageRow"];
export type Usage = Omit<Schemas["Usage"], "next">;
export type CroftEvent = Override<Schemas["Event"], { type: string }> & Record<string, unknown>;
