"""The `command` decorator, which gives every command the options that all of them take."""

import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated, Any, TypeVar

import typer

from falaj.cli.contents import Contents
from falaj.cli.invocation import DEFAULT_ENVIRONMENT, DEFAULT_WORKSPACE, Invocation

Function = TypeVar("Function", bound=Callable[..., Any])

# Plain help, because Rich's takes twice as long to start and reads `[STEP]` as markup.
app = typer.Typer(
    cls=Contents,
    rich_markup_mode=None,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"falaj {version('falaj')}")
        raise typer.Exit


@app.callback()
def _falaj(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run pipelines that survive any crash."""


def _shared_options(
    context: typer.Context,
    wants_json: Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")] = False,
    workspace: Annotated[
        str, typer.Option("--workspace", metavar="NAME", help="The workspace.")
    ] = DEFAULT_WORKSPACE,
    environment: Annotated[
        str, typer.Option("--env", metavar="NAME", help="The environment.")
    ] = DEFAULT_ENVIRONMENT,
) -> Invocation:
    context.obj.wants_json = wants_json
    source = context.get_parameter_source("environment")
    is_named = source is not None and source.name == "COMMANDLINE"
    return Invocation(context.obj, workspace, environment, is_named)


def command(function: Function) -> Function:
    """Make a function, sync or async, the command of its name.

    Its first parameter takes the `Invocation`, and the others are declared as for Typer. It may
    return an exit status.
    """
    return _add_command(app, function)


def group(name: str, help: str) -> Callable[[Function], Function]:
    """A decorator like `command`, for the commands under `falaj NAME`."""
    inner = typer.Typer(rich_markup_mode=None)
    app.add_typer(inner, name=name, help=help)
    return lambda function: _add_command(inner, function)


def _add_command(parent: typer.Typer, function: Function) -> Function:
    _, *own = inspect.signature(function).parameters.values()
    shared = inspect.signature(_shared_options).parameters

    def invoke(**given: Any) -> Any:
        invocation = _shared_options(**{name: given.pop(name) for name in shared})
        with redirect_stdout(sys.stderr):
            if not inspect.iscoroutinefunction(function):
                return function(invocation, **given)
            from falaj.execution.loops import run_to_end

            return run_to_end(function(invocation, **given))

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    invoke.__dict__["__signature__"] = inspect.Signature(parameters)
    invoke.__annotations__ = {p.name: p.annotation for p in parameters}
    # What follows `__` only tells apart the functions of one module's groups.
    name = function.__name__.partition("__")[0].rstrip("_").replace("_", "-")
    parent.command(name, help=inspect.getdoc(function))(invoke)
    return function
