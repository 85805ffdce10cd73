# SPDX-License-Identifier: LGPL-2.1-or-later
"""The baselines: Croft's image at a sandbox's size, run by libvirt and qemu-guest-agent alone.

The domain is written out here, so that no tuning of Croft's own domains can move a baseline.
Only the kernel's command line is a sandbox's.
"""

import json
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import libvirt
import libvirt_qemu

from . import host
from .client import TIMEOUT_SECONDS, Client
from .figures import MIB, Figures, Flow
from .loads import CHANGE_MEMORY, IDLE_SECONDS, TRANSFER_BYTES

NAME = "bench-plain"
FOLDER = Path("/var/tmp/croft-bench")
RAW_PORT = "/dev/virtio-ports/raw"
PAUSES = (0.001, 0.003, 0.01, 0.02, 0.04)
MACHINE_TYPE = "pc-i440fx-7.2"
MASK_AGENT = "systemd.mask=croft-agent.service"
# An emulator is set up as it is for a sandbox, or the baselines would flatter Croft.
EMULATED_FEATURES = ("ssse3", "sse4.1", "sse4.2", "popcnt", "lahf_lm")
DEVICES = f"""
  <disk type='file'>
    <driver name='qemu' type='qcow2'/><source file='{FOLDER}/disk'/><target dev='vda' bus='virtio'/>
  </disk>
  <controller type='usb' model='none'/>
  <serial type='null'/>
  <channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel>
  <channel type='unix'><target type='virtio' name='raw'/></channel>
  <memballoon model='none'/>
"""
# Only the guest of the network's baseline has a NIC, which would make a restore slower.
NIC = f"""
<interface type='network'>
  <source network='{NAME}'/><model type='virtio'/><rom enabled='no'/>
</interface>
"""
NAT_NETWORK = f"""
<network>
  <name>{NAME}</name><forward mode='nat'/><bridge stp='off'/><dns enable='no'/>
  <ip address='192.168.211.1' prefix='24'/>
</network>
"""
CONFIGURE_NIC = ("cd /sys/class/net; ip link set e* up; ip address add 192.168.211.2/24 dev e*;"
                 " ip route add default via 192.168.211.1")


def copy_image(client: Client, disk_bytes: int) -> None:
    def call(method: str, *arguments: str) -> Any:
        return client.root_bus.call_blocking(
            "org.croft.Snapshot1", "/org/croft/Snapshot1", "org.croft.Snapshot1.Manager", method,
            "s" * len(arguments), arguments)

    image = next(item for item in call("ListImages") if item["name"] == "base")
    kernel, initrd = call("GetBootFiles", image["id"])
    FOLDER.mkdir()
    for source, name in ((kernel, "kernel"), (initrd, "initrd"), (image["chain"][-1], "image")):
        host.output("cp", "--no-preserve=mode", source, FOLDER / name)
    host.output("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", FOLDER / "image",
                FOLDER / "disk", str(disk_bytes))
    host.output("sync", "--file-system", FOLDER)


def describe(sandbox: Any, devices: str, kernel_line: str | None = None, more: str = "") -> str:
    """A domain with a sandbox's size and accelerator. Without a kernel_line it has no kernel."""
    kvm = sandbox["accelerator"] == "kvm"
    boot = (f"<kernel>{FOLDER}/kernel</kernel><initrd>{FOLDER}/initrd</initrd>"
            f"<cmdline>{escape(kernel_line)}</cmdline>") if kernel_line else ""
    emulator = "<tcg><tb-cache unit='MiB'>64</tb-cache></tcg>"
    model = "<model>qemu64</model>" + "".join(
        f"<feature policy='require' name='{name}'/>" for name in EMULATED_FEATURES)
    return f"""
<domain type='{"kvm" if kvm else "qemu"}'>
  <name>{NAME}</name>
  <memory unit='b'>{int(sandbox["memory"])}</memory><vcpu>{int(sandbox["cpus"])}</vcpu>
  <os><type arch='x86_64' machine='{MACHINE_TYPE}'>hvm</type>{boot}</os>
  <features><acpi/><apic/>{"" if kvm else emulator}</features>
  <cpu mode='{"host-passthrough" if kvm else "custom"}' check='none'>{"" if kvm else model}</cpu>
  <clock offset='utc'><timer name='rtc' track='guest'/></clock>
  <devices>{devices}</devices>{more}
</domain>
"""


