"""The pieces that the views of runs and of steps share."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from rich.text import Text

from falaj.cli.escaping import safe_lines
from falaj.cli.views.preview import Preview
from falaj.cli.views.screen import GAP, aligned, cut, text
from falaj.cli.views.words import counted
from falaj.contract.errors import StorageError
from falaj.contract.results import StepError, Value

MOST_TRACEBACK_LINES = 18
MOST_MESSAGE_LINES = 20
LONGEST_MESSAGE_LINE = 2000
MOST_NAMES = 20

CommandLine = Callable[..., str]
"""Takes a command's words, and gives the whole line to paste."""


def facts(known: Mapping[str, str | None]) -> list[Text]:
    return aligned([[text(name, "dim"), text(fact)] for name, fact in known.items() if fact])


def section(title: str, lines: Iterable[Text]) -> list[Text]:
    """Nothing at all when there are no lines."""
    body = list(lines)
    return [Text(), text(title, "bold"), *body] if body else []


def indented(lines: Iterable[Text]) -> list[Text]:
    return [Text(GAP) + line for line in lines]


def wrapped(prose: str, width: int) -> list[Text]:
    lines = textwrap.wrap(
        prose, width, subsequent_indent=GAP, break_long_words=False, break_on_hyphens=False
    )
    return [text(line) for line in lines]


def offers(
    choices: Mapping[str, Sequence[str]], command_line: CommandLine, width: int
) -> list[Text]:
    """Commands to type next. Where a line would not fit, each goes under its purpose."""
    rows = [[text(f"{why}:"), text(command_line(*words), "bold")] for why, words in choices.items()]
    lines = aligned(rows) if len(rows) > 1 else [Text(" ").join(row) for row in rows]
    if all(line.cell_len <= width for line in lines):
        return lines
    return [line for why, command in rows for line in (why, Text(GAP) + command)]


def reading(value: Value, view: Callable[[Any], list[Text]]) -> list[Text]:
    """One value that is gone should not hide all the rest."""
    try:
        return view(value.peek())
    except (StorageError, OSError) as error:
        return [text(f"It cannot be read. {error}", "yellow")]


def preview(value: Value, command: str | None, width: int) -> list[Text]:
    """`command` prints the whole value."""

    def view(peeked: Any) -> list[Text]:
        start = Preview(peeked, width)
        hint = [text(f"All of it: {command}", "dim")] if command and start.is_partial else []
        return start.lines + hint

    return reading(value, view)


def named_values(values: Any, width: int) -> list[Text]:
    """A mapping's values, each beside its name or under it."""
    if not isinstance(values, Mapping):
        return Preview(values, width).lines
    lines: list[Text] = []
    for name, value in islice(values.items(), MOST_NAMES):
        label, shown = text(f"{name}: ", "cyan"), Preview(value, width - len(GAP)).lines
        is_beside = len(shown) == 1 and label.cell_len + shown[0].cell_len <= width
        lines += [label + shown[0]] if is_beside else [label[:-1], *indented(shown)]
    if len(values) > MOST_NAMES:
        lines.append(text(f"… {counted(len(values) - MOST_NAMES, 'more key')}", "dim"))
    return lines


def failure(error: StepError) -> Iterator[Text]:
    first, *rest = safe_lines(error.message)
    where = f"Step {error.step!r}" if error.step else "The pipeline"
    lines = [f"{where} failed: {error.type}: {first}".removesuffix(": "), *rest]
    if len(lines) > MOST_MESSAGE_LINES:
        lines[MOST_MESSAGE_LINES:] = ["…"]
    yield from (cut(text(line, "red"), LONGEST_MESSAGE_LINE) for line in lines)
    frames = safe_lines(error.traceback) if error.traceback else []
    if len(frames) > MOST_TRACEBACK_LINES:
        frames[:-MOST_TRACEBACK_LINES] = ["  …"]
    yield from (cut(text(line), LONGEST_MESSAGE_LINE) for line in frames)
