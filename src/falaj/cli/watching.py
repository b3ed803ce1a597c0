"""`run --watch`: a run, and then a rerun whenever a file that it depends on is saved."""

import asyncio
import glob
import os
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from falaj.cli.carrying import exit_status, see_through
from falaj.cli.invocation import Invocation
from falaj.cli.stopping import StopRequest
from falaj.cli.views.words import listed
from falaj.contract.errors import FalajError, PermanentError
from falaj.contract.results import ENDED, Run
from falaj.definition.graph import Graph
from falaj.definition.paths import steps_along
from falaj.definition.pipeline import Pipeline
from falaj.engine.async_engine import AsyncEngine
from falaj.execution.bundling import file_started_by
from falaj.execution.prints import capture_prints
from falaj.worker.performance import patterns_read

SECONDS_PER_LOOK = 0.2
MOST_FAILED_READERS = 100

Stamps = dict[str, tuple[int, int, int]]
Begin = Callable[[AsyncEngine, Pipeline, Run | None], Awaitable[Run]]
"""Starts the first run, or a rerun of the one given."""


async def watch(cli: Invocation, file: str, begin: Begin) -> int:
    document = Path(file).absolute()
    if not document.is_file():
        cli.load(file)  # It says why. A mistyped name is not worth waiting for.
    run: Run | None = None
    patterns: set[str] = set()
    with StopRequest(cli.terminal) as stop, capture_prints():
        while not stop.exit_status:
            code, before = _code_stamps(document), _stamps(document, patterns)
            try:
                engine, pipeline = cli.engine(work="own"), cli.load(file)
                run = await see_through(cli, engine, partial(begin, engine, pipeline, run), stop)
                if stop.exit_status and run.status not in ENDED:
                    return exit_status(run, stop)
                patterns = await _patterns_read(cli, pipeline.check().graph, run)
            except FalajError as error:
                cli.terminal.report(error)
            look = partial(_stamps, document, patterns)
            # Code saved during the run counts. Any other change so far may be the run's own.
            seen = look() | code
            if passed_over := [n for n in before if n in seen and seen[n] != before[n]]:
                names = listed([os.path.relpath(name) for name in passed_over])
                cli.terminal.note(f"{names} changed during the run. Save again to rerun.")
            cli.terminal.note(f"Watching {file} and the files that it uses. Ctrl-C ends it.")
            await stop.race(_until_saved(cli, look, seen))
    return 0


async def _until_saved(cli: Invocation, look: Callable[[], Stamps], seen: Stamps) -> None:
    last = seen
    # Two looks must agree, so that a file is not read halfway through being saved.
    while (now := look()) == seen or now != last:
        last = now
        await asyncio.sleep(SECONDS_PER_LOOK)
    changed = [os.path.relpath(name) for name in now | seen if now.get(name) != seen.get(name)]
    cli.terminal.note(f"\n{listed(changed)} changed.")


def _stamps(document: Path, patterns: Collection[str]) -> Stamps:
    read = (file for pattern in patterns for file in _matches(document.parent, pattern))
    return _stamp_each(read) | _code_stamps(document)


def _code_stamps(document: Path) -> Stamps:
    folder = document.parent
    packages = (marker.parent for marker in folder.glob("*/__init__.py"))
    nested = (module for package in packages for module in package.rglob("*.py"))
    return _stamp_each([document, *folder.glob("[!.]*.py"), *nested])


def _matches(folder: Path, pattern: str) -> Iterable[Path]:
    path = folder / os.path.expanduser(pattern)
    if os.path.isfile(path):
        return [path]
    written = f"{glob.escape(str(path))}/**" if os.path.isdir(path) else os.path.expanduser(pattern)
    found = (folder / name for name in glob.iglob(written, root_dir=folder, recursive=True))
    return filter(os.path.isfile, found)


def _stamp_each(files: Iterable[Path]) -> Stamps:
    stamps = {}
    for file in files:
        with suppress(OSError):  # An editor may be replacing it.
            status = file.stat()
            stamps[str(file)] = status.st_ino, status.st_size, status.st_mtime_ns
    return stamps


async def _patterns_read(cli: Invocation, graph: Graph, run: Run) -> set[str]:
    """What completed steps read, what the others meant to, called packages, and children."""
    patterns = set(run.reads)
    names = {"inputs": run.stored_inputs.peek()}
    for step in graph.body.walk():
        with suppress(PermanentError, KeyError):
            patterns.update(patterns_read(step, names.__getitem__))
        package, dot, _ = str(step.written_settings.get("function")).split(":")[0].partition(".")
        patterns.update([f"{package}/**/*.py"] if dot else [])
        patterns.update(filter(None, [file_started_by(step)]))
    readers = [
        path
        for path, summary in run.steps.items()
        if summary.status == "failed"
        and (type := steps_along(graph, path)[-1].type)
        and type.category == "read"
    ]
    async with cli.engine() as engine:
        for path in readers[:MOST_FAILED_READERS]:
            settings = (await engine.step(run.id, path)).settings.peek()
            given = settings.get("path") if isinstance(settings, dict) else None
            parts = given if isinstance(given, list) else [given]
            patterns.update(part for part in parts if isinstance(part, str))
    return patterns
