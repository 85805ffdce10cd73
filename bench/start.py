# SPDX-License-Identifier: LGPL-2.1-or-later
"""A machine's start under AppArmor, beside a domain with no CPU feature probe and no profile."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue
from typing import Any

import libvirt

from . import host, plain
from .client import TIMEOUT_SECONDS, Client
from .figures import Figures

SECONDS = 120
APPARMOR = Path("/sys/kernel/security/apparmor")
NIC = "<interface type='ethernet'><model type='virtio'/><rom enabled='no'/></interface>"
NO_PROBE_OR_PROFILE = """
<seclabel type='none' model='apparmor'/>
<capabilities xmlns='http://libvirt.org/schemas/domain/qemu/1.0'>
  <del capability='cpu-unavailable-features'/>
</capabilities>
"""


def profile_of(domain: str) -> str:
    return Path(f"/proc/{host.qemu_pid(domain)}/attr/apparmor/current").read_text().strip()


def watch_starts() -> tuple[Any, "Queue[tuple[str, float]]"]:
    """A connection, and a queue that gets each domain's name with the time at which it was up."""
    def run_events() -> None:
        while True:
            libvirt.virEventRunDefaultImpl()

    def on_event(_connection: Any, domain: Any, event: int, *_: object) -> None:
        if event == libvirt.VIR_DOMAIN_EVENT_STARTED:
            starts.put((domain.name(), time.perf_counter()))

    starts: Queue[tuple[str, float]] = Queue()
    libvirt.registerErrorHandler(lambda *_: None, None)
    libvirt.virEventRegisterDefaultImpl()
    threading.Thread(target=run_events, daemon=True).start()
    connection = libvirt.open("qemu:///system")
    connection.domainEventRegisterAny(None, libvirt.VIR_DOMAIN_EVENT_ID_LIFECYCLE, on_event, None)
    return connection, starts


def measure(client: Client, figures: Figures) -> None:
    if client.status()["accelerator"] != "kvm" or not APPARMOR.exists():
        raise RuntimeError("this needs KVM and AppArmor, as in tools/testhost --vm")

    with client.without_pools(), ThreadPoolExecutor(1) as thread:
        # The first create also waits for the template.
        model = client.rest("GET", f"/sandboxes/{client.create()}")
        client.delete(model["id"])
        xml = plain.describe(model, plain.DEVICES + NIC, more=NO_PROBE_OR_PROFILE)
        connection, starts = watch_starts()
        plain.remove(connection)
        plain.FOLDER.mkdir()
        try:
            host.output("qemu-img", "create", "-q", "-f", "qcow2", plain.FOLDER / "disk",
                        str(model["disk"]))
            # Interleaved, so that other load on the machine affects both alike.
            for _ in figures.rounds(seconds=SECONDS):
                host.wait_for(lambda: not any((host.STATE / "machines").iterdir()),
                              "the last machine to go", pause=1)
                asked = time.perf_counter()
                domain = connection.createXML(xml, libvirt.VIR_DOMAIN_START_PAUSED)
                _name, started = starts.get(timeout=TIMEOUT_SECONDS)
                if profile_of(plain.NAME).startswith("libvirt-"):
                    raise RuntimeError("the plain domain has a profile")
                figures.add("plain.start", (started - asked) * 1000)
                domain.destroy()

                asked = time.perf_counter()
                creating = thread.submit(client.create)
                name, started = starts.get(timeout=TIMEOUT_SECONDS)
                sandbox = creating.result()
                if not profile_of(name).endswith("(enforce)"):
                    raise RuntimeError(f"AppArmor does not confine {name}: {profile_of(name)}")
                figures.add("start", (started - asked) * 1000)
                client.delete(sandbox)
        finally:
            plain.remove(connection)
