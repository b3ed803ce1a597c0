"""The commands, in the order of the help. Each imports what it needs only when it is called."""

from falaj.cli.app import app
from falaj.cli.commands import executing, history, pipelines

__all__ = ["app", "executing", "history", "pipelines"]
