# SPDX-License-Identifier: LGPL-2.1-or-later
"""The croft command: what it prints for programs and for people, and how it exits."""

import json
import re
import signal
import subprocess

import pytest

from harness import systemctl, wait_for
from harness.terminal import Terminal

GIB = 1024 ** 3


def on_terminal(user, *arguments, status=0, **options):
    return Terminal(user, "croft", *arguments, **options).finish(status)


def assert_fails(user, arguments, status, code, cause="", **options):
    result = user.croft(*arguments, check=False, **options)
    assert (result.status, result.stdout) == (status, b""), result
    error = json.loads(result.stderr)
    assert (error["type"], error["code"]) == ("error", code) and cause in error["message"], error


def expect(result, kind, **fields):
    """The one object that was printed, which must have the type and the fields."""
    assert result.stderr == b""
    printed, = result.lines
    assert {key: printed.get(key) for key in ("type", *fields)} == {"type": kind, **fields}
    return printed


def names(user, *flags):
    return [item["name"] for item in expect(user.croft("list", *flags), "sandboxes")["sandboxes"]]


def test_new_list_show_and_rm_print_json_when_piped(alice):
    made = expect(alice.croft("new", "web", "--type", "tiny", "-l", "team=a", "-l", "note=x,y=z",
                              "--isolated", "--no-env", "--idle", "90s", "--ttl", "1h",
                              "--delete-after", "1d"),
                  "ready", name="web", state="running", cpus=1, memory=GIB, disk=10 * GIB,
                  labels={"team": "a", "note": "x,y=z"}, isolated=True, noEnv=True,
                  idleStopMinutes=1.5)
    assert made["createdAt"] < made["expiresAt"] < made["deleteAt"]
    other = expect(alice.croft("new", "--no-auto-stop", "-l", "team=a"), "ready", isolated=False,
                   idleStopMinutes=0, expiresAt=None)

    assert names(alice, "-l", "team=a") == ["web", other["name"]]
    assert names(alice, "-l", "team=a", "-l", "note=x,y=z") == ["web"]
    shown = expect(alice.croft("show", made["id"]), "sandbox", name="web")
    assert shown["diskUsed"] > 0 and shown["lineage"][0]["name"] == "base"
    assert isinstance(expect(alice.croft("logs", "web"), "logs")["logs"], str)

    both = [{"id": item["id"], "name": item["name"]} for item in (made, other)]
    expect(alice.croft("rm", "-l", "team=a", "--dry-run"), "deleted", sandboxes=both, dryRun=True)
    partly = alice.croft("rm", "nope", "web", made["id"], check=False)
    assert (partly.status, partly.error["code"], partly.json["sandboxes"]) == (
        3, "not_found", both[:1])
    expect(alice.croft("rm", "-l", "team=a"), "deleted", sandboxes=both[1:])
    expect(alice.croft("rm", "-l", "team=a"), "deleted", sandboxes=[])


def test_a_terminal_gets_tables_colour_and_a_question(alice):
    made = re.search(r"web \((\w+)\) is running\n$", on_terminal(alice, "new", "web", "-l", "a=日本"))
    terminal = Terminal(alice, "croft", "list", "-l", "a=日本")
    heading, row = terminal.finish().splitlines()
    assert heading.split()[:3] == ["NAME", "ID", "STATE"] and b"\033[32mrunning" in terminal.shown
    assert row.split()[:4] == ["web", made[1], "running", "tiny"] and row.endswith("a=日本")
    plain = Terminal(alice, "croft", "list", env={"NO_COLOR": "1"})
    assert "web" in plain.finish() and b"\033" not in plain.shown

    assert re.search(r"memory +1 GiB\n", on_terminal(alice, "show", "web"))
    assert json.loads(on_terminal(alice, "show", "web", "--json"))["id"] == made[1]
    assert on_terminal(alice, "show", "nope", status=3).startswith('croft: There is no sandbox "n')

    for answer, status, left in ("\n", 1, ["web"]), ("y\n", 0, []):
        terminal = Terminal(alice, "croft", "rm", "web")
        terminal.wait_for("Delete web for good? [y/N]")
        terminal.type(answer)
        terminal.finish(status)
        assert names(alice, "-l", "a=日本") == left
    assert on_terminal(alice, "rm", "-y", alice.new("other")).endswith("Deleted other\n")


