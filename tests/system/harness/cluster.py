# SPDX-License-Identifier: LGPL-2.1-or-later
"""The hosts of tools/testhost cluster, and the network between them."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import host
from .bus import BusError
from .node import STATE, SUBNET, Node, testhost
from .wait import wait_for

SUPPLIES = Path("/var/cache/croft-testhost/supplies")


class Cluster:
    # The tests' own. A server that a test starts there is within every host's reach.
    address = f"{SUBNET}.254"

    def __init__(self):
        name = os.environ["CROFT_CLUSTER"]
        self.nodes = [Node(name, number) for number in range(1, 10)
                      if (STATE / f"{name}-node{number}").exists()]
        self.has_faults = True
        self.restore()

    def __iter__(self):
        return iter(self.nodes)

    def __len__(self):
        return len(self.nodes)

    def __getitem__(self, name):
        return {node.name: node for node in self}[name]

    def each(self, function):
        """Calls function(node) for all at once, and returns the results."""
        with ThreadPoolExecutor(len(self)) as threads:
            return list(threads.map(function, self))

    def supply(self, name):
        """Where the tests themselves find what a host has as /opt/croft/supplies/NAME."""
        return SUPPLIES / self.nodes[0].path(f"/opt/croft/supplies/{name}").readlink().name

    def cut(self, *nodes):
        """Silently drops all of one host's packets, or only those between two."""
        self.has_faults = True
        testhost("cluster", "cut", *nodes)

    def delay(self, node, milliseconds):
        """Each way."""
        self.has_faults = True
        testhost("cluster", "delay", node, milliseconds)

    def heal(self):
        if self.has_faults:
            testhost("cluster", "heal")
        self.has_faults = False

    def restore(self):
        """Ends all faults and changes of settings."""
        self.heal()
        self.each(Node.boot)
        self.each(Node.apply_settings)

    def expect(self, pattern):
        """Allows such warnings in every host's journal, for this test."""
        for node in self:
            node.journal.expect(pattern)

    def hosts_up(self, node):
        """The names of the hosts that this one takes to be up."""
        listed = node.root.croftctl("host", "list", "--json", check=False)
        return {each["name"] for each in listed.json["hosts"] if each["state"] == "up"} \
            if listed.status == 0 else set()

    def wait_until_whole(self):
        """Until every member sees all the others."""
        members = [node for node in self if node.is_member]
        for node in members:
            wait_for(lambda: self.hosts_up(node) >= {each.name for each in members},
                     f"{node} to see every host", 120)

    def wait_until_down(self, node, seen_by):
        wait_for(lambda: node.name not in self.hosts_up(seen_by), f"{seen_by} to miss {node}")

    def join(self):
        if not all(node.is_member for node in self):
            testhost("cluster", "join")
        self.wait_until_whole()

    def leave(self):
        for node in reversed(self.nodes):
            if node.is_member:
                node.root.croftctl("cluster", "leave")

    def inventory(self):
        return set().union(*self.each(host.inventory))

    def remove_all_but(self, kept):
        refusals = []

        def try_to_remove():
            # A host's copy of a key outlives the key for a moment.
            for node in self:
                try:
                    host.remove_all_but(kept, node)
                except BusError as refusal:
                    refusals.append(refusal)
            return self.inventory() <= kept

        try:
            wait_for(lambda: self.inventory() <= kept or try_to_remove(), "the clean-up")
        except AssertionError as timeout:
            raise timeout from (refusals[-1] if refusals else None)
