# SPDX-License-Identifier: LGPL-2.1-or-later
"""A host in trouble: services that die in the middle of their work, churn, and a full disk."""

import contextlib
import http.client
import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from harness import LIBVIRT_DAEMON, Sandbox, archive, host, main_pid, status, systemctl, wait_for
from harness.disk import allocate_templates, leave_free, small_filesystem
from harness.leftovers import assert_nothing_is_left_over
from harness.memory import count_descriptors

MIB = 1 << 20
SERVICES = ["croft-machined", "croft-snapshotd", "croft-networkd", "croft-gatewayd", "croft-link",
            LIBVIRT_DAEMON]
CUT_OFF = {"interrupted", "unavailable"}
KILL_ATTEMPTS = 6
BOOT_ID = "/proc/sys/kernel/random/boot_id"
LIBVIRT_STATE = Path("/run/libvirt/qemu")


class Watched(Sandbox):
    """A sandbox with a file, a deadline and a detached job, none of which may be lost."""

    def __init__(self, owner):
        super().__init__(owner, owner.new(ttlSeconds=86400).id)
        self.sh("echo kept >note; mkfifo /dev/shm/feed")
        self.job = self.rest("POST", "/exec", {"command": "exec cat <>/dev/shm/feed",
                                               "detach": True}).json["pid"]
        self.output = ""
        self.facts = self.read_facts()

    def read_facts(self):
        """Has the job say one more line."""
        line = f"line {len(self.output)}\n"
        self.output += line
        seen = self.sh(f"printf '{line}' >/dev/shm/feed; cat note {BOOT_ID}", timeoutSeconds=30)
        return seen, [self.describe()[field] for field in ("name", "createdAt", "expiresAt")]

    def assert_unharmed(self):
        assert self.state == "running"
        assert self.read_facts() == self.facts
        wait_for(lambda: self.rest("GET", f"/processes/{self.job}", expect=200).json["outputBytes"]
                 == len(self.output), "the job's output")
        output = ""
        with self.owner.rest_stream("GET", f"/sandboxes/{self}/processes/{self.job}/output") as job:
            assert job.status == 200, job.read()
            while len(output) < len(self.output):
                line = job.readline()
                assert line, f"the job's output ended after {output!r}"
                if line.startswith(b"data:"):
                    output += json.loads(line[5:])["data"]
        assert output == self.output


def unit_of(service, sandbox):
    if service == "croft-link":
        return f"croft-link@{sandbox.describe().get('machine')}.service"
    return f"{service}.service"


@pytest.fixture(scope="module")
def bystander(bob):
    return Watched(bob)


@pytest.mark.parametrize("service", SERVICES)
def test_a_restart_loses_no_sandbox_and_no_job(bystander, service):
    unit = unit_of(service, bystander)
    qemu, before = bystander.qemu_pid(), main_pid(unit)
    systemctl("restart", unit)
    assert main_pid(unit) != before
    bystander.assert_unharmed()
    assert bystander.qemu_pid() == qemu


@pytest.mark.slow
def test_a_request_to_end_is_never_missed(settings):
    # One that is missed shows in the journal, as systemd's timeout.
    settings(PoolMax=0)
    pids = set()
    for _ in range(200):
        systemctl("restart", "croft-machined.service")
        assert status()["fastPath"]
        pids.add(main_pid("croft-machined.service"))
    assert len(pids) == 200


def test_sandboxes_keep_their_states_when_everything_is_killed(alice, bystander, journal):
    suspended, stopped = Watched(alice), Watched(alice)
    suspended.call("Suspend")
    stopped.call("Stop")
    for unit in [unit_of(service, bystander) for service in SERVICES] + [
            unit_of("croft-link", suspended)]:
        journal.kill(unit)
    assert (suspended.state, stopped.state) == ("suspended", "stopped")
    for sandbox in (suspended, stopped):
        assert sandbox.call("Resume")["memoryRestored"]
        sandbox.assert_unharmed()
    bystander.assert_unharmed()


