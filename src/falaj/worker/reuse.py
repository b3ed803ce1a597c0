"""Deciding, for each step of a rerun, whether its old output still stands."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from falaj.definition.graph import Step
from falaj.machine import entries as e
from falaj.machine.edges import data_of
from falaj.machine.ending import may_still_stand, was_undone
from falaj.machine.naming import is_rewound, may_repeat
from falaj.machine.state import Node
from falaj.storage.blobs import BlobStore
from falaj.values.encode import Encoded
from falaj.values.fingerprint import Fingerprints
from falaj.values.shapes import Schema
from falaj.values.stored import Stored
from falaj.worker.comparison import Comparison
from falaj.worker.environment import PastEnvironment
from falaj.worker.outputs import SaveError, SchemaError
from falaj.worker.performance import Performance
from falaj.worker.precedents import Past, Precedents
from falaj.worker.run_values import is_heavy

if TYPE_CHECKING:
    from falaj.worker.carried import Carried


_OF_AN_ITEM = frozenset({"data", "item", "index", "idempotency_key"})


def _has_much_data(node: Node) -> bool:
    lists = (outer.block.opened.items for outer in node.lineage() if outer.block)
    return is_heavy(data_of(node)) or any(items and items.attached for items in lists)


def is_missing(stored: Stored, blobs: BlobStore) -> bool:
    """Whether its true value was stored and can no longer be read."""
    was_left_out = stored.guard in ("secret", "sealed") and not stored.private
    return was_left_out or not all(blobs.locate(key).exists() for key in stored.blobs)


def may_have_happened(node: Node) -> bool:
    if node.result:
        return node.result.instead != "dry_run" and (may_still_stand(node) or not was_undone(node))
    # A step that kept a checkpoint did part of its work, and only a retry goes on from there.
    is_begun = node.extras is not None and node.extras.checkpoint is not None
    return node.unknown or node.status == "running" or is_begun


def repeat_question(path: str, run_id: str, because: str) -> str:
    return (
        f"Step {path!r} has 'effect: once' and may already have happened in run {run_id}, but "
        f"{because}. Add `--repeat '{path}'` to do it again, or `--set '{path}=JSON'` to give its "
        "output."
    )


class Reuse:
    def __init__(self, run: Carried) -> None:
        self._run, self._prints = run, Fingerprints()
        self._digested: set[Step] = set()
        """Those whose code has been read, which a reused item shows."""
        self._precedents = Precedents(
            run.values, run.row, run.services.loader, run.keeping.values_of, self._prints
        )

    async def inherit(self) -> None:
        """Load what comparing needs. An imported run brings its own variables."""
        keeping = self._run.keeping
        async for past in self._precedents.chain():
            configured = past.loaded.state.configured
            if self._run.state.is_imported:
                keeping.environment.variables = dict(
                    PastEnvironment(configured, past.values).variables
                )
            if configured and configured.secrets:
                await keeping.load_environment(with_secrets=True)
            break

    def covers(self, node: Node) -> bool:
        """A child is never reused whole: the new one is a rerun of the old."""
        step = node.step
        starts_runs = step.type is not None and step.type.starts_runs
        if self._run.row.rerun_of is None and step.effect != "once":
            return False
        return step.kind in ("task", "wait") and not (starts_runs or node.scope.is_aside)

    async def earlier_child(self, node: Node) -> str | None:
        async for past in self._precedents.chain():
            old = None if node.scope.is_aside else await self._counterpart(past, node)
            if old and old.more.child:
                undone = await self._as_undone(node, past, old)
                return None if undone and not may_still_stand(undone) else old.more.child
        return None

    async def judge(self, node: Node) -> e.Completed | e.Held | str:
        """The entry that reuses it, the question to ask first, or the reason why it runs."""
        run, is_once = self._run, node.step.effect == "once"
        because: str | None = None
        async for past in self._precedents.chain():
            old = await self._counterpart(past, node)
            if old is None or not (may_have_happened(old) or old.attempts or was_undone(old)):
                continue
            has_happened = may_have_happened(old)
            if undone := await self._as_undone(node, past, old):
                if not may_still_stand(undone):
                    because = because or "it was undone by a compensation"
                    break
                because = because or "its compensation failed"
            if because is None:
                if old.configured and old.configured.secrets:
                    await run.keeping.load_environment(with_secrets=True)
                if self._is_quick(node, old):
                    verdict = self._weigh(node, past, old)
                else:
                    verdict = await run.services.threads.call(self._weigh, node, past, old)
                    if not isinstance(verdict, str):
                        self._digested.add(node.step)
                if not isinstance(verdict, str):
                    change = await self._remote_change(node, old)
                    verdict = change or await self._lost_items(past, old) or verdict
                self._inherit_chunks(node, past, old)
                if not isinstance(verdict, str):
                    return self._reused(node, past, old, verdict)
                because = verdict
            if (
                is_once
                and has_happened
                and not (may_repeat(run.state, node) or run.state.options.dry_run)
            ):
                return e.Held(
                    run.now(), node.path, repeat_question(node.path, past.loaded.row.id, because)
                )
            if has_happened or not is_once:
                break
        if is_once and not (may_repeat(run.state, node) or run.state.options.dry_run):
            for past in await self._precedents.relatives(run.kin):
                old = await self._counterpart(past, node)
                if old and may_have_happened(old) and not (old.result and old.result.reused):
                    question = repeat_question(
                        node.path, past.loaded.row.id, "this run has not done it"
                    )
                    return e.Held(run.now(), node.path, question)
            if lost := run.state.options.lost:
                question = repeat_question(node.path, lost, "that run's record is not here")
                return e.Held(run.now(), node.path, question)
        return because or ("it has not run before" if run.row.rerun_of else "")

    async def _as_undone(self, node: Node, past: Past, old: Node) -> Node | None:
        """The old step in the run that compensated it: its own, or another that shared it."""
        if not any(outer.step.compensation for outer in (*old.lineage(), *node.lineage())):
            return None
        if was_undone(old):
            return old
        found = await self._run.kin.undoer_of([old], past.loaded.row.id)
        return found[0] if found else None

    async def _lost_items(self, past: Past, old: Node) -> str | None:
        has_lost = await self._run.overtaking.has_lost(old, past.loaded.state)
        return "another run has since taken items that it gave" if has_lost else None

    def _inherit_chunks(self, node: Node, past: Past, old: Node) -> None:
        run, step, state = self._run, node.step, self._run.state
        if not (step.type and step.type.inherits_chunks and step.type is old.step.type):
            return
        is_unwanted = may_repeat(state, node) or is_rewound(
            state.graph, node.path, state.options.rewind_to
        )
        if is_unwanted or node.more.chunks or step.record != old.step.record:
            return
        kept = (chunk for chunk in old.more.chunks if not is_missing(chunk, run.services.blobs))
        for at, chunk in enumerate(kept):
            run.record(e.Reported(run.now(), node.path, "chunk", self._adopted(chunk, past), at))

    def _adopted(self, stored: Stored, past: Past) -> Stored:
        schema = Schema(stored.schema, past.loaded.state.schemas[stored.schema])
        return self._run.keeping.adopt(Encoded(stored, schema, {}))

    async def _remote_change(self, node: Node, old: Node) -> str | None:
        """A service that cannot be asked leaves the old output standing, shown with its age."""
        trace, type = old.result and old.result.trace, node.step.type
        if not (trace and type and (trace.connection or trace.remote)):
            return None
        performance = Performance(self._run, node, node.attempts + 1)
        with suppress(Exception):
            await performance.render()
            await performance.connect()
            is_imported, ctx = self._run.state.is_imported, performance.invocation
            if ctx.trace().connection != trace.connection and not is_imported:
                return "its connection changed"
            if trace.remote and type.revalidate and not is_imported:
                stands = await type.revalidate(performance.settings, ctx, trace.remote)
                return None if stands else "its source has changed"
        return None

    async def _counterpart(self, past: Past, node: Node) -> Node | None:
        if self._precedents.has_matched(past, node):
            return self._precedents.counterpart(past, node)
        return await self._run.services.threads.call(self._precedents.counterpart, past, node)

    def _is_quick(self, node: Node, old: Node) -> bool:
        """Whether weighing it reads no file, and so takes less than the trip to a thread."""
        step, result = node.step, old.result
        if step not in self._digested or step.reads or result is None:
            return False
        trace = result.trace or e.Trace()
        names = {*trace.seen, *(name for name, _ in step.references | step.deferred_references)}
        if trace.files or not names <= _OF_AN_ITEM or is_heavy(old.output):
            return False
        return not (_has_much_data(node) or _has_much_data(old))

    def _weigh(self, node: Node, past: Past, old: Node) -> str | tuple[str, ...]:
        """The reason why it must run, or else the state keys that the old output writes."""
        state, step, result = self._run.state, node.step, old.result
        if may_repeat(state, node):
            return "it was asked to repeat"
        if is_rewound(state.graph, node.path, state.options.rewind_to):
            return "the run was rewound to it, or to a step before it"
        if result is None:
            return "its outcome is unknown" if may_have_happened(old) else "it did not complete"
        if result.instead == "replaced" and step.effect != "once":
            return "its output was given by hand"
        if result.output and result.output.guard == "none":
            return "its output is not recorded"
        if result.output and is_missing(result.output, self._run.services.blobs):
            return "its stored output is missing"
        if change := Comparison(self._run, node, past, old, self._prints).first_change():
            return change
        rules = self._run.keeping.rules(step)
        if (rules.schema, rules.save, rules.reducers) == (
            old.step.schema,
            old.step.save,
            past.loaded.state.graph.reducers,
        ):
            if result.output or not step.save:
                return result.saved
            return "what it saves may have changed"
        try:
            value = past.values.get(old.output)
            rules.check(value)
            return rules.saved_keys(value)
        except (SchemaError, SaveError):
            return "its old output does not fit its new 'schema' or 'save'"

    def _reused(self, node: Node, past: Past, old: Node, saved: tuple[str, ...]) -> e.Completed:
        result = old.result
        assert result is not None
        output = result.output and self._adopted(result.output, past)
        origin = result.reused or e.Reused(past.loaded.row.id, result.at)
        return e.Completed(
            self._run.now(),
            node.path,
            output,
            saved,
            result.trace,
            result.route,
            origin,
            result.instead,
        )
