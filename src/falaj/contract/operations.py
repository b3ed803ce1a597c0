"""Everything that a user can do with runs, whichever interface they come through.

A `run` argument is a run's id, a unique prefix of it, its key, or `last`.
"""

from collections.abc import AsyncIterator, Collection, Mapping
from datetime import timedelta
from os import PathLike
from typing import Any, Protocol

from falaj.contract.archives import Exported
from falaj.contract.diffs import RunDiff
from falaj.contract.editing import Part
from falaj.contract.editor_operations import EditorOperations
from falaj.contract.fleet import Finding, WorkerSummary
from falaj.contract.release_operations import Definition, ReleaseOperations
from falaj.contract.results import (
    ConnectionSummary,
    LogLine,
    PipelineCost,
    Pruned,
    Run,
    RunStatus,
    RunSummary,
    StepDetail,
    StepEvent,
    Throttle,
    Value,
)
from falaj.contract.watching import ConnectionType
from falaj.contract.watching_operations import WatchingOperations
from falaj.contract.workspace_operations import WorkspaceOperations


class Operations(
    ReleaseOperations[Definition],
    WatchingOperations,
    WorkspaceOperations,
    EditorOperations,
    Protocol[Definition],
):
    async def start(
        self,
        pipeline: Definition,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        breaks: Collection[str] = (),
        dry_run: bool = False,
        trigger: str | None = None,
        event: Any = None,
    ) -> Run:
        """Queue a run and return it once it is stored. A `key` used before gives the first run.

        It pauses before each step in `breaks`. A dry run leaves out the steps with an effect.
        With `trigger` it begins as that trigger's runs do, given `event`.
        """

    async def run(
        self,
        pipeline: Definition,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        breaks: Collection[str] = (),
        dry_run: bool = False,
        trigger: str | None = None,
        event: Any = None,
    ) -> Run:
        """Start a run and wait for it."""

    async def wait(self, run: str, timeout: float | None = None) -> Run:
        """Return the run once it has ended or needs someone."""

    def follow(self, run: str) -> AsyncIterator[StepEvent]:
        """Yield each step's changes from the run's beginning, until `wait` would return."""

    async def resume(
        self,
        run: str,
        *,
        step: bool = False,
        repeat: Collection[str] = (),
        set: Mapping[str, Any] | None = None,
        wait: bool = True,
    ) -> Run:
        """Carry on after a pause, a breakpoint or a crash. An ended run is returned as it is.

        With `step` it pauses again after one step. `set` gives steps their outputs, and whatever
        followed from an earlier output is done again.
        """

    async def rerun(
        self,
        run: str,
        *,
        pipeline: Definition | None = None,
        inputs: Mapping[str, Any] | None = None,
        from_step: Collection[str] = (),
        breaks: Collection[str] = (),
        repeat: Collection[str] = (),
        set: Mapping[str, Any] | None = None,
        dry_run: bool = False,
        wait: bool = True,
    ) -> Run:
        """Make a new run that reuses each output whose settings, code, files and data stand.

        The document is read again from its file unless `pipeline` is given, and `inputs` go over
        the old ones. `from_step` and all that follows it run again regardless.
        """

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

    async def signal(self, run: str, name: str, payload: Any = None, *, wait: bool = True) -> Run:
        """Send a signal. It is kept until a step waits for it."""

    async def approve(
        self,
        run: str,
        step: str | None = None,
        *,
        form: Any = None,
        by: str | None = None,
        wait: bool = True,
    ) -> Run:
        """Decide an approval of the run or of a child. `step` is needed when several wait."""

    async def reject(
        self,
        run: str,
        step: str | None = None,
        *,
        form: Any = None,
        by: str | None = None,
        wait: bool = True,
    ) -> Run: ...

    async def cancel(self, run: str, *, reason: str | None = None, wait: bool = True) -> Run:
        """Stop its steps and children, then run its compensations and its `on_cancel`."""

    async def pause(self, run: str) -> Run:
        """Start nothing new. The run is paused once its running steps have finished."""

    async def set_throttle(
        self,
        name: str,
        *,
        concurrency: int | None = None,
        rate: int | None = None,
        per: str | float | timedelta = "1s",
    ) -> Throttle:
        """Limit the steps with `throttle: NAME`: how many at once, and how many `per` period."""

    async def throttles(self) -> list[Throttle]: ...

    async def delete_throttle(self, name: str) -> None: ...

    async def interrupt(self, run: str) -> Run:
        """Pause a run that this engine is carrying, stopping its steps. It is what Ctrl-C does."""

    async def get(self, run: str) -> Run:
        """The run as it stands."""

    async def runs(
        self,
        *,
        status: RunStatus | None = None,
        pipeline: str | None = None,
        limit: int = 20,
        before: str | None = None,
    ) -> list[RunSummary]:
        """Runs, newest first. `before` is the last run of the page before."""

    async def costs(self, since: str | float | timedelta | None = None) -> list[PipelineCost]:
        """What each pipeline has spent, in the kept runs that are no older than `since`."""

    async def step(self, run: str, step: str) -> StepDetail:
        """One step of a run, by its path."""

    async def value(self, run: str, step: str | None = None, *, part: Part = "output") -> Value:
        """The output of a completed run or of one of its steps, or another `part`, not yet read."""

    async def output(self, run: str, step: str | None = None) -> Any:
        """The typed output of a completed run, or of one of its steps."""

    async def logs(self, run: str, step: str | None = None) -> list[LogLine]:
        """What the run's steps logged, oldest first."""

    async def set_variable(self, name: str, value: Any) -> None:
        """Steps see it as `vars.NAME`, in this environment."""

    async def variables(self) -> dict[str, Any]: ...

    async def delete_variable(self, name: str) -> None: ...

    async def set_secret(self, name: str, value: str) -> None:
        """Steps see it as `secrets.NAME`. It is stored encrypted, and masked wherever it shows."""

    async def secrets(self) -> list[str]:
        """Their names."""

    async def delete_secret(self, name: str) -> None: ...

    async def set_connection(
        self, name: str, type: str, fields: Mapping[str, Any]
    ) -> ConnectionSummary:
        """Steps name it in `connection`. It is stored encrypted, and its credentials are masked."""

    async def connections(self) -> list[ConnectionSummary]: ...

    async def connection_types(self) -> list[ConnectionType]:
        """The installed types of connection, with their fields."""

    async def test_connection(self, name: str) -> str:
        """Reach its service and say what answered. Raises `RefusedError` with the cause."""

    async def delete_connection(self, name: str) -> None: ...

    async def prune(self, older_than: str | float | timedelta | None = None) -> Pruned:
        """Delete the runs that have outlived their `retention`, or ended more than so long ago."""

    async def diff(self, before: str, after: str) -> RunDiff:
        """Which inputs, steps, settings, code and outputs differ. Nothing private is read."""

    async def export(self, run: str, file: str | PathLike[str]) -> Exported:
        """Write a run's document, journal, logs and outputs to a file, with nothing private."""

    async def import_run(self, file: str | PathLike[str]) -> Run:
        """Store an exported run as a record to look at or rerun. None of it is run."""

    async def declared_inputs(self, pipeline: Definition) -> dict[str, Any] | None:
        """Each input's JSON Schema, or None when the pipeline accepts any."""

    async def workers(self) -> list[WorkerSummary]:
        """The processes that carry runs, in every workspace, oldest first."""

    async def doctor(self) -> list[Finding]:
        """Try the database, storage, key, cluster and step packages, and list the extras."""
