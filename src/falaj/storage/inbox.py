"""What comes to a run from outside, and what its coming to rest means for other runs.

Delivering to a run and parking it both lock its row, so no message is left beside a sleeping run.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Literal

from falaj.machine.entries import Ended, pack_entries, unpack_entries
from falaj.storage.database import Connection
from falaj.storage.gates import GATE, UNGATE, admit
from falaj.storage.reader_memory import move_cursors, note_delivered
from falaj.storage.rows import Append, Message, RunRow

if TYPE_CHECKING:
    from falaj.storage.store import Store

_IS_UNREAD = "entries IS NOT NULL"

_LOCK_LIVE_RUNS = """
    SELECT number, gate FROM falaj_runs WHERE number = ANY($1) AND ended_at IS NULL
    ORDER BY number FOR UPDATE"""
# All that a commit may change, in one order everywhere, so that no two deadlock.
_LOCK_WITH_WATCHERS = """
    SELECT number, tied FROM falaj_runs WHERE number IN (
        SELECT value FROM unnest($1::bigint[]) AS value
        UNION SELECT watcher FROM falaj_watches WHERE watched = ANY($2))
    ORDER BY number FOR UPDATE"""
_TIE = "UPDATE falaj_runs SET tied = TRUE WHERE number = ANY($1) AND NOT tied"
_CANCELS = "SELECT run, id FROM falaj_inbox WHERE run = ANY($1) AND cancels"
_ADD = """
    INSERT INTO falaj_inbox (run, urgent, cancels, slot, about, entries)
    VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING id"""
_ROUSE = f"""
    UPDATE falaj_runs SET blocked = FALSE, wake_at = CASE WHEN gated THEN wake_at END,
        status = CASE WHEN worker IS NULL THEN 'queued' ELSE status END
    WHERE number = ANY($1) AND EXISTS (
        SELECT 1 FROM falaj_inbox WHERE run = number AND {_IS_UNREAD}
        AND (status = 'waiting' OR (status = 'paused' AND urgent)))
    RETURNING number"""
_UNREAD = f"""
    SELECT run, falaj_inbox.id, entries, about FROM falaj_runs JOIN falaj_inbox ON run = number
    WHERE worker = $1 AND {_IS_UNREAD} ORDER BY falaj_inbox.id"""
# A decision's row stays, emptied, so that its slot can never be taken again.
_DELETE_READ = "DELETE FROM falaj_inbox WHERE id = ANY($1) AND slot IS NULL"
_EMPTY_READ = "UPDATE falaj_inbox SET entries = NULL WHERE id = ANY($1)"
_DROP_ORDERS = "DELETE FROM falaj_inbox WHERE run = ANY($1) AND (urgent OR about IS NOT NULL)"

_WATCHERS = """
    SELECT watcher, id FROM falaj_watches JOIN falaj_runs ON number = watched
    WHERE watched = ANY($1)"""
_STOP_WATCHING = "DELETE FROM falaj_watches WHERE watcher = ANY($1)"
_HOLD_WATCHED = """
    SELECT number FROM falaj_runs WHERE id = ANY($1) AND workspace = $2 AND environment = $3
    AND NOT pruned ORDER BY number FOR UPDATE"""
_WATCH = "INSERT INTO falaj_watches (watched, watcher) VALUES ($1, $2) ON CONFLICT DO NOTHING"

Receipt = Literal["delivered", "ended", "taken"]


async def hold(connection: Connection, parts: Sequence[Append]) -> set[int]:
    """Lock the parts' runs before they are appended to. Returns those that concern others."""
    if not any(part.may_concern_others for part in parts):
        return set()
    ending = {part.run: part for part in parts if part.ended_at is not None}
    locked = await connection.rows(_LOCK_WITH_WATCHERS, [p.run for p in parts], list(ending))
    tied = {number for number, is_tied in locked if is_tied}
    doubtful = [run for run in tied & ending.keys() if ending[run].status != "cancelled"]
    for run, id in await connection.rows(_CANCELS, doubtful) if doubtful else ():
        if id not in ending[run].consumed:
            _leave_open(ending[run])
    return {p.run for p in parts if p.concerns_others or (p.may_concern_others and p.run in tied)}


