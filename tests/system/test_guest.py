# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the agent's connections need of a real guest: its address, sshd, and the croft command."""

import contextlib
import json
import socket
import threading

import pytest

from harness import run, wait_for
from harness.link import DATA, END, EOF, INFO, Stream, decode

# Each answers with the address that it was called at. The test waits for the last one.
SERVERS = """
import select, socket
servers = [socket.create_server(a) for a in [("127.0.0.1", 8002), ("0.0.0.0", 8001)]]
while True:
    with select.select(servers, [], [])[0][0].accept()[0] as peer:
        peer.sendall(peer.getsockname()[0].encode())
"""
AWKWARD = "a b\n\"c\" 'd' \\ $(x) %h #"


@pytest.fixture(scope="module")
def guest(alice):
    return alice.new(env={"AWKWARD": AWKWARD})


def open_stream(sandbox, op, **fields):
    return Stream(sandbox.describe()["machine"], op, **fields)


def dial(sandbox, port, **fields):
    with open_stream(sandbox, "dial", port=port, **fields) as stream:
        # A refused dial may have ended already.
        with contextlib.suppress(BrokenPipeError):
            stream.send(EOF)
        data, end = stream.finish()
    return end.get("error", data.decode())


def ssh(sandbox, folder, let_in, shown, user, command):
    """Runs OpenSSH against a port here that leads to the guest's sshd."""
    def upward(peer):
        with contextlib.suppress(OSError):
            while data := peer.recv(65536):
                stream.send(DATA, data)
            stream.send(EOF)

    def carry():
        with server.accept()[0] as peer:
            (thread := threading.Thread(target=upward, args=[peer])).start()
            while (record := stream.receive())[0] not in (EOF, END):
                with contextlib.suppress(OSError):
                    peer.sendall(record[1])
            with contextlib.suppress(OSError):
                peer.shutdown(socket.SHUT_WR)
            thread.join()

    key = (folder / f"{let_in}.pub").read_text()
    (folder / "known").write_text(f"guest {sandbox.describe()['hostKey']}\n")
    with socket.create_server(("127.0.0.1", 0)) as server, \
            open_stream(sandbox, "ssh", authorizedKey=key) as stream:
        (carrier := threading.Thread(target=carry, daemon=True)).start()
        result = run("ssh", "-F/dev/null", "-oBatchMode=yes", "-oKexAlgorithms=curve25519-sha256",
                     "-oHostKeyAlias=guest", f"-oUserKnownHostsFile={folder}/known", "-i",
                     folder / shown, "-p", server.getsockname()[1], f"{user}@127.0.0.1", command,
                     check=False)
        carrier.join()
    return result


def test_a_dial_finds_the_guests_address_or_does_without(guest):
    address = guest.describe()["address"]
    guest.exec("python3", "-ISc", SERVERS, flags=["--detach"])
    wait_for(lambda: dial(guest, 8001) == address, "the server")
    assert dial(guest, 8002) == "not_listening"
    assert dial(guest, 8002, localhost=1) == "127.0.0.1"
    assert dial(guest, 7470, localhost=1) == "not_listening"

    guest.sh("ip -4 address flush scope global", user="root")
    assert dial(guest, 8001) == "127.0.0.75"
    assert dial(guest, 8002) == "not_listening"


def test_sshd_lets_in_one_key_and_leaves_nothing(guest, tmp_path):
    for name in "mine", "other":
        run("ssh-keygen", "-qN", "", "-t", "ed25519", "-f", tmp_path / name)
    guest.sh(f"mkdir -p .ssh; echo '{(tmp_path / 'other.pub').read_text()}' >.ssh/authorized_keys")

    result = ssh(guest, tmp_path, "mine", "mine", "user", 'echo "$AWKWARD"; command -v croft')
    assert result.text == f"{AWKWARD}\n/usr/local/bin/croft", result
    assert b"Permission denied" in ssh(guest, tmp_path, "mine", "other", "user", "true").stderr
    assert ssh(guest, tmp_path, "other", "other", "root", "id -u").text == "0"
    wait_for(lambda: guest.sh("ls /run/croft/ssh; pgrep sshd; true") == "", "sshd to be gone")


def test_croft_needs_nothing_of_the_image(guest):
    # Two at once, as their first use, with the image's libraries out of sight.
    shown = guest.sh("unshare -m sh -ec 'mount -t tmpfs none /usr/lib;"
                     " croft --version >/dev/null & croft show $CROFT_ID --json; wait $!'",
                     user="root")
    assert json.loads(shown)["id"] == guest.id
    assert guest.sh("croft --version") == run("croft", "--version").text


def test_an_isolated_sandbox_has_no_command_and_no_listener(alice):
    assert alice.new(isolated=True).sh(
        "command -v croft; grep -i 4A00007F /proc/net/tcp; echo none") == "none"


def test_a_fork_has_its_own_identity_and_no_connection_of_its_parents(guest):
    with open_stream(guest, "listen", port=9000) as listener:
        assert decode(listener.receive()[1]) == {"port": "9000"}
        guest.exec("exec 3<>/dev/tcp/127.0.0.1/9000; read -r line <&3; echo \"$?$line\" >heard",
                   flags=["--detach"])
        with open_stream(guest, "accept", **decode(listener.receive()[1])) as connection:
            assert connection.receive() == (INFO, b"")
            [child] = guest.fork()
            connection.send(DATA, b"still here\n")
            wait_for(lambda: guest.sh("cat heard; true") == "0still here", "the parent to hear")

    # The very first command finds the listener.
    assert json.loads(child.sh("croft show $CROFT_ID --json"))["id"] == child.id
    assert child.sh("cat heard") == "1"
    assert dial(child, 9000, localhost=1) == "not_listening"
