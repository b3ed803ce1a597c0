"""Makes the manual's pages of commands and settings: `python -m tests.manual.references`."""

from functools import cache
from typing import get_args

from falaj.cli.commands import parser_for
from falaj.cli.contents import SECTIONS
from falaj.contract import settings
from tests.support.paths import DOCS

REMAKE = "python -m tests.manual.references"
SHARED = ("--json", "--workspace", "--env")


@cache
def all_commands():
    return parser_for("").commands


def commands_under(names):
    """Each command with its words, a group's one by one."""
    for name in names:
        command = all_commands()[name]
        inner = getattr(command, "commands", {"": command})
        yield from ((f"{name} {word}".strip(), one) for word, one in inner.items())


def _placeholder(parameter):
    choices = get_args(parameter.type_descriptor.annotation)
    is_choice = choices and all(isinstance(one, str) for one in choices)
    return parameter.metavar or ("|".join(choices) if is_choice else parameter.name.upper())


def _written(parameter):
    if parameter.param_type_name == "argument":
        return _placeholder(parameter).strip("[].…")
    flag = min(parameter.opts, key=len)
    return flag if parameter.is_flag else f"{flag} {_placeholder(parameter)}"


def _usage(words, parameters):
    for one in parameters:
        words += f" {_written(one)}" if one.required else f" [{_written(one)}]"
        words += "…" * (one.multiple or one.nargs < 0)
    return f"falaj {words}"


def _row(*cells):
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def _options(commands):
    """Each once, with the commands that take it in that sense."""
    takers = {}
    for words, _, parameters in commands:
        for one in parameters:
            default = f" Default: {one.default}." if one.default not in (None, False) else ""
            if one.param_type_name == "option":
                takers.setdefault((_written(one), (one.help or "") + default), []).append(words)
    return takers


def commands_page():
    yield "# Commands"
    yield f"\nThis page is generated: `{REMAKE}`. `falaj COMMAND --help` says the same."
    yield "[The command line](cli.md) explains arguments, output and exit statuses."
    yield f"Every command also takes {', '.join(f'`{flag}`' for flag in SHARED)}."
    for title, names in SECTIONS.items():
        commands = [
            (words, one.help, [p for p in one.params if not p.hidden and p.opts[0] not in SHARED])
            for words, one in commands_under(names.split())
        ]
        yield f"\n## {title}\n\n| Command | |\n|---|---|"
        yield from (_row(f"`{_usage(words, own)}`", help) for words, help, own in commands)
        yield "\n| Option | Of | |\n|---|---|---|"
        for (option, meaning), takers in _options(commands).items():
            yield _row(f"`{option}`", ", ".join(takers), meaning)


def declared_settings():
    return [one for one in vars(settings).values() if isinstance(one, settings.Setting)]


def settings_page():
    yield "# Settings"
    yield f"\nThis page is generated: `{REMAKE}`. Each setting is an environment variable."
    yield "`falaj doctor` tries those of the database, the storage, the key and the cluster."
    yield "[Running a fleet](fleet.md) has the variables that clouds and OpenTelemetry read."
    yield "\n| Variable | Default | |\n|---|---|---|"
    for name, default, meaning in declared_settings():
        yield _row(f"`{name}`", default and f"`{default}`", meaning)


def pages():
    made = {"commands.md": commands_page(), "settings.md": settings_page()}
    return {DOCS / name: "\n".join(lines) + "\n" for name, lines in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
