# SPDX-License-Identifier: LGPL-2.1-or-later
"""Programs for E2B's Python SDK, which test_e2b.py runs by name: python e2b_sdk.py CASE SANDBOX"""

import asyncio
import io
import json
import os
import random
import re
import sys
import time
import uuid
from datetime import timedelta
from unittest import TestCase
from urllib.request import Request, urlopen

import e2b
from e2b import AsyncSandbox, AsyncVolume, FileType, Sandbox, Volume

# Without these the SDK would call E2B's own service.
for name in "E2B_API_URL", "E2B_VOLUME_API_URL", "E2B_DOMAIN":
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
    sandbox.commands.stream_input(cat.pid, [" and", b"." * 200_000, "streamed"])
    again.close_stdin()
    assert again.wait().stdout == "typed and" + "." * 200_000 + "streamed"
    assert not sandbox.commands.kill(cat.pid)
    check.assertRaises(e2b.NotFoundException, sandbox.commands.stream_input, cat.pid, ["late"])

    async def at_once():
        shared = await AsyncSandbox.connect(id)
        line = await shared.commands.run("head -n1", background=True, stdin=True)
        async with shared.commands.stream_input(line.pid) as stream:
            await stream.send("while open\n")
            check.assertEqual((await line.wait()).stdout, "while open\n")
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

    written = files.write(f"{top}/noted", "", metadata={"Made-By": "a=b c", "empty": ""})
    noted = {"made-by": "a=b c", "empty": ""}
    check.assertEqual(written.metadata, noted)
    check.assertEqual(files.rename(f"{top}/noted", f"{top}/m/noted").metadata, noted)
    check.assertEqual([entry.metadata for entry in files.list(f"{top}/m")], [noted])
    most = {"k": "v" * 3971}
    files.write(f"{top}/m/noted", io.BytesIO(b"x"), metadata=most)
    with check.assertRaisesRegex(e2b.InvalidArgumentException, "4000 bytes"):
        files.write(f"{top}/m/noted", "y", metadata={"k": "v" * 3972})
    check.assertEqual(files.get_info(f"{top}/m/noted").metadata, most)
    assert files.write(f"{top}/m/noted", "z").metadata is None
    with urlopen(sandbox.download_url(f"{top}/m/noted", use_signature_expiration=60)) as download:
        check.assertEqual(download.read(), b"z")

    data = random.Random(1).randbytes(3_000_000)
    for given, options in (data, {}), (io.BytesIO(data), {}), (data, {"gzip": True}):
        files.write(f"{top}/data", given, **options)
        assert b"".join(files.read(f"{top}/data", format="stream")) == data
        files.remove(f"{top}/data")
    files.rename(top, f"{top}-too/moved")
    files.remove(f"{top}-too")
    assert not files.exists(top) and not files.exists(f"{top}-too")
    check.assertRaises(e2b.FileNotFoundException, files.read, top)


def watches(id):
    sandbox = Sandbox.connect(id)
    files, top = sandbox.files, f"/tmp/{uuid.uuid4()}"

    files.make_dir(f"{top}/deep")
    flat = files.watch_dir(top)
    whole = files.watch_dir(top, recursive=True, include_entry=True, user="root")
    files.write(f"{top}/deep/file", "12345", metadata={"a": "b"})
    events = whole.get_new_events()
    check.assertEqual({(event.type.value, event.name) for event in events},
                      {("create", "deep/file"), ("write", "deep/file")})
    check.assertEqual((events[-1].entry.size, events[-1].entry.metadata), (5, {"a": "b"}))
    check.assertEqual((flat.get_new_events(), whole.get_new_events()), ([], []))
    files.remove(f"{top}/deep")
    check.assertEqual([(event.type.value, event.name, event.entry)
                       for event in flat.get_new_events()], [("remove", "deep", None)])
    flat.stop()
    whole.stop()
    check.assertRaises(e2b.NotFoundException, flat.stop)
    check.assertRaises(e2b.FileNotFoundException, files.watch_dir, f"{top}/nope")

    async def streamed():
        shared, seen = await AsyncSandbox.connect(id), asyncio.Queue()
        watch = await shared.files.watch_dir(top, seen.put_nowait, include_entry=True)
        await shared.files.make_dir(f"{top}/fuse")
        event = await asyncio.wait_for(seen.get(), 60)
        await watch.stop()
        return event.entry.path, event.entry.type

    check.assertEqual(asyncio.run(streamed()), (f"{top}/fuse", FileType.DIR))

    # It has no server, and is root's, so the kernel itself answers the user.
    sandbox.commands.run("modprobe fuse; mount -it fuse 3<>/dev/fuse -o fd=3,"
                         f"rootmode=40000,user_id=0,group_id=0 none {top}/fuse", user="root")
    with check.assertRaisesRegex(e2b.InvalidArgumentException, "network mount"):
        files.watch_dir(f"{top}/fuse")
    with check.assertRaisesRegex(e2b.SandboxException, "Cannot watch"):
        files.watch_dir(f"{top}/fuse", allow_network_mounts=True)
    sandbox.commands.run(f"umount {top}/fuse", user="root")


