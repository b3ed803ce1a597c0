"""A run's state, as the results that operations return."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from falaj.contract.errors import RefusedError, StorageError
from falaj.contract.results import (
    LogLine,
    Run,
    RunSummary,
    StepEvent,
    StepSummary,
    Value,
    Wait,
)
from falaj.engine.backend import Backend
from falaj.engine.replays import Freeze
from falaj.engine.resting import family
from falaj.execution.modules import RunCode
from falaj.launch.new_run import Draft
from falaj.machine.entries import Begun, Entry, Options, Reported
from falaj.machine.sources import NULL, Source
from falaj.machine.state import NO_OPTIONS, Node, RunState
from falaj.machine.summaries import moment, summarise, waits
from falaj.machine.synopsis import rows_of
from falaj.storage.blobs import BlobStore
from falaj.storage.rows import RunRow
from falaj.values.bulk import collector_paused
from falaj.values.decode import Reader
from falaj.values.json_form import to_json_summary
from falaj.worker.loading import Loaded, replayed, unpack_logs
from falaj.worker.run_values import RunValues
from falaj.worker.stores import Stores

PRUNED = "This run has been pruned: its inputs, steps and output are gone."


def _heading(row: RunRow) -> dict[str, Any]:
    return {
        "id": row.id,
        "pipeline": row.pipeline,
        "label": row.label,
        "hash": row.hash,
        "key": row.key,
        "status": row.status,
        "created_at": datetime.fromtimestamp(row.created_at, UTC),
        "ended_at": moment(row.ended_at),
    }


def to_summary(row: RunRow) -> RunSummary:
    return RunSummary(**_heading(row))


def _read(run: Loaded, blobs: BlobStore, may_import: bool, read: Callable[[RunValues], Any]) -> Any:
    importer = (
        RunCode(run.version.code_origin, {}).class_finder(run.state.is_imported)
        if may_import
        else None
    )
    try:
        return read(RunValues(run.state, Reader(blobs, run.state.schemas, importer)))
    except FileNotFoundError as error:
        raise StorageError(f"The stored output {error.filename} is missing.") from None


def lazy_value(loaded: Loaded, blobs: BlobStore, read: Callable[[RunValues], Any]) -> Value:
    return Value(lambda may_import: _read(loaded, blobs, may_import, read))


def source_value(loaded: Loaded, blobs: BlobStore, source: Source) -> Value:
    return lazy_value(loaded, blobs, lambda values: values.get(source))


class _Contents:
    __slots__ = ("_blobs", "_origin", "_row")

    def __init__(self, row: RunRow, origin: Loaded | Draft | Freeze, blobs: BlobStore) -> None:
        """A loaded run's state must no longer change."""
        self._row, self._origin, self._blobs = row, origin, blobs

    @property
    def _run(self) -> Loaded:
        if isinstance(self._origin, Draft):
            self._origin = replayed(self._row, self._origin.version, self._origin.entries)
        elif not isinstance(self._origin, Loaded):
            self._origin = self._origin()
        return self._origin

    def inputs(self, may_import: bool) -> Any:
        return source_value(self._run, self._blobs, self._run.state.root.data).load(may_import)

    def output(self, may_import: bool) -> Any:
        if self._row.status != "completed":
            return None
        source = self._run.state.root.output or NULL
        return source_value(self._run, self._blobs, source).load(may_import)

    def state(self, may_import: bool) -> Any:
        return _read(
            self._run,
            self._blobs,
            may_import,
            lambda values: values.state_at(values.state.root, None),
        )

    @collector_paused()
    def steps(self) -> dict[str, StepSummary]:
        return {node.path: summarise(node) for node in self._run.state.walk()}

    def reads(self) -> list[str]:
        traces = (node.result.trace for node in self._run.state.nodes.values() if node.result)
        return list({path: None for trace in traces if trace for path, _ in trace.files})


