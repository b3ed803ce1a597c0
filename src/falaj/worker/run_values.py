"""Reads one run's values. They are shared between its steps, so nothing may change them."""

from collections.abc import Iterator
from typing import Any

from falaj.machine.ancestry import visible_positions
from falaj.machine.reducers import Concealed, fault_in_write, fold_writes
from falaj.machine.saves import savers
from falaj.machine.sources import Gathered, Item, Listed, Plain, Source
from falaj.machine.state import Node, RunState, Scope
from falaj.values.decode import Reader
from falaj.values.masking import MASK
from falaj.values.stored import HIDDEN, Guard, Stored

CHEAP_BYTES = 256
MAX_DECODED = 32
MAX_FOLDS = 256

Fold = tuple[int, dict[str, Any]]
"""The positions that were folded, and the state after them."""


def _remember(recent: dict[Any, Any], key: Any, value: Any, limit: int) -> None:
    """Keep the most recently used. Steps' threads may race here, which costs only a reread."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > limit:
        for oldest in list(recent)[: limit // 4]:
            recent.pop(oldest, None)


class RunValues:
    def __init__(self, state: RunState, reader: Reader) -> None:
        self.state = state
        self.reader = reader
        self._decoded: dict[int, tuple[Source, Any]] = {}
        self._folds: dict[Node | Scope, Fold] = {}

    def get(self, source: Source) -> Any:
        if type(source) is Stored and _is_cheap(source):
            return self.reader.read(source)
        if type(source) is Item:
            items = self._kept(source.items)
            if source.batch is None:
                return items[source.index]
            return list(items[source.index * source.batch : (source.index + 1) * source.batch])
        return self._kept(source) if isinstance(source, Stored | Listed) else self._read(source)

    def _kept(self, source: Source) -> Any:
        """Every item of a block may ask for the same large value."""
        known = self._decoded.get(id(source)) or (source, self._read(source))
        _remember(self._decoded, id(source), known, MAX_DECODED)
        return known[1]

    def _read(self, source: Source) -> Any:
        match source:
            case Stored():
                return self.reader.read(source)
            case Gathered():
                return {name: self._part(part) for name, part in source.parts.items()}
            case Listed():
                return [self._part(part) for part in source.parts]
            case Plain():
                return source.value
        return self.get(source)

    def _part(self, source: Source) -> Any:
        """One of many, which must not push what is often wanted out of memory."""
        known = self._decoded.get(id(source))
        return known[1] if known else self._read(source)

    def forget(self, source: Source) -> None:
        self._decoded.pop(id(source), None)

    def already_stored(self, value: Any) -> Stored | None:
        """The stored value that `value` was read from, if it is that very object."""
        for source, known in list(self._decoded.values()):
            if known is value and isinstance(source, Stored):
                return source
        return None

    def state_at(self, scope: Scope, node: Node | None) -> dict[str, Any]:
        """The inputs, and what the node's ancestors saved. With no node, what all steps saved."""
        wanted = scope.savers and scope.savers & visible_positions(scope, node)
        done, state = self._nearest_fold(scope, node, wanted)
        if done != wanted:
            writes = self._writes(scope, wanted ^ done)
            state = fold_writes(state, writes, self.state.graph.reducers)
        if node is not None and wanted:
            _remember(self._folds, node, (wanted, state), MAX_FOLDS)
            _remember(self._folds, scope, (wanted, state), MAX_FOLDS)
        return state

    def _nearest_fold(self, scope: Scope, node: Node | None, wanted: int) -> Fold:
        """Going on from an earlier step's fold keeps a long chain linear."""
        best: Fold | None = None
        if wanted and node is not None:
            parents = [scope.nodes[edge.source.position] for edge in node.step.edges]
            holders: list[Node | Scope] = [node, scope, *parents]
            for holder in holders:
                fold = self._folds.get(holder)
                is_better = fold and (best is None or fold[0] > best[0])
                if fold and is_better and wanted & ((1 << fold[0].bit_length()) - 1) == fold[0]:
                    best = fold
        if best:
            return best
        owner = scope.owner
        return 0, self.state_at(owner.scope, owner) if owner else self._kept(scope.data)

    def _writes(self, scope: Scope, positions: int) -> Iterator[tuple[str, Any]]:
        for node in savers(scope, positions):
            output = self._part(node.output)
            if isinstance(node.output, Stored) and node.output.guard and not self.reader.unguard:
                yield from self._shown_writes(node, node.output.guard, output)
            elif node.step.save == "*":
                fields = output if isinstance(output, dict) else dict(output)
                yield from ((key, fields[key]) for key in node.saved)
            else:
                yield node.saved[0], output

    def _shown_writes(self, node: Node, guard: Guard, shown: Any) -> Iterator[tuple[str, Any]]:
        concealed = Concealed(HIDDEN.get(guard, MASK))
        fields = shown if node.step.save == "*" else {node.saved[0]: shown}
        for key in node.saved:
            value = fields.get(key, concealed) if guard == "secret" else concealed
            reducer = self.state.graph.reducers.get(key, "replace")
            yield key, concealed if fault_in_write(reducer, value) else value


def _is_cheap(stored: Stored) -> bool:
    return (
        not (stored.blob or stored.attached or stored.guard) and len(stored.inline) <= CHEAP_BYTES
    )


def is_heavy(source: Source) -> bool:
    """Whether reading it may take long enough to hold up the loop."""
    if isinstance(source, Stored):
        return source.blob is not None or bool(source.attached)
    if isinstance(source, Gathered):
        return any(map(is_heavy, source.parts.values()))
    return isinstance(source, Listed) and (
        len(source.parts) > 1000 or any(map(is_heavy, source.parts))
    )
