"""Steps that wait for other runs. The inbox only says when to look; the runs' rows say what."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from falaj.contract.errors import PermanentError
from falaj.machine import entries as e
from falaj.machine.failures import failure
from falaj.machine.state import Node
from falaj.storage.database import until_available
from falaj.worker.finishing import complete_with

if TYPE_CHECKING:
    from falaj.worker.carried import Carried


class AwaitedRuns:
    def __init__(self, run: Carried) -> None:
        self._run = run
        self._watchers: dict[str, set[Node]] = defaultdict(set)
        self._to_ask: dict[Node, set[str]] = {}
        """The runs that may have ended since each step last looked."""

    def __bool__(self) -> bool:
        return bool(self._to_ask)

    def forget(self, node: Node) -> None:
        self._to_ask.pop(node, None)

    def has_news_for(self, node: Node) -> bool:
        return self._to_ask.get(node) != set()

    def on_ended(self, id: str) -> None:
        for node in self._watchers.get(id, ()):
            if node in self._to_ask:
                self._to_ask[node].add(id)
                self._run.state.agenda.append(node)

    async def ask(self, node: Node, wait: e.Waiting) -> e.Entry | None:
        run, arrived = self._run, node.more.arrived
        ids, self._to_ask[node] = self._to_ask.get(node), set()
        if ids is None:
            ids = set(wait.names) - arrived.keys()
            for id in ids:
                self._watchers[id].add(node)
            await until_available(partial(run.services.stores.inbox.watch, run.row, ids))
        rows = await run.children.rows(ids)
        if unknown := ids - {row.id for row in rows if row.id != run.row.id}:
            raise PermanentError(f"This environment has no other run {min(unknown)!r} to wait for.")
        for row in sorted(rows, key=lambda row: row.ended_at or 0):
            if row.ended_at is None:
                run.services.worker.invite(row)
            elif row.id not in arrived:
                await run.children.note_usage(node.path, row)
                run.record(e.Arrived(run.now(), node.path, row.id, row.status == "completed"))
        completed = [id for id in wait.names if arrived.get(id)]
        failed = [id for id in wait.names if arrived.get(id) is False]
        if len(completed) < wait.needed <= len(wait.names) - len(failed):
            run.state.agenda.append(node)
            return None
        run.waits.forget(node)
        if len(completed) >= wait.needed:
            return await self._succeed(node, wait)
        if not failed:
            raise PermanentError(f"It waits for {wait.needed} runs, but has {len(wait.names)}.")
        error = await run.children.failure(node, (await run.children.rows(failed[:1]))[0])
        return failure(run.state, node, error, run.now(), is_final=False)

    async def _succeed(self, node: Node, wait: e.Waiting) -> e.Entry:
        children, arrived = self._run.children, node.more.arrived
        winners = set([id for id in arrived if arrived[id]][: wait.needed])
        states = await children.states([id for id in wait.names if id in winners])
        outputs, how = await children.outputs(states)
        await children.recall(set(wait.names) - arrived.keys())
        output = outputs[0] if wait.shape == "one" else outputs
        completed = await complete_with(self._run, node, output, how, is_foreign=True)
        if node.more.child and (child := states[0]).options.holder and child.has_deliveries:
            # What its readers delivered is this run's to handle, and then to remember.
            trace = e.Trace(delivered=tuple(child.delivered), cursors=tuple(child.cursors))
            return replace(completed, trace=trace)
        return completed
