"""From what has changed to new entries and things for the worker to do."""

from enum import Enum, auto

from falaj.machine import entries as e
from falaj.machine.edges import why_skipped
from falaj.machine.ending import has_steps_to_undo, next_cleanup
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
    AWAIT = auto()
    """See whether what the step waits for has come, and keep its time."""
    JUDGE = auto()
    """Ask a loop's `until`, and record `Looped` or a failure."""
    RECALL = auto()
    """Cancel the step's child and record `Cancelled`, or all the run's and record `Recalled`.

    That also says which steps are left to the reruns that share them.
    """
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
            if subject.halted:
                actions.append((Do.STOP, subject))
            wanted = _for_scope(state, subject, now)
        if wanted is None:
            continue
        if state.paused and wanted in (Do.BEGIN, Do.WAKE):
            state.held.append(subject)
        else:
            actions.append((wanted, subject))
    return actions


def recover(state: RunState, now: float) -> bool:
    """Account for the attempts that a run's last worker took with it. Returns whether any were."""
    lost = [node for node in state.nodes.values() if node.is_executing]
    for node in lost:
        record(state, cut_short(state, node, now, crashed=True, was_called=True))
    return bool(lost)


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
        if node.step.started_by and state.options.trigger not in node.step.started_by:
            record(state, e.Skipped(now, node.path, "it is another trigger's first step"))
            return None
        return Do.BEGIN
    if node.status == "waiting":
        if not scope.halted:
            return Do.AWAIT if node.wait else Do.WAKE
        if node.wait and node.more.child:
            return Do.RECALL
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
    if block.failure and not block.is_over:
        record(state, failure(state, node, block.failure, now, is_final=node.scope.halted))
    elif node.scope.halted:
        record(state, e.Cancelled(now, node.path))
    elif block.is_loop and not block.is_over:
        return Do.JUDGE
    elif step.schema is not None or step.save:
        return Do.FINISH
    else:
        record(state, e.Completed(now, node.path))
    return Do.STOP


def _for_scope(state: RunState, scope: Scope, now: float) -> Do | None:
    if not scope.is_open or scope.active or scope.is_aside:
        return None
    if scope.halted:
        return _for_halted_run(state, now) if scope is state.root else None
    if scope.output is not None:
        record(state, e.Ended(now, "completed"))
        return None
    return None if scope.unsettled else Do.RENDER


def _for_halted_run(state: RunState, now: float) -> Do | None:
    """Children end first, so that their compensations come before those of earlier steps here."""
    has_children = state.graph.starts_runs and state.has_started
    if (has_children or has_steps_to_undo(state)) and not state.has_recalled:
        return Do.RECALL
    if not (state.asides and state.asides[-1].is_open):
        assert state.outcome is not None
        record(state, next_cleanup(state, now) or e.Ended(now, state.outcome))
    return None


def next_alarm(state: RunState) -> float | None:
    """When a paused run must be looked at again, for a timeout or its deadline."""
    times = [state.deadline, *(node.wait.until for node in state.waiting if node.wait)]
    times += [
        node.attempt_started_at + node.step.timeout
        for node in state.nodes.values()
        if node.block and node.step.timeout and node.status == "running"
    ]
    return min((time for time in times if time is not None), default=None)
