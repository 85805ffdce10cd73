# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the benchmark reads from the host, and the settings that it changes there."""

import ctypes
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .figures import MIB

STATE = Path("/var/lib/croft")
SETTINGS_FILE = Path("/etc/croft/croft.conf.d/90-bench.conf")
MEMORY_TO_LEAVE_MIB = 2048


def output(*argv: str | Path) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def wait_for(condition: Callable[[], bool], what: str, pause: float = 0.1) -> None:
    deadline = time.monotonic() + 240
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"waited in vain for {what}")
        time.sleep(pause)


def field_of(path: str, name: str) -> str:
    match = re.search(rf"^{name}\s*:\s*(.*)", Path(path).read_text(), re.MULTILINE)
    if not match:
        raise RuntimeError(f"{path} has no {name}")
    return match[1]


def mib_of(path: str, name: str) -> float:
    return int(field_of(path, name).split()[0]) / 1024


def pss(pid: int) -> float:
    return mib_of(f"/proc/{pid}/smaps_rollup", "Pss")


def qemu_pid(domain: str) -> int:
    return int(Path(f"/run/libvirt/qemu/{domain}.pid").read_text())


def qemu_pids() -> list[int]:
    return [qemu_pid(f"croft-{folder.name}") for folder in (STATE / "machines").iterdir()]


def process_ms(pid: int) -> float:
    """The processor time of all its threads, with those that have ended."""
    clock = ctypes.c_int()
    if failure := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(failure, os.strerror(failure))
    return time.clock_gettime(clock.value) * 1000


def guest_processor_ms(pid: int) -> float:
    """The processor time of the threads in which a QEMU runs its guest."""
    times = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            if (thread / "comm").read_text().endswith(("/TCG\n", "/KVM\n")):
                times.append(int((thread / "schedstat").read_text().split()[0]) / 1e6)
    if not times:
        raise RuntimeError(f"process {pid} has no thread that is named as a guest's processor")
    return sum(times)


def machine_pss(machine: str) -> float:
    """All that the host runs for one sandbox: its QEMU and its link."""
    link = output("systemctl", "show", "--value", "-p", "MainPID", f"croft-link@{machine}.service")
    return pss(qemu_pid(f"croft-{machine}")) + pss(int(link))


def require_free_memory() -> None:
    if mib_of("/proc/meminfo", "MemAvailable") < MEMORY_TO_LEAVE_MIB:
        raise RuntimeError("too little memory is free to start more guests")


def stored_files() -> dict[tuple[Path, int], float]:
    """The MiB that each file of the store occupies, by its path and inode."""
    files = {}
    for folder, _, names in os.walk(STATE / "store"):
        for path in (Path(folder, name) for name in names):
            try:
                status = path.stat()
            except FileNotFoundError:
                continue
            files[path, status.st_ino] = status.st_blocks * 512 / MIB
    return files


def stored_since(before: dict[tuple[Path, int], float]) -> float:
    return sum(size for file, size in stored_files().items() if file not in before)


def has_reflinks() -> bool:
    source, copy = STATE / "bench-source", STATE / "bench-copy"
    source.write_text("data")
    status = subprocess.call(["cp", "--reflink=always", source, copy], stderr=subprocess.DEVNULL)
    source.unlink()
    copy.unlink(missing_ok=True)
    return status == 0


def facts() -> dict[str, object]:
    return {
        "processor": f"{os.cpu_count()} x {field_of('/proc/cpuinfo', 'model name')}",
        "memoryGiB": round(mib_of("/proc/meminfo", "MemTotal") / 1024),
        "loadAtStart": round(os.getloadavg()[0], 2),
        "kernel": os.uname().release,
        "qemu": output("qemu-system-x86_64", "--version").split()[3],
        "libvirt": output("virsh", "--version"),
        "filesystem": output("findmnt", "-no", "FSTYPE", "--target", STATE),
        "reflinks": has_reflinks(),
    }


def restart_machined() -> None:
    output("systemctl", "reset-failed")
    output("systemctl", "restart", "croft-machined.service")


@contextmanager
def settings(**values: int) -> Iterator[None]:
    SETTINGS_FILE.write_text("[Croft]\n" + "".join(f"{k}={v}\n" for k, v in values.items()))
    try:
        restart_machined()
        yield
    finally:
        SETTINGS_FILE.unlink()
        restart_machined()
