"""Commands for the pipelines that are started and called by name."""

from functools import partial

from falaj.cli import arguments
from falaj.cli.app import command
from falaj.cli.invocation import Invocation


@command
async def publish(cli: Invocation, file: arguments.File) -> None:
    """Make a document and its code the current version of its name."""
    pipeline = cli.load(file)
    async with cli.engine() as engine:
        current = await engine.publish(pipeline)
    said = (
        f"Version {current.version} of {current.name} is current in {cli.environment}.\n"
        f"Run it with: {cli.command_line('run', current.name)}"
    )
    cli.terminal.confirm(current.to_json(), said)


@command
async def pipelines(cli: Invocation) -> None:
    """List the published pipelines."""
    from falaj.cli.views.listings import pipeline_list

    async with cli.engine() as engine:
        found = await engine.published()
    if not found:
        cli.terminal.note(f"Nothing is published in {cli.environment}.")
    cli.terminal.answer(lambda: [one.to_json() for one in found], partial(pipeline_list, found))
