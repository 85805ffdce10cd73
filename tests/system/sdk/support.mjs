// SPDX-License-Identifier: LGPL-2.1-or-later

let state = Number(process.env.CROFT_TEST_SEED ?? 1) % 2147483646 + 1;

/** A seeded whole number below the limit. */
export function below(limit) {
  state = (state * 48271) % 2147483647;
  return state % limit;
}

export function seededBytes(size) {
  const bytes = Buffer.alloc(size);
  for (let i = 0; i < size; i++) bytes[i] = below(256);
  return bytes;
}

export async function gather(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

export const textOf = async (outputs) => (await gather(outputs)).map((each) => each.text).join("");

export function refusal(status, code, retryable = false, headers = {}) {
  const body = { ok: false, status, code, message: `said ${code}`, requestId: "r1", retryable };
  return { status, body, headers };
}
