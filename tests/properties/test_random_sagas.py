"""Long-running pipelines keep their promises, whatever is done to them and in whatever order.

A seed fixes the documents. How actions and steps interleave also depends on the database's timing,
so a test that needs some case to come up goes on to further seeds until it has.

`PROPERTY_SAGA_WORLDS=50` tries fifty sets of seeds from `PROPERTY_FIRST_SAGA`, and every fault.
"""

import os
from collections import Counter

import pytest
from msgspec.structs import replace

from falaj import AsyncEngine
from falaj.machine import decide, ending, fold
from falaj.machine import entries as e
from falaj.machine.state import RunState
from falaj.storage.inbox import Inbox
from falaj.worker.budget import Budget
from falaj.worker.carried import Carried
from falaj.worker.children import Children
from tests.properties.saga_world import World

FIRST = int(os.environ.get("PROPERTY_FIRST_SAGA", 0))
WORLDS = int(os.environ.get("PROPERTY_SAGA_WORLDS", 1))
SAGAS, ROUNDS, MOST_WORLDS = 16, 12, 40
RICH_WORLD = 26
"""Its seeds tend to bring up every case at the first try."""

INTERESTING = {
    *("completed", "failed", "cancelled", "retry", "reduced"),
    *("signal", "early signal", "decision", "decision in an item"),
    *("crash in a step", "crash in a compensation", "UnknownOutcome"),
    *("several compensations when cancelled", "failed compensation"),
    *("child's output", "child cancelled", "queued behind its limit"),
    *("Timeout", "DeadlineExceeded", "LimitExceeded", "out of time while paused"),
}


@pytest.fixture
def play(clock, tmp_path, monkeypatch, long_leases):
    async def play(first, database=None, sagas=SAGAS, rounds=ROUNDS):
        def open_engine(**options):
            return AsyncEngine(database, home=tmp_path / str(first), clock=clock, **options)

        world = World(range(first, first + sagas), open_engine, clock, tmp_path)
        with monkeypatch.context() as patch:
            world.ledger.watch(patch)
            return await world.play(rounds)

    return play


@pytest.mark.parametrize("first", range(FIRST, FIRST + WORLDS * SAGAS, SAGAS))
async def test_every_run_keeps_the_rules_and_ends_once_given_what_it_names(play, first, database):
    cases = await play(first, database)

    assert cases["completed"] + cases["failed"] + cases["cancelled"] >= SAGAS


async def test_the_interesting_cases_come_up(play):
    cases = Counter()
    for first in range(RICH_WORLD * SAGAS, (RICH_WORLD + MOST_WORLDS) * SAGAS, SAGAS):
        cases += await play(first)
        if cases.keys() >= INTERESTING:
            break

    assert INTERESTING - cases.keys() == set()


def after(patch, kind, damage):
    apply = fold._APPLY[kind]
    patch.setitem(fold._APPLY, kind, lambda state, entry: (apply(state, entry), damage(state)))


def forget_early_signals(patch):
    patch.setattr("falaj.worker.listeners.merge", lambda *_: ())


def keep_used_signals(patch):
    def keep(state):
        for index, signal in enumerate(state.signals):
            state.unused_signals[signal.name][index] = None

    after(patch, e.Matched, keep)


def take_every_decision(patch):
    deliver = Inbox.deliver

    def without_slot(inbox, runs, entries, slot=None, **options):
        return deliver(inbox, runs, entries, None, **options)

    patch.setattr(Inbox, "deliver", without_slot)


def undo_oldest_first(patch):
    needs_undoing, completed = ending.needs_undoing, fold._APPLY[e.Completed]

    def put_first(state, entry):
        completed(state, entry)
        node = state.nodes[entry.step]
        if node.step.compensation and needs_undoing(node):
            state.to_undo.insert(0, state.to_undo.pop())

    patch.setitem(fold._APPLY, e.Completed, put_first)


def repeat_once_steps_after_a_crash(patch):
    cut_short = decide.cut_short
    patch.setattr(decide, "cut_short", lambda *given, **_: cut_short(*given, True, False))


def leave_children_running(patch):
    async def recall(*_):
        pass

    patch.setattr(Children, "recall", recall)


def ignore_deadlines(patch):
    patch.setattr(RunState, "deadline", None)


def ignore_limits(patch):
    patch.setattr(Budget, "_limits", lambda *_: ())


def start_every_item_at_once(patch):
    opened = fold._APPLY[e.Opened]
    patch.setitem(
        fold._APPLY, e.Opened, lambda state, entry: opened(state, replace(entry, concurrency=9))
    )


def change_the_state_without_an_entry(patch):
    def conclude(run, *given, conclude=Carried.conclude):
        run.state.items += 1
        conclude(run, *given)

    patch.setattr(Carried, "conclude", conclude)


FAULTS = {
    forget_early_signals: "signal lost",
    keep_used_signals: "signal consumed twice",
    take_every_decision: "two decisions won",
    undo_oldest_first: "wrong compensations",
    repeat_once_steps_after_a_crash: "once step ran twice",
    leave_children_running: "child outlived its parent",
    ignore_deadlines: "overdue deadline",
    ignore_limits: "limit passed",
    start_every_item_at_once: "too many items at once",
    change_the_state_without_an_entry: "replay differs",
}
SOON_FOUND = [take_every_decision, undo_oldest_first, change_the_state_without_an_entry]


@pytest.mark.parametrize("fault", FAULTS if WORLDS > 1 else SOON_FOUND)
async def test_a_broken_engine_is_noticed(play, monkeypatch, fault):
    fault(monkeypatch)

    with pytest.raises(AssertionError, match=FAULTS[fault]):
        for first in range(0, MOST_WORLDS * SAGAS, 10):
            await play(first, sagas=10, rounds=6)
