# SPDX-License-Identifier: LGPL-2.1-or-later
"""Mixed work on fifty sandboxes: under faults and drains, beside a hostile owner, and in peace."""

import contextlib
import http.client
import os
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import LIBVIRT_DAEMON, BusError, host, systemctl
from harness.disk import allocate_templates, leave_free, small_filesystem
from harness.hostile import flooding, hang, lie
from harness.leftovers import assert_nothing_is_left_over
from harness.memory import anonymous_memory, count_descriptors

GIB = 1 << 30
SECONDS = 1500
SANDBOXES, WORKERS = 50, 4
# As parts of the whole time.
DISK_FULL, FAULTS_END, RECOVERED, TROUBLE_END, SETTLED = (0.2, 0.24), 0.48, 0.56, 0.72, 0.76
# After the full disk, whose time a long drain would use up.
DRAINS = (0.28, 0.4)
TTL_SECONDS, LATE_SECONDS_MAX, LEASE_SECONDS = 5, 30, 60
SECONDS_BETWEEN_KILLS = 15
SERVICES = ["croft-machined", "croft-snapshotd", "croft-networkd", "croft-gatewayd", "croft-link",
            LIBVIRT_DAEMON]
# After a start, SQLite's page cache grows with the records, to a little over 2 MiB.
GROWTH_MAX_KIB = 4096
MEMORY_TO_LEAVE_KIB = 2 << 20


class CutOff(Exception):
    """The call may or may not have taken effect."""


class Tenant:
    """One sandbox, and what it has said that it holds."""

    def __init__(self, owner, name):
        self.owner, self.name, self.files, self.attempts = owner, name, {}, 0
        self.id = owner.new(name).id
        self.boot = self.sh("cat /proc/sys/kernel/random/boot_id")

    def ask(self, method, path, json=None, allowed=(), **options):
        try:
            response = self.owner.rest(method, path, json, **options)
        except (ConnectionError, http.client.HTTPException) as error:
            raise CutOff("connection") from error
        if response.status >= 300 and response.json["code"] not in allowed:
            assert response.json["code"] in ("interrupted", "unavailable", "capacity_exceeded"), (
                method, path, response.body)
            raise CutOff(response.json["code"])
        return response

    def post(self, verb, **fields):
        return self.ask("POST", f"/sandboxes/{self.id}/{verb}", fields).json

    def sh(self, script, sandbox=None):
        result = self.ask("POST", f"/sandboxes/{sandbox or self.id}/exec", {"command": script}).json
        assert result["exitCode"] == 0, (self.name, script, result)
        return result["stdout"]

    def verify(self, sandbox=None):
        held = self.sh("cat /proc/sys/kernel/random/boot_id; "
                       "grep -sH . w-* /dev/shm/w-*; true", sandbox)
        assert held.startswith(self.boot), f"{self.name} has lost its memory"
        lost = {f"{path}:{text}" for path, text in self.files.items()} - set(held.splitlines())
        assert not lost, self.name

    def write(self, folder, how):
        self.attempts += 1
        path, text = f"{folder}w-{self.attempts}", os.urandom(256).hex()
        how(path, text)
        self.files[path] = text

    def upload(self):
        self.write("", lambda path, text: self.ask(
            "PUT", f"/sandboxes/{self.id}/files?path={path}", body=text + "\n"))

    def write_and_sync(self):
        self.write("", lambda path, text: self.sh(f"echo {text} >{path} && sync {path}"))

    def remember(self):
        self.write("/dev/shm/", lambda path, text: self.sh(f"echo {text} >{path}"))

    def suspend(self):
        self.post("suspend")

    def stop(self):
        self.post("stop")

    def remove_extras(self):
        self.ask("DELETE", f"/sandboxes/{self.name}-extra", allowed=["not_found"])
        self.ask("DELETE", f"/snapshots/{self.name}", allowed=["not_found"])

    def fork(self):
        self.remove_extras()
        self.verify(self.post("fork", name=f"{self.name}-extra")["sandboxes"][0]["id"])
        self.remove_extras()

    def roll_back(self):
        self.remove_extras()
        self.post("snapshots", name=self.name, memory=True)
        self.post("rollback", snapshot=self.name)
        self.remove_extras()

    def create_another(self):
        self.remove_extras()
        self.sh("true", self.ask("POST", "/sandboxes", {"name": f"{self.name}-extra"}).json["id"])
        self.remove_extras()


WEIGHTS = {Tenant.upload: 20, Tenant.write_and_sync: 20, Tenant.remember: 20, Tenant.verify: 20,
           Tenant.suspend: 6, Tenant.stop: 5, Tenant.fork: 4, Tenant.create_another: 4,
           Tenant.roll_back: 1}


def work(tenants, dice, emptied, peace, done):
    tally = Counter()
    while not done.is_set():
        tenant, [action] = dice.choice(tenants), dice.choices(list(WEIGHTS), WEIGHTS.values())
        in_peace = peace.is_set()
        if action is Tenant.roll_back:
            # It would run from memory that allocate_templates() has not seen.
            if not emptied.is_set():
                continue
            # Each sandbox that was rolled back keeps a whole memory, and the disk has room for few.
            tenant = tenants[0]
        try:
            tenant.post("resume")
            action(tenant)
            tally[action.__name__] += 1
        except CutOff as cause:
            assert not in_peace, (tenant.name, action.__name__, cause)
            tally[f"cut off: {cause}"] += 1
            time.sleep(0.5)
    return tally


