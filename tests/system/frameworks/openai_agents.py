# SPDX-License-Identifier: LGPL-2.1-or-later
"""OpenAI's Agents SDK with its E2B sandbox. test_frameworks.py runs one function of this."""

import asyncio
import io
import json
import sys
import urllib.request
from pathlib import Path

from agents import RunConfig, Runner
from agents.extensions.sandbox.e2b import E2BSandboxClient, E2BSandboxClientOptions
from agents.sandbox import LocalSnapshotSpec, Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.entries import File
from agents.sandbox.errors import ExecTimeoutError, WorkspaceReadNotFoundError

client = E2BSandboxClient()
manifest = Manifest(entries={"data/notes.txt": File(content=b"first\n")})


def options(**more):
    return E2BSandboxClientOptions(sandbox_type="e2b", **more)


async def output_of(session, command):
    result = await session.exec(command)
    assert result.ok(), result.stderr
    return result.stdout.decode()


async def agent(prompt):
    result = await Runner.run(
        SandboxAgent(name="worker", model="gpt-5", default_manifest=manifest), prompt,
        run_config=RunConfig(sandbox=SandboxRunConfig(client=client, options=options())))
    print(result.final_output)


async def session():
    async with await client.create(manifest=manifest, options=options(envs={"A": "b"})) as box:
        assert await box.running()
        assert await output_of(box, "echo $A $PWD") == "b /workspace\n"
        await box.write(Path("new/bytes"), io.BytesIO(b"\0\xff"))
        assert (await box.read(Path("new/bytes"))).read() == b"\0\xff"
        assert (await box.exec("whoami", user="root")).stdout == b"root\n"
        for call, error in ((box.read(Path("missing")), WorkspaceReadNotFoundError),
                            (box.exec("sleep 99", timeout=2), ExecTimeoutError)):
            [outcome] = await asyncio.gather(call, return_exceptions=True)
            assert isinstance(outcome, error), repr(outcome)

        update = await box.pty_exec_start("read n; echo got$((n * 2)) $(stty size)", tty=True,
                                          yield_time_s=1)
        seen, chars = update.output, "21\n"
        while b"got42 24 80" not in seen:
            more = await box.pty_write_stdin(session_id=update.process_id, chars=chars)
            seen, chars = seen + more.output, ""


async def port():
    async with await client.create(manifest=manifest,
                                   options=options(exposed_ports=(8000,))) as box:
        await output_of(box, "python3 -m http.server >/dev/null 2>&1 & "
                             "until curl -s localhost:8000; do sleep 0.2; done")
        endpoint = await box.resolve_exposed_port(8000)
        url = f"https://{endpoint.host}:{endpoint.port}/data/notes.txt"
        print(json.dumps([endpoint.tls, urllib.request.urlopen(url).read().decode()]))


async def resume(how):
    """Ends a session, and carries on from its saved state."""
    more = {"pause_on_exit": True} if how == "pause" else {"workspace_persistence": how}
    async with await client.create(manifest=manifest, options=options(**more),
                                   snapshot=LocalSnapshotSpec(base_path=Path.cwd())) as first:
        await output_of(first, "echo second >>data/notes.txt; touch /var/tmp/outside")
    saved = json.dumps(client.serialize_session_state(first.state))
    async with await client.resume(client.deserialize_session_state(json.loads(saved))) as second:
        print(json.dumps({"notes": await output_of(second, "cat data/notes.txt"),
                          "outside": (await second.exec("test -e /var/tmp/outside")).ok(),
                          "same": second.state.sandbox_id == json.loads(saved)["sandbox_id"]}))


asyncio.run(globals()[sys.argv[1]](*sys.argv[2:]))
