# SPDX-License-Identifier: LGPL-2.1-or-later
"""One rule for every command's variables, folder and limits, and what outlives a command."""

import contextlib
from pathlib import Path

import pytest

from harness import wait_for
from harness.client import Laptop
from harness.network import network_settings
from harness.terminal import Terminal

IMAGE_ENV = 'A="image"\nB="image"\nPATH="/opt/tool:$PATH"\nCROFT_IMAGE_FOLDER="/app"\n'
NODE = Path("/opt/croft/supplies/node/node")
SHOW = 'echo "[$A|$B|$PWD|$(ulimit -n)|$PATH]"'
SYSTEM_PATH = ("/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:"
               "/usr/local/games:/usr/games")


@pytest.fixture(scope="module")
def box(alice):
    """With what an image would bring, which the agent reads when it starts."""
    box = alice.new(env={"B": "sandbox"})
    box.sh(f"""cat >/etc/croft/image.env <<'END'\n{IMAGE_ENV}END
        install -d -o user /app""", user="root")
    box.exec("kill -9 $PPID", flags=["--user", "root"], check=False)
    wait_for(lambda: box.exec("pwd", check=False).text == "/app", "the new agent")
    return box


@pytest.fixture(scope="module")
def laptop(alice):
    with Laptop("alice") as one:
        one.croft("ssh-config", "--install")
        yield one


def shown(a="image", home="/home/user"):
    return f"[{a}|sandbox|/app|65536|/opt/tool:{home}/.local/bin:{SYSTEM_PATH}]"


def test_every_door_gives_the_same_variables_folder_and_limit(box, laptop):
    assert box.exec(SHOW).text == shown()
    assert box.exec("bash", "-lc", SHOW).text == shown()
    assert box.exec("sh", "-lc", SHOW, flags=["-e", "A=own"]).text == shown("own")
    assert box.exec("bash", "-lc", "echo $PATH", flags=["-e", "PATH=/bin"]).text == "/bin"
    assert laptop.ssh(f"{box}.croft", SHOW).text == shown()
    assert laptop.ssh(f"root@{box}.croft", SHOW).text == shown(home="/root")
    assert shown() in laptop.ssh("-tt", f"{box}.croft", input=f"{SHOW}; exit\n").text


def test_five_thousand_files_can_be_open_also_under_sudo(box):
    hold = "python3 -Sc 'import os; print(len([os.dup(0) for _ in range(5000)]))'"
    assert box.exec(f"{hold}; sudo {hold}").text.split() == ["5000", "5000"]


def test_a_relative_path_means_one_folder_running_or_stopped(alice, box, laptop):
    (laptop.home / "f").write_text("app\n")
    (laptop.home / "g").write_text("home\n")
    laptop.croft("cp", "f", f"{box}:")
    laptop.croft("cp", "g", f"{box}:~")
    laptop.ssh("f", f"{box}.croft:by-scp", program="scp")
    assert box.exec("cat f ~/g /app/by-scp").text.split() == ["app", "home", "app"]
    box.sh("echo root >~/g", user="root")

    box.call("Stop")
    try:
        assert alice.croft("cp", f"{box}:f", "-").text == "app"
        assert alice.croft("cp", f"{box}:~/g", "-").text == "home"
        assert alice.croft("cp", f"{box}:~/g", "-", "--user", "root").text == "root"
        assert box.state == "stopped"
    finally:
        box.call("Resume")


def test_an_upload_works_wherever_a_redirection_does(alice, box):
    box.sh("""cd /srv; install -o user /dev/null own; touch roots source mounted
        install -d -m 1777 sticky; install -m 666 /dev/null sticky/shared
        sysctl -q fs.protected_regular=0; mount --bind source mounted""", user="root")
    for path, user in [("own", "user"), ("sticky/shared", "user"), ("mounted", "root")]:
        alice.croft("cp", "-", f"{box}:/srv/{path}", "--user", user, input="new\n")
    assert box.sh("cd /srv; cat own sticky/* source; stat -c %U own sticky/*").split() == [
        "new", "new", "new", "user", "root"]
    assert box.sh("ls -A /srv/sticky") == "shared"
    for path in "roots", "missing":
        refused = alice.croft("cp", "-", f"{box}:/srv/{path}", input="new", check=False)
        assert refused.error["code"] == "forbidden"


def test_a_folder_of_the_kernels_is_copied_with_its_bytes(alice, box, folder):
    alice.croft("cp", f"{box}:/proc/sys/kernel/random", folder / "p")
    assert (folder / "p/boot_id").read_text().strip() == box.sh(
        "cat /proc/sys/kernel/random/boot_id")


@contextlib.contextmanager
def shells(alice, box):
    """Over exec and over ssh, each with a server that has detached and a job that has not."""
    terminals = [Terminal(alice, "croft", "exec", box, "-t", "--", "bash"),
                 Terminal(alice, "croft", "ssh", box)]
    try:
        for terminal in terminals:
            terminal.type("setsid nohup sleep 1001 >/dev/null 2>&1 &\nsleep 1002\n")
        wait_for(lambda: sleepers(box) == (2, 2), "the servers and the jobs")
        yield terminals
    finally:
        for terminal in terminals:
            terminal.process.kill()
            terminal.finish(terminal.process.wait())
    box.sh("kill $(pgrep -fx 'sleep 1001')")


def sleepers(box):
    lines = box.sh("ps -C sleep -o args= || true").splitlines()
    return lines.count("sleep 1001"), lines.count("sleep 1002")


def assert_hung_up(box):
    wait_for(lambda: sleepers(box)[1] == 0, "the jobs to end")
    assert sleepers(box) == (2, 0)


def test_what_detached_from_a_terminal_outlives_its_client(alice, box):
    with shells(alice, box) as terminals:
        for terminal in terminals:
            terminal.process.kill()
        assert_hung_up(box)


def test_it_outlives_a_fork_a_snapshot_and_a_stop(alice, box):
    with shells(alice, box):
        [copy] = box.fork()
        assert_hung_up(copy)
        alice.croft("snapshot", "save", box, "with-servers")
        assert sleepers(box)[0] == 2
        box.call("Stop")
        box.call("Resume")
        assert_hung_up(box)


@pytest.mark.slow
def test_node_and_pip_trust_the_guest_ca(alice):
    if NODE.is_symlink():
        pytest.skip("needs a node that is one file")
    [wheel] = Path("/usr/share/python-wheels").glob("pip-*.whl")
    with network_settings(GuestCA="/usr/local/share/ca-certificates/standins.crt"):
        box = alice.new()
        for file in NODE, wheel:
            alice.croft("cp", file, f"{box}:")
        get = "./node -e \"https.get('https://public.test', got => got.pipe(process.stdout))\""
        assert box.exec(f"{get}; echo; sudo {get}").text.split() == ["public.test"] * 2

        # Debian's pip reads the system's list. PyPI's reads the one that it brings.
        box.sh(f"""python3 -m zipfile -e {wheel.name} .; cd pip/_vendor/certifi
            echo "def where(): return '$PWD/cacert.pem'" >__init__.py""")
        ask = "python3 -m pip index versions -vv --retries 0 -i https://public.test absent 2>&1"
        assert 'GET /absent/ HTTP/1.1" 200' in box.exec(ask, check=False).text
        assert "CERTIFICATE_VERIFY_FAILED" in box.exec(
            f"env -u REQUESTS_CA_BUNDLE -u SSL_CERT_FILE {ask}", check=False).text
