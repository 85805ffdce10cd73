// SPDX-License-Identifier: LGPL-2.1-or-later
// The errors that arise in the client. Those for the API's codes are generated.

import { CroftError } from "./croft-error.js";
import { BY_CODE } from "./generated/errors.js";
import type { BuildInfo, ExecResult } from "./types.js";

export { CroftError };
export * from "./generated/errors.js";

const STDERR_SHOWN = 500;

/** No connection could be made, so nothing was done. */
export class UnreachableError extends CroftError {
  override code = "unreachable";
}

/** The answer never came, or not all of it. The work may have been done. */
export class ConnectionLostError extends CroftError {
  override code = "connection_lost";
}

/** What answered is not Croft's API. */
export class ProtocolError extends CroftError {
  override code = "bad_response";
}

export class WaitTimeoutError extends CroftError {
  override code = "wait_timeout";
}

/** The sandbox no longer has the output that was asked for. */
export class OutputLostError extends CroftError {
  override code = "output_lost";

  /** @param offset The offset of the oldest output that it still has. */
  constructor(message: string, readonly offset: number) {
    super(message);
  }
}

/** A command that was run with check failed. */
export class CommandError extends CroftError {
  override code = "command_failed";

  constructor(readonly result: ExecResult) {
    const stderr = result.stderr.slice(-STDERR_SHOWN).trim();
    super(`The command exited with ${result.exitCode}${stderr && `: ${stderr}`}`);
  }
}

/** A pull or a build failed, or was cancelled. build.error is the code of the cause. */
export class BuildError extends CroftError {
  override code = "build_failed";

  /** @param log Its last lines. */
  constructor(readonly build: BuildInfo, readonly log: string[]) {
    const step = build.step ? ` at ${build.step}` : "";
    // The rest of the message repeats the log.
    const [cause] = (build.message ?? "").split("\n");
    const end = build.state === "cancelled" ? "was cancelled" : `failed${step}: ${cause}`;
    super([`The build of ${build.name} ${end}`, ...log].join("\n"));
  }
}

/** @internal */
export function errorFromJson(body: Record<string, unknown>): CroftError {
  const code = String(body.code);
  const error = new (BY_CODE.get(code) ?? CroftError)(String(body.message ?? code));
  error.code = code;
  error.status = body.status as number | undefined;
  error.requestId = body.requestId as string | undefined;
  error.retryable = body.retryable === true;
  return error;
}
