"""What a reader remembers between runs: the ids that it delivered, and where it left off."""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from falaj.contract.errors import StorageError
from falaj.storage.database import Result, until_available
from falaj.storage.reader_memory import cursor_of, delivery_digest

if TYPE_CHECKING:
    from falaj.worker.carried import Carried

Question = Literal["unseen", "cursor", "seal", "mask"]
Recall = Callable[[Question, str, Any], Awaitable[Any]]
"""Asks about a source, or to mask text. A child process passes the question on to its worker."""


class Memory:
    """It only reads. What a step adds is in its trace, and is stored when the run completes."""

    def __init__(self, run: "Carried", step: str, source: str) -> None:
        self._run, services, row = run, run.services, run.row
        self._loop, self._cipher = services.loop, services.stores.cipher
        self._database = services.stores.store.database
        above = [run.state.options.holder.pipeline] if run.state.options.holder else []
        self._reader = (row.workspace, row.environment, *above, row.pipeline, step, source)
        self._digest = delivery_digest(self._reader, "")
        self.has_skipped_held = False

    async def answer(self, question: Question, given: Any) -> Any:
        if question == "unseen":
            return await self._unseen(given)
        return await self._cursor() if question == "cursor" else self._seal(given)

    async def _unseen(self, ids: list[str]) -> dict[str, str]:
        """Each id that has not been delivered, with its digest."""
        digests = {id: delivery_digest(self._reader, id) for id in ids}
        known = await self._ask(lambda: self._run.overtaking.taken(digests.values()))
        self.has_skipped_held = any(known.values())
        return {id: digest for id, digest in digests.items() if digest not in known}

    async def _cursor(self) -> str | None:
        if sealed := await self._ask(lambda: cursor_of(self._database, self._digest)):
            with suppress(StorageError):  # Under another key, so the reader starts over.
                return self._cipher.open(b64decode(sealed), self._digest.encode()).decode()
        return None

    def _seal(self, position: str) -> tuple[str, str]:
        """A position may hold a token, or data of a step that is not recorded."""
        sealed = self._cipher.seal(position.encode(), self._digest.encode())
        return self._digest, b64encode(sealed).decode()

    async def _ask(self, ask: Callable[[], Awaitable[Result]]) -> Result:
        # A sync step asks from a loop of its own.
        asking = asyncio.run_coroutine_threadsafe(until_available(ask), self._loop)
        return await asyncio.wrap_future(asking)
