"""Signals and sleeps."""

from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import pytest

from falaj import InputError, RefusedError
from tests.support.steps import call, document, for_each, statuses, value
from tests.workflows.kit import (
    DAY,
    HOUR,
    ended,
    flow,
    race,
    reaches,
    repeat,
    settled,
    signal,
    sleep,
)


def test_signal_sent_before_its_wait_is_kept(open_engine, gate):
    engine, sender = open_engine(), open_engine(work=False)
    run = engine.start(document({"slow": call(gate.hold), "wait": signal(needs="slow")}))
    gate.wait_for_entry()
    sender.signal(run, "go", "early", wait=False)
    gate.open()
    assert settled(engine, run).output == "early"


def test_signals_sent_to_a_queued_run_are_each_used_once_in_order(open_engine):
    sender = open_engine(work=False)
    run = sender.start(document({"a": signal(), "b": signal(needs="a"), "c": signal(needs="b")}))
    for payload in (1, 2):
        sender.signal(run, "go", payload, wait=False)
    engine = open_engine()
    assert [wait.step for wait in settled(engine, run).waiting_for] == ["c"]
    assert [engine.output(run, step) for step in "ab"] == [1, 2]


def test_racing_signals_each_reach_one_item(open_engine):
    engines = [open_engine(), open_engine()]
    run = engines[0].run(document({"each": for_each(list(range(10)), {"wait": signal()})}))
    race([partial(engines[n % 2].signal, run, "go", n, wait=False) for n in range(10)])
    assert sorted(ended(engines[0], run).output) == list(range(10))


def test_each_round_takes_a_new_signal(engine):
    run = engine.run(document({"loop": repeat("{{ output == 'stop' }}", {"wait": signal()})}))
    assert [wait.step for wait in engine.signal(run, "go", "on").waiting_for] == ["loop[1].wait"]
    assert engine.signal(run, "go", "stop").output == "stop"


def test_payload_keeps_its_types_and_finds_the_run_by_key(engine):
    engine.run(document({"wait": signal()}), key="order-7")
    payload = {"paid": Decimal("1.50"), "on": date(2030, 1, 2), "text": "{{ run.id }}"}
    assert engine.signal("order-7", "go", payload).output == payload


def test_waiting_for_says_what_has_arrived_and_what_remains(engine):
    run = engine.run(document({"wait": signal(["paid", "packed", "checked"])}))
    [wait] = engine.signal(run, "packed", 1).to_json()["waiting_for"]
    assert (wait["step"], wait["kind"]) == ("wait", "signal")
    assert (list(wait["matched"]), list(wait["remaining"])) == (["packed"], ["paid", "checked"])
    engine.signal(run, "packed", "again")
    engine.signal(run, "checked", 2)
    done = engine.signal(run, "paid", 3)
    assert (done.output, list(done.waiting_for)) == ({"paid": 3, "packed": 1, "checked": 2}, [])


@pytest.mark.parametrize(
    ("name", "wait_for", "sent", "expected"),
    [
        (["a", "b"], "first", "b", {"b": 0}),
        (["a", "b", "c"], 2, "cca", {"a": 2, "c": 0}),
        ("a", 3, "abaa", [0, 2, 3]),
    ],
)
def test_wait_for_counts_signals(engine, name, wait_for, sent, expected):
    run = engine.run(document({"wait": signal(name, {"wait_for": wait_for})}))
    for payload, one in enumerate(sent):
        assert run.status == "waiting"
        run = engine.signal(run, one, payload)
    assert run.output == expected


@pytest.mark.parametrize("match", [{"id": "{{ item }}"}, "{{ payload.id == item }}"])
def test_match_sends_each_signal_to_its_own_item(engine, match):
    run = engine.run(document({"each": for_each([0, 1], {"wait": signal("go", {"match": match})})}))
    for odd in (None, "text", {"other": 1}, {"id": 9}):
        assert len(engine.signal(run, "go", odd).waiting_for) == 2
    engine.signal(run, "go", {"id": 1, "n": "b"})
    assert [one["n"] for one in engine.signal(run, "go", {"id": 0, "n": "a"}).output] == ["a", "b"]


def test_signal_that_one_step_passed_over_is_kept_for_the_next(engine):
    steps = {"a": signal("go", {"match": {"n": 1}}), "b": signal(needs="a")}
    run = engine.run(document(steps))
    engine.signal(run, "go", {"n": 2})
    assert engine.signal(run, "go", {"n": 1}).output == {"n": 2}


def test_match_on_a_number_does_not_take_a_boolean(engine):
    run = engine.run(document({"wait": signal("go", {"match": {"id": 1}})}))
    assert engine.signal(run, "go", {"id": True}).status == "waiting"


def test_signal_times_out_after_a_day_and_retry_waits_again(engine, clock):
    run = engine.run(document({"wait": signal()}))
    clock.advance(DAY - HOUR)
    assert settled(engine, run).status == "waiting"
    clock.advance(HOUR + 1)
    error = ended(engine, run).error
    assert (error.step, error.type, "'go'" in error.message) == ("wait", "Timeout", True)
    assert engine.retry(run).status == "waiting"
    assert engine.signal(run, "go", 1).output == 1


