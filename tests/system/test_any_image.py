# SPDX-License-Identifier: LGPL-2.1-or-later
"""Every door, with images that have no bash, sshd, glibc, accounts or shell."""

import contextlib
import json
import os
import socket
import struct
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import e2b, images, run, wait_for
from harness.client import Laptop
from harness.network import network_settings
from harness.terminal import Terminal
from harness.web import Port

slow = pytest.mark.slow
ROOTS = Path("/opt/croft/supplies/slow-roots")
PATH = "PATH=/usr/local/bin:/usr/bin:/bin"
BUSYBOX = """mkdir bin; cp /bin/busybox bin
    for name in $(busybox --list | grep -vx busybox); do ln -s busybox bin/$name; done"""
SHOW = 'echo "$A|$B|$PWD|$(id -u):$(id -g)|$HOME|$SHELL"'
SHOWN = "it's $(a)|sandbox|/my app|4321:0|/home/user4321|/bin/sh"
WEB_PORT = 8000


@contextlib.contextmanager
def image(name, script, *roots, **config):
    """Of those roots, and a layer that the script makes in an empty folder."""
    if not all((ROOTS / root).exists() for root in roots):
        pytest.skip("needs the supply slow-roots: set CROFT_SLOW")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        layer = run("sh", "-ec", f"mkdir root; cd root; {script}\ntar -c .", cwd=folder).stdout
        images.write_oci(f"{folder}/image.tar", config,
                         *((ROOTS / root).read_bytes() for root in roots), layer)
        with images.imported(name, f"{folder}/image.tar"):
            yield name


@pytest.fixture(scope="module")
def laptop(alice):
    with Laptop("alice") as one:
        one.croft("ssh-config", "--install")
        one.run("mkdir", "site")
        (one.home / "site/data").write_bytes(os.urandom(200_000))
        (one.home / "site/link").symlink_to("data")
        yield one


@pytest.fixture(scope="module")
def busybox_image():
    """Has no /etc at all, and a user that is a number without a group."""
    with image("busybox", f"{BUSYBOX}; mkdir 'my app'; chown 4321 'my app'", User="4321",
               WorkingDir="/my app", Env=[PATH, "A=it's $(a)"]) as name:
        yield name


@pytest.fixture(scope="module")
def busybox(alice, busybox_image):
    """As shut in as a sandbox can be. It serves its folder on WEB_PORT."""
    box = alice.new(image=busybox_image, env={"B": "sandbox"}, isolated=True, egress=["none"])
    box.sh(f"echo hello >index.html; httpd -p {WEB_PORT}")
    return box


def rsync_there_and_back(laptop, place):
    rsync = ["rsync", "-az", "--delete", "-e", "ssh -F .ssh/config"]
    laptop.run("rm", "-rf", "back")
    assert laptop.run(*rsync, "site/", f"{place}/").stderr == b""
    assert laptop.run(*rsync, f"{place}/", "back").stderr == b""
    laptop.run("diff", "-r", "--no-dereference", "site", "back")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def get_page(peer):
    with peer:
        peer.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return b"".join(iter(lambda: peer.recv(4096), b"")).partition(b"\r\n\r\n")[2]


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=120)


def test_commands_need_no_bash_and_no_accounts(busybox):
    assert busybox.exec(SHOW).text == SHOWN
    assert busybox.exec("sh", "-lc", SHOW).text == SHOWN
    assert busybox.exec("tty", flags=["-t"]).text.startswith("/dev/pts/")
    assert busybox.exec("id -u; id -g; echo $HOME", flags=["--user", "77"]).text.split() == [
        "77", "0", "/"]
    assert busybox.exec("/bin/bash", "-c", "true", check=False).status == 127


