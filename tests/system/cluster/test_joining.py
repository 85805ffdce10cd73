# SPDX-License-Identifier: LGPL-2.1-or-later
"""Making a cluster, joining and leaving it."""

import json
import time

import pytest

from harness.wait import wait_for
from membership import (FOLDER, etcdctl, findings, hosts, init, join, listeners, refusal, token,
                        voters)

pytestmark = [pytest.mark.slow, pytest.mark.alone]


def assert_alone(node):
    assert list(hosts(node)) == [node.name]
    assert not listeners(node)
    assert {each.name for each in node.path(FOLDER).glob("*")} <= {"id"}


def test_a_host_joins_and_leaves_with_its_sandbox(node1, node2):
    sandbox = node2.alice.new()
    sandbox.sh("echo kept >/tmp/note")
    init(node1)
    assert join(node2, token(node1)).json["name"] == "node2"
    for node in node1, node2:
        wait_for(lambda: voters(node) == {"node1", "node2"}, "both to be members of etcd")
        assert [(each["address"], each["state"]) for each in hosts(node).values()] == [
            (node1.address, "up"), (node2.address, "up")]
    assert sandbox.via(node1).sh("cat /tmp/note") == "kept"
    assert {level for level, _ in findings(node2).values()} == {"ok"}

    node2.root.croftctl("cluster", "leave")
    assert_alone(node2)
    assert sandbox.sh("cat /tmp/note") == "kept"
    wait_for(lambda: list(hosts(node1)) == ["node1"], "node1 to be the only host")
    assert len(etcdctl(node1, "member", "list").text.splitlines()) == 1
    node1.root.croftctl("cluster", "leave")
    assert_alone(node1)


def test_the_first_host_can_leave(node1, node2):
    init(node1)
    join(node2, token(node1))
    node1.root.croftctl("cluster", "leave")
    assert_alone(node1)
    join(node1, token(node2), "--name", "again")
    members = voters(node1)
    node1.root.croftctl("cluster", "leave")
    assert members == {"again", "node2"}


def test_bad_input_leaves_the_host_alone(node1):
    address = "--address", node1.address
    for words, cause in [
            (["init"], "--address"),
            (["init", "--address", "192.0.2.1"], "does not have"),
            (["init", *address, "--name", "Node_1"], "not a valid host name"),
            (["init", *address, "--etcd", "172.30.0.1:2379"], "not a URL"),
            (["init", *address, "--etcd", "http://172.30.0.1:2379"], "mutual TLS"),
            (["init", *address, "--etcd", "http://127.0.0.1:9"], "cannot reach"),
            (["init", *address, "--etcd-ca", "/etc/hostname"], "--etcd"),
            (["join", "hello"], "not a token"),
            (["join", f"croft1_{node1.address}_{'0' * 64}_{'0' * 32}"], "7471"),
            (["token"], "in no cluster"),
            (["leave"], "in no cluster")]:
        assert cause in refusal(node1, "cluster", *words)
        assert_alone(node1)
    assert node1.alice.croftctl("cluster", "init", *address, check=False).status == 5


def test_a_missing_etcd_is_named(node1, node2):
    init(node1)
    text = token(node1)
    node2.run("chmod", "-x", "/usr/bin/etcd")
    try:
        assert "apt install etcd-server" in refusal(node2, "cluster", "join", text)
        assert "apt install etcd-server" in refusal(node2, "cluster", "init")
    finally:
        node2.run("chmod", "+x", "/usr/bin/etcd")
    assert_alone(node2)


def test_a_token_expires_pins_its_cluster_and_serves_once(node1, node2):
    init(node1)
    brief, text = token(node1, "--expires", "1s"), token(node1)
    prefix, address, pin, secret = text.split("_")
    assert secret not in etcdctl(node1, "get", "--prefix", "").text
    time.sleep(1)
    assert "expired" in refusal(node2, "cluster", "join", brief)
    assert "not of the cluster" in refusal(node2, "cluster", "join", text.replace(pin, pin[::-1]))
    assert "unknown" in refusal(node2, "cluster", "join", text.replace(secret, secret[::-1]))
    assert "has a host named node1" in refusal(node2, "cluster", "join", text, "--name", "node1")
    assert_alone(node2)

    join(node2, "-", input=f"\ufeff {text[:70]}\r\n{text[70:]} \r\n")
    join(node2, text[:70], text[70:])
    assert "already in a cluster" in refusal(node2, "cluster", "init")
    node2.root.croftctl("cluster", "leave")
    assert "has been used" in refusal(node2, "cluster", "join", text)
    join(node2, "-", input=node1.root.croftctl("cluster", "token").stdout)


