"""A run's state, as the results that operations return."""

import dataclasses
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from falaj.contract.errors import RefusedError, StorageError
from falaj.contract.results import Cost, LogLine, Run, RunSummary, StepEvent, Usage, Value, Wait
from falaj.definition.version import Version
from falaj.engine.resting import family
from falaj.execution.modules import RunCode
from falaj.launch.new_run import Draft
from falaj.machine.entries import Begun, Entry, Options, Reported
from falaj.machine.sources import NULL, Source
from falaj.machine.state import NO_OPTIONS, Node, RunState
from falaj.machine.summaries import moment, summarise, waits
from falaj.storage.blobs import LocalBlobs
from falaj.storage.rows import RunRow
from falaj.values.decode import Reader
from falaj.values.json_form import to_json_summary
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
        importer = (
            RunCode(run.version.origin, {}).class_finder(run.state.is_imported)
            if may_import
            else None
        )
        try:
            return read(RunValues(run.state, Reader(blobs, run.state.schemas, importer)), run)
        except FileNotFoundError as error:
            raise StorageError(f"The stored output {error.filename} is missing.") from None

    return Value(load)


def source_value(loaded: Loaded, blobs: LocalBlobs, source: Source) -> Value:
    return lazy_value(lambda: loaded, blobs, lambda values, _: values.get(source))


def _run(
    row: RunRow,
    version: Version,
    options: Options,
    loaded: Callable[[], Loaded],
    blobs: LocalBlobs,
    is_new: bool = False,
) -> Run:
    """`loaded` is called only for what is asked, and must give a state that no longer changes."""
    state = None if is_new else loaded().state

    def output(run: Loaded) -> Source:
        return (run.state.root.output if row.status == "completed" else None) or NULL

    return Run(
        **_heading(row),
        error=state.root.failure if state and row.status in ("failed", "cancelled") else None,
        stored_inputs=lazy_value(
            loaded, blobs, lambda values, run: values.get(run.state.root.data)
        ),
        stored_output=lazy_value(loaded, blobs, lambda values, run: values.get(output(run))),
        stored_state=lazy_value(
            loaded, blobs, lambda values, run: values.state_at(run.state.root, None)
        ),
        load_steps=lambda: {node.path: summarise(node) for node in loaded().state.walk()},
        waiting_for=_waits(state, blobs) if state else (),
        cost=state.cost if state else Cost(),
        usage=state.usage if state else Usage(),
        load_reads=lambda: _reads(loaded().state),
        limits=version.graph.limits,
        parent=options.ancestry.parent if options.ancestry else None,
        file=version.origin.file,
        dry_run=options.dry_run,
        rerun_of=options.rerun_of,
        notices=options.notices,
    )


def _reads(state: RunState) -> list[str]:
    traces = (node.result.trace for node in state.nodes.values() if node.result)
    return list({path: None for trace in traces if trace for path, _ in trace.files})


def _waits(state: RunState, blobs: LocalBlobs) -> list[Wait]:
    return waits(state, Reader(blobs, state.schemas).read)


def new_run(row: RunRow, draft: Draft, loaded: Callable[[], Loaded], blobs: LocalBlobs) -> Run:
    options = next(entry.options for entry in draft.entries if isinstance(entry, Begun))
    return _run(row, draft.version, options or NO_OPTIONS, loaded, blobs, is_new=True)


def loaded_run(loaded: Loaded, blobs: LocalBlobs) -> Run:
    return _run(loaded.row, loaded.version, loaded.state.options, lambda: loaded, blobs)


async def stored_run(stores: Stores, row: RunRow) -> Run:
    if not row.pruned:
        own, *below = [loaded async for loaded in family(stores, row)]
        run = loaded_run(own, stores.blobs)
        theirs = [
            replace(wait, run=child.row.id)
            for child in below
            for wait in _waits(child.state, stores.blobs)
        ]
        return dataclasses.replace(run, waiting_for=[*run.waiting_for, *theirs]) if theirs else run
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


def to_event(node: Node, entry: Entry, reader: Reader) -> StepEvent:
    output, rows, chunk = node.output, None, None
    if isinstance(output, Stored) and len(output.attached) == 1 and output.blob is None:
        value = reader.read(output)
        rows = value.rows if isinstance(value, Table) else None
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
