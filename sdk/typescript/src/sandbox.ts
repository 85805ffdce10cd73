// SPDX-License-Identifier: LGPL-2.1-or-later
// One sandbox.

import { Contexts, runCell } from "./code.js";
import { Process, Session } from "./commands.js";
import { segment, withQuery } from "./endpoint.js";
import {
  CommandError, InvalidRequestError, NotFoundError, NotListeningError, WaitTimeoutError,
  WrongStateError,
} from "./errors.js";
import { Files } from "./files.js";
import { Retry, sleep } from "./retry.js";
import type { Transport } from "./transport.js";
import type {
  AttachOptions, CallOptions, CodeOptions, Command, Egress, EgressRule, ExecOptions, ExecResult,
  Execution, ForkOptions, HostOptions, Metrics, MoveOptions, Networks, Port, ProcessInfo,
  SandboxInfo, Settings, Size, Snapshot, SnapshotOptions, SpawnOptions, StopOptions, StreamOptions,
} from "./types.js";

const POLL_SECONDS = 0.2;
const READY_SECONDS = 300;

/** A handle on a sandbox. "await using" deletes it, if create or a fork gave the handle. */
export class Sandbox {
  readonly id: string;
  readonly name: string;
  readonly files: Files;
  readonly contexts: Contexts;
  /** As it was last seen: see refresh(). */
  info: SandboxInfo;
  readonly #transport: Transport;
  readonly #path: string;
  readonly #owned: boolean;

  /** @internal */
  constructor(transport: Transport, info: SandboxInfo, { owned = false } = {}) {
    this.id = info.id;
    this.name = info.name;
    this.info = info;
    this.#owned = owned;
    this.#transport = transport;
    this.#path = `/sandboxes/${segment(info.id)}`;
    this.files = new Files(transport, this.#path);
    this.contexts = new Contexts(transport, this.#path);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#owned) return;
    await this.delete().catch((error: unknown) => {
      if (!(error instanceof NotFoundError)) throw error;
    });
  }

  #call<T>(method: string, route: string, options?: object, retry?: Retry): Promise<T> {
    return this.#transport.call(method, this.#path + route, options, retry);
  }

  async #change(method: string, route: string, options?: object, retry?: Retry) {
    return (this.info = await this.#call<SandboxInfo>(method, route, options, retry));
  }

  /** Fetches its description, without waking it. */
  refresh(options?: CallOptions): Promise<SandboxInfo> {
    return this.#change("GET", "", options);
  }

  async #isListening(port: number, signal?: AbortSignal): Promise<boolean> {
    let websocket;
    try {
      const target = withQuery(`${this.#path}/tunnel`, { port });
      websocket = await this.#transport.upgrade(target, signal);
      await websocket.receive();
      return true;
    } catch (error) {
      if (error instanceof NotListeningError) return false;
      throw error;
    } finally {
      websocket?.close();
    }
  }

