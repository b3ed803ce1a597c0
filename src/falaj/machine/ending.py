"""What a halted run still does before it ends: compensations, then its last word."""

from collections.abc import Mapping

from falaj.machine import entries as e
from falaj.machine.scopes import new_scope
from falaj.machine.sources import NULL, error_source
from falaj.machine.state import Node, RunState

_ENDINGS = {"cancelled": "on_cancel", "failed": "on_failure"}


def needs_undoing(node: Node) -> bool:
    """A person's word that a `once` step happened counts."""
    result = node.result
    if result is None or result.instead == "dry_run":
        return False
    return result.instead is None or node.step.effect == "once"


def was_undone(node: Node) -> bool:
    """By its own compensation, or that of a block around it."""
    return any(outer.extras and outer.extras.is_undone for outer in node.lineage())


def may_still_stand(node: Node) -> bool:
    """Its compensation was tried, and failed."""
    return any(outer.extras and outer.extras.undoing_failed for outer in node.lineage())


def is_undoing(state: RunState) -> bool:
    outcome = state.outcome
    return outcome == "cancelled" or (outcome == "failed" and state.graph.compensate_on_failure)


def has_steps_to_undo(state: RunState) -> bool:
    return bool(state.to_undo) and is_undoing(state)


def spare(state: RunState, reasons: Mapping[str, str]) -> None:
    for node in state.spared:
        node.reason = None
    state.spared = {state.nodes[path] for path in reasons if path in state.nodes}
    for node in state.spared:
        node.reason = f"not undone: {reasons[node.path]}"


def next_cleanup(state: RunState, now: float) -> e.CleaningUp | None:
    if is_undoing(state):
        for node in reversed(state.to_undo):
            if (
                node.status == "completed"
                and state.nodes.get(node.path) is node
                and not (node.more.is_undone or node in state.spared)
            ):
                return e.CleaningUp(now, node.path)
    ending = _ENDINGS.get(state.outcome or "")
    if ending in state.graph.endings and ending not in state.nodes:
        return e.CleaningUp(now, None, ending)
    return None


def begin_cleanup(state: RunState, entry: e.CleaningUp) -> None:
    if entry.undoes is None:
        error = state.root.failure
        scope = new_scope(
            state, state.graph.endings[entry.ending or ""], error_source(error) if error else NULL
        )
    else:
        node = state.nodes[entry.undoes]
        assert node.step.compensation is not None
        node.more.is_undone = True
        while state.to_undo.pop() is not node:
            pass
        scope = new_scope(state, node.step.compensation, node.output, path=node.path)
        scope.undoes = node
    scope.beside = state.root
    state.asides.append(scope)


def has_compensated(state: RunState) -> bool:
    return any(scope.undoes for scope in state.asides)
