"""The step types' reference, for the terminal and as Markdown, from their declarations."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, get_args

from rich.text import Text

from falaj.cli.escaping import json_text
from falaj.cli.views.screen import cut, text
from falaj.cli.views.words import counted
from falaj.contract.step_type import Category, StepType

WIDEST_PROSE = 100

_TYPE_WORDS = {"string": "text", "object": "mapping", "array": "list"}
_EFFECTS = {
    "repeatable": "It changes the outside world, and is safe to do twice.",
    "once": "It changes the outside world, and an interrupted attempt is never repeated unasked.",
}


class Setting(NamedTuple):
    name: str
    type: str
    default: str | None
    """As JSON, or None when the setting is required."""
    description: str


def as_json(type: StepType) -> dict[str, Any]:
    names = ("name", "category", "kind", "effect", "runs_in", "description")
    facts = {name: getattr(type, name) for name in names}
    return {**facts, "settings": type.settings.model_json_schema()}


def listing(types: Sequence[StepType], width: int) -> Iterator[Text]:
    room = max(len(type.name) for type in types)
    for category, members in _by_category(types):
        yield text(category, "bold")
        for type in members:
            yield cut(text(f"  {type.name:{room}}  ", "cyan") + text(_summary(type)), width)
    yield Text()
    yield text("The settings of one: falaj steps TYPE", "dim")


def details(type: StepType, width: int) -> Iterator[Text]:
    def wrapped(prose: str, indent: str = "") -> Iterator[Text]:
        room = max(min(width, WIDEST_PROSE) - len(indent), 10)
        return (text(indent + line) for line in textwrap.wrap(prose, room))

    yield text(type.name, "bold") + text(f"  {type.category}", "dim")
    for paragraph in _paragraphs(type):
        yield Text()
        yield from wrapped(paragraph)
    yield Text()
    for setting in _settings(type):
        default = "required" if setting.default is None else f"default {setting.default}"
        yield text(f"  {setting.name}", "cyan") + text(f"  {setting.type}; {default}", "dim")
        yield from wrapped(setting.description, "      ")


def markdown_page(types: Sequence[StepType]) -> Iterator[str]:
    yield "# Step types"
    yield ""
    yield "A step names its type in `uses` and gives the settings under `with`."
    yield "`falaj steps TYPE` shows the same in a terminal."
    yield "This page is generated: `falaj steps --markdown > docs/steps.md`."
    yield ""
    yield "| Category | Types |"
    yield "|---|---|"
    for category, members in _by_category(types):
        links = (f"[`{type.name}`](#{type.name.replace('.', '')})" for type in members)
        yield f"| {category} | {', '.join(links)} |"
    for _, members in _by_category(types):
        for type in members:
            yield ""
            yield from markdown_section(type)


def markdown_section(type: StepType) -> Iterator[str]:
    yield f"## `{type.name}`"
    for paragraph in _paragraphs(type):
        yield from ("", paragraph)
    if settings := _settings(type):
        yield from ("", "| Setting | Type | Default | Meaning |", "|---|---|---|---|")
    for name, kind, default, description in settings:
        cells = (f"`{name}`", kind, "required" if default is None else f"`{default}`", description)
        yield "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def _by_category(types: Sequence[StepType]) -> Iterator[tuple[str, list[StepType]]]:
    for category in get_args(Category):
        if members := [type for type in types if type.category == category]:
            yield category.capitalize(), members


def _summary(type: StepType) -> str:
    return " ".join(type.description.partition("\n\n")[0].split())


def _paragraphs(type: StepType) -> list[str]:
    fewest, most = type.parents
    facts = [_EFFECTS[type.effect]] if type.effect in _EFFECTS else []
    if fewest:
        facts.append(f"It needs {'' if most == fewest else 'at least '}{counted(fewest, 'step')}.")
    if type.verbatim:
        names = ", ".join(f"`{name}`" for name in sorted(type.verbatim))
        facts.append(f"Templates are not rendered in {names}.")
    paragraphs = [*type.description.split("\n\n"), " ".join(facts)]
    return [" ".join(paragraph.split()) for paragraph in paragraphs if paragraph]


def _settings(type: StepType) -> list[Setting]:
    schema = type.settings.model_json_schema()
    required, definitions = schema.get("required", ()), schema.get("$defs", {})
    return [
        Setting(
            name,
            _type_words(setting, definitions),
            None if name in required else json_text(setting.get("default")),
            setting.get("description", ""),
        )
        for name, setting in schema["properties"].items()
    ]


def _type_words(schema: Any, definitions: Mapping[str, Any]) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "$ref" in schema:  # Its own references are not followed: it may refer to itself.
        return _type_words(definitions.get(schema["$ref"].rpartition("/")[2]), {})
    if "enum" in schema or "const" in schema:
        choices = schema.get("enum") or [schema["const"]]
        return ", ".join("empty" if choice == "" else f"`{choice}`" for choice in choices)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        words = (_type_words(option, definitions) for option in options)
        return " or ".join(dict.fromkeys(word for word in words if word != "null"))
    kind = str(schema.get("type", "any"))
    inner = _type_words(schema.get("items") or schema.get("additionalProperties"), definitions)
    return _TYPE_WORDS.get(kind, kind) + ("" if inner == "any" else f" of {inner}")
