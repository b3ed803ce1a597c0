"""Whether a run has ended or needs someone, which for a parent depends on its children."""

from collections.abc import AsyncIterator

from falaj.engine.backend import Backend
from falaj.machine.state import RunState
from falaj.storage.rows import RunRow
from falaj.worker.loading import Loaded
from falaj.worker.stores import Stores

MAX_FAMILY = 200


def awaited_runs(state: RunState) -> list[str]:
    return [
        id
        for node in state.waiting
        if node.wait and node.wait.kind == "runs"
        for id in node.wait.names
        if id not in node.more.arrived
    ]


async def family(stores: Stores, row: RunRow) -> AsyncIterator[Loaded]:
    """The run, and then the unfinished children that it waits for, and theirs."""
    waiting, count = [row], 0
    while waiting and (count := count + 1) <= MAX_FAMILY:
        loaded = await stores.loader.load(waiting.pop(0))
        yield loaded
        if ids := awaited_runs(loaded.state):
            rows = await stores.store.runs_by_ids(ids)
            waiting += [r for r in rows if r.id in loaded.state.children and r.ended_at is None]


class RestCheck:
    """For one caller's wait. It reads a journal again only when that has grown."""

    def __init__(self) -> None:
        self._awaited: dict[int, tuple[int, list[str]]] = {}

    async def is_at_rest(self, backend: Backend, row: RunRow) -> bool:
        if row.ended_at is not None:
            return True
        waiting, seen, is_resting = [row], {row.id: row}, True
        while waiting:
            member = waiting.pop()
            if not _needs_a_message(member, backend.clock.now()):
                is_resting = False
                if member.ended_at is None and not (
                    backend.worker and member.id in backend.worker.carried
                ):
                    backend.invite(member)
            elif member.status == "waiting" and is_resting:
                ids = [id for id in await self._awaited_by(backend, member) if id not in seen]
                found = await backend.store.runs_by_ids(ids) if ids else []
                seen.update({other.id: other for other in found})
                waiting += found
        if not is_resting or len(seen) == 1:
            return is_resting
        # They were read one after another, and one may have woken another in between.
        return all(seen[again.id] == again for again in await backend.store.runs_by_ids(seen))

    async def _awaited_by(self, backend: Backend, row: RunRow) -> list[str]:
        known = self._awaited.get(row.number)
        if known is None or known[0] != row.sequence:
            known = self._awaited[row.number] = (
                row.sequence,
                awaited_runs((await backend.loader.load(row)).state),
            )
        return known[1]


def _needs_a_message(row: RunRow, now: float) -> bool:
    is_due = row.wake_at is not None and row.wake_at <= now
    return not is_due and (row.status == "paused" or (row.status == "waiting" and row.blocked))
