"""Talking to an MCP server. Each step has a session of its own, as it may run on any worker."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from httpx2 import Timeout
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from falaj.contract.bounds import Bounds
from falaj.contract.errors import PermanentError
from falaj.steps.models.mcp_connection import McpConnection
from falaj.steps.models.refusals import excerpt
from falaj.steps.web.clients import http_client
from falaj.steps.web.errors import UnavailableError, UnknownOutcomeError
from falaj.values.json_form import to_json

MAX_LISTED = 2000
_CONNECT_SECONDS = 15.0
_MAX_EVENT_BYTES = 20_000_000
_NOT_CALLED = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


@asynccontextmanager
async def _session(server: McpConnection, bounds: Bounds) -> AsyncIterator[Client]:
    """Whatever goes wrong becomes an `UnavailableError` with its first cause."""
    with tempfile.TemporaryFile("w+", errors="replace") as printed:
        statuses: list[int] = []

        async def note(response: Any) -> None:
            statuses.append(response.status_code)

        try:
            async with AsyncExitStack() as stack:
                if server.command:
                    program, *arguments = server.command
                    started = StdioServerParameters(
                        command=program, args=arguments, env=server.env, cwd=server.folder
                    )
                    transport = stdio_client(started, printed)
                else:
                    http = http_client(
                        bounds,
                        headers=server.over_http().fixed_headers(),
                        timeout=Timeout(server.idle_timeout, connect=_CONNECT_SECONDS),
                        event_hooks={"response": [note]},
                    )
                    transport = streamable_http_client(
                        str(server.url), http_client=http, max_sse_event_size=_MAX_EVENT_BYTES
                    )
                client = Client(transport, read_timeout_seconds=server.idle_timeout)
                yield await stack.enter_async_context(client)
        except Exception as error:
            printed.seek(0)
            last = [line.strip() for line in printed if line.strip()][-1:]
            said = [f"It answered {status}." for status in statuses[-1:] if status >= 400]
            said += [f"It printed: {excerpt(line)}" for line in last]
            message = f"The MCP server {server.address()} failed: {_cause(error)}."
            raise UnavailableError(" ".join([message, *said])) from None


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return excerpt(str(error)).rstrip(".") or type(error).__name__


async def tools_of(server: McpConnection, bounds: Bounds) -> list[dict[str, Any]]:
    found: list[types.Tool] = []
    async with _session(server, bounds) as client:
        cursor = None
        for _ in range(MAX_LISTED):
            page = await client.list_tools(cursor=cursor)
            found += page.tools
            if not (cursor := page.next_cursor) or len(found) > MAX_LISTED:
                break
    if cursor:
        raise PermanentError(f"The MCP server {server.address()} lists over {MAX_LISTED:,} tools.")
    return [
        {
            "name": tool.name,
            "description": tool.description or "",
            "parameters": tool.input_schema,
            "effect": _effect(tool.annotations or types.ToolAnnotations()),
        }
        for tool in found
    ]


def _effect(hints: types.ToolAnnotations) -> str | None:
    if hints.read_only_hint or hints.idempotent_hint:
        return "none" if hints.read_only_hint else "repeatable"
    return None if hints.read_only_hint is None else "once"


async def result_of(
    server: McpConnection, bounds: Bounds, name: str, arguments: dict[str, Any], is_repeatable: bool
) -> Any:
    """The tool's text, or `{error}` where the server says that it failed."""
    was_sent, result = False, None
    try:
        async with _session(server, bounds) as client:
            was_sent = True
            result = await _called(client, name, to_json(arguments))
    except UnavailableError as error:
        if result is not None:  # Only the farewell failed.
            return result
        if was_sent and not is_repeatable:
            raise UnknownOutcomeError(
                f"{error} {name!r} may have taken effect, so it was not called again."
            ) from None
        raise
    return result


async def _called(client: Client, name: str, arguments: dict[str, Any]) -> Any:
    try:
        result = await client.call_tool(name, arguments)
    except MCPError as error:
        if error.code not in _NOT_CALLED:
            raise
        return {"error": str(error)}
    text = "\n".join(map(_text, result.content))
    return {"error": text} if result.is_error else text or result.structured_content or ""


def _text(block: Any) -> str:
    text = getattr(getattr(block, "resource", block), "text", None) or getattr(block, "uri", None)
    return "" if getattr(block, "text", None) == "" else str(text or f"[{block.type}, left out]")
