"""Undoing what followed from a step, when a person replaces its output."""

from collections.abc import Iterator
from dataclasses import fields

from falaj.machine import scopes
from falaj.machine.saves import note_saves_again
from falaj.machine.state import Node, RunState, Scope

_KEPT = ("step", "scope", "path", "attempts")


def followers(node: Node) -> Iterator[Node]:
    """The steps that descend from it, or from a block around it."""
    for outer in node.lineage():
        body = outer.scope.body
        yield from (n for n in outer.scope.nodes if body.is_ancestor(outer.step, n.step))
        block = outer.scope.owner.block if outer.scope.owner else None
        for later in block.items[outer.scope.index + 1 :] if block and block.is_loop else ():
            yield from later.nodes


def rewind(state: RunState, node: Node) -> None:
    """No attempt is under way: the run is paused, or has just been reopened."""
    for follower in followers(node):
        if follower.status != "pending" or follower.block:
            _clear(state, follower)
    _clear(state, node)
    for outer in reversed(node.lineage()):
        _reopen(state, outer.scope)
    note_saves_again(state)


def _clear(state: RunState, node: Node) -> None:
    _drop_items(state, node.block.items if node.block else [])
    _forget(state, node)
    fresh, child = Node(node.step, node.scope, node.path, 0), node.more.child
    for field in fields(Node):
        if field.name not in _KEPT:
            setattr(node, field.name, getattr(fresh, field.name))
    if child:  # The next child is a rerun of it, and so repeats nothing unasked.
        node.more.child = child


def _drop_items(state: RunState, items: list[Scope]) -> None:
    for item in items:
        for inner in item.walk():
            inner.scope.is_open = False
            state.nodes.pop(inner.path)
            _forget(state, inner)


def _forget(state: RunState, node: Node) -> None:
    state.holds.pop(node, None)
    state.waiting.pop(node, None)


def _reopen(state: RunState, scope: Scope) -> None:
    scope.output = None
    if scope.is_open:
        scopes.enter_again(state, scope)
        return
    owner = scope.owner
    assert owner is not None and owner.block is not None
    owner.block.is_over = False
    owner.block.winners.pop(scope.index, None)
    if owner.block.is_loop:  # The rounds after it followed from it.
        _drop_items(state, owner.block.items[scope.index + 1 :])
        del owner.block.items[scope.index + 1 :]
        owner.block.count = scope.index + 1
        owner.block.under_way.clear()
        owner.block.again.clear()
    scopes.reset(scope)
    if scope not in owner.block.again:
        owner.block.again.appendleft(scope)
    if owner.status == "running":
        scopes.fill(state, owner)
    elif owner.status != "waiting":
        if owner.status == "failed":
            scopes.reset_items(owner)
        owner.status, owner.saved, owner.handled, owner.error = "pending", (), False, None
