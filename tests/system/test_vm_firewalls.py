# SPDX-License-Identifier: LGPL-2.1-or-later
"""Debian's own Docker, ufw and firewalld beside Croft. vm-reboot has them start with the host."""

import contextlib

import pytest

from harness import end_service, run, systemctl, wait_for
from harness.forwarding import REMOVE, office_reaches, office_routed_by_host, sysctl
from harness.network import PRIVATE, PUBLIC, network_findings, wait_until

pytestmark = pytest.mark.vm

NETWORKD = "croft-networkd.service"
WORKS = {PUBLIC: "public.test", PRIVATE: "refused"}


def install(package):
    run("apt-get", "--yes", "install", package, env={"DEBIAN_FRONTEND": "noninteractive"},
        timeout=900)


@contextlib.contextmanager
def docker():
    install("docker.io")
    systemctl("start", "docker.service")
    try:
        yield lambda: systemctl("restart", "docker.service")
    finally:
        systemctl("disable", "--now", "docker.socket", "docker.service", "containerd.service")
        sysctl("ipv4/ip_forward").write_text("0")
        run("iptables", "--policy", "FORWARD", "ACCEPT")


@contextlib.contextmanager
def ufw():
    install("ufw")
    run("ufw", "allow", "22/tcp")
    run("ufw", "--force", "enable")
    try:
        yield lambda: run("ufw", "reload")
    finally:
        run("ufw", "disable")


@contextlib.contextmanager
def firewalld():
    install("firewalld")
    systemctl("start", "firewalld.service")
    try:
        yield lambda: run("firewall-cmd", "--reload")
    finally:
        systemctl("disable", "--now", "firewalld.service")
        sysctl("ipv4/ip_forward").write_text("0")


@pytest.mark.parametrize("firewall", [docker, ufw, firewalld])
def test_sandboxes_reach_the_internet_and_nobody_else_is_routed(root, shared_sandbox, firewall):
    def check():
        wait_until(shared_sandbox, WORKS)
        assert shared_sandbox.sh("curl -sS public.test") == "public.test"
        assert not office_reaches(patience=5)
        wait_for(lambda: not network_findings(root, "firewall"), "doctor to be content")

    with office_routed_by_host():
        check()
        with firewall() as reload:
            check()
            reload()
            check()
            # Now the firewall was there first.
            end_service(NETWORKD)
            run(*REMOVE)
            systemctl("start", NETWORKD)
            check()
