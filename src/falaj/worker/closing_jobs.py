"""The work at the end of a block or a scope."""

from __future__ import annotations

from falaj.execution.faults import Fault
from falaj.machine import entries as e
from falaj.machine.failures import failure
from falaj.machine.state import Node, Scope
from falaj.worker.attempt import finish
from falaj.worker.job import Job


class FinishBlock(Job):
    __slots__ = ()
    subject: Node

    async def work(self) -> e.Entry:
        return await finish(self.run, self.subject)

    def on_fault(self, fault: Fault) -> e.Entry:
        # Its items are done, so another attempt would judge the same results.
        return failure(self.run.state, self.subject, fault.error, self.run.now(), is_final=True)


class RenderOutput(Job):
    __slots__ = ()
    subject: Scope

    async def work(self) -> e.Entry:
        run, scope = self.run, self.subject
        assert scope.body.output is not None
        stored = await run.store_value(scope.body.output(run.view(scope, None)))
        return e.Rendered(run.now(), scope.path, stored)

    def on_fault(self, fault: Fault) -> e.Entry:
        return e.Rendered(self.run.now(), self.subject.path, None, fault.error)
