# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the base image promises, seen from inside a sandbox."""


def test_it_has_finished_booting(shared_sandbox):
    assert shared_sandbox.sh("systemctl is-system-running") == "running"


def test_the_user_has_sudo_and_the_tools(shared_sandbox):
    assert shared_sandbox.sh("id -un; sudo -n id -un 2>&1").split() == ["user", "root"]
    assert shared_sandbox.sh("python3 -c 'print(6 * 7)'") == "42"
    assert len(shared_sandbox.sh("which curl git ps").split()) == 3


def test_a_login_shell_starts_no_other_program(shared_sandbox):
    # The eleventh field counts the page faults of the children that have ended.
    script = "read -ra stat </proc/$$/stat; echo ${stat[10]}"
    assert shared_sandbox.sh(f"bash -lc '{script}'") == "0"
    path = shared_sandbox.sh("sudo env PATH=/bin bash -lc 'echo $PATH'")
    assert "/usr/sbin" in path.split(":")


def test_the_kernel_has_its_modules(shared_sandbox):
    assert "overlay" in shared_sandbox.sh("sudo modprobe overlay && cat /proc/filesystems")


def test_nothing_runs_on_a_timer_or_waits_for_a_login(shared_sandbox):
    assert shared_sandbox.sh("systemctl list-timers --no-legend") == ""
    running = set(shared_sandbox.sh("ps -eo comm=").split())
    assert "systemd" in running and not running & {"agetty", "qemu-ga"}


def test_sshd_answers_with_the_sandboxs_own_key(shared_sandbox):
    # Debian 13's prints its comments among the keys.
    offered = shared_sandbox.sh("ssh-keyscan -T 60 -t ed25519 localhost | grep -v '^#'").split()
    own = shared_sandbox.sh("cat /etc/ssh/ssh_host_*.pub").splitlines()
    assert [key.split()[:2] for key in own] == [offered[1:3]]


def test_its_own_name_resolves(shared_sandbox):
    assert shared_sandbox.name in shared_sandbox.sh('getent hosts "$(hostname)"')
