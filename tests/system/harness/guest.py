# SPDX-License-Identifier: LGPL-2.1-or-later
"""Questions that tests of the life cycle ask a guest."""

IDENTITY = {
    "machine-id": "cat /etc/machine-id",
    "host key": "cut -d ' ' -f 2 /etc/ssh/ssh_host_ed25519_key.pub",
    "hostname": "hostname",
    "MAC": "cat /sys/class/net/e*/address",
    "address": "hostname -I",
    "CROFT_ID": "echo $CROFT_ID",
}


def identity(sandbox):
    values = sandbox.sh("; ".join(IDENTITY.values())).splitlines()
    return dict(zip(IDENTITY, values, strict=True))


def boot_id(sandbox):
    return sandbox.sh("cat /proc/sys/kernel/random/boot_id")


def start_witness(sandbox):
    """Starts a process that holds a secret in its memory alone. Returns what witness() gives."""
    sandbox.sh("mkfifo /dev/shm/ask /dev/shm/answer; secret=$(od -An -N8 -tx8 /dev/urandom);"
               " (while read _ </dev/shm/ask; do echo $secret >/dev/shm/answer; done)"
               " >/dev/null 2>&1 & echo $! >/dev/shm/pid")
    return witness(sandbox)


def witness(sandbox):
    """The secret, the process id and the boot id; or None if the memory is gone."""
    return sandbox.sh("cd /dev/shm; [ -p ask ] || exit 0; kill -0 $(cat pid) && echo >ask &&"
                      " cat answer pid /proc/sys/kernel/random/boot_id", timeoutSeconds=60) or None
