"""Who saved what, and in which order it is folded into the state."""

from collections.abc import Iterable, Iterator

from falaj.contract.results import StepError
from falaj.definition.compiler import parallel_writers
from falaj.machine.state import Node, RunState, Scope


def note_saves(state: RunState, node: Node) -> StepError | None:
    """Take in a completed node. Returns the conflict, if it makes one certain."""
    if node.saved:
        for outer in node.lineage():
            outer.scope.savers |= 1 << outer.step.position
    if _may_be_discarded(node.scope):
        return None
    if node.block and _may_fail_quietly(node):
        return _conflict(state, savers(node.scope, 1 << node.step.position))
    return _conflict(state, (node,)) if node.saved else None


def note_item(state: RunState, item: Scope) -> StepError | None:
    """Take in a completed item of a block that collects errors."""
    assert item.owner is not None
    if _may_fail_quietly(item.owner) or _may_be_discarded(item.owner.scope):
        return None
    return _conflict(state, savers(item, item.savers))


def note_saves_again(state: RunState) -> None:
    """After a rewind. What remains was free of conflicts before, and so still is."""
    state.writers.clear()
    _conflict(
        state, (n for n in savers(state.root, state.root.savers) if not _may_be_discarded(n.scope))
    )


def _may_fail_quietly(node: Node) -> bool:
    return node.step.continues_on_error or node.step.error_edges > 0


def _may_be_discarded(scope: Scope) -> bool:
    """Whether the run can complete without what is saved in it. See `savers`."""
    while owner := scope.owner:
        if _may_fail_quietly(owner) or (owner.block and owner.block.outlives_items):
            return True
        scope = owner.scope
    return False


def _conflict(state: RunState, writers: Iterable[Node]) -> StepError | None:
    """Two parallel steps may not write a key that has no reducer."""
    for node in writers:
        for key in node.saved:
            if key in state.graph.reducers:
                continue
            # Earlier writers all lead to the last one, so it is the only one to compare with.
            last, state.writers[key] = state.writers.get(key), node
            if last is not None and _are_parallel(last.lineage(), node.lineage()):
                one, other = sorted((last, node), key=_fold_order)
                message = parallel_writers(one.path, other.path, key)
                return StepError(other.path, "StateConflict", message)
    return None


def _fold_order(node: Node) -> list[tuple[int, int]]:
    return [(outer.scope.index, outer.step.position) for outer in node.lineage()]


def _are_parallel(one: list[Node], other: list[Node]) -> bool:
    for a, b in zip(one, other, strict=False):
        if a is not b:
            body = a.scope.body
            is_ordered = body.is_ancestor(a.step, b.step) or body.is_ancestor(b.step, a.step)
            if a.scope is not b.scope:
                return not (a.scope.owner and a.scope.owner.block and a.scope.owner.block.is_loop)
            return not is_ordered
    return False


def savers(scope: Scope, positions: int) -> Iterator[Node]:
    """The nodes at or under these positions that saved something, in the order of the fold."""
    while positions:
        lowest = positions & -positions
        positions ^= lowest
        node = scope.nodes[lowest.bit_length() - 1]
        # How far a failed block or item got depends on timing, so what follows sees none of it.
        if node.block and not (node.status == "failed" and node.handled):
            for item in node.block.items:
                if node.block.counts(item):
                    yield from savers(item, item.savers)
        if node.saved:
            yield node
