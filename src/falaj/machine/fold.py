"""How each entry changes a run. Live runs and recovered ones go through the same function."""

from collections.abc import Callable, Iterable
from typing import Any

from falaj.definition.graph import ERROR, Graph
from falaj.machine import ending, scopes, wait_entries
from falaj.machine import entries as e
from falaj.machine.edges import data_of
from falaj.machine.rewinding import rewind
from falaj.machine.saves import note_saves
from falaj.machine.sources import NULL, Gathered, Listed, Source, error_source
from falaj.machine.state import Block, Node, RunState, Scope


def replay(id: str, graph: Graph, entries: Iterable[e.Entry]) -> RunState:
    state = RunState(id, graph)
    for entry in entries:
        apply(state, entry)
    return state


def record(state: RunState, entry: e.Entry) -> None:
    """Apply a new entry, and keep it for the journal."""
    apply(state, entry)
    state.unsaved.append(entry)


def apply(state: RunState, entry: e.Entry) -> None:
    kind = type(entry)
    _APPLY[kind](state, entry)
    value = e.stored_value(entry) if kind in e.VALUE_FIELDS else None
    if value and (value.blob or value.attached or value.guard):
        state.blobs.update(value.blobs)
        state.guards.add(value.guard)


def _stop_waiting(state: RunState, node: Node) -> None:
    node.wait = node.retry_at = None
    state.waiting.pop(node, None)


def _begun(state: RunState, entry: e.Begun) -> None:
    state.clock_started_at = entry.at
    state.options = entry.options or state.options
    state.repeat.update(state.options.repeat)
    state.root = scopes.new_scope(state, state.graph.body, entry.inputs)


def _triggered(state: RunState, entry: e.Triggered) -> None:
    state.triggered = entry


def _started(state: RunState, entry: e.Started) -> None:
    node = state.nodes[entry.step]
    if node.status == "pending":
        node.scope.active += 1
    else:
        _stop_waiting(state, node)
        scopes.reset_items(node)
    node.status, node.attempt_started_at = "running", entry.at
    state.transitions += node.block is None and not node.scope.is_aside
    node.attempts += 1
    state.has_started = True
    node.because = entry.because or node.because
    if node.started_at is None:
        node.started_at = entry.at
    for source in _failed_parents(node):
        source.handled = True
    if node.block:
        state.agenda.append(node)
        scopes.fill(state, node)


def _failed_parents(node: Node) -> list[Node]:
    nodes = node.scope.nodes
    return [
        source
        for edge in node.step.edges
        if edge.outcome == ERROR and (source := nodes[edge.source.position]).status == "failed"
    ]


def _opened(state: RunState, entry: e.Opened) -> None:
    node = state.nodes[entry.step]
    node.block = Block(entry, entry.count)
    state.items += 0 if node.block.is_loop else entry.count
    state.agenda.append(node)
    scopes.fill(state, node)


def _completed(state: RunState, entry: e.Completed) -> None:
    node = state.nodes[entry.step]
    if node.status == "pending":
        for source in _failed_parents(node):
            source.handled = True
    else:
        node.scope.active -= 1
    if node.wait:
        _stop_waiting(state, node)
    node.status, node.ended_at, node.error = "completed", entry.at, None
    node.output = entry.output or derived_output(node)
    node.route, node.saved = entry.route, entry.saved
    node.result, node.configured = entry, state.configured
    if entry.trace and (entry.trace.delivered or entry.trace.cursors):
        state.has_deliveries = True
    if node.step.compensation and ending.needs_undoing(node):
        state.to_undo.append(node)
    scopes.settle(state, node)
    if node.saved or node.block:
        scopes.fail_on_conflict(state, note_saves(state, node))
    scopes.review(state, node.scope)


def derived_output(node: Node) -> Source:
    """A router passes its `data` on, and a block lists its items' outputs."""
    block = node.block
    if block is None:
        return data_of(node)
    if block.is_loop:
        return block.items[-1].output or NULL
    if block.opened.collect_errors:
        return Listed(
            [_outcome(item) for item in block.items if item.failure or block.counts(item)]
        )
    return Listed([item.output or NULL for item in block.items if block.counts(item)])


def _outcome(item: Scope) -> Source:
    error = error_source(item.failure) if item.failure else NULL
    return Gathered({"output": item.output or NULL, "error": error})


def _failed(state: RunState, entry: e.Failed) -> None:
    node = state.nodes[entry.step]
    step, scope = node.step, node.scope
    node.error, node.configured = entry.error, state.configured
    node.failures += 1
    if node.wait and node.extras and len(node.extras.signals) >= node.wait.needed:
        node.extras.signals.clear()  # They were refused, so another attempt waits for new ones.
    _stop_waiting(state, node)
    if entry.retry_at is not None:
        node.status, node.retry_at = "waiting", entry.retry_at
        state.waiting[node] = None
        state.agenda.append(node)
        return
    node.status, node.ended_at, node.unknown = "failed", entry.at, entry.unknown
    scope.active -= 1
    if scope.undoes:
        scope.undoes.more.undoing_failed = True
    if entry.unknown and not scope.is_aside:
        # No handler may carry on as if the effect had not happened.
        scopes.stop(state, "failed", entry.error, overrules=state.outcome == "completed")
    elif step.continues_on_error or step.error_edges:
        node.handled, node.handlers_left = step.continues_on_error, step.error_edges
        scopes.settle(state, node)
    else:
        scopes.fail(state, scope, entry.error)
    scopes.review(state, scope)


