# SPDX-License-Identifier: LGPL-2.1-or-later
"""Hosts that die, come back and are forgotten, and their certificates."""

import pytest

from harness.wait import wait_for
from membership import FOLDER, etcdctl, findings, hosts, join, refusal, token, voters

pytestmark = pytest.mark.slow
IDENTITY = f"{FOLDER}/identity.pem"
FORGOTTEN = "has forgotten this host"


@pytest.fixture(autouse=True)
def etcd_may_hang(cluster):
    """In its stop, on connections to a host that has vanished."""
    cluster.expect("croft-etcd.service.*(timed out|status=9/KILL|result 'timeout')")


@pytest.fixture
def pair(cluster):
    """Only node1 and node2 are members."""
    for node in cluster.nodes[2:]:
        node.root.croftctl("cluster", "leave")
    cluster.wait_until_whole()
    wait_for(lambda: voters(cluster["node1"]) == {"node1", "node2"}, "two members of etcd")


def has_quorum(node):
    return node.root.croftctl("cluster", "token", check=False).status == 0


def come_back(node, through):
    node.journal.expect(FORGOTTEN)
    node.boot()
    wait_for(lambda: '"forgotten":true' in node.path(f"{FOLDER}/membership.json").read_text(),
             f"{node} to notice")
    assert findings(node)["cluster"] == ("error", "The cluster has forgotten this host")
    assert node.name not in hosts(through)
    assert "leave" in refusal(node, "cluster", "join", token(through))
    node.root.croftctl("cluster", "leave")
    join(node, token(through))
    assert node.name in voters(node)


def test_only_a_host_that_is_down_is_forgotten(node1):
    assert "node2 is up" in refusal(node1, "host", "forget", "node2")
    assert "cluster leave" in refusal(node1, "host", "forget", "node1")
    assert "There is no host" in refusal(node1, "host", "forget", "node0")


@pytest.mark.parametrize("survivor_reboots", [False, True])
def test_one_of_two_dies_for_good(node1, node2, pair, survivor_reboots):
    key = node2.alice.key()
    etcdctl(node2, "put", "/written-last", "kept")
    node2.cut_power()
    if survivor_reboots:
        node1.cut_power()
        node1.boot()
    assert "--force" in refusal(node1, "cluster", "leave")
    assert findings(node1)["quorum"][0] == "error"

    node1.root.croftctl("host", "forget", "node2")
    assert list(hosts(node1)) == ["node1"]
    assert etcdctl(node1, "get", "--print-value-only", "/written-last").text == "kept"
    assert key.via(node1).rest("GET", "/whoami", expect=200).json["owner"] == "alice"
    come_back(node2, node1)
    first, second = (etcdctl(node, "get", "-w", "json", "/written-last").json["kvs"]
                     for node in (node1, node2))
    assert first == second
    etcdctl(node1, "del", "/written-last")

    # It must not start alone a second time.
    node1.systemctl("restart", "croft-etcd.service")
    wait_for(lambda: has_quorum(node1), "a quorum")
    assert len(etcdctl(node1, "member", "list").text.splitlines()) == 2


def test_a_host_that_is_cut_off_leaves_by_force(cluster, node1, node2, pair):
    cluster.cut(node2)
    assert "--force" in refusal(node2, "cluster", "leave")
    node2.root.croftctl("cluster", "leave", "--force")
    assert list(hosts(node2)) == ["node2"]
    cluster.heal()
    node1.root.croftctl("host", "forget", "node2")
    assert has_quorum(node1)


def test_one_of_three_dies_for_good(cluster, node1, node2, node3):
    node3.cut_power()
    cluster.wait_until_down(node3, node1)
    assert "would have no quorum" in refusal(node2, "cluster", "leave")
    assert findings(node1)["hosts"][0] == "warning"
    node1.root.croftctl("host", "forget", "node3")
    assert "node3" not in etcdctl(node1, "member", "list").text
    come_back(node3, node2)


def test_two_of_three_die(cluster, node1, node2, node3):
    for node in node2, node3:
        node.cut_power()
    assert "add --force" in refusal(node1, "host", "forget", "node3")
    node1.root.croftctl("host", "forget", "node3", "--force")
    node2.boot()
    wait_for(lambda: voters(node1) == {"node1", "node2"}, "node2 to be a member of etcd again")
    come_back(node3, node1)


def test_a_member_that_lost_its_data_is_made_anew(node1, node2, node3):
    def member_id():
        return [line.split(",")[0] for line in etcdctl(node1, "member", "list").text.splitlines()
                if ", node3," in line and line.endswith("false")]

    before = member_id()
    node3.systemctl("stop", "croft-etcd.service")
    node3.run("rm", "-r", f"{FOLDER}/etcd")
    wait_for(lambda: member_id() not in ([], before), "a new member")


def certify(node, days):
    """Gives the host a certificate that ends in so many days."""
    node.run("sh", "-ec", f"""cd {FOLDER}
        {{ openssl pkey -in identity.pem
           openssl x509 -x509toreq -in identity.pem -key identity.pem -copy_extensions copy |
               openssl x509 -req -CA authority.pem -CAkey authority.key -copy_extensions copy \
                   -days {days}
           cat authority.pem; }} >new.pem
        mv new.pem identity.pem""", user="croft-cluster", cwd="/")


def lasts(node, days):
    return node.run("openssl", "x509", "-in", IDENTITY, "-checkend", days * 86400,
                    check=False).status == 0


def served(node, port):
    """Whether the certificate at that port is the host's newest."""
    shown = node.run("openssl", "s_client", "-connect", f"{node.address}:{port}", "-cert", IDENTITY,
                     check=False).text
    return node.run("openssl", "x509", "-in", IDENTITY).text in shown


def test_a_certificate_renews_itself(node1, node2, pair):
    certify(node2, 29)
    wait_for(lambda: lasts(node2, 89), "a renewal")
    for port in 7471, 7472, 7473:
        wait_for(lambda: served(node2, port), f"port {port} to have the new certificate")
    assert findings(node1)["hosts"][0] == "ok"


def test_a_host_that_was_off_past_its_certificate_comes_back(cluster, node1, node2, pair):
    node2.systemctl("mask", "--runtime", "--now", "croft-clusterd.service")
    certify(node2, -1)
    assert not lasts(node2, 0)
    node2.shut_down()
    node2.boot()
    wait_for(lambda: has_quorum(node1) and has_quorum(node2), "a quorum")
    cluster.wait_until_whole()
    assert lasts(node2, 89)
    assert findings(node1)["hosts"][0] == "ok"
