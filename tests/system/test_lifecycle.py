# SPDX-License-Identifier: LGPL-2.1-or-later
"""One sandbox through its states: suspend, stop, resume, reboot, resize, and what time does."""

import json
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from harness import LIBVIRT_DAEMON, BusError, domains, kept_down, run, systemctl, wait_for
from harness.guest import boot_id, identity, start_witness, witness
from harness.host import drop_in, item_folder, memory_folder

GIB = 1024 ** 3


def outcome(description):
    return description["memoryRestored"], description.get("resumeReason")


def test_a_suspended_guest_stands_still_until_it_is_used(sandbox):
    before = start_witness(sandbox)
    uptime = float(sandbox.sh("cut -d ' ' -f 1 /proc/uptime"))
    started = time.monotonic()
    assert sandbox.call("Suspend")["state"] == "suspended"
    domain = f"croft-{sandbox.describe()['machine']}"
    assert run("virsh", "--connect=qemu:///system", "domstate", domain).text == "paused"

    for verb in ("show", "history", "logs"):
        sandbox.owner.croft(verb, sandbox.id)
    time.sleep(2)
    assert sandbox.state == "suspended"

    gained = float(sandbox.sh("cut -d ' ' -f 1 /proc/uptime")) - uptime
    assert gained < time.monotonic() - started - 1.9
    assert sandbox.state == "running"
    sandbox.call("Suspend")
    assert outcome(sandbox.call("Resume")) == (True, None)
    assert witness(sandbox) == before


def test_stop_and_resume_keep_memory_and_every_write(sandbox):
    before, who = start_witness(sandbox), identity(sandbox)
    for number in range(5):
        sandbox.sh(f"echo {number} >>lines")
        if number == 3:
            sandbox.call("Suspend")
        domain = f"croft-{sandbox.describe()['machine']}"
        assert sandbox.call("Stop")["hasSavedMemory"]
        wait_for(lambda: domain not in domains(), "the domain to go")
        assert outcome(sandbox.call("Resume")) == (True, None)
    assert sandbox.sh("cat lines").split() == list("01234")
    assert (witness(sandbox), identity(sandbox)) == (before, who)


def test_use_does_not_undo_an_owners_stop(sandbox):
    sandbox.call("Stop")
    with pytest.raises(BusError, match="WrongState.*croft resume"):
        sandbox.sh("true")
    assert sandbox.call("Stop")["state"] == "stopped"


def test_calls_wait_for_a_stop_that_is_under_way(sandbox):
    before = start_witness(sandbox)
    assert sandbox.call("Stop", wait=False)["state"] in ("stopping", "stopped")
    assert outcome(sandbox.call("Resume")) == (True, None)
    assert witness(sandbox) == before


@pytest.mark.slow
def test_after_a_stop_the_wall_clock_has_jumped_and_elapsed_time_has_not(sandbox):
    sandbox.sh("t='sudo systemd-run --quiet --timer-property=AccuracySec=1ms';"
               " $t --on-active=1d true;"  # the first is slow, so it must not be one that counts
               " $t --on-calendar=\"$(date -d '+8 sec' '+%F %T')\" touch /run/calendar;"
               " $t --on-active=12 touch /run/elapsed")
    sandbox.call("Stop")
    time.sleep(13)
    sandbox.call("Resume")

    earliest = time.time()
    now, *fired = sandbox.sh("date +%s.%N; ls /run | grep -x elapsed; true").split()
    assert earliest - 1 < float(now) < time.time() + 1
    assert not fired
    wait_for(lambda: sandbox.sh("ls /run | grep -x calendar; true"), "the calendar timer")


@pytest.mark.parametrize("rounds", [4, pytest.param(50, marks=pytest.mark.slow)])
def test_commands_held_open_across_stops_end_with_an_error(sandbox, rounds):
    for number in range(rounds):
        with sandbox.owner.popen("croft", "exec", sandbox.id, "--", "echo begun; sleep 1000",
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                 stderr=subprocess.PIPE) as held:
            assert held.stdout.readline() == b"begun\n"
            sandbox.call("Stop")
            sandbox.call("Resume")
            assert sandbox.sh(f"echo {number}") == str(number)
            assert held.wait(60) == 125
            assert json.loads(held.stderr.read())["code"] == "interrupted"


