// SPDX-License-Identifier: LGPL-2.1-or-later
// Signing in, and choosing the page. A page is {content, refresh(), close()}.

import * as api from "./api.js";
import { attempt, h, heading, note, showProblem } from "./dom.js";
import { lineagePage } from "./lineage.js";
import { sandboxPage } from "./sandbox.js";
import { sandboxesPage } from "./sandboxes.js";
import { usagePage } from "./usage.js";

/** Coalesces a burst of events into one refresh. */
const SETTLE_MS = 250;

const $ = (selector) => document.querySelector(selector);
let session, page, isRefreshing, isStale, shownFailure;

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale && page && !document.hidden) {
    const current = page;
    isStale = false;
    try {
      await current.refresh();
      if ($("#problem").textContent === shownFailure) showProblem();
    } catch (error) {
      if (page === current) showProblem((shownFailure = error.message));
    }
    if (page === current) await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  }
  isRefreshing = false;
}

function show(next, content = next.content) {
  page?.close?.();
  page = next;
  $("main").replaceChildren(...content);
  document.title = `${$("h1").textContent} · Croft`;
}

function route() {
  if (!session) return;
  const [, section, id] = /^#\/(lineage|usage|sandboxes)(?:\/([a-z0-9-]+))?$/.exec(location.hash) ??
    ["", "sandboxes"];
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  const pages = { lineage: lineagePage, usage: usagePage, sandboxes: sandboxesPage };
  showProblem();
  show(id ? sandboxPage(id) : pages[section]());
  $("h1").focus();
  refresh();
}

function showLive(isLive) {
  $("#live").textContent = isLive ? "Live" : "Reconnecting";
  $("#live").className = `state ${isLive ? "running" : "starting"}`;
}

async function enter() {
  $("#owner").textContent = (await api.get("/whoami")).owner;
  $("nav").hidden = $("#account").hidden = false;
  session = new AbortController();
  route();
  api.watch({ onChange: refresh, onLive: showLive, signal: session.signal });
}

async function signIn(text) {
  // Anything else could not go in a header. A pasted key may bring spaces with it.
  if (!/^\w+$/.test(text.trim())) throw new Error("That is not a key: one begins with croft_");
  api.key.set(text.trim());
  await enter();
}

function leave(reason) {
  session?.abort();
  session = undefined;
  api.key.forget();
  $("nav").hidden = $("#account").hidden = true;
  $("#owner").textContent = $("#live").textContent = "";

  const input = h("input", { id: "key", type: "password", autocomplete: "off", required: true });
  const submit = h("button.primary", {}, "Sign in");
  const onsubmit = (event) => {
    event.preventDefault();
    attempt("sign-in", submit, () => signIn(input.value));
  };
  show(undefined, [h("form.card.sign-in", { onsubmit }, heading("Sign in"),
    h("label", { for: "key" }, "Key"), input, submit,
    note("Make one with ", h("code", {}, "croft key create"), ". It is kept in this tab alone."))]);
  showProblem(reason);
  input.focus();
}

$("#sign-out").addEventListener("click", () => leave());
addEventListener("refused", ({ detail }) => leave(detail));
addEventListener("hashchange", route);
addEventListener("changed", refresh);
document.addEventListener("visibilitychange", refresh);

if (api.key.get()) enter().catch((error) => leave(error.message));
else leave();
