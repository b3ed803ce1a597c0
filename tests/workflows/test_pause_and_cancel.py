"""Pause, resume, cancel, `end` and deadlines."""

import threading
from functools import partial

import pytest

from falaj import RefusedError
from tests.support.steps import (
    PATIENCE,
    UNTIL_CANCELLED,
    call,
    document,
    for_each,
    output_when_cancelled,
    python,
    router,
    statuses,
    value,
)
from tests.workflows.kit import (
    HOUR,
    approval,
    child,
    ended,
    flow,
    inner,
    race,
    reaches,
    settled,
    signal,
    sleep,
)


def test_pause_lets_a_running_step_finish_and_starts_nothing_new(open_engine, gate, calls):
    engine = open_engine()
    run = engine.start(document({"a": call(gate.hold), "b": calls.step(needs="a")}))
    gate.wait_for_entry()
    engine.pause(run)
    gate.open()
    assert statuses(reaches(engine, run, "paused")) == {"a": "completed", "b": "pending"}
    assert calls == []
    assert (open_engine().resume(run).output, gate.calls) == ("through", 1)


def test_queued_run_can_be_paused_or_cancelled_without_a_worker(open_engine, calls):
    client = open_engine(work=False)
    paused, cancelled = (client.start(document({"a": calls.step()})) for _ in range(2))
    assert client.pause(paused).status == "paused"
    client.cancel(cancelled, wait=False)
    assert client.get(cancelled).status == "cancelled"
    assert (open_engine().resume(paused).status, calls) == ("completed", ["a"])


def test_sleep_that_ends_during_a_pause_starts_nothing(engine, clock, calls):
    run = engine.start(document({"nap": sleep("1h"), "a": calls.step(needs="nap")}))
    engine.pause(reaches(engine, run, "waiting"))
    reaches(engine, run, "paused")
    clock.advance(HOUR + 1)
    assert (settled(engine, run).status, calls) == ("paused", [])
    assert (engine.resume(run).status, calls) == ("completed", ["a"])


@pytest.mark.parametrize("wait", [signal(), approval(), sleep("1d")], ids=lambda w: w["uses"])
@pytest.mark.parametrize("status", ["waiting", "paused"])
def test_cancel_ends_a_run_at_rest(engine, calls, wait, status):
    steps = {"wait": wait, "after": calls.step(needs="wait")}
    run = reaches(engine, engine.start(document(steps, on_cancel=calls.step())), "waiting")
    if status == "paused":
        reaches(engine, engine.pause(run), "paused")
    run = engine.cancel(run)
    assert (run.status, statuses(run)["wait"], calls) == ("cancelled", "cancelled", ["on_cancel"])
    assert not run.waiting_for


def test_after_cancel_nothing_ordinary_starts_and_a_late_result_changes_nothing(open_engine, calls):
    entered, released, returned = (threading.Event() for _ in range(3))
    told = []

    def slow(ctx):
        entered.set()
        released.wait(PATIENCE)
        told.append(ctx.cancelled)
        returned.set()
        return "late"

    body = {"a": call(slow, save="x"), "b": calls.step(needs="a"), "h": calls.step(needs="a.error")}
    with open_engine() as engine:
        run = engine.start(document({"each": for_each([1, 2], body, {"concurrency": 1})}))
        assert entered.wait(PATIENCE)
        before = open_engine(work=False).cancel(run).to_json()
        released.set()
        assert returned.wait(PATIENCE)
    assert open_engine().get(run).to_json() == before
    assert (before["status"], before["state"], calls, told) == ("cancelled", {}, [], [True])


def test_step_with_an_effect_learns_of_a_cancel_in_its_process(engine):
    steps = {"it": python(UNTIL_CANCELLED, effect="once")}
    assert output_when_cancelled(engine, document(steps)) == "tidied up"


def test_racing_cancels_clean_up_once(open_engine, calls):
    engines = [open_engine(), open_engine()]
    steps = {"a": value(1, compensate=calls.step()), "wait": signal(needs="a")}
    run = engines[0].run(document(steps, on_cancel=calls.step()))
    results = race([partial(engines[n % 2].cancel, run) for n in range(6)])
    assert {result.status for result in results} == {"cancelled"}
    assert calls == ["a.compensate", "on_cancel"]


