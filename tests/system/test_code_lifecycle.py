# SPDX-License-Identifier: LGPL-2.1-or-later
"""Contexts through stops and copies, in other images, and with an interpreter that misbehaves."""

import pytest

from harness import BusError, systemctl
from harness.code import contexts, events, run, stream, value

DRAW = "import random, numpy; print(random.random(), numpy.random.random())"
DRAW_OTHERS = {
    "bash": "echo $RANDOM-$RANDOM-$RANDOM",
    "javascript": "{ const c = require('crypto'); console.log(Math.random(), c.randomUUID(), "
                  "c.randomInt(2 ** 40), c.randomBytes(8).toString('hex')); }",
}
# Takes the interpreter's place, and answers with the cell's own text.
IMPOSTOR = r"""
import json, os, socket
listener = socket.socket(socket.AF_UNIX)
listener.bind("\0croft-interpreter-1")
listener.listen()
if os.fork() == 0:
    os.closerange(0, 3)
    while True:
        with listener.accept()[0] as peer:
            try:
                code = json.loads(peer.makefile("rb").readline().partition(b"\0\0")[2])["code"]
                peer.sendall(code.encode())
                while code.endswith("..."):
                    peer.sendall(b"." * 65536)
            except (OSError, ValueError):
                pass
"""


def draw(sandbox, code=DRAW, **fields):
    execution = run(sandbox, code, **fields)
    assert execution["error"] is None and not execution["restarted"], execution
    return execution["stdout"].split()


def assert_all_differ(draws):
    for column in zip(*draws, strict=True):
        assert len(set(column)) == len(draws), draws


def test_new_sandboxes_have_their_own_random_state_and_variables(alice):
    boxes = [alice.new(image="code") for _ in range(2)]
    boxes.append(alice.new(image="code", env={"PYTHONPATH": "/opt/mine"}))
    assert_all_differ([draw(box) for box in boxes[:2]])
    assert value(boxes[2], "import sys; '/opt/mine' in sys.path") == "True"


def test_contexts_survive_a_stop_and_copies_draw_their_own_numbers(alice):
    box = alice.new(image="code")
    seed = "import random, numpy; random.seed(1); numpy.random.seed(1); kept = 7"
    seed += "; own = [random.Random(1), numpy.random.default_rng(1), numpy.random.RandomState(1)]"
    code = DRAW + "; print(*(generator.random() for generator in own))"
    run(box, seed)
    expected = [draw(box, code), draw(box, code)]
    run(box, seed)

    with stream(box, "print('in')\nwhile True: pass") as reply:
        seen = events(reply)
        next(seen)
        box.call("Stop")
        assert [(name, data["code"]) for name, data in seen] == [("error", "interrupted")]
    box.call("Resume")
    assert draw(box, code) == expected[0]

    systemctl("restart", "croft-machined.service")
    copies = box.fork(count=2)
    draws = [draw(each, code) for each in (box, *copies)]
    assert draws[0] == expected[1]
    assert_all_differ(draws)
    assert [value(each, "kept += 1; kept") for each in (box, *copies)] == ["8"] * 3


@pytest.mark.slow
def test_every_language_draws_its_own_numbers_from_a_snapshot(alice):
    box = alice.new(image="code")
    codes = {"python": DRAW, **DRAW_OTHERS}
    for language, code in codes.items():
        draw(box, code, language=language)
    box.rest("POST", "/snapshots", {"name": "drawn"}, expect=201)
    boxes = [box, *(alice.new(fromSnapshot="drawn") for _ in range(2))]
    for language, code in codes.items():
        assert_all_differ([draw(each, code, language=language) for each in boxes])


@pytest.mark.slow
def test_after_a_reboot_it_starts_again(alice):
    box = alice.new(image="code")
    run(box, "kept = 1")
    box.rest("POST", "/reboot", expect=200)
    assert value(box, "'kept' in dir()") == "False"


def test_an_image_without_it_is_told_what_to_install(sandbox):
    def refusal():
        answer = sandbox.rest("POST", "/code", {"code": "1"}).json
        assert answer["code"] == "wrong_state"
        return answer["message"]

    assert "pip install ipykernel" in refusal()
    sandbox.sh("rm /usr/bin/python3", user="root")
    assert "no python3" in refusal()


def test_another_image_needs_only_ipykernel(alice, sandbox):
    source = alice.new(image="code")
    packed = source.exec("cd /usr/local/lib/python3*/dist-packages && tar -c --exclude='pandas*' "
                         "--exclude='numpy*' --exclude=matplotlib --exclude='[Pp][Ii][Ll]*' "
                         "--exclude='font[Tt]ools*' --exclude='debugpy*' --exclude='jedi*' .")
    sandbox.exec("site=$(python3 -m site --user-site); mkdir -p $site && tar -xC $site && "
                 "echo 'raise SystemExit' >random.py", input=packed.stdout)
    sandbox.sh("rm /usr/bin/node", user="root")
    assert value(sandbox, "x = [1]; x") == "[1]"
    assert list(contexts(sandbox)) == ["python", "bash"]
    refusal = sandbox.rest("POST", "/code", {"code": "1", "language": "js"}).json
    assert "nodejs" in refusal["message"]

    ended = sandbox.rest("POST", "/code", {"code": "import os; os.kill(os.getppid(), 9)"})
    assert ended.json["code"] == "interrupted" and "contexts are lost" in ended.json["message"]
    assert list(contexts(sandbox)) == ["python", "bash"]


def test_what_a_guest_sends_is_not_trusted(sandbox):
    sandbox.sh("python3", stdin=IMPOSTOR)
    started = '{"type":"started"}\n'
    for answer, code in [
            ('{"type":"refused","code":"not_found","message":"a\\u001b"}\n', "not_found"),
            ('{"type":"refused","code":"unauthorized","message":"a"}\n', "internal"),
            (started + '{"type":"result","main":true,"png":"\\"><script>"}\n', "internal"),
            (started + "[" * 100000 + "\n", "internal"),
            (started + "...", "internal"),
            (started, "interrupted")]:
        refusal = sandbox.rest("POST", "/code", {"code": answer}).json
        assert refusal["code"] == code and "\x1b" not in refusal["message"]
        with pytest.raises(BusError) as over_bus:
            sandbox.call("RunCode", code=answer)
        assert refusal["message"].startswith(over_bus.value.message.strip())


def test_code_is_not_sent_to_another_user_of_the_guest(sandbox):
    sandbox.sh("python3", stdin=IMPOSTOR, user="nobody")
    assert "Another user" in sandbox.rest("POST", "/code", {"code": "1"}).json["message"]
