"""Which waiting step takes which signal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from heapq import merge
from typing import TYPE_CHECKING, Any

from falaj.definition.templates import TemplateError
from falaj.execution.faults import describe_fault
from falaj.machine import entries as e
from falaj.machine.state import Node
from falaj.values.json_form import to_json

if TYPE_CHECKING:
    from falaj.worker.carried import Carried


class Listeners:
    def __init__(self, run: Carried) -> None:
        self._run = run
        self._by_name: dict[str, dict[Node, None]] = defaultdict(dict)
        """In the order that they began to wait."""
        self._wanted: dict[Node, Any] = {}
        """For each step that listens, its `match` if that is the same for every payload."""

    def forget(self, node: Node) -> None:
        self._wanted.pop(node, None)

    def on_signal(self, index: int) -> None:
        """The step that has waited longest, of those that it matches, takes it."""
        signal = self._run.state.signals[index]
        listeners, gone = self._by_name[signal.name], []
        for node in listeners:
            if not self._lacks(node, signal.name):
                gone.append(node)
            elif self._matches(node, signal):
                self._run.record(e.Matched(self._run.now(), node.path, index))
                break
        for node in gone:
            del listeners[node]

    def has_enough(self, node: Node, wait: e.Waiting) -> bool:
        if node not in self._wanted:
            self._listen(node, wait)
        return node.wait is not None and len(node.more.signals) >= wait.needed

    def _listen(self, node: Node, wait: e.Waiting) -> None:
        """Those that came early are offered first, oldest first."""
        run, state = self._run, self._run.state
        self._wanted[node] = None
        for name in wait.names:
            self._by_name[name][node] = None
        taken: dict[int, str] = {}
        for index in merge(*(state.unused_signals.get(name, ()) for name in wait.names)):
            if len(node.more.signals) + len(taken) >= wait.needed:
                break
            signal = state.signals[index]
            is_repeat = wait.shape == "mapping" and signal.name in taken.values()
            if not is_repeat and self._lacks(node, signal.name) and self._matches(node, signal):
                taken[index] = signal.name
        for index in taken:
            run.record(e.Matched(run.now(), node.path, index))

    def _lacks(self, node: Node, name: str) -> bool:
        wait, taken = node.wait, node.more.signals
        if (
            wait is None
            or node not in self._wanted
            or node.scope.halted
            or len(taken) >= wait.needed
        ):
            return False
        return wait.shape != "mapping" or all(signal.name != name for signal in taken)

    def _matches(self, node: Node, signal: e.Signalled) -> bool:
        run, render = self._run, node.step.deferred.get("match")
        if node.wait and node.wait.until is not None and signal.at > node.wait.until:
            return False  # No worker was there to time the step out, but its time was up.
        if render is None:
            return True
        payload, view = run.values.get(signal.payload), run.view(node.scope, node)
        looks_at_payload = any(name == "payload" for name, _ in node.step.deferred_references)

        def names(name: str) -> Any:
            return payload if name == "payload" else view(name)

        try:
            wanted = self._wanted.get(node) or render(names)
        except TemplateError as error:
            if looks_at_payload:  # One odd payload must not fail a run that waits for another.
                run.log_for(node, "warning", f"A signal {signal.name!r} was passed over. {error}")
            else:
                self._fail(node, error)
            return False
        if not isinstance(wanted, Mapping):
            return bool(wanted) or (wanted is None and not looks_at_payload)
        if not looks_at_payload:
            self._wanted[node] = wanted
        return _contains(payload, wanted)

    def _fail(self, node: Node, raised: Exception) -> None:
        run = self._run
        run.waits.forget(node)
        error = run.keeping.shown_error(describe_fault(node.path, raised).error, node.step.record)
        run.record(e.Failed(run.now(), node.path, error))

    def payloads(self, node: Node, wait: e.Waiting) -> Any:
        taken, read = node.more.signals, self._run.values.get
        if wait.shape == "mapping":
            return {
                s.name: read(s.payload)
                for s in sorted(taken, key=lambda s: wait.names.index(s.name))
            }
        return read(taken[0].payload) if wait.shape == "one" else [read(s.payload) for s in taken]


def _contains(payload: Any, wanted: Any) -> bool:
    """A date or a decimal also matches the text that JSON makes of it."""
    if isinstance(wanted, Mapping):
        return isinstance(payload, Mapping) and all(
            key in payload and _contains(payload[key], part) for key, part in wanted.items()
        )
    is_same_kind = isinstance(payload, bool) == isinstance(wanted, bool)
    return is_same_kind and payload in (wanted, to_json(wanted))