def test_ssh_logs_in_as_the_images_user_and_leaves_the_disk_alone(laptop, busybox):
    busybox.sh("touch /dev/shm/before")
    result = laptop.croft("ssh", busybox, SHOW)
    assert (result.text, result.stderr) == (SHOWN, b"")
    assert laptop.croft("ssh", busybox, "-u", "user", "id -un").text == "user"

    terminal = Terminal(laptop.user, "ssh", "-F", laptop.home / ".ssh/config",
                        f"root@{busybox}.croft", env=laptop.env)
    terminal.wait_for("# ")
    terminal.type("unset HISTFILE; stty size; exit 3\n")
    assert "24 100" in terminal.finish(3)
    assert busybox.sh("find / -xdev -newer /dev/shm/before ! -type d", user="root") == ""


def test_rsync_scp_and_sftp_need_none_in_the_image(laptop, busybox):
    host = f"{busybox}.croft"
    rsync_there_and_back(laptop, f"{host}:site")
    laptop.ssh("site/data", f"{host}:by-sftp", program="scp")
    laptop.ssh("-O", "site/data", f"{host}:by-scp", program="scp")
    assert busybox.sh("cmp by-sftp site/data && cmp by-scp site/data && stat -c %u by-* site") \
        .split() == ["4321"] * 3


def test_one_connection_serves_an_editor(laptop, busybox):
    """As VS Code's and JetBrains' remote modes do: a script on stdin, forwards and sessions."""
    host, local, socks = f"{busybox}.croft", free_port(), free_port()
    shared = ["-o", f"ControlPath /tmp/croft-test-{busybox}"]
    with laptop.background("ssh", "-F", ".ssh/config", *shared, "-MT", "-D", socks, "-L",
                           f"{local}:localhost:{WEB_PORT}", "-R", f"/tmp/socket:localhost:{local}",
                           host, stdin=subprocess.PIPE) as ssh:
        ssh.stdin.write(b"setsid sleep 1001 >/dev/null 2>&1 & echo $! >/tmp/server\n"
                        b"[ -S /tmp/socket ] && uname -sm\n")
        ssh.stdin.flush()
        assert ssh.stdout.readline() == b"Linux x86_64\n"
        assert get_page(connect(local)) == b"hello\n"
        peer = connect(socks)
        peer.sendall(struct.pack(">BBH4Bx", 4, 1, WEB_PORT, 127, 0, 0, 1))
        assert peer.recv(8)[1] == 90 and get_page(peer) == b"hello\n"

        # Each waits for all the others. OpenSSH's own limit is 10.
        busybox.sh("mkdir /tmp/in")
        meet = "touch /tmp/in/$$; until set -- /tmp/in/*; [ $# = 12 ]; do sleep 1; done; echo $#"
        with ThreadPoolExecutor(12) as pool:
            results = list(pool.map(lambda _: laptop.ssh(*shared, host, meet), range(12)))
        assert {(result.text, result.stderr) for result in results} == {("12", b"")}
        assert "/my app" in laptop.ssh(*shared, "-b-", host, program="sftp", input="pwd\n").text
        ssh.stdin.close()
        assert ssh.wait(timeout=60) == 0
    wait_for(lambda: busybox.sh("ls /run/croft/ssh") == "", "the keys to be gone")
    assert "(sleeping)" in busybox.sh("cat /proc/$(cat /tmp/server)/status")


@slow
def test_a_shell_as_emacs_tramp_drives_it(laptop, busybox):
    terminal = Terminal(laptop.user, "ssh", "-F", laptop.home / ".ssh/config", "-e", "none",
                        f"{busybox}.croft", env={**laptop.env, "TERM": "dumb"})
    terminal.wait_for("$ ")
    terminal.type("exec env ENV='' HISTFILE='' PS1=///$((6 * 7))# PS2='' /bin/sh -i\n")
    terminal.wait_for("///42#")
    terminal.type("stty -echo; base64 -d >edited <<'END'\naGk=\nEND\necho $TERM-$?; exit\n")
    assert "dumb-0" in terminal.finish()
    assert busybox.sh("cat edited") == "hi"


