"""Takes runs from the queue and carries them."""

import asyncio
import logging
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

from falaj.contract.errors import StorageError
from falaj.contract.results import ENDED
from falaj.machine.decide import recover
from falaj.storage.database import UnavailableError
from falaj.storage.gates import break_deadlock
from falaj.storage.lanes import Lane, lane_of
from falaj.storage.leases import Appetite, Leases
from falaj.storage.rows import Message, RunRow, WorkerRow
from falaj.worker.admitting import builder_functions
from falaj.worker.arrivals import Arrivals
from falaj.worker.carried import GRACE, Carried
from falaj.worker.lease import this_process
from falaj.worker.loading import Loaded
from falaj.worker.recent import Recent
from falaj.worker.services import Services
from falaj.worker.upkeep import prune, prune_now_and_then

logger = logging.getLogger("falaj")

CLAIM_AT_ONCE = 32
MAX_RESTING = 1000
POLL_SECONDS = 0.05
STAGGER_SECONDS = 0.001
SHARING_SECONDS = 0.01
"""How long the other workers get to take their share of a queue."""
RESCUE_SECONDS = 1.0
STRAY_SECONDS = 120.0
"""How long after its connection was lost a claim may still reach the database."""

OTHER_OUTPUTS = (
    "Worker %s keeps stored outputs in another place, so a step that needs one of its tables or "
    "files would fail here. Give every worker the same FALAJ_STORAGE_URL."
)
OTHER_KEY = (
    "Worker %s has another encryption key, so what it seals cannot be read here. Give every "
    "worker the same FALAJ_ENCRYPTION_KEY."
)


