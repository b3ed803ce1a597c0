"""A run in the hands of this worker: it does what the machine asks, and records what happens."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from falaj.contract.errors import StorageError
from falaj.contract.results import StepError
from falaj.execution.modules import RunCode
from falaj.machine import entries as e
from falaj.machine import fold
from falaj.machine.decide import Do, advance
from falaj.machine.failures import cut_short, past_deadline
from falaj.machine.state import Node, Scope
from falaj.storage.rows import Message
from falaj.worker.attempt import Attempt, timed_out
from falaj.worker.beginning import Beginnings
from falaj.worker.budget import Budget, Spending
from falaj.worker.children import Children
from falaj.worker.collector import LARGE_RUN_NODES, space_collections
from falaj.worker.job import Job, RunFailure
from falaj.worker.journal import Journal
from falaj.worker.keeping import Keeping
from falaj.worker.kin import Kin
from falaj.worker.loading import Loaded
from falaj.worker.overtaking import Overtaking
from falaj.worker.restoring import Restorer
from falaj.worker.reuse import Reuse
from falaj.worker.services import Services
from falaj.worker.side_jobs import FinishBlock, JudgeRound, Prepare, Recall, RenderOutput
from falaj.worker.stay import Leaving, Stay
from falaj.worker.timers import Timers
from falaj.worker.view import View
from falaj.worker.waiting import Waits

GRACE = 10.0
"""How long a step with an effect gets to finish once it is no longer wanted."""

CANCELLED_PROCESS_GRACE = 3.0
"""Less for a program that someone has cancelled, since they expect it to be gone."""

_DEADLINE = "deadline"

logger = logging.getLogger("falaj")


class Carried:
    def __init__(
        self, loaded: Loaded, functions: Mapping[str, Callable[..., Any]], services: Services
    ) -> None:
        self.loaded, self.services, self.now = loaded, services, services.clock.now
        self.row, self.version, self.state = loaded.row, loaded.version, loaded.state
        state = self.state
        self.folder = self.version.folder
        self.code = RunCode(self.version.code_origin, functions)
        self.keeping = Keeping(self.row, state, self.code, services)
        self.values = self.keeping.values
        self.budget = Budget(self.row, state, services.stores.allowances)
        self.restorer = Restorer(self)
        # While a run was at rest, a rerun of it may have done what must happen only once.
        may_be_overtaken = self.row.sequence and state.graph.has_once_steps
        has_past = self.row.rerun_of or state.options.lost
        self.reuse = Reuse(self) if has_past or may_be_overtaken else None
        self._beginnings = Beginnings(self)
        self._timers = Timers(services.clock, self.turn)
        self.stay = Stay(self, self._timers)
        self._journal = Journal(self.stay, self.row, state, services)
        self.committed = self._journal.committed
        self._jobs: dict[Node | Scope, Job] = {}
        self._has_held_back = self._is_large = False
        self._covered_at = time.monotonic()
        self._messages_read: set[int] = set()
        self.is_prepared = not (state.uses_environment or self.row.rerun_of or state.has_deliveries)
        for node in state.root.nodes:
            if node.is_executing:  # Its start was stored with the new run.
                self.launch(Attempt(self, node))

    @cached_property
    def waits(self) -> Waits:
        return Waits(self)

    @cached_property
    def spending(self) -> Spending:
        return Spending(self.row, self.state, self.services.stores.store)

    @cached_property
    def kin(self) -> Kin:
        return Kin(self.row, self.services.loader)

    @cached_property
    def overtaking(self) -> Overtaking:
        return Overtaking(self.loaded, self.services.stores.store, self.services.loader)

    @cached_property
    def children(self) -> Children:
        return Children(self)

    @property
    def is_closed(self) -> bool:
        return self._journal.is_closed

    @property
    def has_jobs(self) -> bool:
        return bool(self._jobs)

    def view(self, scope: Scope, node: Node | None) -> View:
        return View(self.values, self.keeping.environment, scope, node)

    def record(self, entry: e.Entry) -> None:
        fold.record(self.state, entry)

    def log_for(self, node: Node, level: str, text: str, attempt: int | None = None) -> None:
        """Any thread may call this."""
        if node.step.record == "full":
            self._journal.log(node.path, attempt or node.attempts, level, self.keeping.masked(text))

    def receive(self, messages: Iterable[Message]) -> bool:
        """Returns whether any was new. They leave the inbox in the commit that acts on them."""
        new = [message for message in messages if message.id not in self._messages_read]
        if not new or self.is_closed or self.state.ended:
            return False
        for message in new:
            self._messages_read.add(message.id)
            self._journal.consumed.append(message.id)
            if message.about:
                self.waits.runs.on_ended(message.about)
            for entry in e.unpack_entries(message.entries) if message.entries else ():
                self.record(entry)
                if isinstance(entry, e.Signalled):
                    self.waits.listeners.on_signal(len(self.state.signals) - 1)
        self.stay.renew()
        return True

    def turn(self) -> None:
        """Act on everything that has changed."""
        if self._journal.is_closed:
            return
        try:
            self._act()
        except Exception as error:  # A fault of ours must not leave anyone waiting for ever.
            logger.exception("Run %s cannot be carried on, and is left as it is.", self.row.id)
            self._journal.on_trouble(StorageError(f"The run cannot be carried on: {error!r}"), True)
        self._journal.changed()

    def _act(self) -> None:
        state, stay = self.state, self.stay
        if len(state.nodes) > LARGE_RUN_NODES and not self._is_large:
            self._is_large = True
            space_collections(self, True)
        if state.graph.deadline:
            self._keep_deadline()
        if not (self.is_prepared or self._jobs or stay.leaving):
            self.launch(Prepare(self, state.root))
        while state.agenda and self.is_prepared:
            actions = advance(state, self.now())
            if state.is_stepping:
                actions = self._beginnings.in_order(actions)
            for wanted, subject in actions:
                if wanted is Do.STOP:
                    self._stop(subject)
                elif stay.leaving:
                    stay.has_work_left = True
                elif wanted is Do.RECALL or subject not in self._jobs:
                    self._do(wanted, subject)
        if state.paused and not (self._has_held_back or state.is_stepping):
            self._hold_back_throttled()
        self._has_held_back = state.paused

    def _hold_back_throttled(self) -> None:
        """A step that waits for its permit has not started, so a pause does not wait for it."""
        for job in list(self._jobs.values()):
            if isinstance(job, Attempt) and job.node.step.throttle and job.node.status != "running":
                self._drop(job)
                self.state.held.append(job.node)

    def _keep_deadline(self) -> None:
        deadline = self.state.deadline
        if deadline is None or self.state.ended:
            self._timers.clear(_DEADLINE)
        elif deadline <= self.now():
            self.record(past_deadline(self.state, self.now()))
        else:
            self._timers.set(_DEADLINE, deadline, lambda: None, leads_to_work=False)

    def _do(self, wanted: Do, subject: Any) -> None:
        # An earlier action of this turn may have dealt with it, or halted its scope.
        if wanted is Do.BEGIN:
            self._beginnings.begin(subject)
        elif wanted is Do.AWAIT:
            self.waits.look(subject)
        elif wanted is Do.WAKE:
            self.at(subject.retry_at or 0, subject, self._beginnings.wake, leads_to_work=True)
        elif wanted is Do.WATCH:
            self.at(subject.attempt_started_at + subject.step.timeout, subject, self._expire, False)
        elif wanted is Do.JUDGE:
            self._judge_round(subject)
        elif wanted is Do.RECALL:
            self._stop(subject)
            if subject not in self._jobs:
                self.launch(Recall(self, subject))
        else:
            self.clear_timer(subject)
            self.launch((FinishBlock if wanted is Do.FINISH else RenderOutput)(self, subject))

    def _judge_round(self, node: Node) -> None:
        """At once if it can be, so that a round's end and the next one's start share a commit."""
        block, job = node.block, JudgeRound(self, node)
        is_between_rounds = block and not (block.under_way or block.is_over or block.failure)
        if node.status != "running" or node.scope.halted or not is_between_rounds:
            return
        if self.restorer.has_losses:
            self.launch(job)
        else:
            self.record(job.verdict())

    async def start_now(self, node: Node, because: str | None) -> None:
        """For a step with an effect, only now that it has its slot: a crash puts it in doubt."""
        await self.budget.charge_start(node)
        self.record(e.Started(self.now(), node.path, because))
        await self.committed()

    async def require_lease(self, is_vital: bool) -> None:
        """Just before a call: this process may have been frozen since it last heard of the run."""
        lease, asked_at = self.services.lease, time.monotonic()
        if is_vital or asked_at - self._covered_at > lease.seconds / 4:
            if not await lease.still_covers(self.row):
                self.disown()
                raise asyncio.CancelledError
            self._covered_at = asked_at

    def _expire(self, node: Node) -> None:
        self.record(e.Expired(self.now(), node.path, timed_out(node)))

    def launch(self, job: Job) -> None:
        self._jobs[job.subject] = job
        self._journal.after_commit(job.launch)

    def is_busy_with(self, subject: Node | Scope) -> bool:
        return subject in self._jobs

    def at(
        self, when: float, node: Node, action: Callable[[Node], None], leads_to_work: bool
    ) -> None:
        def fire() -> None:
            if self.stay.leaving or self.is_closed:
                self.stay.has_work_left = True
            else:
                action(node)

        self._timers.set(node, when, fire, leads_to_work)

    def clear_timer(self, subject: Node | Scope) -> None:
        self._timers.clear(subject)

    def conclude(self, job: Job, entry: e.Entry | None) -> None:
        if job.is_over:
            return
        self._drop(job)
        if type(entry) is e.Completed:
            self._complete(self.state.nodes[entry.step], entry)
        elif entry is not None:
            self.record(entry)
        self.turn()

    def _complete(self, node: Node, entry: e.Completed) -> None:
        over = self._state_limit_passed_by(node, entry) if self.budget.allowances else None
        if over:
            self.record(e.Aborted(self.now(), over))
        # What has happened outside is recorded even so.
        if over is None or node.step.effect != "none":
            self.record(entry)
        elif node.status != "pending":
            self.record(e.Failed(self.now(), node.path, over))
        if self.state.blobs:
            self.keeping.forget_spent_inputs(node)

    def _state_limit_passed_by(self, node: Node, entry: e.Completed) -> StepError | None:
        if not (entry.saved and self.budget.watches_state):
            return None
        writes = self.values.writes(node, entry.output or fold.derived_output(node), entry.saved)
        try:
            self.budget.require_room(node, self.values, writes)
        except RunFailure as failure:
            return failure.error
        return None

    def _drop(self, job: Job) -> None:
        del self._jobs[job.subject]
        job.abandon()

    def _stop(self, subject: Node | Scope, even_shielded: bool = False) -> None:
        self.clear_timer(subject)
        if isinstance(subject, Node) and subject.step.kind == "wait":
            self.waits.forget(subject)
        job = self._jobs.get(subject)
        if job is None or (job.is_shielded and not even_shielded):
            return
        if isinstance(job, Attempt) and job.gets_time_to_finish:
            if not self.stay.leaving:  # A run that only changes hands wants the whole result.
                job.warn()
            is_hurried = self.state.outcome == "cancelled" and job.node.step.runs_in != "worker"
            grace = CANCELLED_PROCESS_GRACE if is_hurried and not self.stay.leaving else GRACE
            job.set_timer(self.now() + grace, lambda: self.conclude(job, self._cut_short(job)))
            return
        self._drop(job)
        if isinstance(job, Attempt) and job.node.status == "running":
            self.record(self._cut_short(job))

    def _cut_short(self, attempt: Attempt) -> e.Entry:
        return cut_short(self.state, attempt.node, self.now(), False, attempt.was_called)

    def leave(self, status: Leaving) -> None:
        """Stop its steps and give the run up, for a person to resume or any worker to take."""
        stay = self.stay
        if self.is_closed or stay.leaving:
            return
        stay.leaving, stay.has_work_left = status, self.has_jobs or not self.is_prepared
        for subject in list(self._jobs):
            self._stop(subject, even_shielded=True)
        self.turn()

    def disown(self) -> None:
        """Write nothing more for it."""
        self.stay.let_go(is_fenced=True)

    def shut_down(self) -> None:
        self._journal.close()
        for job in self._jobs.values():
            job.abandon()
        self._jobs.clear()
        self._timers.stop()
        self.keeping.close()
        if self._is_large:
            space_collections(self, False)
