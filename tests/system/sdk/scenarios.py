# SPDX-License-Identifier: LGPL-2.1-or-later
"""The Python SDK at work. test_sdk.py runs one function of this, or of its blocking twin."""

import hashlib
import io
import os
import random
import sys
import tarfile
import uuid
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from functools import partial

from support import (
    SANDBOX,
    SEED,
    async_run,
    async_together,
    open_sockets,
    peak_mib,
    raises,
    refusal,
    same,
)

import croft as sdk
from croft._io import async_sleep

client = sdk.AsyncCroft()
unique = f"t{uuid.uuid4().hex[:12]}"


async def gather(outputs):
    return [output async for output in outputs]


async def text_of(outputs):
    return "".join([output.text async for output in outputs])


async def inject(*faults):
    """Sets the relay's next faults, and gives what it has seen since the last."""
    return (await client.request("POST", "/relay", {"faults": faults}))["seen"]


async def commands():
    box = await client.get(SANDBOX)
    same((await box.wait_until_ready()).state, "running")
    result = await box.exec(r"printf 'a\000\377\r\nb'; echo 日本 >&2; exit 137")
    same((result.stdout_bytes, result.stdout, result.stderr, result.exit_code, result.signal),
         (b"a\0\xff\r\nb", "a\0\ufffd\r\nb", "日本\n", 137, None))
    value = "a b\n'\"$(x)\\%h"
    result = await box.exec(["sh", "-c", 'printf %s "$1$V$PWD$USER"; cat', "-", value],
                            env={"V": value}, cwd="/tmp", user="root", stdin=b"\0\xfe")
    same(result.stdout_bytes, f"{value}{value}/tmproot".encode() + b"\0\xfe")
    same((await box.exec("kill -9 $$")).signal, 9)
    with raises(sdk.CommandError, "127") as caught:
        await box.exec(["no-such-command"], check=True)
    same(caught.error.result.exit_code, 127)

    script = r"printf '\360\237'; read -r _; printf '\230\200'; read -r _; cat >&2"
    async with await box.stream(script, stdin=True) as session:
        outputs = []
        async for output in session:
            outputs.append(output)
            if output.end == 2:
                await session.write("\n")
            if output.end == 4:
                await session.write(b"\n\xff")
                await session.close_stdin()
        same([(each.stream, each.text, each.end) for each in outputs],
             [("stdout", "", 2), ("stdout", "😀", 4), ("stderr", "\ufffd", 5)])
        same((await session.wait()).exit_code, 0)
    script = "read -r _; echo $(stty size); exec sleep 99"
    async with await box.stream(script, terminal=(9, 9)) as session:
        await session.resize(31, 97)
        await session.write("\n")
        seen = ""
        async for output in session:
            if "31 97" in (seen := seen + output.text):
                await session.kill("INT")
        same((await session.wait()).signal, 2)
    async with await box.stream(["no-such-command"]) as session:
        same((await session.wait()).exit_code, 127)
    async with await box.stream("yes") as session:
        assert session.pid > 0
    await box.exec(f"while kill -0 {session.pid}; do sleep 0.1; done", timeout_seconds=60,
                   check=True)

    process = await box.spawn("printf 日本; echo err >&2; exec sleep 99")
    async with aclosing(process.output()) as outputs:
        async for output in outputs:
            if output.end == 10:
                break
    assert process.pid in [each.pid for each in await box.processes() if each.running]
    await process.kill("KILL")
    same((await process.wait()).signal, 9)
    same(len((await text_of(box.process(process.pid).output())).encode()), 10)
    same(await gather(process.output(10)), [])

    with raises(sdk.NotFoundError) as caught:
        await client.get("no/such?sandbox")
    assert caught.error.request_id and caught.error.status == 404
    with raises(sdk.InvalidRequestError):
        await box.stream([])


async def inputs():
    """Through the relay."""
    box = await client.get(SANDBOX)
    data = random.Random(SEED).randbytes(300_000)
    for given in data, b"":
        same(await text_of((await box.spawn(["md5sum"], stdin=given)).output()),
             f"{hashlib.md5(given).hexdigest()}  -\n")
    same((await (await box.spawn("exit 3", stdin=data)).wait()).exit_code, 3)
    with raises(sdk.InvalidRequestError, "twice"):
        await box.spawn(["cat"], stdin="a", idempotency_key=unique)

    process = await box.spawn(["cat"], stdin=True)
    await process.write("日本")
    await inject({"answer": 0})
    with raises(sdk.ConnectionLostError):
        await process.write(b" once")
    await box.process(process.pid).write([b" a", b"nd"])
    await process.close_stdin()
    same(await text_of(process.output()), "日本 once and")
    with raises(sdk.CroftError):
        await process.write("late")

    process = await box.spawn("stty size; read -r _; stty size", terminal=(9, 8))
    async with aclosing(process.output()) as outputs:
        first = await anext(outputs)
    await process.resize(31, 97)
    await process.write("\n")
    same((first.text + await text_of(process.output(first.end))).split(), ["9", "8", "31", "97"])

    await inject({}, {"upload": 100_000})
    with raises(sdk.ConnectionLostError):
        await box.spawn(["md5sum"], stdin=data)
    same((await box.process((await box.processes())[-1].pid).wait()).signal, 9)


