"""JSON, JSON Lines and YAML text as values, with no number rounded and no key lost."""

import json
import re
from collections import Counter
from typing import Any

from falaj.contract.errors import DefinitionError, PermanentError
from falaj.definition import reading as yaml_reading
from falaj.values.numbers import exact_number

# An escaped backslash and a whole pair are matched only to pass over them.
_SURROGATES = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.I)
_YAML_DOCUMENT = re.compile(r"^---(?=\s|$)", re.M)
_YAML_CONTENT = re.compile(r"^[ \t]*(?!\.\.\.\s*$)[^\s#%]", re.M)


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is repeated in one object, so a value would be lost")
    return mapping


_decode = json.JSONDecoder(parse_float=exact_number, object_pairs_hook=_mapping).decode


def parse_json(text: str, name: str, line: int | None = None) -> Any:
    """`line` is the text's place in the file, if it is only one line of it."""
    place = name if line is None else f"{name}, line {line}"
    if not text or text.isspace():
        raise PermanentError(f"{name} is empty, so it is not JSON.")
    try:
        value = _decode(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise PermanentError(
            f"{name}, line {line or error.lineno}, column {error.colno}: this is not valid JSON "
            f"({cause}). {_advice(error, line is not None)}"
        ) from None
    except RecursionError:
        raise PermanentError(f"{place}: it is nested too deeply to be kept as a value.") from None
    except (ValueError, ArithmeticError) as error:
        cause = str(error) if "repeated" in str(error) else "a number is too long to read"
        raise PermanentError(f"{place}: {cause}.") from None
    if "\\u" in text:
        _require_whole_characters(text, name, line)
    return value


def _require_whole_characters(text: str, name: str, line: int | None) -> None:
    for escape in _SURROGATES.finditer(text):
        if escape[1]:
            line = line or text.count("\n", 0, escape.start()) + 1
            column = escape.start() - text.rfind("\n", 0, escape.start())
            raise PermanentError(
                f"{name}, line {line}, column {column}: {escape[0]} is half of a character, such "
                "as an emoji that was cut in two. Remove it, or add its other half."
            )


def _advice(error: json.JSONDecodeError, is_one_line: bool) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 30]
    if error.msg == "Extra data" and not is_one_line and rest.startswith(("{", "[")):
        return "If each line holds one value, set 'format' to jsonl."
    if is_one_line and before in ("[", "{") and not rest:
        return "If the whole file is one value, set 'format' to json."
    if error.msg.startswith("Unterminated") or not rest:
        return "The file may be cut off."
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "Remove the comma before it."
    if rest.startswith(("//", "/*", "#", "```")):
        return "Remove the comment or the Markdown fence: JSON has neither."
    return f"It goes on: {rest.splitlines()[0]!r}."


def parse_json_lines(text: str, name: str, lines_above: int = 0) -> list[Any]:
    lines = enumerate(text.split("\n"), start=lines_above + 1)
    return [parse_json(line, name, number) for number, line in lines if line.strip()]


def parse_yaml(text: str, name: str) -> Any:
    """By the rules of a pipeline's own YAML. Several documents make a list."""
    values, lines_above = [], 0
    for document in _YAML_DOCUMENT.split(text):
        if _YAML_CONTENT.search(document):
            values.append(_yaml_document(document, name, lines_above))
        lines_above += document.count("\n")
    return values if len(values) > 1 else next(iter(values), None)


def _yaml_document(text: str, name: str, lines_above: int) -> Any:
    try:
        parsed = yaml_reading.parse(text.encode(), is_json=False)
        yaml_reading.require_within_limits(parsed.data)
        problems = parsed.problems
    except DefinitionError as error:
        problems = error.problems
    for problem in problems:
        place = f"{name}, line {problem.line + lines_above}" if problem.line else name
        raise PermanentError(f"{place}: {problem.message}")
    return parsed.data
