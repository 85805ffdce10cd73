# SPDX-License-Identifier: LGPL-2.1-or-later
"""The installed packages. What needs a host to spare is in reinstall-host and check-packages."""

from pathlib import Path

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


def test_the_command_speaks_german(alice, folder):
    # Messages go by the locale's name alone.
    (folder / "de_DE.UTF-8").symlink_to("/usr/lib/locale/C.utf8")
    german = {"LC_ALL": "de_DE.UTF-8", "LOCPATH": str(folder)}
    assert "Listet Ihre Sandboxen auf" in alice.croft("--help", env=german).text
    assert alice.croft("show", "missing", env=german, check=False).error["code"] == "not_found"
