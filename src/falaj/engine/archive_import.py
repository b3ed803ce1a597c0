"""Storing the run in an archive as a record. The archive is untrusted, and none of it is run."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from falaj.contract.errors import DefinitionError, FalajError, InputError, RefusedError
from falaj.contract.results import ENDED, Run
from falaj.definition.document import DEFAULT_RETENTION
from falaj.definition.version import Bundle, Origin, Version, load_version, new_version
from falaj.engine import presenting
from falaj.engine.archive_file import DOCUMENT, JOURNAL, LOGS, Archive, Damaged
from falaj.engine.archive_values import Adoption, map_values
from falaj.engine.backend import Backend
from falaj.launch.new_run import ID_LENGTH, new_row
from falaj.machine import entries as e
from falaj.machine.fold import apply
from falaj.machine.state import RunState
from falaj.machine.summaries import moment, summarise
from falaj.storage.rows import NewRun, RunRow
from falaj.values.decode import Reader
from falaj.worker.loading import Loaded

MAX_STEPS = 2_000_000
"""Counting each item's. One small entry could otherwise open any number of items."""


class _Contents(msgspec.Struct, frozen=True):
    archive: Archive
    version: Version
    entries: list[e.Entry]
    logs: bytes


async def import_run(
    open_backend: Callable[[], Awaitable[Backend]],
    file: str | os.PathLike[str],
    confined_to: Path | None,
) -> Run:
    # The archive's own origin would choose the folders that code is imported from.
    origin = Origin(str(confined_to or os.getcwd()), is_untrusted=confined_to is not None)
    with _opened(file) as opened:
        contents = await asyncio.to_thread(_read, opened, origin)
        backend = await open_backend()  # Only now, so that a wrong file makes no database.
        place = await _place_for(backend, contents)
        if isinstance(place, RunRow):
            return await presenting.stored_run(backend, place)
        new = await asyncio.to_thread(_adopted, backend, contents, place)
    return await presenting.stored_run(backend, await backend.committer.create(new, lambda _: None))


@contextmanager
def _opened(file: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    try:
        with open(file, "rb") as opened:
            yield opened
    except Damaged as cause:
        raise InputError(f"{file} cannot be imported: {cause}. Nothing was changed.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be imported: {error.strerror}.") from None


@contextmanager
def _blaming(cause: str) -> Iterator[None]:
    """Made-up data can break a decoder or the fold in any way, and each way is a refusal."""
    try:
        yield
    except DefinitionError as error:
        raise Damaged(f"{cause} ({error})") from None
    except (Damaged, FalajError, OSError):
        raise
    except Exception as error:
        raise Damaged(f"{cause} ({type(error).__name__}: {str(error)[:200]})") from None


def _read(file: IO[bytes], origin: Origin) -> _Contents:
    with _blaming("it is damaged"):
        archive = Archive(file)
        document, journal, logs = map(archive.read, (DOCUMENT, JOURNAL, LOGS))
    if not re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", archive.manifest.run):
        raise Damaged("its run has no valid id")
    with _blaming("its document cannot be read"):
        theirs = load_version(document)
        bundle = Bundle({}, {}) if origin.is_untrusted else None
        version = new_version(theirs.graph, theirs.document, origin, {}, bundle)
    with _blaming("its logs cannot be read"):
        presenting.to_log_lines([logs], None)
    with _blaming("its journal is damaged, or was written by a newer Falaj"):
        return _Contents(archive, version, e.unpack_entries(journal), logs)


def _history(entries: list[e.Entry]) -> list[tuple[str, float]]:
    """What tells one journal from another, and stays the same through an import."""
    return [(type(n).__name__, n.at) for n in entries if not isinstance(n, e.Imported | e.Paused)]


async def _place_for(backend: Backend, contents: _Contents) -> RunRow | str:
    """The run if it is here already, or else a free id: its own, unless another run has that."""
    own, history = contents.archive.manifest.run, _history(contents.entries)
    seed = e.pack_entries([own, backend.home.place, history])
    for id in (own, blake2b(seed, digest_size=ID_LENGTH // 2).hexdigest()):
        row = await backend.store.run_by_id(id)
        if row is None:
            return id
        if backend.home.holds(row) and _history(await backend.loader.entries(row)) == history:
            return row
    raise RefusedError(
        f"Run {own} cannot be imported, since other runs have the ids it could take."
    )


def _adopted(backend: Backend, contents: _Contents, id: str) -> NewRun:
    adoption, version, now = (
        Adoption(contents.archive, backend.blobs, id),
        contents.version,
        backend.clock.now(),
    )
    try:
        with _blaming("a stored output in it is damaged"):
            entries = [_unlinked(entry) for entry in map_values(contents.entries, adoption.adopt)]
        with _blaming("its journal does not replay"):
            state = _replayed(id, version, entries)
            row = _row(backend, version, state, entries[0].at, now)
            presenting.loaded_run(Loaded(row, version, state), backend.blobs)
        with _blaming("a value in it cannot be read"):
            for stored in adoption.values:
                Reader(backend.blobs, {stored.schema: state.schemas[stored.schema]}).read(stored)
    except BaseException:
        adoption.undo()
        raise
    entries += [e.Imported(now)] if state.ended else [e.Paused(now), e.Imported(now)]
    return NewRun(row, version.stored, e.pack_entries(entries), contents.logs)


def _unlinked(entry: e.Entry) -> e.Entry:
    """The runs around it stayed behind, and so did its readers' memory."""
    if isinstance(entry, e.Begun) and entry.options:
        return replace(entry, options=replace(entry.options, rerun_of=None, holder=None))
    if isinstance(entry, e.Completed) and entry.trace:
        return replace(entry, trace=replace(entry.trace, delivered=(), cursors=()))
    return entry


def _replayed(id: str, version: Version, entries: list[e.Entry]) -> RunState:
    state = RunState(id, version.graph)
    for entry in entries:
        moment(entry.at)
        if isinstance(entry, e.Opened):
            body = state.nodes[entry.step].step.body
            if body is None or not body.steps:
                raise Damaged(f"its journal has items for {entry.step!r}, which is no block")
            opened = min(entry.count, entry.concurrency) * len(body.steps)
            if len(state.nodes) + opened > MAX_STEPS:
                raise Damaged(f"its run has more than the limit of {MAX_STEPS:,} steps")
        apply(state, entry)
        state.agenda.clear()
    for node in state.root.walk():
        summarise(node)
    if state.ended and state.ended not in ENDED:
        raise Damaged(f"its run ends as {state.ended!r}")
    return state


def _row(backend: Backend, version: Version, state: RunState, began: float, now: float) -> RunRow:
    """Workers claim only queued runs, and this one is never queued."""
    row = new_row(state.id, version, backend.home, began)
    row.status, row.ended_at = state.ended or "paused", state.ended_at
    # Retention counts from a run's end, which may be long past.
    row.retention = DEFAULT_RETENTION + now - (now if row.ended_at is None else row.ended_at)
    return row
