"""The warnings in a run's logs, and in those of the runs that computed what it reused."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from msgspec import msgpack

from falaj.contract.watching import StepWarning, StepWarnings
from falaj.definition.paths import without_indexes
from falaj.engine.backend import Backend
from falaj.machine.entries import Completed, Entry, Given, Started
from falaj.storage.rows import RunRow
from falaj.values.bulk import collector_paused
from falaj.worker.loading import unpack_logs

MOST_OF_A_STEP = 3
LONGEST_TEXT = 500

_LEVEL = "warning"
_PACKED_LEVEL = msgpack.encode(_LEVEL)

Line = tuple[str, str, str]
"""A step's path, a warning's text, and the run that logged it."""


async def run_warnings(backend: Backend, row: RunRow) -> list[StepWarnings]:
    packs = await _packs_with_warnings(backend, row)
    inherited = await _inherited(backend, row) if row.rerun_of else []
    if not (packs or inherited):
        return []
    return await asyncio.to_thread(lambda: _by_step([*inherited, *_lines(packs, row)]))


async def _packs_with_warnings(backend: Backend, row: RunRow) -> list[bytes]:
    """Most have none, and searching their bytes is far quicker than decoding them."""
    return [packed for packed in await backend.store.logs(row) if _PACKED_LEVEL in packed]


def _lines(packs: list[bytes], row: RunRow) -> Iterator[Line]:
    for packed in packs:
        with collector_paused():
            lines = unpack_logs(packed)
        yield from ((path, text, row.id) for _, path, _, level, text in lines if level == _LEVEL)


async def _inherited(backend: Backend, row: RunRow) -> list[Line]:
    reused: dict[str, dict[str, float]] = defaultdict(dict)
    for path, result in _results(await backend.loader.entries(row)).items():
        if result.reused:
            reused[result.reused.run][path] = result.reused.computed_at
    found: list[Line] = []
    for old in await backend.store.runs_by_ids(reused) if reused else ():
        # An imported run may name any run at all.
        if backend.home.holds(old) and (packs := await _packs_with_warnings(backend, old)):
            heirs = _heirs(_results(await backend.loader.entries(old)), reused[old.id])
            lines = _lines(packs, old)
            found += [(heir, text, id) for path, text, id in lines for heir in heirs.get(path, ())]
    return found


def _results(entries: Iterable[Entry]) -> dict[str, Completed]:
    results = {}
    for entry in entries:
        if isinstance(entry, Completed):
            results[entry.step] = entry
        elif isinstance(entry, Started | Given):
            results.pop(entry.step, None)
    return results


def _heirs(old: dict[str, Completed], computed_at: dict[str, float]) -> dict[str, list[str]]:
    """For each old path, those that reused it. An item that moved is known by its time."""
    by_time = {(without_indexes(path), result.at): path for path, result in old.items()}
    heirs = defaultdict(list)
    for path, at in computed_at.items():
        has_stayed = path in old and old[path].at == at
        if source := path if has_stayed else by_time.get((without_indexes(path), at)):
            heirs[source].append(path)
    return heirs


@collector_paused()
def _by_step(lines: Iterable[Line]) -> list[StepWarnings]:
    name_of = cache(without_indexes)
    paths: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    runs: dict[str, dict[str, None]] = defaultdict(dict)
    for path, text, run in lines:
        paths[name_of(path)][text][path] = runs[name_of(path)][run] = None
    return [
        StepWarnings(
            name,
            len(by_text),
            [
                StepWarning(next(iter(where)), _shortened(text), len(where))
                for text, where in islice(by_text.items(), MOST_OF_A_STEP)
            ],
            list(runs[name]),
        )
        for name, by_text in paths.items()
    ]


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…"
