"""From what has changed to new entries and things for the worker to do."""

from enum import Enum, auto

from falaj.machine import entries as e
from falaj.machine.edges import why_skipped
from falaj.machine.failures import cut_short, failure
from falaj.machine.fold import record
from falaj.machine.state import Node, RunState, Scope


class Do(Enum):
    """The same may be asked more than once, and is then done once."""

    BEGIN = auto()
    """Look at the step's `if`, then record `Skipped`, or `Started` and make an attempt."""
    WAKE = auto()
    """At its `retry_at`, record `Started` and make an attempt."""
    WATCH = auto()
    """Record `Expired` if the block outlasts its timeout."""
    FINISH = auto()
    """Hold a block's results to its `schema` and `save`, and record how it ended."""
    RENDER = auto()
    """Render the scope's `output`, and record `Rendered`."""
    STOP = auto()
    """Give up whatever is being done for it, and record how an attempt under way ended."""


Action = tuple[Do, Node | Scope]


def advance(state: RunState, now: float) -> list[Action]:
    actions: list[Action] = []
    while state.agenda:
        subject = state.agenda.popleft()
        if type(subject) is Node:
            wanted = _for_node(state, subject, now)
        else:
            assert isinstance(subject, Scope)
            wanted = _for_scope(state, subject, now)
        if wanted is None:
            continue
        if state.paused and wanted in (Do.BEGIN, Do.WAKE):
            state.held.append(subject)
        else:
            actions.append((wanted, subject))
    return actions


def recover(state: RunState, now: float) -> None:
    """Account for the attempts that a run's last worker took with it."""
    for node in [node for node in state.nodes.values() if node.is_executing]:
        record(state, cut_short(state, node, now, crashed=True, was_called=True))


def _for_node(state: RunState, node: Node, now: float) -> Do | None:
    scope = node.scope
    if node.status == "pending" and scope.halted:
        return Do.STOP
    if not scope.is_open:
        return None
    if node.status == "pending":
        if node.unmet:
            return None
        if node.step.edges and (reason := why_skipped(node)):
            record(state, e.Skipped(now, node.path, reason))
            return None
        return Do.BEGIN
    if node.status == "waiting":
        if not scope.halted:
            return Do.WAKE
        record(state, e.Cancelled(now, node.path))
        return Do.STOP
    if node.status != "running":
        return None
    if node.block is None:
        return Do.STOP if scope.halted else None
    return _for_block(state, node, now)


def _for_block(state: RunState, node: Node, now: float) -> Do | None:
    block, step = node.block, node.step
    assert block is not None
    if block.under_way:
        return Do.WATCH if step.timeout and not (block.failure or node.scope.halted) else None
    if block.failure:
        record(state, failure(state, node, block.failure, now, is_final=node.scope.halted))
    elif node.scope.halted:
        record(state, e.Cancelled(now, node.path))
    elif step.schema is not None or step.save:
        return Do.FINISH
    else:
        record(state, e.Completed(now, node.path))
    return Do.STOP


def _for_scope(state: RunState, scope: Scope, now: float) -> Do | None:
    if scope.is_open and not scope.active:
        if scope.halted or scope.output is not None:
            record(state, e.Ended(now, "failed" if scope.halted else "completed"))
        elif not scope.unsettled:
            return Do.RENDER
    return Do.STOP if scope.halted else None
