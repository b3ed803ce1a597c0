"""What the reruns around a run have done with the results that they share with it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from falaj.contract.errors import NotFoundError
from falaj.machine.ending import has_steps_to_undo, is_undoing, was_undone
from falaj.machine.entries import Reused
from falaj.machine.state import Node, RunState
from falaj.storage.database import until_available
from falaj.storage.rows import RunRow
from falaj.worker.loading import Loaded, Loader

DECIDING_PATIENCE = 30.0

_Work = tuple[str, float, str]
"""The run that first gave a result, when, and at which step."""


def _work_in(node: Node, run_id: str) -> Iterator[_Work]:
    step, result = node.step, node.result
    if result and step.type and step.type.starts_runs:
        # Its child is a rerun of the other's, so they share something, and all if they end alike.
        yield "", 0, node.path
        yield "", 1, repr((node.path, result.output and result.output.inline))
    elif result and step.kind in ("task", "wait"):
        origin = result.reused or Reused(run_id, result.at)
        yield origin.run, origin.computed_at, step.name
    for item in node.block.items if node.block else ():
        for inner in item.nodes:
            yield from _work_in(inner, run_id)


class _Relative:
    def __init__(self, loaded: Loaded) -> None:
        self.loaded, self.row, self.state = loaded, loaded.row, loaded.state

    @cached_property
    def _nodes(self) -> dict[_Work, Node]:
        leaves = (node for node in self.state.nodes.values() if node.block is None)
        return {work: node for node in leaves for work in _work_in(node, self.row.id)}

    @cached_property
    def _to_undo(self) -> set[Node]:
        return set(self.state.to_undo) - self.state.spared

    @property
    def is_deciding(self) -> bool:
        state = self.state
        is_due = has_steps_to_undo(state) and not (state.has_recalled or state.ended)
        return is_due and self.row.worker is not None

    def sharing(self, node: Node, run_id: str) -> list[Node]:
        return [self._nodes[work] for work in _work_in(node, run_id) if work in self._nodes]

    def undoes(self, own: Node) -> bool:
        """Whether it has undone one of its own steps, or is about to."""
        is_at_it = is_undoing(self.state) and not self.state.ended
        return was_undone(own) or (is_at_it and not self._to_undo.isdisjoint(own.lineage()))


class Kin:
    """The first run of a line of reruns, and all that come from it, but for this one."""

    def __init__(self, row: RunRow, loader: Loader) -> None:
        self._row, self._loader = row, loader
        self._known: dict[int, _Relative] = {}
        self._loading = asyncio.Lock()

    async def _relatives(self) -> list[_Relative]:
        """As they are now, since one may be cancelled while this run is at work."""
        async with self._loading:
            family = await until_available(partial(self._loader.family, self._row.number))
            for number, sequence in family.items():
                known = self._known.get(number)
                if number != self._row.number and not (known and known.row.sequence == sequence):
                    with suppress(NotFoundError):  # It has just been pruned.
                        loaded = await until_available(partial(self._loader.load_number, number))
                        self._known[number] = _Relative(loaded)
        return [other for other in self._known.values() if not other.state.options.dry_run]

    async def runs(self) -> list[Loaded]:
        return [other.loaded for other in await self._relatives()]

    async def undoer_of(self, nodes: list[Node], run_id: str) -> tuple[Node, str] | None:
        """The first of a run's steps that another has undone or is undoing, as that run has it."""
        for other in await self._relatives():
            for node in nodes:
                if undone := next(filter(other.undoes, other.sharing(node, run_id)), None):
                    return undone, other.row.id
        return None

    async def to_spare(self, state: RunState) -> dict[str, str]:
        """Why each step is not this run's to undo. Of those that share one, the last out does."""
        relatives, spared = await self._once_later_ones_have_decided(), {}
        here = {other.row.id for other in relatives if not other.state.is_imported}
        for node in state.to_undo:
            origin = node.result.reused if node.result else None
            reasons = (self._claim(other, node, state.id) for other in relatives)
            if origin and (state.options.dry_run or origin.run not in here):
                spared[node.path] = f"it belongs to run {origin.run}"
            elif reason := next(filter(None, reasons), None):
                spared[node.path] = reason
        return spared

    async def _once_later_ones_have_decided(self) -> list[_Relative]:
        """One that is deciding may have seen this run just before it stopped, and so spare all."""
        give_up_at = time.monotonic() + DECIDING_PATIENCE
        while True:
            relatives = await self._relatives()
            later = (other for other in relatives if other.row.number > self._row.number)
            if not any(other.is_deciding for other in later) or time.monotonic() > give_up_at:
                return relatives
            await asyncio.sleep(0.02)

    def _claim(self, other: _Relative, node: Node, run_id: str) -> str | None:
        shared = other.sharing(node, run_id)
        # If neither has yet decided, the later run undoes it.
        is_first = other.state.has_recalled or other.row.number > self._row.number
        if shared and other.state.outcome in (None, "completed"):
            claim = f"run {other.row.id} relies on"
        elif any(was_undone(own) or (is_first and other.undoes(own)) for own in shared):
            claim = f"run {other.row.id} undoes"
        else:
            return None
        is_whole = len(shared) == len(list(_work_in(node, run_id)))
        return f"{claim} it" if is_whole else f"{claim} part of it, so undo the rest by hand"
