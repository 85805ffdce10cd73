# SPDX-License-Identifier: LGPL-2.1-or-later
"""Real OpenSSH, scp and rsync through the API, and croft forward."""

import hashlib
import os
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import API_URL, wait_for
from harness.client import HTTPS_URL, Laptop
from harness.terminal import Terminal

SERVER_PORT, CLOSED_PORT, REVERSE_PORT = 7001, 7002, 7003
MIB = 1 << 20

# Bound to ::1 alone. The first byte of a connection says what it is to do.
SERVER = f"""
import hashlib, socket, struct, threading
def serve(peer):
    task, digest = peer.recv(1), hashlib.sha256()
    if task == b"r":
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    elif task == b"z":
        peer.sendall(bytes(int(peer.recv(20))))
    else:
        if task == b"w":
            peer.sendall(b"bye")
            peer.shutdown(socket.SHUT_WR)
        try:
            while data := peer.recv(65536):
                digest.update(data)
            outcome = digest.hexdigest()
        except ConnectionError:
            outcome = "reset"
        if task == b"h":
            peer.sendall(outcome.encode())
        else:
            print(outcome, flush=True)
    peer.close()
server = socket.create_server(("::1", {SERVER_PORT}), family=socket.AF_INET6, backlog=600)
print("ready", flush=True)
while True:
    threading.Thread(target=serve, args=[server.accept()[0]]).start()
"""


@pytest.fixture(scope="module")
def laptop(alice):
    """Logged in as alice over https, with the ssh settings installed."""
    with Laptop() as one:
        one.login(alice.key())
        one.croft("ssh-config", "--install")
        yield one


