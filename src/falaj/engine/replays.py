"""Runs that someone is looking at, kept for a while so that each look replays only what is new."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakSet

from falaj.machine.entries import Entry
from falaj.machine.fold import apply
from falaj.storage.rows import RunRow
from falaj.values.bulk import collector_paused
from falaj.worker.loading import Loaded, Loader, replayed
from falaj.worker.stay import COSTLY_NODES

KEPT_SECONDS = 30
MOST_RUNS = 4


Freeze = Callable[[], Loaded]
"""Gives, on any thread, the run as it was looked at, with a state that no longer changes."""


class _Replay:
    def __init__(self, loaded: Loaded, entries: list[Entry]) -> None:
        self.loaded, self._entries = loaded, entries
        self._lock = threading.Lock()
        self._loans: WeakSet[Loaded] = WeakSet()
        """Frozen forms that share its state, for as long as anyone has them."""
        self._for_good: Loaded | None = None

    def move_on(self, row: RunRow, entries: list[Entry]) -> None:
        with self._lock, collector_paused():
            self._entries += entries
            if entries and self._loans:
                self.loaded = replayed(row, self.loaded.version, self._entries)
                self._loans, self._for_good = WeakSet(), None
                return
            for entry in entries:
                apply(self.loaded.state, entry)
            self.loaded = Loaded(row, self.loaded.version, self.loaded.state)

    def freezer(self, is_for_good: bool) -> Freeze:
        row, count = self.loaded.row, len(self._entries)

        def freeze() -> Loaded:
            with self._lock:
                version = self.loaded.version
                if count == len(self._entries):
                    self._loans.add(loan := Loaded(row, version, self.loaded.state))
                    self._for_good = loan if is_for_good else self._for_good
                    return loan
            return replayed(row, version, self._entries[:count])

        return freeze


@dataclass(slots=True)
class _Kept:
    replay: _Replay | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    expiry: asyncio.TimerHandle | None = None


class Replays:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._kept: dict[str, _Kept] = {}

    async def current(self, row: RunRow) -> Loaded:
        """A later call may move its state on, so read it before the next `await`."""
        return (await self.look(row))[0]

    async def frozen(self, row: RunRow) -> Loaded:
        """Its state stays as it is, for values that are read later."""
        return (await self.look(row, is_for_good=True))[1]()

    async def look(self, row: RunRow, is_for_good: bool = False) -> tuple[Loaded, Freeze]:
        """What `current` gives, and the way to freeze it for whoever turns out to need that.

        Unless `is_for_good`, the state stays frozen only while its `Loaded` is kept.
        """
        kept = self._kept.get(row.id) or _Kept()
        async with kept.turn:
            replay = kept.replay
            if replay is None or row.pruned or replay.loaded.row.number != row.number:
                entries = await self._loader.journal(row)
                loaded = replayed(row, await self._loader.version(row), entries)
                replay = kept.replay = _Replay(loaded, entries)
            elif (seen := replay.loaded.row.sequence) <= row.sequence:
                replay.move_on(row, await self._loader.entries(row, seen))
        if len(replay.loaded.state.nodes) > COSTLY_NODES:
            self._keep(row.id, kept)
        return replay.loaded, replay.freezer(is_for_good)

    def _keep(self, id: str, kept: _Kept) -> None:
        self._drop(id)
        self._kept[id] = kept
        kept.expiry = asyncio.get_running_loop().call_later(KEPT_SECONDS, self._drop, id)
        if len(self._kept) > MOST_RUNS:
            self._drop(next(iter(self._kept)))

    def _drop(self, id: str) -> None:
        if (kept := self._kept.pop(id, None)) and kept.expiry:
            kept.expiry.cancel()
