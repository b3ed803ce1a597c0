"""Whatever people do to a parent's runs, each new item is in exactly one that completes."""

import os
from contextlib import suppress
from random import Random

import pytest

from falaj import RefusedError
from tests.support.steps import call, document
from tests.workflows.kit import Calls, child, inner, settled, signal

SEEDS = range(int(os.environ.get("PROPERTY_DELIVERY_SEEDS", 4)))
MOVES = 25
FEED = []


async def read(ctx):
    start, end = int(await ctx.cursor("feed") or 0), len(FEED)
    new = await ctx.unseen("feed", map(str, range(start, end)))
    await ctx.move_cursor("feed", str(end))
    return sorted(map(int, new))


def parent(calls, depth):
    new = call(read)
    for level in range(depth):
        new = child(inner({"read": new}, name=f"level-{level}"))
    return document({"new": new, "check": calls.step(needs="new"), "go": signal(needs="check")})


@pytest.mark.parametrize("seed", SEEDS)
def test_no_item_is_lost_or_completed_twice(engine, seed):
    random, calls, runs = Random(seed), Calls(), []
    pipeline = parent(calls, depth=1 + seed % 2)
    FEED.clear()

    def having(*statuses):
        return [run for run in map(engine.get, runs) if run.status in statuses]

    moves = [
        (engine.retry, ["failed"]),
        (engine.rerun, ["failed", "waiting", "cancelled"]),
        (engine.cancel, ["waiting"]),
        (lambda run: engine.signal(run, "go"), ["waiting"]),
    ]
    for _ in range(MOVES):
        FEED.append(len(FEED))
        calls.broken = {"check"} if random.random() < 0.4 else set()
        move, statuses = random.choice(moves)
        fitting = having(*statuses) if random.random() < 0.7 else []
        with suppress(RefusedError):
            run = settled(engine, move(random.choice(fitting)) if fitting else engine.run(pipeline))
            runs += {run.id} - set(runs)
    for run in having("waiting"):
        engine.cancel(run)
    calls.broken = set()
    runs.append(engine.signal(engine.run(pipeline), "go").id)

    handled = [item for run in having("completed") for item in engine.output(run, "new")]
    assert sorted(handled) == FEED
