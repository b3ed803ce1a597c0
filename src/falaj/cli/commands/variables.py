"""`falaj var`."""

from typing import Annotated

import typer

from falaj.cli import arguments
from falaj.cli.app import group
from falaj.cli.escaping import json_text
from falaj.cli.invocation import Invocation

subcommand = group("var", "Keep an environment's values, which steps see as vars.NAME.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The variable's name.")]


@subcommand
async def set_(
    cli: Invocation,
    name: Name,
    value: Annotated[
        str | None, typer.Argument(metavar="VALUE", help="After '--' if it starts with '-'.")
    ] = None,
) -> None:
    """Set a variable: NAME VALUE or NAME=VALUE. It is JSON if that loses nothing, or else text."""
    from falaj.definition.inputs import from_text

    if value is None:
        [(name, value)] = arguments.pairs("'var set'", "NAME VALUE or NAME=VALUE", [name]).items()
    typed = from_text(arguments.graph_taking({}), name, value)
    async with cli.engine() as engine:
        await engine.set_variable(name, typed)
    said = f"Set the variable {name} to {json_text(typed)} in {cli.environment}."
    cli.terminal.confirm({"name": name, "value": typed}, said)


@subcommand
async def list_(cli: Invocation) -> None:
    """List the variables, with their values as JSON."""
    from falaj.values.json_form import to_json

    async with cli.engine() as engine:
        values = to_json(await engine.variables())
    if not values:
        cli.terminal.note(f"There are no variables in {cli.environment}.")
    lines = (f"{name}={json_text(value)}" for name, value in values.items())
    cli.terminal.answer_plainly(lambda: values, lines)


@subcommand
async def delete(cli: Invocation, name: Name) -> None:
    """Delete a variable."""
    async with cli.engine() as engine:
        await engine.delete_variable(name)
    cli.terminal.confirm({"name": name}, f"Deleted the variable {name} from {cli.environment}.")
