import pytest

from falaj import Engine, PermanentError
from tests.support.steps import call, document, eventually, fail, for_each, value

HOUR = 3600


def waiting_after(engine, run, attempts):
    def look():
        step = engine.get(run).steps["a"]
        return step.status == "waiting" and step.attempts == attempts and step

    return eventually(look)


def test_attempts_are_numbered_and_share_one_idempotency_key(run_steps):
    seen = []

    def flaky(ctx, idempotency_key):
        seen.append((ctx.attempt, ctx.idempotency_key, idempotency_key))
        return fail() if ctx.attempt < 3 else "ok"

    run = run_steps({"a": call(flaky, retry=5)})

    key = seen[0][1]
    assert seen == [(1, key, key), (2, key, key), (3, key, key)]
    assert (run.output, run.steps["a"].attempts, run.steps["a"].error) == ("ok", 3, None)


def test_idempotency_keys_differ_between_items_and_runs(run_steps):
    steps = {"each": for_each([1, 1], {"a": value("{{ idempotency_key }}")})}

    assert len({*run_steps(steps).output, *run_steps(steps).output}) == 4


@pytest.mark.parametrize(
    ("keys", "defaults", "attempts"),
    [({}, {}, 1), ({"retry": 3}, {}, 3), ({}, {"retry": 4}, 4), ({"retry": 2}, {"retry": 4}, 2)],
)
def test_attempts_count_the_first(run_steps, keys, defaults, attempts):
    calls = []

    run = run_steps({"a": call(lambda: calls.append(1) or fail(), **keys)}, defaults=defaults)

    assert (run.status, run.steps["a"].attempts, len(calls)) == ("failed", attempts, attempts)


def test_permanent_error_is_not_retried(run_steps):
    def refuse():
        raise PermanentError("no such account")

    run = run_steps({"a": call(refuse, retry=5)})

    assert (run.error.message, run.steps["a"].attempts) == ("no such account", 1)


@pytest.mark.parametrize(
    ("policy", "hours"),
    [
        ({"backoff": "fixed"}, [1, 1, 1]),
        ({"backoff": "linear"}, [1, 2, 3]),
        ({"backoff": "exponential"}, [1, 2, 4]),
        ({"backoff": "exponential", "max_delay": "3h"}, [1, 2, 3]),
    ],
)
def test_delays_grow_as_the_policy_says(engine, clock, policy, hours):
    run = engine.start(document({"a": call(fail, retry={"attempts": 4, "delay": "1h", **policy})}))

    delays = []
    for attempt in (1, 2, 3):
        delay = waiting_after(engine, run, attempt).retry_at.timestamp() - clock.now()
        delays.append(round(delay / HOUR))
        clock.advance(delay + 1)

    assert delays == hours
    assert engine.wait(run).steps["a"].attempts == 4


def test_jitter_spreads_retries_within_the_delay(engine, clock):
    retry = {"attempts": 2, "delay": "100h", "jitter": 0.5}
    runs = [engine.start(document({"a": call(fail, retry=retry)})) for _ in range(20)]

    due = [waiting_after(engine, run, 1).retry_at.timestamp() for run in runs]

    hours = {round((moment - clock.now()) / HOUR) for moment in due}
    assert len(hours) > 3
    assert hours <= set(range(50, 101))


def test_long_delay_and_its_count_outlive_the_worker(database, tmp_path, clock):
    options = {"home": tmp_path, "clock": clock}
    with Engine(database, **options) as first:
        run = first.start(document({"a": call(fail, retry={"attempts": 2, "delay": "1h"})}))
        due = waiting_after(first, run, 1).retry_at
        first.work(until_idle=True)  # It returns only once the run has left the worker.

    with Engine(database, **options) as second:
        second.work(until_idle=True)
        early = second.get(run)
        clock.advance(HOUR + 1)
        late = second.wait(run)

    assert (early.status, early.steps["a"].retry_at) == ("waiting", due)
    assert (late.status, late.steps["a"].attempts) == ("failed", 2)


def test_waiting_step_is_cancelled_when_a_sibling_fails(engine, clock):
    steps = {
        "a": call(fail, retry={"attempts": 2, "delay": "9h"}),
        "b": call(fail, retry={"attempts": 2, "delay": "1h"}),
    }
    run = engine.start(document(steps))
    eventually(lambda: engine.get(run).status == "waiting")

    clock.advance(HOUR + 1)

    run = engine.wait(run)
    assert (run.error.step, run.steps["a"].status) == ("b", "cancelled")
