"""One attempt at a step, from its start to the entry for its result."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from falaj.contract.errors import UnknownOutcomeError
from falaj.contract.results import StepError
from falaj.definition.durations import format_duration
from falaj.definition.graph import Step
from falaj.execution.faults import Fault
from falaj.execution.sandboxes import time_limit
from falaj.machine import entries as e
from falaj.machine.failures import cut_short, failure, unknown_outcome
from falaj.machine.state import Node
from falaj.values.private_copy import private_copy
from falaj.worker.job import Job
from falaj.worker.performance import Performance
from falaj.worker.steering import steer

if TYPE_CHECKING:
    from falaj.worker.carried import Carried

MOST_LOSSES = 4
"""A step under which this many machines went is taken to be the cause."""

_PRIVATE_KEY = "A key of its output is private, and state keys are not. Save it under one key."


def timed_out(node: Node, server_limit: float | None = None) -> StepError:
    limit = format_duration(server_limit or node.step.timeout or 0)
    setting = "the server's FALAJ_STEP_TIME" if server_limit else "its 'timeout'"
    message = f"It did not finish within {limit}. Raise {setting}, or make it quicker."
    return StepError(node.path, "Timeout", message)


def starts_with_its_slot(step: Step) -> bool:
    return step.effect == "once" or bool(step.throttle)


class Attempt(Job):
    """Its start is recorded beforehand, unless `starts_late` says that it may not happen."""

    __slots__ = ("_because", "_performance", "_take_permit", "node", "was_called")

    def __init__(self, run: Carried, node: Node) -> None:
        super().__init__(run, node)
        self.node, self.was_called = node, False
        self._because: str | None = None
        self._take_permit: Callable[[], Awaitable[None]] | None = None
        self._performance = Performance(run, node, node.attempts + (node.status != "running"))

    @staticmethod
    def starts_late(run: Carried, node: Node) -> bool:
        step, options = node.step, run.state.options
        may_not_run = options.rerun_of or (options.dry_run and step.effect != "none")
        is_held_back = starts_with_its_slot(step) or run.budget.is_shared
        return node.block is None and bool(
            is_held_back or (may_not_run and step.kind in ("task", "wait"))
        )

    @property
    def gets_time_to_finish(self) -> bool:
        step = self.node.step
        return self.was_called and (
            step.effect != "none" or bool(step.type and step.type.starts_runs)
        )

    def warn(self) -> None:
        """Tell the step's code that it should stop."""
        self._performance.invocation.cancel()

    def abandon(self) -> None:
        self._performance.close()
        super().abandon()

    async def work(self) -> e.Entry:
        run, node, performance = self.run, self.node, self._performance
        if run.reuse and node.status == "pending" and not node.error and run.reuse.covers(node):
            verdict = await run.reuse.judge(node)
            if not isinstance(verdict, str):
                return verdict
            self._because = verdict or None
        await performance.render()
        if node.step.kind != "task" and not performance.is_replaced_whole():
            return await self._steer()
        if run.state.options.dry_run and node.step.effect != "none":
            return await self._pretend()
        if node.step.throttle is None:
            return await self._perform()
        async with run.services.throttles.turn(run.row, node.step.throttle) as self._take_permit:
            return await self._perform()

    async def _steer(self) -> e.Entry:
        run, node = self.run, self.node
        if node.status != "running":
            await run.start_now(node, self._because)
        self.was_called = True
        return await steer(run, node, await self._performance.decide())

    def on_run_failure(self, error: StepError) -> e.Entry:
        aborted = e.Aborted(self.run.now(), error)
        if self.node.status != "running":
            return aborted
        self.run.record(aborted)
        return e.Cancelled(self.run.now(), self.node.path)

    def on_fault(self, fault: Fault) -> e.Entry:
        run, node = self.run, self.node
        if fault.is_cut_short and node.step.effect == "once":
            cause = f"was cut short ({fault.error.message.rstrip('.')})"
            return unknown_outcome(run.state, node, cause, run.now())
        if fault.is_lost and node.crashes + 1 < MOST_LOSSES:
            return cut_short(run.state, node, run.now(), crashed=True, was_called=True)
        if node.status != "running":  # It failed before the moment to record its start.
            run.record(e.Started(run.now(), node.path, self._because))
        error = fault.error
        if not (fault.is_cut_short or fault.holds_no_data):
            how = node.step.record
            if node.step.kind != "task":
                how = run.keeping.record_of(node.scope, node, node.step.references)
            error = run.keeping.shown_error(error, how)
        if fault.error.type == UnknownOutcomeError.__name__ and node.step.effect == "once":
            doubt = unknown_outcome(run.state, node, "did not end cleanly", run.now())
            message = f"{error.message} {doubt.error.message}"
            return replace(doubt, error=replace(error, message=message))
        return failure(run.state, node, error, run.now(), fault.is_final)

    async def _perform(self) -> e.Entry:
        run, node, keeping = self.run, self.node, self.run.keeping
        try:
            outcome = await self._performance.perform(self._about_to_call, self.clear_timer)
        finally:
            if not self.is_over:
                await self._performance.outlets.settle_reports()
        if isinstance(outcome, Fault):
            return self.on_fault(outcome)
        (encoded, saved), trace, route = outcome
        if trace.cursors and self._performance.outlets.has_skipped_held:
            trace = replace(trace, cursors=())
        if keeping.is_guarded:
            self.clear_timer()
            if keeping.has_private_key(node.step, saved):
                error = StepError(node.path, "SaveError", _PRIVATE_KEY)
                return self.on_fault(Fault(error, is_final=True, holds_no_data=True))
            encoded = await keeping.protect(encoded, node.step.record)
            trace = keeping.shown_trace(trace, node.step.record)
        return e.Completed(run.now(), node.path, keeping.adopt(encoded), saved, trace, route)

    async def _pretend(self) -> e.Completed:
        run, node = self.run, self.node
        settings = private_copy(self._performance.written, lambda table: table)
        would = {"dry_run": True, "uses": node.step.uses, "settings": settings}
        how = run.keeping.record_of(node.scope, node, node.step.references)
        return e.Completed(
            run.now(), node.path, await run.keeping.store(would, how), instead="dry_run"
        )

    async def _about_to_call(self) -> None:
        """The step has its slot."""
        run, node = self.run, self.node
        if self._take_permit:
            await self._take_permit()
        if node.status != "running":
            await run.start_now(node, self._because)
        await run.require_lease(is_vital=node.step.effect == "once")
        self.was_called = True
        if node.step.timeout is not None:
            self.set_timer(run.now() + node.step.timeout, self._time_out)
        if run.code.is_untrusted:
            most = time_limit()
            self.set_timer(run.now() + most, partial(self._time_out, most))

    def _time_out(self, server_limit: float | None = None) -> None:
        run, node = self.run, self.node
        if node.step.effect == "once":
            cause = f"timed out after {format_duration(server_limit or node.step.timeout or 0)}"
            run.conclude(self, unknown_outcome(run.state, node, cause, run.now()))
        else:
            run.conclude(
                self, self.on_fault(Fault(timed_out(node, server_limit), False, holds_no_data=True))
            )