def _skipped(state: RunState, entry: e.Skipped) -> None:
    node = state.nodes[entry.step]
    node.status, node.reason, node.ended_at = "skipped", entry.reason, entry.at
    scopes.settle(state, node)
    for source in _failed_parents(node):
        source.handlers_left -= 1
        if not (source.handlers_left or source.handled) and source.error:
            scopes.fail(state, node.scope, source.error)
    scopes.review(state, node.scope)


def _cancelled(state: RunState, entry: e.Cancelled) -> None:
    node = state.nodes[entry.step]
    if node.wait and node.wait.kind == "sleep":
        node.more.slept_since = node.more.slept_since or node.wait.at
    _stop_waiting(state, node)
    node.status, node.ended_at = "cancelled", entry.at
    if entry.error:
        node.error, node.unknown = entry.error, True
    node.scope.active -= 1
    scopes.review(state, node.scope)


def _interrupted(state: RunState, entry: e.Interrupted) -> None:
    node = state.nodes[entry.step]
    node.status = "pending"
    node.attempts -= 1
    state.transitions -= not node.scope.is_aside
    node.crashes += entry.crashed
    node.scope.active -= 1
    state.agenda.append(node)
    scopes.review(state, node.scope)


def _expired(state: RunState, entry: e.Expired) -> None:
    scopes.fail_block(state, state.nodes[entry.step], entry.error)


def _rendered(state: RunState, entry: e.Rendered) -> None:
    scope = state.scopes[entry.scope]
    if entry.error:
        scopes.fail(state, scope, entry.error)
    else:
        scope.output = entry.output
        scopes.review(state, scope)


def _ended(state: RunState, entry: e.Ended) -> None:
    state.ended, state.ended_at, state.root.is_open = entry.status, entry.at, False


def _retried(state: RunState, entry: e.Retried) -> None:
    state.ended = state.ended_at = state.outcome = state.root.output = None
    state.clock_started_at, state.has_recalled = entry.at, False
    ending.spare(state, {})
    while state.asides:
        del state.nodes[state.asides.pop().nodes[0].path]
    state.paused = state.is_stepping = False
    state.holds.clear()
    scopes.reset(state.root)
    scopes.enter_again(state, state.root)


def _paused(state: RunState, _: e.Paused) -> None:
    state.paused = state.outcome is None


def _held(state: RunState, entry: e.Held) -> None:
    if state.outcome is None:
        state.holds[state.nodes[entry.step]] = entry
        state.paused = True


def _resumed(state: RunState, entry: e.Resumed) -> None:
    if entry.only_pause and state.holds:
        return
    state.paused, state.is_stepping = False, entry.one_step
    state.repeat.update(entry.repeat)
    state.agenda.extend(state.held)
    state.agenda.extendleft(reversed(state.holds))
    for node in state.holds:
        node.passed = True
    state.held.clear()
    state.holds.clear()


def _given(state: RunState, entry: e.Given) -> None:
    state.given[entry.step] = entry
    node = state.nodes.get(entry.step)
    if node and (node.status != "pending" or node.block):
        rewind(state, node)


def _described(state: RunState, entry: e.Described) -> None:
    state.schemas[entry.hash] = entry.json


def _configured(state: RunState, entry: e.Configured) -> None:
    state.configured = entry


def _aborted(state: RunState, entry: e.Aborted) -> None:
    scopes.fail(state, state.root, entry.error)


def _looped(state: RunState, entry: e.Looped) -> None:
    node = state.nodes[entry.step]
    assert node.block is not None
    node.block.is_over = entry.is_over
    node.block.count += not entry.is_over
    scopes.fill(state, node)


def _stopping(state: RunState, entry: e.Stopping) -> None:
    if state.outcome is None and entry.status == "completed":
        state.root.output = entry.output or NULL
    if entry.status == "cancelled" and state.to_undo and not ending.is_undoing(state):
        state.has_recalled = False  # It was ending with nothing to undo, and so spared nothing.
    scopes.stop(state, entry.status, entry.error, overrules=entry.status == "cancelled")


def _recalled(state: RunState, entry: e.Recalled) -> None:
    state.has_recalled = True
    ending.spare(state, entry.spared)
    state.agenda.append(state.root)


def _imported(state: RunState, _: e.Imported) -> None:
    state.is_imported = True


_APPLY: dict[type, Callable[[RunState, Any], None]] = {
    e.Begun: _begun,
    e.Triggered: _triggered,
    e.Started: _started,
    e.Opened: _opened,
    e.Completed: _completed,
    e.Failed: _failed,
    e.Skipped: _skipped,
    e.Cancelled: _cancelled,
    e.Interrupted: _interrupted,
    e.Expired: _expired,
    e.Rendered: _rendered,
    e.Ended: _ended,
    e.Retried: _retried,
    e.Paused: _paused,
    e.Resumed: _resumed,
    e.Held: _held,
    e.Given: _given,
    e.Described: _described,
    e.Configured: _configured,
    e.Aborted: _aborted,
    e.Imported: _imported,
    e.Summarised: lambda state, entry: None,
    e.Looped: _looped,
    e.Stopping: _stopping,
    e.Recalled: _recalled,
    e.CleaningUp: ending.begin_cleanup,
    **wait_entries.APPLY,
}
