# SPDX-License-Identifier: LGPL-2.1-or-later
"""A host that changes under Croft while its sandboxes are saved."""

from pathlib import Path

import pytest

from harness import BusError, kept_down, main_pid, run, status, systemctl
from harness.guest import start_witness, witness
from harness.leftovers import STATE

pytestmark = pytest.mark.vm

SERVICES = ("croft-machined.service", "croft-snapshotd.service", "croft-proxyd.service")
FSTAB = Path("/etc/fstab")


def test_kvm_is_found_when_its_module_loads_late(sandbox):
    before = start_witness(sandbox)
    sandbox.call("Stop")
    try:
        with kept_down("croft-machined.service"):
            run("modprobe", "--remove", "--wait=60000", "kvm_amd")
        assert status()["accelerator"] == "tcg"
        with pytest.raises(BusError, match="no KVM"):
            sandbox.call("Resume")
        pid = main_pid("croft-machined.service")
    finally:
        run("modprobe", "kvm_amd")
    assert sandbox.call("Resume")["memoryRestored"] and witness(sandbox) == before
    assert main_pid("croft-machined.service") == pid


def test_the_state_may_be_a_link_to_another_disk(sandbox):
    elsewhere, fstab = Path("/srv/other-disk[1]"), FSTAB.read_text()

    def mount_at(folder, text):
        FSTAB.write_text(text)
        systemctl("daemon-reload")
        folder.mkdir()
        run("mount", folder)

    before = start_witness(sandbox)
    sandbox.call("Stop")
    with kept_down(*SERVICES):
        run("umount", STATE)
        STATE.rmdir()
        mount_at(elsewhere, fstab.replace(str(STATE), str(elsewhere)))
        STATE.symlink_to(elsewhere)
    try:
        assert sandbox.call("Resume")["memoryRestored"]
        [copy] = sandbox.fork()
        assert witness(copy) == witness(sandbox) == before
        copy.delete()
    finally:
        sandbox.delete()
        with kept_down(*SERVICES):
            STATE.unlink()
            run("umount", "--lazy", elsewhere)
            elsewhere.rmdir()
            mount_at(STATE, fstab)
