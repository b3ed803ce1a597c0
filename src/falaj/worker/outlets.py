"""Where an attempt's log lines, reports and questions go."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from falaj.machine.state import Node
from falaj.worker.memory import Memory, Question
from falaj.worker.reports import Report, Reports

if TYPE_CHECKING:
    from falaj.worker.carried import Carried

MAX_LOG_LINES = 100_000


class Outlets:
    """It does not refer to the attempt, which is so freed without the garbage collector."""

    __slots__ = ("_attempt", "_lines", "_node", "_reports", "_run", "has_skipped_held")

    def __init__(self, run: Carried, node: Node, attempt: int) -> None:
        self._run, self._node, self._attempt, self._lines = run, node, attempt, 0
        self._reports: Reports | None = None
        self.has_skipped_held = False
        """Items that another run may yet give back, so no cursor must move past them."""

    def write_log(self, level: str, text: str) -> None:
        self._lines += 1
        if self._lines == MAX_LOG_LINES + 1:
            level, text = "warning", f"Lines after the first {MAX_LOG_LINES:,} are not kept."
        if self._lines <= MAX_LOG_LINES + 1:
            self._run.log_for(self._node, level, text, self._attempt)

    def report(self, report: Report) -> Awaitable[Any]:
        if self._reports is None:
            self._reports = Reports(self._run, self._node)
            self._reports.is_closed = (
                self._node.status != "running" or self._node.attempts != self._attempt
            )
        return self._reports.send(report)

    async def recall(self, question: Question, source: str, given: Any) -> Any:
        if question == "mask":
            return await asyncio.to_thread(self._run.keeping.masked, given)
        memory = Memory(self._run, self._node.step.name, source)
        answer = await memory.answer(question, given)
        self.has_skipped_held |= memory.has_skipped_held
        return answer

    def may_go_on(self, text: str) -> bool:
        return self._run.keeping.environment.masker.may_go_on(text)

    async def settle_reports(self) -> None:
        if self._reports:
            await self._reports.drain()
            if self._reports.over_budget:
                raise self._reports.over_budget

    def close(self) -> None:
        if self._reports:
            self._reports.is_closed = True
