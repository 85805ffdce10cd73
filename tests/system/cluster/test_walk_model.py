# SPDX-License-Identifier: LGPL-2.1-or-later
"""Each rule of the walk's model can fail, and none fails for what the answers allow."""

import copy
from dataclasses import replace

import pytest
from walk_model import Model, Record, Step, Violation

A, B = Record("node1", "1", "a", "m1"), Record("node2", "2", "b", "m2")


def failed(code, *arguments):
    return Step(*arguments, code=code, answer={"message": ""})


def at_rest(model, *records, state="running", listed=None):
    descriptions = {each.id: {**vars(each), "state": state} for each in listed or records}
    model.check_lists(records, {"node1": descriptions, "node2": descriptions})


def after(model, *steps, **options):
    model = copy.deepcopy(model)
    model.apply(steps, **options)
    return model


@pytest.fixture
def model():
    """It has A and B, and the line x in A."""
    model = Model(["node1", "node2"], limit=3)
    model.apply([Step("create", "node1", word=each.name, answer=vars(each)) for each in (A, B)])
    model.apply([Step("write", "node1", A.id, "x")])
    return model


def test_each_rule_can_fail(model):
    new = Record("node1", "3", "c", "m3")
    moved = replace(A, host="node2", machine="m4")
    forked = after(model, Step("fork", "node1", A.id, "c", answer=vars(new)))
    for rule, check in [
        ("in two places", lambda m: m.check_instant([A, moved])),
        ("two hosts have", lambda m: at_rest(m, A, B, replace(moved, machine=None))),
        ("given twice", lambda m: m.check_instant([A, replace(B, name="a")])),
        ("given twice", lambda m: at_rest(m, A, replace(B, name="a", machine=None))),
        ("quota is passed", lambda m: m.check_instant([A, B, new, Record("node2", "4", "d", "m")])),
        ("list differs", lambda m: at_rest(m, A, B, listed=[A])),
        ("list differs", lambda m: at_rest(m, A, B, listed=[moved, B])),
        ("sandbox is lost", lambda m: at_rest(m, A)),
        ("is back", lambda m: at_rest(after(m, Step("delete", "node1", A.id)), A, B)),
        ("nobody asked", lambda m: at_rest(m, A, B, new)),
        ("nobody asked", lambda m: at_rest(
            after(m, failed("name_taken", "create", "node1", None, "c")), A, B, new)),
        ("wrong host", lambda m: at_rest(m, moved, B)),
        ("wrong host", lambda m: at_rest(after(m, Step("move", "", A.id, host="node2")), A, B)),
        ("wrong state", lambda m: at_rest(m, A, B, state="stopped")),
        ("disk is lost", lambda m: m.check_lines(A.id, [], ["x"])),
        ("disk is lost", lambda m: after(m, lost_power="node1").check_lines(A.id, [], [])),
        ("disk is lost", lambda _: forked.check_lines(new.id, [], ["x"])),
        ("memory is lost", lambda m: m.check_lines(A.id, ["x"], [])),
        ("memory is lost", lambda m: after(m, lost_power="node2").check_lines(A.id, ["x"], [])),
        ("another sandbox's", lambda m: m.check_lines(B.id, ["x"], [])),
        ("ran twice", lambda m: m.check_lines(A.id, ["x", "x"], ["x"])),
        ("no cause", lambda m: m.check_answers([failed("unavailable", "stop", "", A.id)], False)),
        ("no cause", lambda m: m.check_answers([failed("not_found", "stop", "", A.id)], True)),
        ("no cause", lambda m: m.check_answers([failed("internal", "stop", "", A.id)], True)),
        ("no cause", lambda m: m.check_answers([failed("hung", "stop", "", A.id)], True)),
    ]:
        with pytest.raises(Violation, match=rule):
            check(copy.deepcopy(model))


def test_a_step_without_an_answer_may_or_may_not_happen(model):
    for step, outcome in [
        (("delete", "node1", A.id), [B]),
        (("move", "node1", A.id, None, "node2"), [replace(A, host="node2"), B]),
        (("fork", "node1", A.id, "c"), [A, B, Record("node1", "3", "c", "m3")]),
    ]:
        unsure = after(model, failed("interrupted", *step))
        at_rest(unsure, A, B)
        at_rest(unsure, *outcome)
    unsure = after(model, failed("interrupted", "write", "node1", A.id, "y"))
    unsure.check_lines(A.id, ["x"], ["x"])
    unsure.check_lines(A.id, ["x", "y"], ["x", "y"])
    after(model, lost_power="node1").check_lines(A.id, ["x"], [])
