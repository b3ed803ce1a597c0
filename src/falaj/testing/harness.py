"""`Harness`: one pipeline, on an engine that exists only for a test."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import timedelta
from tempfile import TemporaryDirectory
from typing import Any, Self
from unittest.mock import patch

from falaj.contract.clock import MovableClock
from falaj.contract.errors import InputError, RefusedError
from falaj.contract.results import Run
from falaj.definition.durations import parse_duration
from falaj.engine.base import Definition, as_pipeline
from falaj.engine.sync_engine import Engine
from falaj.testing.replacements import Replacements

LOOK_SECONDS = 0.01


class Harness:
    """Use it with `with`. Runs and their outputs can be read until it closes."""

    def __init__(
        self,
        pipeline: Definition,
        *,
        variables: Mapping[str, Any] | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> None:
        self.pipeline = as_pipeline(pipeline)
        self.clock = MovableClock()
        graph = self.pipeline.check().graph
        self._replacements = Replacements(graph)
        self._timeouts = {step.name: step.timeout for step in graph.body.walk()}
        with ExitStack() as stack:
            home = stack.enter_context(TemporaryDirectory(prefix="falaj-test-"))
            self.engine = stack.enter_context(self._engine_in(home))
            for name, value in (variables or {}).items():
                self.engine.set_variable(name, value)
            for name, secret in (secrets or {}).items():
                self.engine.set_secret(name, secret)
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
        as in a `call` step, and from `settings`. Each attempt takes the next; the last repeats.
        """
        self._replacements.put(step, (outcome, *later))
        return self

    def allow(self, step: str) -> Self:
        """Let a connector, or a step with `effect: once`, really run."""
        self._replacements.put(step, ())
        return self

    def run(self, inputs: Mapping[str, Any] | None = None, *, skip_delays: bool = True) -> Run:
        """Run the pipeline. Without `skip_delays` it returns as soon as the run only waits."""
        return self.wait(self.engine.start(self.pipeline, inputs), skip_delays=skip_delays)

    def wait(self, run: Run | str = "last", *, skip_delays: bool = True) -> Run:
        """As `run`, for a run that has been started, such as through `engine`."""
        return self._carry(run, math.inf if skip_delays else self.clock.now())

    def advance(self, duration: str | float | timedelta, run: Run | str = "last") -> Run:
        """Move the clock, and return the run once it has done all that fell due on the way."""
        written = duration.total_seconds() if isinstance(duration, timedelta) else duration
        try:
            until = self.clock.now() + (parse_duration(written) or 0)
        except ValueError as error:
            raise InputError(f"The time to advance by {error}.") from None
        found = self._carry(run, until)
        self._move_to(until)
        return found

    def calls(self, step: str) -> list[dict[str, Any]]:
        """The rendered settings of each attempt at a step or a step type, as they began."""
        return self._replacements.calls(step)

    def settings(self, step: str) -> dict[str, Any]:
        """The rendered settings of the latest attempt."""
        if calls := self.calls(step):
            return calls[-1]
        raise RefusedError(f"{step!r} has not been called, so it has no rendered settings.")

    def _carry(self, run: Run | str, until: float) -> Run:
        """The clock jumps only while no step is running, so that none times out by it."""
        while True:
            with suppress(TimeoutError):
                found = self.engine.wait(run, LOOK_SECONDS)
                break
            run = found = self.engine.get(run)
            if found.status == "waiting":
                due = min(self._due_times(found), default=None)
                if due is None or due > max(until, self.clock.now()):
                    break
                self._move_to(due)
        self._replacements.raise_refusals()
        return found

    def _due_times(self, run: Run) -> Iterator[float]:
        for path, step in run.steps.items():
            if step.retry_at:
                yield step.retry_at.timestamp()
            elif step.status == "running" and (
                timeout := self._timeouts.get(re.sub(r"\[\d+\]", "", path))
            ):
                yield self.engine.step(run, path).history[-1].started_at.timestamp() + timeout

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
