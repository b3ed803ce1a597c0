"""One attempt at a step, from its start to the entry for its result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from falaj.contract.results import StepError
from falaj.contract.step_type import Items
from falaj.definition.durations import format_duration
from falaj.execution.faults import Fault
from falaj.machine import entries as e
from falaj.machine.failures import failure, unknown_outcome
from falaj.machine.fold import derived_output
from falaj.machine.state import Node
from falaj.values.private_copy import private_copy
from falaj.worker.job import Job
from falaj.worker.performance import Performance

if TYPE_CHECKING:
    from falaj.worker.carried import Carried


def timed_out(node: Node) -> StepError:
    limit = format_duration(node.step.timeout or 0)
    message = f"It did not finish within {limit}. Raise its 'timeout', or make it quicker."
    return StepError(node.path, "Timeout", message)


class Attempt(Job):
    """Its start is recorded beforehand, unless `starts_late` says that it may not happen."""

    __slots__ = ("_because", "_performance", "node", "was_called")

    def __init__(self, run: Carried, node: Node) -> None:
        super().__init__(run, node)
        self.node, self.was_called = node, False
        self._because: str | None = None
        self._performance = Performance(run, node, node.attempts + (node.status != "running"))

    @staticmethod
    def starts_late(run: Carried, node: Node) -> bool:
        step, options = node.step, run.state.options
        may_not_run = options.rerun_of or (options.dry_run and step.effect != "none")
        return step.kind == "task" and bool(step.effect == "once" or may_not_run)

    def warn(self) -> None:
        """Tell the step's code that it should stop."""
        self._performance.invocation.cancelled = True

    def abandon(self) -> None:
        self.warn()
        super().abandon()

    async def work(self) -> e.Entry:
        run, node, performance = self.run, self.node, self._performance
        if run.reuse and node.step.kind == "task" and node.status == "pending" and not node.error:
            verdict = await run.reuse.judge(node)
            if not isinstance(verdict, str):
                return verdict
            self._because = verdict
        await performance.render()
        if node.step.kind == "task":
            is_left_out = run.state.options.dry_run and node.step.effect != "none"
            return await (self._pretend() if is_left_out else self._perform())
        decision = await performance.type.function(performance.settings)
        return await (
            self._open(decision) if node.step.kind == "block" else finish(run, node, decision)
        )

    def on_fault(self, fault: Fault) -> e.Entry:
        run, node = self.run, self.node
        if fault.is_cut_short and node.step.effect == "once":
            cause = f"was cut short ({fault.error.message.rstrip('.')})"
            return unknown_outcome(run.state, node, cause, run.now())
        if node.status != "running":  # It failed before the moment to record its start.
            run.record(e.Started(run.now(), node.path, self._because))
        error = fault.error
        if not fault.is_cut_short:
            how = node.step.record
            if node.step.kind != "task":
                how = run.keeping.record_of(node.scope, node, node.step.references)
            error = run.keeping.shown_error(error, how)
        return failure(run.state, node, error, run.now(), fault.is_final)

    async def _perform(self) -> e.Entry:
        keeping, how = self.run.keeping, self.node.step.record
        outcome = await self._performance.perform(self._about_to_call, self.clear_timer)
        if isinstance(outcome, Fault):
            return self.on_fault(outcome)
        (encoded, saved), trace = outcome
        if keeping.is_guarded:
            self.clear_timer()
            encoded, trace = await keeping.protect(encoded, how), keeping.shown_trace(trace, how)
        return e.Completed(self.run.now(), self.node.path, keeping.adopt(encoded), saved, trace)

    async def _pretend(self) -> e.Completed:
        run, step = self.run, self.node.step
        settings = private_copy(self._performance.written, lambda table: table)
        would = {"dry_run": True, "uses": step.uses, "settings": settings}
        stored = await run.keeping.store(
            would, run.keeping.record_of(self.node.scope, self.node, step.references)
        )
        return e.Completed(run.now(), self.node.path, stored, instead="dry_run")

    async def _open(self, items: Items) -> e.Opened:
        run, node = self.run, self.node
        count = len(items.items) if items.batch is None else -(-len(items.items) // items.batch)
        how = run.keeping.record_of(node.scope, node, node.step.references)
        stored = await run.keeping.store(items.items, how)
        return e.Opened(
            run.now(),
            node.path,
            stored,
            count,
            items.concurrency,
            items.batch,
            items.collect_errors,
        )

    async def _about_to_call(self) -> None:
        """The step has its slot."""
        run, node = self.run, self.node
        if node.status != "running":
            await run.start_now(node, self._because)
        self.was_called = True
        if node.step.timeout is not None:
            self.set_timer(run.now() + node.step.timeout, self._time_out)

    def _time_out(self) -> None:
        run, node = self.run, self.node
        if node.step.effect == "once":
            cause = f"timed out after {format_duration(node.step.timeout or 0)}"
            run.conclude(self, unknown_outcome(run.state, node, cause, run.now()))
        else:
            run.conclude(self, self.on_fault(Fault(timed_out(node), False, is_cut_short=True)))


async def finish(run: Carried, node: Node, route: str | None = None) -> e.Completed:
    """Complete a router or a block. Its output follows from others, so none is stored."""
    saved: tuple[str, ...] = ()
    if node.step.schema is not None or node.step.save:
        rules, source = run.keeping.rules(node.step), derived_output(node)
        await run.restorer.restore([source])

        def judge() -> tuple[str, ...]:
            value = run.values.get(source)
            rules.check(value)
            return rules.saved_keys(value)

        saved = await run.services.threads.call(judge)
    return e.Completed(run.now(), node.path, None, saved, route=route)
