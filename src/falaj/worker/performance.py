"""Doing a task's work: its settings, and then its call on the loop, on a thread or elsewhere."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from falaj.contract.bounds import OutOfBoundsError
from falaj.contract.errors import PermanentError
from falaj.contract.stand_ins import StepAtHand
from falaj.contract.step_type import Call, Settings, StepType
from falaj.contract.trust import checking
from falaj.definition.graph import Step
from falaj.definition.settings_checks import validate_settings
from falaj.definition.templates import Names
from falaj.execution.faults import Fault, describe_fault
from falaj.machine.entries import Trace
from falaj.machine.state import Node
from falaj.values.encode import is_small
from falaj.worker.invocation import Invocation
from falaj.worker.outlets import Outlets
from falaj.worker.outputs import Kept
from falaj.worker.run_values import is_heavy

if TYPE_CHECKING:
    from falaj.worker.carried import Carried
    from falaj.worker.delegation import Delegation

CRASHES_BEFORE_ISOLATION = 3

_ENVIRONMENT = frozenset({"vars", "secrets"})

Outcome = tuple[Kept, Trace, str | None] | Fault
"""The output, what it depended on, and the route taken."""


def patterns_read(step: Step, names: Names) -> list[str]:
    """The step's `reads`, where a template may give a list."""
    rendered = step.reads(names) if step.reads else ()
    return [
        str(one) for given in rendered for one in (given if isinstance(given, list) else [given])
    ]


