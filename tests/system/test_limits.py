# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the gateways may claim, and how much memory the services may take."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import MANAGER_PATH, main_pid, run, systemctl, wait_for

GATEWAYS = {"croft-gatewayd.service": "croft-gateway",
            "croft-gatewayd@edge.service": "croft-gateway-edge",
            "croft-gatewayd@guest.service": "croft-gateway-guest"}


def use_every_gateway():
    for name in "api", "edge", "guest":
        run("curl", "-s", "--unix-socket", f"/run/croft/{name}.sock", "http://localhost/health")
    return [main_pid(unit) for unit in GATEWAYS]


class PeakMemory:
    def __init__(self, unit):
        self.process = Path(f"/proc/{main_pid(unit)}")
        (self.process / "clear_refs").write_text("5")
        self.before = self.read()

    def read(self):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", (self.process / "status").read_text())[1])

    def growth(self):
        return self.read() - self.before


def test_each_gateway_has_its_own_user_and_one_restart_is_for_all():
    before = use_every_gateway()
    assert [Path(f"/proc/{pid}").owner() for pid in before] == list(GATEWAYS.values())
    systemctl("restart", "croft-gatewayd")
    wait_for(lambda: not {*before, 0} & {main_pid(unit) for unit in GATEWAYS}, "new processes")
    assert all(use_every_gateway())


@pytest.mark.parametrize("user", GATEWAYS.values())
def test_a_gateway_can_pass_on_only_its_own_kind_of_identity(user, alice):
    def call(method, *option, interface="Manager"):
        result = run("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "busctl",
                     "call", "org.croft.Machine1", MANAGER_PATH, f"org.croft.Machine1.{interface}",
                     method, "a{sv}", str(int(bool(option))), *option, check=False)
        return (result.stdout + result.stderr).decode()

    answers = {"croft-gateway": call("DescribeCaller", "caller", "(uu)", "0", "1"),
               "croft-gateway-edge": call("DescribeCaller", "callerKey", "s", alice.key().text),
               "croft-gateway-guest": call("DescribeCaller", "callerTicket", "s", "made_up")}
    own = answers.pop(user)
    assert {"croft-gateway": '"root"', "croft-gateway-edge": '"alice"',
            "croft-gateway-guest": "not a running sandbox"}[user] in own
    for other, answer in answers.items():
        assert f"Only the gateway that runs as {other} " in answer
    assert "must say who is calling" in call("ListSandboxes")
    assert '"checks"' in call("GetHealth", interface="Fleet")


def test_every_service_has_a_memory_limit():
    files = systemctl("list-unit-files", "--no-legend", "--type=service", "croft*").splitlines()
    units = [line.split()[0].replace("@.", "@0.") for line in files]
    assert len(units) >= 15
    assert [unit for unit in units
            if not systemctl("show", "--value", "--property=MemoryMax", unit).isdigit()] == []


def test_bodies_of_too_many_variables_cost_little_more_than_their_size(alice):
    key = alice.key()
    body = json.dumps({"env": {f"V{n}": "x" for n in range(250_000)}}).encode()
    key.rest("GET", "/whoami", expect=200)
    peaks = [PeakMemory(f"croft-{name}.service") for name in ("gatewayd@edge", "machined")]
    with ThreadPoolExecutor(6) as clients:
        list(clients.map(lambda _: key.rest("POST", "/sandboxes", body=body, expect=413), range(6)))
    assert sum(peak.growth() for peak in peaks) < 3 * 6 * len(body)
