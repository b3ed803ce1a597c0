"""`Harness`: one pipeline, on an engine that exists only for a test."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from datetime import timedelta
from tempfile import TemporaryDirectory
from typing import Any, Self
from unittest.mock import patch

from falaj.contract.clock import MovableClock
from falaj.contract.errors import InputError, RefusedError
from falaj.contract.results import Run, Wait
from falaj.definition.durations import parse_duration
from falaj.engine.base import Definition, as_pipeline
from falaj.engine.sync_engine import Engine
from falaj.testing import timing
from falaj.testing.firing import fired
from falaj.testing.replacements import Replacements, graphs_reached

LOOK_SECONDS = 0.01


class Harness:
    """Use it with `with`. Runs and their outputs can be read until it closes."""

    def __init__(
        self,
        pipeline: Definition,
        *,
        variables: Mapping[str, Any] | None = None,
        secrets: Mapping[str, str] | None = None,
        connections: Mapping[str, Mapping[str, Any]] | None = None,
        published: Sequence[Definition] = (),
    ) -> None:
        """A connection is its fields and its `type`. `published` are started by name."""
        self.pipeline = as_pipeline(pipeline)
        self.clock = MovableClock()
        self._graph = self.pipeline.check().graph
        others = [as_pipeline(other) for other in published]
        self._replacements = Replacements(graphs_reached([self.pipeline, *others]))
        with ExitStack() as stack:
            home = stack.enter_context(TemporaryDirectory(prefix="falaj-test-"))
            self.engine = stack.enter_context(self._engine_in(home))
            for name, value in (variables or {}).items():
                self.engine.set_variable(name, value)
            for name, secret in (secrets or {}).items():
                self.engine.set_secret(name, secret)
            for name, given in (connections or {}).items():
                fields = dict(given)
                if "type" not in fields:
                    raise InputError(f"The connection {name!r} needs a 'type', such as 'sql'.")
                self.engine.set_connection(name, fields.pop("type"), fields)
            for other in others:
                self.engine.publish(other)
            self._opened = stack.pop_all()

    def _engine_in(self, home: str) -> Engine:
        # The developer's settings may name a real database or blob store.
        with patch.dict(os.environ):
            for name in [name for name in os.environ if name.startswith("FALAJ_")]:
                del os.environ[name]
            os.environ["FALAJ_LEASE"] = "3650d"  # A jump of the clock must not look like a crash.
            engine: Engine = Engine(home=home, clock=self.clock, stand_ins=self._replacements)
        return engine

    def replace(self, step: str, outcome: Any, *later: Any) -> Self:
        """Stand in for a step id, a path such as `each[2].fetch`, or a step type.

        An outcome is an output, an exception to raise, or a function whose parameters are filled
        as in a `call` step, and from `settings`. Each attempt takes the next, on through the
        rounds of a loop, and the last repeats. Each item of a `for_each` starts from the first.
        """
        self._replacements.put(step, (outcome, *later))
        return self

    def allow(self, step: str) -> Self:
        """Let a connector, or a step with `effect: once`, really run."""
        self._replacements.put(step, ())
        return self

    def run(self, inputs: Mapping[str, Any] | None = None, *, skip_delays: bool = True) -> Run:
        """Run the pipeline until it ends or needs someone, passing sleeps and retry delays.

        Without `skip_delays` it returns as soon as the run only waits.
        """
        return self.wait(self.engine.start(self.pipeline, inputs), skip_delays=skip_delays)

    def fire(
        self,
        trigger: str,
        event: Any = None,
        *,
        headers: Mapping[str, str] | None = None,
        skip_delays: bool = True,
    ) -> Run | None:
        """Start a run as that trigger would, and go on as `run` does. None if its `if` is false.

        A schedule's tick is the clock's present time.
        """
        started = self.engine._loop.call(
            fired(self.engine._engine, self.pipeline, trigger, event, headers or {})
        )
        return started and self.wait(started, skip_delays=skip_delays)

    def wait(self, run: Run | str | None = None, *, skip_delays: bool = True) -> Run:
        """As `run`, for a run that has been started, such as through `engine`."""
        return self._carry(self._find(run), math.inf if skip_delays else self.clock.now())

    def advance(self, duration: str | float | timedelta, run: Run | str | None = None) -> Run:
        """Move the clock, and return the run once it has done all that fell due on the way."""
        written = duration.total_seconds() if isinstance(duration, timedelta) else duration
        try:
            until = self.clock.now() + (parse_duration(written) or 0)
        except ValueError as error:
            raise InputError(f"The time to advance by {error}.") from None
        found = self._carry(self._find(run), until)
        self._move_to(until)
        return self._carry(found, until)

    def signal(
        self,
        name: str,
        payload: Any = None,
        *,
        run: Run | str | None = None,
        skip_delays: bool = True,
    ) -> Run:
        """Send a signal to the run, or to the child that waits for it, and go on as `run` does."""

        def takes_it(wait: Wait) -> bool:
            return wait.kind == "signal" and name in wait.remaining

        found = self._waiting(run, takes_it)[0]
        taker = next((wait.run for wait in found.waiting_for if takes_it(wait)), None)
        self.engine.signal(taker or found, name, payload, wait=False)
        return self.wait(found, skip_delays=skip_delays)

    def approve(
        self,
        step: str | None = None,
        *,
        form: Any = None,
        by: str | None = None,
        run: Run | str | None = None,
        skip_delays: bool = True,
    ) -> Run:
        """Approve, and go on as `run` does. `step` is needed when several approvals wait."""
        decided = self.engine.approve(self._asker(run, step), step, form=form, by=by, wait=False)
        return self.wait(decided, skip_delays=skip_delays)

    def reject(
        self,
        step: str | None = None,
        *,
        form: Any = None,
        by: str | None = None,
        run: Run | str | None = None,
        skip_delays: bool = True,
    ) -> Run:
        decided = self.engine.reject(self._asker(run, step), step, form=form, by=by, wait=False)
        return self.wait(decided, skip_delays=skip_delays)

    def cancel(self, reason: str | None = None, *, run: Run | str | None = None) -> Run:
        """Cancel the run, and return it once its compensations are over."""
        return self.wait(self.engine.cancel(self._find(run), reason=reason, wait=False))

    def calls(self, step: str) -> list[dict[str, Any]]:
        """The rendered settings of each attempt at a step or a step type, as they began."""
        return self._replacements.calls(step)

    def settings(self, step: str) -> dict[str, Any]:
        """The rendered settings of the latest attempt."""
        if calls := self.calls(step):
            return calls[-1]
        raise RefusedError(f"{step!r} has not been called, so it has no rendered settings.")

    def _find(self, run: Run | str | None) -> Run:
        return self.engine.get(run or "last")

    def _waiting(self, run: Run | str | None, is_wanted: Callable[[Wait], bool]) -> list[Run]:
        """The run, unless it is only children that it does not wait for that have such a wait."""
        found = self._find(run)
        heads = timing.heads(timing.family(self.engine, found))
        waiting = [head for head in heads if any(map(is_wanted, head.waiting_for))]
        return waiting if waiting and waiting[0].id != found.id else [found]

    def _asker(self, run: Run | str | None, step: str | None) -> Run:
        asker, *others = self._waiting(
            run, lambda w: w.kind == "approval" and step in (None, w.step)
        )
        if others:
            ids = ", ".join(one.id for one in (asker, *others))
            raise RefusedError(f"Several child runs wait for a decision. Give run= one of: {ids}.")
        return asker

    def _carry(self, run: Run, until: float) -> Run:
        """The clock jumps only while no step is running, so that none times out by it."""
        seen, heads = None, [run]
        while True:
            resting = {head.id for head in heads if self._comes_to_rest(head)}
            members = timing.family(self.engine, run := self.engine.get(run))
            if not (heads := timing.heads(members)):
                break
            is_at_rest = all(head.id in resting for head in heads)
            # A run that has just been told something still reads as waiting for a moment.
            earlier, seen = seen, [(member.status, member.waiting_for) for member in members]
            if seen != earlier or timing.is_at_work(members):
                continue
            if not (is_at_rest or timing.has_delays(members)):
                continue
            due = min(self._due_times(members), default=math.inf)
            # Timeouts pass only on the way to something else, never in place of an answer.
            is_answer_awaited = is_at_rest and until == math.inf
            if due > self.clock.now() and (is_answer_awaited or due > until):
                break
            self._move_to(due)
        self._replacements.raise_refusals()
        return run

    def _comes_to_rest(self, run: Run) -> bool:
        try:
            self.engine.wait(run, LOOK_SECONDS)
        except TimeoutError:
            return False
        return True

    def _due_times(self, members: Sequence[Run]) -> list[float]:
        times = list(timing.due_times(self.engine, self._graph, members))
        deadline = members[0].created_at.timestamp() + (self._graph.deadline or 0)
        return [*times, deadline] if deadline > self.clock.now() else times

    def _move_to(self, moment: float) -> None:
        self.clock.advance(max(moment - self.clock.now(), 0))

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.close()
        if failure is None:  # Runs made straight through `engine` count too.
            self._replacements.raise_refusals()
