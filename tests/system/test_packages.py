# SPDX-License-Identifier: LGPL-2.1-or-later
"""The installed packages. What needs a host to spare is in reinstall-host and check-packages."""

from pathlib import Path

import pytest

from harness import main_pid, run
from harness.guest import boot_id


def test_an_upgrade_restarts_the_services_and_no_guest(alice, sandbox):
    stopped = alice.new()
    for each in (sandbox, stopped):
        each.sh("echo remembered >/dev/shm/note")
    stopped.call("Stop")
    qemu, boot, service = sandbox.qemu_pid(), boot_id(sandbox), main_pid("croft-machined.service")

    run("dpkg", "--install", *Path("/opt/packages").glob("*.deb"))

    assert main_pid("croft-machined.service") not in (0, service)
    assert (sandbox.qemu_pid(), boot_id(sandbox), stopped.state) == (qemu, boot, "stopped")
    assert stopped.call("Resume")["memoryRestored"]
    for each in (sandbox, stopped):
        assert each.exec("cat /dev/shm/note").text == "remembered"


@pytest.mark.parametrize("linked", [False, True])
def test_a_purge_keeps_the_data_and_says_how_to_delete_it(tmp_path, linked):
    state, settings = tmp_path / "var/lib/croft", tmp_path / "etc/croft"
    disk = (tmp_path / "other-disk" if linked else state) / "store/disk"
    for path in (disk, settings / "croft.conf", tmp_path / "var/lib/other"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("kept")
    if linked:
        state.symlink_to(tmp_path / "other-disk")

    said = run("env", f"DPKG_ROOT={tmp_path}", "DPKG_MAINTSCRIPT_PACKAGE=croft",
               "DPKG_MAINTSCRIPT_NAME=postrm", "/var/lib/dpkg/info/croft.postrm", "purge").text

    assert disk.read_text() == "kept" and not settings.exists()
    advice = said.partition("run as root: ")[2].split()
    run(*(f"{tmp_path}{word}" if word.startswith("/") else word for word in advice))
    assert not disk.exists() and (tmp_path / "var/lib/other").exists()


def test_the_command_speaks_german(alice, folder):
    # Messages go by the locale's name alone.
    (folder / "de_DE.UTF-8").symlink_to("/usr/lib/locale/C.utf8")
    german = {"LC_ALL": "de_DE.UTF-8", "LOCPATH": str(folder)}
    assert "Listet Ihre Sandboxen auf" in alice.croft("--help", env=german).text
    assert alice.croft("show", "missing", env=german, check=False).error["code"] == "not_found"
