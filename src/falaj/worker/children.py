"""Starting child runs, hearing how runs ended, and calling children back."""

from __future__ import annotations

import asyncio
import logging
import re
import time
from collections.abc import Collection
from functools import partial
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from falaj.contract.errors import FalajError, PermanentError
from falaj.contract.flow import Child
from falaj.contract.results import StepError
from falaj.definition.compiler import compile_document
from falaj.definition.document import Record
from falaj.definition.pipeline import Pipeline, names_a_file
from falaj.definition.version import Origin, Version, load_version, new_version
from falaj.launch.new_run import ID_LENGTH, Draft, Home, check_name, draft_run
from falaj.machine import entries as e
from falaj.machine.naming import is_rewound, may_repeat
from falaj.machine.sources import NULL, stored_within
from falaj.machine.state import Node
from falaj.storage.blobs import OwnBlobs
from falaj.storage.database import until_available
from falaj.storage.rows import RunRow
from falaj.values.stored import HIDDEN
from falaj.worker import orders
from falaj.worker.admitting import admit, builder_functions
from falaj.worker.loading import Loaded
from falaj.worker.privacy import Privacy

if TYPE_CHECKING:
    from falaj.worker.carried import Carried

logger = logging.getLogger("falaj")

MAX_DEPTH = 50
RECALL_PATIENCE = 30.0


class ChildError(PermanentError):
    """A child run cannot be started."""


class Children:
    def __init__(self, run: Carried) -> None:
        self._run, self._stores = run, run.services.stores
        self._has_left_one = False
        self._files: dict[str, Version] = {}

    async def spawn(self, node: Node, child: Child) -> str:
        """Its id follows from the attempt, so that after a crash the same child is found."""
        seed = f"{self._run.row.id}/{node.path}/{node.attempts}"
        id = blake2b(seed.encode(), digest_size=ID_LENGTH // 2).hexdigest()
        row = await until_available(lambda: self._stores.store.run_by_id(id))
        if row is None:
            try:
                new = await until_available(lambda: self._draft(node, child, id))
            except FalajError as error:
                raise ChildError(f"The child cannot be started. {error}") from None
            await self._run.budget.charge(node, {"max_runs": 1})
            worker = self._run.services.worker
            # A command that is about to exit leaves alone a child that nobody waits for.
            carrier = worker if child.waits or worker.takes_any else None
            row = await until_available(lambda: admit(self._stores, carrier, new))
            if carrier is None and not self._has_left_one:
                self._has_left_one = True
                logger.warning("Child runs that nothing waits for stay queued for `falaj worker`.")
        self._run.record(e.Spawned(self._run.now(), node.path, row.id))
        return row.id

    async def _version(self, pipeline: Any) -> Version:
        run, threads = self._run, self._run.services.threads
        if not isinstance(pipeline, str):
            origin = Origin(run.version.origin.folder, None, run.version.origin.code_folders)
            functions = builder_functions.get(run.row.id, {})
            return await threads.call(
                lambda: new_version(
                    compile_document(pipeline)[0], pipeline, origin, functions, run.version.bundle
                )
            )
        if not names_a_file(pipeline):
            return await self._stores.loader.published(
                self._stores.catalogue, run.row.workspace, run.row.environment, pipeline
            )
        if pipeline not in self._files:
            self._files[pipeline] = await threads.call(self._read, pipeline)
        return self._files[pipeline]

    def _read(self, file: str) -> Version:
        version = self._run.version
        kept = version.bundle.children.get(file) if version.bundle else None
        if kept is None:
            return Pipeline.load(version.folder / file).check()
        return load_version(kept) if kept else version

    async def _draft(self, node: Node, child: Child, id: str) -> Draft:
        run, keeping = self._run, self._run.keeping
        version = await self._version(child.pipeline)
        earlier = await self._earlier(node, version)
        options = self._options(node, child, version, earlier)
        privacy = Privacy(self._stores.blobs, self._stores.cipher, id, run.code.find)
        how = keeping.record_of(node.scope, node, node.step.references)

        def make() -> Draft:
            home, masker = Home(run.row.workspace, run.row.environment), keeping.environment.masker
            if not keeping.is_guarded:
                return draft_run(
                    version,
                    child.inputs,
                    options,
                    home,
                    OwnBlobs(self._stores.blobs, id),
                    run.now(),
                    id,
                )
            return draft_run(
                version,
                child.inputs,
                options,
                home,
                OwnBlobs(privacy.blobs, id),
                run.now(),
                id,
                lambda encoded: privacy.protect(
                    encoded, "full" if how == "full" else "sealed", masker, keeps_keys=True
                ),
            )

        try:
            new = await run.services.threads.call(make)
        finally:
            privacy.blobs.close()
        if child.key is not None and not options.dry_run:
            check_name("key", child.key)
            # A key is stored and shown, so a private one gives way to its digest.
            is_private = how != "full" or keeping.masked(child.key) != child.key
            new.row.key = (
                self._stores.cipher.digest(child.key.encode()).hex() if is_private else child.key
            )
        new.row.parent, new.row.rerun_of = run.row.number, earlier.row.number if earlier else None
        return new

    async def _earlier(self, node: Node, version: Version) -> Loaded | None:
        """The child of an earlier attempt or run. As its rerun, the new one repeats nothing."""
        id = node.more.child or (self._run.reuse and await self._run.reuse.earlier_child(node))
        row = await self._stores.store.run_by_id(id) if id else None
        if row is None or row.pruned or row.pipeline != version.graph.name:
            return None
        return await self._stores.loader.load(row)

    def _options(
        self, node: Node, child: Child, version: Version, earlier: Loaded | None
    ) -> e.Options:
        run, state = self._run, self._run.state
        above = state.options.ancestry or e.Ancestry("", 0)
        if above.depth >= MAX_DEPTH:
            raise ChildError(
                f"Child runs go at most {MAX_DEPTH} deep. Does a pipeline call itself without end?"
            )
        may_wait = child.waits or any(
            step.uses == "wait_for_runs" for step in state.graph.body.walk()
        )
        gates = (*above.gates, *filter(None, [run.row.gate])) if may_wait else ()
        first_try = None
        if earlier and (before := earlier.state.options.ancestry) and before.parent == run.row.id:
            # What was undone must happen again, and a service would ignore its old key.
            first_try = None if earlier.state.asides else before.first_try or earlier.row.id
        everything = tuple(version.graph.body.by_id)
        return e.Options(
            dry_run=state.options.dry_run,
            rerun_of=earlier.row.id if earlier else None,
            rewind_to=everything
            if is_rewound(state.graph, node.path, state.options.rewind_to)
            else (),
            repeat=everything if may_repeat(state, node) else (),
            ancestry=e.Ancestry(
                run.row.id, above.depth + 1, run.budget.allowances, gates, first_try
            ),
        )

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

    async def outputs(self, ids: Collection[str]) -> tuple[list[Any], Record]:
        """The true values, and how private the most private of them is."""
        keeping, outputs, guards = self._run.keeping, {}, set()
        for row in await self.rows(ids):
            state = (await self.load(row)).state
            source = state.root.output or NULL
            guards |= {stored.guard for stored in stored_within([source])}
            outputs[row.id] = await self._run.services.threads.call(
                keeping.values_of(state).get, source
            )
        if "secret" in guards:
            await keeping.load_environment(with_secrets=True)
        return [outputs[id] for id in ids], "sealed" if guards & HIDDEN.keys() else "full"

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
        waiting = [row for row in found if row.parent == run.row.number and row.ended_at is None]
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
