# SPDX-License-Identifier: LGPL-2.1-or-later
"""A stock host with KVM and AppArmor, on which Croft was installed as its docs say."""

import os
import re
from pathlib import Path

import pytest

from harness import builds, main_pid, registry, run, systemctl, wait_for
from harness.leftovers import STATE

pytestmark = pytest.mark.vm

MIB = 1 << 20
PROFILES = Path("/sys/kernel/security/apparmor/profiles")
# It takes on a profile as it runs, because the profile would not let it start.
TRY = """
import json, os, sys
profile, *tries = sys.argv[1:]
def may(flags, path):
    try:
        os.close(os.open(path, flags))
        return True
    except PermissionError:
        return False
with open("/proc/self/attr/apparmor/current", "w") as current:
    current.write("changeprofile " + profile)
print(json.dumps({path: "r" * may(os.O_RDONLY, path) + "w" * may(os.O_WRONLY, path)
                  for path in tries}))
"""


def profile_of(sandbox):
    return Path(f"/proc/{sandbox.qemu_pid()}/attr/apparmor/current").read_text().split()[0]


def test_doctor_finds_nothing_to_mend(root):
    findings = root.call("Diagnose")
    assert {"kvm", "apparmor", "reflinks", "clone"} <= {each["check"] for each in findings}
    assert [each for each in findings if each["level"] != "ok"] == []


def test_the_install_opened_no_port_and_started_no_haproxy():
    assert re.findall(r'users:\(\("([^"]+)', run("ss", "-Hlntup").text) == ["sshd"] * 2
    assert systemctl("is-enabled", "haproxy.service", check=False) == "disabled"
    assert main_pid("haproxy.service") == 0


def test_systemd_machined_has_descriptors_for_thousands(shared_sandbox):
    limits = Path(f"/proc/{main_pid('systemd-machined.service')}/limits").read_text()
    assert int(re.search(r"Max open files +(\d+)", limits)[1]) >= 65536


def test_no_guest_runs_on_the_processor_that_the_emulator_corrupts(shared_sandbox):
    threads = Path(f"/proc/{shared_sandbox.qemu_pid()}/task").iterdir()
    assert all(0 not in os.sched_getaffinity(int(thread.name)) for thread in threads)


def test_a_guest_has_no_counters_and_no_vhost(shared_sandbox):
    assert "cpu" not in shared_sandbox.sh("ls /sys/bus/event_source/devices").split()
    descriptors = Path(f"/proc/{shared_sandbox.qemu_pid()}/fd").iterdir()
    assert "/dev/vhost-net" not in [str(path.readlink()) for path in descriptors]
    assert shared_sandbox.sh("curl -sS public.test") == "public.test"


def test_a_profile_opens_only_its_own_machines_files(shared_sandbox, bob):
    """As root, so that AppArmor alone refuses."""
    def files_of(sandbox):
        machine = sandbox.describe()["machine"]
        folder = STATE / "machines" / machine
        [key] = Path("/var/lib/libvirt/qemu").glob(f"domain-*-croft-{machine[:12]}*/master-key.aes")
        return {folder / "disk-0.qcow2": "rw", folder / "disk-1.qcow2": "r", folder / "ram": "r",
                Path("/run/croft/devices", machine): "rw"}, key

    other = bob.new()
    (own, _), (foreign, key) = files_of(shared_sandbox), files_of(other)
    closed = [*foreign, key, STATE / "records/machine.db", STATE / "store/signing.key"]
    # Root may still be refused by a file's mode, once the profile has taken its capabilities.
    modes = {path: path.stat().st_mode for each in (*own, *closed)
             for path in (each, each.parent) if path.exists()}
    try:
        for path, mode in modes.items():
            path.chmod(mode | (0o555 if path.is_dir() else 0o666))
        found = run("python3", "-c", TRY, profile_of(shared_sandbox),
                    *(path for path in (*own, *closed) if path.exists())).json
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
    assert {Path(path): may for path, may in found.items() if may} == own
    assert profile_of(other) != profile_of(shared_sandbox)


def test_machines_leave_no_files_and_use_their_profiles_again(alice, settings):
    def count_profiles():
        return PROFILES.read_text().count("libvirt-")

    settings(PoolMax=0)
    counts = []
    for _ in range(3):
        sandbox = alice.new()
        folder = STATE / "machines" / sandbox.describe()["machine"]
        sandbox.delete()
        wait_for(lambda: not folder.exists(), "the machine to go")
        counts.append(count_profiles())
    assert counts == counts[:1] * 3
    assert not list(Path("/etc/apparmor.d/libvirt").glob("libvirt-*"))


def test_a_fork_shares_its_disk_by_reflink(sandbox):
    sandbox.sh("dd if=/dev/zero bs=1M count=64 status=none | tr '\\0' x >big; sync",
               timeoutSeconds=600)
    [copy] = sandbox.fork()
    disk = STATE / "machines" / copy.describe()["machine"] / "disk-0.qcow2"
    extents = re.findall(r"(?m)^ *\d+:[^:]*:[^:]*: *(\d+):.*shared",
                         run("filefrag", "-v", disk).text)
    assert sum(map(int, extents)) * os.statvfs(disk).f_bsize >= 64 * MIB
    assert copy.sh("tail -c 3 big") == "xxx"


def test_the_kernel_divides_a_processor_by_shares(alice, shared_sandbox):
    def used(scope):
        return int((scope / "cpu.stat").read_text().split()[1])

    pair = [shared_sandbox, alice.new()]
    scopes = [Path("/sys/fs/cgroup", Path(f"/proc/{each.qemu_pid()}/cgroup").read_text()
                   .split("::/")[1].split(".scope")[0] + ".scope") for each in pair]
    for each in pair:
        each.sh("(until [ -e /dev/shm/enough ]; do :; done) >/dev/null 2>&1 &")
    wait_for(lambda: (scopes[1] / "memory.high").read_text() != "max\n", "its shares")
    try:
        systemctl("set-property", "--runtime", "machine-croft.slice", "AllowedCPUs=1")
        # As a sandbox with four processors has.
        systemctl("set-property", "--runtime", scopes[1].name, "CPUWeight=400")
        before = [used(scope) for scope in scopes]
        wait_for(lambda: used(scopes[1]) - before[1] > 10_000_000, "ten seconds' work", 300)
        light, heavy = (used(scope) - start for scope, start in zip(scopes, before))
    finally:
        systemctl("set-property", "--runtime", "machine-croft.slice", "AllowedCPUs=")
        shared_sandbox.sh("touch /dev/shm/enough")
    assert 3 < heavy / light < 5


def test_a_pulled_image_runs_confined_on_its_shared_layers(alice):
    image = registry.push(registry.unique_name(), {"lower": "1"}, {"upper": "2"})
    pull = builds.pull(alice, image)
    wait_for(lambda: "endedAt" in pull.describe(), "the pull", 1200)
    assert pull.image()["digest"] == image.digest
    made = alice.rest("POST", "/sandboxes", {"image": image.reference}, timeout=900, expect=201)
    sandbox = alice.sandbox(made.json["id"])
    assert sandbox.exec("cat /lower /upper").text == "12"
    assert profile_of(sandbox).startswith("libvirt-")
