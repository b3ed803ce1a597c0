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
    for item in node.block.items if node.block else ():
        for inner in item.walk():
            inner.scope.is_open = False
            state.nodes.pop(inner.path)
            state.holds.pop(inner, None)
    state.holds.pop(node, None)
    fresh = Node(node.step, node.scope, node.path, 0)
    for field in fields(Node):
        if field.name not in _KEPT:
            setattr(node, field.name, getattr(fresh, field.name))


def _reopen(state: RunState, scope: Scope) -> None:
    scope.output = None
    if scope.is_open:
        scopes.enter_again(state, scope)
        return
    owner = scope.owner
    assert owner is not None and owner.block is not None
    scopes.reset(scope)
    if scope not in owner.block.again:
        owner.block.again.appendleft(scope)
    if owner.status == "running":
        scopes.fill(state, owner)
    elif owner.status != "waiting":
        if owner.status == "failed":
            scopes.reset_items(owner)
        owner.status, owner.saved, owner.handled, owner.error = "pending", (), False, None
