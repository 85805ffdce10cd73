# SPDX-License-Identifier: LGPL-2.1-or-later
"""The targets, and the report as a table and as JSON."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .figures import MEASURES, TEMPLATE_SPACE_MIB, Figures

FORMAT_VERSION = 1
ONLY_ON_REQUEST = ("start",)


@dataclass
class Target:
    """A median may be at most factor times the baseline's; a rate must be at least that.

    Without a baseline, the factor is the limit itself. The median of plus is added to the limit.
    """

    measure: str
    factor: float
    baseline: str | None
    text: str
    plus: str | None = None

    def judge(self, figures: Figures) -> dict[str, Any]:
        entry = {"measure": self.measure, "target": self.text, "verdict": "not measured"}
        if not {self.measure, self.baseline, self.plus} - {None} <= figures.samples.keys():
            return entry
        value = figures.median(self.measure)
        limit = self.factor * (figures.median(self.baseline) if self.baseline else 1)
        limit += figures.median(self.plus) if self.plus else 0
        met = value >= limit if MEASURES[self.measure][0].endswith("/s") else value <= limit
        return {**entry, "verdict": "met" if met else "missed", "limit": round(limit, 2)}


TARGETS = [
    Target("create.warm", 1 / 10, "plain.R", "R/10"),
    Target("create.empty", 1 / 2, "plain.R", "R/2"),
    Target("burst.last", 15, "plain.R", "15 R"),
    Target("processor", 1 / 3, "released.processor", "released/3"),
    Target("start", 1.5, "plain.start", "1.5 x plain"),
    Target("memory.kept", 64, None, "at most"),
    Target("memory.stored", 32, None, "at most"),
    Target("exec.rest", 1, "plain.exec", "guest-exec"),
    Target("exec.output", 1 / 2, "plain.out", "raw/2"),
    Target("file.out", 1 / 2, "plain.out", "raw/2"),
    Target("file.in", 1 / 2, "plain.in", "raw/2"),
    Target("many.memory", 1 / 6, "plain.memory", "plain/6"),
    Target("many.create", 1.5, "few.create", "1.5 x few"),
    Target("many.exec", 1.5, "few.exec", "1.5 x few"),
    Target("many.policy", 1.25, "few.policy", "1.25 x few"),
    *(Target(f"crowd.many.{key}", 1.5, f"crowd.few.{key}", "1.5 x few")
      for key in ("create", "page", "last", "label", "state")),
    Target("net.in", 0.9, "plain.net.in", "90% of NAT"),
    Target("net.out", 0.9, "plain.net.out", "90% of NAT"),
    *(Target(f"hosted.{name}", 0.8, f"plain.hosted.{name}", "80% of direct")
      for name in ("requests", "closing", "out", "in")),
    Target("fork.idle", 1 / 8, "plain.F", "F/8"),
    Target("fork.paused", 1 / 25, "plain.F", "F/25"),
    Target("fork.changed", 1 / 2, "plain.F.changed", "its F/2"),
    Target("fork.family", 3, "plain.memory.changed", "3 copies"),
    Target("fork.written.paused", 3, "fork.paused", "3 x idle"),
    Target("fork.rested.paused", 3, "fork.paused", "3 x idle"),
    Target("sleep.resume", 2.5, "plain.resume", "2.5 x plain"),
    Target("sleep.cycle", 1 / 3, "plain.F", "F/3"),
    Target("sleep.stored", 1 / 5, "plain.saved", "save/5"),
    Target("snapshot.create", 1.25, "create.warm", "1.25 x image"),
    Target("images.pull", 1.5, "plain.skopeo", "1.5 x skopeo + boot", plus="plain.boot"),
    Target("images.create", 1.25, "images.create.base", "1.25 x base"),
    Target("images.many", 1.2, "images.one", "1.2 x one"),
    Target("images.templates", TEMPLATE_SPACE_MIB, None, "TemplateSpace"),
    Target("images.rebuild.steps", 1, None, "at most"),
    Target("cluster.create", 1.5, "cluster.create.alone", "1.5 x alone"),
    Target("cluster.exec", 1.5, "cluster.exec.own", "1.5 x its own"),
    Target("cluster.move", 1, "cluster.F", "F"),
    *(Target(f"hosts.many.{key}", 2, f"hosts.few.{key}", "2 x few")
      for key in ("create", "refused", "name", "slice")),
]


def as_json(figures: Figures, failures: dict[str, str]) -> dict[str, Any]:
    measures = {key: {"title": title.strip(), "unit": unit,
                      "median": round(figures.median(key), 2),
                      "p95": round(figures.percentile_95(key), 2),
                      "samples": [round(value, 2) for value in figures.samples[key]]}
                for key, (unit, title) in MEASURES.items() if key in figures.samples}
    return {"version": FORMAT_VERSION, "facts": figures.facts, "measures": measures,
            "targets": [target.judge(figures) for target in TARGETS], "failures": failures}


def carry_over(report: dict[str, Any], figures: Figures, failures: dict[str, str]) -> None:
    """Merges in what another host measured."""
    figures.samples.update({key: value["samples"] for key, value in report["measures"].items()})
    figures.facts = {**report["facts"], **figures.facts}
    failures.update(report["failures"])


def as_table(report: dict[str, Any]) -> str:
    targets = {target["measure"]: target for target in report["targets"]}
    lines = [f"{name}: {value}" for name, value in report["facts"].items()]
    lines += ["", f"{'measure':40} {'unit':5} {'n':>3} {'median':>9} {'p95':>9}  target"]
    for key, measure in report["measures"].items():
        line = (f"{MEASURES[key][1]:40} {measure['unit']:5} {len(measure['samples']):3} "
                f"{measure['median']:9.1f} {measure['p95']:9.1f}")
        if target := targets.get(key):
            limit = f" = {target['limit']:.1f}" if "limit" in target else ""
            line += f"  {target['target']}{limit}: {target['verdict']}"
        lines.append(line)
    lines += [f"{MEASURES[key][1].strip()}: not run" for key in ONLY_ON_REQUEST
              if key not in report["measures"]]
    lines += [f"section {name} FAILED: {cause}" for name, cause in report["failures"].items()]
    return "\n".join(lines)


def publish(figures: Figures, failures: dict[str, str], file: Path | None) -> int:
    """Returns the exit status."""
    report = as_json(figures, failures)
    print(as_table(report))
    if file:
        file.write_text(json.dumps(report, indent=1) + "\n")
    return 1 if failures else 0
