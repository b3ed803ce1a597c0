"""Starting a child run."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from falaj.contract.errors import FalajError, PermanentError
from falaj.contract.flow import Child
from falaj.contract.trust import checking
from falaj.definition.compiler import compile_document
from falaj.definition.document import Record
from falaj.definition.pipeline import Pipeline, names_a_file
from falaj.definition.version import Version, load_version, new_version
from falaj.execution.receiving import untrusted_child
from falaj.launch.names import check_name
from falaj.launch.new_run import ID_LENGTH, Draft, Home, draft_run, make_rerun
from falaj.machine import entries as e
from falaj.machine.naming import is_rewound, may_repeat
from falaj.machine.state import Node
from falaj.storage.blobs import OwnBlobs
from falaj.storage.database import until_available
from falaj.worker.admitting import admit, builder_functions
from falaj.worker.loading import Loaded
from falaj.worker.privacy import Privacy, draft_privately

if TYPE_CHECKING:
    from falaj.worker.carried import Carried

logger = logging.getLogger("falaj")

MAX_DEPTH = 50


class ChildError(PermanentError):
    """A child run cannot be started."""


class Spawner:
    def __init__(self, run: Carried) -> None:
        self._run, self._stores = run, run.services.stores
        self._home = Home(run.row.workspace, run.row.environment)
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
        stores, threads = self._stores, self._run.services.threads
        if not isinstance(pipeline, str):
            return await threads.call(self._written_here, pipeline)
        if not names_a_file(pipeline):
            return await stores.loader.published(stores.catalogue, *self._home.place, pipeline)
        if pipeline not in self._files:
            self._files[pipeline] = await threads.call(self._read, pipeline)
        return self._files[pipeline]

    def _written_here(self, document: Any) -> Version:
        """It has its parent's folder and code."""
        parent, functions = self._run.version, builder_functions.get(self._run.row.id, {})
        with checking(parent.origin.is_untrusted):
            graph = compile_document(document)[0]
        origin = replace(parent.origin, file=None)
        return new_version(graph, document, origin, functions, parent.bundle)

    def _read(self, file: str) -> Version:
        version = self._run.version
        if version.origin.is_untrusted:
            return untrusted_child(version, file)
        kept = version.bundle.children.get(file) if version.bundle else None
        if kept is None:
            return Pipeline.load(version.folder / file).check()
        return load_version(kept) if kept else version

    async def _draft(self, node: Node, child: Child, id: str) -> Draft:
        run, keeping = self._run, self._run.keeping
        version = await self._version(child.pipeline)
        earlier, lost = await self._earlier(node, version)
        options = replace(self._options(node, child, version, earlier), lost=lost)
        how = keeping.record_of(node.scope, node, node.step.references)
        make = partial(draft_run, version, child.inputs, options, self._home, now=run.now(), id=id)
        new = await run.services.threads.call(self._with_own_inputs, make, id, how)
        if child.key is not None and not options.dry_run:
            check_name("key", child.key)
            new.row.key = child.key
            # A key is stored and shown, so a private one gives way to its digest.
            if how != "full" or keeping.masked(child.key) != child.key:
                new.row.key = self._stores.cipher.digest(child.key.encode()).hex()
        if earlier:
            make_rerun(new, earlier.row)
        new.row.parent, new.parent_claim = run.row.number, run.row.claim
        return new

    def _with_own_inputs(self, make: Callable[..., Draft], id: str, how: Record) -> Draft:
        """The child gets copies of their blobs, as private as they were here."""
        keeping, stores = self._run.keeping, self._stores
        if not keeping.is_guarded:
            return make(blobs=OwnBlobs(stores.blobs, id))
        privacy = Privacy(stores.blobs, stores.cipher, id, self._run.code.find)
        record: Record = "full" if how == "full" else "sealed"
        return draft_privately(make, privacy, id, record, keeping.environment.masker)

    async def _earlier(self, node: Node, version: Version) -> tuple[Loaded | None, str | None]:
        """The child of an earlier attempt or run, and the id of one that cannot be read.

        As a rerun of the first, the new child repeats nothing. Given the second, it asks.
        """
        id = node.more.child or (self._run.reuse and await self._run.reuse.earlier_child(node))
        row = await self._stores.store.run_by_id(id) if id else None
        if row is None or row.pruned:
            return None, id or self._run.state.options.lost
        if row.pipeline != version.graph.name:
            return None, None
        earlier = await self._stores.loader.load(row)
        return earlier, earlier.state.options.lost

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
        is_behind_rewind = is_rewound(state.graph, node.path, state.options.rewind_to)
        ancestry = e.Ancestry(run.row.id, above.depth + 1, run.budget.allowances, gates, first_try)
        holder = state.options.holder or e.Holder(run.row.number, run.row.pipeline)
        return e.Options(
            dry_run=state.options.dry_run,
            rerun_of=earlier.row.id if earlier else None,
            rewind_to=everything if is_behind_rewind else (),
            repeat=everything if may_repeat(state, node) else (),
            ancestry=ancestry,
            is_unattended=state.options.is_unattended,
            event_depth=state.options.event_depth,
            # A key always gives the same run again, so its items cannot be lost with this one.
            holder=holder if child.waits and child.key is None else None,
        )
