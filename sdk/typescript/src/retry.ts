// SPDX-License-Identifier: LGPL-2.1-or-later
// When a call is retried, and after how long.

import { setTimeout } from "node:timers/promises";

import { ConnectionLostError, CroftError, CutOffError, UnreachableError } from "./errors.js";

const FIRST_PAUSE_SECONDS = 0.1;
const LONGEST_PAUSE_SECONDS = 5;
const LONGEST_RETRY_AFTER_SECONDS = 120;

/** When a request may be sent again. Each level includes those before it. */
export enum Retry {
  /** Its body is a stream, which can be read only once. */
  IfUnsent,
  /** It is not idempotent. */
  IfRefused,
  /** A command with an idempotency key. If it was interrupted, that is its result. */
  IfLost,
  /** It is idempotent. */
  Always,
}

export function parseRetryAfter(value = ""): number | undefined {
  const seconds = /^\d+$/.test(value) ? Number(value) : (Date.parse(value) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}

export async function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(seconds * 1000, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

export class Attempts {
  /** The last failure after which the work may have been done. */
  uncertain?: CroftError;
  private failures = 0;

  constructor(private retries: number, private retry: Retry, private signal?: AbortSignal) {}

  madeProgress(): void {
    this.failures = 0;
  }

  private mayRetry(error: CroftError): boolean {
    if (error instanceof ConnectionLostError || error instanceof CutOffError) {
      this.uncertain = error;
      return this.retry >= (error instanceof CutOffError ? Retry.Always : Retry.IfLost);
    }
    return error.retryable && (error instanceof UnreachableError || this.retry >= Retry.IfRefused);
  }

  /** Waits for the next attempt. Throws if there is to be none. */
  async pauseAfter(error: unknown): Promise<void> {
    this.signal?.throwIfAborted();
    if (!(error instanceof CroftError)) throw error;
    const asked = error.retryAfterSeconds ?? 0;
    if (!this.mayRetry(error) || this.failures >= this.retries ||
        asked > LONGEST_RETRY_AFTER_SECONDS) {
      // These errors say that nothing was done, but an earlier attempt may have done it.
      const saysUndone = error.retryable || error instanceof UnreachableError;
      throw saysUndone ? (this.uncertain ?? error) : error;
    }
    const pause = Math.min(FIRST_PAUSE_SECONDS * 2 ** this.failures++, LONGEST_PAUSE_SECONDS);
    // Jitter, so that clients that were refused together do not retry together.
    await sleep(asked + (pause * (1 + Math.random())) / 2, this.signal);
  }
}
