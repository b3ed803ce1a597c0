"""One turn of an agent: the model reads all that was said, and answers or calls tools."""

import asyncio
from collections.abc import Mapping
from typing import Any

import msgspec

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.steps.models.asking import ask_durably, instructions_for, shape_of
from falaj.steps.models.catalogue import arguments_of, catalogue, offered, routed, sendable_name
from falaj.steps.models.client import Model
from falaj.steps.models.messages import Message, Question, Said, ToolCall, ToolResult
from falaj.steps.models.prompts import as_text, with_files
from falaj.steps.models.settings import ModelSettings
from falaj.steps.models.withheld import warn_of_withheld, was_left_out
from falaj.values.table import Table

MAX_CALLS = 128
MAX_RESULT_CHARACTERS = 100_000
MAX_RESULT_ROWS = 1000
_AT_ONCE = 8


class TooManyTurnsError(PermanentError):
    """The model had no answer when its turns ran out."""


async def take_turn(ctx: Context) -> dict[str, Any]:
    turn = await asyncio.to_thread(ctx.steps.__getitem__, "turn")
    settings = ModelSettings.model_validate(turn["settings"])
    model, shape = Model(settings, ctx, settings.stream), shape_of(settings, ctx)
    tools = turn["tools"] or catalogue(turn["entries"], turn["mode"], ctx.steps)
    warn_of_withheld(turn, tools, ctx.log)
    history = [*turn["earlier"], *turn["messages"]]
    messages = [await _message(it, model, ctx) for it in history]
    instructions = instructions_for(settings.instructions, shape)
    question = Question(instructions, messages, shape, offered(tools))
    answer, reply = await ask_durably(model, question, settings.repairs, ctx)
    calls = list(reply.calls.values())
    _require_room(calls, turn)
    for at, call in enumerate(calls):  # Some servers give none.
        call.id = call.id or f"call_{len(history)}_{at}"
    items = [routed(call, tools, turn["mode"]) for call in calls]
    said = Said(reply.text, tuple(map(_sendable, calls)), tuple(reply.thinking.values()))
    has_effects = any(item["route"] and tools[item["name"]]["effect"] != "none" for item in items)
    return {
        "answer": answer,
        "said": {"role": "assistant", **msgspec.to_builtins(said)},
        "calls": items,
        "at_once": 1 if has_effects else _AT_ONCE,
        "tools": None if turn["tools"] else tools,
    }


def _require_room(calls: list[ToolCall], turn: Mapping[str, Any]) -> None:
    """Tools whose results no turn would read are not run."""
    taken = 1 + sum(message["role"] == "assistant" for message in turn["messages"])
    if calls and taken >= turn["max_turns"]:
        raise TooManyTurnsError(
            f"After {taken} turn{'s' * (taken > 1)} the model has no answer, and wants to call "
            f"{calls[0].name!r}. Raise 'max_turns', or give it a smaller task."
        )
    if len(calls) > MAX_CALLS:
        raise PermanentError(
            f"The model made {len(calls):,} calls at once. The limit is {MAX_CALLS}."
        )


def _sendable(call: ToolCall) -> ToolCall:
    """A service refuses a conversation that holds a malformed call, even one of its own."""
    name = sendable_name(call.name) or "unnamed"
    return ToolCall(call.id, name, msgspec.json.encode(arguments_of(call) or {}).decode())


async def _message(stored: Mapping[str, Any], model: Model, ctx: Context) -> Message:
    if stored["role"] == "user":
        takes_pdf = model.connection.takes_pdf
        return await asyncio.to_thread(with_files, stored["text"], stored["files"], takes_pdf, ctx)
    if stored["role"] == "assistant":
        return msgspec.convert(stored, Said)
    if was_left_out(stored["output"]):  # That holds the tool's `args`, which it must not see.
        return ToolResult(stored["id"], "This is a dry run, so the call was only noted. Go on.")
    problem = stored["fault"] or (stored["error"] and stored["error"]["message"])
    if (decision := stored.get("decision")) and not decision["approved"]:
        reason = f" They said: {as_text(decision['form'])}" if decision["form"] else ""
        problem = f"A person rejected this call, so it was not made.{reason}"
    if stored["error"] and not problem:
        problem = stored["error"]["type"]
    return ToolResult(stored["id"], await _shown(problem or stored["output"], ctx), bool(problem))


async def _shown(result: Any, ctx: Context) -> str:
    """Masked before it is cut, which could split a secret. The model is told of any cut."""
    note = ""
    if isinstance(result, Table) and len(result) > MAX_RESULT_ROWS:
        note = f"\n[These are the first {MAX_RESULT_ROWS:,} of {len(result):,} rows.]"
        result = await asyncio.to_thread(result.__getitem__, slice(MAX_RESULT_ROWS))
    text = (
        await ctx.masked(await asyncio.to_thread(as_text, result)) or "Done. It gave nothing back."
    )
    if len(text) > MAX_RESULT_CHARACTERS:
        note += f"\n[Cut after {MAX_RESULT_CHARACTERS:,} of {len(text):,} characters.]"
    return text[:MAX_RESULT_CHARACTERS] + note