class Operation:
    """A REST call on a watched sandbox, and what must hold whether it was finished or undone."""

    before = after = "running"

    def __init__(self, subject):
        self.subject = subject
        self.owner = subject.owner

    def prepare(self):
        if self.before != "running":
            self.subject.call({"stopped": "Stop", "suspended": "Suspend"}[self.before])

    def perform(self):
        return self.subject.rest("POST", "/" + type(self).__name__.lower(), {})

    def check(self, answered):
        state = self.subject.state
        assert state == self.after or (state == self.before and not answered)
        assert self.subject.call("Resume")["memoryRestored"]
        self.subject.assert_unharmed()

    def check_new(self, count, answered, script, expected):
        made = [Sandbox(self.owner, each["id"]) for each in self.owner.call("ListSandboxes")
                if each["name"].startswith("new")]
        assert len(made) == count or not answered
        for sandbox in made:
            assert sandbox.state == "running"
            assert sandbox.sh(f"echo $CROFT_ID; {script}").split() == [sandbox.id, expected]
            sandbox.delete()


class Create(Operation):
    def perform(self):
        return self.owner.rest("POST", "/sandboxes", {"name": "new", "env": {"GIVEN": "yes"}})

    def check(self, answered):
        self.check_new(1, answered, "echo $GIVEN", "yes")


class Exec(Operation):
    def perform(self):
        response = self.subject.rest("POST", "/exec", {"command": "sleep 0.2; echo done"})
        assert response.status != 200 or response.json["stdout"] == "done\n"
        return response


class Suspend(Operation):
    after = "suspended"


class Stop(Operation):
    after = "stopped"


class Resume(Operation):
    before = "stopped"


class Wake(Exec):
    before = "suspended"


class Fork(Operation):
    count = 1

    def perform(self):
        return self.subject.rest("POST", "/fork", {"name": "new", "count": self.count})

    def check(self, answered):
        super().check(answered)
        self.check_new(self.count, answered, f"kill -0 {self.subject.job} && cat note", "kept")


class ForkSeveral(Fork):
    count = 2


class Snapshot(Operation):
    def perform(self):
        return self.subject.rest("POST", "/snapshots", {"name": "saved", "memory": True})

    def check(self, answered):
        super().check(answered)
        if answered or self.owner.call("ListSnapshots"):
            self.owner.new("new", fromSnapshot="saved")
            self.check_new(1, True, f"kill -0 {self.subject.job} && cat note", "kept")
            self.owner.call("DeleteSnapshot", "saved")


class Rollback(Operation):
    def prepare(self):
        self.subject.call("Snapshot", name="saved", memory=True)
        self.subject.sh("touch later /dev/shm/later")

    def perform(self):
        return self.subject.rest("POST", "/rollback", {"snapshot": "saved"})

    def check(self, answered):
        super().check(answered)
        remaining = self.subject.sh("rm -fv later /dev/shm/later").splitlines()
        assert len(remaining) in ((0,) if answered else (0, 2))
        self.owner.call("DeleteSnapshot", "saved")


class Delete(Operation):
    def prepare(self):
        self.subject = Watched(self.owner)

    def perform(self):
        return self.subject.rest("DELETE")

    def check(self, answered):
        if self.subject.rest("GET").status != 404:
            assert not answered
            self.subject.assert_unharmed()
            self.subject.delete()


class Import(Operation):
    def perform(self):
        return self.owner.rest("POST", "/snapshots/import", body=archive.snapshot())

    def check(self, answered):
        if answered or self.owner.call("ListSnapshots"):
            assert archive.PARTS["disk.raw"] in self.owner.rest(
                "GET", "/snapshots/crafted/export").body
            self.owner.call("DeleteSnapshot", "crafted")


def is_answered(operation):
    try:
        response = operation.perform()
    except (ConnectionError, http.client.HTTPException):
        return False
    assert response.status < 300 or response.json["code"] in CUT_OFF, response.body
    return response.status < 300


def kill_in_the_middle(operation, service, delay, journal):
    """Returns None or, if the call ended too soon to be hit, the seconds that it took."""
    operation.prepare()
    if service != "croft-link":
        systemctl("start", f"{service}.service")
    journal.expect(rf"{service}.*(status=9/KILL|Failed with result 'signal')")
    # Every link, since the operation may take a machine from the pool.
    shown = systemctl("show", "--value", "--property=MainPID", f"{service}*.service")
    pids = set(shown.split()) - {"0"}
    assert pids, f"{service} does not run"
    with ThreadPoolExecutor(1) as thread:
        began = time.monotonic()
        answer = thread.submit(is_answered, operation)
        took = time.monotonic() - began if wait([answer], delay).done else None
        for pid in pids if took is None else []:
            # A link may have ended with its machine.
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
    assert_nothing_is_left_over()
    operation.check(answer.result())
    return took


OPERATIONS = [Create, Exec, Suspend, Wake, Stop, Resume, Fork, ForkSeveral, Snapshot, Rollback,
              Delete, Import]