def test_cancel_keeps_its_reason(engine):
    steps = {"wait": signal()}
    run = engine.run(document(steps, on_cancel=value("{{ data.message }}")))
    run = engine.cancel(run, reason="Out of stock.")
    assert run.error.message == engine.output(run, "on_cancel") == "Out of stock."


def test_ended_run_refuses_pause_and_cancel(engine):
    run = engine.run(document({"a": value(1)}))
    for action in (engine.pause, engine.cancel):
        with pytest.raises(RefusedError, match="completed"):
            action(run)


@pytest.mark.parametrize("status", ["waiting", "paused"])
@pytest.mark.parametrize("limit", ["deadline", "timeout"])
def test_deadline_or_timeout_fires_for_a_run_at_rest(open_engine, clock, calls, status, limit):
    step, keys = ({limit: "1h"}, {}) if limit == "timeout" else ({}, {limit: "1h"})
    with open_engine() as first:
        run = first.run(document({"ask": approval(**step)}, on_failure=calls.step(), **keys))
        if status == "paused":
            reaches(first, first.pause(run), "paused")
    clock.advance(HOUR + 1)
    run = ended(open_engine(), run)
    assert (run.status, calls) == ("failed", ["on_failure"])
    assert limit in run.error.message and "1h" in run.error.message


def test_deadline_stops_a_running_step_and_retry_restarts_it(engine, clock, gate):
    run = engine.start(document({"a": call(gate.hold)}, deadline="1h"))
    gate.wait_for_entry()
    clock.advance(HOUR + 1)
    assert (ended(engine, run).status, gate.left.wait(PATIENCE)) == ("failed", True)
    gate.open()
    assert engine.retry(run).output == "through"


def test_deadline_counts_time_in_the_queue(open_engine, clock, calls):
    run = open_engine(work=False).start(document({"a": calls.step()}, deadline="1h"))
    clock.advance(HOUR + 1)
    assert (ended(open_engine(), run).status, calls) == ("failed", [])


def test_deadline_cancels_children(engine, clock):
    run = engine.run(document({"c": child(inner({"ask": approval()}))}, deadline="1h"))
    clock.advance(HOUR + 1)
    assert engine.get(ended(engine, run).steps["c"].child).status == "cancelled"


def test_end_completes_the_run_from_inside_a_block_and_stops_the_rest(engine, gate):
    body = {
        "pick": router({"found": "{{ item == 2 }}"}),
        "stop": flow("end", {"output": "found {{ item }}"}, needs="pick.found"),
    }
    steps = {
        "slow": call(gate.hold),
        "c": child(inner({"ask": approval()})),
        "wait": signal(),
        "each": for_each([1, 2], body, needs="wait"),
    }
    run = engine.start(document(steps, output="{{ steps.slow }}"))
    reaches(engine, run, "waiting", "c")
    run = engine.signal(run, "go")
    assert (run.status, run.output, statuses(run)["slow"]) == ("completed", "found 2", "cancelled")
    assert engine.get(run.steps["c"].child).status == "cancelled"


def test_end_without_an_output_gives_its_data_and_undoes_nothing(run_steps, calls):
    steps = {"a": value(7, compensate=calls.step()), "stop": flow("end", {}, needs="a")}
    run = run_steps(steps, compensate_on_failure=True, on_failure=calls.step())
    assert (run.status, run.output, calls) == ("completed", 7, [])


def test_end_as_failed_gives_its_message_and_cleans_up(run_steps, calls):
    stop = flow("end", {"status": "failed", "message": "No {{ data }}."}, needs="a")
    steps = {"a": value("stock", compensate=calls.step()), "stop": stop}
    run = run_steps(steps, compensate_on_failure=True, on_failure=calls.step())
    assert (run.status, run.error.step, run.error.message) == ("failed", "stop", "No stock.")
    assert calls == ["a.compensate", "on_failure"]


def test_retry_cannot_get_past_an_end_that_fails_the_run(engine, run_steps):
    run = run_steps({"stop": flow("end", {"status": "failed", "message": "No stock."})})
    assert engine.retry(run).error.message == "No stock."


def test_paused_parent_holds_back_what_follows_its_child(engine, calls):
    run = engine.run(document({"c": child(inner({"wait": signal()})), "a": calls.step(needs="c")}))
    reaches(engine, engine.pause(run), "paused")
    engine.signal(run.steps["c"].child, "go", 1)
    assert (settled(engine, run).status, calls) == ("paused", [])
    assert engine.resume(run).output == 1
