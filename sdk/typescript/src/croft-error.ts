// SPDX-License-Identifier: LGPL-2.1-or-later

/** Everything that the SDK throws, apart from a signal's own reason. Its code is the API's. */
export class CroftError extends Error {
  code = "internal";
  status?: number;
  requestId?: string;
  /** The host did nothing, and a later attempt may succeed. */
  retryable = false;
  retryAfterSeconds?: number;

  constructor(message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.name = new.target.name;
  }
}
