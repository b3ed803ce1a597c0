"""The steps that describe and call an agent's tools."""

import inspect
from typing import Any

from falaj.contract.context import Context
from falaj.contract.step_type import Call, Code, Settings, step_type
from falaj.steps.code import CallSettings, call
from falaj.steps.loading import load
from falaj.steps.models import mcp_connection
from falaj.steps.models.functions import parameters_schema, typed_arguments


class _DescribeSettings(CallSettings):
    skips: list[str]
    has_parameters: bool


@step_type("agent/describe", verbatim=("function", "skips"), delegates=True)
def describe(settings: _DescribeSettings, code: Code) -> Call:
    function = call(settings, code).function

    def read() -> dict[str, Any]:
        schema = None if settings.has_parameters else parameters_schema(function, settings.skips)
        return {"description": inspect.getdoc(function), "parameters": schema}

    return Call(read, {})


class _FunctionSettings(CallSettings):
    arguments: dict[str, Any]


@step_type("agent/function", verbatim=("function",), delegates=True)
def call_function(settings: _FunctionSettings, code: Code) -> Call:
    function = call(settings, code).function
    try:
        return Call(function, {**typed_arguments(function, settings.arguments), **settings.args})
    except ValueError as error:  # Nothing has happened, so the model may try again.
        return Call(lambda error: {"error": error}, {"error": f"The arguments are wrong: {error}."})


class _PipelineSettings(Settings):
    inputs: dict[str, Any]
    run: str


@step_type("agent/pipeline")
async def allow_pipeline(settings: _PipelineSettings) -> None:
    """Only a dry run, which leaves it out, gives it an output."""


class _ServerSettings(Settings):
    connection: str


@step_type("agent/list-tools", connector=True)
async def list_tools(settings: _ServerSettings, ctx: Context) -> list[dict[str, Any]]:
    await load("falaj.steps.models.mcp_client")
    from falaj.steps.models.mcp_client import tools_of

    return await tools_of(ctx.connection(mcp_connection.McpConnection), ctx.bounds)


class _ServedSettings(_ServerSettings):
    call: dict[str, Any]
    arguments: dict[str, Any]
    args: dict[str, Any]


@step_type("agent/call-tool", connector=True)
async def call_tool(settings: _ServedSettings, ctx: Context) -> Any:
    await load("falaj.steps.models.mcp_client")
    from falaj.steps.models.mcp_client import result_of

    tool = settings.call
    arguments = {**settings.arguments, **{name: settings.args[name] for name in tool["takes_args"]}}
    server = ctx.connection(mcp_connection.McpConnection)
    return await result_of(server, ctx.bounds, tool["name"], arguments, tool["effect"] != "once")