def wait_until_due(sandbox, column, is_met):
    """The time is read again and again, since a deletion's moves while the host refuses calls."""
    while rows := host.query(f"SELECT state, {column} / 1e6 FROM sandboxes WHERE id = ?",
                             sandbox.id):
        [[state, due]] = rows
        if is_met(state):
            return
        assert time.time() < due + LATE_SECONDS_MAX, f"{sandbox} is {state} long past {column}"
        time.sleep(0.5)


def make_trouble(owner, dice, peace, over):
    """Guests that hang or lie, with calls queued on them, still meet their deadlines."""
    tally = Counter()
    while not over.is_set():
        in_peace, misbehave = peace.is_set(), dice.choice([hang, lie])
        try:
            sandbox = misbehave(owner.new(deleteAfterSeconds=300))
            sandbox.call("Update", ttlSeconds=TTL_SECONDS, deleteAfterSeconds=dice.choice([8, 40]))
            sandbox.call("Stop", wait=False)
        except (BusError, AssertionError):
            if in_peace:
                raise
            time.sleep(2)
            continue
        with flooding(sandbox):
            wait_until_due(sandbox, "expires_at", lambda state: state in ("stopped", "suspended"))
        wait_until_due(sandbox, "delete_at", lambda state: False)
        tally[misbehave.__name__] += 1
    return tally


def hold_lease(sandbox, done):
    while not done.wait(2):
        with contextlib.suppress(ConnectionError, http.client.HTTPException):
            assert sandbox.rest("POST", "/exec", {"command": "true"}).status != 404
    return Counter()


def require_memory():
    available = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[1]
    assert int(available) > MEMORY_TO_LEAVE_KIB, "this machine has too little memory for the soak"


def services_memory():
    return {process: size for process, size in anonymous_memory().items()
            if process[0] in ("croft-machined", "croft-snapshotd", "croft-networkd",
                              "croft-gatewayd")}


def cause_faults(root, journal, dice, emptied, pass_time):
    """pass_time(SHARE) waits until that part of the run is over."""
    kills, step = Counter(), SECONDS_BETWEEN_KILLS / SECONDS
    order = dice.sample(SERVICES, len(SERVICES))
    was_full = False
    for number in range(1, int(FAULTS_END / step)):
        pass_time(number * step)
        is_full = DISK_FULL[0] <= number * step <= DISK_FULL[1]
        if is_full != was_full:
            leave_free(0 if is_full else None)
        if was_full and not is_full:
            emptied.set()
        was_full = is_full
        if number in [round(share / step) for share in DRAINS]:
            root.croftctl("drain")
            time.sleep(LEASE_SECONDS)
            root.croftctl("drain", "--undo")
        service = order[number % len(order)]
        kills[service] += 1
        if service == "croft-link":
            links = systemctl("list-units", "--plain", "--no-legend", "--state=running",
                              "croft-link@*.service")
            journal.kill(dice.choice(links.splitlines()).split()[0])
        else:
            journal.kill(f"{service}.service")
    return kills


@pytest.mark.soak
@pytest.mark.timeout(SECONDS + 1200)
def test_nothing_is_lost_or_leaked(root, alice, bob, journal, settings):
    def pass_time(share):
        while time.monotonic() < began + share * SECONDS:
            require_memory()
            for worker in workers:
                if worker.done():
                    worker.result()
            time.sleep(0.5)

    seed = os.environ.get("CROFT_TEST_SEED", "1")
    emptied, peace, trouble_over, done = (threading.Event() for _ in range(4))
    tenants = []
    settings(DiskReserve=0, DiskOvercommit=1000, MemoryOvercommit=16, DefaultIdleStop="off")
    with small_filesystem(4 * GIB), ThreadPoolExecutor(WORKERS + 2) as threads:
        before = host.inventory()
        try:
            for number in range(SANDBOXES):
                require_memory()
                tenants.append(Tenant((root, bob)[number % 2], f"soak-{number}"))
            allocate_templates()
            began = time.monotonic()
            workers = [threads.submit(work, tenants[number::WORKERS],
                                      random.Random(f"{seed} {number}"), emptied, peace, done)
                       for number in range(WORKERS)]
            workers += [threads.submit(make_trouble, alice, random.Random(seed), peace,
                                       trouble_over),
                        threads.submit(hold_lease, bob.new(leaseSeconds=LEASE_SECONDS), done)]
            kills = cause_faults(root, journal, random.Random(seed), emptied, pass_time)
            # Faults that ran late take nothing from the peace.
            began = max(began, time.monotonic() - FAULTS_END * SECONDS)
            pass_time(RECOVERED)
            peace.set()
            pass_time(TROUBLE_END)
            trouble_over.set()
            pass_time(SETTLED)
            memory, descriptors = services_memory(), count_descriptors().total()
            pass_time(1)
            done.set()
            tally = sum((worker.result() for worker in workers), Counter())
            growth = {name: services_memory()[name, pid] - size
                      for (name, pid), size in memory.items()}
            print(f"Kills: {dict(kills)}\nCalls: {dict(tally)}\nGrowth in KiB: {growth}")

            for tenant in tenants:
                tenant.post("resume")
                tenant.verify()
        finally:
            trouble_over.set()
            done.set()
            leave_free(None)
            threads.shutdown()
            host.remove_all_but(before)
        assert_nothing_is_left_over()
        assert count_descriptors().total() <= descriptors

    assert tally["cut off: capacity_exceeded"] and all(tally[each.__name__] for each in WEIGHTS)
    assert tally["hang"] and tally["lie"]
    assert len(growth) >= 4 and max(growth.values()) < GROWTH_MAX_KIB
