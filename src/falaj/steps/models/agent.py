"""The `agent` step type. `expanding` lays out its steps, and `turns` is the model's part."""

import asyncio
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, StrictInt

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.contract.flow import Rounds
from falaj.contract.step_type import Settings, step_type
from falaj.steps.loading import load
from falaj.steps.models.expanding import MAX_TOOLS, conversation_key, expand_agent
from falaj.steps.models.settings import ModelSettings, PromptSettings, needs_the_extra
from falaj.steps.models.tools import MODES, Mode, Tool, ToolName


class AgentSettings(PromptSettings):
    tools: dict[ToolName, Tool] = Field(
        {}, max_length=MAX_TOOLS, description="Functions, pipelines and MCP servers, by name."
    )
    max_turns: Annotated[StrictInt, Field(ge=1, le=200)] = Field(
        10, description="The most replies of the model. It fails if the last still calls a tool."
    )
    conversation: str | None = Field(
        None, description="A name. The model sees what the steps before it said under that name."
    )
    mode: Mode | None = Field(
        None,
        description="`chat` allows every tool, `plan` none with an effect, and `review` those "
        "marked `in_review`. Default: the conversation's, or `chat`.",
    )


class _TurnsSettings(AgentSettings):
    until: str
    earlier: Any = ()
    """The conversation's exchanges so far."""


@step_type("agent", category="analyse", connector=True, expand=expand_agent)
async def agent(settings: AgentSettings) -> None:
    """Let a model call tools until it has an answer: text or, with a `schema`, a value.

    Each turn and each tool's call is a step of its own, so a crash repeats no finished one.
    """
    raise AssertionError("It always expands.")


@step_type(
    "agent/turns",
    kind="block",
    connector=True,
    extra_for=needs_the_extra,
    deferred={"until": "output"},
)
async def turns(
    settings: _TurnsSettings, ctx: Context, inputs: Mapping[str, Any], errors: Mapping[str, Any]
) -> Rounds:
    await load("falaj.steps.models.turns")
    from falaj.steps.models.prompts import files_named, prompt_text

    if settings.conversation and (key := conversation_key(settings.conversation)) in inputs:
        raise PermanentError(
            f"The run has an input {key!r}, which would pass for the conversation."
        )
    mode = _mode(settings, errors)
    text = await asyncio.to_thread(prompt_text, settings.prompt)
    files = await asyncio.to_thread(files_named, settings.files, ctx)
    own = {
        field.alias or name: getattr(settings, name)
        for name, field in ModelSettings.model_fields.items()
    }
    first = {
        "settings": {**own, "price": settings.price and settings.price.model_dump()},
        "entries": {name: dict(tool) for name, tool in settings.tools.items()},
        "max_turns": settings.max_turns,
        "mode": mode,
        "opened_in": None if settings.earlier else mode,
        "earlier": [message for exchange in settings.earlier for message in exchange["messages"]],
        "messages": [{"role": "user", "text": text, "files": files}],
        "clean": [],
        "tools": None,
    }
    return Rounds(settings.max_turns, True, first)


def _mode(settings: _TurnsSettings, errors: Mapping[str, Any]) -> Mode:
    """Parallel steps may each have opened the conversation, and then the narrowest stands."""
    name, wanted = settings.conversation, settings.mode
    opened: list[Mode] = [it["opened_in"] for it in settings.earlier if it["opened_in"]]
    if name and not (opened or wanted) and (failed := next(iter(errors), None)):
        raise PermanentError(
            f"No step has opened the conversation {name!r}, and {failed!r}, which may have been "
            "meant to, failed. Set 'mode' here."
        )
    widest: Mode = min(opened or MODES[-1:], key=MODES.index)
    if wanted and MODES.index(wanted) > MODES.index(widest):
        raise PermanentError(
            f"The conversation {name!r} was opened in {widest} mode, which a later step cannot "
            f"widen to {wanted}. Use another conversation, or change the step that opens it."
        )
    return wanted or widest


class _ModelSettings(Settings):
    connection: str


@step_type("agent/model", connector=True)
async def model(settings: _ModelSettings, ctx: Context) -> dict[str, Any]:
    await load("falaj.steps.models.turns")
    from falaj.steps.models.turns import take_turn

    return await take_turn(ctx)
