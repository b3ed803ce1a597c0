"""What a crash at any commit does to `effect: once` and to `retry`."""

import asyncio
from collections import Counter, defaultdict

import pytest

from falaj import Pipeline, RefusedError
from falaj.machine import decide, entries
from tests.support.crashes import (
    SIDES,
    Crashes,
    every_point,
    start_all,
    unavailable_once_at_each_commit,
)

MINUTE = 60
SENT = ["charge", "email", "text", "each[0].post", "each[1].post"]


def sending(ledger):
    """Neither retries nor handlers may act on a step whose outcome is unknown."""

    async def send(ctx):
        ledger[ctx.run_id][ctx.step] += 1
        return ctx.step

    once = {"effect": "once", "retry": 3}
    posts = Pipeline("posts").step("post", send, **once)
    return (
        Pipeline("sending", output="{{ [steps.charge, steps.email, steps.text] + steps.each }}")
        .step("charge", send, **once)
        .step("refund", send, needs="charge.error", **once)
        .step("email", send, needs="charge", on_error="continue", **once)
        .step("text", send, needs="charge", **once)
        .step(
            "each",
            "for_each",
            needs=["email", "text"],
            with_={"items": [1, 2], "concurrency": 1},
            steps=posts,
        )
    )


async def crash_while_sending(open_engine):
    ledger, crashes = defaultdict(Counter), Crashes()
    pipeline = sending(ledger)
    with crashes.armed():
        async with open_engine(work="own") as doomed:
            await start_all(doomed, {crashes.key_for(*at): pipeline for at in every_point(20)})
    crashes.assert_every_commit_was_covered()

    met = Counter()
    async with open_engine(work="own") as engine:
        for key in sorted(crashes.crashed):
            left = await engine.get(key)
            sent = ledger[left.id]
            in_doubt = {
                p for p, step in left.steps.items() if p in SENT and step.status == "running"
            }

            run = await engine.resume(key)

            assert set(sent.values()) <= {1}, f"{key}: sent twice"
            assert {p for p, step in run.steps.items() if step.outcome_unknown} == in_doubt, key
            if in_doubt:
                assert (run.status, run.error.type) == ("failed", "UnknownOutcome"), key
                with pytest.raises(RefusedError):
                    await engine.retry(key)
                happened = {path: path for path in in_doubt if path in sent}
                run = await engine.retry(key, set=happened, repeat=in_doubt - happened.keys())
                met["happened" if happened else "did not happen"] += 1
            met["no doubt"] += not in_doubt
            assert (run.output, sent) == (SENT, Counter(SENT)), key
    return met


async def test_a_once_step_never_runs_twice_and_is_unknown_only_when_in_doubt(open_engine):
    met = await crash_while_sending(open_engine)

    assert min(met[case] for case in ("happened", "did not happen", "no doubt")) >= 3


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_an_engine_that_repeats_a_once_step_is_noticed(open_engine, monkeypatch):
    def always_again(state, node, now, crashed, was_called):
        return entries.Interrupted(now, node.path, crashed)

    monkeypatch.setattr(decide, "cut_short", always_again)

    with pytest.raises(AssertionError):
        await crash_while_sending(open_engine)


@pytest.mark.parametrize("side", SIDES)
async def test_a_commit_whose_answer_is_lost_leaves_no_once_step_in_doubt(open_engine, side):
    ledger = defaultdict(Counter)

    with unavailable_once_at_each_commit(side) as failures:
        async with open_engine() as engine:
            run = await engine.run(sending(ledger))

    assert (run.output, ledger[run.id]) == (SENT, Counter(SENT))
    assert len(failures) > len(SENT)


async def test_the_count_and_the_delay_of_retries_survive_any_crash(open_engine, clock):
    attempts, crashes = defaultdict(list), Crashes()

    async def always_fail(ctx):
        attempts[ctx.run_id].append((ctx.attempt, clock.ahead // MINUTE))
        raise ValueError("not yet")

    retry = {"attempts": 3, "delay": "60m", "backoff": "exponential"}
    pipeline = Pipeline("retries").step(always_fail, retry=retry)
    keys = [crashes.key_for(*point) for point in every_point(12)]

    # The attempts are due after 0, 60 and 180 minutes.
    for minute in (0, 55, 61, 175, 182):
        clock.advance(minute * MINUTE - clock.ahead)
        with crashes.armed():
            async with open_engine() as doomed:
                await start_all(doomed, dict.fromkeys(keys, pipeline))
        async with open_engine() as engine:
            await engine.work(until_idle=True)
            runs = await asyncio.gather(*map(engine.get, keys))

    crashes.assert_every_commit_was_covered()
    for run in runs:
        assert (run.status, run.steps["always_fail"].attempts) == ("failed", 3), run.key
        made = attempts[run.id]
        assert sorted(set(made)) == [(1, 0), (2, 61), (3, 182)], run.key
        assert len(made) <= 3 + (run.key in crashes.crashed), run.key
    assert any(len(made) == 4 for made in attempts.values())