def test_settings_must_agree(node1, node2):
    init(node1)
    text = token(node1)
    node2.apply_settings(PriceTiny="0.5")
    assert "PriceTiny=off" in refusal(node2, "cluster", "join", text)
    assert_alone(node2)
    node2.apply_settings()
    join(node2, text)
    node2.apply_settings(PriceTiny="0.5")
    wait_for(lambda: hosts(node1)["node2"]["state"] == "up", "node2 to be back")
    assert findings(node1)["settings"] == ("error", "Unlike this host, node2 has PriceTiny=0.5")


def test_a_host_two_releases_apart_is_refused(node1, node2):
    init(node1)
    etcdctl(node1, "put", "/croft/1/members/later",
            json.dumps({"address": "172.30.0.99", "id": "0" * 20, "version": "9.2.0"}))
    assert "later has 9.2.0" in refusal(node2, "cluster", "join", token(node1))
    assert_alone(node2)
    node1.root.croftctl("host", "forget", "later")


@pytest.mark.parametrize("unit", ["croft-machined.service", "croft-clusterd.service"])
def test_a_kill_leaves_the_host_alone_or_joined(node1, node2, unit):
    def kill_when(has_begun, *words):
        with node2.root.popen("croftctl", "cluster", *words):
            while not has_begun():
                time.sleep(0.001)
            node2.kill(unit)

    init(node1)
    text = token(node1)
    kill_when(lambda: node2.is_member, "join", text)
    wait_for(lambda: voters(node1) == {"node1", "node2"}, "the join to finish by itself")
    join(node2, text)

    kill_when(lambda: not node2.is_member, "leave")
    wait_for(lambda: list(hosts(node1)) == ["node1"], "the leave to finish by itself")
    wait_for(lambda: not node2.path(f"{FOLDER}/authority.pem").exists(), "the keys to go")
    assert_alone(node2)
    token(node1)


@pytest.fixture
def own_etcd(node1):
    """An etcd with mutual TLS that is not Croft's. It gives the flags of "cluster init"."""
    url, folder = f"https://{node1.address}:2379", "/run/own-etcd"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30"
    node1.run("sh", "-ec", f"""mkdir {folder}; cd {folder}
        {request} -subj /CN=ca -keyout ca.key -out ca.pem
        {request} -subj /CN=etcd -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{node1.address}
        systemd-run --collect --unit=own-etcd --service-type=notify --same-dir etcd \
            --listen-client-urls {url} --advertise-client-urls {url} --client-cert-auth \
            --cert-file cert.pem --key-file key.pem --trusted-ca-file ca.pem
        sed 's/$/\r/' cert.pem >crlf.pem""")
    yield ["--etcd", f"{url}/", "--etcd-ca", f"{folder}/ca.pem", "--etcd-cert",
           f"{folder}/crlf.pem", "--etcd-key", f"{folder}/key.pem"]
    node1.run("sh", "-c", f"systemctl stop own-etcd; rm -r {folder}")


def test_an_existing_etcd(cluster, node1, node2, own_etcd):
    try:
        init(node1, *own_etcd)
        join(node2, token(node1))
        assert listeners(node1) == listeners(node2) == {7471}
        assert voters(node2) == set()
        assert {level for level, _ in findings(node2).values()} == {"ok"}
        node1.root.croftctl("cluster", "leave")
        assert "already has a cluster, with the host node2" in refusal(
            node1, "cluster", "init", "--address", node1.address, *own_etcd)
        node2.root.croftctl("cluster", "leave")
        init(node1, *own_etcd)
    finally:
        cluster.leave()
