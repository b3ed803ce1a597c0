"""The command that compares two runs."""

from functools import partial
from typing import Annotated

import typer

from falaj.cli.app import command
from falaj.cli.invocation import Invocation


@command
async def diff(
    cli: Invocation,
    before: Annotated[str, typer.Argument(metavar="RUN", help="An id, a prefix, a key or 'last'.")],
    after: Annotated[str, typer.Argument(metavar="RUN", help="The run to compare it with.")],
) -> None:
    """Show which inputs, settings, code and outputs differ between two runs."""
    from falaj.cli.views.diff import run_diff

    async with cli.engine() as engine:
        found = await engine.diff(before, after)
    cli.terminal.answer(found.to_json, partial(run_diff, found))
