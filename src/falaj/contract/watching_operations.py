"""Watching runs at work, however large they are."""

from datetime import datetime
from typing import Protocol

from falaj.contract.results import StepStatus
from falaj.contract.watching import Activity, RunOverview, StepPage, StepWarnings


class WatchingOperations(Protocol):
    async def overview(self, run: str) -> RunOverview:
        """A run as it stands, without its values, and with its items only counted."""

    async def run_steps(
        self,
        run: str,
        *,
        within: str | None = None,
        status: StepStatus | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> StepPage:
        """A page of the steps outside any block, or of those in the items of the block `within`."""

    async def warnings(self, run: str) -> list[StepWarnings]:
        """What each step warned of, also when it computed an output that this run reused."""

    async def activity(
        self, *, since: datetime, period: int = 86400, pipeline: str | None = None
    ) -> list[Activity]:
        """The kept runs, counted for each pipeline in periods of so many seconds from `since`."""
