#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Tab in real shells on a terminal. tests/bus/test-completion.c has what the services are asked."""

import json
import os
import pty
import re
import select
import signal
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import tap
from tap import assert_none, assert_same
from tree import BUILD, ENVIRONMENT, SCRATCH, SECONDS_MAX, SOURCE, flags, run, verbs

NAMES = {"sandboxes": ["web", "worker-1", "worker-2", "x$(touch ran)"], "snapshots": ["ready"],
         "images": ["base", "ghcr.io/team/app:v1", "python:3.12", "python@sha256:0a", ":files"],
         "registries": ["ghcr.io", "localhost:5000"], "secrets": ["models"], "hosts": ["node1"]}

# In both, Ctrl-T prints the line between two marks and clears it.
SETUP = {
    "bash": rf"""
        . /usr/share/bash-completion/bash_completion
        . '{BUILD}/completion/bash/croft'
        show() {{ printf '\1%s\2' "$READLINE_LINE"; READLINE_LINE=; }}
        bind -x '"\C-t": show'""",
    "zsh": rf"""
        fpath=('{SOURCE}/completion' $fpath)
        autoload -U compinit && compinit -u -D
        unsetopt auto_list
        show() {{ printf '\1%s\2' "$BUFFER"; BUFFER=; }}
        zle -N show && bindkey -e && bindkey '^T' show""",
}

# What is typed, and what Tab makes of it.
CASES = {
    "croft rol": "croft rollback ",
    "croft snapshot sa": "croft snapshot save ",
    "croft --json help snapshot unsh": "croft --json help snapshot unshare ",
    "croft --profile l": "croft --profile local ",
    "croft new --iso": "croft new --isolated ",
    "croft new --size x": "croft new --size xlarge ",
    "croft new --size=x": "croft new --size=xlarge ",
    "croft new --egress n": "croft new --egress none ",
    "croft new --image b": "croft new --image base ",
    "croft new --image gh": "croft new --image ghcr.io/team/app:v1 ",
    "croft new --image=python:": "croft new --image=python:3.12 ",
    "croft image show ghcr.io/team/app:v": "croft image show ghcr.io/team/app:v1 ",
    "croft image rm base python@sha256:": "croft image rm base python@sha256:0a ",
    "croft image build app . -f no": "croft image build app . -f notes.txt ",
    "croft image import app no": "croft image import app notes.txt ",
    "croft registry logout l": "croft registry logout localhost:5000 ",
    "croft new -l a=b --from ": "croft new -l a=b --from ready ",
    "croft new --secret ": "croft new --secret models ",
    "croft new --env-file no": "croft new --env-file notes.txt ",
    "croft new --env-file=no": "croft new --env-file=notes.txt ",
    "croft new --env-file two": "croft new --env-file two\\ words ",
    "croft new we": "croft new we",
    "croft stop we": "croft stop web ",
    "croft stop 'we": "croft stop 'web' ",
    "croft stop wo": "croft stop worker-",
    "croft stop x": "croft stop x",
    "croft stop no": "croft stop no",
    "croft stop web we": "croft stop web we",
    "croft rm -y worker-1 we": "croft rm -y worker-1 web ",
    "croft exec -tu root we": "croft exec -tu root web ",
    "croft exec web -- --ti": "croft exec web -- --ti",
    "croft rollback web ": "croft rollback web ready ",
    "croft move web ": "croft move web node1 ",
    "croft new --host ": "croft new --host node1 ",
    "croft egress web --allow n": "croft egress web --allow n",
    "croft idle web o": "croft idle web off ",
    "croft egress web n": "croft egress web none ",
    "croft secret grant models we": "croft secret grant models web ",
    "croft snapshot export ready no": "croft snapshot export ready notes.txt ",
    "croft ssh root@we": "croft ssh root@web ",
    "croft cp notes.txt we": "croft cp notes.txt web:",
    "croft cp web:a no": "croft cp web:a notes.txt ",
    "croft cp web:no": "croft cp web:no",
    "croft nonsense we": "croft nonsense we",
    "croftctl doc": "croftctl doctor ",
    "croftctl --json image imp": "croftctl --json image import ",
    "croftctl image import name no": "croftctl image import name notes.txt ",
    "croftctl owner quota ci --bud": "croftctl owner quota ci --budget ",
    "croftctl image rm no": "croftctl image rm no",
}


class Lists(BaseHTTPRequestHandler):
    def do_GET(self):
        kind = self.path.removeprefix("/api/v1/")
        body = json.dumps({kind: [{"name": name} for name in NAMES[kind]]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def start(shell):
    """Gives a function that presses keys, and returns the line and all that was shown."""
    (SCRATCH / f".{shell}rc").write_text(f"{SETUP[shell]}\nPS1='ready> '\n")
    server = HTTPServer(("127.0.0.1", 0), Lists)
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(SCRATCH)
        os.execvpe(shell, [shell, "-i"], ENVIRONMENT | {
            "TERM": "xterm", "COLUMNS": "200", "LINES": "100", "CROFT_TOKEN": "key",
            "CROFT_API_URL": f"http://127.0.0.1:{server.server_port}"})
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def read_until(mark):
        shown = ""
        while mark not in shown:
            assert select.select([terminal], [], [], SECONDS_MAX)[0], f"{shell} hangs: {shown}"
            shown += os.read(terminal, 4096).decode(errors="replace")
        return shown

    def press(keys):
        os.write(terminal, f"{keys}\x14".encode())
        shown = read_until("\2")
        return re.search("\1(.*)\2", shown)[1], shown

    try:
        read_until("ready> ")
        yield press
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(terminal)
        server.shutdown()


def check_cases(shell):
    for name in ("notes.txt", "two words"):
        (SCRATCH / name).touch()
    with start(shell) as press:
        assert_none(f"{typed!r} became {line!r}" for typed, expected in CASES.items()
                    if (line := press(f"{typed}\t")[0]) != expected)
    assert not (SCRATCH / "ran").exists()


def test_bash():
    check_cases("bash")


def test_zsh():
    check_cases("zsh")


def offered(program, *words):
    lines = run(program, "--complete", *words).stdout.splitlines()
    return [line.split("\t")[0] for line in lines]


def test_every_verb_is_offered_once():
    for program in ("croft", "croftctl"):
        found = []
        for first in offered(program, ""):
            is_group = first not in verbs(program)
            found += [f"{first} {each}" for each in offered(program, first, "")] if is_group else [
                first]
        assert found == verbs(program), found


def test_every_flag_is_offered():
    for program in ("croft", "croftctl"):
        for verb in verbs(program):
            assert_same(help={*flags(program, verb), "--help"},
                        completion=offered(program, *verb.split(), "--"))


tap.run(globals())
