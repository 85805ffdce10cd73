# SPDX-License-Identifier: LGPL-2.1-or-later
"""What each service and each QEMU may do, and its share of the host."""

import re
from pathlib import Path

import pytest

from harness import main_pid, run, systemctl, wait_for
from harness.leftovers import STATE, STORE

GIB = 1 << 30
EXPOSURE_MAX = {"unprivileged": 2.5, "root": 5}
TRY = """
import os, socket, sys
how, path = sys.argv[1:]
try:
    if how == "connect":
        socket.socket(socket.AF_UNIX).connect(path)
    else:
        os.open(path, os.O_WRONLY if how == "write" else os.O_RDONLY)
except PermissionError:
    sys.exit(13)
"""
# The bus answers a signal that it refuses with an error. Nobody answers one that is delivered.
SIGNAL = """
import sys, dbus, dbus.lowlevel
signal = dbus.lowlevel.SignalMessage("/", "org.example.Any", "Any")
signal.set_destination(sys.argv[1])
try:
    dbus.SystemBus().send_message_with_reply_and_block(signal, 3)
except dbus.DBusException as error:
    print(error.get_dbus_name())
"""


def test_every_service_is_confined():
    files = systemctl("list-unit-files", "--no-legend", "--type=service", "croft*").splitlines()
    assert len(files) >= 14
    too_open = {}
    for line in files:
        unit = line.split()[0].replace("@.", "@0.")
        report = run("systemd-analyze", "security", "--no-pager", unit).text
        exposure = float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1])
        user = systemctl("show", "--property=User,DynamicUser", unit).splitlines()
        kind = "root" if set(user) == {"User=", "DynamicUser=no"} else "unprivileged"
        if exposure > EXPOSURE_MAX[kind]:
            too_open[unit] = kind, exposure
    assert not too_open


class Qemu:
    def __init__(self, sandbox):
        self.machine = sandbox.describe()["machine"]
        self.process = Path(f"/proc/{sandbox.qemu_pid()}")
        self.uid = self.process.stat().st_uid
        self.folder = STATE / "machines" / self.machine
        [self.libvirts] = Path("/var/lib/libvirt/qemu").glob(f"domain-*-croft-{self.machine[:12]}*")

    def may(self, how, path):
        """Really tries it, with this QEMU's user and group."""
        assert Path(path).exists()
        result = run("setpriv", f"--reuid={self.uid}", "--regid=kvm", "--clear-groups",
                     "python3", "-IS", "-c", TRY, how, path, cwd="/", check=False)
        assert result.status in (0, 13), result
        return result.status == 0


def test_one_qemus_user_reaches_nothing_of_another_sandbox(sandbox, bob):
    own, other = Qemu(sandbox), Qemu(bob.new())
    assert own.uid != other.uid and min(own.uid, other.uid) >= 20000
    assert "CapEff:\t0000000000000000" in (own.process / "status").read_text()

    for file in (other.folder / "disk-0.qcow2", other.libvirts / "master-key.aes",
                 f"/run/croft/devices/{other.machine}"):
        assert other.may("read", file) and not own.may("read", file), file
    for file in (other.process / "mem", other.folder / "ram", STORE, STATE / "records",
                 STATE / "logs"):
        assert not own.may("read", file), file
    for endpoint in (f"/run/croft/channels/{other.machine}.sock", other.libvirts / "monitor.sock",
                     f"/run/croft/links/{other.machine}.sock", "/run/croft/api.sock",
                     "/run/croft/guest.sock", "/run/croft/edge.sock"):
        assert not own.may("connect", endpoint), endpoint

    # The two owners' sandboxes run from the same template.
    assert (own.folder / "ram").samefile(other.folder / "ram")
    assert [file.name for file in own.folder.iterdir() if own.may("write", file)] == [
        "disk-0.qcow2"]


def test_a_link_sees_only_programs_and_crofts_sockets(sandbox):
    pid = main_pid(f"croft-link@{sandbox.describe()['machine']}.service")
    root = Path(f"/proc/{pid}/root")
    assert (root / "run/croft/guest.sock").exists()
    for path in ("etc/passwd", "proc/self", "sys/kernel", "dev/null", "var/lib", "run/dbus"):
        assert not (root / path).exists(), path


def check_shares(sandbox):
    machine = sandbox.describe()["machine"]
    cgroup = Path(f"/proc/{sandbox.qemu_pid()}/cgroup")
    scope = wait_for(lambda: re.search(rf"/machine-croft\.slice/([^/]*{machine}\.scope)",
                                       cgroup.read_text()), "its scope")[1]
    wanted = {"CPUWeight=100", "IOWeight=100", f"MemoryHigh={GIB * 13 // 8}"}
    wait_for(lambda: wanted <= set(systemctl("show", scope).splitlines()), "its shares")
    assert machine in run("systemd-cgtop", "--batch", "--iterations=1", "-P", "--depth=3").text
    return Path("/sys/fs/cgroup/machine.slice/machine-croft.slice", scope)


def test_a_sandbox_has_shares_of_its_own(sandbox):
    scope = check_shares(sandbox)
    sandbox.delete()
    wait_for(lambda: not scope.exists(), "the scope to go")


@pytest.mark.real_host
def test_the_kernel_holds_a_sandbox_to_its_shares(root):
    sandbox = root.new(size="tiny")
    try:
        scope = check_shares(sandbox)
        assert int((scope / "memory.high").read_text()) == GIB * 13 // 8
        assert int((scope / "cpu.weight").read_text()) == 100
    finally:
        sandbox.delete()


def test_a_strangers_signal_reaches_only_the_connection_that_measures_it(alice, sandbox):
    def takes_signal(name):
        return alice.run("python3", "-c", SIGNAL, name).text.endswith(".NoReply")

    alice.key().rest("GET", "/whoami", expect=200)
    alice.rest("GET", "/whoami", expect=200)
    systemctl("start", "croft-proxyd.service", "croft-snapshotd.service")
    connections = [each for each in run("busctl", "list", "--unique", "--json=short").json
                   if (each["unit"] or "").startswith("croft-")]
    assert len(connections) >= 9
    screened = run("busctl", "status", "org.croft.Machine1").text
    assert [each["name"] for each in connections if takes_signal(each["name"])] == re.findall(
        r"UniqueName=(\S+)", screened)
