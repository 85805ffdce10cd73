// SPDX-License-Identifier: LGPL-2.1-or-later
// What calls take and give. The fields are the REST API's, and times are RFC 3339.

export interface ClientOptions {
  /** CROFT_API_URL unless given. With neither, the local socket is used. */
  url?: string;
  /** CROFT_TOKEN unless given. */
  token?: string;
  socketPath?: string;
  /** Certificates to trust in place of Node's own. CROFT_CA_FILE unless given. */
  caFile?: string;
  /** How often a call may be made again: 6 unless given. */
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

export type State = "starting" | "running" | "suspended" | "stopping" | "stopped" | "failed";
export type Labels = Record<string, string>;
/** A shell command, or an exact argument list. */
export type Command = string | readonly string[];
/** A path in a sandbox. Give bytes for one that is not UTF-8. */
export type Path = string | Uint8Array;
/** Node's streams and the web's are async iterables. */
export type Data = string | Uint8Array | Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
export type EgressRule = "open" | "none" | readonly string[];

export interface Size {
  size?: string;
  cpus?: number;
  /** Bytes, or a string such as "2G". */
  memory?: number | string;
  disk?: number | string;
}

/** Times count from now, and 0 is never. */
export interface Settings {
  labels?: Labels;
  idleStopMinutes?: number;
  ttlSeconds?: number;
  deleteAfterSeconds?: number;
}

export interface CreateOptions extends Size, Settings, OnceOptions {
  name?: string;
  image?: string;
  fromSnapshot?: string;
  fromLabels?: Labels;
  isolated?: boolean;
  noEnv?: boolean;
  env?: Record<string, string>;
  secrets?: readonly string[];
  networks?: readonly string[];
  egress?: EgressRule;
  access?: "self" | "owner";
  /** It is deleted after this long without use, even if this program is killed. */
  leaseSeconds?: number;
}

export interface ForkOptions extends OnceOptions {
  name?: string;
  diskOnly?: boolean;
  isolated?: boolean;
  noEnv?: boolean;
}

export interface CommandOptions extends CallOptions {
  env?: Record<string, string>;
  cwd?: string;
  user?: string;
  /** Then it is killed, with everything that it started. */
  timeoutSeconds?: number;
}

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

export interface FileOptions extends CallOptions {
  user?: string;
}

export interface UsageOptions extends CallOptions {
  from?: Date | string;
  to?: Date | string;
  by?: "sandbox" | "label" | "owner";
  /** With by: "label", the one whose values make the rows. */
  label?: string;
  /** Counts only sandboxes that have these. */
  labels?: Labels;
}

export interface EventOptions extends CallOptions {
  /** An event's id. */
  after?: number;
  sandbox?: string;
}

export interface SandboxInfo {
  id: string;
  name: string;
  owner: string;
  state: State;
  image: string;
  size: string;
  cpus: number;
  memory: number;
  disk: number;
  isolated: boolean;
  noEnv: boolean;
  labels: Labels;
  hasSavedMemory: boolean;
  idleStopMinutes: number;
  networks: string[];
  egress: string;
  accelerator: string;
  createdAt: string;
  lastActivityAt: string;
  lineage?: { kind: string; id: string; name: string }[];
  address?: string;
  /** Why it failed or stopped. With "memory" the host was short of it, and any use wakes it. */
  reason?: string;
  expiresAt?: string;
  deleteAt?: string;
  memoryRestored?: boolean;
  resumeReason?: "cpu_mismatch" | "resized" | "no_memory_snapshot" | "restore_failed" | null;
}

export interface Exit {
  /** 128+N after signal N, 124 after a timeout, 126 or 127 if it could not start. */
  exitCode: number;
  signal: number | null;
  timedOut: boolean;
  outOfMemory: boolean;
}

export interface ExecResult extends Exit {
  stdout: string;
  stderr: string;
  stdoutBytes: Uint8Array;
  stderrBytes: Uint8Array;
  truncated: boolean;
}

/** A piece of a command's output. */
export interface Output {
  stream: "stdout" | "stderr";
  data: Uint8Array;
  /** Never split inside a character. Bytes that are not UTF-8 become U+FFFD. */
  text: string;
  /** The bytes so far, of both streams: the offset from which to carry on. */
  end: number;
}

export interface ProcessInfo extends Omit<Exit, "exitCode"> {
  pid: number;
  running: boolean;
  command: string[];
  startedAt: string;
  outputBytes: number;
  exitCode: number | null;
}

export interface FileInfo {
  type: string;
  size: number;
  mode: number;
  modifiedAt: string;
}

export interface FileEntry extends FileInfo {
  name: string;
  path: string;
}

export interface Snapshot {
  id: string;
  name: string;
  image: string;
  size: string;
  /** The labels of one that its sandbox made, or a key tied to that, choose nothing. */
  madeBy: "owner" | "guest" | "key";
  hasMemory: boolean;
  isolated: boolean;
  shared: boolean;
  diskUsed: number;
  labels: Labels;
  createdAt: string;
  sandbox?: string;
}

export interface Port {
  port: number;
  url: string;
  public: boolean;
  localhost: boolean;
  token?: string;
}

export interface Networks {
  networks: string[];
  default: boolean;
}

export interface Egress {
  egress: "open" | "none" | "allow";
  allow: string[];
  refused: { time: string; kind: string; target: string; reason: string; count: number }[];
}

export interface Metrics {
  time: string;
  cpus: number;
  memory: number;
  disk: number;
  cpuSeconds?: number;
  memoryUsed?: number;
  diskUsed?: number;
}

export interface Limit {
  used: number;
  /** Absent where there is none. */
  limit?: number;
  free?: number;
}

export type Limits =
  Record<"running" | "startsPerMinute" | "memory" | "storage" | "snapshots" | "budget", Limit>;

export interface UsageRow {
  key: string;
  name: string;
  seconds: number;
  cpuSeconds: number;
  memoryGibSeconds: number;
  cost: number;
}

export interface Usage {
  from: string;
  to: string;
  currency: string;
  usage: UsageRow[];
  total: UsageRow;
}

export interface CroftEvent {
  id: number;
  time: string;
  type: string;
  sandbox?: string;
  name?: string;
  [field: string]: unknown;
}
