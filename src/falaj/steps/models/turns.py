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
from falaj.steps.models.history import messages_for
from falaj.steps.models.messages import Question, Said, ToolCall
from falaj.steps.models.settings import ModelSettings
from falaj.steps.models.withheld import warn_of_withheld

MAX_CALLS = 128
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
    messages, clean = await messages_for(history, turn["clean"], model, ctx)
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
        "clean": clean,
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
