"""A run in the hands of this worker: it does what the machine asks, and records what happens."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from falaj.contract.errors import StorageError
from falaj.definition.graph import Step
from falaj.execution.faults import describe_fault
from falaj.execution.modules import RunCode
from falaj.machine import entries as e
from falaj.machine import fold
from falaj.machine.decide import Do, advance
from falaj.machine.failures import cut_short
from falaj.machine.state import Node, Scope
from falaj.values.decode import Reader
from falaj.values.encode import Encoded, encode, is_small
from falaj.values.shapes import Schema
from falaj.values.stored import Stored
from falaj.worker.attempt import Attempt, timed_out
from falaj.worker.closing_jobs import FinishBlock, RenderOutput
from falaj.worker.job import Job
from falaj.worker.journal import Journal, Standing
from falaj.worker.loading import Loaded
from falaj.worker.outputs import Rules
from falaj.worker.run_values import RunValues
from falaj.worker.services import Services
from falaj.worker.view import View

GRACE = 10.0
"""How long a step with an effect gets to finish once it is no longer wanted."""
PARK_AFTER = 30.0
"""A run with nothing to do for this long leaves memory."""

_RUNNING, _WAITING = Standing("running"), Standing("waiting")


class Carried:
    def __init__(
        self,
        loaded: Loaded,
        functions: Mapping[str, Callable[..., Any]],
        services: Services,
        on_leave: Callable[["Carried", bool], None],
    ) -> None:
        self.loaded, self.services, self._on_leave = loaded, services, on_leave
        self.row, self.version, self.state = loaded.row, loaded.version, loaded.state
        self.folder = Path(self.version.origin.folder)
        self.code = RunCode(self.version.origin, functions)
        reader = Reader(services.blobs, loaded.schemas, self.code.find, services.frames.frames)
        self.values = RunValues(self.state, reader)
        self.now = services.clock.now
        self._journal = Journal(self, self.row, self.state, services)
        self.log = self._journal.log
        self._jobs: dict[Node | Scope, Job] = {}
        self._timers: dict[Node | Scope, Job] = {}
        self._leaving: Literal["paused", "queued"] | None = None
        self._watchers: list[asyncio.Future[None]] = []

    @property
    def has_blobs(self) -> bool:
        return bool(self.loaded.blobs)

    def view(self, scope: Scope, node: Node | None) -> View:
        return View(self.state, self.values, scope, node)

    def rules(self, step: Step) -> Rules:
        return Rules(step.schema, step.save, self.state.graph.reducers)

    def record(self, entry: e.Entry) -> None:
        fold.record(self.state, entry)

    def turn(self) -> None:
        """Act on everything that has changed."""
        state = self.state
        while state.agenda and not self._journal.is_closed:
            for wanted, subject in advance(state, self.now()):
                if wanted is Do.STOP:
                    self._stop(subject)
                elif subject not in self._jobs and self._leaving is None:
                    self._do(wanted, subject)
        self._journal.changed()

    def _do(self, wanted: Do, subject: Any) -> None:
        # An earlier action of this turn may have dealt with it, or failed its scope.
        if wanted is Do.BEGIN:
            if subject.status == "pending" and not subject.scope.halted:
                self._begin(subject)
        elif wanted is Do.WAKE:
            self._at(subject.retry_at, subject, self._start)
        elif wanted is Do.WATCH:
            self._at(subject.attempt_started_at + subject.step.timeout, subject, self._expire)
        else:
            self._clear_timer(subject)
            self._launch((FinishBlock if wanted is Do.FINISH else RenderOutput)(self, subject))

    def _begin(self, node: Node) -> None:
        condition = node.step.condition
        try:
            is_wanted = condition is None or condition(self.view(node.scope, node))
        except Exception as raised:
            self.record(e.Started(self.now(), node.path))
            self.record(e.Failed(self.now(), node.path, describe_fault(node.path, raised).error))
            return
        if is_wanted:
            self._start(node)
        else:
            self.record(e.Skipped(self.now(), node.path, "its 'if' was false"))

    def _start(self, node: Node) -> None:
        if node.step.effect != "once":
            self.record(e.Started(self.now(), node.path))
        if node.block is None:
            self._launch(Attempt(self, node))

    async def start_once(self, node: Node) -> None:
        """Recorded only now that the step has its slot: after a crash it would be in doubt."""
        self.record(e.Started(self.now(), node.path))
        await self._journal.committed()
        if not await self.services.lease.still_covers(self.row):
            self.disown()
            raise asyncio.CancelledError

    def _expire(self, node: Node) -> None:
        self.record(e.Expired(self.now(), node.path, timed_out(node)))

    def _launch(self, job: Job) -> None:
        self._jobs[job.subject] = job
        self._journal.after_commit(job.launch)

    def _at(self, when: float, node: Node, action: Callable[[Node], None]) -> None:
        def fire() -> None:
            del self._timers[node]
            if not self._journal.is_closed:
                action(node)
                self.turn()

        if node not in self._timers:
            self._timers[node] = Job(self, node)
            self._timers[node].set_timer(when, fire)

    def _clear_timer(self, subject: Node | Scope) -> None:
        if timer := self._timers.pop(subject, None):
            timer.abandon()

    def conclude(self, job: Job, entry: e.Entry) -> None:
        if job.is_over:
            return
        self._drop(job)
        self.record(entry)
        if type(entry) is e.Completed and self.has_blobs:
            self._forget_spent_inputs(self.state.nodes[entry.step])
        self.turn()

    def _drop(self, job: Job) -> None:
        del self._jobs[job.subject]
        job.abandon()

    def _stop(self, subject: Node | Scope) -> None:
        self._clear_timer(subject)
        job = self._jobs.get(subject)
        if job is None:
            return
        if isinstance(job, Attempt) and job.was_called and job.node.step.effect != "none":
            job.warn()
            job.set_timer(self.now() + GRACE, lambda: self.conclude(job, self._cut_short(job)))
            return
        self._drop(job)
        if isinstance(job, Attempt) and job.node.status == "running":
            self.record(self._cut_short(job))

    def _cut_short(self, attempt: Attempt) -> e.Entry:
        return cut_short(self.state, attempt.node, self.now(), False, attempt.was_called)

    def leave(self, status: Literal["paused", "queued"]) -> None:
        """Stop its steps and give the run up, for a person to resume or any worker to take."""
        if self._journal.is_closed or self._leaving:
            return
        self._leaving = status
        for subject in (*self._timers, *self._jobs):
            self._stop(subject)
        self.turn()

    def standing(self) -> Standing:
        if self.state.ended:
            return Standing(self.state.ended, releases=True)
        if self._jobs:
            return _RUNNING
        if self._leaving:
            if self._leaving == "paused":
                self.record(e.Paused(self.now()))
            return Standing(self._leaving, releases=True)
        if self.row.status == "waiting" and len(self._timers) > 100:
            return _WAITING  # Looking through many timers at every commit would be quadratic.
        wake_at = min(job.timer.when for job in self._timers.values() if job.timer)
        return Standing("waiting", True, wake_at) if wake_at > self.now() + PARK_AFTER else _WAITING

    def disown(self) -> None:
        """Write nothing more for it."""
        self._journal.is_closed = True
        self.let_go(is_fenced=True)

    def let_go(self, is_fenced: bool) -> None:
        for job in (*self._jobs.values(), *self._timers.values()):
            job.abandon()
        self._jobs.clear()
        self._timers.clear()
        self.services.frames.drop(self.loaded.blobs)
        self._on_leave(self, is_fenced)
        self.tell_watchers(None)

    def released(self) -> asyncio.Future[None]:
        self._watchers.append(self.services.loop.create_future())
        return self._watchers[-1]

    def tell_watchers(self, error: StorageError | None) -> None:
        while self._watchers:
            watcher = self._watchers.pop()
            if not watcher.done():
                watcher.set_exception(error) if error else watcher.set_result(None)

    def adopt(self, encoded: Encoded) -> Stored:
        """Take in a value that an entry is about to refer to."""
        stored, schema = encoded.stored, encoded.schema
        if schema.hash not in self.loaded.schemas:
            self.loaded.schemas[schema.hash] = self._journal.new_schemas[schema.hash] = schema.json
        if stored.blob or stored.attached:
            self.loaded.blobs.update(filter(None, (stored.blob, *stored.attached)))
            self.services.frames.hold(encoded.frames)
        return stored

    def as_stored(self, value: Any) -> Encoded | None:
        stored = self.values.already_stored(value)
        if stored is None:
            return None
        return Encoded(stored, Schema(stored.schema, self.loaded.schemas[stored.schema]), {})

    async def store_value(self, value: Any) -> Stored:
        where = (self.services.blobs, self.state.id)
        if is_small(value):
            return self.adopt(encode(value, *where))
        return self.adopt(
            self.as_stored(value) or await self.services.threads.call(encode, value, *where)
        )

    def _forget_spent_inputs(self, node: Node) -> None:
        if node.step.kind == "router":  # It passes them on.
            return
        for edge in node.step.edges:
            if len(edge.source.children) == 1:
                spent = node.scope.nodes[edge.source.position].output
                self.values.forget(spent)
                if isinstance(spent, Stored):
                    self.services.frames.drop(spent.attached)
