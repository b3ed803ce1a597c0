"""Threads for sync steps."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")

IDLE_SECONDS = 30.0


class Threads:
    """A pool that always has a thread free, so its users limit how much they ask of it.

    The standard executor joins its threads at exit, and one stuck step would keep Ctrl-C from
    ending the process.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._idle: list[SimpleQueue[Any]] = []
        self._finished: list[tuple[asyncio.Future[Any], Any, BaseException | None]] = []
        self._is_closed = False

    def call(self, function: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = self._loop.create_future()
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = SimpleQueue()
            threading.Thread(
                target=self._serve, args=(inbox,), name="falaj-step", daemon=True
            ).start()
        inbox.put((future, copy_context(), function, arguments))
        return future

    def _serve(self, inbox: SimpleQueue[Any]) -> None:
        while True:
            try:
                if not self._do(inbox, inbox.get(timeout=IDLE_SECONDS)):
                    return
            except Empty:
                with self._lock:
                    if inbox in self._idle:
                        self._idle.remove(inbox)
                        return

    def _do(self, inbox: SimpleQueue[Any], job: Any) -> bool:
        if job is None:
            return False
        future, context, function, arguments = job
        result = error = None
        try:
            if not future.cancelled():
                result = context.run(function, *arguments)
        except BaseException as raised:
            error = raised
        with self._lock:
            self._idle.append(inbox)
            self._finished.append((future, result, error))
            is_first = len(self._finished) == 1
        if is_first:  # One wake-up of the loop serves all that finish before it gets there.
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._deliver)
        return not self._is_closed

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
            for inbox in self._idle:
                inbox.put(None)
