# SPDX-License-Identifier: LGPL-2.1-or-later
"""examples/evaluation, run by an unmodified Harbor as its README says."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import e2b, registry, run

EXAMPLE = Path(__file__).parents[2] / "examples/evaluation"
PUBLIC_BASE = "debian:13-slim"
PROGRAMS = """bash cat chmod chown cp dirname env grep gzip head id install ln ls mkdir mv readlink
    rm rmdir run-parts sed sh sort stat tail tar tr useradd wc xargs""".split()
# Five builds, on emulated guests.
RUN_SECONDS = 1500


def push_base():
    """The host's own programs and their libraries stand in for Debian's image."""
    programs = [shutil.which(name) for name in PROGRAMS]
    libraries = set(re.findall(r"(/\S+) \(0x", run("ldd", *programs).text))
    folders = "bin etc etc/profile.d home lib lib/x86_64-linux-gnu lib64 root tmp var".split()
    files = {
        **dict.fromkeys(folders),
        **{path[1:]: Path(path).read_bytes() for path in sorted(libraries)},
        **{f"bin/{Path(path).name}": Path(path).read_bytes() for path in programs},
        "etc/passwd": "root:x:0:0::/root:/bin/bash\n", "etc/group": "root:x:0:\n",
        "etc/profile": Path("/etc/profile").read_bytes(),
    }
    return registry.push(registry.unique_name(), files, base=False,
                         config={"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]})


@pytest.mark.slow
@pytest.mark.timeout(2 * RUN_SECONDS)
def test_harbor_scores_five_tasks(alice, folder):
    clients, base = e2b.Clients(alice, alice.call("CreateKey")["e2bKey"]), push_base()
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    shutil.chown(folder, alice.name)
    for dockerfile in folder.glob("tasks/*/environment/Dockerfile"):
        dockerfile.write_text(dockerfile.read_text().replace(PUBLIC_BASE, str(base)))

    def evaluate(job, agent):
        clients.run("slow-harbor/bin/python", "-B", "-m", "harbor.cli.main", "run", "--env", "e2b",
                    "--path", "tasks", "--agent", agent, "--n-concurrent", "2", "--job-name", job,
                    cwd=folder, timeout=RUN_SECONDS,
                    env={"PYTHONPATH": ".", "HARBOR_TELEMETRY": "off",
                         "LITELLM_LOCAL_MODEL_COST_MAP": "True"})
        trials = [json.loads(path.read_text()) for path in folder.glob(f"jobs/{job}/*/result.json")]
        errors = [trial["exception_info"] for trial in trials if trial["exception_info"]]
        assert not errors, "\n".join(error["exception_traceback"][-3000:] for error in errors)
        builds = (folder / f"jobs/{job}/job.log").read_text().count("template build started")
        return builds, {trial["task_name"]: trial["verifier_result"]["rewards"]["reward"]
                        for trial in trials}

    rewards = {"count-errors": 1, "fix-script": 1, "keep-private": 1, "restore-backup": 1,
               "newest-release": 0}
    assert evaluate("first", "scripted_agent:ScriptedAgent") == (5, rewards)
    assert evaluate("second", "nop") == (0, dict.fromkeys(rewards, 0))
    assert alice.rest("GET", "/sandboxes?labels=e2b.format=1").json["sandboxes"] == []
