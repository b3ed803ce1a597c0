"""Which other steps a step may see."""

from collections.abc import Iterator

from falaj.machine.state import Node, Scope

Level = tuple[Scope, Node | None]
"""A scope and a place in it. With no node it is the scope's `output`, after all its steps."""


def levels(scope: Scope, node: Node | None) -> list[Level]:
    """The place itself, then each block around it."""
    found = [(scope, node)]
    while owner := found[-1][0].owner:
        found.append((owner.scope, owner))
    return found


def visible_positions(scope: Scope, node: Node | None) -> int:
    if node is None:
        return (1 << len(scope.nodes)) - 1
    return scope.body.ancestors[node.step.position]


def find_ancestor(place: list[Level], id: str) -> Node | None:
    for scope, node in place:
        step = scope.body.by_id.get(id)
        if step and (node is None or scope.body.is_ancestor(step, node.step)):
            return scope.nodes[step.position]
    return None


def ancestors(place: list[Level]) -> Iterator[Node]:
    """Outermost first, each scope in dependency order."""
    for scope, node in reversed(place):
        bits = bin(visible_positions(scope, node))[:1:-1]
        yield from (scope.nodes[at] for at, bit in enumerate(bits) if bit == "1")
