# SPDX-License-Identifier: LGPL-2.1-or-later
"""The cluster's hosts and faults are what the other tests take them for."""

import time

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.alone]
PORT = 7999


@pytest.fixture
def reach(cluster):
    """reach(A, B) connects to a closed port, which refuses unless the packets are lost."""
    def connect(source, target):
        try:
            source.connect((target.address, PORT), timeout=1.5).close()
        except ConnectionRefusedError:
            return True
        except TimeoutError:
            return False
    return connect


def test_each_host_has_its_name_and_no_route_out(cluster):
    for node in cluster:
        assert node.run("hostname").text == node.name
        assert node.run("ip", "route", "show", "default").text == ""


def test_users_are_those_of_the_host(node1, node2):
    assert node2.carol.run("id", "-nG").text == "carol"
    assert node2.bob.rest("GET", "/whoami", expect=200).json["owner"] == "bob"
    key = node2.alice.key()
    assert key.rest("GET", "/whoami", expect=200).json["owner"] == "alice"
    assert key.via(node1).rest("GET", "/whoami").status == 401
    assert node2.fetch("https://api.croft.localhost:7443/api/v1/whoami").status == 401


def test_a_cut_is_silent(cluster, node1, node2, reach):
    cluster.cut(node2)
    assert (reach(node1, node2), reach(node2, node1), reach(node2, cluster)) == (False,) * 3
    cluster.heal()
    assert reach(node1, node2) is True
    cluster.cut(node1, node2)
    assert reach(node1, node2) is False
    assert (reach(node1, cluster), reach(node2, cluster)) == (True, True)
    cluster.heal()
    assert reach(node1, node2) is True


def test_a_delay_holds_packets_back_each_way(cluster, node1, node2, reach):
    cluster.delay(node2, 200)
    began = time.monotonic()
    assert reach(node1, node2) is True
    assert time.monotonic() - began >= 0.4
    cluster.heal()
    assert reach(node1, node2) is True


def test_a_host_comes_back_after_a_power_cut(node1, node2, reach):
    node2.cut_power()
    assert reach(node1, node2) is False
    node2.boot()
    assert reach(node1, node2) is True
    assert node2.alice.new().sh("echo back") == "back"


def test_trouble_on_any_host_is_noticed(node2):
    node2.run("systemd-run", "--wait", "--collect", "--unit=croft-trouble", "sh", "-c",
              "kill -ABRT 0", check=False)
    assert any("status=6/ABRT" in surprise for surprise in node2.journal.take_surprises())
