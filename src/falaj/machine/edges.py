"""What a step's edges say: whether it runs, and what it receives."""

from falaj.definition.graph import ERROR, Edge
from falaj.machine.sources import Source, error_source, one_or_mapping
from falaj.machine.state import Node


def is_live(edge: Edge, source: Node) -> bool:
    if edge.outcome is None:
        return source.status == "completed" or (
            source.status == "failed" and source.step.continues_on_error
        )
    if edge.outcome == ERROR:
        return source.status == "failed"
    return source.status == "completed" and source.route == edge.outcome


def why_skipped(node: Node) -> str | None:
    """Apply the skipping rule to a step whose edges have all settled."""
    step, nodes = node.step, node.scope.nodes
    live: list[Edge] = []
    dead: list[Edge] = []
    for edge in step.edges:
        (live if is_live(edge, nodes[edge.source.position]) else dead).append(edge)
    if not dead or (live and step.join == "any"):
        return None
    if live and step.join == "auto":
        groups = {edge.group for edge in live}
        has_error = any(edge.outcome == ERROR for edge in live)
        dead = [
            edge
            for edge in dead
            if not (has_error and edge.outcome == ERROR)
            and groups.isdisjoint(step.alternatives.get(edge.group, ()))
        ]
    return _why_dead(dead[0], nodes[dead[0].source.position]) if dead else None


def _why_dead(edge: Edge, source: Node) -> str:
    name = repr(edge.source.id)
    if source.status == "skipped":
        return f"{name} was skipped"
    if source.status == "failed":
        return f"{name} failed"
    if edge.outcome == ERROR:
        return f"{name} did not fail"
    taken = f"the route {source.route!r}" if source.route else "no route"
    return f"{name} took {taken}, not {edge.outcome!r}"


def carried(node: Node) -> dict[str, Source]:
    """What each live edge carries, by step id in `needs` order."""
    parts: dict[str, Source] = {}
    for edge in node.step.edges:
        source = node.scope.nodes[edge.source.position]
        if is_live(edge, source):
            if edge.outcome == ERROR and source.error:
                parts[edge.source.id] = error_source(source.error)
            else:
                parts.setdefault(edge.source.id, _passed_on(source))
    return parts


def data_of(node: Node) -> Source:
    return one_or_mapping(carried(node)) if node.step.edges else node.scope.data


def _passed_on(node: Node) -> Source:
    """An approval has an output of its own, and yet hands on its `data`."""
    while (
        node.status == "completed"
        and node.step.type
        and node.step.type.routes
        and len(node.step.edges) == 1
    ):
        edge = node.step.edges[0]
        if edge.outcome == ERROR:
            break
        node = node.scope.nodes[edge.source.position]
    is_approval = node.status == "completed" and node.step.type and node.step.type.routes
    return data_of(node) if is_approval else node.output