async def sharing():
    """One client, one sandbox and one session, used by several threads or tasks."""
    box = await client.get(SANDBOX)
    results = await async_together(*(partial(box.exec, ["echo", str(n)]) for n in range(6)))
    same([result.stdout for result in results], [f"{n}\n" for n in range(6)])

    data = random.Random(SEED).randbytes(3_000_000)
    async with await box.stream(["cat"], stdin=True) as session:
        async def feed():
            await session.write(data)
            await session.close_stdin()
        outputs, _ = await async_together(partial(gather, session), feed)
    same(b"".join(output.data for output in outputs), data)

    async with await box.stream(["sleep", "99"]) as session:
        async def close():
            await async_sleep(0.05)
            session.close()
        with raises(sdk.ConnectionLostError):
            await async_together(session.wait, close)


async def reuse():
    """The edge keeps a client's connection, although the gateway behind it closes its own."""
    before = set(open_sockets())
    box = await client.get(SANDBOX)
    [connection] = set(open_sockets()) - before
    await box.exec("true", check=True)
    await box.files.write(unique, "text")
    same(await box.files.read_text(unique), "text")
    await box.files.remove(unique)
    with raises(sdk.NotFoundError):
        await box.files.stat(unique)
    same(set(open_sockets()) - before, {connection})


async def files():
    files = (await client.get(SANDBOX)).files
    for name in "日本 😀", "a+b%2F#?&=", "x:y", "-rf", "new\nline", b"\xff\xfe":
        path = os.fsencode(f"{unique}/") + os.fsencode(name)
        await files.write(path, path)
        same(await files.read_bytes(os.fsdecode(path)), path)
    script = f"{unique}/new/run"
    await files.write(script, "old", mode=0o755)
    await files.write(script, "\ufeff日本\r\n")
    same(await files.read_text(script), "\ufeff日本\r\n")
    same((await files.stat(script)).mode, 0o755)

    data = random.Random(SEED).randbytes(700_000)
    await files.write(f"{unique}/big", io.BytesIO(data))
    same(b"".join(await gather(files.read_stream(f"{unique}/big"))), data)
    await files.write(f"{unique}/empty", iter([b"", b""]))
    same(await files.read_bytes(f"{unique}/empty"), b"")

    def failing():
        yield b"half"
        raise OSError("the source broke")
    with raises(OSError, "the source broke"):
        await files.write(script, failing())
    with raises(sdk.ForbiddenError):
        await files.write("/etc/not-mine", (data for _ in range(10)))

    await files.write_archive(f"{unique}/copy", files.read_archive(f"{unique}/new"))
    tar = b"".join(await gather(files.read_archive(f"{unique}/copy")))
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        same([archive.extractfile(each).read() for each in archive if each.isfile()],
             ["\ufeff日本\r\n".encode()])
    await files.mkdir(f"{unique}/made")
    await files.move(script, f"{unique}/made/moved")
    same([(each.name, each.mode) for each in await files.list(f"{unique}/made")],
         [("moved", 0o755)])
    await files.remove(unique, recursive=True)
    with raises(sdk.NotFoundError):
        await files.read_text(script)


async def volumes():
    volume = await client.volumes.create(unique, size="64M")
    same((await volume.resize(128 << 20)).size, 128 << 20)
    with raises(sdk.NameTakenError):
        await client.volumes.create(unique)
    await volume.files.write("a/日本", [b"\0", b"\xff"], mode=0o644)
    await volume.files.write_archive("b", volume.files.read_archive("a"))
    await volume.files.mkdir("c")
    await volume.files.move("b/日本", "c/moved")
    await volume.files.remove("b")
    [listed] = [each for each in await client.volumes.list() if each.id == volume.id]
    same(sorted(each.name for each in await listed.files.list()), ["a", "c"])
    same((await volume.files.stat("c/moved")).mode, 0o644)

    async with await client.create(volumes=[f"{unique}:/data:ro"]) as reader:
        same(await reader.files.read_bytes("/data/c/moved"), b"\0\xff")
        assert "Read-only" in (await reader.exec("touch /data/new", user="root")).stderr
        [mount] = (await reader.refresh()).volumes
        same((mount.name, mount.path, mount.read_only), (unique, "/data", True))
        same([each.id for each in (await client.volumes.get(unique)).info.sandboxes], [reader.id])
        with raises(sdk.WrongStateError):
            await volume.delete()
        same((await reader.detach(unique)).volumes, [])
        await reader.attach(volume.id, "/out")
        await reader.exec("echo made >/out/new", check=True)
    same(await volume.files.read_text("new"), "made\n")
    await client.volumes.delete(unique)
    with raises(sdk.NotFoundError):
        await volume.refresh()


