"""One attempt at a step: render its settings, do its work, and make the entry for the result."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from falaj.contract.errors import PermanentError
from falaj.contract.results import StepError
from falaj.contract.step_type import Items, Settings, StepType
from falaj.definition.durations import format_duration
from falaj.definition.settings_checks import validate_settings
from falaj.execution.faults import Fault, describe_fault
from falaj.execution.processes import ProcessDiedError
from falaj.machine import entries as e
from falaj.machine.failures import failure, unknown_outcome
from falaj.machine.fold import derived_output
from falaj.machine.state import Node
from falaj.values.encode import is_small
from falaj.worker.in_process import Request, converse, pack
from falaj.worker.invocation import Invocation
from falaj.worker.job import Job
from falaj.worker.outputs import Kept, Rules
from falaj.worker.run_values import is_heavy

if TYPE_CHECKING:
    from falaj.worker.carried import Carried

MAX_LOG_LINES = 100_000
CRASHES_BEFORE_ISOLATION = 3


def timed_out(node: Node) -> StepError:
    limit = format_duration(node.step.timeout or 0)
    message = f"It did not finish within {limit}. Raise its 'timeout', or make it quicker."
    return StepError(node.path, "Timeout", message)


class Attempt(Job):
    __slots__ = ("_invocation", "_lines", "_view", "node", "number", "was_called")

    def __init__(self, run: Carried, node: Node) -> None:
        super().__init__(run, node)
        self.node = node
        self.number = node.attempts + (node.status != "running")
        self.was_called = False
        self._lines = 0
        self._view = run.view(node.scope, node)
        self._invocation = Invocation(
            run.state.id,
            node.path,
            self.number,
            run.folder,
            run.services.blobs,
            run.rules(node.step),
            self._view.offered,
            self._view,
            self._write_log,
        )

    def warn(self) -> None:
        """Tell the step's code that it should stop."""
        self._invocation.cancelled = True

    def abandon(self) -> None:
        self.warn()
        super().abandon()

    def _write_log(self, level: str, text: str) -> None:
        self._lines += 1
        if self._lines == MAX_LOG_LINES + 1:
            level, text = "warning", f"Lines after the first {MAX_LOG_LINES:,} are not kept."
        if self._lines <= MAX_LOG_LINES + 1:
            self.run.log(self.node.path, self.number, level, text)

    async def work(self) -> e.Entry:
        step = self.node.step
        if step.type is None:
            raise PermanentError(
                f"This worker has no step type {step.uses!r}. Install its package."
            )
        written = step.written_settings
        if step.render_settings:
            written = await self._off_loop_if_heavy(step.render_settings, self._view)
        settings = step.settings or validate_settings(step.type, written)
        if step.kind == "task":
            return self._result(await self._perform(step.type, settings, written))
        decision = await step.type.function(settings)
        if step.kind == "block":
            return await self._open(decision)
        return await finish(self.run, self.node, route=decision)

    def on_fault(self, fault: Fault) -> e.Entry:
        run, node = self.run, self.node
        if node.status != "running":  # It failed before the moment to record its start.
            run.record(e.Started(run.now(), node.path))
        return failure(run.state, node, fault.error, run.now(), fault.is_final)

    def _result(self, outcome: Kept | Fault | e.Entry) -> e.Entry:
        if isinstance(outcome, tuple):
            encoded, saved = outcome
            return e.Completed(self.run.now(), self.node.path, self.run.adopt(encoded), saved)
        return self.on_fault(outcome) if isinstance(outcome, Fault) else outcome

    async def _off_loop_if_heavy(self, function: Any, *arguments: Any) -> Any:
        if self.run.has_blobs and is_heavy(self._view.data_source):
            return await self.run.services.threads.call(function, *arguments)
        return function(*arguments)

    async def _open(self, items: Items) -> e.Opened:
        count = len(items.items) if items.batch is None else -(-len(items.items) // items.batch)
        stored = await self.run.store_value(items.items)
        rest = (items.concurrency, items.batch, items.collect_errors)
        return e.Opened(self.run.now(), self.node.path, stored, count, *rest)

    async def _perform(
        self, type: StepType, settings: Settings, written: dict[str, Any]
    ) -> Kept | Fault | e.Entry:
        step, invocation, run = self.node.step, self._invocation, self.run
        if step.runs_in == "process" or self.node.crashes >= CRASHES_BEFORE_ISOLATION:
            return await self._in_process(type, written)
        if type.delegates and not run.code.has_found(written.get("function", "")):
            if fault := await run.services.threads.call(self._bind, type, settings):
                return fault
        else:
            invocation.bind(type, settings, run.code)
        if invocation.signature.is_async:
            return await self._on_loop()
        if step.must_be_stoppable:
            return await self._in_process(type, written)
        async with run.services.thread_slots:
            await self._about_to_call()
            return await run.services.threads.call(invocation.run_blocking)

    def _bind(self, type: StepType, settings: Settings) -> Fault | None:
        try:
            self._invocation.capture_prints()
            self._invocation.bind(type, settings, self.run.code)
        except BaseException as raised:
            return describe_fault(self.node.path, raised)
        return None

    async def _about_to_call(self) -> None:
        """The step has its slot."""
        run, step = self.run, self.node.step
        if step.effect == "once":
            await run.start_once(self.node)
        self.was_called = True
        if step.timeout is not None:
            self.set_timer(run.now() + step.timeout, self._time_out)

    def _time_out(self) -> None:
        run, node = self.run, self.node
        if node.step.effect == "once":
            cause = f"timed out after {format_duration(node.step.timeout or 0)}"
            run.conclude(self, unknown_outcome(run.state, node, cause, run.now()))
        else:
            run.conclude(self, self.on_fault(Fault(timed_out(node), is_final=False)))

    async def _on_loop(self) -> Kept:
        invocation = self._invocation
        positional, keywords = await self._off_loop_if_heavy(invocation.arguments)
        await self._about_to_call()
        printed = invocation.capture_prints()
        try:
            value = await invocation.signature.function(*positional, **keywords)
            self.clear_timer()
            if is_small(value):
                return invocation.keep(value)
            return await self.run.services.threads.call(self._keep_large, value)
        finally:
            printed.flush()
            invocation.remove_scratch()

    def _keep_large(self, value: Any) -> Kept:
        step = self.node.step
        if step.schema is None and (known := self.run.as_stored(value)):
            return known, self.run.rules(step).saved_keys(value)
        return self._invocation.keep(value)

    async def _in_process(self, type: StepType, written: dict[str, Any]) -> Kept | Fault | e.Entry:
        run, node, services = self.run, self.node, self.run.services
        rules: Rules = run.rules(node.step)
        self._invocation.scratch_name = os.urandom(6).hex()
        request = Request(
            run_id=run.state.id,
            step=node.path,
            attempt=self.number,
            uses=type.name,
            step_module=type.function.__module__,
            settings=pack(written)
            if is_small(written)
            else await services.threads.call(pack, written),
            rules=pack([rules.schema, rules.save, rules.reducers]),
            offered=self._view.offered,
            origin=run.version.origin,
            blobs=str(services.blobs.root),
            scratch_name=self._invocation.scratch_name,
            # A function runs in the same folder whether or not a timeout sent it to a process.
            working_folder=str(run.folder) if type.runs_in == "process" else os.getcwd(),
        )
        child = await services.processes.acquire()
        try:
            await self._about_to_call()
            outcome = await converse(child, request, self._view, self._write_log, services.threads)
        except BaseException as raised:
            services.processes.discard(child)
            self._invocation.remove_scratch()
            if not isinstance(raised, ProcessDiedError):
                raise
            if node.step.effect == "once":
                return unknown_outcome(
                    run.state, node, f"ran in a process that {raised}", run.now()
                )
            return Fault(StepError(node.path, "ProcessDied", f"Its process {raised}."), False)
        services.processes.release(child)
        return outcome


async def finish(run: Carried, node: Node, route: str | None = None) -> e.Completed:
    """Complete a router or a block. Its output follows from others, so none is stored."""
    saved: tuple[str, ...] = ()
    if node.step.schema is not None or node.step.save:
        rules, source = run.rules(node.step), derived_output(node)

        def judge() -> tuple[str, ...]:
            value = run.values.get(source)
            rules.check(value)
            return rules.saved_keys(value)

        saved = await run.services.threads.call(judge)
    return e.Completed(run.now(), node.path, None, saved, route)
