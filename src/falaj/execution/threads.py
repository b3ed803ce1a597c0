"""Threads for sync steps."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Any, TypeVar

Result = TypeVar("Result")

IDLE_SECONDS = 30.0

_Job = tuple[asyncio.Future[Any], Context, Callable[..., Any], tuple[Any, ...]]


class Threads:
    """A pool in which no job waits for another, so its users limit how much they ask of it.

    One thread is roused at a time, and it rouses the next if jobs remain when it takes its own.
    Quick jobs thus share a thread or two, while jobs that block each get one. The standard
    executor would wake a thread per job, and would join a stuck one at exit, even after Ctrl-C.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._jobs: deque[_Job] = deque()
        self._sleepers: list[threading.Lock] = []
        self._finished: list[tuple[asyncio.Future[Any], Any, BaseException | None]] = []
        self._is_rousing = self._is_closed = False

    def call(self, function: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = self._loop.create_future()
        with self._lock:
            self._jobs.append((future, copy_context(), function, arguments))
            self._rouse_one()
        return future

    def _rouse_one(self) -> None:
        if self._is_rousing:
            return
        if self._sleepers:
            self._sleepers.pop().release()
        else:
            threading.Thread(target=self._serve, name="falaj-step", daemon=True).start()
        self._is_rousing = True

    def _serve(self) -> None:
        alarm, was_roused = threading.Lock(), True
        alarm.acquire()
        while not self._is_closed:
            with self._lock:
                if was_roused:
                    self._is_rousing = False
                job = self._jobs.popleft() if self._jobs else None
                if job is None:
                    self._sleepers.append(alarm)
                elif self._jobs:
                    with suppress(RuntimeError):  # No more threads: this one gets to them later.
                        self._rouse_one()
            was_roused = job is None
            if job is not None:
                self._do(*job)
            elif not self._sleep(alarm):
                return

    def _sleep(self, alarm: threading.Lock) -> bool:
        """Returns whether the thread is still wanted."""
        if alarm.acquire(timeout=IDLE_SECONDS):
            return True
        with self._lock:
            if alarm in self._sleepers:
                self._sleepers.remove(alarm)
                return False
        return alarm.acquire()

    def _do(
        self,
        future: asyncio.Future[Any],
        context: Context,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
    ) -> None:
        result = error = None
        try:
            if not future.cancelled():
                result = context.run(function, *arguments)
        except BaseException as raised:
            error = raised
        with self._lock:
            self._finished.append((future, result, error))
            is_first = len(self._finished) == 1
        if is_first:  # One wake-up of the loop serves all that finish before it gets there.
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        with self._lock:
            finished, self._finished = self._finished, []
        for future, result, error in finished:
            if future.cancelled():
                continue
            if error is None:
                future.set_result(result)
            else:
                future.set_exception(error)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._sleepers:
                self._sleepers.pop().release()