@slow
def test_no_other_key_or_account_gets_in(laptop, busybox):
    laptop.run("ssh-keygen", "-qN", "", "-t", "ed25519", "-f", "other")
    busybox.sh(f"mkdir ~/.ssh; echo '{(laptop.home / 'other.pub').read_text()}' "
               ">~/.ssh/authorized_keys")
    busybox.sh("echo guest:x:9:9::/:/bin/sh >>/etc/passwd", user="root")
    settings = laptop.croft("ssh-config").text.splitlines()
    (laptop.home / "other.conf").write_text(
        "\n".join(line for line in settings if "IdentityFile" not in line))
    for words in (["-F", "other.conf", "-i", "other", f"{busybox}.croft"],
                  ["-F", ".ssh/config", f"guest@{busybox}.croft"],
                  ["-F", ".ssh/config", f"sshd@{busybox}.croft"]):
        refused = laptop.run("ssh", *words, "true", check=False)
        assert refused.status == 255 and b"Permission denied (publickey)" in refused.stderr


@slow
def test_ports_copies_and_the_command_croft(alice, laptop, busybox_image):
    with network_settings(GuestCA="/usr/local/share/ca-certificates/standins.crt"):
        box = alice.new(image=busybox_image)
        assert box.sh("cat $NODE_EXTRA_CA_CERTS /etc/ssl/certs/*").count("BEGIN CERT") == 2
    box.sh(f"echo hello >index.html; httpd -p {WEB_PORT}")
    assert Port(box, WEB_PORT).fetch().body == b"hello\n"
    laptop.croft("cp", "site", f"{box}:copied")
    laptop.croft("cp", f"{box}:copied", "copied")
    laptop.run("diff", "-r", "--no-dereference", "site", "copied")
    assert box.id in box.exec("croft show $CROFT_ID").text

    missing = alice.croft("prompt", box, "-p", "codex", "hi", check=False)
    assert missing.status == 127 and b"sudo" not in missing.stderr
    assert b"install Node and npm" in missing.stderr


@slow
def test_ssh_outlasts_a_fork_a_stop_a_reboot_and_a_full_disk(laptop, busybox):
    def who(box):
        return laptop.ssh(f"{box}.croft", "echo $CROFT_ID").text

    assert who(busybox) == busybox.id
    [copy] = busybox.fork()
    assert who(copy) == copy.id
    copy.call("Stop")
    assert copy.call("Resume")["memoryRestored"] and who(copy) == copy.id
    copy.fill_disk()
    copy.call("Reboot")

    copy.sh("cat /dev/zero >/run/filler; "
            "truncate -s $(($(stat -c %s /run/filler) - 2000000)) /run/filler", user="root")
    refused = laptop.ssh(f"{copy}.croft", "true", check=False)
    assert refused.status == 255 and b"No space left" in refused.stderr
    copy.sh("rm /run/filler", user="root")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(who, [copy] * 3)) == [copy.id] * 3


