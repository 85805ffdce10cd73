// SPDX-License-Identifier: LGPL-2.1-or-later

import type { ExecResult } from "./types.js";

const STDERR_SHOWN = 500;

/** Everything that the SDK throws, apart from a signal's own reason. Its code is the API's. */
export class CroftError extends Error {
  code = "internal";
  status?: number;
  requestId?: string;
  /** The host did nothing, and may agree later. */
  retryable = false;
  retryAfterSeconds?: number;

  constructor(message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.name = new.target.name;
  }
}

export class InvalidRequestError extends CroftError {
  override code = "invalid_request";
}

export class UnauthorizedError extends CroftError {
  override code = "unauthorized";
}

export class BudgetExhaustedError extends CroftError {
  override code = "budget_exhausted";
}

export class ForbiddenError extends CroftError {
  override code = "forbidden";
}

export class NotFoundError extends CroftError {
  override code = "not_found";
}

export class NameTakenError extends CroftError {
  override code = "name_taken";
}

export class WrongStateError extends CroftError {
  override code = "wrong_state";
}

export class IdempotencyConflictError extends CroftError {
  override code = "idempotency_conflict";
}

export class TooLargeError extends CroftError {
  override code = "too_large";
}

export class RateLimitedError extends CroftError {
  override code = "rate_limited";
}

export class LimitReachedError extends CroftError {
  override code = "limit_reached";
}

/** The sandbox or a service went away midway. The work may have been done. */
export class CutOffError extends CroftError {
  override code = "interrupted";
}

export class NotListeningError extends CroftError {
  override code = "not_listening";
}

/** Also for the codes no_ready_machine and capacity_exceeded. */
export class UnavailableError extends CroftError {
  override code = "unavailable";
}

export class DiskFullError extends CroftError {
  override code = "disk_full";
}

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

  /** @param offset Where what it still has begins. */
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

const BY_CODE = new Map<string, typeof CroftError>([
  ["invalid_request", InvalidRequestError],
  ["unauthorized", UnauthorizedError],
  ["budget_exhausted", BudgetExhaustedError],
  ["forbidden", ForbiddenError],
  ["not_found", NotFoundError],
  ["name_taken", NameTakenError],
  ["wrong_state", WrongStateError],
  ["idempotency_conflict", IdempotencyConflictError],
  ["too_large", TooLargeError],
  ["rate_limited", RateLimitedError],
  ["limit_reached", LimitReachedError],
  ["interrupted", CutOffError],
  ["not_listening", NotListeningError],
  ["unavailable", UnavailableError],
  ["disk_full", DiskFullError],
  ["no_ready_machine", UnavailableError],
  ["capacity_exceeded", UnavailableError],
]);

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