def metrics(id):
    until(lambda: len(Sandbox.get_metrics(id)) >= 3)
    series = Sandbox.get_metrics(id)
    times = [sample.timestamp for sample in series]
    assert times == sorted(times)
    assert all(0 <= each.cpu_used_pct <= 100 and 0 < each.mem_used and 0 < each.disk_used
               for each in series)
    check.assertEqual(Sandbox.get_metrics(id, start=times[0], end=times[0]), series[:1])
    check.assertEqual(Sandbox.get_metrics(id, end=times[0] - timedelta(seconds=3)), [])


def pause_mode(sandbox):
    """The SDK does not pass it on."""
    with urlopen(Request(f"{os.environ['E2B_API_URL']}/sandboxes/{sandbox.sandbox_id}",
                         headers={"X-API-KEY": os.environ["E2B_API_KEY"]})) as answer:
        return json.load(answer).get("pauseMode")


def pauses(_):
    sandbox = Sandbox.create(timeout=900, **PATIENT, lifecycle={
        "on_timeout": "pause", "auto_resume": True, "paused_retention": 3600})

    def minutes_until(moment):
        return round((moment.timestamp() - time.time()) / 60)

    watch = sandbox.files.watch_dir("")
    sandbox.set_timeout(60)
    assert sandbox.pause(**PATIENT) and not sandbox.pause()
    check.assertEqual(minutes_until(sandbox.get_info().paused_expires_at), 60)
    sandbox.set_paused_retention(7200)
    check.assertEqual(minutes_until(sandbox.get_info().paused_expires_at), 120)

    sandbox.files.write("woken", "")
    info = sandbox.get_info()
    check.assertEqual((info.state, minutes_until(info.end_at), info.paused_expires_at),
                      ("running", 15, None))
    check.assertEqual(watch.get_new_events()[0].name, "woken")
    [copy] = sandbox.fork(**PATIENT)
    check.assertEqual(copy.get_info().lifecycle, info.lifecycle)
    sandbox.kill()

    copy.set_paused_retention(1)
    copy.set_timeout(0)
    until(lambda: copy.sandbox_id not in [each.sandbox_id for each in Sandbox.list().next_items()])

    cold = Sandbox.create(lifecycle={"on_timeout": {"action": "pause", "mode": "filesystem"}},
                          **PATIENT)
    cold.files.write("unsynced", "kept")
    cold.set_timeout(0)
    until(lambda: pause_mode(cold) is not None)
    check.assertEqual((pause_mode(cold), cold.files.read("unsynced")), ("filesystem", "kept"))
    check.assertRaises(e2b.SandboxNotRunningException, cold.commands.run, "true")
    cold.kill()


def volumes(others):
    """`others` is the name of a volume that Croft's own API made."""
    volume = Volume.create("from-python")
    check.assertEqual([each.name for each in Volume.list()], ["from-python"])
    check.assertRaisesRegex(e2b.VolumeException, "409", Volume.create, "from-python")
    check.assertRaisesRegex(e2b.VolumeException, "403", Volume.destroy, others)

    written = volume.write_file("/note", "one", uid=1000, gid=5, mode=0o640)
    check.assertEqual((written.type, written.size, written.gid, written.mode),
                      ("file", 3, 5, 0o640))
    check.assertRaisesRegex(e2b.VolumeException, "409", volume.write_file, "/note", "two")
    check.assertRaises(e2b.VolumePathNotFoundException, volume.make_dir, "/a/b")
    volume.write_file("/note", io.BytesIO(b"two"), force=True)

    sandbox = Sandbox.create(volume_mounts={"/data": volume, "/other": others}, **PATIENT)
    check.assertEqual(sandbox.get_info().volume_mounts, [
        {"name": "from-python", "path": "/data"}, {"name": others, "path": "/other"}])
    check.assertEqual(sandbox.commands.run("cat /data/note; ln -s note /data/link").stdout, "two")
    sandbox.files.write("/data/deep/made", "inside")
    link = volume.get_info("/link")
    check.assertEqual((link.type, link.target), ("symlink", "note"))
    check.assertRaisesRegex(e2b.VolumeException, "400", Volume.destroy, volume.volume_id)
    sandbox.kill()

    async def afterwards():
        shared = await AsyncVolume.connect(volume.volume_id)
        await shared.write_file("/async", b"bytes")
        await shared.remove("/link")
        assert not await shared.exists("/link")
        return (await shared.read_file("/deep/made"),
                sorted(entry.path for entry in await shared.list("/", depth=2)))

    check.assertEqual(asyncio.run(afterwards()),
                      ("inside", ["/async", "/deep", "/deep/made", "/note"]))
    assert Volume.destroy(volume.volume_id)
    check.assertRaises(e2b.VolumeNotFoundException, Volume.connect, volume.volume_id)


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

    assert sandbox.pause(**PATIENT)
    sandbox.connect(on_resume={"action": "reboot", "cpu_count": 1}, **PATIENT)
    check.assertEqual(sandbox.commands.run("cat count; nproc").stdout, "2\n1\n")


CASES = commands, files, watches, metrics, pauses, volumes, lifecycle, sizes
{case.__name__: case for case in CASES}[sys.argv[1]](sys.argv[2])
