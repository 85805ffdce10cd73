# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the test host cannot show. These touch only the sandboxes that they make."""

import re
from pathlib import Path

import pytest

from harness import run

pytestmark = pytest.mark.real_host


@pytest.fixture(scope="module")
def clone(root):
    sandbox = root.new(size="tiny")
    yield sandbox
    sandbox.delete()


def test_doctor_finds_no_error(root):
    assert root.croftctl("doctor", check=False).status == 0


def test_guests_run_on_kvm(clone):
    descriptors = Path(f"/proc/{clone.qemu_pid()}/fd").iterdir()
    assert "anon_inode:kvm-vm" in [str(path.readlink()) for path in descriptors]
    assert clone.sh("systemd-detect-virt") == "kvm"


def test_a_clone_works_with_apparmor_enforcing(root, clone):
    process = Path(f"/proc/{clone.qemu_pid()}")
    profile = (process / "attr/apparmor/current").read_text().strip()
    assert profile.startswith("libvirt-") and profile.endswith("(enforce)")

    # A host that had fallen back to cold boots would pass the rest.
    assert root.call("Status")["fastPath"]
    assert clone.sh("echo alive") == "alive"
    denials = run("journalctl", "--quiet", "--boot", "--output=cat", "_TRANSPORT=kernel",
                  "_TRANSPORT=audit").stdout.decode(errors="replace").splitlines()
    assert not [line for line in denials if "DENIED" in line and profile.split()[0] in line]


def test_a_guest_has_kvm_only_if_nesting_is_allowed(clone):
    files = [Path("/etc/croft/croft.conf"), *sorted(Path("/etc/croft/croft.conf.d").glob("*.conf"))]
    text = "\n".join(file.read_text() for file in files if file.exists())
    values = re.findall(r"(?m)^\s*AllowNesting\s*=\s*(\w*)", text) or ["no"]
    if values[-1].lower() in ("yes", "true", "on", "1"):
        # KVM_CREATE_VM gives a descriptor.
        make = "import fcntl; print(fcntl.ioctl(open('/dev/kvm', 'wb'), 0xAE01))"
        assert int(clone.exec("python3", "-c", make).text) > 2
    else:
        clone.sh("modprobe -qa kvm_intel kvm_amd; ! grep -wE 'vmx|svm' /proc/cpuinfo && "
                 "test ! -e /dev/kvm", user="root")


def test_memory_survives_a_fork_and_a_stop(clone):
    clone.sh("echo remembered >/dev/shm/note")
    [copy] = clone.fork()
    try:
        copy.call("Stop")
        assert copy.call("Resume")["memoryRestored"]
        assert copy.sh("cat /dev/shm/note") == "remembered"
    finally:
        copy.delete()