async def lifecycle():
    labels, began = {"run": f"{unique},a=\\"}, datetime.now(UTC) - timedelta(minutes=1)
    async with await client.create(unique, labels=labels, env={"A": "1"}) as box:
        with raises(sdk.NameTakenError):
            await client.create(unique)
        same([each.id for each in await client.list(labels=labels, state="running")], [box.id])
        for found in (await client.get(unique), *await client.list(labels=labels)):
            async with found:
                pass
        assert (await box.update(ttl_seconds=999)).expires_at > began
        same((await box.set_networks(("lab",))).networks, (await box.networks()).networks)
        await box.set_egress(["public.test"])
        same((await box.egress()).allow, ["public.test"])
        port = await box.host(8000)
        assert port.token in port.url and not port.public
        same(await box.ports(), [port])
        await box.unhost(8000)
        same(await box.ports(), [])
        assert (await box.metrics()).memory == box.info.memory
        assert (await client.limits()).running.used >= 1

        with raises(sdk.WaitTimeoutError, "port 8000"):
            await box.wait_until_ready(port=8000, timeout_seconds=0)
        process = await box.spawn("echo $A; exec sleep 999")
        while not (await process.status()).output_bytes:
            await async_sleep(0.05)
        snapshot = await box.snapshot(unique, labels=labels)
        same([each.id for each in await client.snapshots.list(labels=labels)], [snapshot.id])
        await client.snapshots.delete((await client.snapshots.get(unique)).id)
        same((await box.stop()).state, "stopped")
        with raises(sdk.WrongStateError, "resume"):
            await box.wait_until_ready()
        same((await box.resume()).memory_restored, True)
        with raises(ZeroDivisionError):
            async with await box.fork() as copy:
                await copy.process(process.pid).kill()
                same(await text_of(copy.process(process.pid).output()), "1\n")
                raise ZeroDivisionError
        with raises(sdk.NotFoundError):
            await copy.refresh()
        same((await process.status()).running, True)
        same((await box.suspend()).state, "suspended")
    same(await client.list(labels=labels), [])

    usage = await client.usage(since=began, by="label", label="run", labels=labels)
    same([row.key for row in usage.usage], [labels["run"]])
    assert usage.total.seconds > 0
    events = await client.events(sandbox=box.id)
    same((events[0].type, events[-1].type), ("sandbox.created", "sandbox.deleted"))


async def faults():
    box = await client.get(SANDBOX)
    await inject({"drop": True}, {"leave": 0.2}, {"answer": 0}, {"answer": 250})
    result = await box.exec(f"echo ran >>{unique}; sleep 0.5; cat {unique}")
    seen = await inject({"answer": 0})
    same((result.stdout, len(seen), len({each["key"] for each in seen})), ("ran\n", 5, 1))
    await (await box.spawn(f"echo again >>{unique}")).wait()
    same(await box.files.read_text(unique), "ran\nagain\n")

    # Each cut comes later than the largest event is long.
    cuts = random.Random(SEED)
    process = await box.spawn("yes 日本😀 | head -n 200000")
    await inject(*({"answer": cuts.randrange(360_000, 400_000)} for _ in range(9)))
    same(await text_of(process.output()), "日本😀\n" * 200_000)
    assert len(await inject()) > 7, "progress must earn more retries"

    await inject({"upload": 100_000})
    with raises(sdk.ConnectionLostError):
        await box.files.write(unique, io.BytesIO(bytes(2_000_000)))
    same(len(await inject({"answer": 0}, {"answer": 5})), 1)
    same(await box.files.read_text(unique), "ran\nagain\n")
    await inject({"upload": 100_000}, {}, {"answer": 50_000})
    await box.files.write(unique, bytes(500_000))
    with raises(sdk.ConnectionLostError):
        await gather(box.files.read_stream(unique))
    await inject({"answer": 0})
    await box.files.remove(unique)

    await inject({"answer": 2000})
    with raises(sdk.ConnectionLostError):
        await (await box.stream("yes")).wait()
    same(len(await inject()), 1)