class Guest:
    def __init__(self, connection: Any, xml: str) -> None:
        self.connection = connection
        self.pause = max(PAUSES)
        self.domain = connection.createXML(xml)
        host.wait_for(self.answers, "qemu-guest-agent", pause=0.05)

    def ask(self, command: str, **arguments: object) -> Any:
        request = json.dumps({"execute": command, "arguments": arguments})
        return json.loads(libvirt_qemu.qemuAgentCommand(self.domain, request, 60, 0))["return"]

    def answers(self) -> bool:
        try:
            self.run("true")
        except libvirt.libvirtError as error:
            if error.get_error_code() != libvirt.VIR_ERR_AGENT_UNRESPONSIVE:
                raise
            return False
        return True

    def start(self, *argv: str) -> int:
        return int(self.ask("guest-exec", path=argv[0], arg=argv[1:])["pid"])

    def finish(self, pid: int, pause: float | None = None) -> None:
        while True:
            time.sleep(pause or self.pause)
            if (status := self.ask("guest-exec-status", pid=pid))["exited"]:
                break
        if status.get("exitcode") != 0:
            raise RuntimeError(f"a command failed in the plain guest: {status}")

    def run(self, *argv: str, pause: float | None = None) -> None:
        self.finish(self.start(*argv), pause)

    def choose_pause(self) -> None:
        """Asking for a command's status too often takes the guest's processor from the command."""
        def time_true(pause: float) -> float:
            started = time.perf_counter()
            self.run("true", pause=pause)
            return time.perf_counter() - started

        self.pause = min(PAUSES, key=lambda pause: median(time_true(pause) for _ in range(9)))

    def save(self) -> None:
        self.domain.save(str(FOLDER / "save"))

    def restore(self) -> None:
        self.connection.restore(str(FOLDER / "save"))
        self.domain = self.connection.lookupByName(NAME)
        host.wait_for(self.answers, "qemu-guest-agent", pause=0.001)

    def connect_raw(self) -> socket.socket:
        channels = ElementTree.fromstring(self.domain.XMLDesc()).findall("devices/channel/source")
        port = socket.socket(socket.AF_UNIX)
        port.connect(channels[-1].attrib["path"])
        port.settimeout(TIMEOUT_SECONDS)
        return port


def measure_channel(guest: Guest, figures: Figures) -> None:
    copy = f"dd bs=1M count={TRANSFER_BYTES} iflag=fullblock,count_bytes"
    data, buffer = bytes(TRANSFER_BYTES), bytearray(MIB)
    with guest.connect_raw() as port:
        for _ in figures.rounds():
            pid = guest.start("sh", "-c", f"{copy} if=/dev/zero of={RAW_PORT}")
            flow = Flow()
            while flow.total < TRANSFER_BYTES and (size := port.recv_into(buffer)):
                flow.count(size)
            figures.add("plain.out", flow.rate(TRANSFER_BYTES))
            guest.finish(pid)

            pid = guest.start("sh", "-c", f"exec <>{RAW_PORT} >&0; echo; {copy} of=/dev/null; echo")
            port.recv(1)
            started = time.perf_counter()
            port.sendall(data)
            port.recv(1)
            figures.add("plain.in", TRANSFER_BYTES / MIB / (time.perf_counter() - started))
            guest.finish(pid)


def measure_guest(guest: Guest, figures: Figures) -> None:
    time.sleep(IDLE_SECONDS)
    figures.add("plain.memory", host.pss(host.qemu_pid(NAME)))

    guest.choose_pause()
    figures.facts["guestExecPollMs"] = guest.pause * 1000
    for _ in figures.rounds(times=5):
        with figures.timing("plain.exec"):
            guest.run("true")
    for _ in figures.rounds(times=5):
        guest.domain.suspend()
        with figures.timing("plain.resume"):
            guest.domain.resume()
    for _ in figures.rounds():
        with figures.timing("plain.F"):
            guest.save()
            with figures.timing("plain.R"):
                guest.restore()
        figures.add("plain.saved", (FOLDER / "save").stat().st_blocks * 512 / MIB)
    measure_channel(guest, figures)

    guest.run(*CHANGE_MEMORY, pause=0.2)
    figures.add("plain.memory.changed", host.pss(host.qemu_pid(NAME)))
    for _ in figures.rounds():
        with figures.timing("plain.F.changed"):
            guest.save()
            guest.restore()


def remove(connection: Any) -> None:
    with suppress(libvirt.libvirtError):
        connection.lookupByName(NAME).destroy()
    with suppress(libvirt.libvirtError):
        connection.networkLookupByName(NAME).destroy()
    shutil.rmtree(FOLDER, ignore_errors=True)


@contextmanager
def booted(client: Client, figures: Figures, with_nic: bool = False) -> Iterator[Guest]:
    # Errors arrive as exceptions; without a handler libvirt prints each one too.
    libvirt.registerErrorHandler(lambda *_: None, None)
    connection = libvirt.open("qemu:///system")
    remove(connection)

    model = client.rest("GET", f"/sandboxes/{client.create()}")
    # From the guest, because a clone's domain has no kernel, and so no command line.
    kernel_line = client.run(model["id"], "cat", "/proc/cmdline").strip()
    client.delete(model["id"])
    xml = describe(model, DEVICES + NIC if with_nic else DEVICES, f"{kernel_line} {MASK_AGENT}")
    try:
        copy_image(client, model["disk"])
        if with_nic:
            # libvirt needs it even without dnsmasq, and makes it only for that.
            Path("/var/lib/libvirt/dnsmasq").mkdir(exist_ok=True)
            connection.networkCreateXML(NAT_NETWORK)
        client.settle()
        with figures.timing("plain.boot"):
            guest = Guest(connection, xml)
        guest.run("systemctl", "is-system-running", "--wait", pause=0.2)
        if with_nic:
            guest.run("sh", "-ec", CONFIGURE_NIC)
        yield guest
    finally:
        remove(connection)