class _Pruned:
    def inputs(self, may_import: bool) -> Any:
        return {}

    state = inputs

    def output(self, may_import: bool) -> None:
        return None

    def steps(self) -> dict[str, StepSummary]:
        return {}

    def reads(self) -> list[str]:
        return []


def _run(row: RunRow, origin: Loaded | Draft, options: Options, blobs: BlobStore) -> Run:
    return Run(
        **_heading(row),
        error=None,
        contents=_Contents(row, origin, blobs),
        limits=origin.version.graph.limits,
        parent=options.ancestry.parent if options.ancestry else None,
        file=origin.version.origin.file,
        dry_run=options.dry_run,
        rerun_of=options.rerun_of,
        trigger=options.trigger,
        notices=options.notices,
    )


def _waits(state: RunState, blobs: BlobStore) -> list[Wait]:
    return [] if state.ended else waits(state, Reader(blobs, state.schemas).read)


def new_run(row: RunRow, draft: Draft, blobs: BlobStore) -> Run:
    options = next(entry.options for entry in draft.entries if isinstance(entry, Begun))
    return _run(row, draft, options or NO_OPTIONS, blobs)


def loaded_run(loaded: Loaded, blobs: BlobStore) -> Run:
    row, state = loaded.row, loaded.state
    run = _run(row, loaded, state.options, blobs)
    run.error = state.root.failure if row.status in ("failed", "cancelled") else None
    run.waiting_for, run.cost, run.usage = _waits(state, blobs), state.cost, state.usage
    return run


async def stored_run(backend: Backend, row: RunRow) -> Run:
    if row.pruned:
        return Run(**_heading(row), error=None, contents=_Pruned(), notices=(PRUNED,))
    own, freeze = await backend.replays.look(row)
    if is_ahead := own.row is not row:  # Someone has looked since `row` was read.
        own = await backend.loader.load(row)
    run = loaded_run(own, backend.blobs)
    run.contents = _Contents(row, own if is_ahead else freeze, backend.blobs)
    run.waiting_for = [*run.waiting_for, *await outside_waits(backend, own)]
    return run


async def outside_waits(stores: Stores, own: Loaded) -> list[Wait]:
    """What its children wait for, and the runs that hold its place."""
    row = own.row
    found = [
        replace(wait, run=child.row.id)
        async for child in family(stores, row, own)
        if child is not own
        for wait in _waits(child.state, stores.blobs)
    ]
    if row.status == "queued" and (holders := await stores.store.holding_back(row)):
        found.append(Wait("", "concurrency", remaining=tuple(holder.id for holder in holders)))
    return found


def output_source(loaded: Loaded, node: Node | None) -> Source:
    row = loaded.row
    if node is None:
        if row.status != "completed":
            raise RefusedError(
                f"Run {row.id} has no output: its status is {row.status}. "
                f"Name a completed step, or see `falaj show {row.id}`."
            )
        return loaded.state.root.output or NULL
    if node.status in ("completed", "skipped") or (node.handled and node.step.continues_on_error):
        return node.output
    raise RefusedError(f"Step {node.path!r} has no output: its status is {node.status}.")


def to_event(node: Node, entry: Entry, reader: Reader) -> StepEvent:
    rows, chunk = rows_of(node, reader.read), None
    if isinstance(entry, Reported) and entry.kind == "chunk":
        chunk = to_json_summary(reader.read(entry.value))
    items = node.block.count if node.block else None
    return StepEvent(
        node.path, datetime.fromtimestamp(entry.at, UTC), summarise(node), rows, items, chunk
    )


def to_log_lines(packs: list[bytes], step: str | None) -> list[LogLine]:
    """A block's lines are those of the steps inside it."""
    return [
        LogLine(datetime.fromtimestamp(at, UTC), path, attempt, level, text)
        for packed in packs
        for at, path, attempt, level, text in unpack_logs(packed)
        if step is None or path == step or path.startswith(f"{step}[")
    ]
