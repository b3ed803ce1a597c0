"""`concurrency` and `throttle`: what runs share."""

import asyncio
import subprocess
import sys
from functools import partial

import pytest

from falaj import FalajError
from tests.support.steps import call, document, eventually, fail, for_each, statuses, value
from tests.workflows.kit import HOUR, ended, race, reaches, settled, signal

HOLDER = """
import sys, threading, falaj
def hold():
    print("holding", flush=True, file=sys.__stdout__)
    threading.Event().wait()
with falaj.Engine(sys.argv[1], home=sys.argv[2]) as engine:
    engine.run(falaj.Pipeline("holder").step(hold, throttle="api", effect="once"))
"""
ONE_AT_A_TIME = document({"wait": signal()}, concurrency=1)


class Crowd:
    def __init__(self):
        self.inside, self.sizes = set(), []

    async def visit(self, ctx):
        self.inside.add(ctx.idempotency_key)
        self.sizes.append(len(self.inside))
        await asyncio.sleep(0.01)
        self.inside.remove(ctx.idempotency_key)


def test_concurrency_holds_across_racing_engines(open_engine):
    engines, crowd = [open_engine(), open_engine()], Crowd()
    pipeline = document({"a": call(crowd.visit)}, concurrency=2)
    runs = race([partial(engines[n % 2].start, pipeline) for n in range(8)])
    assert {ended(engines[0], run).status for run in runs} == {"completed"}
    assert len(crowd.sizes) == 8 and max(crowd.sizes) <= 2


@pytest.mark.parametrize("ending", ["signal", "cancel"])
def test_run_holds_its_place_until_it_ends(engine, ending):
    first, second = engine.run(ONE_AT_A_TIME), engine.start(ONE_AT_A_TIME)
    engine.signal(second, "go", "second", wait=False)
    engine.run(document({"a": value(1)}, name="other"))
    assert engine.get(second).status == "queued"
    engine.signal(first, "go") if ending == "signal" else engine.cancel(first)
    assert ended(engine, second).output == "second"


def test_each_key_has_places_of_its_own(engine):
    pipeline = {**ONE_AT_A_TIME, "concurrency": {"limit": 1, "key": "{{ inputs.customer }}"}}
    runs = [engine.start(pipeline, {"customer": customer}) for customer in "aab"]
    assert [settled(engine, runs[n]).status for n in (0, 2)] == ["waiting"] * 2
    assert engine.get(runs[1]).status == "queued"
    with pytest.raises(FalajError, match="customer"):
        engine.start(pipeline, {})


def test_higher_priority_takes_the_next_place(open_engine):
    engine, order = open_engine(), []
    first = engine.run(ONE_AT_A_TIME)
    steps = {"a": call(lambda inputs: order.append(inputs["name"]))}
    runs = [
        engine.start(document(steps, concurrency=1, priority=priority), {"name": name})
        for name, priority in {"low": 0, "high": 5, "later": 0}.items()
    ]
    engine.signal(first, "go")
    assert {ended(engine, run).status for run in runs} == {"completed"}
    assert order == ["high", "low", "later"]


def test_run_that_waits_for_a_place_can_be_cancelled_or_pass_its_deadline(engine, clock):
    engine.run(ONE_AT_A_TIME)
    cancelled, late = engine.start(ONE_AT_A_TIME), engine.start({**ONE_AT_A_TIME, "deadline": "1h"})
    last = engine.start(ONE_AT_A_TIME)
    assert engine.cancel(cancelled).status == "cancelled"
    clock.advance(HOUR + 1)
    assert "deadline" in ended(engine, late).error.message
    assert engine.get(last).status == "queued"


