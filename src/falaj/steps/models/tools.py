"""An agent's tools as a document writes them."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from falaj.contract.step_type import Effect, Placement, Settings, find_step_type
from falaj.definition.schema_checks import has_default
from falaj.steps.code import FunctionName
from falaj.steps.fields import Texts
from falaj.steps.models.settings import JsonSchema

Mode = Literal["plan", "review", "chat"]
MODES: tuple[Mode, ...] = ("plan", "review", "chat")
"""Narrowest first."""
EFFECTS: tuple[Effect, ...] = ("none", "repeatable", "once")

_TAKEN = re.compile("turn|approval|router|error|.*-(none|repeatable|once)")


def tool_name(name: str) -> str:
    """It is also a step's id and a route's name, beside those of the agent's own steps."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,47}", name):
        raise ValueError("must be named with up to 48 Latin letters, digits, '_' and '-'")
    if _TAKEN.fullmatch(name):
        raise ValueError("has a name that the agent uses itself. Choose another")
    return name


ToolName = Annotated[str, AfterValidator(tool_name)]


class Tool(Settings):
    function: FunctionName | None = Field(
        None, description="`module:name`, which runs as a `call` does."
    )
    pipeline: str | dict[str, Any] | None = Field(
        None, description="A published name, a file or a document, which runs as a child."
    )
    mcp: str | None = Field(None, description="An `mcp` connection, for that server's tools.")
    description: str | None = Field(
        None, description="For the model. Default: the function's or the document's own."
    )
    parameters: dict[str, JsonSchema] | None = Field(
        None,
        description="What the model gives, written like `inputs`. Default: from the function's "
        "annotations, or the document's `inputs`.",
    )
    args: dict[str, Any] = Field({}, description="Arguments that the model neither sees nor sets.")
    effect: Effect | None = Field(
        None,
        description="`none` if it changes nothing: only then is it called in plan mode, in review "
        "mode and in a dry run. Default: `repeatable` for a function, that of a document's steps, "
        "what an MCP server says, and otherwise `once`.",
    )
    approval: StrictBool | list[str] = Field(
        False, description="Whether a person approves each call. For MCP, also a list of its tools."
    )
    approvers: Texts = Field([], description="Who may decide. With none, anyone may.")
    in_review: StrictBool = Field(False, description="Allow it in review mode, despite its effect.")
    only: Texts | None = Field(None, description="The MCP server's tools to offer. Default: all.")
    timeout: str | float | None = Field(None, description="For each call.")
    runs_in: Placement | None = Field(None, description="For a function.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [self.function, self.pipeline, self.mcp].count(None) != 2:
            raise ValueError("needs exactly one of 'function', 'pipeline' and 'mcp'")
        if self.mcp is None and (self.only is not None or isinstance(self.approval, list)):
            raise ValueError("has a list under 'only' or 'approval', which is for an MCP server")
        if self.mcp and (self.parameters is not None or self.description):
            raise ValueError("takes no 'parameters' or 'description': an MCP server gives its own")
        if self.runs_in and not self.function:
            raise ValueError("has 'runs_in', which is for a function")
        if self.approvers and not self.approval:
            raise ValueError("has 'approvers' but no 'approval: true'")
        if isinstance(self.pipeline, str) and self.parameters is None:
            raise ValueError("needs 'parameters': the inputs that the model gives, or {} for none")
        return self


def object_schema(parameters: Mapping[str, Any]) -> dict[str, Any]:
    required = [name for name, schema in parameters.items() if not has_default(schema)]
    return {"type": "object", "properties": dict(parameters), "required": required}


def effect_of_tool(tool: Mapping[str, Any]) -> Effect:
    """Of a function or a pipeline. Code that declares none is not taken to be harmless."""
    return tool.get("effect") or ("once" if isinstance(tool.get("pipeline"), str) else "repeatable")


def effect_of_document(document: Mapping[str, Any]) -> Effect | None:
    """The strongest of its steps'. What it starts in turn cannot be seen, and counts as `once`.

    None if that depends on code that declares no effect.
    """
    defaults = document.get("defaults")
    of_code = defaults.get("effect") if isinstance(defaults, Mapping) else None
    found = list(_effects(document, of_code))
    return next((it for it in ("once", "repeatable", None) if it in found), "none")


def _effects(owner: Any, of_code: Effect | None) -> Iterator[Effect | None]:
    if not isinstance(owner, Mapping):
        return
    type, settings = find_step_type(str(owner.get("uses", "value"))), owner.get("with")
    settings = settings if isinstance(settings, Mapping) else {}
    if owner.get("effect") in EFFECTS:
        yield owner["effect"]
    elif type is None or type.starts_runs or settings.get("tools"):
        yield "once"
    else:
        effect = type.effect_with(settings)
        yield of_code if type.delegates and effect == "none" else effect
    steps = owner.get("steps")
    inner = [owner.get(key) for key in ("defaults", "compensate", "on_cancel", "on_failure")]
    for step in (*inner, *(steps.values() if isinstance(steps, Mapping) else ())):
        yield from _effects(step, of_code)
