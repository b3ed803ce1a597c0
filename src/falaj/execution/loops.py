"""Running an event loop that a step cannot bring down."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import uvloop

Result = TypeVar("Result")


def run_until(loop: asyncio.AbstractEventLoop, done: asyncio.Future[Any]) -> None:
    """A task that calls `sys.exit` stops its loop, although the error also reaches its awaiter."""
    while not done.done():
        with suppress(SystemExit):
            loop.run_until_complete(asyncio.wait([done]))


def run_to_end(work: Coroutine[Any, Any, Result]) -> Result:
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        task = runner.get_loop().create_task(work)
        run_until(runner.get_loop(), task)
        return task.result()