@pytest.mark.parametrize("way", ["retry", "resume"])
def test_run_that_is_continued_does_not_jump_the_limit(engine, calls, way):
    calls.broken.add("a")
    pipeline = document({"a": calls.step()}, concurrency=1)
    if way == "retry":
        run, holder = engine.run(pipeline), engine.run(ONE_AT_A_TIME)
    else:
        holder, run = engine.run(ONE_AT_A_TIME), engine.start(pipeline)
        reaches(engine, engine.pause(run), "paused")
    calls.broken.clear()
    calls.clear()
    getattr(engine, way)(run, wait=False)
    engine.run(document({"a": value(1)}, name="other"))
    assert (engine.get(run).status, calls) == ("queued", [])
    engine.signal(holder, "go")
    assert ended(engine, run).status == "completed"


def test_throttle_holds_across_runs_and_engines(open_engine):
    engines, crowd = [open_engine(), open_engine()], Crowd()
    engines[0].set_throttle("api", concurrency=2)
    pipeline = document({"each": for_each([0] * 6, {"a": call(crowd.visit, throttle="api")})})
    runs = race([partial(engine.run, pipeline) for engine in engines])
    assert {run.status for run in runs} == {"completed"}
    assert len(crowd.sizes) == 12 and max(crowd.sizes) <= 2


def test_rate_lets_so_many_begin_in_each_period(open_engine, clock, long_leases):
    engines, periods = [open_engine(), open_engine()], []
    engines[0].set_throttle("api", rate=2, per="1h")
    step = call(lambda: periods.append(clock.ahead), throttle="api")
    runs = [engine.start(document({"each": for_each([0, 1], {"a": step})})) for engine in engines]
    eventually(lambda: len(periods) >= 2)
    engines[1].run(document({"a": value(1)}))
    clock.advance(HOUR + 1)
    assert {ended(engines[0], run).status for run in runs} == {"completed"}
    assert periods == [0, 0, HOUR + 1, HOUR + 1]


def test_dead_holder_gives_its_permit_back(open_engine, database, tmp_path, clock):
    open_engine(work=False).set_throttle("api", concurrency=1)
    (script := tmp_path / "holder.py").write_text(HOLDER)
    command = [sys.executable, script, database, tmp_path / ".falaj"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"holding\n"
            engine = open_engine()
            run = engine.start(
                document({"free": value(1), "a": value(2, throttle="api", needs="free")})
            )
            assert statuses(reaches(engine, run, "completed", "free"))["a"] != "completed"
        finally:
            holder.kill()
    clock.advance(60)
    assert ended(engine, run).output == 2


def test_failed_or_cancelled_step_gives_its_permit_back(engine, gate, calls):
    engine.set_throttle("api", concurrency=1)
    engine.run(document({"a": call(fail, throttle="api")}))
    holder = engine.start(document({"a": call(gate.hold, throttle="api")}))
    gate.wait_for_entry()
    dropped, kept = (engine.start(document({id: calls.step(throttle="api")})) for id in "xy")
    assert engine.cancel(dropped).status == engine.cancel(holder).status == "cancelled"
    assert (ended(engine, kept).status, calls) == ("completed", ["y"])


def test_run_that_waits_for_a_permit_can_be_paused(engine, gate, calls):
    engine.set_throttle("api", concurrency=1)
    engine.start(document({"a": call(gate.hold, throttle="api")}))
    gate.wait_for_entry()
    run = engine.start(document({"free": value(1), "a": calls.step(throttle="api", needs="free")}))
    engine.pause(reaches(engine, run, "completed", "free"))
    reaches(engine, run, "paused")
    gate.open()
    assert (engine.resume(run).status, calls) == ("completed", ["a"])


def test_throttles_are_listed_checked_and_suggested(engine, run_steps):
    made = engine.set_throttle("github", rate=5, per="1m")
    assert engine.throttles() == [made] and (made.rate, made.per) == (5, 60)
    assert "'github'" in run_steps({"a": value(1, throttle="gitub")}).error.message
    for bad in ({}, {"concurrency": 0}, {"rate": -1}, {"rate": 1, "per": "soon"}):
        with pytest.raises(FalajError):
            engine.set_throttle("bad", **bad)
    engine.delete_throttle("github")
    assert engine.throttles() == []
