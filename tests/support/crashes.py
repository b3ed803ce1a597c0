"""Faults at the store's commits."""

import asyncio
from contextlib import contextmanager
from itertools import product

import pytest

from falaj.machine.entries import Started, unpack_entries
from falaj.storage.database import UnavailableError
from falaj.storage.store import Store

SIDES = ("before", "after")


def every_point(commits):
    return product(SIDES, range(1, commits + 1))


class Crashes:
    """Cuts each run off from its engine at one commit, given by the run's key.

    The engine is told that the commit was refused, so it writes no more and calls no more steps
    for that run. On disk that is a crash, and one engine can crash many runs at different points.
    """

    def __init__(self):
        self.points, self.crashed, self._keys = {}, set(), {}
        self._starts = {}

    def key_for(self, side, commit, name=""):
        key = f"{name} {side} commit {commit}"
        self.points[key] = (side, commit)
        return key

    def key_after_start_of(self, step):
        """The number of that commit differs between runs, so all the numbered ones may miss it."""
        key = f"after the start of {step}"
        self._starts[key] = step
        return key

    def _is_due(self, part, side):
        key = self._keys[part.run]
        if key in self.crashed:
            return False
        if key in self.points:
            return self.points[key] == (side, part.sequence)
        started = [one.step for one in unpack_entries(part.entries) if isinstance(one, Started)]
        return side == "after" and self._starts[key] in started

    @contextmanager
    def armed(self):
        commit = Store.commit

        async def crashing(store, new_runs, parts, *rest):
            due = [part for part in parts if any(self._is_due(part, side) for side in SIDES)]
            written = [part for part in parts if not self._is_due(part, "before")]
            if due:  # A quick commit never yields, and would hide a step launched ahead of it.
                await asyncio.sleep(0)
            committed = await commit(store, new_runs, written, *rest)
            self._keys |= {row.number: row.key for row in committed.runs}
            self.crashed |= {self._keys[part.run] for part in due}
            committed.accepted -= {part.run for part in due}
            return committed

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Store, "commit", crashing)
            yield

    def assert_every_commit_was_covered(self):
        """On each side, the last point lay beyond the run's last commit."""
        last = max(commit for _, commit in self.points.values())
        reached = {point for key, point in self.points.items() if key in self.crashed}
        assert all(commit < last for _, commit in reached)
        assert reached >= {(side, 2) for side in SIDES}


@contextmanager
def unavailable_once_at_each_commit(side):
    """Each commit first fails `side` it is written. Yields the failures so far."""
    commit, failures = Store.commit, []
    has_just_failed = False

    async def failing(store, *arguments):
        nonlocal has_just_failed
        has_just_failed = not has_just_failed
        if not has_just_failed:
            return await commit(store, *arguments)
        if side == "after":
            await commit(store, *arguments)
        failures.append(UnavailableError("The connection was lost."))
        raise failures[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "commit", failing)
        yield failures


async def start_all(engine, pipelines, inputs=None):
    """Start one run for each key, and work until each has ended, crashed or waits long."""
    await asyncio.gather(*(engine.start(one, inputs, key=key) for key, one in pipelines.items()))
    await engine.work(until_idle=True)
