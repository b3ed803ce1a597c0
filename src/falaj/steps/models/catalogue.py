"""The tools that an agent has, as the model is told of them, and what its calls of them become."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import DecodeError, json

from falaj.contract.errors import PermanentError, suggest
from falaj.definition.schema_checks import has_default, schema_fault
from falaj.steps.models.expanding import MAX_TOOLS
from falaj.steps.models.messages import ToolCall
from falaj.steps.models.tools import effect_of_tool, object_schema

Entry = Mapping[str, Any]
"""A `Tool`, as rendered."""
Listed = dict[str, Any]


def catalogue(
    entries: Mapping[str, Entry], mode: str, steps: Mapping[str, Any]
) -> dict[str, Listed]:
    """By the name that the model knows each by."""
    found: dict[str, Listed] = {}
    for own_name, entry in entries.items():
        described = steps.get(f"describe-{own_name}") or {}
        for name, tool in (_served if entry["mcp"] else _single)(own_name, entry, described):
            if name in found:
                raise PermanentError(f"Two tools would be named {name!r}. Rename {own_name!r}.")
            is_allowed = mode == "chat" or (mode == "review" and entry["in_review"])
            tool["is_allowed"] = is_allowed or tool["effect"] == "none"
            found[name] = {**tool, "approvers": entry["approvers"]}
    if (count := sum(tool["is_allowed"] for tool in found.values())) > MAX_TOOLS:
        raise PermanentError(
            f"The agent has {count} tools, and the limit is {MAX_TOOLS}. List an MCP server's "
            "under 'only'."
        )
    return found


def _without(schema: Mapping[str, Any], fixed: Mapping[str, Any]) -> dict[str, Any]:
    properties = {
        name: it for name, it in schema.get("properties", {}).items() if name not in fixed
    }
    required = [name for name in schema.get("required", ()) if name not in fixed]
    return {**schema, "type": "object", "properties": properties, "required": required}


def _single(name: str, entry: Entry, described: Any) -> Iterator[tuple[str, Listed]]:
    given = entry["parameters"]
    schema = described["parameters"] if given is None else object_schema(given)
    yield (
        name,
        {
            "description": entry["description"] or described.get("description") or "",
            "parameters": {**_without(schema, entry["args"]), "additionalProperties": False},
            "effect": effect_of_tool(entry),
            "is_declared": bool(entry["effect"]),
            "route": name,
            "asks": entry["approval"],
            "served": None,
        },
    )


def sendable_name(name: str) -> str:
    """As the services take a tool's name."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]


def _served(name: str, entry: Entry, described: Any) -> Iterator[tuple[str, Listed]]:
    tools, only, approval = {it["name"]: it for it in described}, entry["only"], entry["approval"]
    # A misspelt name under `approval` would let the tool run unasked.
    for wanted in (*(only or ()), *(approval if isinstance(approval, list) else ())):
        if wanted not in tools:
            raise PermanentError(
                f"The MCP server of {name!r} has no tool {wanted!r}. {suggest(wanted, tools)}"
            )
    for own in tools if only is None else dict.fromkeys(only):
        schema, declared = tools[own]["parameters"], entry["effect"] or tools[own]["effect"]
        effect = declared or "once"
        fixed = [arg for arg in entry["args"] if arg in schema.get("properties", ())]
        yield (
            sendable_name(f"{name}_{own}"),
            {
                "description": tools[own]["description"],
                "parameters": _without(schema, entry["args"]),
                "effect": effect,
                "is_declared": bool(declared),
                "route": f"{name}-{effect}",
                "asks": own in approval if isinstance(approval, list) else approval,
                "served": {"name": own, "takes_args": fixed, "effect": effect},
            },
        )


def offered(tools: Mapping[str, Listed]) -> list[dict[str, Any]]:
    return [
        {"name": name, "description": tool["description"], "parameters": tool["parameters"]}
        for name, tool in tools.items()
        if tool["is_allowed"]
    ]


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    try:
        return json.decode(call.arguments.strip() or "{}", type=dict[str, Any])
    except (DecodeError, RecursionError):
        return None


def routed(call: ToolCall, tools: Mapping[str, Listed], mode: str) -> dict[str, Any]:
    """An item of the turn's calls. One with a fault takes no route, and the model is told why."""
    tool, arguments = tools.get(call.name), arguments_of(call)
    no_one = {"required": False, "message": "", "approvers": []}
    item = {"id": call.id, "name": call.name, "route": None, "fault": None, "approval": no_one}
    if tool is None:
        advice = suggest(call.name, (it["name"] for it in offered(tools)))
        return {**item, "fault": f"There is no tool {call.name!r}. {advice}"}
    if not tool["is_allowed"]:
        refusal = f"{call.name!r} may have an effect, which {mode} mode does not allow."
        return {**item, "fault": refusal}
    if arguments is None:
        return {**item, "fault": "The arguments are not a JSON object."}
    if tool["served"] is None:  # An MCP server checks its own, by a schema that may not be sound.
        listed = tool["parameters"]["properties"]
        defaults = {name: it["default"] for name, it in listed.items() if has_default(it)}
        given = {
            n: it for n, it in arguments.items() if it is not None or defaults.get(n, 0) is not None
        }
        if fault := schema_fault(tool["parameters"], given):
            return {**item, "fault": f"The arguments are wrong: {fault}."}
        arguments = {**defaults, **given}
    if tool["asks"]:
        message = f"Let the agent call {call.name} with {json.encode(arguments).decode()}?"
        item["approval"] = {"required": True, "message": message, "approvers": tool["approvers"]}
    return {**item, "route": tool["route"], "arguments": arguments, "tool": tool["served"]}
