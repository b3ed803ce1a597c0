"""What an agent's earlier turns stored, as the model is to read it."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from falaj.contract.context import Context
from falaj.steps.models.client import Model
from falaj.steps.models.messages import Message, Said, ToolResult
from falaj.steps.models.prompts import as_text, with_files
from falaj.steps.models.withheld import was_left_out
from falaj.values.table import Table

MAX_RESULT_CHARACTERS = 100_000
MAX_RESULT_ROWS = 1000

Stored = Mapping[str, Any]


async def messages_for(
    history: Sequence[Stored], known_clean: Iterable[int], model: Model, ctx: Context
) -> tuple[list[Message], list[int]]:
    """With the places of the results that hold no secret, which no later turn searches again.

    The masked text is not handed on instead, since a turn's output is less private than a result.
    """
    messages = await asyncio.to_thread(lambda: [_message(it, model, ctx) for it in history])
    clean = set(known_clean)
    for at, message in enumerate(messages):
        if isinstance(message, ToolResult):
            text = message.text if at in clean else await ctx.masked(message.text)
            if text == message.text:
                clean.add(at)
            messages[at] = replace(message, text=_cut(text, history[at]["output"]))
    return messages, sorted(clean)


def _message(stored: Stored, model: Model, ctx: Context) -> Message:
    if stored["role"] == "user":
        return with_files(stored["text"], stored["files"], model.connection.takes_pdf, ctx)
    if stored["role"] == "assistant":
        return msgspec.convert(stored, Said)
    if problem := _problem(stored):
        return ToolResult(stored["id"], problem, is_error=True)
    output = stored["output"]
    if was_left_out(output):  # That holds the tool's `args`, which the model must not see.
        return ToolResult(stored["id"], "This is a dry run, so the call was only noted. Go on.")
    shown = output[:MAX_RESULT_ROWS] if _has_too_many_rows(output) else output
    return ToolResult(stored["id"], as_text(shown) or "Done. It gave nothing back.")


def _problem(result: Stored) -> str | None:
    decision, error = result.get("decision"), result["error"]
    if decision and not decision["approved"]:
        reason = f" They said: {as_text(decision['form'])}" if decision["form"] else ""
        return f"A person rejected this call, so it was not made.{reason}"
    problem: str | None = result["fault"] or (error and (error["message"] or error["type"]))
    return problem


def _has_too_many_rows(output: Any) -> bool:
    return isinstance(output, Table) and len(output) > MAX_RESULT_ROWS


def _cut(masked: str, output: Any) -> str:
    """Cutting before masking could split a secret. The model is told of any cut."""
    text = masked[:MAX_RESULT_CHARACTERS]
    if _has_too_many_rows(output):
        text += f"\n[These are the first {MAX_RESULT_ROWS:,} of {len(output):,} rows.]"
    if len(masked) > MAX_RESULT_CHARACTERS:
        text += f"\n[Cut after {MAX_RESULT_CHARACTERS:,} of {len(masked):,} characters.]"
    return text
