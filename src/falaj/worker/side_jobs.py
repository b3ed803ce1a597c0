"""The work before and after attempts."""

from __future__ import annotations

import logging

from falaj.contract.results import StepError
from falaj.definition.document import Record
from falaj.execution.faults import Fault, describe_fault
from falaj.machine import entries as e
from falaj.machine.ancestry import sources_seen
from falaj.machine.ending import has_steps_to_undo
from falaj.machine.failures import failure
from falaj.machine.fold import derived_output
from falaj.machine.sources import NULL, stored_within
from falaj.machine.state import Node, Scope
from falaj.values.stored import HIDDEN
from falaj.worker.finishing import finish
from falaj.worker.job import Job

logger = logging.getLogger("falaj")


class Prepare(Job):
    """Load what a run's templates and conditions need, and see that it may still go on."""

    __slots__ = ()
    is_shielded = True

    async def work(self) -> e.Entry | None:
        run, state = self.run, self.run.state
        try:
            if run.reuse:
                await run.reuse.inherit()
            has_used_secrets = "secret" in state.guards or bool(
                state.configured and state.configured.secrets
            )
            await run.keeping.load_environment(
                has_used_secrets or "secrets" in state.graph.names_used
            )
            if state.has_deliveries and not state.outcome:
                if error := await run.overtaking.error("retry"):
                    return e.Aborted(run.now(), error)
                await run.overtaking.hold_again()
            return None
        finally:
            run.is_prepared = not self.is_over


class Restore(Job):
    """Compute again what a step will read, and then let it begin."""

    __slots__ = ()
    subject: Node

    async def work(self) -> None:
        await self.run.restorer.restore_for(self.subject)
        self.run.restorer.served.add(self.subject)
        self.run.state.agenda.append(self.subject)


class Recall(Job):
    """Cancel one step's child. Or cancel all the run's, and see which steps it is to undo."""

    __slots__ = ()
    is_shielded = True

    async def work(self) -> e.Entry:
        run, subject = self.run, self.subject
        if isinstance(subject, Node):
            await run.children.recall([subject.more.child or ""])
            return e.Cancelled(run.now(), subject.path)
        if run.state.graph.starts_runs:
            await run.children.recall()
        spared = await run.kin.to_spare(run.state) if has_steps_to_undo(run.state) else {}
        return e.Recalled(run.now(), spared)

    def on_fault(self, fault: Fault) -> e.Entry:
        run, subject = self.run, self.subject
        logger.warning("Run %s could not reach another run: %s", run.row.id, fault.error.message)
        if isinstance(subject, Node):
            return e.Cancelled(run.now(), subject.path)
        reused = (node.path for node in run.state.to_undo if node.result and node.result.reused)
        return e.Recalled(run.now(), dict.fromkeys(reused, "it belongs to an earlier run"))


class JudgeRound(Job):
    """Ask a loop's `until` of the round that has just ended."""

    __slots__ = ()
    subject: Node

    async def work(self) -> e.Entry:
        await self.run.restorer.restore(
            sources_seen(self._round, None, self.subject.step.deferred_references)
        )
        return self.verdict()

    @property
    def _round(self) -> Scope:
        assert self.subject.block is not None
        return self.subject.block.items[-1]

    def verdict(self) -> e.Entry:
        run, node, last = self.run, self.subject, self._round
        assert node.block is not None
        opened, view = node.block.opened, run.view(last, None)
        try:
            is_met = node.step.deferred["until"](
                lambda name: run.values.get(last.output or NULL) if name == "output" else view(name)
            )
        except Exception as raised:
            return self.on_fault(describe_fault(node.path, raised))
        is_last = node.block.count >= (opened.most_rounds or 0)
        if is_met or not (is_last and opened.fails_at_most):
            return e.Looped(run.now(), node.path, is_met or is_last)
        run.clear_timer(node)
        message = f"Its 'until' was still false after {node.block.count} rounds."
        message += " Raise 'max', or set 'on_max: continue'."
        return e.Failed(run.now(), node.path, StepError(node.path, "TooManyRounds", message))

    def on_fault(self, fault: Fault) -> e.Entry:
        keeping, node = self.run.keeping, self.subject
        self.run.clear_timer(node)
        how = keeping.record_of(self._round, None, node.step.deferred_references)
        return e.Failed(self.run.now(), node.path, keeping.shown_error(fault.error, how))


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