async def redeploy():
    """An orchestrator loses answers, and then all its memory."""
    async def deploy(labels):
        croft = sdk.AsyncCroft()
        box = await croft.create(labels=labels, idempotency_key=f"{unique}/box")
        job = await box.spawn("echo one; until [ -e go ]; do sleep 0.1; done; echo two",
                              idempotency_key=f"{unique}/job")
        return box, job

    await inject({"leave": 0.05}, {"answer": 0})
    box, job = await deploy({"run": unique, "z": "1"})
    async with aclosing(job.output()) as outputs:
        first = await anext(outputs)
    again, same_job = await deploy({"z": "1", "run": unique})
    same((again.id, same_job.pid), (box.id, job.pid))
    with raises(sdk.IdempotencyConflictError):
        await deploy({"run": "other"})

    [found] = await client.list(labels={"run": unique})
    [running] = await found.processes()
    await found.files.write("go", "")
    same(first.text + await text_of(found.process(running.pid).output(first.end)), "one\ntwo\n")
    await inject({"answer": 0})
    await found.delete()

    events = await client.events(sandbox=box.id)
    await inject({"answer": 600}, {"drop": True}, {"answer": 600})
    followed = []
    async with aclosing(client.follow_events(after=0, sandbox=box.id)) as live:
        async for event in live:
            followed.append(event)
            if event.type == "sandbox.deleted":
                break
    same(followed, events)
    assert len(await inject()) > 2


async def refusals():
    """The relay answers in the host's place."""
    box = await client.get(SANDBOX)
    await inject(refusal(429, "rate_limited", True, Retry_After=1),
                 {"status": 503, "body": "<html>"})
    await box.exec("true")
    first, second, _ = await inject()
    assert second["time"] - first["time"] >= 1 and first["key"] == second["key"]

    for fault, call, kind in [
        (refusal(429, "rate_limited", True, Retry_After=9999), client.create, sdk.RateLimitedError),
        (refusal(429, "limit_reached"), client.create, sdk.LimitReachedError),
        (refusal(402, "budget_exhausted"), client.create, sdk.BudgetExhaustedError),
        (refusal(418, "from_the_future"), client.create, sdk.CroftError),
        (refusal(502, "interrupted"), partial(box.exec, "true"), sdk.CutOffError),
        ({"drop": True}, box.reboot, sdk.ConnectionLostError),
        ({"status": 504}, box.process(1).kill, sdk.ConnectionLostError),
        ({"status": 200, "body": "<html>"}, client.limits, sdk.ProtocolError),
        ({"status": 302, "headers": {"Location": "/"}}, client.limits, sdk.ProtocolError),
    ]:
        await inject(fault)
        with raises(kind):
            await call()
        same(len(await inject()), 1)

    busy = refusal(503, "no_ready_machine", True)
    await inject(busy, busy, {"drop": True}, busy)
    with raises(sdk.UnavailableError) as caught:
        await sdk.AsyncCroft(retries=1).create()
    same((caught.error.code, caught.error.request_id), ("no_ready_machine", "r1"))
    with raises(sdk.ConnectionLostError):
        await sdk.AsyncCroft(retries=1).create()

    await inject({"status": 200, "body": {"sandboxes": [box.info.raw], "next": "a&b"}},
                 {"status": 200, "body": {"sandboxes": [box.info.raw]}})
    same(len(await client.list()), 2)
    gap = {"status": 200, "body": 'id: 9\nevent: stdout\ndata: {"offset":8,"data":"eA=="}\n\n'}
    seen = await inject(gap, gap, refusal(404, "not_found"))
    assert seen[1]["line"].endswith("cursor=a%26b")
    with raises(sdk.OutputLostError) as caught:
        await gather(box.process(1).output())
    same(caught.error.offset, 8)
    with raises(sdk.CutOffError):
        await gather(box.process(1).output(skip_lost=True))
    assert "offset=9" in (await inject())[2]["line"]

    for call in (partial(client.snapshots.delete, ".."), partial(client.get, ""),
                 partial(box.exec, "true", idempotency_key="a\r\nb: c"),
                 partial(box.exec, "true", timeout_seconds=float("nan"))):
        with raises(sdk.InvalidRequestError):
            await call()
    same(await inject(), [])
    for url in "localhost:7470", "ftp://localhost", "http://a:b@localhost", "http://localhost:x":
        with raises(sdk.InvalidRequestError, "URL"):
            sdk.AsyncCroft(url)
    with raises(sdk.InvalidRequestError, "https"):
        sdk.AsyncCroft("http://public.test")
    with raises(sdk.UnreachableError, "croft.target"):
        await sdk.AsyncCroft(socket_path=f"/tmp/{unique}").list()


