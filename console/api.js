// SPDX-License-Identifier: LGPL-2.1-or-later
// The REST API. The key stays in this tab, and goes only in headers: never a cookie or a URL.

const BASE = new URL("../api/v1", location.href).href;
const STORED = "croft.key.v1";
const RECONNECT_MS = 1000;
const SILENCE_MS = 45_000;
const PAGES_MAX = 5;

export const key = {
  get: () => sessionStorage.getItem(STORED),
  set: (text) => sessionStorage.setItem(STORED, text),
  forget: () => sessionStorage.removeItem(STORED),
};

async function send(method, path, { fields, signal }) {
  const used = key.get(), headers = { Authorization: `Bearer ${used}` };
  if (method === "POST" && /\/(sandboxes|fork|snapshots)$/.test(path)) {
    headers["Idempotency-Key"] = crypto.getRandomValues(new Uint32Array(4)).join("-");
  }
  const body = fields && JSON.stringify(fields);
  const attempt = () => fetch(BASE + path, { method, headers, body, signal, credentials: "omit" });
  // Chromium drops its requests when a network interface changes, which on the host itself any
  // sandbox may cause. All of ours are safe to retry.
  const response = await attempt().catch(attempt).catch(attempt).catch(() => {
    throw new Error("The host does not answer. The page will carry on when it does.");
  });
  if (response.ok) return response;
  const { message = `The host answered HTTP ${response.status}.`, code } =
    await response.json().catch(() => ({}));
  if (response.status === 401 && key.get() === used) {
    dispatchEvent(new CustomEvent("refused", { detail: message }));
  }
  throw Object.assign(new Error(message), { code });
}

export async function call(method, path, fields) {
  return (await send(method, path, { fields })).json();
}

export const get = (path) => call("GET", path);
export const pathOf = (id) => `/sandboxes/${encodeURIComponent(id)}`;

export async function list(name) {
  const items = [];
  for (let pages = 0, query = ""; pages < PAGES_MAX; pages++) {
    const page = await get(`/${name}${query}`);
    items.push(...page[name]);
    if (!page.next) return { items, isWhole: true };
    query = `?cursor=${encodeURIComponent(page.next)}`;
  }
  return { items, isWhole: false };
}

/** A browser can set no header on a WebSocket, so the key goes in a subprotocol. */
export function openSocket(path) {
  return new WebSocket(BASE.replace(/^http/, "ws") + path, ["croft", `bearer.${key.get()}`]);
}

/**
 * Calls onChange whenever something may have changed. Pages load afresh then, so what the events
 * say does not matter, and none can be missed. EventSource cannot send a key.
 */
export async function watch({ onChange, onLive, signal }) {
  while (!signal.aborted) {
    let timer;
    try {
      const reader = (await send("GET", "/events?follow=true", { signal })).body.getReader();
      onLive(true);
      onChange();
      for (;;) {
        clearTimeout(timer);
        timer = setTimeout(() => reader.cancel(), SILENCE_MS);
        if ((await reader.read()).done) break;
        onChange();
      }
    } catch {
      // The page shows that it is not live.
    }
    clearTimeout(timer);
    if (!signal.aborted) onLive(false);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