  /** Waits until it runs and, if a port is given, until something listens there. */
  async waitUntilReady(
    options: CallOptions & { port?: number; timeoutSeconds?: number } = {},
  ): Promise<SandboxInfo> {
    const { port, signal, timeoutSeconds = READY_SECONDS } = options;
    const deadline = performance.now() + timeoutSeconds * 1000;
    for (;;) {
      const info = await this.refresh({ signal });
      // One that the host stopped to free memory wakes on any use.
      const runs = info.state === "running" || info.reason === "memory";
      if (!runs && info.state !== "starting") {
        const reason = info.reason ? ` (${info.reason})` : "";
        throw new WrongStateError(`${this.name} is ${info.state}${reason}: resume it`);
      }
      if (runs && (port === undefined || await this.#isListening(port, signal))) return info;
      if (!(performance.now() < deadline)) {
        const lack = runs ? `has nothing on port ${port}` : "is starting";
        throw new WaitTimeoutError(`After ${timeoutSeconds} s, ${this.name} still ${lack}`);
      }
      await sleep(POLL_SECONDS, signal);
    }
  }

  /** The labels replace all that it has. */
  update(options: Settings & CallOptions): Promise<SandboxInfo> {
    return this.#change("PATCH", "", options);
  }

  async delete(options?: CallOptions): Promise<void> {
    await this.#call("DELETE", "", options);
  }

  /** Runs a command to its end. It runs once, even if the connection is lost. */
  async exec(command: Command, { check, stdin, ...rest }: ExecOptions = {}): Promise<ExecResult> {
    const input = stdin === undefined
      ? {} : { stdin: Buffer.from(stdin).toString("base64"), stdinEncoding: "base64" };
    const fields = { ...rest, ...input, command, encoding: "base64" };
    const answer = await this.#transport.callIdempotent<ExecResult & { encoding?: string }>(
      `${this.#path}/exec`, fields, true);
    delete answer.encoding;
    const stdoutBytes = Buffer.from(answer.stdout, "base64");
    const stderrBytes = Buffer.from(answer.stderr, "base64");
    const result = {
      ...answer, stdoutBytes, stderrBytes,
      stdout: stdoutBytes.toString(), stderr: stderrBytes.toString(),
    };
    if (check && result.exitCode !== 0) throw new CommandError(result);
    return result;
  }

  /** Starts a command whose output, of any size, comes as it is written. The signal kills it. */
  async stream(command: Command, options: StreamOptions = {}): Promise<Session> {
    const { signal, stdin, terminal, ...rest } = options;
    const websocket = await this.#transport.upgrade(`${this.#path}/exec`, signal);
    return new Session(websocket).begin({
      ...rest, ...(terminal && { terminal: true, ...terminal }), command,
      noStdin: !stdin && !terminal,
    });
  }

  /** Starts a detached command, once. */
  async spawn(command: Command, { stdin, terminal, ...rest }: SpawnOptions = {}): Promise<Process> {
    const data = typeof stdin === "boolean" ? undefined : stdin ?? undefined;
    if (data !== undefined && rest.idempotencyKey !== undefined) {
      throw new InvalidRequestError(
        "A repeated idempotencyKey would send stdin twice: have the command read a file");
    }
    const fields = {
      ...rest, ...(terminal && { terminal: true, ...terminal }), command, detach: true,
      keepStdin: stdin || data !== undefined ? true : undefined,
    };
    const { pid } =
      await this.#transport.callIdempotent<ProcessInfo>(`${this.#path}/exec`, fields, true);
    const started = this.process(pid);
    if (data !== undefined) await started.feed(data, rest.signal);
    return started;
  }

  /** A handle on a detached command that was started earlier, by anyone. */
  process(pid: number): Process {
    return new Process(this.#transport, this.#path, pid);
  }

  processes(options?: CallOptions): Promise<ProcessInfo[]> {
    return this.#transport.list(`${this.#path}/processes`, "processes", {}, options?.signal);
  }

  /**
   * Runs a cell in a context that keeps its state. Its exception is the result's error. The signal
   * interrupts it.
   */
  runCode(code: string, options: CodeOptions = {}): Promise<Execution> {
    return runCell(this.#transport, this.#path, code, options);
  }

  suspend(options?: CallOptions): Promise<SandboxInfo> {
    return this.#change("POST", "/suspend", options);
  }

  /** Frees the virtual machine. Its memory is saved, unless cold. */
  stop(options?: StopOptions): Promise<SandboxInfo> {
    return this.#change("POST", "/stop", options);
  }

  /** The answer has memoryRestored and resumeReason. */
  resume(options?: CallOptions & Size): Promise<SandboxInfo> {
    return this.#change("POST", "/resume", options);
  }

  /** Moves it with its memory to that host of the cluster, or to one that has room. */
  move(host?: string, options?: MoveOptions): Promise<SandboxInfo> {
    return this.#change("POST", "/move", { ...options, host }, Retry.IfRefused);
  }

  reboot(options?: CallOptions): Promise<SandboxInfo> {
    return this.#change("POST", "/reboot", options, Retry.IfRefused);
  }

  rollback(snapshot: string, options?: CallOptions): Promise<SandboxInfo> {
    return this.#change("POST", "/rollback", { ...options, snapshot }, Retry.IfRefused);
  }

  /** Copies its memory, processes and disk at one instant. */
  async fork(options?: ForkOptions): Promise<Sandbox> {
    return (await this.forkMany(1, options))[0]!;
  }

  /** Makes all the copies, of the same instant, or none. */
  async forkMany(count: number, options?: ForkOptions): Promise<Sandbox[]> {
    const fields = { ...options, count };
    const { sandboxes } = await this.#transport.callIdempotent<{ sandboxes: SandboxInfo[] }>(
      `${this.#path}/fork`, fields);
    return sandboxes.map((info) => new Sandbox(this.#transport, info, { owned: true }));
  }

  snapshot(name: string, options?: SnapshotOptions): Promise<Snapshot> {
    const fields = { ...options, name };
    return this.#transport.callIdempotent(`${this.#path}/snapshots`, fields);
  }

  /** Mounts a volume, given by its name or id. */
  async attach(volume: string, path: string, options?: AttachOptions): Promise<SandboxInfo> {
    const fields = { ...options, path };
    return this.#change("PUT", `/volumes/${segment(volume)}`, fields, Retry.IfRefused);
  }

  async detach(volume: string, options?: CallOptions): Promise<SandboxInfo> {
    // A repeat would find nothing, and so could not give the sandbox.
    return this.#change("DELETE", `/volumes/${segment(volume)}`, options, Retry.IfRefused);
  }

  networks(options?: CallOptions): Promise<Networks> {
    return this.#call("GET", "/networks", options);
  }

  setNetworks(networks: readonly string[], options?: CallOptions): Promise<Networks> {
    return this.#call("PUT", "/networks", { ...options, networks });
  }

  egress(options?: CallOptions): Promise<Egress> {
    return this.#call("GET", "/egress", options);
  }

  /** A list holds domains, *.domains, addresses and CIDRs. */
  setEgress(egress: EgressRule, options?: CallOptions): Promise<Egress> {
    return this.#call("PUT", "/egress", { ...options, egress });
  }

  /** Gives a port an HTTPS URL, which has its token unless it is public. */
  host(port: number, options?: HostOptions): Promise<Port> {
    return this.#call("POST", "/ports", { ...options, port });
  }

  async unhost(port: number, options?: CallOptions): Promise<void> {
    await this.#call("DELETE", `/ports/${segment(port)}`, options);
  }

  ports(options?: CallOptions): Promise<Port[]> {
    return this.#transport.list(`${this.#path}/ports`, "ports", {}, options?.signal);
  }

  metrics(options?: CallOptions): Promise<Metrics> {
    return this.#call("GET", "/metrics", options);
  }
}
