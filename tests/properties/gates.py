"""Runs a plan on a real engine, with each step held until the test lets it finish."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager
from random import Random

from falaj import DefinitionError, Pipeline
from falaj.storage.store import Store
from tests.properties.plans import Plan
from tests.properties.reference import Reference


class Gates:
    """Whenever the engine has nothing to commit, lets one step of each run finish."""

    def __init__(self):
        self._held = defaultdict(dict)
        self._arrival, self._is_idle, self._commits = asyncio.Event(), asyncio.Event(), 0
        self._is_idle.set()

    async def hold(self, player, path):
        gate = self._held[player][path] = asyncio.Event()
        self._arrival.set()
        try:
            await gate.wait()
        finally:
            if self._held[player].get(path) is gate:
                del self._held[player][path]

    def watching(self, commit):
        async def watched(*arguments):
            self._commits += 1
            self._is_idle.clear()
            try:
                return await commit(*arguments)
            finally:
                self._commits -= 1
                if not self._commits:
                    self._is_idle.set()

        return watched

    async def release_forever(self):
        while True:
            await self._arrival.wait()
            for _ in range(8):  # Turns of the loop in which a result reaches the next commit.
                await self._is_idle.wait()
                await asyncio.sleep(0)
            for player, held in self._held.items():
                if held:
                    held.pop(player.random.choice(sorted(held))).set()
            if not any(self._held.values()):
                self._arrival.clear()


@asynccontextmanager
async def opened_gates(monkeypatch):
    gates = Gates()
    monkeypatch.setattr(Store, "commit", gates.watching(Store.commit))
    releasing = asyncio.create_task(gates.release_forever())
    try:
        yield gates
    finally:
        releasing.cancel()


class Player:
    """The code of every task in one run of a plan. It notes what each call saw."""

    def __init__(self, plan, gates, order=0):
        self.plan, self._gates, self.random = plan, gates, Random(f"{plan.seed}/{order}")
        self.calls, self.finished = [], []
        self.pipeline = Pipeline.from_dict(plan.document(self.perform))

    async def perform(self, ctx, data, state, steps, errors):
        path, step = ctx.step, self.plan.step_at(ctx.step)
        seen = {"data": data, "state": state, "steps": dict(steps), "errors": dict(errors)}
        self.calls.append((path, seen))
        await self._gates.hold(self, path)
        self.finished.append(path)
        if ctx.attempt <= self.plan.failing_attempts(step, path):
            raise ValueError(f"{path} fails as planned")
        return self.plan.result(step, path)


def references(seeds):
    """For the plans that pass the check, which may refuse only a conflict that is certain."""
    for seed in seeds:
        plan = Plan.from_seed(seed)
        try:
            Pipeline.from_dict(plan.document("os:getcwd"))
        except DefinitionError as error:
            assert all("both save 'plain'" in p.message for p in error.problems), (seed, error)
        else:
            yield Reference(plan)


def assert_as_expected(run, player, reference, counts_attempts=True):
    where = f"seed {reference.plan.seed}"
    is_conflict = bool(run.error) and run.error.type == "StateConflict"
    if is_conflict:
        named = [p for p in reference.conflicts if all(repr(n) in run.error.message for n in p)]
        assert named, (where, run.error)
    elif reference.must_fail:
        assert run.status == "failed", where
        assert run.error.step in reference.failures, where
    else:
        assert run.status == "completed", (where, run.error)
        assert run.output == reference.output, where
        assert run.state == reference.state, where
    assert run.steps.keys() <= reference.steps.keys(), where
    for path, seen in player.calls:
        expected = reference.steps[path].sees
        assert seen == expected, (where, path)
        if isinstance(expected["data"], dict):
            assert list(seen["data"]) == list(expected["data"]), (where, path)
    called = [path for path, _ in player.calls]
    for path, expected in reference.steps.items():
        step = run.steps.get(path)
        may_be_stopped = is_conflict or not expected.is_certain
        if may_be_stopped and (step is None or step.status in ("pending", "cancelled")):
            continue
        assert (step.status, step.route) == (expected.status, expected.route), (where, path)
        if expected.attempts and counts_attempts:
            assert step.attempts == expected.attempts, (where, path)
        if expected.attempts:
            assert path in called, (where, path)
