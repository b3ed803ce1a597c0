"""What happens when a step's turn comes: it is skipped, held, given its output, or started."""

from __future__ import annotations

from typing import TYPE_CHECKING

from falaj.execution.faults import describe_fault
from falaj.machine import entries as e
from falaj.machine.decide import Action, Do
from falaj.machine.naming import stops_before
from falaj.machine.state import Node, RunState
from falaj.worker.attempt import Attempt, starts_with_its_slot
from falaj.worker.job import RunFailure
from falaj.worker.side_jobs import Restore

if TYPE_CHECKING:
    from falaj.worker.carried import Carried


def first_starts(state: RunState, now: float) -> list[e.Entry]:
    """To store with a new run, which spares it a commit. There are none if any is in question."""
    graph, options, ancestry = state.graph, state.options, state.options.ancestry
    has_limits = graph.limits or graph.deadline or (ancestry and ancestry.allowances)
    has_past = options.rerun_of or options.lost
    if has_limits or has_past or options.dry_run or state.uses_environment:
        return []
    firsts = [node for node in state.root.nodes if not node.unmet]
    for node in firsts:
        step = node.step
        is_held_back = starts_with_its_slot(step) or stops_before(state, node)
        if is_held_back or step.condition or step.started_by:
            return []
    return [e.Started(now, node.path) for node in firsts]


class Beginnings:
    __slots__ = ("_may_step", "_run")

    def __init__(self, run: Carried) -> None:
        self._run, self._may_step = run, True

    def in_order(self, actions: list[Action]) -> list[Action]:
        """`--step` takes the step that the run stopped at, once any given outputs are in."""
        state = self._run.state
        nodes = [node for wanted, node in actions if wanted is Do.BEGIN and isinstance(node, Node)]
        if given := [node for node in nodes if node.path in state.given and not state.paused]:
            state.agenda.extend(node for node in nodes if node not in given)
            return [(wanted, s) for wanted, s in actions if wanted is not Do.BEGIN or s in given]
        return sorted(actions, key=lambda action: not getattr(action[1], "passed", True))

    def _must_wait(self, node: Node) -> bool:
        run = self._run
        if run.state.paused:
            run.state.held.append(node)
        elif run.restorer.has_losses and node not in run.restorer.served:
            run.launch(Restore(run, node))
        else:
            return False
        return True

    def begin(self, node: Node) -> None:
        if node.status != "pending" or node.scope.halted or self._must_wait(node):
            return
        run, state, step = self._run, self._run.state, node.step
        try:
            is_wanted = step.condition is None or step.condition(run.view(node.scope, node))
        except Exception as raised:
            how = run.keeping.record_of(node.scope, node, step.condition_references)
            error = run.keeping.shown_error(describe_fault(node.path, raised).error, how)
            run.record(e.Started(run.now(), node.path))
            run.record(e.Failed(run.now(), node.path, error))
            return
        if not is_wanted:
            run.record(e.Skipped(run.now(), node.path, "its 'if' was false"))
        elif given := state.given.get(node.path):
            run.record(
                e.Completed(run.now(), node.path, given.output, given.saved, instead="replaced")
            )
        elif not state.outcome and (
            stops_before(state, node) or (state.is_stepping and not self._may_step)
        ):
            run.record(e.Held(run.now(), node.path))
        else:
            self._may_step = False
            self._start(node)

    def wake(self, node: Node) -> None:
        """After a retry's delay."""
        if node.status == "waiting" and not node.scope.halted and not self._must_wait(node):
            self._start(node)

    def _start(self, node: Node) -> None:
        run = self._run
        if not Attempt.starts_late(run, node):
            try:
                run.budget.require_start(node)
            except RunFailure as over:
                run.record(e.Aborted(run.now(), over.error))
                return
            run.record(e.Started(run.now(), node.path))
        if node.block is None:
            run.launch(Attempt(run, node))