@slow
def test_mcp_needs_no_gnu_tools(alice, busybox_image):
    def call(tool, **arguments):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                   "params": {"name": tool, "arguments": arguments}}
        mcp.stdin.write(json.dumps(message).encode() + b"\n")
        mcp.stdin.flush()
        result = json.loads(mcp.stdout.readline())["result"]
        assert not result.get("isError"), result
        return json.dumps(result)

    with alice.popen("croft", "mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mcp:
        made = call("create_sandbox", name="by-mcp", image=busybox_image)
        assert "user4321" in made and "/my app" in made
        call("write_file", sandbox="by-mcp", path="note", content="one")
        call("edit_file", sandbox="by-mcp", path="note", oldText="one", newText="two")
        assert "note" in call("list_files", sandbox="by-mcp")
        assert "TWO" in call("run_command", sandbox="by-mcp", command="tr a-z A-Z <note")


@slow
def test_e2b_falls_back_to_sh(alice, busybox_image):
    program = Path(__file__).parent / "clients/e2b_any_image.py"
    assert e2b.Clients(alice, alice.key().text).python(program, busybox_image).text == (
        "/bin/sh it's $(a) 4321\n30 90")


@slow
def test_musl_with_an_account_that_was_not_meant_for_logins(alice, laptop):
    accounts = """mkdir etc srv; chown 100 srv
        echo app:x:100:101::/nonexistent:/sbin/nologin >etc/passwd
        echo 'app:!:1:0:1:7:1:2:' >etc/shadow; printf 'app:x:101:\\nextra:x:7:app\\n' >etc/group"""
    with image("musl", f"{BUSYBOX}; {accounts}", "musl.tar", User="app", WorkingDir="/srv",
               Env=[PATH, "LD_PRELOAD=/lib/ld-musl-x86_64.so.1"]) as name:
        box = alice.new(image=name)
    show = "greet; id -G; echo $HOME $SHELL $PWD $LD_PRELOAD"
    shown = "musl knows app\n101 7\n/nonexistent /bin/sh /srv /lib/ld-musl-x86_64.so.1"
    assert box.exec(show).text == shown
    result = laptop.ssh(f"{box}.croft", show)
    assert (result.text, result.stderr) == (shown, b"")
    rsync_there_and_back(laptop, f"{box}.croft:site")
    assert box.id in box.exec("croft show $CROFT_ID").text


@slow
def test_another_glibc_with_a_numeric_user_and_group(alice, laptop):
    """Its name service modules must not be loaded into the host's programs."""
    modules = "mkdir etc; printf '%s: compat\\n' passwd group shadow hosts >etc/nsswitch.conf"
    with image("debian", modules, "debian.tar", User="4321:99") as name:
        box = alice.new(image=name)
    assert laptop.croft("ssh", box, "echo $0 $(id -u):$(id -g) $PWD").text == (
        "bash 4321:99 /home/user4321")
    rsync_there_and_back(laptop, f"{box}.croft:site")
    rsync_there_and_back(laptop, f"root@{box}.croft:/site")
    assert "libnss" not in laptop.ssh(f"root@{box}.croft", "cat /proc/$PPID/maps").text
    box.sh("mkdir -p ~/.local/bin; echo 'echo own' >~/.local/bin/rsync; chmod +x ~/.local/bin/*")
    assert laptop.ssh(f"{box}.croft", "rsync").text == "own"


@slow
def test_under_systemd_the_hosts_tools_fill_only_the_gaps(laptop, sandbox):
    def server():
        return laptop.ssh(f"root@{sandbox}.croft", "readlink /proc/$PPID/exe").text

    assert server().startswith("/usr/") and sandbox.sh("ls /run/croft").count("tools") == 0
    sandbox.sh("rm /usr/bin/rsync", user="root")
    rsync_there_and_back(laptop, f"{sandbox}.croft:site")
    assert server().startswith("/usr/")
    sandbox.sh("rm /usr/sbin/sshd", user="root")
    assert server() == "/run/croft/tools/loader"
    assert laptop.ssh(f"{sandbox}.croft", "id -un; sudo id -un").text.split() == ["user", "root"]


@slow
def test_without_a_shell_programs_and_files_work_and_the_rest_says_why(alice, laptop):
    programs = "mkdir app; chown 65532 app; cp /bin/busybox app/cat; ln app/cat app/httpd"
    with image("distroless", programs, User="65532:65532", WorkingDir="/app",
               Env=["PATH=/app"]) as name:
        box = alice.new(image=name)
    laptop.croft("cp", "-", f"{box}:index.html", input="hello\n")
    assert box.exec("cat", "index.html").text == box.exec("cat index.html").text == "hello"
    box.exec("httpd", "-p", str(WEB_PORT))
    assert Port(box, WEB_PORT).fetch().body == b"hello\n"
    laptop.ssh(f"{box}.croft:index.html", "page", program="scp")
    assert (laptop.home / "page").read_text() == "hello\n"

    for result in (box.exec("cat index.html | cat", check=False),
                   box.exec("/bin/bash", "-l", "-c", "true", check=False),
                   laptop.croft("ssh", box, check=False),
                   laptop.croft("ssh", box, "true", check=False)):
        assert result.status == 127 and b"has no shell" in result.stderr

    [copy] = box.fork()
    copy.call("Reboot")
    assert copy.exec("cat", "index.html").text == "hello"