class Performance:
    """It journals nothing, so that an unrecorded output can be computed again through it."""

    __slots__ = (
        "_node",
        "_run",
        "_stand_in",
        "_view",
        "invocation",
        "outlets",
        "reads",
        "settings",
        "type",
        "written",
    )

    type: StepType
    settings: Settings
    written: dict[str, Any]
    """The settings as rendered, before validation."""

    def __init__(self, run: Carried, node: Node, number: int) -> None:
        self._run, self._node = run, node
        self._view = run.view(node.scope, node)
        self.reads: list[str] = []
        outlets = self.outlets = Outlets(run, node, number)
        self._stand_in: Call | None = None
        self.invocation = Invocation(
            run.state.id,
            node.path,
            number,
            run.version.bounds,
            run.services.blobs,
            run.keeping.rules(node.step),
            self._view.offered,
            self._view,
            outlets.write_log,
            outlets.report,
            outlets.recall,
        )
        self.invocation.may_go_on = outlets.may_go_on

    def close(self) -> None:
        self.invocation.cancel()
        self.outlets.close()

    async def render(self) -> None:
        step = self._node.step
        if step.type is None:
            raise PermanentError(
                f"This worker has no step type {step.uses!r}. Install its package."
            )
        self.type, self.written = step.type, step.written_settings
        if step.render_settings:
            render, view, threads = step.render_settings, self._view, self._run.services.threads
            self.written = await threads.call(render, view) if self._is_heavy() else render(view)
        self.settings = step.settings or self._validated()
        if step.reads:
            self.reads = patterns_read(step, self._view)

    def _validated(self) -> Settings:
        if not (self.type.starts_runs or self._run.code.is_untrusted):
            return validate_settings(self.type, self.written)
        with checking(self._run.code.is_untrusted):  # They may hold a child's document.
            return validate_settings(self.type, self.written)

    async def connect(self) -> None:
        if self.type.connector and (name := getattr(self.settings, "connection", None)):
            self.invocation.connected = await self._run.keeping.environment.connection(name)

    async def decide(self) -> Any:
        """Call the function of a step that steers the run."""
        self.invocation.bind(self.type, self.settings, self._run.code)
        positional, keywords = self.invocation.arguments()
        return await self.type.function(*positional, **keywords)

    def _is_heavy(self) -> bool:
        """Whether reading its `data` would hold up the loop."""
        return bool(self._run.state.blobs) and is_heavy(self._view.data_source)

    async def perform(
        self, about_to_call: Callable[[], Awaitable[None]], has_returned: Callable[[], None]
    ) -> Outcome:
        """`about_to_call` is awaited once the step has its slot."""
        run, step, invocation = self._run, self._node.step, self.invocation
        services = run.services
        stand_in = self._stand_in or self._ask_for_stand_in()
        if self.type.connector and not stand_in:
            await self.connect()
        if stand_in:
            invocation.bind_to(stand_in)
        elif run.code.is_untrusted and self._needs_sandbox():
            return await self._delegation(about_to_call).in_sandbox()
        elif step.runs_in != "worker" or self._node.crashes >= CRASHES_BEFORE_ISOLATION:
            return await self._delegation(about_to_call).in_process()
        elif self.reads or (
            self.type.delegates and not run.code.is_at_hand(self.written["function"])
        ):
            if fault := await services.threads.call(self._bind):
                return fault
        else:
            invocation.bind(self.type, self.settings, run.code)
        if not _ENVIRONMENT.isdisjoint(invocation.signature.names):
            await run.keeping.load_environment("secrets" in invocation.signature.names)
        invocation.blobs = run.keeping.blobs_for_output
        if invocation.signature.is_async:
            return (
                await self._on_loop(about_to_call, has_returned),
                invocation.trace(),
                invocation.route,
            )
        if step.must_be_stoppable and not stand_in:
            return await self._delegation(about_to_call).in_process()
        async with services.thread_slots:
            await about_to_call()
            kept = await services.threads.call(invocation.run_blocking)
        return kept if isinstance(kept, Fault) else (kept, invocation.trace(), invocation.route)

    def is_replaced_whole(self) -> bool:
        """A test may stand in for a step that has expanded into a block, as for a task."""
        if self._node.step.is_expanded:
            self._stand_in = self._ask_for_stand_in()
        return self._stand_in is not None

    def _ask_for_stand_in(self) -> Call | None:
        stand_ins = self._run.services.stand_ins
        return stand_ins(self._at_hand()) if stand_ins else None

    def _at_hand(self) -> StepAtHand:
        node, attempt = self._node, self.invocation.attempt
        return StepAtHand(
            self._run.state.id,
            node.path,
            node.step.name,
            attempt,
            node.step.uses,
            self.type,
            node.step.effect,
            self.written,
            tuple(
                outer.path for outer in node.lineage()[:-1] if outer.block and outer.block.is_loop
            ),
        )

    def _bind(self) -> Fault | None:
        try:
            self.invocation.capture_prints()
            self.invocation.bind(self.type, self.settings, self._run.code)
            for pattern in self.reads:
                self.invocation.reads(pattern)
        except BaseException as raised:
            return describe_fault(self._node.path, raised)
        return None

    async def _on_loop(
        self, about_to_call: Callable[[], Awaitable[None]], has_returned: Callable[[], None]
    ) -> Kept:
        invocation, threads = self.invocation, self._run.services.threads
        fill = invocation.arguments
        positional, keywords = await threads.call(fill) if self._is_heavy() else fill()
        await about_to_call()
        printed = invocation.capture_prints()
        try:
            value = await invocation.result_of(
                invocation.signature.function(*positional, **keywords)
            )
            has_returned()
            if is_small(value):
                return invocation.keep(value)
            return await threads.call(self._keep_large, value)
        finally:
            printed.flush()
            invocation.remove_scratch()

    def _keep_large(self, value: Any) -> Kept:
        step, keeping = self._node.step, self._run.keeping
        if (
            step.schema is None
            and not step.routes
            and (known := keeping.as_stored(value))
            and not known.stored.guard
        ):
            return known, keeping.rules(step).saved_keys(value)
        return self.invocation.keep(value)

    def _needs_sandbox(self) -> bool:
        type, connected = self.type, self.invocation.connected
        if self._node.step.runs_in == "cluster":
            raise OutOfBoundsError(
                "A cluster has no sandbox, so it runs no pipeline that came through the server. "
                "Remove 'runs_in', or publish the pipeline from the server's own shell."
            )
        if type.delegates:
            return "code" in self.written or not self._run.code.may_call(self.written["function"])
        address = connected.address if connected else ""
        return bool(type.sandboxed_if and type.sandboxed_if(self.settings, address))

    def _delegation(self, about_to_call: Callable[[], Awaitable[None]]) -> Delegation:
        from falaj.worker.delegation import Delegation
        from falaj.worker.in_process import Answers

        private = self._run.keeping.privacy.blobs
        outlets = self.outlets
        asked = (self._view, outlets.write_log, outlets.report, outlets.recall)
        answers = Answers(*asked, private, lambda: self.invocation.cancelled)
        return Delegation(self._run, self._node, self, self._view.offered, answers, about_to_call)
