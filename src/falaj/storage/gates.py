"""`concurrency` limits. A run that has no place yet is *gated*, and no worker claims it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from falaj.storage.database import Connection

if TYPE_CHECKING:
    from falaj.storage.store import Store

GATE = "UPDATE falaj_runs SET gated = TRUE WHERE number = ANY($1)"
UNGATE = "UPDATE falaj_runs SET gated = FALSE WHERE number = ANY($1) AND gated"

_AT_GATE = "FROM falaj_runs WHERE gate = $1 AND ended_at IS NULL"
_INSIDE = f"SELECT count(*) {_AT_GATE} AND gated = FALSE"
_NEXT = f"""
    SELECT number, gate_limit {_AT_GATE} AND gated = TRUE AND status = 'queued'
    ORDER BY priority DESC, number LIMIT 1"""

_AN_AWAITED_GATED_RUN = """
    SELECT 1 FROM falaj_runs JOIN falaj_watches ON watched = number
    WHERE gate IS NOT NULL AND ended_at IS NULL AND gated LIMIT 1"""
# Who holds each place, and who waits for whom, in one statement so that it is one moment's view.
_WAITS = """
    SELECT number, gate, FALSE, NULL FROM falaj_runs
    WHERE gate IS NOT NULL AND ended_at IS NULL AND NOT gated
    UNION ALL
    SELECT awaited.number, awaited.gate, awaited.gated, watcher FROM falaj_watches
    JOIN falaj_runs AS awaited ON awaited.number = watched
    JOIN falaj_runs AS waiter ON waiter.number = watcher
    WHERE awaited.ended_at IS NULL AND waiter.blocked"""


async def admit(connection: Connection, gate: str) -> bool:
    """Let runs through while there is room. Returns whether any was."""
    await connection.lock(f"gate {gate}")
    before = inside = (await connection.rows(_INSIDE, gate))[0][0]
    while (waiting := await connection.rows(_NEXT, gate)) and inside < waiting[0][1]:
        await connection.rows(UNGATE, [waiting[0][0]])
        inside += 1
    return bool(inside > before)


async def break_deadlock(store: Store) -> None:
    """Let one run through, if the holders of all its places are waiting for gated runs in turn."""
    if not await store.rows(_AN_AWAITED_GATED_RUN) or not _deadlocked(await store.rows(_WAITS)):
        return

    async def work(connection: Connection) -> None:
        await connection.lock("deadlock")
        await connection.rows(UNGATE, sorted(_deadlocked(await connection.rows(_WAITS)))[:1])

    await store.database.write(work)


def _deadlocked(rows: Sequence[Sequence[Any]]) -> set[int]:
    """The gated runs that can never get a place, and that keep a holder from giving one up."""
    holders: dict[str, set[int]] = defaultdict(set)
    awaits: dict[int, set[int]] = defaultdict(set)
    gated: dict[int, str] = {}
    for number, gate, is_gated, watcher in rows:
        if watcher is None:
            holders[gate].add(number)
        else:
            awaits[watcher].add(number)
        if is_gated:
            gated[number] = gate
    stuck = {*gated, *awaits}
    while freed := {
        number
        for number in stuck
        if not (holders[gated[number]] <= stuck if number in gated else awaits[number] <= stuck)
    }:
        stuck -= freed
    needed: set[int] = set()
    waiting = [holder for n in stuck & gated.keys() for holder in holders[gated[n]]]
    while waiting:
        new = awaits[waiting.pop()] - needed
        needed |= new
        waiting += new
    return needed & stuck & gated.keys()
