"""How people name steps: `fetch`, `each.fetch` for every item, or `each[3].fetch` for one."""

import re

from falaj.contract.errors import NotFoundError, suggest
from falaj.definition.graph import Body, Graph, Step

_INDEX = re.compile(r"\[\d+\]")


def without_indexes(path: str) -> str:
    return _INDEX.sub("", path)


def steps_along(graph: Graph, path: str) -> list[Step]:
    """The blocks that a path passes through and then its step, or nothing if it leads nowhere."""
    body: Body | None = graph.body
    found = []
    for id in without_indexes(path).split("."):
        step = body.by_id.get(id) if body else None
        if step is None:
            return []
        found.append(step)
        body = step.body
    return found


def resolve(graph: Graph, written: str, one_item: bool = False) -> str:
    """The full form of a step's name. With `one_item`, a nested step needs its indexes."""
    path = written
    if not steps_along(graph, path):
        nested = [step.name for step in graph.body.walk() if step.id == written != "compensate"]
        if len(nested) != 1:
            names = nested or [step.name for step in graph.body.walk()]
            advice = suggest(without_indexes(written), names)
            raise NotFoundError(f"The pipeline {graph.name!r} has no step {written!r}. {advice}")
        path = nested[0]
    *blocks, last = path.split(".")
    indexed = [bool(re.fullmatch(r"[^\[]+\[(0|[1-9]\d*)\]", part)) for part in blocks]
    if "[" in last or (not all(indexed) and (one_item or "[" in path)):
        example = "[0].".join(without_indexes(path).split("."))
        raise NotFoundError(f"{written!r} does not name one step. Write it like {example!r}.")
    return path
