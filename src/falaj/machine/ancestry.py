"""Which other steps a step may see."""

from collections.abc import Iterable, Iterator
from itertools import chain

from falaj.definition.templates import Reference
from falaj.machine.edges import data_of
from falaj.machine.saves import savers
from falaj.machine.scopes import implied_output
from falaj.machine.sources import NULL, Source
from falaj.machine.state import Node, Scope

Level = tuple[Scope, Node | None]
"""A scope and a place in it. With no node it is the scope's `output`, after all its steps."""


def levels(scope: Scope, node: Node | None) -> list[Level]:
    """The place itself, then each block around it."""
    if scope.undoes:
        scope, node = scope.undoes.scope, scope.undoes
    elif scope.beside:
        scope, node = scope.beside, None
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


def sources_seen(
    scope: Scope, node: Node | None, references: Iterable[Reference]
) -> Iterator[Source]:
    """Where the values come from that these references would read."""
    place = levels(scope, node)
    for name, key in references:
        if name in ("data", "parents"):
            yield data_of(node) if node else implied_output(scope)
        elif name == "item":
            yield from (item.data for item in filter(None, [nearest_item(place)]))
        elif name == "inputs":
            yield place[-1][0].data
        elif name == "output":
            yield scope.output or NULL
        elif name == "steps":
            found = ancestors(place) if key is None else filter(None, [find_ancestor(place, key)])
            yield from (ancestor.output for ancestor in (*found, scope.undoes) if ancestor)
        elif name == "state":
            for outer, before in place:
                writers = savers(outer, outer.savers & visible_positions(outer, before))
                if (block := outer.owner and outer.owner.block) and block.is_loop:
                    earlier = (
                        w for done in block.items[: outer.index] for w in savers(done, done.savers)
                    )
                    writers = chain(earlier, writers)
                yield from (w.output for w in writers if key is None or key in w.saved)


def nearest_item(place: list[Level]) -> Scope | None:
    """A loop has no items, so inside one `item` is that of the block around it."""
    return next(
        (
            scope
            for scope, _ in place
            if scope.owner and scope.owner.block and not scope.owner.block.is_loop
        ),
        None,
    )
