"""Time, behind an interface so that tests can move it."""

import asyncio
import time
from collections.abc import Callable


class Clock:
    ahead = 0.0
    """Seconds added to the host's clock and to the database's."""

    def now(self) -> float:
        return time.time() + self.ahead

    def call_at(self, when: float, callback: Callable[[], None]) -> "Timer":
        return Timer(self, when, callback)


class Timer:
    """Calls back on the running loop, and never before its time by the clock."""

    __slots__ = ("_callback", "_clock", "_handle", "loop", "when")

    def __init__(self, clock: Clock, when: float, callback: Callable[[], None]) -> None:
        self._clock, self.when = clock, when
        self._callback: Callable[[], None] | None = callback
        self.loop = asyncio.get_running_loop()
        self._handle: asyncio.Handle = self.loop.call_soon(self.look)

    def look(self) -> None:
        self._handle.cancel()
        if self._callback is None:
            return
        left = self.when - self._clock.now()
        if left > 0:
            self._handle = self.loop.call_later(max(left, 0.001), self.look)
        else:
            callback, self._callback = self._callback, None
            callback()

    @property
    def is_pending(self) -> bool:
        return self._callback is not None

    def cancel(self) -> None:
        self._callback = None
        self._handle.cancel()


class MovableClock(Clock):
    """A clock that also jumps forward when told to."""

    def __init__(self) -> None:
        self._timers: list[Timer] = []

    def call_at(self, when: float, callback: Callable[[], None]) -> Timer:
        timer = super().call_at(when, callback)
        self._timers.append(timer)
        return timer

    def advance(self, seconds: float) -> None:
        self.ahead += seconds
        for timer in list(self._timers):
            if timer.is_pending and not timer.loop.is_closed():
                timer.loop.call_soon_threadsafe(timer.look)
