// SPDX-License-Identifier: LGPL-2.1-or-later
// When a call is made again, and after how long.

import { setTimeout } from "node:timers/promises";

import { ConnectionLostError, CroftError, CutOffError, UnreachableError } from "./errors.js";

const FIRST_PAUSE_SECONDS = 0.1;
const LONGEST_PAUSE_SECONDS = 5;
const LONGEST_RETRY_AFTER_SECONDS = 120;

/** The worst failure after which a request may be sent again. */
export enum Repeat {
  /** Its body is a stream, which can be read only once. */
  Unsent,
  /** Doing it twice would matter. */
  Refused,
  /** A command with an idempotency key. If it was cut off, that is its result. */
  Lost,
  /** Twice is the same as once. */
  CutOff,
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
  doubt?: CroftError;
  private failures = 0;

  constructor(private retries: number, private repeat: Repeat, private signal?: AbortSignal) {}

  madeProgress(): void {
    this.failures = 0;
  }

  private mayRepeat(error: CroftError): boolean {
    if (error instanceof ConnectionLostError || error instanceof CutOffError) {
      this.doubt = error;
      return this.repeat >= (error instanceof CutOffError ? Repeat.CutOff : Repeat.Lost);
    }
    return error.retryable && (error instanceof UnreachableError || this.repeat >= Repeat.Refused);
  }

  /** Waits for the next attempt. Throws if there is to be none. */
  async pauseAfter(error: unknown): Promise<void> {
    this.signal?.throwIfAborted();
    if (!(error instanceof CroftError)) throw error;
    const asked = error.retryAfterSeconds ?? 0;
    if (!this.mayRepeat(error) || this.failures >= this.retries ||
        asked > LONGEST_RETRY_AFTER_SECONDS) {
      // These errors say that nothing was done, which an earlier attempt has put in doubt.
      throw error.retryable || error instanceof UnreachableError ? (this.doubt ?? error) : error;
    }
    const pause = Math.min(FIRST_PAUSE_SECONDS * 2 ** this.failures++, LONGEST_PAUSE_SECONDS);
    // At random, so that a fleet that was refused together does not come back together.
    await sleep(asked + (pause * (1 + Math.random())) / 2, this.signal);
  }
}
