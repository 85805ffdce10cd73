# SPDX-License-Identifier: LGPL-2.1-or-later
"""Commands in a real guest."""

import base64
import contextlib
import json
import os
import random
import signal
import subprocess
import termios
import time

import pytest

from harness import wait_for
from harness.memory import flat_memory

MIB = 1024 * 1024
AWAIT_GO = "until rm go 2>/dev/null; do sleep 0.1; done"
AWKWARD = " two  words\n'single' \"double\" $(x) `y` $HOME \\ \\n %h #\r\né\\"


@pytest.fixture
def box(shared_sandbox):
    return shared_sandbox


@contextlib.contextmanager
def started(sandbox, command, *flags, **options):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
               **options}
    words = [command] if isinstance(command, str) else command
    with sandbox.owner.popen("croft", "exec", sandbox, *flags, "--", *words, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def over_rest(sandbox, command, **fields):
    return sandbox.rest("POST", "/exec", {"command": command, **fields}, expect=200).json


def detach(sandbox, command, *flags):
    return sandbox.exec(command, flags=["--detach", *flags]).json["pid"]


def job(sandbox, *flags, **options):
    return sandbox.owner.croft("exec", sandbox, *flags, **options)


def processes_called(sandbox, name):
    return sandbox.sh(f"pgrep -x {name} || true").split()


def read_until(fd, wanted):
    seen = b""
    while wanted not in seen:
        chunk = os.read(fd, 4096)
        assert chunk, seen
        seen += chunk


def test_output_is_exact_through_every_door(box):
    command, expected = r"printf 'a\000\377\r\nb'; printf e >&2", b"a\0\xff\r\nb"
    result = box.exec(command)
    assert (result.stdout, result.stderr) == (expected, b"e")
    assert base64.b64decode(over_rest(box, command, encoding="base64")["stdout"]) == expected
    assert base64.b64decode(over_rest(box, command)["stdoutBase64"]) == expected
    assert box.call("Run", ["sh", "-c", command]) == [0, list(expected), list(b"e")]


def test_arguments_are_exact(box):
    result = box.exec("printf", "[%s]", "", "$HOME *", b"\xff\n")
    assert result.stdout == b"[][$HOME *][\xff\n]"


def test_a_character_split_between_writes_is_streamed_whole(box):
    pid = detach(box, r"printf 'a\360\237'; " + AWAIT_GO + r"; printf '\230\200'")
    events = []
    with box.owner.rest_stream("GET", f"/sandboxes/{box}/processes/{pid}/output") as stream:
        for line in stream:
            if line.startswith(b"data: "):
                events.append(json.loads(line.removeprefix(b"data: ")))
                if len(events) == 1:
                    box.sh("touch go")
    assert events[:-1] == [{"offset": 0, "data": "a"}, {"offset": 1, "data": "\U0001f600"}]
    assert job(box, "--status", pid).json["outputBytes"] == 5


@pytest.mark.parametrize("mib, pause", [(128, 1), pytest.param(1024, 5, marks=pytest.mark.slow)])
def test_a_slow_reader_gets_every_byte_and_holds_up_nobody(box, mib, pause):
    command = (f"head -c 9000000 /dev/zero >&2; "
               f"dd if=/dev/zero bs=1M count={mib} status=none; echo end")
    with flat_memory(box), started(box, command) as process:
        assert process.stderr.read(9_000_000) == bytes(9_000_000)
        time.sleep(pause)
        assert box.exec("echo here").text == "here"
        for _ in range(mib):
            assert process.stdout.read(MIB) == bytes(MIB)
        assert process.communicate() == (b"end\n", b"")
        assert process.returncode == 0


def test_input_is_exact_and_need_not_be_read(box):
    data = random.Random(1).randbytes(5 * MIB + 1)
    assert box.exec("cat", input=data).stdout == data
    assert box.exec("head -c 3", input=data).stdout == data[:3]
    assert box.exec("cat").stdout == b""
    assert over_rest(box, "wc -c", stdin="é\n")["stdout"] == "3\n"


def test_a_closed_pipe_ends_the_command(box):
    assert box.owner.run("sh", "-c", f"croft exec {box} -- yes | head -1").text == "y"
    wait_for(lambda: not processes_called(box, "yes"), "yes to end")


def test_a_killed_caller_takes_the_whole_tree_along(box):
    with started(box, "setsid sleep 301 & echo up; sleep 302") as process:
        assert process.stdout.readline() == b"up\n"
    wait_for(lambda: not processes_called(box, "sleep"), "the tree to end")


def test_a_background_loop_outlives_its_command(box):
    result = box.exec("(while echo tick; do echo >>ticks; sleep 0.2; done) & echo started $! >&2")
    word, pid = result.stderr.decode().split()
    assert word == "started"
    before = int(box.sh("touch ticks; wc -l <ticks"))
    wait_for(lambda: int(box.sh("wc -l <ticks")) > before + 2, "more ticks")
    box.sh(f"kill {pid}")


def test_a_timeout_kills_the_whole_tree_and_keeps_the_output(box):
    result = box.exec('echo early; trap "" TERM; setsid sleep 301 & sleep 302 | cat',
                      flags=["--timeout", "2"], check=False)
    assert (result.status, result.stdout) == (124, b"early\n")
    assert not processes_called(box, "sleep")
    assert over_rest(box, "sudo sleep 303", timeoutSeconds=1)["timedOut"]
    assert not processes_called(box, "sleep")


@pytest.mark.parametrize("command, code, number", [
    ("kill -9 $$", 137, 9), ("exit 137", 137, None), ("no-such-command", 127, None),
    (["no-such-command", "x"], 127, None), (["/etc/passwd", "x"], 126, None),
])
def test_each_way_of_ending_is_told_apart(box, command, code, number):
    result = over_rest(box, command)
    assert (result["exitCode"], result.get("signal")) == (code, number)
    assert not result["timedOut"] and not result["outOfMemory"]
    words = [command] if isinstance(command, str) else command
    assert box.exec(*words, check=False).status == code


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_are_passed_on(box, sent):
    # Not bash, which can lose a trapped SIGINT that comes as it starts a child.
    script = f"trap 'exit 7' {sent:d}; echo up; while :; do sleep 0.1; done"
    with started(box, ["sh", "-c", script]) as process:
        assert process.stdout.readline() == b"up\n"
        process.send_signal(sent)
        assert process.wait() == 7


def test_a_terminal_has_a_size_that_follows_and_takes_keys(box):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (30, 100))
    # sed gives the cue for Ctrl-C, because bash can lose one that comes just before its exec.
    command = ("trap 'stty size; resized=1' WINCH; stty size >/dev/tty; "
               "until [ $resized ]; do sleep 0.1; done; exec sed 's/^/got /'")
    with started(box, command, "-t", stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        read_until(ours, b"30 100\r\n")
        termios.tcsetwinsize(ours, (50, 132))
        process.send_signal(signal.SIGWINCH)
        read_until(ours, b"50 132\r\n")
        os.write(ours, b"keys\r")
        read_until(ours, b"got keys\r\n")
        os.write(ours, b"\x03")
        assert process.wait() == 128 + signal.SIGINT
    os.close(ours)


def test_the_user_and_the_directory(box):
    who = "echo $(id -un) $HOME $PWD >/dev/stdout"
    assert box.exec(who).text == "user /home/user /home/user"
    assert box.exec(who, flags=["--user", "root"]).text == "root /root /root"
    assert box.exec(who, flags=["--user", "nobody", "--cwd", "/tmp"]).text == \
        "nobody /nonexistent /tmp"
    assert "sudo" in box.exec("id -Gn").text.split()

    missing = box.exec("true", flags=["--cwd", "/missing"], check=False)
    assert missing.status == 126 and b"/missing" in missing.stderr
    unknown = box.exec("true", flags=["--user", "zed"], check=False)
    assert unknown.status == 125 and "zed" in unknown.error["message"]


def test_a_command_inherits_nothing_of_the_agent(box):
    assert box.exec("ls", "/proc/self/fd").text.split() == ["0", "1", "2", "3"]
    assert box.exec("cat", "/proc/self/oom_score_adj").text == "0"
    assert box.exec("cat /proc/$PPID/oom_score_adj").text == "-1000"
    masks = box.exec("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").text.split()
    assert [int(mask, 16) for mask in masks[1::2]] == [0, 0]


def test_a_detached_command_has_a_status_and_output_from_any_offset(box):
    pid = detach(box, f"echo one; {AWAIT_GO}; echo two >&2; exit 5")
    wait_for(lambda: job(box, "--status", pid).json["outputBytes"] == 4, "the first line")
    assert job(box, "--status", pid).json["running"]
    assert pid in [process["pid"] for process in job(box, "--list").json["processes"]]

    box.sh("touch go")
    result = job(box, "--attach", pid, "--offset", 2, check=False)
    assert (result.status, result.stdout, result.stderr) == (5, b"e\n", b"two\n")
    status = job(box, "--status", pid).json
    assert (status["running"], status["exitCode"]) == (False, 5)
    assert box.rest("GET", "/processes/1").status == 404


def test_a_detached_command_keeps_long_output(box):
    expected = "".join(f"{n}\n" for n in range(1, 200_001)).encode()
    assert job(box, "--attach", detach(box, "seq 200000")).stdout == expected


def test_a_detached_command_is_killed_or_timed_out(box):
    pid = detach(box, "sleep 300")
    job(box, "--kill", pid)
    assert job(box, "--attach", pid, check=False).status == 128 + signal.SIGTERM

    pid = detach(box, 'trap "" TERM; setsid sleep 301 & echo up; sleep 302')
    wait_for(lambda: job(box, "--status", pid).json["outputBytes"], "it to start")
    job(box, "--kill", pid, "--signal", "KILL")
    assert job(box, "--attach", pid, check=False).status == 128 + signal.SIGKILL
    assert not processes_called(box, "sleep")

    pid = detach(box, "sleep 300", "--timeout", "1")
    assert job(box, "--attach", pid, check=False).status == 124


def test_a_killed_link_cuts_streams_and_loses_no_job(box, journal):
    pid = detach(box, f"echo before; {AWAIT_GO}; echo after")
    with started(box, "yes") as process:
        process.stdout.readline()
        journal.kill(f"croft-link@{box.describe()['machine']}.service")
        assert json.loads(process.communicate()[1])["code"] == "interrupted"
    box.sh("touch go")
    assert job(box, "--attach", pid).stdout == b"before\nafter\n"
    wait_for(lambda: not processes_called(box, "yes"), "yes to end")


def test_a_killed_agent_comes_back(sandbox):
    result = sandbox.exec("sudo kill -9 $PPID; sleep 100", check=False)
    assert (result.status, result.error["code"]) == (125, "interrupted")
    assert sandbox.exec("echo $CROFT_ID").text == sandbox.id


def test_a_reboot_interrupts_a_command(sandbox):
    with started(sandbox, "trap 'exit 0' TERM; echo up; sleep 100 & wait") as process:
        assert process.stdout.readline() == b"up\n"
        sandbox.exec("systemctl reboot", flags=["--user", "root"], check=False)
        assert json.loads(process.communicate()[1])["code"] == "interrupted"
        assert process.returncode == 125


def test_a_variable_is_the_same_in_exec_a_login_shell_and_a_unit(alice):
    sandbox = alice.sandbox(alice.croft("new", "-e", f"V={AWKWARD}").lines[-1]["id"])
    for way in ([], ["env", "-i", "bash", "-lc", '"$@"', "-"], ["sudo", "su", "-", "user", "-c"],
                ["sudo", "systemd-run", "-qP", "-p", "EnvironmentFile=/etc/croft/env"]):
        words = ["printenv V"] if "su" in way else ["printenv", "V"]
        assert sandbox.exec(*way, *words).stdout.decode() == AWKWARD + "\n", way
    assert sandbox.exec("printenv V", flags=["-e", f"V=2{AWKWARD}"]).stdout.decode() == \
        f"2{AWKWARD}\n"
    assert sandbox.sh("stat -fLc %T /etc/croft/env") == "tmpfs"


def test_a_messy_env_file_is_the_same_as_a_clean_one(box, folder):
    def variables(content, **options):
        (folder / "env").write_bytes(content)
        return box.exec("printenv A B C", flags=["--env-file", folder / "env"], **options)

    messy = b"\xef\xbb\xbfexport A=1\r\n\r\n# note\r\nB=\"two words\"\r\nC='$x'\r\n"
    assert variables(messy).stdout == variables(b"A=1\nB=two words\nC=$x\n").stdout == \
        b"1\ntwo words\n$x\n"
    assert "line 3" in variables(b"A=1\n\nno good\n", check=False).error["message"]


def test_commands_run_on_a_full_disk(sandbox):
    sandbox.fill_disk()
    assert sandbox.exec("cat", input="in").text == "in"
    assert sandbox.exec("echo ok", flags=["-t"]).text == "ok"
    assert job(sandbox, "--attach", detach(sandbox, "seq 100000")).stdout.endswith(b"\n100000\n")


def test_commands_run_in_full_memory_and_a_hog_is_named(sandbox):
    hog = """
import mmap, re, signal, sys
def available():
    return int(re.search(r"MemAvailable: *(\\d+)", open("/proc/meminfo").read())[1]) * 1024
def take(size):
    held.append(mmap.mmap(-1, max(size, 2 ** 20), mmap.MAP_PRIVATE | mmap.MAP_POPULATE))
held = []
while available() > 64 * 2 ** 20 or sys.argv[1] == "all":
    take(available() // 2)
# The rest in one step: creeping up to the limit stalls the guest, and so gets it killed.
take(available() - 8 * 2 ** 20)
print("full", flush=True)
signal.pause()
"""
    pid = over_rest(sandbox, ["python3", "-c", hog, "most"], detach=True)["pid"]
    wait_for(lambda: job(sandbox, "--status", pid).json["outputBytes"], "full memory", 120)
    assert sandbox.exec("cat", input="in").text == "in"
    job(sandbox, "--kill", pid)
    job(sandbox, "--attach", pid, check=False)

    result = over_rest(sandbox, ["python3", "-c", hog, "all"])
    assert (result["exitCode"], result["outOfMemory"]) == (137, True)
    assert not over_rest(sandbox, "exit 137")["outOfMemory"]