class Worker:
    def __init__(self, services: Services, leases: Leases, max_runs: int) -> None:
        self.services, self._leases, self._max_runs = services, leases, max_runs
        self._row = services.lease.worker
        self._queues, self.takes_any = self._row.queues, self._row.takes_any
        self._sharers = 1
        """How many workers, with this one, take from its queues."""
        self._strangers: set[str] = set()
        self.carried: dict[str, Carried] = {}
        self._resting: set[Carried] = set()
        """Those that only wait, and so take no place from a run that could be working."""
        services.worker, services.committer.on_woken = self, self.hint
        self.completed = Recent()
        self._invited: set[int] = set()
        self._arrivals = Arrivals(services.loop)
        self._unreadable: set[str] = set()
        self._hint = asyncio.Event()
        self._one_look_at_a_time = asyncio.Lock()
        self._finds = 0
        """How many looks have brought something, whoever asked for them."""
        self._has_backlog = self._is_closing = self._is_hint_due = False
        self._strays_until = 0.0
        self._rescued_at = -RESCUE_SECONDS
        self._polling: asyncio.Task[None] | None = None

    async def start(self) -> None:
        await self.services.lease.take()
        self.services.stores.store.database.listen(self._hint_in_turn)
        self._polling = self.services.spawn(self._poll())
        self.services.spawn(prune_now_and_then(self.services))

    def would_take(self, row: RunRow) -> bool:
        """Whether a new run may come straight here, rather than through the queue."""
        is_mine = not row.gated and (not self._queues or row.queue in self._queues)
        # In a fleet, a worker that has work leaves new runs to whichever claims them first.
        has_room = self._room > 0 and (self._sharers == 1 or self._room > self._max_runs - 2)
        return is_mine and has_room and not (self._has_backlog or self._is_closing)

    @property
    def _room(self) -> int:
        return self._max_runs - len(self.carried) + len(self._resting)

    @property
    def has_room_to_rest(self) -> bool:
        return len(self._resting) < MAX_RESTING

    def note_standing(self, run: Carried) -> None:
        if run.row.status != "waiting":
            self._resting.discard(run)
        elif run not in self._resting:
            self._resting.add(run)
            if self._has_backlog:
                self.hint()

    def hint(self) -> None:
        """There may be something new in the database."""
        self._hint.set()

    def _hint_in_turn(self) -> None:
        """Every worker hears the same hint, and a large fleet must not all look at once."""
        delay = random.random() * min((self._sharers - 1) * STAGGER_SECONDS, POLL_SECONDS)
        if not self._is_hint_due:
            self._is_hint_due = True
            self.services.loop.call_later(delay, self._take_hint)

    def _take_hint(self) -> None:
        self._is_hint_due = False
        self.hint()

    def invite(self, row: RunRow) -> None:
        """Take this run as soon as it is free, even if its last worker has only just died."""
        if not self.takes_any:
            self._invited.add(row.number)
        if row.worker not in (None, self.services.lease.worker.id):
            self._rescued_at = -RESCUE_SECONDS
        self._hint.set()

    def make_ready(self, loaded: Loaded) -> Carried:
        return Carried(loaded, builder_functions.get(loaded.row.id, {}), self.services)

    def carry(self, run: Carried) -> None:
        self.carried[run.row.id] = run
        if self._is_closing:
            run.leave("queued")
        else:
            self._arrivals.begin(run, is_alone=len(self.carried) == 1)

    def on_leave(self, run: Carried, is_fenced: bool) -> None:
        row = run.row
        if self.carried.get(row.id) is run:
            del self.carried[row.id]
        self._resting.discard(run)
        if is_fenced:
            logger.warning(
                "Run %s is no longer this worker's, which has stopped its steps.", row.id
            )
        if is_fenced or row.status == "waiting":
            if not self.takes_any:
                self._invited.add(row.number)
            return
        self._invited.discard(row.number)
        if row.status in ("completed", "cancelled"):
            builder_functions.pop(row.id, None)
        if row.status == "completed":
            self.completed.add(run.loaded)
        if self._has_backlog and row.status in ENDED:
            self._hint.set()

    async def outcome(self, id: str, patience: float) -> Loaded | None:
        """Wait while the run works here, or briefly while it rests. Give it if it completed."""
        run = self.carried.get(id)
        if run is None:
            return self.completed.get(id)
        if run.stay.is_blocked:
            await asyncio.wait([rest := run.stay.next_rest()], timeout=patience)
            rest.cancel()
        else:
            await run.stay.next_rest()
        return run.loaded if run.row.status == "completed" else None

    async def _poll(self) -> None:
        is_troubled = False
        while not self._is_closing:
            self._hint.clear()
            try:
                await self.look()
                found_more = self._has_backlog and self._room > 0
                is_troubled = False
            except StorageError as error:
                if not is_troubled:
                    logger.warning("%s Trying again.", error)
                self.services.lease.note_outage()
                found_more, is_troubled = False, True
                self._strays_until = time.monotonic() + STRAY_SECONDS
                self._rescued_at = -RESCUE_SECONDS
            if not found_more or self._sharers > 1:
                pause = SHARING_SECONDS if found_more else POLL_SECONDS
                timer = self.services.loop.call_later(pause, self._hint.set)
                await self._hint.wait()
                timer.cancel()

    async def look(self, rescue_now: bool = False) -> bool:
        """Claim what there is room for and read the inbox. Returns whether anything came."""
        lease = self.services.lease
        async with self._one_look_at_a_time:
            lease.keep_renewed()
            if self._is_closing or not (self.takes_any or self._invited or self.carried):
                return False
            if rescue_now or time.monotonic() - self._rescued_at > RESCUE_SECONDS:
                self._rescued_at = time.monotonic()
                self._note_others(await lease.rescue_others())
                await break_deadlock(self.services.stores.store)
                if time.monotonic() < self._strays_until:
                    await self._take_strays()
            rows = await self._claim()
            # Read after claiming, so that a run is told of a cancel before it starts anything.
            unread = await self._unread() if rows or self.carried else {}
            has_told = bool(unread) and self._tell(unread)
            for row in rows:
                await self._take(row, unread.get(row.number, ()))
            has_come = bool(rows) or has_told
            self._finds += has_come
            return has_come

    def _note_others(self, others: list[WorkerRow]) -> None:
        sharers = [other for other in others if self._row.shares_work_with(other)]
        self._sharers = 1 + len(sharers)
        for other in sharers:
            for theirs, ours, warning in (
                (other.outputs, self._row.outputs, OTHER_OUTPUTS),
                (other.key, self._row.key, OTHER_KEY),
            ):
                if theirs not in (ours, *self._strangers):
                    self._strangers.add(theirs)
                    logger.warning(warning, other.id)

    async def _unread(self) -> dict[int, list[Message]]:
        by_run: dict[int, list[Message]] = defaultdict(list)
        for message in await self.services.stores.inbox.unread(self.services.lease.worker.id):
            by_run[message.run].append(message)
        return by_run

    def _tell(self, unread: dict[int, list[Message]]) -> bool:
        told = [run for run in self.carried.values() if run.receive(unread.get(run.row.number, ()))]
        for run in told:
            run.turn()
        return bool(told)

    async def _claim(self) -> list[RunRow]:
        room = min(self._room, CLAIM_AT_ONCE)
        invited = list(self._invited)
        if not (self.takes_any or invited):
            self._has_backlog = False
            return []
        if room <= 0:
            self._has_backlog = True
            return []
        appetite = Appetite(this_process(), self._queues, invited, self._load, self._sharers)
        claimed = await self._leases.claim(self._row.id, appetite, room)
        self._has_backlog = claimed.has_left_some
        return claimed.runs

    def _load(self) -> Counter[Lane]:
        return Counter(lane_of(r.row) for r in self.carried.values() if r not in self._resting)

    async def _take_strays(self) -> None:
        """A claim whose answer was lost may have landed all the same."""
        carried = set(self.carried)
        for row in await self._leases.held_by(self.services.lease.worker.id):
            is_known = row.id in carried or row.id in self.carried or row.id in self._unreadable
            if row.claim and not is_known:
                await self._take(row)

    async def _take(self, row: RunRow, messages: Sequence[Message] = ()) -> None:
        if stale := self.carried.get(row.id):  # It was taken from this worker and has come back.
            stale.disown()
        try:
            loaded = await self.services.loader.load(row)
        except UnavailableError:
            raise
        except Exception:
            # It stays claimed, so that it is not tried again and again until this worker ends.
            self._unreadable.add(row.id)
            logger.exception("Run %s cannot be read, and is left as it is.", row.id)
            return
        if recover(loaded.state, self.services.clock.now()):
            await self._sweep(loaded)
        run = self.make_ready(loaded)
        run.receive(messages)
        self.carry(run)

    async def _sweep(self, loaded: Loaded) -> None:
        """Remove the blobs of the attempts that died with the run's last worker."""
        row, blobs, call = loaded.row, self.services.blobs, self.services.threads.call
        with suppress(StorageError):  # They go with the run at the latest.
            found = await call(blobs.keys, row.id)
            # Asked after listing, so that none of them can be a later owner's.
            if found and await self._leases.seconds_left(row.number, row.claim) is not None:
                await call(blobs.discard, [key for key in found if key not in loaded.state.blobs])

    async def until_idle(self) -> None:
        while True:
            finds = self._finds
            has_come = await self.look(rescue_now=True)
            busy = next((run for run in self.carried.values() if not run.stay.is_lingering), None)
            if busy:
                await asyncio.wait([rest := busy.stay.next_rest()], timeout=1)
                if not rest.cancel():
                    rest.result()
            # A run that ended meanwhile may have woken another, and polling may have taken it.
            elif not has_come and not await self.look() and finds == self._finds:
                break
        await prune(self.services)

    async def close(self) -> None:
        """Hand every run back."""
        self._is_closing = True
        self._hint.set()
        if self._polling:
            await asyncio.wait([self._polling], timeout=GRACE)
        runs = list(self.carried.values())
        for run in runs:
            run.leave("queued")
        if runs:
            releases = [run.stay.released() for run in runs]
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*releases, return_exceptions=True), GRACE + 5)
        for run in list(self.carried.values()):
            run.disown()
        self._arrivals.calm_down()
        await self.services.close()
        with suppress(StorageError):  # The lease will run out by itself.
            await self.services.lease.give_up()
