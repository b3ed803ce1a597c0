"""Commands that start runs and carry them on."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from falaj.cli import arguments
from falaj.cli.app import command
from falaj.cli.invocation import Invocation

if TYPE_CHECKING:
    from falaj.contract.results import Run
    from falaj.engine.async_engine import AsyncEngine


@command
async def run(
    cli: Invocation,
    file: arguments.File,
    inputs: arguments.Inputs = None,
    key: arguments.Key = None,
    detach: arguments.Detach = False,
) -> int:
    """Run a pipeline, and show its progress and result."""
    pipeline = cli.load(file)
    given = arguments.read_inputs(pipeline.check().graph, inputs)
    engine = cli.engine(work=False if detach else "own")
    return await _go(cli, engine, lambda: engine.start(pipeline, given, key=key), detach)


@command
async def start(
    cli: Invocation,
    file: arguments.File,
    inputs: arguments.Inputs = None,
    key: arguments.Key = None,
) -> int:
    """Queue a run for a worker, and print its id."""
    return await run(cli, file, inputs, key, detach=True)


@command
async def resume(cli: Invocation, run: arguments.RunName, detach: arguments.Detach = False) -> int:
    """Carry a run on after a pause or a crash."""
    engine = cli.engine(work=False if detach else "own")
    return await _go(cli, engine, lambda: engine.resume(run, wait=False), detach)


@command
async def retry(
    cli: Invocation,
    run: arguments.RunName,
    repeat: Annotated[
        list[str] | None,
        typer.Option("--repeat", metavar="STEP", help="Do a step with an unknown outcome again."),
    ] = None,
    outputs: arguments.GivenOutputs = None,
    detach: arguments.Detach = False,
) -> int:
    """Continue a failed run from where it failed."""
    given = arguments.read_given_outputs(outputs)
    engine = cli.engine(work=False if detach else "own")
    return await _go(
        cli, engine, lambda: engine.retry(run, repeat=repeat or (), set=given, wait=False), detach
    )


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
) -> None:
    """Execute queued runs until stopped."""
    from falaj.cli.stopping import StopRequest
    from falaj.execution.prints import capture_prints

    with StopRequest(cli.terminal) as stop, capture_prints():
        async with cli.engine(work=True, queues=queues) as engine:
            cli.terminal.note("The worker is ready. Ctrl-C stops it.")
            is_idle = await stop.race(engine.work(until_idle=until_idle))
    cli.terminal.note("Nothing is left to do." if is_idle else "The worker has stopped.")
    cli.terminal.answer_plainly(lambda: {"stopped": "idle" if is_idle else "signal"}, [])


async def _go(
    cli: Invocation, engine: "AsyncEngine", begin: Callable[[], Awaitable["Run"]], detach: bool
) -> int:
    from falaj.cli import carrying

    return await (carrying.detach if detach else carrying.carry)(cli, engine, begin)
