"""What a run's steps warned of."""

from collections.abc import Iterator, Sequence
from itertools import islice

from rich.text import Text

from falaj.cli.escaping import one_line
from falaj.cli.views.parts import CommandLine, wrapped
from falaj.cli.views.screen import text
from falaj.cli.views.words import counted
from falaj.contract.watching import StepWarnings

MOST_WARNINGS = 10
MOST_POINTERS = 3


def warning_account(
    steps: Sequence[StepWarnings], command_line: CommandLine, width: int
) -> Iterator[Text]:
    shown = list(islice((one for step in steps for one in step.first), MOST_WARNINGS))
    for warning in shown:
        others = f" and {counted(warning.items - 1, 'more item')}" if warning.items > 1 else ""
        said = one_line(f"Warning from {warning.path}{others}: {warning.text}")
        yield from (text(line.plain, "yellow") for line in wrapped(said, width))
    if rest := sum(step.count for step in steps) - len(shown):
        runs = dict.fromkeys(run for step in steps for run in step.logged_in)
        commands = "; ".join(command_line("logs", run) for run in islice(runs, MOST_POINTERS))
        yield text(f"{counted(rest, 'more warning')}: ", "yellow") + text(commands, "bold")