def _leave_open(part: Append) -> None:
    """Someone has been told that the run is cancelled, so its next owner must read that first."""
    part.ending = None
    part.entries = pack_entries([e for e in unpack_entries(part.entries) if type(e) is not Ended])
    part.status, part.ended_at, part.delivered, part.cursors = "queued", None, (), ()


async def follow_up(connection: Connection, landed: Sequence[Append], gates: set[str]) -> bool:
    """In the same transaction as the appends. Returns whether any run was given work."""
    if consumed := [id for part in landed for id in part.consumed]:
        await connection.rows(_DELETE_READ, consumed)
        await connection.rows(_EMPTY_READ, consumed)
    for holder in {part.holder for part in landed if part.delivered}:
        digests = {digest for part in landed if part.holder == holder for digest in part.delivered}
        await note_delivered(connection, digests, holder)
    await move_cursors(connection, dict(cursor for part in landed for cursor in part.cursors))
    resting = [part.run for part in landed if part.status in ("waiting", "paused")]
    if ended := [part.run for part in landed if part.ended_at is not None]:
        await connection.rows(_DROP_ORDERS, ended)
        await connection.rows(_STOP_WATCHING, ended)
        if watches := await connection.rows(_WATCHERS, ended):
            await connection.rows(_LOCK_LIVE_RUNS, [watcher for watcher, _ in watches])
        for watcher, id in watches:
            await connection.rows(_ADD, watcher, False, False, None, id, b"")
            resting.append(watcher)
    has_woken = bool(resting and await connection.rows(_ROUSE, resting)) or bool(ended and watches)
    if gated := [part.run for part in landed if part.gated]:
        await connection.rows(GATE, gated)
    for gate in sorted(gates | {part.gate for part in landed if part.gate and part.releases}):
        has_woken |= await admit(connection, gate)
    return has_woken


class Inbox:
    def __init__(self, store: Store) -> None:
        self._store, self._write = store, store.database.write

    async def deliver(
        self,
        runs: Collection[int],
        entries: bytes,
        slot: str | None = None,
        is_urgent: bool = False,
        cancels: bool = False,
    ) -> Receipt:
        """Only the first message for a `slot` is taken. An urgent one wakes even a paused run."""

        async def work(connection: Connection) -> Receipt:
            live = await connection.rows(_LOCK_LIVE_RUNS, list(runs))
            numbers = [number for number, _ in live]
            added = [
                await connection.rows(_ADD, n, is_urgent, cancels, slot, None, entries)
                for n in numbers
            ]
            await connection.rows(_TIE, numbers)
            if cancels:
                await connection.rows(UNGATE, numbers)
            roused = await connection.rows(_ROUSE, numbers)
            for gate in sorted({gate for _, gate in live if gate and (roused or cancels)}):
                await admit(connection, gate)
            return "ended" if not live else "delivered" if any(added) else "taken"

        receipt = await self._write(work)
        self._store.database.announce()
        return receipt

    async def unread(self, worker: str) -> list[Message]:
        return [Message(*row) for row in await self._store.rows(_UNREAD, worker)]

    async def watch(self, watcher: RunRow, ids: Collection[str]) -> None:
        """From now on, the end of any of these runs is announced in the watcher's inbox."""

        async def work(connection: Connection) -> None:
            found = await connection.rows(
                _HOLD_WATCHED, list(ids), watcher.workspace, watcher.environment
            )
            await connection.rows(_TIE, [number for (number,) in found])
            for (number,) in found:
                await connection.rows(_WATCH, number, watcher.number)

        await self._write(work)
