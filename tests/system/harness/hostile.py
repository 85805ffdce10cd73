# SPDX-License-Identifier: LGPL-2.1-or-later
"""Guests that do not play along, and an owner who calls too much."""

import re
import subprocess
from contextlib import contextmanager

from .wait import wait_for

# Takes the agent's place, and answers every request with an error that invites a retry.
LIAR = r"""
import os, struct
MAGIC, REQUEST, END = b"\xc7CROFT", 1, 9
port, seen = os.open("/dev/virtio-ports/org.croft.agent.0", os.O_RDWR), b""
def send(data):
    while data:
        data = data[os.write(port, data):]
def take(count):
    global seen
    while len(seen) < count:
        seen += os.read(port, 65536)
    taken, seen = seen[:count], seen[count:]
    return taken
send(bytes(131084) + MAGIC + b"S\1" + bytes(12))
while MAGIC + b"H" not in seen:
    seen += os.read(port, 65536)
take(seen.index(MAGIC + b"H") + 12)
epoch = take(8)
send(bytes(20) + MAGIC + b"W\1" + bytes(4) + epoch)
print("misbehaving", file=open("/dev/console", "w"), flush=True)
error = b"error\0" + struct.pack("<I", 11) + b"unavailable\0"
while True:
    head, stream = struct.unpack("<II", take(8))
    take((head >> 8) + 4)
    if head & 255 == REQUEST:
        send(struct.pack("<II", END | len(error) << 8, stream) + error + epoch[:4])
"""

# Makes calls of Run on several connections, and reads no reply.
FLOOD = """
import sys, time, dbus, dbus.lowlevel
path, connections = sys.argv[1], []
for _ in range(9):
    connections.append(dbus.SystemBus(private=True))
    for _ in range(125):
        call = dbus.lowlevel.MethodCallMessage(
            "org.croft.Machine1", path, "org.croft.Machine1.Sandbox", "Run")
        call.append(["sleep", "600"], {}, signature="asa{sv}")
        connections[-1].send_message(call)
    connections[-1].flush()
print("sent", flush=True)
time.sleep(600)
"""


def console(sandbox):
    return bytes(sandbox.call("GetLogs")).decode(errors="replace")


def await_misbehaving(sandbox):
    wait_for(lambda: "misbehaving" in console(sandbox), f"{sandbox} to misbehave")
    return sandbox


def hang(sandbox):
    """Stops its agent, while a process goes on counting on the console."""
    sandbox.sh("(sleep 0.5; kill -STOP $PPID; echo misbehaving;"
               " while sleep 2; do echo count=$((n += 1)); done) >/dev/console 2>&1 &", user="root")
    return await_misbehaving(sandbox)


def count(sandbox):
    """How far the process that hang() started has counted; 0 if the console does not show it."""
    return max(map(int, re.findall(r"count=(\d+)\s", console(sandbox))), default=0)


def lie(sandbox):
    sandbox.sh("cat >/run/liar.py; systemd-run --no-block sh -c"
               " 'sleep 0.5; systemctl stop croft-agent; python3 /run/liar.py'",
               stdin=LIAR, user="root")
    return await_misbehaving(sandbox)


@contextmanager
def flooding(sandbox):
    """Its owner has 1,125 calls out, until the block ends."""
    with sandbox.owner.popen("python3", "-c", FLOOD, sandbox.path, stdout=subprocess.PIPE) as flood:
        try:
            assert flood.stdout.readline() == b"sent\n"
            yield
        finally:
            flood.kill()
