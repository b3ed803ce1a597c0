"""Random graphs, finished in random orders, against the reference."""

import asyncio
import os
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from falaj import Pipeline
from falaj.machine import decide
from falaj.worker import run_values
from tests.properties.gates import Player, assert_as_expected, references
from tests.properties.plans import INPUTS
from tests.properties.reference import Expected, Reference

GRAPHS = int(os.environ.get("PROPERTY_GRAPHS", 300))
CASES = [
    *("join auto runs", "join auto is skipped", "join any runs", "join all is skipped"),
    *("a handler runs", "several parents", "a later attempt succeeds", "no route"),
    *("nested block", "nested output", "batch", "a collected failure", "a failed block"),
]


async def compare(engine, gates, reference, order=0):
    player = Player(reference.plan, gates, order)
    run = await engine.run(player.pipeline, INPUTS)
    assert_as_expected(run, player, reference)
    calls = Counter(path for path, _ in player.calls)
    assert all(count <= reference.steps[path].attempts for path, count in calls.items())
    return run, tuple(player.finished)


async def all_of(work):
    """Lets every run end before the first fault is raised."""
    work, results = list(work), []
    for start in range(0, len(work), 100):
        results += await asyncio.gather(*work[start : start + 100], return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


async def test_any_graph_in_any_order_ends_as_the_reference_says(async_engine, gates):
    expected = list(references(range(GRAPHS)))

    first = await all_of(compare(async_engine, gates, one, order=0) for one in expected)
    second = await all_of(compare(async_engine, gates, one, order=1) for one in expected)

    met = sum((one.cases for one in expected if not one.must_fail), Counter())
    assert [case for case in CASES if met[case] < 3] == []
    endings = Counter(run.error.type if run.error else "completed" for run, _ in first)
    assert min(endings[end] for end in ("completed", "ValueError", "StateConflict")) >= 5
    reordered = sum(one != other for (_, one), (_, other) in zip(first, second, strict=True))
    assert reordered > len(expected) / 4


def with_a_fault(healthy):
    """The plan with steps broken so that the run fails before anything acts on their failure."""
    random = Random(healthy.plan.seed)
    tasks = [path for path, step in healthy.steps.items() if step.sees and not step.error]
    for _ in range(5 if tasks else 0):
        broken = Reference(replace(healthy.plan, broken=frozenset(random.choices(tasks, k=2))))
        if broken.failures and all(
            is_unaffected(step, healthy.steps.get(path, Expected()))
            for path, step in broken.steps.items()
        ):
            return broken
    return None


def is_unaffected(step, healthy):
    if step.status == "completed" or step.is_handled:
        return replace(step, is_certain=healthy.is_certain) == healthy
    return step.sees in (None, healthy.sees)


async def test_retry_ends_as_a_run_without_the_failure_and_repeats_nothing_completed(
    async_engine, gates
):
    async def fail_then_retry(broken, healthy):
        player = Player(broken.plan, gates)
        failed = await async_engine.run(player.pipeline, INPUTS)
        assert_as_expected(failed, player, broken)
        done = {path for path, step in failed.steps.items() if step.status == "completed"}
        player.plan, earlier = healthy.plan, len(player.calls)

        retried = await async_engine.retry(failed)

        assert_as_expected(retried, player, healthy, counts_attempts=False)
        assert done.isdisjoint(path for path, _ in player.calls[earlier:]), healthy.plan.seed
        return failed

    healthy = [one for one in references(range(GRAPHS)) if not (one.failures or one.conflicts)]
    pairs = [(broken, one) for one in healthy if (broken := with_a_fault(one))]

    failed = await all_of(fail_then_retry(*pair) for pair in pairs)

    assert len(failed) > GRAPHS / 5
    assert sum("[" in run.error.step for run in failed) >= 5
    assert sum(any(s.status == "cancelled" for s in run.steps.values()) for run in failed) >= 5


def state_of_everything_so_far(scope, node):
    return scope.savers


@pytest.mark.parametrize(
    ("module", "name", "wrong"),
    [
        (decide, "why_skipped", lambda node: None),
        (run_values, "visible_positions", state_of_everything_so_far),
    ],
    ids=["nothing is skipped", "the state depends on timing"],
)
async def test_the_comparison_notices_a_broken_engine(
    async_engine, gates, monkeypatch, module, name, wrong
):
    monkeypatch.setattr(module, name, wrong)

    with pytest.raises(AssertionError, match="seed"):
        await all_of(compare(async_engine, gates, one) for one in references(range(20)))


async def test_a_conflict_with_a_save_that_is_later_discarded_does_not_depend_on_timing(
    async_engine,
):
    async def status_when(saves_first):
        has_saved = asyncio.Event()

        async def save():
            if not saves_first:
                await asyncio.Event().wait()

        async def after_save():
            has_saved.set()

        async def fail():
            if saves_first:
                await has_saved.wait()
            raise ValueError("as planned")

        inner = Pipeline("inner").step(save, save="key").step(after_save, needs="save").step(fail)
        pipeline = (
            Pipeline("conflict")
            .step("each", "for_each", with_={"items": [1]}, steps=inner, on_error="continue")
            .step("other", "value", with_={"value": 1}, save="key")
        )
        return (await async_engine.run(pipeline)).status

    assert await status_when(saves_first=True) == await status_when(saves_first=False)
