// SPDX-License-Identifier: LGPL-2.1-or-later
// The tree of forks and snapshots.

import * as api from "./api.js";
import { chip, h, heading, linkTo, note, stateOf, update } from "./dom.js";
import { bytes } from "./format.js";

/** A list has no lineage, so each sandbox costs a request. */
const SHOWN_MAX = 200;
const REQUESTS_AT_ONCE = 4;

function buildTree(sandboxes, snapshots, lineages) {
  const nodes = new Map();

  /** Each entry of the chain was made from the next. */
  function add(chain) {
    chain.forEach(({ kind, id, name }, i) => {
      if (!nodes.has(id)) nodes.set(id, { kind, id, name, children: [] });
      nodes.get(id).parent ??= chain[i + 1]?.id;
    });
    return nodes.get(chain[0].id);
  }

  for (const sandbox of sandboxes.slice(-SHOWN_MAX)) {
    add([{ ...sandbox, kind: "sandbox" }, ...lineages.get(sandbox.id) ?? []]);
  }
  for (const snapshot of snapshots.slice(-SHOWN_MAX)) {
    const source = snapshot.sandbox ? [{ kind: "sandbox", id: snapshot.sandbox }] : [];
    add([{ ...snapshot, kind: "snapshot" }, ...source]);
  }
  const living = new Map([...sandboxes, ...snapshots].map((each) => [each.id, each]));
  for (const node of nodes.values()) {
    node.item = living.get(node.id);
    nodes.get(node.parent)?.children.push(node);
  }
  return [...nodes.values()].filter((node) => !node.parent);
}

function describe({ kind, id, name, item }) {
  if (kind === "image") return [name, chip("image")];
  if (!item) return [h("span.quiet", {}, name ?? id), chip(`deleted ${kind}`)];
  if (kind === "sandbox") return [linkTo(item), stateOf(item)];
  return [item.name, chip(item.hasMemory ? "snapshot with memory" : "snapshot"),
    h("span.quiet", {}, bytes(item.diskUsed))];
}

function branch(node) {
  return h("li", {}, h("div.bar", {}, describe(node)),
    node.children.length > 0 && h("ul", {}, node.children.map(branch)));
}

export function lineagePage() {
  const body = h("div.card.scroll"), lineages = new Map();
  let isClosed = false;

  async function fetchLineages(ids) {
    for (let id; !isClosed && (id = ids.pop());) {
      try {
        lineages.set(id, (await api.get(api.pathOf(id))).lineage);
      } catch (error) {
        if (error.code !== "not_found" && error.code !== "unavailable") throw error;
      }
    }
  }

  return {
    content: [heading("Lineage"), body],
    close: () => (isClosed = true),
    async refresh() {
      const [{ items: sandboxes }, { items: snapshots }] =
        await Promise.all([api.list("sandboxes"), api.list("snapshots")]);
      const ids = sandboxes.slice(-SHOWN_MAX).map(({ id }) => id).filter((id) => !lineages.has(id));
      await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, () => fetchLineages(ids)));
      const roots = buildTree(sandboxes, snapshots, lineages);
      update(body,
        roots.length > 0 ? h("ul.tree", {}, roots.map(branch)) : note("There is nothing yet."),
        Math.max(sandboxes.length, snapshots.length) > SHOWN_MAX &&
          note(`These are the newest ${SHOWN_MAX} of each kind, and what they were made from.`));
    },
  };
}
