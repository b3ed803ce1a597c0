"""A run's state, as the results that operations return."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from falaj.contract.errors import RefusedError, StorageError
from falaj.contract.results import LogLine, Run, RunSummary, StepEvent, Value
from falaj.definition.version import Version
from falaj.execution.modules import RunCode
from falaj.launch.new_run import Draft
from falaj.machine.entries import Begun, Options
from falaj.machine.sources import NULL, Source
from falaj.machine.state import NO_OPTIONS, Node
from falaj.machine.summaries import moment, summarise, waits
from falaj.storage.blobs import LocalBlobs
from falaj.storage.rows import RunRow
from falaj.values.decode import Reader
from falaj.values.stored import Stored
from falaj.values.table import Table
from falaj.worker.loading import Loaded, unpack_logs
from falaj.worker.run_values import RunValues
from falaj.worker.stores import Stores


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


def lazy_value(
    loaded: Callable[[], Loaded], blobs: LocalBlobs, read: Callable[[RunValues, Loaded], Any]
) -> Value:
    def load(may_import: bool) -> Any:
        run = loaded()
        importer = RunCode(run.version.origin, {}).find if may_import else None
        try:
            return read(RunValues(run.state, Reader(blobs, run.state.schemas, importer)), run)
        except FileNotFoundError as error:
            raise StorageError(f"The stored output {error.filename} is missing.") from None

    return Value(load)


def source_value(loaded: Loaded, blobs: LocalBlobs, source: Source) -> Value:
    return lazy_value(lambda: loaded, blobs, lambda values, _: values.get(source))


def _run(
    row: RunRow, version: Version, options: Options, loaded: Callable[[], Loaded], blobs: LocalBlobs
) -> Run:
    """`loaded` is called only for what is asked, and must give a state that no longer changes."""
    return Run(
        **_heading(row),
        error=loaded().state.root.failure if row.status == "failed" else None,
        stored_inputs=lazy_value(
            loaded, blobs, lambda values, run: values.get(run.state.root.data)
        ),
        stored_output=lazy_value(
            loaded, blobs, lambda values, run: values.get(run.state.root.output or NULL)
        ),
        stored_state=lazy_value(
            loaded, blobs, lambda values, run: values.state_at(run.state.root, None)
        ),
        load_steps=lambda: {node.path: summarise(node) for node in loaded().state.root.walk()},
        waiting_for=waits(loaded().state) if row.status in ("paused", "waiting") else (),
        file=version.origin.file,
        dry_run=options.dry_run,
        rerun_of=options.rerun_of,
        notices=options.notices,
    )


def new_run(row: RunRow, draft: Draft, loaded: Callable[[], Loaded], blobs: LocalBlobs) -> Run:
    options = next(entry.options for entry in draft.entries if isinstance(entry, Begun))
    return _run(row, draft.version, options or NO_OPTIONS, loaded, blobs)


def loaded_run(loaded: Loaded, blobs: LocalBlobs) -> Run:
    return _run(loaded.row, loaded.version, loaded.state.options, lambda: loaded, blobs)


async def stored_run(stores: Stores, row: RunRow) -> Run:
    if not row.pruned:
        return loaded_run(await stores.loader.load(row), stores.blobs)
    nothing, no_keys = Value(lambda _: None), Value(lambda _: {})
    notice = "This run has been pruned: its inputs, steps and output are gone."
    return Run(
        **_heading(row),
        error=None,
        stored_inputs=no_keys,
        stored_output=nothing,
        stored_state=no_keys,
        load_steps=dict,
        notices=(notice,),
    )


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


def to_event(node: Node, at: float, blobs: LocalBlobs) -> StepEvent:
    output, rows = node.output, None
    if isinstance(output, Stored) and len(output.attached) == 1 and output.blob is None:
        value = Reader(blobs).read(output)
        rows = value.rows if isinstance(value, Table) else None
    items = node.block.opened.count if node.block else None
    return StepEvent(node.path, datetime.fromtimestamp(at, UTC), summarise(node), rows, items)


def to_log_lines(packs: list[bytes], step: str | None) -> list[LogLine]:
    """A block's lines are those of the steps inside it."""
    return [
        LogLine(datetime.fromtimestamp(at, UTC), path, attempt, level, text)
        for packed in packs
        for at, path, attempt, level, text in unpack_logs(packed)
        if step is None or path == step or path.startswith(f"{step}[")
    ]
