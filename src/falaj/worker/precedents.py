"""The earlier runs behind a rerun, and what a step of the new run was in them."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import partial

from falaj.machine.sources import Item
from falaj.machine.state import Block, Node, RunState, Scope
from falaj.storage.database import until_available
from falaj.storage.rows import RunRow
from falaj.values.fingerprint import Fingerprints
from falaj.worker.kin import Kin
from falaj.worker.loading import Loaded, Loader
from falaj.worker.run_values import RunValues


@dataclass(eq=False)
class Past:
    loaded: Loaded
    values: RunValues


class Precedents:
    """Each is read when a step first finds nothing in the ones before it."""

    def __init__(
        self,
        values: RunValues,
        row: RunRow,
        loader: Loader,
        values_of: Callable[[RunState], RunValues],
        fingerprints: Fingerprints,
    ) -> None:
        self._values, self._loader, self._values_of = values, loader, values_of
        self._fingerprints = fingerprints
        self._next = row.rerun_of
        self._relatives: list[Past] | None = None
        self._chain: list[Past] = []
        self._loading, self._matching = asyncio.Lock(), threading.Lock()
        self._claimed: dict[Node, Node] = {}
        self._visited: set[tuple[Past, Node | None]] = set()
        self._matches: dict[tuple[Block, Block], dict[int, int]] = {}

    async def chain(self) -> AsyncIterator[Past]:
        """The run that is being rerun, then the one that it was a rerun of, and so on."""
        at = 0
        while at < len(self._chain) or await self._extend_to(at):
            yield self._chain[at]
            at += 1

    async def relatives(self, kin: Kin) -> list[Past]:
        """The other reruns of this run and of those behind it, which may have gone further."""
        line = {past.loaded.row.number async for past in self.chain()}
        async with self._loading:
            if self._relatives is None:
                others = (run for run in await kin.runs() if run.row.number not in line)
                self._relatives = [Past(run, self._values_of(run.state)) for run in others]
        return self._relatives

    async def _extend_to(self, at: int) -> bool:
        async with self._loading:
            while at >= len(self._chain) and self._next is not None:
                loaded = await until_available(partial(self._loader.load_number, self._next))
                self._next = loaded.row.rerun_of
                self._chain.append(Past(loaded, self._values_of(loaded.state)))
        return at < len(self._chain)

    def has_matched(self, past: Past, node: Node) -> bool:
        """Whether `counterpart` would answer without reading any items."""
        owner = node.scope.owner
        return owner is None or (past, owner) in self._visited

    def counterpart(self, past: Past, node: Node) -> Node | None:
        found = self._find(past, node)
        self._visited.add((past, node.scope.owner))
        step = node.step
        if step.effect == "once" or (step.type and step.type.starts_runs):
            whole = next((outer for outer in node.lineage()[:-1] if outer.step.is_expanded), None)
            if whole and not (found and _was_done(found)):
                found = self._displaced(past, node, whole) or found
            if whole and found:
                self._claimed[found] = node
        return found

    def _displaced(self, past: Past, node: Node, whole: Node) -> Node | None:
        """Inside an expanded step nobody chose the rounds, so the same work may fall in another."""
        before = self._find(past, whole)
        if before is None or before.block is None:
            return None
        for item in before.block.items:
            for old in item.walk():
                if old.step.name == node.step.name and _was_done(old):
                    # Claims are forgotten when a run is parked, but what it has done is not.
                    here = self._values.state.nodes.get(whole.path + old.path[len(before.path) :])
                    is_accounted_for = here is not None and here.status == "completed"
                    if self._claimed.get(old, node) is node and not is_accounted_for:
                        return old
        return None

    def _find(self, past: Past, node: Node) -> Node | None:
        scope: Scope = past.loaded.state.root
        lineage = node.lineage()
        for outer, inner in zip(lineage, [*lineage[1:], None], strict=True):
            step = scope.body.by_id.get(outer.step.id)
            old = scope.nodes[step.position] if step else None
            if old is None or inner is None:
                return old
            if old.block is None or outer.block is None:
                return None
            index: int | None = inner.scope.index
            if not (old.block.is_loop or outer.block.is_loop):
                index = self._matched(past, old.block, outer.block).get(inner.scope.index)
            if index is None or index >= len(old.block.items):
                return None
            scope = old.block.items[index]
        return None

    def _matched(self, past: Past, old: Block, new: Block) -> dict[int, int]:
        if old.opened.batch != new.opened.batch and old.items:
            # Any new item may hold some of what an old one did, so none passes for new.
            ratio, last = (new.opened.batch or 1) / (old.opened.batch or 1), len(old.items) - 1
            if (old, new) not in self._matches:
                self._matches[old, new] = {
                    at: min(int(at * ratio), last) for at in range(new.count)
                }
        if (old, new) in self._matches:
            return self._matches[old, new]
        with self._matching:
            if (old, new) not in self._matches:
                try:
                    before = self._prints(past.values, old)
                except OSError:  # Its items are gone, so only their places are left to go by.
                    before = [b""] * old.opened.count
                self._matches[old, new] = match_items(before, self._prints(self._values, new))
            return self._matches[old, new]

    def _prints(self, values: RunValues, block: Block) -> list[bytes]:
        opened = block.opened
        assert opened.items is not None
        items = (values.get(Item(opened.items, at, opened.batch)) for at in range(opened.count))
        return [self._fingerprints.of(item) for item in items]


def _was_done(node: Node) -> bool:
    return bool(node.attempts or node.result)


def match_items(old: list[bytes], new: list[bytes]) -> dict[int, int]:
    """For each new index an old one: the same item in place, or moved, or else what was there."""
    matches = {at: at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a == b}
    free: dict[bytes, list[int]] = defaultdict(list)
    for at in reversed(range(len(old))):
        if at not in matches:
            free[old[at]].append(at)
    for at, item in enumerate(new):
        if at not in matches and free.get(item):
            matches[at] = free[item].pop()
    taken = set(matches.values())
    for at in range(min(len(old), len(new))):
        if at not in matches and at not in taken:
            matches[at] = at
    return matches
