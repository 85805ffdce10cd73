# SPDX-License-Identifier: LGPL-2.1-or-later
"""The administrator's commands for a cluster."""

import re

FOLDER = "/var/lib/croft/cluster"
CHECKS = {"cluster", "certificate", "quorum", "etcd", "hosts", "versions", "clocks", "settings"}
LEVELS = ["ok", "warning", "error"]


def init(node, *flags):
    return node.root.croftctl("cluster", "init", "--address", node.address, *flags)


def token(node, *flags):
    return node.root.croftctl("cluster", "token", *flags).json["token"]


def join(node, *words, **options):
    return node.root.croftctl("cluster", "join", *words, **options)


def refusal(node, *words):
    result = node.root.croftctl(*words, check=False)
    assert result.status != 0, result
    return result.error["message"]


def hosts(node):
    return {each["name"]: each for each in node.root.croftctl("host", "list").json["hosts"]}


def voters(node):
    return {name for name, each in hosts(node).items() if each["etcd"]}


def findings(node):
    """The worst level of each of doctor's checks of the cluster, with its message."""
    found = node.root.croftctl("doctor", check=False).json["findings"]
    return {each["check"]: (each["level"], each["message"])
            for each in sorted(found, key=lambda each: LEVELS.index(each["level"]))
            if each["check"] in CHECKS}


def listeners(node):
    """Those of the cluster's TCP ports that are open."""
    return {int(port) for port in re.findall(r":(747[123]) ", node.run("ss", "-Hltn").text)}


def etcdctl(node, *words):
    return node.run("etcdctl", f"--endpoints=https://{node.address}:7472",
                    f"--cacert={FOLDER}/authority.pem", f"--cert={FOLDER}/identity.pem",
                    f"--key={FOLDER}/identity.pem", *words)