def test_signal_without_a_timeout_outlasts_a_year(engine, clock):
    run = engine.run(document({"wait": signal(timeout="none")}))
    clock.advance(365 * DAY)
    assert engine.signal(run, "go", 1).output == 1


def test_timeout_can_be_handled_by_an_error_edge(engine, clock):
    steps = {"wait": signal(timeout="1h"), "late": value("{{ data.type }}", needs="wait.error")}
    run = engine.run(document(steps))
    clock.advance(HOUR + 1)
    assert ended(engine, run).output == "Timeout"


def test_signals_that_came_before_a_timeout_still_count_after_retry(engine, clock):
    run = engine.run(document({"wait": signal(["a", "b"], timeout="1h")}))
    engine.signal(run, "a", 1)
    clock.advance(HOUR + 1)
    engine.retry(ended(engine, run))
    assert engine.signal(run, "b", 2).output == {"a": 1, "b": 2}


def test_signal_that_came_in_time_counts_though_no_worker_saw_it_until_late(open_engine, clock):
    with open_engine() as first:
        run = first.run(document({"wait": signal(timeout="1h")}))
    open_engine(work=False).signal(run, "go", "in time", wait=False)
    clock.advance(2 * HOUR)
    assert ended(open_engine(), run).output == "in time"


def test_signal_to_a_paused_run_is_kept_and_starts_nothing(engine, calls):
    run = engine.run(document({"wait": signal(), "after": calls.step(needs="wait")}))
    engine.pause(run)
    assert (engine.signal(run, "go", 1).status, calls) == ("paused", [])
    assert engine.resume(run).output == 1


def test_signal_is_refused_by_an_ended_run_or_with_a_bad_payload(engine):
    run = engine.run(document({"wait": signal()}))
    with pytest.raises(InputError, match="object"):
        engine.signal(run, "go", object())
    with pytest.raises(InputError, match="MiB"):
        engine.signal(run, "go", bytes(2**21))
    engine.signal(run, "go")
    with pytest.raises(RefusedError, match="completed"):
        engine.signal(run, "go")


def test_sleep_outlasts_its_engine_and_passes_data_on(open_engine, clock):
    steps = {"a": value(5), "nap": sleep("7d", needs="a"), "b": value("{{ data }}", needs="nap")}
    with open_engine() as first:
        run = reaches(first, first.start(document(steps)), "waiting")
    assert [(wait.step, wait.kind) for wait in run.waiting_for] == [("nap", "sleep")]
    assert statuses(run)["b"] == "pending"
    clock.advance(7 * DAY + 1)
    assert settled(open_engine(), run).output == 5


def test_sleep_until_a_time_ends_then_or_at_once_if_it_has_passed(engine, clock):
    pipeline = document({"nap": flow("sleep", {"until": "{{ inputs.at }}"})})
    at = datetime.fromtimestamp(int(clock.now()) + DAY, UTC)
    run = reaches(engine, engine.start(pipeline, {"at": at}), "waiting")
    assert run.waiting_for[0].until == at
    clock.advance(DAY + 1)
    assert settled(engine, run).status == "completed"
    assert engine.run(pipeline, {"at": at}).status == "completed"


def test_signal_sent_after_the_timeout_is_too_late_though_no_worker_ran(open_engine, clock):
    with open_engine() as first:
        run = first.run(document({"wait": signal(timeout="1h")}))
    clock.advance(DAY)
    open_engine(work=False).signal(run, "go", wait=False)
    assert ended(open_engine(), run).status == "failed"


def test_retry_after_a_refused_payload_waits_for_a_new_one(engine):
    run = engine.run(document({"wait": signal(schema={"type": "integer"})}))
    assert engine.signal(run, "go", "text").status == "failed"
    assert engine.retry(run).status == "waiting"
    assert engine.signal(run, "go", 1).output == 1


def test_sleep_that_a_failure_cut_short_keeps_its_end_after_retry(engine, clock, calls):
    calls.broken.add("a")
    steps = {"nap": sleep("7d"), "wait": signal(timeout="none"), "a": calls.step(needs="wait")}
    run = reaches(engine, engine.start(document(steps)), "waiting")
    [until] = [wait.until for wait in run.waiting_for if wait.kind == "sleep"]
    clock.advance(6 * DAY)
    assert engine.signal(run, "go").status == "failed"
    calls.broken.clear()
    engine.retry(run, wait=False)
    [wait] = reaches(engine, run, "waiting").waiting_for
    assert abs((wait.until - until).total_seconds()) < HOUR


def test_timeout_names_only_the_signals_that_did_not_come(engine, clock):
    run = engine.signal(engine.run(document({"a": signal(["paid", "packed"])})), "paid")
    clock.advance(DAY + 1)
    assert ended(engine, run).error.message.startswith("The signal 'packed' did not come")
