"""How long a run stays with its worker, and what its row says meanwhile."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Literal

from falaj.contract.errors import StorageError
from falaj.machine.decide import next_alarm
from falaj.machine.entries import Paused
from falaj.worker.journal import Standing
from falaj.worker.timers import Timers

if TYPE_CHECKING:
    from falaj.worker.carried import Carried

PARK_AFTER = 30.0
"""A run with nothing to do for this long leaves memory."""
COSTLY_NODES = 100
"""A run this large is slow to read back, so it lingers even when it waits for someone."""

_RUNNING = Standing("running")
_LINGER = "linger"

Leaving = Literal["paused", "queued"]


class Stay:
    def __init__(self, run: Carried, timers: Timers) -> None:
        self._run, self._timers = run, timers
        self.leaving: Leaving | None = None
        self.has_work_left = False
        """Something was due, or was stopped, while it was leaving."""
        self._has_lingered = False
        self._watchers: list[asyncio.Future[None]] = []

    @property
    def _is_quiet(self) -> bool:
        return not (self._run.has_jobs or self._run.state.unsaved or self._timers.is_due)

    @property
    def is_blocked(self) -> bool:
        """Whether only a message could give it something to do."""
        return self._run.row.blocked and self._is_quiet

    @property
    def is_lingering(self) -> bool:
        return _LINGER in self._timers and self._is_quiet

    def renew(self) -> None:
        self._has_lingered = False
        self._timers.clear(_LINGER)

    def standing(self) -> Standing:
        run, state = self._run, self._run.state
        if state.ended:
            return Standing(state.ended, releases=True)
        if run.has_jobs:
            return _RUNNING
        if self.leaving == "paused" and not (state.paused or state.outcome):
            run.record(Paused(run.now()))
        if state.paused:
            return Standing("paused", True, next_alarm(state))
        if self.has_work_left:
            return Standing("queued", releases=True)
        self._timers.clear(_LINGER)
        is_blocked = not self._timers.leading_to_work
        if not self.leaving and self._stays_in_memory():
            return Standing("waiting", blocked=is_blocked)
        return Standing("waiting", True, self._timers.earliest, is_blocked)

    def _stays_in_memory(self) -> bool:
        run, timers = self._run, self._timers
        soon = run.now() + PARK_AFTER
        if timers.leading_to_work and (timers.earliest or soon) < soon:
            return True
        is_costly = len(run.state.nodes) > COSTLY_NODES or run.waits.runs
        if self._has_lingered or not (is_costly and run.services.worker.has_room_to_rest):
            return False
        timers.set(_LINGER, soon, self._stop_lingering, leads_to_work=False)
        return True

    def _stop_lingering(self) -> None:
        self._has_lingered = True

    def on_standing(self) -> None:
        self._run.services.worker.note_standing(self._run)
        if self._run.row.blocked or self.is_lingering:
            self.tell_watchers(None)

    def let_go(self, is_fenced: bool) -> None:
        self._run.shut_down()
        self._run.services.worker.on_leave(self._run, is_fenced)
        self.tell_watchers(None)

    def next_rest(self) -> asyncio.Future[None]:
        """Done when it leaves this worker, or has nothing to do for now."""
        self._watchers = [watcher for watcher in self._watchers if not watcher.done()]
        self._watchers.append(self._run.services.loop.create_future())
        return self._watchers[-1]

    async def released(self) -> None:
        run = self._run
        while run.services.worker.carried.get(run.row.id) is run:
            await self.next_rest()

    def tell_watchers(self, error: StorageError | None) -> None:
        watchers, self._watchers = self._watchers, []
        for watcher in watchers:
            if watcher.done():
                continue
            if error:
                watcher.set_exception(error)
            else:
                watcher.set_result(None)
