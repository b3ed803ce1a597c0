"""A carried run's side of the group commit: what it has to write, and what waits for that."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

import msgspec

from falaj.contract.errors import StorageError
from falaj.contract.results import RunStatus
from falaj.execution.faults import storable_text
from falaj.machine import synopsis
from falaj.machine.entries import pack_entries
from falaj.machine.state import RunState
from falaj.storage.rows import Append, RunRow
from falaj.values.decode import Reader
from falaj.worker.announcing import ending_of, events_of
from falaj.worker.happenings import Happening, happenings
from falaj.worker.loading import LogRow
from falaj.worker.services import Services

LOG_DELAY = 0.1
"""Lines wait this long for a commit that is being made anyway."""

logger = logging.getLogger("falaj")


class Standing(msgspec.Struct, frozen=True):
    """What a run's row should say."""

    status: RunStatus
    releases: bool = False
    wake_at: float | None = None
    blocked: bool = False


class Owner(Protocol):
    def standing(self) -> Standing: ...

    def let_go(self, is_fenced: bool) -> None:
        """The run is no longer this worker's."""

    def tell_watchers(self, error: StorageError) -> None: ...

    def on_standing(self) -> None:
        """Its row has changed."""


class Journal:
    def __init__(self, owner: Owner, row: RunRow, state: RunState, services: Services) -> None:
        self._owner, self._row, self._state, self._services = owner, row, state, services
        self.is_closed = False
        """Its last part has been taken."""
        self.consumed: list[int] = []
        self._waiters: set[asyncio.Future[None]] = set()
        self._logs: deque[LogRow] = deque()
        self._logs_are_due = False
        self._happenings: Sequence[Happening] = ()
        self._after_next: list[Callable[[], None]] = []
        self._sent: tuple[Append, list[Callable[[], None]]] | None = None

    def changed(self) -> None:
        self._services.committer.mark(self)

    def after_commit(self, action: Callable[[], None]) -> None:
        """Call it once all that has been recorded so far is on disk."""
        self._after_next.append(action)

    async def committed(self) -> None:
        """It is cancelled if the run leaves this worker first."""
        done: asyncio.Future[None] = self._services.loop.create_future()
        self._waiters.add(done)
        self.after_commit(lambda: None if done.done() else done.set_result(None))
        self.changed()
        try:
            await done
        finally:
            self._waiters.discard(done)

    def close(self) -> None:
        self.is_closed = True
        for waiter in self._waiters:
            waiter.cancel()

    def log(self, step: str, attempt: int, level: str, text: str) -> None:
        """Any thread may call this."""
        if self.is_closed:
            return
        self._logs.append((self._services.clock.now(), step, attempt, level, storable_text(text)))
        if not self._logs_are_due:
            self._logs_are_due, loop = True, self._services.loop
            loop.call_soon_threadsafe(loop.call_later, LOG_DELAY, self.changed)

    def take_part(self) -> Append | None:
        if self.is_closed:
            return None
        row, state, standing = self._row, self._state, self._owner.standing()
        actions, self._after_next = self._after_next, []
        self._logs_are_due = False
        # A delivery clears `blocked` in the row, so taking one in always writes the row again.
        is_same = (standing.status, standing.blocked) == (row.status, row.blocked) and not (
            standing.releases or self.consumed
        )
        if is_same and not (state.unsaved or self._logs):
            for action in actions:
                action()
            return None
        if standing.releases and standing.status != "queued" and synopsis.is_worth_storing(state):
            self._summarise()
        part = Append(row.number, row.claim, row.sequence + 1, pack_entries(state.unsaved))
        if self._services.observers:
            self._happenings = list(happenings(row, state))
        if state.graph.announces or state.ended == "failed":
            part.events = events_of(row, state, self._services.blobs)
        if state.ended:
            part.ending = ending_of(row, state)
        state.unsaved.clear()
        if self._logs:
            part.logs = pack_entries([self._logs.popleft() for _ in range(len(self._logs))])
        if not is_same:
            part.status, part.releases = standing.status, standing.releases
            part.wake_at, part.ended_at = standing.wake_at, state.ended_at
            part.blocked, part.gate = standing.blocked, row.gate
            part.delivered, part.watches = state.delivered, state.has_awaited_runs
            if holder := state.options.holder:
                part.holder = holder.run
            else:
                part.cursors = state.cursors
            # Someone may never come back to a breakpoint, so the run gives up its turn.
            part.gated = bool(row.gate and state.holds and state.graph.takes_turns) and (
                standing.status == "paused"
            )
            part.consumed, self.consumed = self.consumed, []
        self.is_closed, self._sent = standing.releases, (part, actions)
        return part

    def _summarise(self) -> None:
        state, services = self._state, self._services
        try:
            found = synopsis.synopsis_of(state, Reader(services.blobs, state.schemas).read)
            state.unsaved.append(synopsis.to_entry(found, services.clock.now()))
        except Exception:  # It only saves time, so it must never hold up a commit.
            logger.exception("Run %s is stored without its synopsis.", self._row.id)

    def on_commit(self, is_accepted: bool) -> None:
        assert self._sent is not None
        (part, actions), self._sent, row = self._sent, None, self._row
        if is_accepted:
            row.sequence = part.sequence
            if part.status:
                row.status, row.blocked, row.ended_at = part.status, part.blocked, part.ended_at
            for happening in self._happenings:
                if happening.step or row.ended_at:  # A cancel may have kept it from ending.
                    for observe in self._services.observers:
                        observe(happening)
        if part.releases or not is_accepted:
            self.is_closed = True
            self._owner.let_go(is_fenced=not is_accepted)
            return
        for action in actions:
            action()
        if part.status:
            self._owner.on_standing()

    def on_trouble(self, error: StorageError, is_final: bool) -> None:
        self._owner.tell_watchers(error)
        if is_final:
            self.is_closed = True
            self._owner.let_go(is_fenced=True)
