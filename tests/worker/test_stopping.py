"""Timeouts, and what a failure does to the steps still running."""

import threading

import pytest

from tests.support.gate import Gate
from tests.support.programs import is_gone
from tests.support.steps import (
    PATIENCE,
    call,
    document,
    eventually,
    fail,
    for_each,
    statuses,
    value,
)

SPIN = """
import os, pathlib, subprocess
def spin(note):
    child = subprocess.Popen(["sleep", "600"])
    pathlib.Path(note).write_text(f"{os.getpid()} {child.pid}")
    while True:
        pass
"""


def fail_after(gate):
    return call(lambda: gate.wait_for_entry() or fail())


def test_timeout_stops_async_code(engine, clock):
    gate = Gate()
    run = engine.start(document({"a": call(gate.hold, timeout="5m")}))
    gate.wait_for_entry()

    clock.advance(301)

    error = engine.wait(run).error
    assert (error.step, error.type, "5m" in error.message) == ("a", "Timeout", True)
    assert gate.left.wait(PATIENCE)


def test_timeout_stops_sync_code_and_the_programs_it_started(engine, clock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "busy.py").write_text(SPIN)
    note = tmp_path / "pids"
    run = engine.start(document({"a": call("busy:spin", {"note": str(note)}, timeout="5m")}))
    pids = eventually(lambda: note.exists() and note.read_text().split())

    clock.advance(301)

    assert engine.wait(run).error.type == "Timeout"
    eventually(lambda: all(map(is_gone, pids)))


def test_each_attempt_has_the_whole_timeout(engine, clock):
    gate = Gate()
    run = engine.start(document({"a": call(gate.hold, timeout="5m", retry=2)}))
    gate.wait_for_entry()
    clock.advance(301)
    eventually(lambda: gate.calls == 2)

    clock.advance(100)
    gate.open()

    assert engine.wait(run).output == "through"


def test_sync_closure_with_a_timeout_says_why_it_cannot_run(run_steps):
    run = run_steps({"a": call(lambda: 1, timeout="5m")})

    assert "make it async" in run.error.message


def test_timeout_of_a_block_stops_its_items(engine, clock):
    gate = Gate()
    block = for_each([1, 2, 3], {"a": call(gate.hold)}, {"concurrency": 1}, timeout="5m")
    run = engine.start(document({"each": block}))
    gate.wait_for_entry()

    clock.advance(301)

    run = engine.wait(run)
    assert (run.error.step, run.error.type) == ("each", "Timeout")
    assert (run.steps["each[0].a"].status, gate.calls) == ("cancelled", 1)
    assert gate.left.wait(PATIENCE)


def test_failure_stops_siblings_and_starts_nothing_more(run_steps):
    gate = Gate()

    run = run_steps(
        {"slow": call(gate.hold), "after": value(needs="slow"), "bad": fail_after(gate)}
    )

    assert statuses(run) == {"slow": "cancelled", "bad": "failed", "after": "pending"}
    assert gate.left.wait(PATIENCE)


@pytest.mark.parametrize("effect", ["repeatable", "once"])
def test_failure_lets_a_step_with_an_effect_finish_and_records_it(engine, effect):
    gate = Gate()
    steps = {"send": call(gate.hold, effect=effect), "after": value(needs="send")}
    run = engine.start(document({**steps, "bad": fail_after(gate)}))
    eventually(lambda: engine.get(run).steps["bad"].status == "failed")

    gate.open()

    assert statuses(engine.wait(run)) == {"send": "completed", "bad": "failed", "after": "pending"}
    assert engine.output(run, "send") == "through"


@pytest.mark.parametrize(("effect", "is_unknown"), [("repeatable", False), ("once", True)])
def test_time_given_to_an_effect_is_bounded(engine, clock, effect, is_unknown):
    gate = Gate()
    run = engine.start(document({"send": call(gate.hold, effect=effect), "bad": fail_after(gate)}))
    eventually(lambda: engine.get(run).steps["bad"].status == "failed")

    clock.advance(3600)

    run = engine.wait(run)
    assert (run.error.step, run.steps["send"].outcome_unknown) == ("bad", is_unknown)


def test_sync_code_is_told_that_it_is_no_longer_wanted(run_steps):
    gate, told = Gate(), threading.Event()

    def watch(ctx):
        gate.entered.set()
        eventually(lambda: ctx.cancelled)
        told.set()

    run = run_steps({"slow": call(watch), "bad": fail_after(gate)})

    assert told.wait(PATIENCE)
    assert run.steps["slow"].status == "cancelled"
