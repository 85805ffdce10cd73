// SPDX-License-Identifier: LGPL-2.1-or-later
// A sandbox's hosted ports.

import * as api from "./api.js";
import { attempt, button, chip, h, note, table, update } from "./dom.js";

/** The token is in the link, but not on the screen. */
function linkTo({ url = "", port }) {
  if (!/^https?:\/\//.test(url)) return "";
  const attributes = { href: url, target: "_blank", rel: "noreferrer", "data-key": `url ${port}` };
  return h("a", attributes, new URL(url).origin);
}

export function portsCard(id) {
  const path = `${api.pathOf(id)}/ports`, body = h("div.scroll");
  const port = h("input", { type: "number", min: 1, max: 65535, required: true });
  const isPublic = h("input", { type: "checkbox" }), submit = h("button", {}, "Host");

  function onsubmit(event) {
    event.preventDefault();
    attempt("host", submit, async () => {
      await api.call("POST", path, { port: port.valueAsNumber, public: isPublic.checked });
      event.target.reset();
    });
  }

  return {
    element: h("section.card", {},
      h("form.bar", { onsubmit }, h("h2.push", {}, "Hosted ports"), h("label", {}, "Port", port),
        h("label", {}, isPublic, "Public"), submit),
      body),
    async refresh() {
      const rows = (await api.get(path)).ports.map((each) => [
        each.port || "all others", linkTo(each), chip(each.public ? "public" : "private"),
        button("Unhost", `unhost ${each.port}`, () => api.call("DELETE", `${path}/${each.port}`))]);
      update(body, rows.length > 0
        ? table(["Port", "URL", "Access", "#"], rows) : note("No port is hosted."));
    },
  };
}
