"""Waiting for a throttle's permit."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

from falaj.contract.clock import Clock
from falaj.contract.errors import PermanentError, suggest
from falaj.storage.database import until_available
from falaj.storage.rows import RunRow
from falaj.worker.stores import Stores

POLL_SECONDS = 0.05


class _Line:
    """Only the first of a worker's attempts asks the database, or takes a thread or a process."""

    def __init__(self) -> None:
        self.front, self.freed = asyncio.Lock(), asyncio.Event()


class Throttles:
    def __init__(
        self, stores: Stores, clock: Clock, spawn: Callable[[Coroutine[Any, Any, None]], object]
    ) -> None:
        self._stores, self._clock, self._spawn = stores, clock, spawn
        self._lines: WeakValueDictionary[tuple[str, ...], _Line] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, run: RunRow, name: str) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        """Gives the function that takes the permit, which is held until the block ends."""
        line = self._lines.setdefault((run.workspace, run.environment, name), _Line())
        permit, is_at_front = os.urandom(12).hex(), True

        async def take() -> None:
            nonlocal is_at_front
            while not await until_available(lambda: self._try(permit, name, run, line)):
                with suppress(TimeoutError):
                    await asyncio.wait_for(line.freed.wait(), POLL_SECONDS)
            is_at_front = False
            line.front.release()

        await line.front.acquire()
        try:
            yield take
        finally:
            if is_at_front:
                line.front.release()
            self._spawn(self._give_back(permit, line))

    async def _try(self, permit: str, name: str, run: RunRow, line: _Line) -> bool:
        line.freed.clear()
        known = await self._stores.environments.throttles(run.workspace, run.environment)
        if name not in known:
            advice = suggest(
                name, known, f"Make it with `falaj throttle set {name} --concurrency 5`."
            )
            raise PermanentError(f"There is no throttle {name!r} in {run.environment!r}. {advice}")
        return await self._stores.allowances.take_permit(
            permit, known[name], run, self._clock.ahead
        )

    async def _give_back(self, permit: str, line: _Line) -> None:
        await until_available(lambda: self._stores.allowances.return_permit(permit))
        line.freed.set()
