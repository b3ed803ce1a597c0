"""What becomes of a schedule's ticks: which were missed, and which wait for an earlier run."""

from datetime import UTC, datetime
from itertools import chain, islice, takewhile

import msgspec
from msgspec import msgpack
from msgspec.structs import replace

from falaj.contract.releases import Outcome
from falaj.definition.graph import Graph, Trigger
from falaj.launch.new_run import Draft
from falaj.launch.triggered import Occasion
from falaj.storage.rows import DeliveryRow, NewRun
from falaj.storage.triggers import TriggerRow, Turn
from falaj.triggers.firing import Arrival, Firing, Judge, delivery_id

TICKS_AT_ONCE, SLOW_TICKS_AT_ONCE = 100, 2
MAX_HELD, MAX_HELD_OF_ALL = 100, 10_000


class Due(msgspec.Struct):
    next_at: float | None
    wanted: list[float] = msgspec.field(default_factory=list)
    missed: list[tuple[float, float]] = msgspec.field(default_factory=list)
    """Each from and until. After a long outage, one stands for many ticks."""


def due_ticks(
    trigger: Trigger, first: float | None, now: float, watched_since: float, most: int
) -> Due:
    """A tick is missed if it came before anyone was watching, not if they were merely slow."""
    schedule = trigger.schedule
    if schedule is None or first is None or first > now:
        return Due(first)
    every_tick = chain([first], schedule.ticks_after(first))
    ticks = list(islice(takewhile(lambda at: at <= now, every_tick), most))
    due = Due(None, ticks)
    if trigger.keys.missed != "all":
        if len(ticks) == most and (last := schedule.last_by(first, now)) > ticks[-1]:
            due.missed.append((ticks[-1], last))
            ticks[-1] = last
        latest = ticks[-1:] if trigger.keys.missed == "latest" else []
        due.wanted = [at for at in ticks if at >= watched_since] or latest
        due.missed[:0] = [(at, at) for at in ticks if at not in due.wanted]
    due.next_at = next(schedule.ticks_after(ticks[-1]), None)
    return due


class Ticking:
    """One look at one schedule."""

    def __init__(self, firing: Firing, row: TriggerRow, judge: Judge) -> None:
        self._firing, self._row, self._judge = firing, replace(row), judge
        self._held: list[float] = msgpack.decode(row.held) if row.held else []
        self._results: list[NewRun | DeliveryRow] = []
        self._is_busy = False

    async def turn(self, now: float, watched_since: float) -> Turn | None:
        row, firing = self._row, self._firing
        graph = (await firing.around.version(row.version)).graph
        trigger = graph.triggers[row.name]
        most = SLOW_TICKS_AT_ONCE if row.identity in firing.slow else TICKS_AT_ONCE
        due = due_ticks(trigger, row.next_at, now, watched_since, most)
        while self._held and trigger.schedule is None:
            await self._pass(self._held.pop(), "disabled", "The trigger is no longer a schedule.")
        minds_overlap = trigger.keys.overlap != "allow" and row.state == "on"
        self._is_busy = minds_overlap and await self._is_last_run_in_the_way(graph)
        for tick, until in due.missed:
            await self._miss(tick, until)
        while self._held and not self._is_busy:
            await self._fire(self._held.pop(0), minds_overlap)
        for tick in due.wanted:
            await (self._hold(trigger, tick) if self._is_busy else self._fire(tick, minds_overlap))
        row.next_at, row.held = due.next_at, msgpack.encode(self._held) if self._held else None
        return Turn.of_ticks(row, self._results) if self._results else None

    async def _is_last_run_in_the_way(self, graph: Graph) -> bool:
        triggers, last = self._firing.triggers, self._row.last_run
        # Until that run completes, another would be given the same items.
        if graph.reads_only_new:
            return await triggers.is_unfinished(last)
        return await triggers.is_at_work(last)

    async def _fire(self, tick: float, minds_overlap: bool) -> None:
        verdict = await self._judge(self._row, _arrival(tick), delivery_id(self._row, tick))
        if isinstance(verdict, Draft):
            self._row.last_run, self._is_busy = verdict.row.id, minds_overlap
        self._results.append(verdict.packed() if isinstance(verdict, Draft) else verdict)

    async def _hold(self, trigger: Trigger, tick: float) -> None:
        reason = f"Run {self._row.last_run} was still at work."
        most = MAX_HELD_OF_ALL if trigger.keys.missed == "all" else MAX_HELD
        if trigger.keys.overlap == "skip":
            await self._pass(tick, "overlap", reason)
        elif len(self._held) >= most:
            await self._pass(tick, "overlap", f"{reason} {most:,} ticks were waiting already.")
        else:
            self._held.append(tick)
            await self._pass(tick, "held", f"{reason} This tick runs afterwards.")

    async def _miss(self, tick: float, until: float) -> None:
        more = f", nor for any tick before {_time(until)}" if until > tick else ""
        outcome: Outcome = "missed" if self._row.state == "on" else "disabled"
        await self._pass(tick, outcome, f"Nothing was running at {_time(tick)}{more}.")

    async def _pass(self, tick: float, outcome: Outcome, reason: str) -> None:
        row, id = self._row, delivery_id(self._row, tick)
        self._results.append(
            await self._firing.without_run(row, outcome, reason, _arrival(tick), id)
        )


def _arrival(tick: float) -> Arrival:
    return Arrival(Occasion(scheduled_at=tick))


def _time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
