# SPDX-License-Identifier: LGPL-2.1-or-later
"""Volumes in sandboxes. Their files without a sandbox are in test_volume_files.py."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BusError, main_pid, run, systemctl, wait_for
from harness.leftovers import assert_nothing_is_left_over

VOLUMES = Path("/var/lib/croft/volumes")
# Appends 0, 1, 2 and so on through one open file, and makes and renames a folder for each.
COUNTER = r"""
import itertools, os, sys
log = os.open(f"/data/{sys.argv[1]}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
for number in itertools.count():
    os.write(log, b"%d\n" % number)
    os.mkdir(f"/data/{sys.argv[1]}-new")
    os.rename(f"/data/{sys.argv[1]}-new", f"/data/{sys.argv[1]}-old")
    os.rmdir(f"/data/{sys.argv[1]}-old")
"""


@pytest.fixture
def volume(alice):
    return alice.call("CreateVolume", name="data", size="200M")


def put(user, path, body, name="data"):
    user.rest("PUT", f"/volumes/{name}/files?path={path}", body=body, expect=200)


def get(user, path, name="data"):
    return user.rest("GET", f"/volumes/{name}/files?path={path}").body


def refusal(call, *arguments, **options):
    with pytest.raises(BusError) as caught:
        call(*arguments, **options)
    return f"{caught.value.name.rpartition('.')[2]}: {caught.value.message}"


def start(sandbox, script, *arguments):
    return sandbox.exec("python3", "-c", script, *arguments, flags=["--detach"])


def test_it_is_a_filesystem(alice, volume):
    sandbox = alice.croft("new", "--volume", "data:/mnt/my data,too/").json
    assert sandbox["volumes"] == [{"name": "data", "path": "/mnt/my data,too", "readOnly": False}]
    sandbox = alice.sandbox(sandbox["id"])
    checks = (Path(__file__).parent / "clients/volume_filesystem.py").read_bytes()
    assert sandbox.exec("python3", "-", "/mnt/my data,too", input=checks).text == "ok"

    # Croft's own calls on a sandbox's files work there too.
    large = os.urandom(6 << 20)
    sandbox.rest("PUT", "/files?path=/mnt/my%20data,too/new/large", body=large, expect=200)
    assert get(alice, "new/large") == large
    assert sandbox.rest("GET", "/files?path=/mnt/my%20data,too/new/large").body == large

    sandbox.sh("rm -r /mnt/my*/*")
    wait_for(lambda: alice.call("GetVolume", "data")["used"] == 0, "its space to be free")
    assert not list((VOLUMES / volume["id"] / "files").iterdir())


def test_several_write_at_once_and_see_each_other(alice, volume):
    one, other = (alice.new(volumes=["data:/data"]) for _ in range(2))
    script = "for n in $(seq 100); do echo $(hostname) $n >>/data/log; mkdir /data/d$n && " \
             "echo $n; done 2>/dev/null; true"
    with ThreadPoolExecutor() as pool:
        won = [line for made in pool.map(lambda each: each.sh(script), (one, other))
               for line in made.split()]
    assert sorted(map(int, won)) == list(range(1, 101))
    assert sorted(get(alice, "log").decode().splitlines()) == sorted(
        f"{each.name} {number}" for each in (one, other) for number in range(1, 101))

    # An open sees what was closed before it: in place, replaced, or through the API.
    for number, change in enumerate(["printf %s >/data/f", "printf %s >/data/t; mv /data/t /data/f",
                                     "printf %s 1<>/data/f", None] * 2):
        text = str(number) * (3 + number % 5) if change != "printf %s 1<>/data/f" else \
            "x" * len(get(alice, "f"))
        one.sh(change % text) if change else put(alice, "f", text.encode())
        assert other.sh("cat /data/f; cat /data/f") == text * 2


def test_locks_hold_across_sandboxes(alice, volume, journal):
    one, other = (alice.new(volumes=["data:/data"]) for _ in range(2))
    script = """import fcntl, os, sqlite3
database = sqlite3.connect("/data/db", timeout=120, isolation_level=None)
counter = os.open("/data/counter", os.O_RDWR | os.O_CREAT)
for _ in range(25):
    fcntl.flock(counter, fcntl.LOCK_EX)
    os.pwrite(counter, b"%03d" % (int(os.pread(counter, 3, 0) or 0) + 1), 0)
    fcntl.flock(counter, fcntl.LOCK_UN)
    database.executescript("BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS t (n); "
                           "INSERT INTO t SELECT count(*) FROM t; COMMIT")
print(database.execute("SELECT count(DISTINCT n) FROM t").fetchone()[0])"""
    with ThreadPoolExecutor() as pool:
        assert max(pool.map(lambda each: int(each.exec("python3", "-c", script).text),
                            (one, other))) == 50
    assert get(alice, "counter") == b"050"

    one.exec("flock /data/lock sh -c 'touch /tmp/held; sleep 1h'", flags=["--detach"])
    one.sh("until [ -e /tmp/held ]; do sleep 0.1; done")
    other.sh("! flock -w 0.3 /data/lock true")
    one.call("Stop")
    # Longer than a stream that has merely ended keeps them.
    other.sh("! flock -w 6 /data/lock true")
    journal.kill(f"croft-volume@{volume['id']}.service")
    other.sh("! flock -n /data/lock true")
    one.call("Resume")
    one.sh("! flock -n /data/lock true")
    other.sh("! flock -n /data/lock true")
    one.sh("pkill -x sleep")
    other.sh("flock /data/lock true")


def test_a_stopped_sandbox_loses_its_locks_with_its_memory_or_the_volume(alice, volume):
    other = alice.new(volumes=["data:/data"])
    for command in (["stop", "--cold"], ["volume", "detach", "data"], ["rm"]):
        one = alice.new(volumes=["data:/data"])
        one.exec("flock /data/lock sh -c 'touch /tmp/held; sleep 1h'", flags=["--detach"])
        one.sh("until [ -e /tmp/held ]; do sleep 0.1; done")
        one.call("Stop")
        other.sh("! flock -n /data/lock true")
        alice.croft(*command, one.id)
        other.sh("flock -w 30 /data/lock true")
    assert not list((VOLUMES / volume["id"]).glob("*.saved"))


def test_the_host_holds_root_to_read_only_and_readers_cannot_signal(alice, volume):
    put(alice, "set/file", b"original")
    one, other = (alice.new(volumes=["data:/data:ro"], isolated=True) for _ in range(2))
    look = "stat -c '%n %i %s %X %Y %Z %h %a' /data /data/set /data/set/file; stat -f /data"
    before = other.sh(look)

    # With the newer system calls, mount repeats FUSE's own options, which cannot be changed.
    one.sh("LIBMOUNT_FORCE_MOUNT2=always mount -o remount,rw,strictatime -i /data && "
           "grep -q '/data .* rw,' /proc/mounts",
           user="root")
    for change in ("echo x >set/file", "echo x >>set/file", "touch new", "touch set/file",
                   "touch -a set/file", "rm set/file", "mv set other", "mkdir new", "ln -s a b",
                   "ln set/file b", "chmod 777 set/file", "chown 0 set", "truncate -s 0 set/file",
                   "mkfifo fifo"):
        assert "Read-only" in one.sh(f"cd /data; ! ({change}) 2>&1", user="root"), change

    start(one, "import fcntl, time; f = open('/data/set/file'); f.read(); fcntl.flock(f, 2); "
               "fcntl.lockf(f, 1); open('/tmp/locked', 'w'); time.sleep(600)")
    one.sh("until [ -e /tmp/locked ]; do sleep 0.1; done; ! flock -n /data/set/file true")
    other.sh("flock -n /data/set/file true")
    assert other.sh(f"sync; echo 3 >/proc/sys/vm/drop_caches; {look}", user="root") == before
    assert get(alice, "set/file") == b"original"


def test_a_writer_loses_and_repeats_nothing(alice, volume, journal):
    sandbox = alice.new(volumes=["data:/data"])
    start(sandbox, COUNTER, "log")
    start(sandbox, "import os, time; f = open('/data/gone', 'w+'); os.unlink(f.name); "
                   "f.write('kept'); f.flush(); open('/tmp/ready', 'w')\n"
                   "while not os.path.exists('/tmp/now'): time.sleep(0.2)\n"
                   "os.posix_fadvise(f.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)\n"
                   "f.seek(0); open('/data/seen', 'w').write(f.read())")
    sandbox.sh("until [ -e /tmp/ready -a -s /data/log ]; do sleep 0.1; done")
    server = f"croft-volume@{volume['id']}.service"

    def stop_and_resume():
        sandbox.call("Stop")
        systemctl("stop", server)
        assert sandbox.call("Resume")["memoryRestored"]

    for fault in (stop_and_resume,
                  lambda: journal.kill(server),
                  lambda: journal.kill(f"croft-link@{sandbox.describe()['machine']}.service"),
                  lambda: journal.kill("croft-machined.service"),
                  lambda: (sandbox.call("Suspend"), journal.kill(server), sandbox.call("Resume")),
                  lambda: sandbox.call("Snapshot", name="busy", memory=True)):
        fault()
        lines = get(alice, "log").count(b"\n")
        wait_for(lambda: get(alice, "log").count(b"\n") > lines + 3, "the writer to go on")
    numbers = [int(line) for line in get(alice, "log").split()]
    assert numbers == list(range(len(numbers)))

    sandbox.sh("touch /tmp/now")
    wait_for(lambda: get(alice, "seen") == b"kept", "the deleted file to be read")


def test_forks_share_it_and_snapshots_leave_it_out(alice, volume):
    alice.call("CreateVolume", name="other")
    large = os.urandom(24 << 20)
    put(alice, "large", large)
    put(alice, "note", b"other", "other")
    source = alice.new(volumes=["data:/data"])
    # A copy holds the guest's own disk open while it waits for the volume.
    source.exec("while echo 1 >/proc/sys/vm/drop_caches && cp /data/large /copy; do :; done; "
                "touch /failed", flags=["--detach", "--user", "root"])
    source.sh("until [ -s /copy ]; do sleep 0.1; done")
    source.call("Snapshot", name="before", memory=True)
    [copy] = source.fork()
    assert copy.describe()["volumes"] == source.describe()["volumes"]
    assert copy.sh("echo fork >/data/note; md5sum </data/large; ! ls /failed 2>/dev/null") == \
        f"{hashlib.md5(large).hexdigest()}  -"
    copy.delete()

    source.call("Rollback", snapshot="before")
    assert source.sh("cat /data/note; ! ls /failed 2>/dev/null") == "fork"
    source.delete()

    bare = alice.new(fromSnapshot="before")
    assert bare.describe()["volumes"] == []
    bare.sh("while grep -q fuse.croft /proc/mounts; do sleep 0.1; done; [ ! -e /data/note ]")
    bare.delete()
    assert alice.new(fromSnapshot="before", volumes=["other:/data/in"]).sh(
        "cat /data/in/note; ls /data") == "otherin"


def test_attach_detach_and_delete(alice, bob, volume, sandbox):
    alice.croft("volume", "attach", "data", sandbox.id, "/data")
    alice.croft("volume", "attach", "data", sandbox.id, "/data/")
    assert alice.croft("volume", "show", "data").json["sandboxes"] == [
        {"id": sandbox.id, "name": sandbox.name, "path": "/data", "readOnly": False}]
    assert alice.croft("volume", "rm", "-y", "data", check=False).error["code"] == "wrong_state"

    start(sandbox, COUNTER, "log")
    wait_for(lambda: get(alice, "log").startswith(b"0\n"), "the writer")
    assert alice.croft("volume", "detach", "data", sandbox.id).json["volumes"] == []
    written = get(alice, "log")
    assert sandbox.sh("while pgrep -f 'import iter[t]ools' >/dev/null; do sleep 0.1; done; "
                      "ls /data; grep -c fuse.croft /proc/mounts || true") == "0"
    assert get(alice, "log") == written

    sandbox.sh("touch /file", user="root")
    assert "Not a directory" in refusal(sandbox.call, "AttachVolume", name="data", path="/file/in")
    assert sandbox.describe()["volumes"] == [] and "lacksVolumes" not in sandbox.describe()

    sandbox.call("Stop")
    alice.croft("volume", "attach", "data", sandbox.id, "/srv", "--read-only")
    assert sandbox.state == "stopped"
    assert "WrongState" in refusal(alice.call, "DeleteVolume", "data")
    sandbox.call("Resume")
    assert sandbox.sh("head -1 /srv/log; ! touch /srv/x 2>/dev/null") == "0"

    sandbox.delete()
    assert get(alice, "log") == written
    alice.croft("volume", "rm", "-y", "data")
    assert "data" not in [each["name"] for each in alice.croft("volume", "list").json["volumes"]]
    assert not (VOLUMES / volume["id"]).exists()
    assert_nothing_is_left_over()


def test_what_cannot_be_attached_is_refused_and_leaves_no_sandbox(alice, bob, volume):
    alice.call("CreateVolume", name="other")
    before = alice.call("ListSandboxes")
    for volumes, cause in [
            (["data"], "is not NAME:/PATH"), (["data:/a:rx"], "is not NAME:/PATH"),
            (["./data:/a"], "names a folder"), (["missing:/a"], "NotFound"),
            (["data:a"], "absolute path"), (["data:/a/../etc"], "absolute path"),
            (["data:/a\nb"], "control character"), (["data://etc/./x"], "the system needs"),
            (["data:/"], "the system needs"), (["data:/a", "data:/b"], "only once"),
            (["data:/a", "other:/a/b"], "neither in nor above"),
            (["data:/usr/bin/env/in"], "Not a directory")]:
        assert cause in refusal(alice.new, volumes=volumes), volumes
    assert "NotFound" in refusal(bob.new, volumes=[f"{volume['id']}:/data"])
    assert alice.call("ListSandboxes") == before


def test_a_full_one_gives_disk_full_until_it_has_room(alice):
    alice.croft("volume", "create", "data", "--size", "2M")
    sandbox = alice.new(volumes=["data:/data"])
    assert "No space left" in sandbox.sh("! head -c 3M /dev/zero 2>&1 >/data/filler")
    assert "No space left" in sandbox.sh("! truncate -s 1G /data/filler 2>&1")
    assert sandbox.rest("PUT", "/files?path=/data/more", body=bytes(1 << 20)).json["code"] == \
        "disk_full"
    assert alice.croft("volume", "resize", "data", "1M", check=False).error["code"] == \
        "invalid_request"
    assert alice.croft("volume", "resize", "data", "8M").json["size"] == 8 << 20
    sandbox.sh("head -c 3M /dev/zero >/data/more")
    assert sandbox.sh("df --output=size /data | tail -1") == "8192"


def test_its_server_sees_nothing_else(alice, volume):
    put(alice, "file", b"")
    root = Path(f"/proc/{main_pid('croft-volume@' + volume['id'])}/root")
    assert (root / "volume/volume.db").exists()
    assert not any((root / path).exists() for path in (
        "var/lib/croft", "run/croft/guest.sock", "proc/1", "etc/passwd"))
    assert run("ps", "-o", "user:20=", "-p", root.parent.name).text == "croft-volume"


def test_a_sandbox_resumes_with_its_memory_although_a_volume_is_damaged(alice, volume, journal):
    journal.expect("The volume cannot be opened")
    sandbox = alice.new(volumes=["data:/data"])
    sandbox.sh("echo kept >/data/note; echo alive >/dev/shm/note")
    sandbox.call("Stop")
    systemctl("stop", f"croft-volume@{volume['id']}.service")
    for file in (VOLUMES / volume["id"]).glob("volume.db*"):
        file.unlink()

    assert sandbox.call("Resume")["lacksVolumes"]
    assert sandbox.sh("cat /dev/shm/note") == "alive"
    assert "volume.db is missing" in refusal(alice.call, "GetVolume", "data")
    assert [file.read_text() for file in (VOLUMES / volume["id"] / "files").iterdir()] == ["kept\n"]
    systemctl("stop", f"croft-volume@{volume['id']}.service")
    shutil.rmtree(VOLUMES / volume["id"])
    assert "files are missing" in refusal(alice.call, "GetVolume", "data")


@pytest.mark.slow
def test_it_is_there_for_services_from_a_boot_to_a_shutdown(alice, volume):
    sandbox = alice.new(volumes=["data:/data"])
    sandbox.sh(r"""cat >/etc/systemd/system/keeper.service <<'END'
[Service]
ExecStart=sh -c 'exec >>/data/log; echo up; trap "sleep 1; echo down; exit" TERM; sleep 999 & wait'
KillMode=mixed
[Install]
WantedBy=multi-user.target
END
systemctl enable --now keeper; until [ -s /data/log ]; do sleep 0.1; done""", user="root")
    sandbox.call("Reboot")
    wait_for(lambda: get(alice, "log") == b"up\ndown\nup\n", "the service to start again")

    [stricter] = sandbox.fork(isolated=True, diskOnly=True)
    assert stricter.describe()["volumes"] == [{"name": "data", "path": "/data", "readOnly": True}]
    assert stricter.sh("head -1 /data/log") == "up"
