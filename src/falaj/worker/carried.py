"""A run in the hands of this worker: it does what the machine asks, and records what happens."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from falaj.contract.errors import StorageError
from falaj.execution.faults import describe_fault
from falaj.execution.modules import RunCode
from falaj.machine import entries as e
from falaj.machine import fold
from falaj.machine.decide import Action, Do, advance
from falaj.machine.failures import cut_short
from falaj.machine.naming import stops_before
from falaj.machine.state import Node, Scope
from falaj.worker.attempt import Attempt, timed_out
from falaj.worker.job import Job
from falaj.worker.journal import Journal, Standing
from falaj.worker.keeping import Keeping
from falaj.worker.loading import Loaded
from falaj.worker.restoring import Restorer
from falaj.worker.reuse import Reuse
from falaj.worker.services import Services
from falaj.worker.side_jobs import FinishBlock, Prepare, RenderOutput, Restore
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
        self.keeping = Keeping(self.row, self.state, self.code, services)
        self.values = self.keeping.values
        self.restorer = Restorer(self)
        self.restored: set[Node] = set()
        self.reuse = Reuse(self, self.row.rerun_of) if self.row.rerun_of else None
        self.now = services.clock.now
        self._journal = Journal(self, self.row, self.state, services)
        self.log = self._journal.log
        self._jobs: dict[Node | Scope, Job] = {}
        self._timers: dict[Node | Scope, Job] = {}
        self._leaving: Literal["paused", "queued"] | None = None
        self._watchers: list[asyncio.Future[None]] = []
        self._may_step = True
        wants_environment = self.state.configured or self.state.graph.names_used & {
            "vars",
            "secrets",
        }
        self.is_prepared = not (wants_environment or self.reuse)

    def view(self, scope: Scope, node: Node | None) -> View:
        return View(self.values, self.keeping.environment, scope, node)

    def record(self, entry: e.Entry) -> None:
        fold.record(self.state, entry)

    def turn(self) -> None:
        """Act on everything that has changed."""
        state = self.state
        if not (self.is_prepared or self._jobs or self._leaving or self._journal.is_closed):
            self._launch(Prepare(self, state.root))
        while state.agenda and self.is_prepared and not self._journal.is_closed:
            actions = advance(state, self.now())
            if state.is_stepping:
                actions = self._held_step_first(actions)
            for wanted, subject in actions:
                if wanted is Do.STOP:
                    self._stop(subject)
                elif subject not in self._jobs and self._leaving is None:
                    self._do(wanted, subject)
        self._journal.changed()

    def _held_step_first(self, actions: list[Action]) -> list[Action]:
        """The one step is the one that the run stopped at, once any given outputs are in."""
        state = self.state
        nodes = [node for wanted, node in actions if wanted is Do.BEGIN and isinstance(node, Node)]
        if given := [node for node in nodes if node.path in state.given and not state.paused]:
            state.agenda.extend(node for node in nodes if node not in given)
            return [(wanted, s) for wanted, s in actions if wanted is not Do.BEGIN or s in given]
        return sorted(actions, key=lambda action: not getattr(action[1], "passed", True))

    def _do(self, wanted: Do, subject: Any) -> None:
        # An earlier action of this turn may have dealt with it, or failed its scope.
        if wanted is Do.BEGIN:
            if self.state.paused:
                self.state.held.append(subject)
            elif subject.status == "pending" and not subject.scope.halted:
                self._begin(subject)
        elif wanted is Do.WAKE:
            self._at(subject.retry_at, subject, self._wake)
        elif wanted is Do.WATCH:
            self._at(subject.attempt_started_at + subject.step.timeout, subject, self._expire)
        else:
            self._clear_timer(subject)
            self._launch((FinishBlock if wanted is Do.FINISH else RenderOutput)(self, subject))

    def _awaits_restoring(self, node: Node) -> bool:
        if not self.restorer.has_losses or node in self.restored:
            return False
        self._launch(Restore(self, node))
        return True

    def _begin(self, node: Node) -> None:
        if self._awaits_restoring(node):
            return
        state, step = self.state, node.step
        try:
            is_wanted = step.condition is None or step.condition(self.view(node.scope, node))
        except Exception as raised:
            how = self.keeping.record_of(node.scope, node, step.condition_references)
            error = self.keeping.shown_error(describe_fault(node.path, raised).error, how)
            self.record(e.Started(self.now(), node.path))
            self.record(e.Failed(self.now(), node.path, error))
            return
        if not is_wanted:
            self.record(e.Skipped(self.now(), node.path, "its 'if' was false"))
        elif given := state.given.get(node.path):
            self.record(
                e.Completed(self.now(), node.path, given.output, given.saved, instead="replaced")
            )
        elif stops_before(state, node) or (state.is_stepping and not self._may_step):
            self.record(e.Held(self.now(), node.path))
        else:
            self._may_step = False
            self._start(node)

    def _wake(self, node: Node) -> None:
        if self.state.paused:
            self.state.held.append(node)
        elif not self._awaits_restoring(node):
            self._start(node)

    def _start(self, node: Node) -> None:
        if not Attempt.starts_late(self, node):
            self.record(e.Started(self.now(), node.path))
        if node.block is None:
            self._launch(Attempt(self, node))

    async def start_now(self, node: Node, because: str | None) -> None:
        """For a step with an effect, only now that it has its slot: a crash puts it in doubt."""
        self.record(e.Started(self.now(), node.path, because))
        await self._journal.committed()
        if node.step.effect == "once" and not await self.services.lease.still_covers(self.row):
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

    def conclude(self, job: Job, entry: e.Entry | None) -> None:
        if job.is_over:
            return
        self._drop(job)
        if entry is not None:
            self.record(entry)
        if type(entry) is e.Completed and self.state.blobs:
            self.keeping.forget_spent_inputs(self.state.nodes[entry.step])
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
        if self.state.paused and self.is_prepared:
            return Standing("paused", releases=True)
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
        self.keeping.close()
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
