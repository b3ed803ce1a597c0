"""What steps did and what people asked for, kept outside the engine and in one order."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count
from math import inf

from falaj.machine.summaries import summarise
from falaj.storage.store import Store
from falaj.worker.journal import Journal

current = None
"""A child's document names its function in text, so `act` finds the ledger here."""


@dataclass
class Call:
    path: str
    attempt: int
    key: str
    data: object
    log: list
    began: int
    ended: float = inf
    outcome: str = "cut short"


def snapshot(state):
    steps = {node.path: summarise(node) for node in state.walk()}
    return steps, state.outcome, state.ended, state.paused, state.usage


class Ledger:
    """Everything is by run id."""

    def __init__(self):
        self.tick = count().__next__
        self.calls, self.signals = defaultdict(list), defaultdict(list)
        self.decisions, self.repeats = defaultdict(list), Counter()
        self.cancelled = set()
        self.sent, self.landed, self.live = {}, {}, {}
        self.held, self.is_holding = [], True
        self.cases = Counter()

    def watch(self, monkeypatch):
        """Note when each part of a journal is written, and the state in memory behind it."""
        commit, take_part = Store.commit, Journal.take_part

        async def timed(store, new_runs, parts, *rest):
            self.sent |= {(part.run, part.entries): self.tick() for part in parts}
            committed = await commit(store, new_runs, parts, *rest)
            landed = [part for part in parts if part.run in committed.accepted]
            self.landed |= {(part.run, part.entries): self.tick() for part in landed}
            return committed

        def noted(journal):
            if part := take_part(journal):
                self.live[part.run, part.sequence, part.entries] = snapshot(journal._state)
            return part

        monkeypatch.setattr(Store, "commit", timed)
        monkeypatch.setattr(Journal, "take_part", noted)
        monkeypatch.setitem(globals(), "current", self)

    def release(self, chosen):
        for _, gate in filter(chosen, self.held):
            gate.set()


async def act(ctx, data, state, failures):
    """Waits until the test lets it go, and fails the first `failures` times that it gets there."""
    ledger, log = current, list(state.get("log", []))
    call = Call(ctx.step, ctx.attempt, ctx.idempotency_key, data, log, ledger.tick())
    calls, held = ledger.calls[ctx.run_id], (call, asyncio.Event())
    calls.append(call)
    ledger.held.append(held)
    try:
        if ledger.is_holding:
            await held[1].wait()
    finally:
        ledger.held.remove(held)
        call.ended = ledger.tick()
    if sum(one.path == call.path and one.outcome == "failed" for one in calls) < failures:
        call.outcome = "failed"
        raise ValueError(f"{call.path} fails as planned")
    call.outcome = "returned"
    return call.path