def test_each_kind_of_failure_has_its_exit_status(alice, bob, carol, shared_sandbox):
    name = shared_sandbox.name
    for arguments, status, code, cause in [
        (["bogus"], 2, "invalid_request", "not a verb"),
        (["new", "My_Box"], 2, "invalid_request", "lower-case"),
        (["new", "--size", "huge"], 2, "invalid_request", "tiny"),
        (["new", "--cpus", "0"], 2, "invalid_request", "cpus"),
        (["new", "--memory", "2048"], 2, "invalid_request", "give a unit"),
        (["new", "--disk", "lots"], 2, "invalid_request", "2G"),
        (["new", "--ttl", "31d"], 2, "invalid_request", "30d"),
        (["new", "-e", "A B=1"], 2, "invalid_request", "variable name"),
        (["new", "--image", "base", "--from", "a"], 2, "invalid_request", "only one"),
        (["idle", name, "soon"], 2, "invalid_request", "30s"),
        (["new", "--image", "nope"], 3, "not_found", "nope"),
        (["stop", "nope"], 3, "not_found", "nope"),
        (["rollback", name, "nope"], 3, "not_found", "nope"),
        (["snapshot", "rm", "nope"], 3, "not_found", "nope"),
        (["cp", f"{name}:nope", "."], 3, "not_found", "nope"),
        (["cp", "nope", f"{name}:"], 3, "not_found", "nope"),
        (["cp", "/etc/hostname", "nope:"], 3, "not_found", "no sandbox"),
        (["new", name], 4, "name_taken", name),
        (["resume", name, "--size", "small"], 4, "wrong_state", "stop it"),
        (["cp", "/etc/hostname", f"{name}:/etc/"], 5, "forbidden", "/etc"),
        (["new", "--memory", "1T"], 6, "capacity_exceeded", "memory"),
        (["exec", "nope", "--", "true"], 125, "not_found", "nope"),
        (["run", "--size", "huge", "--", "true"], 125, "invalid_request", "huge"),
    ]:
        assert_fails(alice, arguments, status, code, cause)

    assert names(bob) == []
    for key in name, shared_sandbox.id:
        for verb in "show", "logs", "history", "rm", "stop", "fork":
            assert_fails(bob, [verb, key], 3, "not_found")
        assert_fails(bob, ["exec", key, "--", "true"], 125, "not_found")
    assert_fails(carol, ["list"], 5, "forbidden", "group croft")


def test_a_gateway_that_is_not_there_is_exit_7(alice):
    systemctl("stop", "croft-gatewayd.socket")
    try:
        assert_fails(alice, ["list"], 7, "unavailable", "systemctl start")
    finally:
        systemctl("start", "croft-gatewayd.socket")


def test_run_passes_everything_on_and_leaves_nothing(alice):
    result = alice.croft("run", "-l", "job=run", "-e", "A=1", "--cwd", "/tmp", "--",
                         "cat; echo $A $PWD >&2; exit 7", input=b"a\0\xff", check=False)
    assert (result.status, result.stdout, result.stderr) == (7, b"a\0\xff", b"1 /tmp\n")
    assert names(alice, "-l", "job=run") == []


