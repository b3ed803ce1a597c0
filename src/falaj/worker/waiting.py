"""Steps that wait: beginning the wait, noticing that it is over, and giving their output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from heapq import merge
from typing import TYPE_CHECKING, Any

from falaj.contract import flow
from falaj.contract.errors import PermanentError
from falaj.contract.results import StepError
from falaj.definition.durations import format_duration
from falaj.definition.templates import TemplateError
from falaj.execution.faults import describe_fault
from falaj.machine import entries as e
from falaj.machine.failures import failure
from falaj.machine.state import Node
from falaj.storage.database import until_available
from falaj.values.json_form import to_json
from falaj.worker.finishing import complete_with, finish
from falaj.worker.job import Errand

if TYPE_CHECKING:
    from falaj.worker.carried import Carried

_SAW_DATA = e.Trace(("data",))


class Waits:
    def __init__(self, run: Carried) -> None:
        self._run = run
        self._listeners: dict[str, dict[Node, None]] = defaultdict(dict)
        """By the name of a signal, in the order that they began to wait."""
        self._wanted: dict[Node, Any] = {}
        """For each step that listens, its `match` if that is the same for every payload."""
        self._watchers: dict[str, set[Node]] = defaultdict(set)
        self._to_ask: dict[Node, set[str]] = {}
        """The runs that may have ended since a step last looked."""

    @property
    def watches_runs(self) -> bool:
        return bool(self._to_ask)

    async def begin(self, node: Node, wanted: Any) -> e.Entry:
        run, path, now = self._run, node.path, self._run.now()
        until = None if node.step.timeout is None else now + node.step.timeout
        match wanted:
            case flow.Sleep():
                began = node.more.slept_since or now
                ends = began + wanted.seconds if wanted.seconds is not None else wanted.until or now
                return e.Waiting(
                    now,
                    path,
                    "sleep",
                    min(ends, until or ends),
                    needed=int(ends <= (until or ends)),
                )
            case flow.Signals():
                shape: Any = (
                    "mapping" if wanted.is_by_name else "one" if wanted.needed == 1 else "list"
                )
                return e.Waiting(now, path, "signal", until, wanted.names, wanted.needed, shape)
            case flow.Approval(is_required=False):
                return await self._decided(node, True, None, now, None)
            case flow.Approval():
                how = run.keeping.record_of(node.scope, node, node.step.references)
                question = await run.keeping.store(
                    {"message": wanted.message, "form": wanted.form}, how
                )
                return e.Waiting(now, path, "approval", until, wanted.approvers, question=question)
            case flow.Child():
                id = await run.children.spawn(node, wanted)
                return (
                    e.Waiting(now, path, "runs", until, (id,))
                    if wanted.waits
                    else await complete_with(run, node, id)
                )
        assert isinstance(wanted, flow.Runs)
        return e.Waiting(now, path, "runs", until, wanted.ids, wanted.needed, "list")

    def look(self, node: Node) -> None:
        wait, run = node.wait, self._run
        if wait is None or node.scope.halted:
            return
        if wait.kind == "signal":
            self._take_signals(node, wait)
        elif decision := wait.kind == "approval" and node.more.decision:
            form = partial(run.values.get, decision.form)
            self._conclude(
                node,
                lambda: self._decided(node, decision.approved, decision.by, decision.at, form()),
            )
        elif wait.kind == "runs" and self._to_ask.get(node) != set():
            run.launch(Errand(run, node, partial(self._ask_about_runs, node, wait)))
        # What has already come counts, however late this worker is to see it.
        if node.wait and wait.until is not None and not run.is_busy_with(node):
            run.at(wait.until, node, self._time_is_up, leads_to_work=wait.kind == "sleep")

    def forget(self, node: Node) -> None:
        self._wanted.pop(node, None)
        self._to_ask.pop(node, None)

    def _conclude(self, node: Node, work: Any) -> None:
        self._run.clear_timer(node)
        self.forget(node)
        self._run.launch(Errand(self._run, node, work))

    def _time_is_up(self, node: Node) -> None:
        run, wait = self._run, node.wait
        if wait is None or node.scope.halted:
            return
        if run.is_busy_with(node):  # That job will look at the node again.
            return
        if wait.kind != "sleep" or not wait.needed:
            self._conclude(node, partial(self._time_out, node, wait))
        elif node.step.schema is None and not node.step.save:
            run.record(e.Completed(run.now(), node.path))
        else:
            self._conclude(node, partial(finish, run, node))

    async def _time_out(self, node: Node, wait: e.Waiting) -> e.Entry:
        run = self._run
        if node.more.child:
            await run.children.recall([node.more.child])
        awaited = {
            "sleep": "Its sleep did not end",
            "signal": f"The signal {', '.join(map(repr, wait.names))} did not come",
            "approval": "Nobody decided",
            "runs": "The runs that it waits for did not end",
        }[wait.kind]
        limit = format_duration(node.step.timeout or 0)
        message = f"{awaited} within {limit}. Raise its 'timeout', or set 'timeout: none'."
        return failure(run.state, node, StepError(node.path, "Timeout", message), run.now(), False)

    async def _decided(
        self, node: Node, approved: bool, by: str | None, at: float, form: Any
    ) -> e.Entry:
        decision = {
            "approved": approved,
            "by": by,
            "at": datetime.fromtimestamp(at, UTC),
            "form": form,
        }
        route = node.step.routes[not approved]
        return await complete_with(self._run, node, decision, route=route, trace=_SAW_DATA)

    def on_signal(self, index: int) -> None:
        """The step that has waited longest, of those that it matches, takes it."""
        signal = self._run.state.signals[index]
        listeners, gone = self._listeners[signal.name], []
        for node in listeners:
            if not self._lacks(node, signal.name):
                gone.append(node)
            elif self._matches(node, signal):
                self._run.record(e.Matched(self._run.now(), node.path, index))
                break
        for node in gone:
            del listeners[node]

    def _lacks(self, node: Node, name: str) -> bool:
        wait, taken = node.wait, node.more.signals
        if wait is None or node.scope.halted or not node.scope.is_open or len(taken) >= wait.needed:
            return False
        return wait.shape != "mapping" or all(signal.name != name for signal in taken)

    def _take_signals(self, node: Node, wait: e.Waiting) -> None:
        run, unused = self._run, self._run.state.unused_signals
        if node not in self._wanted:
            self._wanted[node] = None
            for name in wait.names:
                self._listeners[name][node] = None
            taken: list[int] = []
            for index in merge(*(unused.get(name, ()) for name in wait.names)):
                if len(node.more.signals) + len(taken) >= wait.needed:
                    break
                signal = run.state.signals[index]
                is_repeat = wait.shape == "mapping" and any(
                    run.state.signals[i].name == signal.name for i in taken
                )
                if not is_repeat and self._lacks(node, signal.name) and self._matches(node, signal):
                    taken.append(index)
            for index in taken:
                run.record(e.Matched(run.now(), node.path, index))
        if node.wait and len(node.more.signals) >= wait.needed:
            self._conclude(node, partial(self._give_payloads, node, wait))

    def _matches(self, node: Node, signal: e.Signalled) -> bool:
        run, render = self._run, node.step.deferred.get("match")
        if node.wait and node.wait.until is not None and signal.at > node.wait.until:
            return False  # No worker was there to time the step out, but its time was up.
        if render is None:
            return True
        payload, view = run.values.get(signal.payload), run.view(node.scope, node)
        looks_at_payload = any(name == "payload" for name, _ in node.step.deferred_references)
        try:
            wanted = self._wanted.get(node) or render(
                lambda name: payload if name == "payload" else view(name)
            )
        except TemplateError as error:
            if looks_at_payload:  # One odd payload must not fail a run that waits for another.
                run.log_for(node, "warning", f"A signal {signal.name!r} was passed over. {error}")
            else:
                fault = run.keeping.shown_error(
                    describe_fault(node.path, error).error, node.step.record
                )
                run.clear_timer(node)
                self.forget(node)
                run.record(e.Failed(run.now(), node.path, fault))
            return False
        if not isinstance(wanted, Mapping):
            return bool(wanted) or (wanted is None and not looks_at_payload)
        if not looks_at_payload:
            self._wanted[node] = wanted
        return _contains(payload, wanted)

    async def _give_payloads(self, node: Node, wait: e.Waiting) -> e.Entry:
        payloads = [
            (signal.name, self._run.values.get(signal.payload)) for signal in node.more.signals
        ]
        value: Any = [payload for _, payload in payloads]
        if wait.shape == "mapping":
            value = dict(sorted(payloads, key=lambda pair: wait.names.index(pair[0])))
        return await complete_with(self._run, node, value[0] if wait.shape == "one" else value)

    def on_run_ended(self, id: str) -> None:
        for node in self._watchers.pop(id, ()):
            if node in self._to_ask:
                self._to_ask[node].add(id)
                self._run.state.agenda.append(node)

    async def _ask_about_runs(self, node: Node, wait: e.Waiting) -> e.Entry | None:
        run, arrived = self._run, node.more.arrived
        ids, self._to_ask[node] = self._to_ask.get(node), set()
        if ids is None:
            ids = set(wait.names) - arrived.keys()
            for id in ids:
                self._watchers[id].add(node)
            await until_available(partial(run.services.stores.inbox.watch, run.row, ids))
        rows = await run.children.rows(ids)
        if unknown := (ids - {row.id for row in rows}) | (ids & {run.row.id}):
            self.forget(node)
            raise PermanentError(
                f"There is no other run {min(unknown)!r} in this environment to wait for."
            )
        for row in sorted(rows, key=lambda row: row.ended_at or 0):
            if row.ended_at is None:
                self._watchers[row.id].add(node)
                run.services.worker.invite(row)
            elif row.id not in arrived:
                await run.children.note_usage(node.path, row)
                run.record(e.Arrived(run.now(), node.path, row.id, row.status == "completed"))
        entry = await self._outcome_of_runs(node, wait)
        if entry is None:
            run.state.agenda.append(node)
        return entry

    async def _outcome_of_runs(self, node: Node, wait: e.Waiting) -> e.Entry | None:
        run, arrived = self._run, node.more.arrived
        completed = [id for id in wait.names if arrived.get(id)]
        failed = [id for id in wait.names if arrived.get(id) is False]
        if len(completed) < wait.needed <= len(wait.names) - len(failed):
            return None
        self.forget(node)
        run.clear_timer(node)
        if len(completed) >= wait.needed:
            first = set(
                [id for id, has_completed in arrived.items() if has_completed][: wait.needed]
            )
            outputs, how = await run.children.outputs([id for id in completed if id in first])
            await run.children.recall(set(wait.names) - arrived.keys())
            return await complete_with(
                run, node, outputs[0] if wait.shape == "one" else outputs, how, is_foreign=True
            )
        if not failed:
            raise PermanentError(
                f"It waits for {wait.needed} runs, but was given {len(wait.names)}."
            )
        error = await run.children.failure(node, (await run.children.rows(failed[:1]))[0])
        return failure(run.state, node, error, run.now(), False)


def _contains(payload: Any, wanted: Any) -> bool:
    """A date or a decimal also matches the text that JSON makes of it."""
    if isinstance(wanted, Mapping):
        return isinstance(payload, Mapping) and all(
            key in payload and _contains(payload[key], part) for key, part in wanted.items()
        )
    if isinstance(payload, bool) != isinstance(wanted, bool):
        return False
    return bool(
        payload == wanted or (type(payload) is not type(wanted) and payload == to_json(wanted))
    )
