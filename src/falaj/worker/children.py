"""Hearing how other runs ended, and calling children back."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from falaj.contract.results import StepError
from falaj.definition.document import Record
from falaj.launch.new_run import Home
from falaj.machine import entries as e
from falaj.machine.ending import may_still_stand
from falaj.machine.sources import NULL, stored_within
from falaj.machine.state import Node, RunState
from falaj.storage.database import until_available
from falaj.storage.rows import RunRow
from falaj.values.stored import HIDDEN
from falaj.worker import orders
from falaj.worker.loading import Loaded

if TYPE_CHECKING:
    from falaj.worker.carried import Carried

RECALL_PATIENCE = 30.0


class Children:
    def __init__(self, run: Carried) -> None:
        self._run, self._stores = run, run.services.stores

    async def load(self, row: RunRow) -> Loaded:
        known = self._run.services.worker.completed.get(row.id)
        return known or await until_available(lambda: self._stores.loader.load(row))

    async def rows(self, ids: Collection[str]) -> list[RunRow]:
        home = Home(self._run.row.workspace, self._run.row.environment)
        rows = await until_available(lambda: self._stores.store.runs_by_ids(ids))
        return [row for row in rows if home.holds(row) and not row.pruned]

    async def note_usage(self, path: str, row: RunRow) -> None:
        if row.parent == self._run.row.number:
            state = (await self.load(row)).state
            self._run.record(e.Used(self._run.now(), path, state.cost, state.usage, row.id))
            if left := [
                aside.undoes.path
                for aside in state.asides
                if aside.undoes and may_still_stand(aside.undoes)
            ]:
                self._warn(row.id, f"NOT UNDONE in the child run {row.id}: {', '.join(left[:10])}.")

    def _warn(self, child: str, text: str) -> None:
        for node in self._run.state.nodes.values():
            if node.extras and node.extras.child == child:
                self._run.log_for(node, "warning", text)

    async def states(self, ids: Sequence[str]) -> list[RunState]:
        found = {row.id: (await self.load(row)).state for row in await self.rows(ids)}
        return [found[id] for id in ids]

    async def outputs(self, states: Sequence[RunState]) -> tuple[list[Any], Record]:
        """The true values, and how private the most private of them is."""
        keeping, threads, outputs, guards = self._run.keeping, self._run.services.threads, [], set()
        for state in states:
            source = state.root.output or NULL
            guards |= {stored.guard for stored in stored_within([source])}
            outputs.append(await threads.call(keeping.values_of(state).get, source))
        if "secret" in guards:
            await keeping.load_environment(with_secrets=True)
        return outputs, "sealed" if guards & HIDDEN.keys() else "full"

    async def failure(self, node: Node, row: RunRow) -> StepError:
        cause = (await self.load(row)).state.root.failure
        if row.status == "cancelled" or cause is None:
            return StepError(
                node.path, "ChildCancelled", f"Run {row.id} of {row.pipeline!r} was cancelled."
            )
        where = f" at step {cause.step!r}" if cause.step else ""
        # Of a long line of children, the first and the one at fault say it all.
        deepest = re.sub(
            r"^(Run \w+ of '[^']*' failed at step '[^']*': (… )?)+(?=Run )", "… ", cause.message
        )
        message = f"Run {row.id} of {row.pipeline!r} failed{where}: {deepest}"
        if row.key is not None:
            message += f" Its key always gives that run, so first: falaj retry {row.id}"
        return StepError(node.path, cause.type, message, cause.traceback)

    async def recall(self, ids: Collection[str] | None = None) -> None:
        """Cancel this run's unfinished children, or those among `ids`, and let them end."""
        run, stores = self._run, self._stores
        found = await (
            until_available(lambda: stores.store.unfinished_children(run.row))
            if ids is None
            else self.rows(ids)
        )
        unfinished = [row for row in found if row.parent == run.row.number and row.ended_at is None]
        waiting = self._not_needed_by_a_retry(unfinished)
        for row in waiting:
            reason = f"Its parent, run {run.row.id}, no longer needs it."
            await until_available(partial(orders.cancel, stores, row, reason, run.now()))
        give_up_at, pause = time.monotonic() + RECALL_PATIENCE, 0.002
        while waiting and time.monotonic() < give_up_at:
            rows = await self.rows([row.id for row in waiting])
            waiting = [row for row in rows if row.ended_at is None]
            for row in rows:
                if row.ended_at is None:
                    run.services.worker.invite(row)
                else:
                    await self.note_usage("", row)
            await asyncio.sleep(pause := min(2 * pause, 0.2) if waiting else 0)

    def _not_needed_by_a_retry(self, rows: list[RunRow]) -> list[RunRow]:
        """A retry starts no child again whose step has completed, or whose key is taken."""
        state = self._run.state
        if not rows or state.outcome != "failed" or state.graph.compensate_on_failure:
            return rows
        nodes = state.nodes.values()
        let_go = {node.extras.child for node in nodes if node.extras and node.status == "completed"}
        return [row for row in rows if row.key is None and row.id not in let_go]