IN_CI = {"croft-machined": [Create, Suspend, Stop, Resume, Fork],
         "croft-snapshotd": [Stop, Import], "croft-gatewayd": [Exec], "croft-link": [Fork],
         "croft-networkd": [Resume], LIBVIRT_DAEMON: [Stop, Resume]}


@pytest.mark.parametrize("service, kind, moments", [
    *((service, kind, 1) for service, kinds in IN_CI.items() for kind in kinds),
    *(pytest.param(service, kind, 3, marks=pytest.mark.slow)
      for service in SERVICES for kind in OPERATIONS)])
def test_a_kill_in_the_middle_harms_nothing(alice, bystander, journal, service, kind, moments):
    dice = random.Random(f"{os.environ.get('CROFT_TEST_SEED')} {service} {kind.__name__}")
    operation = kind(Watched(alice))
    operation.prepare()
    began = time.monotonic()
    assert is_answered(operation)
    duration = time.monotonic() - began
    operation.check(True)

    for moment in range(moments):
        share = (moment + dice.random()) / moments
        systemctl("reset-failed")
        for attempt in range(KILL_ATTEMPTS):
            # A killed link starts again only when it is used, and an import uses none.
            if service == "croft-link":
                bystander.sh("true")
            took = kill_in_the_middle(operation, service, duration * share / 2 ** attempt, journal)
            if took is None:
                break
            duration = took
        assert took is None, "every call ended before its kill"
    bystander.assert_unharmed()


def assert_no_more_descriptors_than(before):
    # The count that ends the wait is the one judged: a refill opens some for a moment at any time.
    deadline = time.monotonic() + 15
    while (more := count_descriptors() - before) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert before and not more


def test_connections_to_a_libvirtd_that_died_are_closed(alice, journal):
    def kill_and_use():
        journal.kill(f"{LIBVIRT_DAEMON}.service")
        alice.new().delete()
        assert_nothing_is_left_over()

    kill_and_use()
    before = count_descriptors()
    kill_and_use()
    assert_no_more_descriptors_than(before)


def has_a_domain_without_qemu():
    with contextlib.suppress(FileNotFoundError):
        return any("pid='0'" in each.read_text() for each in LIBVIRT_STATE.glob("croft-*.xml"))


def test_a_libvirtd_that_dies_just_before_it_runs_qemu_leaves_no_domain(alice, journal):
    def freeze_at_that_moment():
        """It lasts some milliseconds, and comes when the pool is refilled."""
        alice.new().delete()
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline:
            if has_a_domain_without_qemu():
                os.kill(daemon, signal.SIGSTOP)
                time.sleep(0.1)
                if has_a_domain_without_qemu():
                    return True
                os.kill(daemon, signal.SIGCONT)
            time.sleep(0.001)

    assert_nothing_is_left_over()
    daemon = main_pid(f"{LIBVIRT_DAEMON}.service")
    assert any(freeze_at_that_moment() for _ in range(20))
    journal.kill(f"{LIBVIRT_DAEMON}.service")
    assert_nothing_is_left_over()
    assert alice.new().sh("echo well") == "well"


@pytest.mark.parametrize("count", [
    16, pytest.param(300, marks=[pytest.mark.slow, pytest.mark.timeout(3600)])])