@pytest.fixture(scope="module")
def server(alice, shared_sandbox):
    """Gives a function that returns the server's next line."""
    with alice.popen("croft", "exec", shared_sandbox, "-n", "--", "python3", "-c", SERVER,
                     stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield lambda: process.stdout.readline().decode().strip()
        process.kill()


def digest(data):
    return hashlib.sha256(data).hexdigest()


def connect(port, task, host="127.0.0.1"):
    peer = socket.create_connection((host, port), timeout=120)
    peer.sendall(task)
    return peer


def read_all(peer):
    return b"".join(iter(lambda: peer.recv(MIB), b""))


def hash_there(port, data, host="127.0.0.1"):
    """The answer comes only after our half-close."""
    with connect(port, b"h" + data, host) as peer:
        peer.shutdown(socket.SHUT_WR)
        return read_all(peer).decode()


def test_scp_rsync_and_a_local_forward_reach_the_name(laptop, shared_sandbox, server):
    host, data = f"{shared_sandbox.name}.croft", os.urandom(300_000)
    (laptop.home / "out").write_bytes(data)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    assert laptop.ssh("out", f"{host}:copy", program="scp").stderr == b""
    result = laptop.run("rsync", "-e", "ssh -F .ssh/config", f"{host}:copy", "back")
    assert result.stderr == b"" and (laptop.home / "back").read_bytes() == data
    with laptop.background("ssh", "-F", ".ssh/config", "-L", f"{port}:localhost:{SERVER_PORT}",
                           f"root@{host}", "id -un; cat", stdin=subprocess.PIPE) as ssh:
        assert ssh.stdout.readline() == b"root\n"
        assert hash_there(port, data) == digest(data)
    assert os.listdir(laptop.home / ".ssh") == ["config"]


def test_croft_ssh_needs_no_setting_up(shared_sandbox):
    with Laptop("alice") as fresh:
        result = fresh.croft("ssh", shared_sandbox, "--", "sh", "-c",
                             'cat; echo "$0" $USER; exit 3', "a  b", input=b"\0\xff", check=False)
        assert (result.status, result.stdout, result.stderr) == (3, b"\0\xffa  b user\n", b"")
        assert (fresh.home / ".config/croft/id_ed25519").stat().st_mode & 0o777 == 0o600
        assert not (fresh.home / ".ssh").exists()
        assert fresh.croft("ssh", "nonesuch", check=False).status == 3


def test_another_person_gets_in_with_their_own_key_alone(alice, shared_sandbox):
    with Laptop() as friend, Laptop() as thief:
        friend.run("sh", "-c", "mkdir .ssh && ssh-keygen -q -N '' -t ecdsa -f .ssh/id_ecdsa")
        key = alice.croft("key", "create", "--sandbox", shared_sandbox, "--ssh-key", "-",
                          input=(friend.home / ".ssh/id_ecdsa.pub").read_bytes()).json["key"]
        for person in friend, thief:
            person.croft("login", API_URL, input=key)

        assert friend.croft("ssh", shared_sandbox.name, "echo", "$CROFT_ID").text == \
            shared_sandbox.id
        refused = thief.croft("ssh", shared_sandbox.name, "true", check=False)
        assert refused.status == 255 and b"Permission denied" in refused.stderr
        assert friend.croft("exec", shared_sandbox, "--", "true", check=False).status == 125


def test_host_keys_are_verified_also_when_a_fork_takes_a_used_name(laptop, shared_sandbox):
    def connect(*options, **more):
        return laptop.ssh(*options, "twin.croft", "echo $CROFT_ID", **more)

    first, = shared_sandbox.fork(name="twin")
    assert connect().text == first.id
    first.delete()
    assert b"twin" in connect(check=False).stderr
    second, = shared_sandbox.fork(name="twin")
    result = connect()
    assert (result.text, result.stderr) == (second.id, b"")

    # The tunnel leads to the parent, whose key is not the one that the API gives for the name.
    wrong = connect("-o", f"ProxyCommand croft ssh-proxy {shared_sandbox}.croft", check=False)
    assert wrong.status == 255 and b"Host key verification failed" in wrong.stderr


def test_a_tunnel_ends_with_its_sshd_though_the_client_stays(laptop, shared_sandbox):
    with laptop.background("croft", "ssh-proxy", f"{shared_sandbox}.croft",
                           stdin=subprocess.PIPE) as proxy:
        assert proxy.stdout.readline().startswith(b"SSH-2.0-")
        proxy.stdin.write(b"not ssh\r\n")
        proxy.stdin.flush()
        assert proxy.wait(timeout=60) == 0


def test_installing_is_repeatable_and_reversible():
    with Laptop() as one:
        config = one.home / ".ssh/config"
        one.croft("ssh-config", "--install")
        assert (config.parent.stat().st_mode & 0o777, config.stat().st_mode & 0o777) == \
            (0o700, 0o600)
        one.croft("ssh-config", "--uninstall")
        assert not config.exists()

        mine = b"# caf\xe9\r\nCompression yes\r\nHost *\r\n User me\r\n ForwardAgent yes"
        one.run("sh", "-c", "cat >kept && chmod 640 kept && ln -s ../kept .ssh/config", input=mine)
        one.croft("ssh-config", "--install")
        once = config.read_bytes()
        one.croft("ssh-config", "--install")
        assert config.read_bytes() == once and one.croft("ssh-config").stdout in once
        for host, wanted in ("a.croft", {"user user", "forwardagent no", "compression yes"}), \
                            ("a.test", {"user me", "forwardagent yes", "compression yes"}):
            assert wanted <= set(one.ssh("-G", host).text.splitlines())
        one.croft("ssh-config", "--uninstall")
        assert config.is_symlink() and config.read_bytes() == mine
        assert config.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("transport", ["socket", "https"])
def test_a_forward_behaves_as_tcp_does(laptop, shared_sandbox, server, transport):
    data = os.urandom(300_000)
    with Laptop("alice") as local, (local if transport == "socket" else laptop).forward(
            shared_sandbox, f"0:{SERVER_PORT}", f"0:{CLOSED_PORT}", pairs=2) as (
                process, port, closed):
        assert hash_there(port, data, "::1") == digest(data)
        with connect(port, b"w") as peer:
            assert read_all(peer) == b"bye"
            peer.sendall(data)
        assert server() == digest(data)

        for where, task in (closed, b""), (port, b"r"):
            with pytest.raises(ConnectionResetError), connect(where, task) as peer:
                peer.recv(1)
        assert b"not_listening" in process.stderr.readline()
        with connect(port, b"w") as peer:
            assert read_all(peer) == b"bye"
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert server() == "reset"

        parts = [data[:size * 100] for size in range(20)]
        with ThreadPoolExecutor(len(parts)) as pool:
            assert list(pool.map(lambda part: hash_there(port, part), parts)) == \
                [digest(part) for part in parts]
        assert local.croft("forward", shared_sandbox, f"{port}:80", check=False).status == 4


def test_a_reverse_forward_ends_with_its_client(laptop, shared_sandbox):
    talk = f"exec 3<>/dev/tcp/127.0.0.1/{REVERSE_PORT} && echo ping >&3 && cat <&3"

    def ask():
        return shared_sandbox.exec("bash", "-c", talk, check=False)

    with socket.create_server(("::1", 0), family=socket.AF_INET6) as listener, \
            laptop.forward(shared_sandbox, f"{listener.getsockname()[1]}:{REVERSE_PORT}", "-R"), \
            ThreadPoolExecutor() as pool:
        listener.settimeout(60)
        answer = pool.submit(ask)
        with listener.accept()[0] as peer:
            assert peer.recv(5) == b"ping\n"
            peer.sendall(b"pong")
        assert (answer.result().status, answer.result().text) == (0, "pong")
        listener.close()
        assert b"reset" in ask().stderr
    wait_for(lambda: b"refused" in ask().stderr, "the listener to close")


def resident_bytes(process):
    with open(f"/proc/{process.pid}/statm") as figures:
        return int(figures.read().split()[1]) * 4096


@pytest.mark.slow
def test_a_stalled_reader_loses_nothing_and_costs_no_memory(laptop, shared_sandbox, server):
    with laptop.forward(shared_sandbox, f"0:{SERVER_PORT}") as (process, port):
        # The gateway has sent all of the smaller ones long before they are read.
        sizes = [80 * MIB, *(n * MIB for n in (1, 3, 4, 5, 6, 8))]
        peers = [connect(port, b"z%d" % size) for size in sizes]
        for peer in peers:
            peer.shutdown(socket.SHUT_WR)
        # Longer than the gateway waits for a silent client.
        time.sleep(55)
        assert resident_bytes(process) < 40 * MIB
        assert [len(read_all(peer)) for peer in peers] == sizes


@pytest.mark.slow
def test_two_hundred_connections_at_once(laptop, shared_sandbox, server):
    with laptop.forward(shared_sandbox, f"0:{SERVER_PORT}") as (process, port):
        before = len(os.listdir(f"/proc/{process.pid}/fd"))
        peers = [connect(port, b"w%d" % n) for n in range(200)]
        assert [read_all(peer) for peer in peers] == [b"bye"] * 200
        for peer in peers:
            peer.close()
        assert {server() for _ in peers} == {digest(b"%d" % n) for n in range(200)}
        wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/fd")) == before, "descriptors")


@pytest.mark.slow
def test_dead_connections_do_not_keep_a_sandbox_awake(laptop, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as unused, \
            laptop.forward(sandbox, unused.getsockname()[1], "-R") as (forward, _), \
            laptop.background("ssh", "-F", ".ssh/config", f"{sandbox}.croft", "echo in; cat",
                              stdin=subprocess.PIPE) as ssh:
        assert ssh.stdout.readline() == b"in\n"
        laptop.croft("idle", sandbox, "3s")
        time.sleep(8)
        assert sandbox.state == "running"
        for process in forward, ssh:
            process.send_signal(signal.SIGSTOP)
        sandbox.wait_for_state("stopped", timeout=150)
    assert laptop.ssh(f"{sandbox}.croft", "echo awake").text == "awake"


@pytest.mark.slow
def test_a_login_shell_on_another_profile_ends_when_its_key_is_revoked(alice, shared_sandbox):
    key = alice.key(scopes=["ssh"])
    with Laptop() as one:
        one.login(key, HTTPS_URL, "--profile", "far")
        one.croft("profile", "use", "local")
        one.croft("ssh-config", "--install")
        assert one.ssh(f"{shared_sandbox.name}.far.croft", "id -un").text == "user"

        terminal = Terminal(one.user, "croft", "ssh", f"root@{shared_sandbox.name}", "--profile",
                            "far", env=one.env)
        terminal.wait_for("# ")
        terminal.type("stty size\n")
        terminal.wait_for("24 100")
        alice.croft("key", "revoke", key.id)
        terminal.finish(255)
