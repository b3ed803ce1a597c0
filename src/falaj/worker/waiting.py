"""Steps that wait: beginning the wait, keeping its time, and ending it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from falaj.contract import flow
from falaj.contract.results import StepError
from falaj.definition.durations import format_duration
from falaj.machine import entries as e
from falaj.machine.failures import failure
from falaj.machine.state import Node
from falaj.worker.awaited_runs import AwaitedRuns
from falaj.worker.finishing import complete_with, finish
from falaj.worker.job import Errand
from falaj.worker.listeners import Listeners
from falaj.worker.spawning import Spawner

if TYPE_CHECKING:
    from falaj.worker.carried import Carried


class Waits:
    def __init__(self, run: Carried) -> None:
        self._run = run
        self._spawner = Spawner(run)
        self.listeners, self.runs = Listeners(run), AwaitedRuns(run)

    async def begin(self, node: Node, wanted: Any) -> e.Entry:
        run, now = self._run, self._run.now()
        until = None if node.step.timeout is None else now + node.step.timeout
        waiting = partial(e.Waiting, now, node.path)
        match wanted:
            case flow.Sleep():
                began = node.more.slept_since or now
                ends = (wanted.until or now) if wanted.seconds is None else began + wanted.seconds
                is_in_time = until is None or ends <= until
                return waiting("sleep", ends if is_in_time else until, needed=int(is_in_time))
            case flow.Signals(is_by_name=True):
                return waiting("signal", until, wanted.names, wanted.needed, "mapping")
            case flow.Signals(needed=1):
                return waiting("signal", until, wanted.names)
            case flow.Signals():
                return waiting("signal", until, wanted.names, wanted.needed, "list")
            case flow.Approval(is_required=False):
                return await self._decided(node, None)
            case flow.Approval():
                asked = {"message": wanted.message, "form": wanted.form}
                how = run.keeping.record_of(node.scope, node, node.step.references)
                question = await run.keeping.store(asked, how)
                return waiting("approval", until, wanted.approvers, question=question)
            case flow.Child(waits=False):
                return await complete_with(run, node, await self._spawner.spawn(node, wanted))
            case flow.Child():
                return waiting("runs", until, (await self._spawner.spawn(node, wanted),))
        assert isinstance(wanted, flow.Runs)
        return waiting("runs", until, wanted.ids, wanted.needed, "list")

    def look(self, node: Node) -> None:
        wait, run = node.wait, self._run
        if wait is None or node.scope.halted:
            return
        if wait.kind == "signal" and self.listeners.has_enough(node, wait):
            self._conclude(
                node, partial(complete_with, run, node, self.listeners.payloads(node, wait))
            )
        elif wait.kind == "approval" and node.more.decision:
            self._conclude(node, partial(self._decided, node, node.more.decision))
        elif wait.kind == "runs" and self.runs.has_news_for(node):
            run.launch(Errand(run, node, partial(self.runs.ask, node, wait)))
        # What came in time counts, however late this worker is to see it.
        elif node.wait and wait.until is not None:
            run.at(wait.until, node, self._time_is_up, leads_to_work=wait.kind == "sleep")

    def forget(self, node: Node) -> None:
        self._run.clear_timer(node)
        self.listeners.forget(node)
        self.runs.forget(node)

    def _conclude(self, node: Node, work: Callable[[], Awaitable[e.Entry]]) -> None:
        self.forget(node)
        self._run.launch(Errand(self._run, node, work))

    def _time_is_up(self, node: Node) -> None:
        run, wait = self._run, node.wait
        # A job that is under way will have the node looked at again.
        if wait is None or node.scope.halted or run.is_busy_with(node):
            return
        if wait.kind != "sleep" or not wait.needed:
            self._conclude(node, partial(self._time_out, node, wait))
        elif node.step.schema is None and not node.step.save:
            run.record(e.Completed(run.now(), node.path))
        else:
            self._conclude(node, partial(finish, run, node))

    async def _time_out(self, node: Node, wait: e.Waiting) -> e.Entry:
        run = self._run
        if node.more.child:
            await run.children.recall([node.more.child])
        arrived = {signal.name for signal in node.more.signals}
        missing = [name for name in wait.names if name not in arrived] or wait.names
        awaited = {
            "sleep": "Its sleep did not end",
            "signal": f"The signal {', '.join(map(repr, missing))} did not come",
            "approval": "Nobody decided",
            "runs": "The runs that it waits for did not end",
        }[wait.kind]
        limit = format_duration(node.step.timeout or 0)
        message = f"{awaited} within {limit}. Raise its 'timeout', or set 'timeout: none'."
        return failure(run.state, node, StepError(node.path, "Timeout", message), run.now(), False)

    async def _decided(self, node: Node, decision: e.Decided | None) -> e.Entry:
        """With no decision, none was required."""
        run, approved = self._run, decision is None or decision.approved
        output = {
            "approved": approved,
            "by": decision and decision.by,
            "at": datetime.fromtimestamp(decision.at if decision else run.now(), UTC),
            "form": decision and run.values.get(decision.form),
        }
        return await complete_with(run, node, output, route="approved" if approved else "rejected")