def test_creates_and_deletes_leak_nothing(root, alice, bystander, count):
    failures = [{"image": "unbootable"}, {"name": "taken"}, {"image": "missing"},
                {"disk": "1M"}]

    def create_and_delete(number):
        if number % 4 == 3:
            response = alice.rest("POST", "/sandboxes", failures[number // 4 % len(failures)])
            assert response.status >= 400 and response.json["code"], response.body
            return
        sandbox = Sandbox(alice, alice.rest("POST", "/sandboxes", {}, expect=201).json["id"])
        if number % 4 == 1:
            assert sandbox.rest("POST", "/exec", {"command": ["true"]}).json["exitCode"] == 0
        if number % 8 == 2:
            sandbox.rest("POST", "/stop", {}, expect=200)
        sandbox.rest("DELETE", expect=200)

    def promised():
        return [status()[kind]["committed"] for kind in ("memory", "disk")], host.inventory()

    alice.new("taken")
    root.croftctl("image", "import", "unbootable", "-", input=archive.image())
    try:
        # Connections to libvirt and to the journal are opened at their first use.
        for number in (2, 3):
            create_and_delete(number)
        assert_nothing_is_left_over()
        before, descriptors = promised(), count_descriptors()
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(create_and_delete, range(count)))
    finally:
        root.croftctl("image", "rm", "unbootable")

    assert_nothing_is_left_over()
    assert promised() == before
    assert_no_more_descriptors_than(descriptors)
    bystander.assert_unharmed()


@pytest.fixture
def fill(settings):
    """Moves the state to a small filesystem. fill(N) leaves N bytes of it free."""
    # With no reserve and no pool, it is the filesystem that refuses.
    settings(DiskReserve=0, PoolMax=0)
    with small_filesystem(1024 * MIB):
        yield leave_free


def test_a_full_filesystem_gives_coded_errors_and_loses_nothing(root, alice, bystander, fill,
                                                                journal):
    def assert_refused(response):
        assert (response.status, response.json.get("code")) == (503, "capacity_exceeded"), (
            response.body)

    sandbox, spare = Watched(alice), alice.new()
    sandbox.sh("head -c 40M /dev/zero | tr '\\0' x >/dev/shm/ballast; sync")
    records = host.inventory()

    # Room to begin saving the memory, and too little to finish.
    fill(24 * MIB)
    assert_refused(sandbox.rest("POST", "/stop", {}))
    assert_refused(sandbox.rest("POST", "/snapshots", {"name": "none", "memory": True}))
    assert sandbox.state == "running"
    assert_nothing_is_left_over()

    fill(0)
    assert_refused(sandbox.rest("POST", "/stop", {}))
    assert_refused(sandbox.rest("POST", "/snapshots", {"name": "none"}))
    assert_refused(sandbox.rest("POST", "/fork", {}))
    assert_refused(alice.rest("POST", "/sandboxes", {}))
    assert root.croftctl("drain", check=False).error["code"] == "capacity_exceeded"
    root.croftctl("drain", "--undo")
    for unit in ("croft-machined.service", "croft-snapshotd.service"):
        journal.kill(unit)
    assert sandbox.state == "running" and host.inventory() == records
    spare.rest("DELETE", expect=200)
    assert host.inventory() == records - {("sandbox", "root", spare.id)}

    fill(None)
    sandbox.assert_unharmed()
    bystander.assert_unharmed()
    sandbox.call("Stop")
    assert sandbox.call("Resume")["memoryRestored"]
    assert_nothing_is_left_over()


def test_a_guest_that_stalls_on_a_full_filesystem_says_so_and_goes_on(alice, fill):
    sandbox = alice.new()
    sandbox.sh("(until [ -e /dev/shm/go ]; do sleep 0.2; done; yes | head -c 8M >data; sync;"
               " touch /dev/shm/done) >/dev/null 2>&1 &")
    allocate_templates(*host.query("SELECT base_item FROM sandboxes WHERE id = ?", sandbox.id)[0])
    fill(0)
    sandbox.exec("touch /dev/shm/go", flags=["--timeout", "1s"], check=False)
    sandbox.wait_for_state("suspended")
    assert sandbox.describe()["reason"] == "disk"
    assert host.events(sandbox)[-1] == ("sandbox.suspended", "disk")
    refused = sandbox.rest("POST", "/exec", {"command": "true"}, expect=503)
    assert "disk is full" in refused.json["message"]

    fill(None)
    sandbox.wait_for_state("running")
    sandbox.sh("until [ -e /dev/shm/done ]; do sleep 0.2; done; yes | head -c 8M | cmp - data")


@pytest.mark.slow
@pytest.mark.parametrize("service", ["croft-machined", LIBVIRT_DAEMON])
def test_a_stall_is_found_though_nobody_heard_of_it(alice, fill, service):
    sandbox = alice.new()
    written = Path(f"/proc/{sandbox.qemu_pid()}/io")
    sandbox.sh("(while :; do yes | head -c 1M >>data; sync; sleep 0.2; done) >/dev/null 2>&1 &")
    allocate_templates(*host.query("SELECT base_item FROM sandboxes WHERE id = ?", sandbox.id)[0])

    def has_stalled():
        before = written.read_text()
        time.sleep(2)
        return written.read_text() == before

    with host.kept_down(f"{service}.service"):
        fill(0)
        wait_for(has_stalled, "QEMU to stop writing")
    # A connection to a masked service leaves its socket failed.
    systemctl("start", f"{LIBVIRT_DAEMON}.socket", f"{service}.service")
    sandbox.wait_for_state("suspended")
    assert sandbox.describe()["reason"] == "disk"
    fill(None)
    sandbox.wait_for_state("running")
