# SPDX-License-Identifier: LGPL-2.1-or-later
"""Programs for E2B's Python SDK, which test_e2b.py runs by name: python e2b_sdk.py CASE SANDBOX"""

import asyncio
import io
import os
import random
import re
import sys
import time
import uuid
from unittest import TestCase

import e2b
from e2b import AsyncSandbox, FileType, Sandbox

# Without these the SDK would call E2B's own service.
for name in "E2B_API_URL", "E2B_SANDBOX_URL", "E2B_DOMAIN":
    assert re.search(r"127\.0\.0\.1|localhost", os.environ[name])

# Emulated guests on a busy host outlast the SDK's own minute.
PATIENT = {"request_timeout": 240}
check = TestCase()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def commands(id):
    sandbox = Sandbox.connect(id)
    run = sandbox.commands.run

    result = run('echo "$SHARED, $OWN, $PWD ü"; echo warning >&2', envs={"OWN": "own"}, cwd="/tmp")
    check.assertEqual((result.stdout, result.stderr), ("from create, own, /tmp ü\n", "warning\n"))
    with check.assertRaises(e2b.CommandExitException) as failure:
        run("head -c 3000000 /dev/zero; exit 3")
    check.assertEqual((failure.exception.exit_code, len(failure.exception.stdout)), (3, 3_000_000))

    # The timeout ends the shell, but not a server that it started.
    with check.assertRaises(e2b.TimeoutException):
        run("sleep 1000 & echo $! >/tmp/server; wait", timeout=8)
    until(lambda: sandbox.commands.list() == [])
    run("grep '^State:.*sleeping' /proc/$(cat /tmp/server)/status && kill $(cat /tmp/server)")

    cat = run("cat", background=True, stdin=True)
    cat.disconnect()
    check.assertEqual([process.pid for process in sandbox.commands.list()], [cat.pid])
    again = sandbox.commands.connect(cat.pid)
    again.send_stdin("typed")
    again.close_stdin()
    check.assertEqual(again.wait().stdout, "typed")
    assert not sandbox.commands.kill(cat.pid)

    async def at_once():
        shared = await AsyncSandbox.connect(id)
        results = await asyncio.gather(*(shared.commands.run(f"echo {n}") for n in range(4)))
        return [result.stdout for result in results]

    check.assertEqual(asyncio.run(at_once()), ["0\n", "1\n", "2\n", "3\n"])


def files(id):
    sandbox = Sandbox.connect(id)
    files, top = sandbox.files, f"/{uuid.uuid4()}"

    def owners(*paths):
        return [(info.owner, info.group) for info in map(files.get_info, paths)]

    # Only root may write in /, and yet all that is made is the user's.
    assert files.make_dir(f"{top}/a") and not files.make_dir(f"{top}/a")
    files.write(f"{top}-too/b/new", "new")
    check.assertEqual(owners(top, f"{top}/a", f"{top}-too", f"{top}-too/b", f"{top}-too/b/new"),
                      [("user", "user")] * 5)
    sandbox.commands.run(f"cd {top}; install -m 4711 /dev/null tool; ln -s a link; ln -s no broken",
                         user="root")
    files.write(f"{top}/tool", "replaced")
    check.assertEqual(sandbox.commands.run(f"stat -c '%U %a' {top}/tool / ").stdout,
                      "user 711\nroot 755\n")

    link, broken = files.get_info(f"{top}/link"), files.get_info(f"{top}/broken")
    check.assertEqual((link.type, link.symlink_target, link.symlink_target_type),
                      (FileType.SYMLINK, f"{top}/a", FileType.DIR))
    check.assertEqual((broken.type, broken.symlink_target), (FileType.SYMLINK, "no"))

    names = ['back\\slash "ü"', "two\\\\"]
    files.write_files([{"path": f"{top}/a/{name}", "data": name} for name in names])
    check.assertEqual([entry.name for entry in files.list(f"{top}/a")], names)
    check.assertEqual(files.read(f"{top}/a/{names[0]}"), names[0])

    data = random.Random(1).randbytes(3_000_000)
    for given, options in (data, {}), (io.BytesIO(data), {}), (data, {"gzip": True}):
        files.write(f"{top}/data", given, **options)
        assert b"".join(files.read(f"{top}/data", format="stream")) == data
        files.remove(f"{top}/data")
    files.rename(top, f"{top}-too/moved")
    files.remove(f"{top}-too")
    assert not files.exists(top) and not files.exists(f"{top}-too")
    check.assertRaises(e2b.FileNotFoundException, files.read, top)


def lifecycle(_):
    options = {"idempotency_key": str(uuid.uuid4()), "metadata": {"sdk": "python"}, **PATIENT}
    sandbox = Sandbox.create(**options)
    check.assertEqual(Sandbox.create(**options).sandbox_id, sandbox.sandbox_id)
    listed = Sandbox.list(e2b.SandboxQuery(metadata={"sdk": "python"})).next_items()
    check.assertEqual([info.sandbox_id for info in listed], [sandbox.sandbox_id])
    sandbox.set_timeout(3600)
    assert sandbox.is_running() and sandbox.get_info().state == "running"

    waiting = sandbox.commands.run("sleep 1000", background=True, timeout=0)
    assert sandbox.kill()
    for call in (waiting.wait, lambda: sandbox.commands.run("true"),
                 lambda: sandbox.files.read("file"), lambda: sandbox.files.exists("file"),
                 lambda: sandbox.files.write("file", "")):
        check.assertRaises(e2b.SandboxNotRunningException, call)
    assert not sandbox.is_running() and not sandbox.kill()
    check.assertRaises(e2b.SandboxNotFoundException, sandbox.get_info)


def sizes(_):
    sandbox = Sandbox.create(cpu_count=2, memory_mb=640, timeout=3600, **PATIENT)
    check.assertEqual(sandbox.get_info().memory_mb, 640)
    check.assertEqual(sandbox.commands.run("nproc | tee count").stdout, "2\n")

    sandbox.commands.run("sleep 1000", background=True, timeout=0)
    snapshot = sandbox.create_snapshot(mode="filesystem", **PATIENT)
    copy = Sandbox.create(snapshot.snapshot_id, **PATIENT)
    check.assertEqual((copy.files.read("count"), copy.commands.list()), ("2\n", []))

    assert sandbox.pause(**PATIENT) and not sandbox.is_running()
    check.assertRaises(e2b.SandboxNotRunningException, sandbox.commands.run, "true")
    check.assertEqual(len(sandbox.connect(**PATIENT).commands.list()), 1)


{case.__name__: case for case in (commands, files, lifecycle, sizes)}[sys.argv[1]](sys.argv[2])
