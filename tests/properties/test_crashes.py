"""A crash on either side of any commit changes no result and repeats no finished step."""

import asyncio
import os
from collections import Counter
from itertools import islice

import pytest

from falaj import Pipeline, StorageError
from falaj.storage.store import Store
from falaj.worker.journal import Journal
from tests.properties.gates import Player, assert_as_expected, references
from tests.properties.plans import INPUTS
from tests.support.crashes import (
    SIDES,
    Crashes,
    every_point,
    start_all,
    unavailable_once_at_each_commit,
)

GRAPHS = int(os.environ.get("PROPERTY_CRASHED_GRAPHS", 4))


def note(ctx, path):
    with open(path, "a") as ledger:
        ledger.write(f"{ctx.step}\n")


def busy_references(count):
    busy = (one for one in references(range(100_000)) if len(one.cases) >= 6 and not one.conflicts)
    return list(islice((one for one in busy if len(one.steps) <= 14), count))


async def crash_everywhere_and_resume(open_engine, gates, expected):
    crashes, players = Crashes(), {}
    for reference in expected:
        commits = 4 + sum(step.attempts or 2 for step in reference.steps.values())
        for side, commit in every_point(commits):
            key = crashes.key_for(side, commit, reference.plan.seed)
            players[key] = (Player(reference.plan, gates, commit), reference)
    with crashes.armed():
        async with open_engine(work="own") as doomed:
            await start_all(doomed, {key: p.pipeline for key, (p, _) in players.items()}, INPUTS)

    async def resume(engine, key):
        player, reference = players[key]
        left, earlier = (await engine.get(key)).steps, len(player.calls)
        started = {path for path, step in left.items() if step.status != "pending"}
        assert {path for path, _ in player.calls} <= started, f"{key}: called before its commit"

        run = await engine.resume(key)

        assert_as_expected(run, player, reference)
        again = {left[path].status for path, _ in player.calls[earlier:] if path in left}
        assert again <= {"pending", "running", "waiting"}, key
        return "running" in again

    async with open_engine(work="own") as engine:
        resumed = [resume(engine, key) for key in sorted(crashes.crashed)]
        results = await asyncio.gather(*resumed, return_exceptions=True)
    if faults := [result for result in results if isinstance(result, BaseException)]:
        # The one that names a cause, since it leads to the others.
        raise max(faults, key=lambda fault: "before its commit" in str(fault))
    crashes.assert_every_commit_was_covered()
    return results


async def test_a_run_crashed_at_any_commit_resumes_to_the_same_result(open_engine, gates):
    expected = busy_references(GRAPHS)

    was_in_a_step = await crash_everywhere_and_resume(open_engine, gates, expected)

    assert {one.must_fail for one in expected} == {True, False}
    assert sum(was_in_a_step) > 5 * GRAPHS


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_a_step_that_starts_before_its_commit_is_noticed(open_engine, gates, monkeypatch):
    monkeypatch.setattr(Journal, "after_commit", lambda journal, action: action())
    monkeypatch.setattr("falaj.worker.admitting.first_starts", lambda state, now: [])

    with pytest.raises(AssertionError, match="called before its commit"):
        await crash_everywhere_and_resume(open_engine, gates, busy_references(1))


@pytest.mark.parametrize("side", SIDES)
async def test_a_commit_whose_answer_is_lost_repeats_no_step(open_engine, gates, side):
    expected = busy_references(GRAPHS)
    players = [Player(reference.plan, gates) for reference in expected]

    with unavailable_once_at_each_commit(side) as failures:
        async with open_engine() as engine:
            runs = await asyncio.gather(*(engine.run(one.pipeline, INPUTS) for one in players))
            assert len(await engine.runs(limit=10 * GRAPHS)) == GRAPHS

    assert len(failures) > 5
    for run, player, reference in zip(runs, players, expected, strict=True):
        assert_as_expected(run, player, reference)
        calls = Counter(path for path, _ in player.calls)
        assert all(count <= run.steps[path].attempts for path, count in calls.items())


@pytest.mark.parametrize("side", SIDES)
async def test_a_run_whose_start_crashed_runs_once_when_started_again(
    open_engine, monkeypatch, tmp_path, side
):
    ledger, commit = tmp_path / "ledger", Store.commit
    pipeline = Pipeline("start").step("only", note, effect="once", args={"path": str(ledger)})

    async def crashing(*arguments):
        if side == "after":
            await commit(*arguments)
        raise StorageError("The process died.")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="died"):
        patch.setattr(Store, "commit", crashing)
        async with open_engine() as doomed:
            await doomed.start(pipeline, key="one")
    async with open_engine() as engine:
        run = await engine.run(pipeline, key="one")

        assert (run.status, len(await engine.runs())) == ("completed", 1)
    assert ledger.read_text() == "only\n"
