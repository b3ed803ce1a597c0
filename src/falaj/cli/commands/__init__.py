"""The commands. Each imports what it needs only when it is called."""

from copy import copy
from importlib import import_module
from typing import Any

import typer

from falaj.cli.app import app

_WORDS = {
    "access": "workspace env key member sign-in audit",
    "archives": "export import",
    "comparing": "diff",
    "connections": "connection",
    "costs": "costs",
    "executing": "run start resume retry rerun",
    "fleet": "worker workers doctor copy",
    "gallery": "gallery",
    "history": "runs show output logs prune",
    "pipelines": "check graph steps",
    "publishing": "publish pipelines promote promotion rollback enable disable",
    "scaffolds": "new schema",
    "secrets": "secret",
    "steering": "pause cancel signal approve reject",
    "throttles": "throttle",
    "triggering": "serve triggers emit deliveries replay approvals",
    "variables": "var",
}
"""By module. A word that is not here is still found, once all the modules have loaded."""


def parser_for(first_word: str) -> Any:
    """With only the command that is asked for, since preparing all takes a tenth of a short one."""
    homes = [module for module, words in _WORDS.items() if first_word in words.split()]
    for module in homes or _WORDS:
        import_module(f"{__name__}.{module}")
    wanted = copy(app)
    wanted.registered_commands = [c for c in app.registered_commands if c.name == first_word]
    wanted.registered_groups = [g for g in app.registered_groups if g.name == first_word]
    is_known = wanted.registered_commands or wanted.registered_groups
    return typer.main.get_command(wanted if is_known else app)
