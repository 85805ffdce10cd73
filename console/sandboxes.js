// SPDX-License-Identifier: LGPL-2.1-or-later
// The list of sandboxes.

import * as api from "./api.js";
import {
  ask, button, chip, h, heading, labelsOf, linkTo, note, stateOf, table, timeOf, update,
} from "./dom.js";

const ROWS_MAX = 200;

async function create() {
  const fields = await ask("New sandbox", "Create",
    h("label", {}, "Name", h("input", { name: "name", placeholder: "Made up if empty" })),
    h("span", {}, h("input", { type: "checkbox", name: "isolated", "aria-label": "Isolated" }),
      " Isolated: no variables of yours, and no other sandbox"));
  if (!fields) return;
  const made = await api.call("POST", "/sandboxes",
    { name: fields.name.trim() || undefined, isolated: fields.isolated && true });
  location.hash = `#/sandboxes/${made.id}`;
}

function matches({ name, id, state, host, labels }, words) {
  const pairs = Object.entries(labels).map((pair) => pair.join("="));
  const text = [name, id, state, host, ...pairs].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

export function sandboxesPage() {
  let all = { items: [] };
  const body = h("div.card.scroll"), count = h("span.quiet.push");
  const filter = h("input", {
    type: "search", placeholder: "Name, state or label", "aria-label": "Filter", oninput: render,
  });

  function render() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const found = all.items.filter((each) => matches(each, words)).reverse();
    const running = all.items.filter((each) => each.state === "running").length;
    count.textContent = `${running} of ${all.items.length}${all.isWhole ? "" : "+"} running`;
    const showsHost = all.items.some(
      (each) => each.host !== all.items[0].host || each.state === "unreachable");
    const ifHosts = (cell) => (showsHost ? [cell] : []);
    const titles = ["Name", "State", ...ifHosts("Host"), "Size", "Image", "Labels", "Created"];
    const rows = found.slice(0, ROWS_MAX).map((each) => [
      [linkTo(each), " ", each.isolated && chip("isolated")], stateOf(each), ...ifHosts(each.host),
      each.size, each.image, labelsOf(each), timeOf(each.createdAt)]);
    const nothing = all.items.length > 0 ? "No sandbox matches." : "There are no sandboxes yet.";
    update(body,
      rows.length > 0 ? table(titles, rows) : note(nothing),
      found.length > ROWS_MAX && note(`And ${found.length - ROWS_MAX} older: use the filter.`));
  }

  return {
    content: [
      h("div.bar", {}, heading("Sandboxes"), count, filter,
        button("New sandbox", "create", create, ".primary")),
      body,
    ],
    async refresh() {
      all = await api.list("sandboxes");
      render();
    },
  };
}
