// SPDX-License-Identifier: LGPL-2.1-or-later
// The interpreter: cells, and the contexts that keep their state.

import { segment } from "./endpoint.js";
import { errorFromJson } from "./errors.js";
import { lost } from "./exchange.js";
import { Retry } from "./retry.js";
import type { Transport } from "./transport.js";
import type {
  CallOptions, CodeContext, CodeOptions, CodeResult, ContextOptions, Execution,
} from "./types.js";
import { parseObject } from "./wire.js";

/** @internal */
export async function runCell(
  transport: Transport, sandboxPath: string, code: string, options: CodeOptions,
): Promise<Execution> {
  const { onStdout, onStderr, onResult, ...rest } = options, fields = { ...rest, code };
  if (!onStdout && !onStderr && !onResult) return transport.callLong(`${sandboxPath}/code`, fields);

  const output = { stdout: "", stderr: "", results: [] as CodeResult[] };
  for await (const { event, data = "" } of transport.events(`${sandboxPath}/code/stream`, fields)) {
    if (event === "stdout" || event === "stderr") {
      const text = String(parseObject(data).data);
      output[event] += text;
      await (event === "stdout" ? onStdout : onStderr)?.(text);
    } else if (event === "result") {
      const result = parseObject(data) as CodeResult;
      output.results.push(result);
      await onResult?.(result);
    } else if (event === "error") {
      throw errorFromJson(parseObject(data));
    } else if (event === "end") {
      return { ...parseObject(data), ...output } as Execution;
    }
  }
  throw lost("the events ended");
}

/** A sandbox's contexts, each with its own kernel. runCode() makes the one that it names. */
export class Contexts {
  readonly #transport: Transport;
  readonly #path: string;

  /** @internal */
  constructor(transport: Transport, sandboxPath: string) {
    this.#transport = transport;
    this.#path = `${sandboxPath}/contexts`;
  }

  create(options?: ContextOptions): Promise<CodeContext> {
    return this.#transport.call("POST", this.#path, options, Retry.IfRefused);
  }

  list(options?: CallOptions): Promise<CodeContext[]> {
    return this.#transport.list(this.#path, "contexts", {}, options?.signal);
  }

  /** Gives it a new kernel, without the old one's state. */
  async restart(name: string, options?: CallOptions): Promise<CodeContext> {
    const target = `${this.#path}/${segment(name)}/restart`;
    return this.#transport.call("POST", target, options, Retry.IfRefused);
  }

  async delete(name: string, options?: CallOptions): Promise<void> {
    await this.#transport.call("DELETE", `${this.#path}/${segment(name)}`, options);
  }
}
