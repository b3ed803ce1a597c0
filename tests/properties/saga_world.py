"""Puts runs through signals, decisions, pauses, cancels, retries, crashes and jumps in time."""

import asyncio
from contextlib import suppress
from random import Random

from falaj import Pipeline
from falaj.contract.errors import NotFoundError, RefusedError
from falaj.contract.results import ENDED
from tests.properties import saga_rules
from tests.properties.saga_ledger import Ledger
from tests.properties.sagas import JUMP, NAMES, TAGS, Saga

PATIENCE = 90


class World:
    """The runs of many sagas on one engine and one clock, so that a crash hits them all."""

    def __init__(self, seeds, open_engine, clock, folder):
        self.ledger, self.clock, self.random = Ledger(), clock, Random(seeds[0])
        self._open_engine, self._folder = open_engine, folder
        self.sagas = [Saga(seed) for seed in seeds]
        self.saga_of = {name: saga for saga in self.sagas for name in saga.documents}

    async def play(self, rounds):
        """Returns how often each interesting case came up."""
        self.engine = await self._open_engine().__aenter__()
        try:
            waiting = [
                saga.document
                for saga in self.sagas
                for _ in range(saga.document.get("concurrency", 0) + 1)
            ]
            for round in range(rounds):
                for document in waiting[round :: rounds // 2] if round < rounds // 2 else ():
                    await self.engine.start(Pipeline.from_dict(document, folder=self._folder))
                await self._meddle()
                if round % 4 == 1:
                    await self._crash()
                if round % 3 == 2:
                    self.clock.advance(JUMP * self.random.randint(1, 2))
                if round % 6 == 5:
                    await self._rest()
            await self._supply_until_all_end()
        finally:
            await self._abandon()
        async with self._open_engine(work=False) as reader:
            saga_rules.check_ended(await self._read(reader, await reader.runs(limit=10**6)))
        return self.ledger.cases

    async def _read(self, engine, runs):
        return await asyncio.gather(*(saga_rules.read(self, engine, run.id) for run in runs))

    async def _meddle(self):
        runs = await self.engine.runs(limit=10**6)
        live = [run for run in runs if run.status not in ("completed", "cancelled")]
        self.ledger.release(lambda _: self.random.random() < 0.5)
        await asyncio.gather(*(self._meddle_with(run) for run in live))
        self.ledger.release(lambda _: self.random.random() < 0.5)
        await self.engine._backend.worker.look()

    async def _meddle_with(self, run):
        dice, engine = self.random.random(), self.engine
        with suppress(RefusedError, NotFoundError):  # It has moved on since it was listed.
            if run.status == "failed":
                if dice < 0.15:
                    await self._retry(await engine.get(run.id))
            elif dice < 0.04:
                await engine.cancel(run.id, wait=False)
                self.ledger.cancelled.add(run.id)
            elif dice < 0.14:
                await engine.pause(run.id)
            elif dice < 0.38:
                await self._signal(run, self.random.choice(NAMES), self.random.choice(TAGS))
            elif dice < 0.6:
                await self._supply(await engine.get(run.id))

    async def _signal(self, run, name, tag):
        payload = {"id": self.ledger.tick(), "name": name, "tag": tag}
        await self.engine.signal(run.id, name, payload, wait=False)
        self.ledger.signals[run.id].append(payload)

    async def _race_to_decide(self, run, path):
        async def decide(by, approved):
            with suppress(RefusedError, NotFoundError):
                send = self.engine.approve if approved else self.engine.reject
                await send(run.id, path, by=by, wait=False)
                return [(path, by, approved)]
            return []

        racing = [decide(f"d{self.ledger.tick()}", self.random.random() < 0.7) for _ in range(3)]
        winners = [winner for won in await asyncio.gather(*racing) for winner in won]
        assert len(winners) <= 1, f"{run}: two decisions won: {winners}"
        self.ledger.decisions[run.id] += winners

    async def _retry(self, run):
        doubts = [path for path, step in run.steps.items() if step.outcome_unknown]
        await self.engine.retry(run.id, repeat=doubts, wait=False)
        self.ledger.repeats.update((run.pipeline, path) for path in doubts)
        self.ledger.cancelled.discard(run.id)

    async def _supply(self, run):
        """Give it what `waiting_for` names, and nothing else."""
        own = [wait for wait in run.waiting_for if wait.run is None]
        for wait in own:
            if wait.kind == "approval":
                await self._race_to_decide(run, wait.step)
            elif wait.kind == "signal" and wait.remaining:
                settings = self.saga_of[run.pipeline].step_at(wait.step)["with"]
                tag = settings.get("match", {"tag": TAGS[0]})["tag"]
                await self._signal(run, wait.remaining[0], tag)
        if run.status == "paused":
            doubts = [wait.step for wait in own if wait.kind == "confirmation"]
            await self.engine.resume(run.id, repeat=doubts, wait=False)
            self.ledger.repeats.update((run.pipeline, path) for path in doubts)

    async def _abandon(self):
        """The engine writes nothing more for its runs, whatever they are in the middle of."""
        worker = self.engine._backend.worker
        async with worker._one_look_at_a_time:
            worker._is_closing = True
            for run in list(worker.carried.values()):
                run.disown()
        await self.engine.close()

    async def _crash(self):
        for call, _ in self.ledger.held:
            is_undoing = call.path.endswith(".compensate")
            self.ledger.cases["crash in a compensation" if is_undoing else "crash in a step"] += 1
        await self._abandon()
        self.engine = await self._open_engine().__aenter__()

    async def _rest(self):
        """Let every step finish, and give the runs that are left."""
        self.ledger.is_holding = False
        self.ledger.release(lambda _: True)
        before, runs = None, []
        # A worker's own poll may be carrying something on as `work` returns.
        while before != (before := (sum(map(len, self.ledger.calls.values())), runs)):
            await asyncio.wait_for(self.engine.work(until_idle=True), PATIENCE)
            runs = await self.engine.runs(limit=10**6)
        left = await self._read(self.engine, [run for run in runs if run.status not in ENDED])
        saga_rules.check_resting(self, left)
        self.ledger.is_holding = True
        return [story.run for story in left]

    async def _supply_until_all_end(self):
        async def supply(run):
            with suppress(RefusedError):
                await self._supply(run)

        for _ in range(150):
            if not (left := await self._rest()):
                return
            await asyncio.gather(*map(supply, left))
            if any(wait.kind in ("sleep", "retry") for run in left for wait in run.waiting_for):
                self.clock.advance(3 * JUMP)
        raise AssertionError(f"never end: {[(run, run.waiting_for) for run in left]}")
