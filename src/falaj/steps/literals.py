"""Steps whose output is written in the document."""

from typing import Any

from pydantic import Field

from falaj.contract.step_type import Settings, step_type


class ValueSettings(Settings):
    value: Any = Field(description="Any value. Templates inside it are rendered.")


@step_type("value")
async def value(settings: ValueSettings) -> Any:
    """Give a value, as rendered."""
    return settings.value


class TextSettings(Settings):
    text: Any = Field(
        description="The text. Templates inside it are rendered.",
        json_schema_extra={"type": "string"},
    )


@step_type("text", category="read")
async def text(settings: TextSettings) -> str:
    """Give a piece of text, as rendered."""
    return str(settings.text)