async def keys():
    url, token = os.environ["CROFT_API_URL"], os.environ["CROFT_TOKEN"]
    same((await sdk.AsyncCroft(f"{url}/api/v1/", f"\ufeff{token}\r\n").get(SANDBOX)).id, SANDBOX)
    with raises(sdk.UnreachableError, "ca_file"):
        await sdk.AsyncCroft(ca_file="/etc/ssl/certs/ISRG_Root_X1.pem").list()
    await sdk.AsyncCroft(ca_file="").limits()
    made = await client.request("POST", "/keys", {"scopes": ["exec"]})
    narrow = sdk.AsyncCroft(token=made["key"])
    with raises(sdk.ForbiddenError):
        await narrow.create()
    async with await (await narrow.get(SANDBOX)).stream("sleep 99") as session:
        await client.request("DELETE", f"/keys/{made['id']}")
        with raises(sdk.CroftError):
            await session.wait()
    with raises(sdk.UnauthorizedError):
        await narrow.list()


async def large():
    box = await client.get(SANDBOX)
    sizes = {"stdout": 0, "stderr": 0}
    async with await box.stream("head -c 9000000 /dev/zero >&2; head -c 1G /dev/zero") as session:
        await async_sleep(5)
        same((await box.exec("echo alive")).stdout, "alive\n")
        async for output in session:
            sizes[output.stream] += len(output.data)
    same(sizes, {"stdout": 1 << 30, "stderr": 9_000_000})

    block, digest = random.Random(SEED).randbytes(1 << 20), hashlib.md5()
    await box.files.write(unique, (block for _ in range(200)))
    async for chunk in box.files.read_stream(unique):
        digest.update(chunk)
    await box.files.remove(unique)
    assert peak_mib() < 100, peak_mib()
    same(digest.digest(), hashlib.md5(block * 200).digest())

    result = await box.exec('echo early; trap "" TERM; setsid sleep 301 & sleep 302 | cat',
                            timeout_seconds=2)
    same((result.exit_code, result.timed_out, result.stdout), (124, True, "early\n"))
    same((await box.exec("(while echo tick; do sleep 1; done) & echo started")).exit_code, 0)
    same((await box.exec("head -c 11M /dev/zero")).truncated, True)
    await box.spawn("exec python3 -m http.server 8123 --bind 127.0.0.1", timeout_seconds=60)
    await box.wait_until_ready(port=8123)


async def reboot():
    async with await client.create() as box:
        await box.snapshot(unique, memory=True)
        session, process = await box.stream("sleep 100"), await box.spawn("sleep 100")
        await box.files.write("later", "")

        async def never_zero(call):
            try:
                assert (await call()).exit_code != 0
            except sdk.CroftError as error:
                assert isinstance(error, sdk.CutOffError), repr(error)

        async def restart():
            await async_sleep(2)
            await box.reboot()
        await async_together(partial(never_zero, session.wait), partial(never_zero, process.wait),
                             partial(never_zero, partial(box.exec, "sleep 100")), restart)
        archive = client.snapshots.export_archive(unique)
        imported = await client.snapshots.import_archive(archive, f"{unique}-2")
        await box.rollback(imported.name)
        with raises(sdk.NotFoundError):
            await box.files.stat("later")


async def exhaustion():
    box = await client.get(SANDBOX)
    await box.exec("mkdir -p /mnt/small && mount -t tmpfs -o size=1M,mode=777 none /mnt/small",
                   user="root", check=True)
    await box.files.write("/mnt/small/file", "old")
    for data in b"x" * 50_000_000, [b"x" * 1_000_000] * 50:
        with raises(sdk.DiskFullError):
            await box.files.write("/mnt/small/file", data)
    same(await box.files.read_text("/mnt/small/file"), "old")
    result = await box.exec(["dd", "if=/dev/zero", "of=/dev/null", "bs=950M", "count=1"])
    same((result.exit_code, result.out_of_memory), (137, True))


async def outage():
    """The test kills the gateway when both commands wait."""
    box = await client.get(SANDBOX)
    script = "echo ran | tee -a outage/runs; until [ -e outage/go ]; do sleep 0.2; done; echo end"
    process = await box.spawn(script)
    followed, result = await async_together(partial(text_of, process.output()),
                                            partial(box.exec, script))
    same((followed, result.stdout), ("ran\nend\n", "ran\nend\n"))


async_run(globals()[sys.argv[1]])