def test_a_detached_job_carries_on_after_a_stop(sandbox):
    job = "echo before; until [ -e go ]; do sleep 0.2; done; echo after; exit 7"
    pid = sandbox.exec(job, flags=["--detach"]).json["pid"]
    sandbox.call("Stop")
    sandbox.call("Resume")
    sandbox.sh("touch go")
    result = sandbox.owner.croft("exec", sandbox.id, "--attach", pid, check=False)
    assert (result.status, result.stdout) == (7, b"before\nafter\n")


def test_memory_that_has_run_is_not_used_again_after_a_crash(sandbox):
    start_witness(sandbox)
    sandbox.call("Stop")
    sandbox.call("Resume")
    sandbox.sh("echo synced >file; sync")
    os.kill(sandbox.qemu_pid(), signal.SIGKILL)
    sandbox.wait_for_state("failed")
    assert "ended unexpectedly" in sandbox.describe()["reason"]

    assert outcome(sandbox.call("Resume")) == (False, "no_memory_snapshot")
    assert witness(sandbox) is None
    assert sandbox.sh("cat file") == "synced"


@pytest.mark.slow
def test_damaged_memory_costs_no_file(sandbox):
    sandbox.sh("echo never synced >file")
    sandbox.call("Stop")
    path = memory_folder("sandboxes", sandbox.id) / "pages"
    os.truncate(path, path.stat().st_size // 2)

    assert outcome(sandbox.call("Resume")) == (False, "restore_failed")
    assert sandbox.sh("cat file") == "never synced"


def test_memory_is_kept_while_the_host_cannot_start_a_machine_for_it(sandbox, settings):
    before = start_witness(sandbox)
    ram = item_folder("base_item", "sandboxes", sandbox.id) / "ram"
    sandbox.call("Stop")
    settings(PoolMax=0)
    ram.chmod(0o400)
    try:
        with pytest.raises(BusError, match="Unavailable.*which is kept"):
            sandbox.call("Resume")
    finally:
        ram.chmod(0o444)
    assert sandbox.call("Resume")["memoryRestored"] and witness(sandbox) == before


@pytest.mark.slow
def test_memory_from_another_processor_is_not_run(sandbox):
    sandbox.sh("echo kept >file")
    sandbox.call("Stop")
    with closing(sqlite3.connect("/var/lib/croft/store/store.db")) as db, db:
        db.execute("UPDATE items SET properties = replace(properties, ?, ?) WHERE id = ?",
                   ["'cpu': '", "'cpu': 'another ", memory_folder("sandboxes", sandbox.id).name])

    assert outcome(sandbox.call("Resume")) == (False, "cpu_mismatch")
    assert sandbox.sh("cat file") == "kept"


def test_resize_grows_the_filesystem_and_never_shrinks_it(sandbox):
    sandbox.sh("echo kept >file")
    with pytest.raises(BusError, match="WrongState.*stop it"):
        sandbox.call("Resume", size="small")
    sandbox.call("Stop")
    with pytest.raises(BusError, match="InvalidRequest"):
        sandbox.call("Resume", disk="5G")
    assert sandbox.describe()["hasSavedMemory"]

    resumed = sandbox.call("Resume", size="small")
    assert (resumed["size"], outcome(resumed)) == ("small", (False, "resized"))
    cpus, memory_kib, disk, text = sandbox.sh(
        "nproc; awk '/MemTotal/ { print $2 }' /proc/meminfo; df -B1 --output=size / | tail -1;"
        " cat file").split()
    assert (cpus, text) == ("2", "kept")
    assert int(memory_kib) * 1024 > 3.5 * GIB and int(disk) > 18 * GIB

    # A guest that booted has no template, and one above 3 GiB has its memory in two parts.
    before = start_witness(sandbox)
    sandbox.call("Stop")
    assert outcome(sandbox.call("Resume")) == (True, None)
    assert witness(sandbox) == witness(sandbox.fork()[0]) == before


@pytest.mark.slow
def test_every_way_to_boot_keeps_identity_variables_and_files(alice):
    sandbox = alice.new(env={"KEPT": "yes"})
    who, boots = identity(sandbox), [boot_id(sandbox)]

    def check_has_booted():
        boots.append(boot_id(sandbox))
        assert len(set(boots)) == len(boots)
        assert identity(sandbox) == who
        assert sandbox.sh("echo $KEPT; wc -l <lines").split() == ["yes", str(len(boots) - 1)]

    def from_inside(command):
        machine = sandbox.describe()["machine"]
        sandbox.exec(f"echo >>lines; sudo {command}", check=False)
        wait_for(lambda: sandbox.describe().get("machine") != machine, command, 120)

    sandbox.sh("echo >>lines")
    assert sandbox.call("Reboot")["state"] == "running"
    check_has_booted()

    from_inside("reboot")
    check_has_booted()

    from_inside("poweroff")
    assert (sandbox.state, sandbox.describe()["reason"]) == ("stopped", "guest")
    assert outcome(sandbox.call("Resume")) == (False, "no_memory_snapshot")
    check_has_booted()

    sandbox.sh("echo last >last")
    assert not sandbox.call("Stop", cold=True)["hasSavedMemory"]
    assert sandbox.rest("GET", "/files?path=last").body == b"last\n"


def test_an_idle_sandbox_stops_and_wakes_on_use(sandbox):
    before = start_witness(sandbox)
    sandbox.call("Update", idleStopMinutes="1s")
    for number in range(2):
        sandbox.sh(f"echo {number} >>lines")
        sandbox.wait_for_state("stopped")
        assert sandbox.describe()["reason"] == "idle"
    assert sandbox.rest("GET", "/files?path=lines").body == b"0\n1\n"
    assert outcome(sandbox.describe()) == (True, None)
    assert witness(sandbox) == before


@pytest.mark.slow
def test_jobs_and_open_streams_count_as_activity(alice):
    working, streaming, resting = alice.new(), alice.new(), alice.new()
    pid = working.exec("sleep 1000", flags=["--detach"]).json["pid"]
    with alice.popen("croft", "exec", streaming.id, "--", "echo; cat", stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as stream:
        stream.stdout.readline()
        for sandbox, idle in ((working, "1s"), (streaming, "1s"), (resting, "4s")):
            sandbox.call("Update", idleStopMinutes=idle)
        resting.wait_for_state("stopped")
        assert (working.state, streaming.state) == ("running", "running")
    assert stream.returncode == 0

    alice.croft("exec", working.id, "--kill", pid)
    working.wait_for_state("stopped")
    streaming.wait_for_state("stopped")


def test_a_deadline_stops_even_a_busy_sandbox_and_deletes_nothing(sandbox):
    assert "expiresAt" not in sandbox.describe()
    assert sandbox.describe()["idleStopMinutes"] == 30
    before = start_witness(sandbox)
    sandbox.exec("sleep 1000", flags=["--detach"])
    for number in range(2):
        sandbox.sh(f"echo {number} >>lines")
        sandbox.call("Update", ttlSeconds=1)
        sandbox.wait_for_state("stopped")
        assert sandbox.describe()["reason"] == "deadline"
        with pytest.raises(BusError, match="WrongState"):
            sandbox.sh("true")
        resumed = sandbox.call("Resume")
        assert outcome(resumed) == (True, None) and "expiresAt" not in resumed
    assert sandbox.sh("cat lines").split() == ["0", "1"]
    assert witness(sandbox) == before


def test_a_deadline_can_be_renewed_up_to_30_days(alice):
    renewed, lapsing = alice.new(), alice.new()
    renewed.call("Update", ttlSeconds=3)
    lapsing.call("Update", ttlSeconds=4)
    renewed.call("Update", ttlSeconds="30d")
    with pytest.raises(BusError, match="InvalidRequest.*ttlSeconds"):
        renewed.call("Update", ttlSeconds="31d")
    lapsing.wait_for_state("stopped")
    assert renewed.state == "running"


def test_the_administrator_can_set_a_default_deadline(alice, settings):
    settings(DefaultTTL="1h")
    assert "expiresAt" in alice.new().describe()
    assert "expiresAt" not in alice.new(ttlSeconds=0).describe()


def test_delete_after_deletes_in_any_state(alice):
    running, stopped = alice.new(deleteAfterSeconds=2), alice.new()
    stopped.call("Stop")
    stopped.call("Update", deleteAfterSeconds=1)
    wait_for(lambda: not {running.id, stopped.id} & {s["id"] for s in alice.call("ListSandboxes")},
             "both to be deleted")
    assert alice.call("GetHistory", stopped.id)[-1]["action"] == "delete"


def test_saving_the_host_brings_back_only_what_ran(alice):
    running, stopped = alice.new(), alice.new()
    before = start_witness(running)
    stopped.call("Stop")
    # A refill that is under way must not outlast the saving.
    machines = set(os.listdir("/var/lib/croft/machines"))
    alice.new().delete()
    wait_for(lambda: set(os.listdir("/var/lib/croft/machines")) - machines, "a refill")
    try:
        systemctl("stop", "croft-sandboxes.service")
        assert (running.state, running.describe()["reason"]) == ("stopped", "host")
        assert not [name for name in domains() if name.startswith("croft-")]
        with pytest.raises(BusError, match="Unavailable.*croft-sandboxes"):
            alice.new()
    finally:
        systemctl("start", "croft-sandboxes.service")
    assert (running.state, stopped.state) == ("running", "stopped")
    assert witness(running) == before


def test_saving_the_host_starts_the_services_that_were_stopped(sandbox):
    before = start_witness(sandbox)
    with kept_down("croft-machined.service", "croft-snapshotd.service"):
        systemctl("stop", "croft-networkd.service", f"{LIBVIRT_DAEMON}.service")
    try:
        systemctl("stop", "croft-sandboxes.service")
        assert sandbox.state == "stopped"
    finally:
        systemctl("start", "croft-sandboxes.service")
    assert witness(sandbox) == before


def test_saving_the_host_does_not_wait_for_a_refill_that_cannot_end(alice, journal):
    # The pause lets a refill begin whose link systemd holds back until the stop is over.
    pause = ("[Service]\nExecStop=\nExecStop=sleep 3\n"
             "ExecStop=/usr/libexec/croft/croft-save-sandboxes\n")
    try:
        with drop_in("croft-sandboxes.service", pause):
            alice.new().delete()
            systemctl("stop", "croft-sandboxes.service")
    finally:
        systemctl("start", "croft-sandboxes.service")
    assert not [entry for entry in journal.entries() if "does not answer" in entry.message]


def test_a_whole_life_with_systemctl_and_busctl_alone():
    service = "org.croft.Machine1"

    def call(path, interface, *words):
        text = run("busctl", "--json=short", "--timeout=120", "call", "--", service, path,
                   f"{service}.{interface}", *words).stdout
        return json.loads(text)["data"] if text else None

    def shell(path, script):
        status, output, _ = call(path, "Sandbox", "Run", "asa{sv}", 3, "sh", "-c", script, 0)
        assert status == 0
        return bytes(output)

    def state():
        return run("busctl", "get-property", service, path, f"{service}.Sandbox", "State").text

    def wait_for_unit(active):
        wait_for(lambda: systemctl("is-active", unit, check=False) == active, f"an {active} unit")

    [path] = call("/org/croft/Machine1", "Manager", "Create", "sa{sv}", "by-hand", 0)
    unit = f"croft-sandbox@{path.rpartition('/')[2]}.service"
    shell(path, "echo one >/dev/shm/note")
    wait_for_unit("active")
    assert "Croft sandbox" in systemctl("status", unit)

    systemctl("stop", unit)
    assert state() == 's "stopped"'
    systemctl("start", unit)
    assert state() == 's "running"'
    call(path, "Sandbox", "Suspend", "a{sv}", 0)
    assert state() == 's "suspended"'
    call(path, "Sandbox", "Stop", "a{sv}", 0)
    wait_for_unit("inactive")
    call(path, "Sandbox", "Resume", "a{sv}", 0)
    wait_for_unit("active")

    call(path, "Sandbox", "Snapshot", "a{sv}", 2, "name", "s", "by-hand", "memory", "b", "true")
    shell(path, "echo two >/dev/shm/note")
    [[copy]] = call(path, "Sandbox", "Fork", "a{sv}", 0)
    call(path, "Sandbox", "Rollback", "a{sv}", 1, "snapshot", "s", "by-hand")
    assert shell(path, "cat /dev/shm/note") == b"one\n"
    copy_path = f"/org/croft/Machine1/sandbox/{copy['id']['data']}"
    assert shell(copy_path, "cat /dev/shm/note") == b"two\n"

    call(path, "Sandbox", "Delete", "a{sv}", 0)
    wait_for_unit("inactive")
    assert path not in run("busctl", "tree", "--list", service).text