def start_long_run(alice, label):
    process = alice.popen("croft", "run", "-l", label, "--", "echo up; exec sleep 300",
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"up\n"
    return process


def test_a_lease_outlasts_a_quiet_command_but_not_croft(alice):
    with start_long_run(alice, "job=kept") as kept:
        try:
            with start_long_run(alice, "job=killed") as killed:
                killed.kill()
            wait_for(lambda: not names(alice, "-l", "job=killed"), "the lease to run out")
            sandbox, = alice.croft("list", "-l", "job=kept").json["sandboxes"]
            assert (sandbox["state"], sandbox["isolated"]) == ("running", True)
        finally:
            kept.terminate()
    assert kept.returncode == 128 + signal.SIGTERM
    assert names(alice, "-l", "job=kept") == []


ENV_FILE = """# Settings

export PLAIN=one two  # a comment
QUOTED="a # b\\n"
  LITERAL='$HOME `x` 日本'
EMPTY=
LOSES=file
"""
ENV_VALUES = {"PLAIN": "one two", "QUOTED": "a # b\n", "LITERAL": "$HOME `x` 日本", "EMPTY": "",
              "LOSES": "flag"}


def variables(sandbox, flags=(), **options):
    listing = sandbox.exec("env", "-0", flags=flags, **options).stdout.decode()
    return dict(item.split("=", 1) for item in listing.split("\0") if item)


@pytest.mark.parametrize("encoding, ending", [
    ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_an_env_file_reads_the_same_however_it_was_saved(shared_sandbox, folder, encoding, ending):
    (folder / ".env").write_bytes(ENV_FILE.replace("\n", ending).encode(encoding))
    found = variables(shared_sandbox, ["-e", "LOSES=flag", "--env-file", folder / ".env"])
    assert found.items() >= ENV_VALUES.items()


def test_variables_of_new_reach_every_command(alice, folder):
    (folder / ".env").write_text(ENV_FILE)
    made = alice.croft("new", "--env-file", folder / ".env", "-e", "LOSES", env={"LOSES": "flag"})
    sandbox = alice.sandbox(made.json["id"])
    found = variables(sandbox)
    assert found.items() >= {**ENV_VALUES, "CROFT_ID": sandbox.id,
                             "CROFT_NAME": made.json["name"]}.items()
    assert found["CROFT_SUBDOMAIN"]
    assert variables(sandbox, ["-e", "PLAIN=mine"])["PLAIN"] == "mine"
    assert b"one two" not in made.stdout + alice.croft("show", sandbox).stdout

    (folder / ".env").write_text("A=1\r\n\r\nB: 2\r\n")
    assert_fails(alice, ["new", "--env-file", folder / ".env"], 2, "invalid_request", "line 3")


def test_history_has_command_lines_but_no_variables_or_input(alice):
    alice.croft("new", "past", "-e", "FIRST=hidden-1")
    alice.croft("exec", "past", "-e", "SECOND=hidden-2", "--user", "root", "--",
                "grep", "-vc", "a b", input="hidden-3")
    alice.croft("exec", "past", "--", "echo $FIRST")
    alice.croft("rm", "past")

    result = alice.croft("history", "past")
    assert [(entry["action"], entry.get("command"), entry.get("user"))
            for entry in expect(result, "history")["history"]] == [
        ("create", None, None), ("exec", ["grep", "-vc", "a b"], "root"),
        ("exec", ["echo $FIRST"], None), ("delete", None, None)]
    assert b"hidden" not in result.stdout and b"SECOND" not in result.stdout
    assert re.search(r"exec +root +grep -vc 'a b'\n.*exec +echo \$FIRST\n",
                     on_terminal(alice, "history", "past"))


def test_exec_gives_the_commands_own_bytes_and_status(shared_sandbox):
    for flags, command, status, stdout in [
        ([], ["echo $USER | tr a-z A-Z"], 0, b"USER\n"),
        ([], ["printf", "%s,", "$USER", "--", b"\xff", ""], 0, b"$USER,--,\xff,,"),
        (["--user", "root", "--cwd", "/etc"], ["echo $USER $PWD"], 0, b"root /etc\n"),
        ([], ["kill -TERM $$"], 143, b""),
        ([], ["/etc/passwd", "x"], 126, b""),
        ([], ["no-such-command", "x"], 127, b""),
        (["--timeout", "200ms"], ["sleep", "99"], 124, b""),
    ]:
        result = shared_sandbox.exec(*command, flags=flags, check=False)
        assert (result.status, result.stdout) == (status, stdout), result


def test_exec_on_a_terminal_follows_its_size_and_keys(alice, shared_sandbox):
    # Not bash, which can lose a trapped SIGINT that comes as it starts a child.
    terminal = Terminal(alice, "croft", "exec", shared_sandbox, "-t", "--", "sh", "-c", """
        trap 'stty size' WINCH; trap 'exit 9' INT
        echo $TERM $(stty size); while :; do sleep 0.1; done""")
    terminal.wait_for("xterm 24 100\n")
    terminal.resize(30, 90)
    terminal.wait_for("30 90\n")
    terminal.type("\x03")
    terminal.finish(9)
    assert "ran out of time" in on_terminal(alice, "exec", shared_sandbox, "--timeout", "200ms",
                                            "--", "sleep 99", status=124)


def test_detached_commands(alice, shared_sandbox):
    def process(*flags, **options):
        return alice.croft("exec", shared_sandbox, *flags, **options)

    pid = expect(process("--detach", "--", "printf 'one\\377'; exec sleep 99"), "process")["pid"]
    wait_for(lambda: process("--status", pid).json["outputBytes"] == 4)
    assert pid in [item["pid"] for item in expect(process("--list"), "processes")["processes"]]
    assert re.search(rf"\n{pid} +yes .*sleep 99\n", on_terminal(alice, "exec", shared_sandbox,
                                                                "--list"))
    expect(process("--kill", pid, "--signal", "KILL"), "killed", pid=pid)
    attached = process("--attach", pid, "--offset", 2, check=False)
    assert (attached.status, attached.stdout) == (137, b"e\xff")
    expect(process("--status", pid), "process", running=False, exitCode=137, signal=9)
    missing = process("--detach", "--", "no-such-command", "x").json["pid"]
    assert process("--attach", missing, check=False).status == 127
    assert_fails(alice, ["exec", shared_sandbox, "--status", 99999], 125, "not_found")


def test_detaching_on_a_terminal_tells_how_to_attach(alice, shared_sandbox):
    told = on_terminal(alice, "exec", shared_sandbox, "--detach", "--", "echo", "hello")
    assert alice.run(*told[told.index("croft exec"):].split()).stdout == b"hello\n"


def test_cp_chooses_its_destination_as_cp_does(alice, shared_sandbox, folder):
    def copy(source, destination, verb="cp", **options):
        return alice.croft(verb, source, destination, cwd=folder, **options)

    there = f"{shared_sandbox.name}:"
    alice.run("sh", "-c", "mkdir -p site/sub && echo page >site/sub/page && echo 1 >a", cwd=folder)
    expect(copy("a", f"{there}cp/"), "copied", bytes=2)
    copy("a", f"{there}~/cp/renamed", "scp")
    copy("site", f"{there}cp")
    copy("site", f"{there}cp/new")
    copy("site/.", f"{there}cp")
    copy("-", f"{there}cp/piped", input="in")
    files = ["a", "new/sub/page", "piped", "renamed", "site/sub/page", "sub/page"]
    assert shared_sandbox.sh("find cp -type f -printf '%P\\n' | sort").split() == files

    copy(f"{there}cp", "back")
    assert sorted(str(path.relative_to(folder / "back"))
                  for path in (folder / "back").rglob("*") if path.is_file()) == files
    copy(f"{there}cp/renamed", ".")
    assert (folder / "renamed").read_text() == "1\n"
    assert copy(f"{there}cp/piped", "-").stdout == b"in"


def test_a_long_wait_shows_progress_only_on_a_terminal(alice, shared_sandbox):
    terminal = Terminal(alice, "croft", "cp", "-", f"{shared_sandbox}:typed")
    terminal.type("some\n")
    terminal.wait_for("Copying... ")
    terminal.type("\x04")
    assert terminal.finish().endswith("\r\033[K")


def test_life_cycle_verbs(alice, sandbox):
    expect(alice.croft("idle", sandbox, "off"), "sandbox", idleStopMinutes=0)
    expect(alice.croft("idle", sandbox, "1h30m"), "sandbox", idleStopMinutes=90)
    assert expect(alice.croft("ttl", sandbox, "30d"), "sandbox")["expiresAt"]
    expect(alice.croft("ttl", sandbox, "off"), "sandbox", expiresAt=None)
    for verb, time, told in [("idle", "5m", "stops after 5m"), ("ttl", "1h", "stops at 2"),
                             ("idle", "off", "does not stop"), ("ttl", "off", "has no deadline")]:
        assert told in on_terminal(alice, verb, sandbox, time)

    for verb, state in (["suspend"], "suspended"), (["stop", "--wait"], "stopped"):
        expect(alice.croft(*verb, sandbox), "sandbox", state=state)
        resumed = expect(alice.croft("resume", sandbox), "ready", id=sandbox.id, state="running",
                         memoryRestored=True)
        assert resumed["resumeReason"] is None

    copies = alice.croft("fork", sandbox, "copy", "--count", 2).lines
    assert [(copy["type"], copy["name"]) for copy in copies] == [
        ("ready", "copy-1"), ("ready", "copy-2")]
    assert alice.croft("stop", sandbox, "--no-wait").json["state"] in ("stopping", "stopped")
    sandbox.wait_for_state("stopped")
    assert_fails(alice, ["exec", sandbox, "--", "true"], 125, "wrong_state", "resume")


@pytest.mark.slow
def test_verbs_that_boot(alice, sandbox):
    expect(alice.croft("stop", sandbox, "--cold"), "sandbox", hasSavedMemory=False)
    expect(alice.croft("resume", sandbox, "--cpus", 2, "--memory", "1.5G", "--disk", "11G"),
           "ready", size="custom", cpus=2, memory=3 * GIB // 2, disk=11 * GIB,
           memoryRestored=False, resumeReason="resized")
    assert sandbox.sh("nproc") == "2"
    assert "Rebooting... " in on_terminal(alice, "reboot", sandbox)
    expect(alice.croft("fork", sandbox, "--disk-only", "--isolated"), "ready", isolated=True)
    assert "systemd" in on_terminal(alice, "logs", sandbox)


@pytest.mark.slow
def test_the_lease_of_run_does_not_count_a_first_boot(alice):
    assert alice.croft("run", "--size", "small", "--", "nproc").text == "2"


def test_snapshot_verbs(alice, bob, sandbox):
    expect(alice.croft("snapshot", "save", sandbox, "warm", "--memory", "-l", "v=1"), "snapshot",
           name="warm", hasMemory=True, labels={"v": "1"})
    expect(alice.croft("snapshot", "save", sandbox, "disk"), "snapshot", hasMemory=False)
    listed = expect(alice.croft("snapshot", "list", "-l", "v=1"), "snapshots")["snapshots"]
    assert [item["name"] for item in listed] == ["warm"]
    assert re.search(r"\nwarm +tiny +yes .*v=1\n", on_terminal(alice, "snapshot", "list"))

    expect(alice.croft("rollback", sandbox, "warm"), "sandbox", id=sandbox.id, state="running")
    for flags in ["--from", "warm"], ["--from-labels", "v=1"]:
        assert expect(alice.croft("new", *flags), "ready")["lineage"][0]["name"] == "warm"

    share = expect(alice.croft("snapshot", "share", "disk"), "share")
    assert "everything on this disk" in share["warning"]
    expect(bob.croft("snapshot", "accept", share["code"]), "snapshot", name="disk")
    expect(alice.croft("snapshot", "unshare", "disk"), "unshared", snapshot="disk")
    assert_fails(bob, ["snapshot", "accept", share["code"], "again"], 3, "not_found")
    expect(alice.croft("snapshot", "rm", "warm"), "deleted", snapshot="warm")


def test_a_snapshot_goes_through_a_file(alice, sandbox, folder):
    alice.croft("snapshot", "save", sandbox, "out", "-l", "v=1")
    expect(alice.croft("snapshot", "export", "out", folder / "out"), "exported", snapshot="out")
    assert (folder / "out").stat().st_mode & 0o777 == 0o600
    expect(alice.croft("snapshot", "import", folder / "out", "in"), "snapshot", name="in",
           labels={"v": "1"})
    assert_fails(alice, ["snapshot", "import", "/etc/passwd"], 2, "invalid_request", "archive")
    assert_fails(alice, ["snapshot", "export", "nope", folder / "nope"], 3, "not_found")
    assert [path.name for path in folder.iterdir()] == ["out"]


def test_network_verbs(alice):
    made = expect(alice.croft("new", "net", "--network", "jobs", "--allow", "public.test"), "ready",
                  networks=["jobs"], egress="allow", allow=["public.test"])
    for verb in ["list"], ["show", "net"]:
        assert made["address"] in on_terminal(alice, *verb).split()

    expect(alice.croft("networks", "net", "a", "b"), "networks", networks=["a", "b"], default=True)
    assert on_terminal(alice, "networks", "net") == "net is on: default, a, b\n"
    expect(alice.croft("networks", "net", "--clear"), "networks", networks=[])
    assert_fails(alice, ["networks", "net", "My_Net"], 2, "invalid_request", "My_Net")

    expect(alice.croft("egress", "net", "--allow", "public.test", "203.0.113.10/31"), "egress",
           egress="allow", allow=["203.0.113.10/31", "public.test"])
    assert alice.croft("exec", "net", "--", "getent hosts other.test", check=False).status != 0
    wait_for(lambda: "other.test" in [item["target"]
                                      for item in alice.croft("egress", "net").json["refused"]])
    assert re.search(r"only: .*public\.test(.|\n)*\nother\.test +dns",
                     on_terminal(alice, "egress", "net"))
    for mode in "none", "open":
        expect(alice.croft("egress", "net", mode), "egress", egress=mode)
    assert_fails(alice, ["egress", "net", "--allow", "a b"], 2, "invalid_request", "a b")
