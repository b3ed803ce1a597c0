"""Something that a worker is doing, or waiting to do, for one step or scope."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ClassVar

from falaj.contract.clock import Timer
from falaj.contract.results import StepError
from falaj.execution.faults import Fault, describe_fault
from falaj.machine.entries import Aborted, Entry
from falaj.machine.failures import failure
from falaj.machine.state import Node, Scope

if TYPE_CHECKING:
    from falaj.worker.carried import Carried


class RunFailure(Exception):
    """Fails the whole run, rather than the step whose job raised it."""

    def __init__(self, error: StepError) -> None:
        self.error = error


class Job:
    __slots__ = ("_task", "is_over", "run", "subject", "timer")

    is_shielded: ClassVar[bool] = False
    """It is part of stopping, so stopping does not stop it."""

    def __init__(self, run: Carried, subject: Node | Scope) -> None:
        self.run, self.subject = run, subject
        self.timer: Timer | None = None
        self.is_over = False
        self._task: asyncio.Task[None] | None = None

    async def work(self) -> Entry | None:
        raise NotImplementedError

    def on_fault(self, fault: Fault) -> Entry:
        return Aborted(self.run.now(), self.run.keeping.shown_error(fault.error, "full"))

    def on_run_failure(self, error: StepError) -> Entry:
        return Aborted(self.run.now(), error)

    def launch(self) -> None:
        if not self.is_over:
            self._task = self.run.services.new_task(self._work_and_conclude())

    async def _work_and_conclude(self) -> None:
        try:
            entry = await self.work()
        except GeneratorExit:
            raise
        except RunFailure as raised:
            entry = self.on_run_failure(raised.error)
        except BaseException as raised:  # Even `sys.exit` in a step fails only that step.
            if self.is_over:
                return
            entry = self.on_fault(describe_fault(self.subject.path or None, raised))
        self._task = None
        self.run.conclude(self, entry)

    def set_timer(self, when: float, callback: Callable[[], None]) -> None:
        """Of two timers, the earlier stands."""
        if self.timer is None or when < self.timer.when:
            self.clear_timer()
            self.timer = self.run.services.clock.call_at(when, callback)

    def clear_timer(self) -> None:
        if self.timer:
            self.timer.cancel()
            self.timer = None

    def abandon(self) -> None:
        """Whatever it gives from now on is ignored."""
        self.is_over = True
        self.clear_timer()
        if self._task:
            self.run.services.look_after(self._task).cancel()


class Errand(Job):
    """Work for a step that is waiting. If it goes wrong, the step fails."""

    __slots__ = ("_work",)
    subject: Node

    def __init__(
        self, run: Carried, node: Node, work: Callable[[], Awaitable[Entry | None]]
    ) -> None:
        super().__init__(run, node)
        self._work = work

    async def work(self) -> Entry | None:
        return await self._work()

    def on_fault(self, fault: Fault) -> Entry:
        run, node = self.run, self.subject
        run.waits.forget(node)
        error = run.keeping.shown_error(fault.error, node.step.record)
        return failure(run.state, node, error, run.now(), is_final=True)
