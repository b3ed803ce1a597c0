"""Dependency order and cycles. Nothing here recurses."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from falaj.definition.graph import Step


def dependency_order(steps: Sequence[Step]) -> list[Step]:
    """Kahn's algorithm, with ties in document order. Steps on or behind a cycle are left out."""
    index = {step: at for at, step in enumerate(steps)}
    unmet = [len(step.edges) for step in steps]
    ready = [at for at, count in enumerate(unmet) if count == 0]
    ordered = []
    while ready:
        step = steps[heappop(ready)]
        ordered.append(step)
        for child in step.children:
            unmet[index[child]] -= 1
            if unmet[index[child]] == 0:
                heappush(ready, index[child])
    return ordered


def cycles(left_over: Sequence[Step]) -> Iterator[list[Step]]:
    """Depth-first search for cycles that share no step, each in the direction that data flows."""
    unvisited = set(left_over)
    for start in left_over:
        if start not in unvisited:
            continue
        unvisited.remove(start)
        path, on_path, branches = [start], {start: 0}, [iter(start.children)]
        while path:
            child = next(branches[-1], None)
            if child is None:
                on_path.pop(path.pop(), None)
                branches.pop()
            elif child in on_path:
                yield path[on_path[child] :]
                on_path.clear()
            elif child in unvisited:
                unvisited.remove(child)
                on_path[child] = len(path)
                path.append(child)
                branches.append(iter(child.children))
