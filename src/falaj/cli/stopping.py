"""Ctrl-C and SIGTERM: the first asks for a clean stop, and the second exits at once."""

import asyncio
import os
import signal
from collections.abc import Coroutine
from types import FrameType
from typing import Any, Self

from falaj.cli.terminal import Terminal

_SHOW_CURSOR = "\x1b[?25h"


class StopRequest:
    def __init__(self, terminal: Terminal) -> None:
        self.exit_status: int | None = None
        """What a shell reports for the signal, once one has come."""
        self.advice = ""
        """What to say on the way out, if a second signal comes."""
        self._terminal = terminal
        self._loop = asyncio.get_running_loop()
        self._asked = asyncio.Event()

    def __enter__(self) -> Self:
        # Not the loop's own handlers: a step that blocks the loop would block those too.
        stops = (signal.SIGINT, signal.SIGTERM)
        self._earlier = {number: signal.signal(number, self._on_signal) for number in stops}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    async def race(self, work: Coroutine[Any, Any, None]) -> bool:
        """Await `work`, but cancel it when a stop is asked for. Return whether it finished."""
        working, asked = asyncio.create_task(work), asyncio.create_task(self._asked.wait())
        await asyncio.wait([working, asked], return_when=asyncio.FIRST_COMPLETED)
        asked.cancel()
        working.cancel()
        await asyncio.wait([working])
        if working.cancelled():
            return False
        working.result()
        return True

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        if self.exit_status is None:
            self.exit_status = 128 + number
            self._loop.call_soon_threadsafe(self._ask)
            return
        try:
            # The signal may have come halfway through a write to the stream.
            cursor = _SHOW_CURSOR if self._terminal.is_live else ""
            words = f"Stopped at once. {self.advice}".rstrip()
            os.write(self._terminal.notes.fileno(), f"{cursor}\n{words}\n".encode())
        finally:
            os._exit(128 + number)

    def _ask(self) -> None:
        self._terminal.note("Stopping. Press Ctrl-C again to exit at once.")
        self._asked.set()
