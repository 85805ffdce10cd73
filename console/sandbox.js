// SPDX-License-Identifier: LGPL-2.1-or-later
// One sandbox. Viewing it does not wake it.

import * as api from "./api.js";
import {
  ask, button, chip, fact, h, heading, labelsOf, note, stateOf, timeOf, update,
} from "./dom.js";
import { bytes } from "./format.js";
import { portsCard } from "./ports.js";
import { terminalCard } from "./terminal.js";

function actionsOf({ id, name, state }) {
  const post = (route, fields = {}) => api.call("POST", `${api.pathOf(id)}/${route}`, fields);

  async function fork() {
    const [copy] = (await post("fork")).sandboxes;
    location.hash = `#/sandboxes/${copy.id}`;
  }

  async function snapshot() {
    const fields = await ask(`Snapshot of ${name}'s disk`, "Save",
      h("label", {}, "Name", h("input", { name: "name", required: true })));
    if (!fields) return;
    await post("snapshots", { name: fields.name.trim() });
    location.hash = "#/lineage";
  }

  async function remove() {
    if (!await ask(`Delete ${name}?`, "Delete", note("Its disk goes too, for good."))) return;
    await api.call("DELETE", api.pathOf(id));
    location.hash = "#/sandboxes";
  }

  return [
    state === "running" || state === "starting"
      ? button("Stop", `power ${id}`, () => post("stop"))
      : button("Resume", `power ${id}`, () => post("resume")),
    button("Fork", `fork ${id}`, fork),
    button("Snapshot", `snapshot ${id}`, snapshot),
    button("Delete", `delete ${id}`, remove, ".danger"),
  ];
}

function factsOf(sandbox) {
  const labels = labelsOf(sandbox), [source] = sandbox.lineage;
  return h("dl", {},
    fact("Id", h("code", {}, sandbox.id)),
    fact("Host", sandbox.host),
    fact("Size", `${sandbox.cpus} vCPU, ${bytes(sandbox.memory)}`),
    fact("Disk", `${bytes(sandbox.diskUsed ?? 0)} of ${bytes(sandbox.disk)}`),
    fact("Made from", source ? `${source.kind} ${source.name}` : `image ${sandbox.image}`),
    fact("Address", sandbox.address ?? "none"),
    fact("Egress", sandbox.allow?.join(", ") || sandbox.egress),
    fact("Created", timeOf(sandbox.createdAt)),
    sandbox.expiresAt && fact("Stops", timeOf(sandbox.expiresAt)),
    sandbox.deleteAt && fact("Is deleted", timeOf(sandbox.deleteAt)),
    sandbox.reason && fact("Reason", sandbox.reason),
    labels.length > 0 && h("div.wide", {}, h("dt", {}, "Labels"), h("dd", {}, labels)));
}

export function sandboxPage(id) {
  const title = heading("Sandbox"), status = h("span.bar.push", { role: "status" });
  const actions = h("span.bar"), facts = h("section.card.scroll", { "aria-label": "Details" });
  const terminal = terminalCard(id), ports = portsCard(id);

  return {
    content: [h("div.bar", {}, title, status, actions), facts, terminal.element, ports.element],
    close: terminal.close,
    async refresh() {
      let sandbox;
      try {
        [sandbox] = await Promise.all([api.get(api.pathOf(id)), ports.refresh()]);
      } catch (error) {
        if (error.code !== "not_found") throw error;
        terminal.element.hidden = ports.element.hidden = true;
        update(status);
        update(actions);
        update(facts, note("There is no such sandbox. It may have been deleted."));
        return;
      }
      update(title, sandbox.name);
      if (title.isConnected) document.title = `${sandbox.name} · Croft`;
      update(status, stateOf(sandbox), sandbox.isolated && chip("isolated"));
      update(actions, actionsOf(sandbox));
      update(facts, factsOf(sandbox));
    },
  };
}
