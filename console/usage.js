// SPDX-License-Identifier: LGPL-2.1-or-later
// Limits and usage.

import * as api from "./api.js";
import { fact, h, heading, note, table, update } from "./dom.js";
import { bytes, duration, money, number } from "./format.js";

const DAY_MS = 24 * 3600 * 1000;
const PERIODS = [["This month", ""], ["Last day", 1], ["Last 7 days", 7], ["Last 30 days", 30]];

function gauge(name, { used, limit }, format) {
  if (limit === undefined) return fact(name, format(used), h("div.quiet", {}, "no limit"));
  return fact(name, `${format(used)} of ${format(limit)}`,
    h("meter", { value: used, max: limit, high: 0.9 * limit, "aria-label": name }));
}

export function usagePage() {
  const onchange = () => dispatchEvent(new Event("changed"));
  const period = h("select", { onchange, "aria-label": "Period" },
    PERIODS.map(([text, value]) => h("option", { value }, text)));
  const label = h("input", { onchange, placeholder: "Group by label", "aria-label": "Label" });
  const gauges = h("section.card.scroll", { "aria-label": "Limits" }), body = h("div.card.scroll");

  return {
    content: [h("div.bar", {}, heading("Usage"), h("span.push"), label, period), gauges, body],
    async refresh() {
      const by = label.value.trim(), query = new URLSearchParams(by && { by: "label", label: by });
      const from = new Date(Date.now() - period.value * DAY_MS);
      if (period.value) query.set("from", from.toISOString());
      const [limits, { usage, total, currency, next, unreachableHosts }] =
        await Promise.all([api.get("/limits"), api.get(`/usage?${query}`)]);
      const price = (value) => money(value, currency);

      update(gauges, h("dl", {},
        gauge("Running", limits.running, number),
        gauge("Starts in the last minute", limits.startsPerMinute, number),
        gauge("Memory", limits.memory, bytes), gauge("Storage", limits.storage, bytes),
        gauge("Snapshots", limits.snapshots, number),
        gauge("Spent this month", limits.budget, price)));

      const cells = (name, row) => [name, duration(row.seconds), number(row.cpuSeconds / 3600, 3),
        number(row.memoryGibSeconds / 3600, 3), price(row.cost)];
      const rows = usage.sort((a, b) => b.seconds - a.seconds)
        .map((row) => cells(h("bdi", {}, row.name || row.key || "(none)"), row));
      const titles = [by ? "Value" : "Sandbox", "#Time", "#vCPU hours", "#GiB hours", "#Cost"];
      update(body,
        rows.length > 0 ? table(titles, rows, cells("Total", total)) : note("Nothing has run."),
        unreachableHosts && note("These hosts do not answer, and count only until they last did: " +
          `${unreachableHosts.join(", ")}.`),
        next && note("There are more rows, which the total includes: see croft usage."));
    },
  };
}
