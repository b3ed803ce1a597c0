"""Everything that a user can do with runs, whichever interface they come through.

A `run` argument is a run's id, a unique prefix of it, its key, or `last`.
"""

from collections.abc import AsyncIterator, Collection, Mapping
from typing import Any, Protocol, TypeVar

from falaj.contract.results import LogLine, Run, RunStatus, RunSummary, StepDetail, StepEvent, Value

Definition = TypeVar("Definition", contravariant=True)


class Operations(Protocol[Definition]):
    async def start(
        self,
        pipeline: Definition,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
    ) -> Run:
        """Queue a run and return it once it is stored. A `key` used before gives the first run."""

    async def run(
        self,
        pipeline: Definition,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
    ) -> Run:
        """Start a run and wait for it."""

    async def wait(self, run: str, timeout: float | None = None) -> Run:
        """Return the run once it has ended or needs someone."""

    def follow(self, run: str) -> AsyncIterator[StepEvent]:
        """Yield each step's changes from the run's beginning, until `wait` would return."""

    async def resume(self, run: str, *, wait: bool = True) -> Run:
        """Carry on after a pause or a crash. A run that has ended is returned as it is."""

    async def retry(
        self,
        run: str,
        *,
        repeat: Collection[str] = (),
        set: Mapping[str, Any] | None = None,
        wait: bool = True,
    ) -> Run:
        """Continue a failed run from its failed and unstarted steps.

        A step with an unknown outcome must be named in `repeat`, to do it again, or in `set`,
        to give the output that it should have had.
        """

    async def interrupt(self, run: str) -> Run:
        """Pause a run that this engine is carrying, stopping its steps. It is what Ctrl-C does."""

    async def get(self, run: str) -> Run:
        """The run as it stands."""

    async def runs(self, *, status: RunStatus | None = None, limit: int = 20) -> list[RunSummary]:
        """Runs, newest first."""

    async def step(self, run: str, step: str) -> StepDetail:
        """One step of a run, by its path."""

    async def value(self, run: str, step: str | None = None) -> Value:
        """The output of a completed run, or of one of its steps, not yet read."""

    async def output(self, run: str, step: str | None = None) -> Any:
        """The typed output of a completed run, or of one of its steps."""

    async def logs(self, run: str, step: str | None = None) -> list[LogLine]:
        """What the run's steps logged, oldest first."""
