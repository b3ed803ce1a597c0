"""What every command is given."""

from __future__ import annotations

import gc
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from falaj.cli.terminal import Terminal

if TYPE_CHECKING:
    from falaj.definition.pipeline import Pipeline
    from falaj.engine.async_engine import AsyncEngine
    from falaj.engine.backend import Work

DEFAULT_WORKSPACE = "default"
DEFAULT_ENVIRONMENT = "development"


@cache
def _engine_class() -> type[AsyncEngine]:
    from falaj.engine.async_engine import AsyncEngine

    # Collecting the libraries at exit takes a seventh of a short command. This comes before the
    # user's code is imported, so that its objects are still finalised.
    gc.freeze()
    return AsyncEngine


@dataclass(frozen=True, slots=True)
class Invocation:
    terminal: Terminal
    workspace: str
    environment: str

    def engine(self, work: Work = False, queues: Sequence[str] | None = None) -> AsyncEngine:
        return _engine_class()(
            workspace=self.workspace, environment=self.environment, work=work, queues=queues
        )

    def load(self, file: str) -> Pipeline:
        """Read and check a document, and pass on its notices."""
        from falaj.definition.pipeline import Pipeline

        pipeline = Pipeline.load(file)
        for notice in pipeline.check().graph.notices:
            self.terminal.note(f"{file}: note: {notice}")
        return pipeline

    def command_line(self, *words: str) -> str:
        """A command to offer, ready to paste, for this workspace and environment."""
        if self.workspace != DEFAULT_WORKSPACE:
            words += ("--workspace", self.workspace)
        if self.environment != DEFAULT_ENVIRONMENT:
            words += ("--env", self.environment)
        return shlex.join(["falaj", *words])
