"""Commands that move a run between databases."""

from typing import Annotated

import typer

from falaj.cli import arguments
from falaj.cli.app import command
from falaj.cli.escaping import one_line
from falaj.cli.invocation import Invocation

Archive = Annotated[str, typer.Argument(metavar="FILE", help="An archive, such as run.falaj.")]


@command
async def export(cli: Invocation, run: arguments.RunName, file: Archive) -> None:
    """Write a run to a file, without its secrets and sealed values."""
    async with cli.engine() as engine:
        done = await engine.export(run, file)
    if done.left_out:
        cli.terminal.note(f"Private values left out: {done.left_out:,}. A rerun computes them.")
    line = f"Exported run {done.id} to {done.path} ({done.bytes:,} bytes)."
    cli.terminal.answer_plainly(done.to_json, [one_line(line)])


@command
async def import_(cli: Invocation, file: Archive) -> None:
    """Store an exported run here, to look at or rerun. Nothing in it is run."""
    async with cli.engine() as engine:
        run = await engine.import_run(file)
    lines = [
        f"Run {run.id} of {run.pipeline} is here, {run.status}.",
        f"Look at it: {cli.command_line('show', run.id)}",
        f"Rerun it: {cli.command_line('rerun', run.id, '--pipeline', 'FILE')}",
    ]
    cli.terminal.answer_plainly(run.to_json, map(one_line, lines))
