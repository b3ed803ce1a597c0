"""What is told to someone who watches runs. No part of it grows with a run's items."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from msgspec.structs import force_setattr

from falaj.contract.results import (
    Cost,
    Record,
    RunSummary,
    StepError,
    StepStatus,
    StepSummary,
    Wait,
)


class StepRow(StepSummary, frozen=True, kw_only=True):
    path: str
    items: int | None
    """How many items a block has."""
    rows: int | None
    """The size of its output, if that is a table."""
    cost: Cost


class StepPage(Record, frozen=True):
    steps: list[StepRow]
    total: int


class RunOverview(RunSummary, frozen=True):
    error: StepError | None
    waiting_for: list[Wait]
    """The first 100, those that need a person first."""
    cost: Cost
    parent: str | None
    dry_run: bool
    rerun_of: str | None
    trigger: str | None
    notices: tuple[str, ...]
    steps: dict[str, StepRow]
    """Those outside any block."""
    tallies: dict[str, dict[StepStatus, int]]
    """For each step, by a name such as `each.fetch`, how often it has each status."""
    children: list[RunSummary]
    """The first 100."""
    unknown_outcomes: list[str]
    """The first 100 steps that may or may not have had their effect."""
    streaming: list[str]
    """The first five running steps that have yielded chunks."""
    remedy: Literal["retry", "rerun", "edit"] | None = None
    """What takes a failed run further. After an `edit`, it is a rerun with that document."""

    def __post_init__(self) -> None:
        if self.status == "failed" and self.error:  # A pruned run has none, and nothing helps it.
            is_undone = any(step.undoes for step in self.steps.values())
            remedy = "edit" if self.error.needs_an_edit else "rerun" if is_undone else "retry"
            force_setattr(self, "remedy", remedy)


class StepWarning(Record, frozen=True):
    path: str
    """Of the first item that logged it."""
    text: str
    """Its first 500 characters."""
    items: int
    """How many items logged it."""


class StepWarnings(Record, frozen=True):
    step: str
    """A name such as `each.fetch`."""
    count: int
    """Of different texts."""
    first: list[StepWarning]
    """The first three."""
    logged_in: list[str]
    """The runs whose logs hold them. For a reused output, the run that computed it."""


class Activity(Record, frozen=True):
    """One pipeline's runs that were created in one period."""

    at: datetime
    pipeline: str
    runs: int
    completed: int
    failed: int
    seconds: float
    """From creation to end, added up over the completed ones."""
    usd: Decimal
    """Without their child runs."""


class ConnectionType(Record, frozen=True):
    name: str
    description: str
    fields: dict[str, Any]
    """Their JSON Schema. Credentials have the format `password`."""
