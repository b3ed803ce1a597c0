"""What goes into the database and what comes out."""

from collections.abc import Sequence

import msgspec

from falaj.contract.releases import Outcome, TriggerKind
from falaj.contract.results import RunStatus


class RunRow(msgspec.Struct, gc=False):
    """The order of the fields is that of `queries.RUN_COLUMNS`."""

    id: str
    workspace: str
    environment: str
    pipeline: str
    label: str | None
    hash: str
    version: str
    key: str | None
    queue: str
    priority: int
    pinned_to: str | None
    """The only process that has this run's functions."""
    rerun_of: int | None
    """The number of a run that must be kept as long as this one is."""
    retention: float | None
    created_at: float
    status: RunStatus
    worker: str | None
    claim: int = 0
    """Rises whenever the run changes hands, which fences off the last owner."""
    sequence: int = 0
    """Of its last journal row."""
    ended_at: float | None = None
    pruned: bool = False
    """Only this row is left, so that its key is still known."""
    parent: int | None = None
    gate: str | None = None
    """Names the concurrency limit that it counts against."""
    gate_limit: int | None = None
    gated: bool = False
    """It waits for a place under that limit."""
    blocked: bool = False
    """It has nothing to do until a signal, a decision or another run's end comes."""
    wake_at: float | None = None
    number: int = 0


class DeliveryRow(msgspec.Struct, gc=False):
    """The order of the fields is that of `trigger_log.COLUMNS`."""

    id: str
    workspace: str
    environment: str
    pipeline: str
    trigger: str
    kind: TriggerKind
    at: float
    expires_at: float
    outcome: Outcome = "started"
    reason: str | None = None
    run: str | None = None
    occasion: bytes | None = None
    """What was sent, for a replay. A run keeps its own."""


class EventRow(msgspec.Struct, frozen=True, gc=False):
    workspace: str
    environment: str
    name: str
    payload: bytes
    depth: int
    pipeline: str | None
    """Of the run that the engine is telling of."""
    number: int = 0


class NewRun(msgspec.Struct, eq=False):
    row: RunRow
    version: bytes
    entries: bytes
    logs: bytes | None = None
    parent_claim: int | None = None
    """A child is stored only while its parent has not changed hands."""
    delivery: DeliveryRow | None = None


class Append(msgspec.Struct, eq=False):
    """One run's part of a commit. It lands whole, or not at all if the run has moved on."""

    run: int
    claim: int
    sequence: int
    entries: bytes
    logs: bytes | None = None
    status: RunStatus | None = None
    """None leaves the status, and the four fields below, as they are."""
    blocked: bool = False
    releases: bool = False
    wake_at: float | None = None
    ended_at: float | None = None
    consumed: Sequence[int] = ()
    """The inbox's messages that its entries act on."""
    gate: str | None = None
    gated: bool = False
    """It must wait for a place again."""
    delivered: Sequence[str] = ()
    """What its readers need never deliver again, now that it has completed."""
    cursors: Sequence[tuple[str, str]] = ()
    """Where they go on from."""
    holder: int | None = None
    """The run above it that has yet to handle what was delivered."""
    watches: bool = False
    """Its run has waited for other runs, whose ends then put messages in its inbox."""
    events: Sequence[EventRow] = ()
    ending: EventRow | None = None
    """Apart from the others, since nearly every run has one and few have a listener."""

    @property
    def may_concern_others(self) -> bool:
        """It does if its run is *tied*: someone has sent it a message, or waits for it."""
        return self.releases or self.blocked or bool(self.consumed)

    @property
    def concerns_others(self) -> bool:
        has_news = self.consumed or self.delivered or self.cursors or self.watches or self.gate
        return bool(self.events or (self.may_concern_others and has_news))


class Message(msgspec.Struct, frozen=True):
    run: int
    id: int
    entries: bytes
    """To add to the journal. With none, it says that the run `about` has ended."""
    about: str | None


class Committed(msgspec.Struct):
    runs: list[RunRow]
    """For each new run its row, or the row of the run that already had its key."""
    accepted: set[int]
    """The runs whose `Append` landed."""
    has_woken: bool = False
    """Whether some run may have been given something to do, here or in another process."""
    has_events: bool = False


class WorkerRow(msgspec.Struct, frozen=True):
    id: str
    host: str
    """Equal for two workers only if each can see the other's process by its id."""
    pid: int
    started_at: float = 0
    queues: tuple[str, ...] = ()
    takes_any: bool = True
    """False for a command that carries only its own runs."""
    outputs: str = ""
    """Tells one blob store from another."""
    key: str = ""
    """The fingerprint of its encryption key."""

    def shares_work_with(self, other: "WorkerRow") -> bool:
        has_same_queue = not (self.queues and other.queues) or set(self.queues) & set(other.queues)
        return self.takes_any and other.takes_any and bool(has_same_queue)
