"""The work before and after attempts."""

from __future__ import annotations

from falaj.definition.document import Record
from falaj.execution.faults import Fault
from falaj.machine import entries as e
from falaj.machine.ancestry import sources_seen
from falaj.machine.failures import failure
from falaj.machine.fold import derived_output
from falaj.machine.sources import stored_within
from falaj.machine.state import Node, Scope
from falaj.values.stored import HIDDEN
from falaj.worker.attempt import finish
from falaj.worker.job import Job


class Prepare(Job):
    """Load what a run's templates and conditions need, before any is rendered."""

    __slots__ = ()

    async def work(self) -> None:
        run, state = self.run, self.run.state
        try:
            if run.reuse:
                await run.reuse.inherit()
            has_used_secrets = bool(state.configured and state.configured.secrets)
            await run.keeping.load_environment(
                has_used_secrets or "secrets" in state.graph.names_used
            )
        finally:
            run.is_prepared = not self.is_over


class Restore(Job):
    """Compute again what a step will read, and then let it begin."""

    __slots__ = ()
    subject: Node

    async def work(self) -> None:
        await self.run.restorer.restore_for(self.subject)
        self.run.restored.add(self.subject)
        self.run.state.agenda.append(self.subject)


class FinishBlock(Job):
    __slots__ = ()
    subject: Node

    async def work(self) -> e.Entry:
        return await finish(self.run, self.subject)

    def on_fault(self, fault: Fault) -> e.Entry:
        # Its items are done, so another attempt would judge the same results.
        run, node = self.run, self.subject
        is_private = any(stored.guard in HIDDEN for stored in stored_within([derived_output(node)]))
        error = run.keeping.shown_error(fault.error, "sealed" if is_private else "full")
        return failure(run.state, node, error, run.now(), is_final=True)


class RenderOutput(Job):
    __slots__ = ()
    subject: Scope

    async def work(self) -> e.Entry:
        run, scope = self.run, self.subject
        assert scope.body.output is not None
        await run.restorer.restore(sources_seen(scope, None, scope.body.references))
        value = scope.body.output(run.view(scope, None))
        return e.Rendered(run.now(), scope.path, await run.keeping.store(value, self._record))

    @property
    def _record(self) -> Record:
        return self.run.keeping.record_of(self.subject, None, self.subject.body.references)

    def on_fault(self, fault: Fault) -> e.Entry:
        error = self.run.keeping.shown_error(fault.error, self._record)
        return e.Rendered(self.run.now(), self.subject.path, None, error)
