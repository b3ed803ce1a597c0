"""Commands for running workers and looking after an installation."""

from typing import Annotated

import typer

from falaj.cli import arguments
from falaj.cli.app import command
from falaj.cli.escaping import safe_lines
from falaj.cli.invocation import Invocation

MAX_PROCESSES = 256


@command
async def worker(
    cli: Invocation,
    queues: Annotated[
        list[str] | None,
        typer.Option("--queue", metavar="NAME", help="Serve this queue only. May be repeated."),
    ] = None,
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="Exit once there is nothing to do.")
    ] = False,
    processes: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=MAX_PROCESSES,
            help="Run N workers, one for each core to use, and replace any that dies.",
        ),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT",
            help="Serve Prometheus metrics here. With --processes, each takes the next port.",
        ),
    ] = None,
    log_format: arguments.LogFormat = "text",
    supervisor: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> int:
    """Execute queued runs until stopped."""
    from falaj.cli import working

    asked = working.Asked(queues or [], until_idle, metrics, log_format == "json")
    if processes:
        return await working.supervise(cli, asked, processes)
    return await working.work(cli, asked, supervisor)


@command
async def workers(cli: Invocation) -> None:
    """List the workers, with their queues, runs and leases."""
    from falaj.cli.views.listings import worker_list

    async with cli.engine() as engine:
        found = await engine.workers()
    cli.show_list(found, worker_list, "No worker is running. Start one with: falaj worker")


@command
async def doctor(cli: Invocation) -> int:
    """Try the database, storage, key, cluster and step packages. Exit 1 if one does not work."""
    async with cli.engine() as engine:
        found = await engine.doctor()
    lines = (f"{'ok' if one.ok else 'FAILED':6}  {one.part:8}  {one.message}" for one in found)
    cli.terminal.answer_plainly(
        lambda: [one.to_json() for one in found], safe_lines("\n".join(lines))
    )
    return int(not all(one.ok for one in found))


@command
async def copy(
    cli: Invocation,
    source: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="The SQLite file, or its home. Default: FALAJ_HOME."),
    ] = None,
    outputs: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Its stored outputs, if they do not lie beside it."),
    ] = None,
) -> None:
    """Copy a SQLite installation to FALAJ_DATABASE_URL and FALAJ_STORAGE_URL."""
    async with cli.local_engine("copy") as engine:
        done = await engine.copy_from(source, outputs)
    said = f"Copied. Runs: {done.runs:,}, stored outputs: {done.outputs:,}."
    if done.unfinished:
        said += f" Unfinished runs, which go on in PostgreSQL: {done.unfinished:,}."
    cli.terminal.confirm(done.to_json(), said)
