"""The journal's entries. Their tags and the order of their fields are the stored format."""

from typing import Any, Literal

import msgspec

from falaj.contract.results import Cost, Progress, RunStatus, StepError, Usage
from falaj.values.stored import Stored


class _Entry(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    at: float


class _Part(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    pass


class Allowance(_Part, frozen=True):
    """The limits of a run above this one, which this one's work counts against."""

    run: int
    pipeline: str
    limits: dict[str, str]


class Ancestry(_Part, frozen=True):
    parent: str
    depth: int
    allowances: tuple[Allowance, ...] = ()
    gates: tuple[str, ...] = ()
    """The concurrency limits in which a run above this one holds a place."""
    first_try: str | None = None
    """The child that this one continues, whose idempotency keys it keeps."""


class Holder(_Part, frozen=True):
    """The run at the top of those that wait for a child's output, and so for its new items."""

    run: int
    pipeline: str


class Options(_Part, frozen=True):
    """How a run was asked for. Steps are named as in `definition.paths`."""

    breaks: tuple[str, ...] = ()
    dry_run: bool = False
    rerun_of: str | None = None
    rewind_to: tuple[str, ...] = ()
    repeat: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    defaulted: tuple[str, ...] = ()
    """The inputs that nobody gave, which a rerun takes from its own document."""
    ancestry: Ancestry | None = None
    lost: str | None = None
    """An earlier run in this one's place that may have had effects, and whose record is gone."""
    trigger: str | None = None
    is_unattended: bool = False
    """A trigger fired it, or a run above it, so it stops at no breakpoint."""
    event_depth: int = 0
    """How many events in a row led to it."""
    holder: Holder | None = None


class Trace(_Part, frozen=True):
    """What an attempt depended on besides its settings, for a rerun to compare."""

    seen: tuple[str, ...] = ()
    """Names such as `data`, keys such as `steps.fetch`, and `steps.` for the list of keys."""
    code: str | None = None
    """A digest of its function's source."""
    live_code: str | None = None
    """A digest of the function as an object, if the builder was given one."""
    files: tuple[tuple[str, str], ...] = ()
    """Each path or glob, with a digest of what it matched."""
    remote: str | None = None
    """What a service called the state of the data that was read."""
    connection: str | None = None
    """The revision of the one that was used."""
    delivered: tuple[str, ...] = ()
    """Digests of the ids that an `only_new` reader delivered."""
    cursors: tuple[tuple[str, str], ...] = ()
    """Where it left off: each source's digest, with a sealed position."""


class Reused(_Part, frozen=True):
    run: str
    computed_at: float


class Begun(_Entry, tag=0, frozen=True):
    inputs: Stored
    options: Options | None = None


class Started(_Entry, tag=1, frozen=True):
    step: str
    because: str | None = None
    """Why a rerun could not reuse it."""


class Completed(_Entry, tag=2, frozen=True):
    """A step that is reused, replaced or left out of a dry run completes without starting."""

    step: str
    output: Stored | None = None
    """None for a router or a block, whose output follows from others."""
    saved: tuple[str, ...] = ()
    trace: Trace | None = None
    route: str | None = None
    reused: Reused | None = None
    instead: Literal["replaced", "dry_run"] | None = None


class Failed(_Entry, tag=3, frozen=True):
    step: str
    error: StepError
    retry_at: float | None = None
    unknown: bool = False
    """Whether its effect may have happened."""


class Skipped(_Entry, tag=4, frozen=True):
    step: str
    reason: str


class Cancelled(_Entry, tag=5, frozen=True):
    step: str
    error: StepError | None = None
    """Set if its effect may have happened."""


class Interrupted(_Entry, tag=6, frozen=True):
    """An attempt was cut short through no fault of its own, and does not count."""

    step: str
    crashed: bool


class Opened(_Entry, tag=7, frozen=True):
    """A block has its items."""

    step: str
    items: Stored | None
    count: int = 1
    concurrency: int = 1
    batch: int | None = None
    collect_errors: bool = False
    needed: int | None = None
    """How many items must succeed, if not all."""
    most_rounds: int | None = None
    """Set for a loop, whose items are rounds. It opens with one, and `Looped` adds the others."""
    fails_at_most: bool = True


class Expired(_Entry, tag=8, frozen=True):
    """A block ran out of time."""

    step: str
    error: StepError


class Rendered(_Entry, tag=9, frozen=True):
    """The `output` of the pipeline, or of one item, or why there is none."""

    scope: str
    output: Stored | None
    error: StepError | None = None


class Ended(_Entry, tag=10, frozen=True):
    status: RunStatus


class Retried(_Entry, tag=11, frozen=True):
    pass


class Paused(_Entry, tag=12, frozen=True):
    pass


class Resumed(_Entry, tag=13, frozen=True):
    one_step: bool = False
    repeat: tuple[str, ...] = ()
    only_pause: bool = False
    """It was asked of a run under way, so it passes no breakpoint."""


class Held(_Entry, tag=14, frozen=True):
    """The run pauses before this step."""

    step: str
    question: str | None = None
    """What a person must settle first. With none, it is a breakpoint."""


class Given(_Entry, tag=15, frozen=True):
    """A person supplied a step's output. Whatever followed from an earlier one is undone."""

    step: str
    output: Stored
    saved: tuple[str, ...] = ()


class Described(_Entry, tag=16, frozen=True):
    """A JSON Schema, ahead of the first value of this run that has it."""

    hash: str
    json: bytes


class Configured(_Entry, tag=17, frozen=True):
    """The environment that steps see from here on."""

    variables: Stored
    secrets: dict[str, str]
    """Each one's revision, never its value. Empty while no step has wanted any."""


class Aborted(_Entry, tag=18, frozen=True):
    """The run fails, whatever handlers its steps have."""

    error: StepError


class Imported(_Entry, tag=19, frozen=True):
    """The entries above were made elsewhere, with files and code that may not be here."""


class Looped(_Entry, tag=20, frozen=True):
    step: str
    is_over: bool


class Waiting(_Entry, tag=21, frozen=True):
    step: str
    kind: Literal["sleep", "signal", "approval", "runs"]
    until: float | None
    """When a sleep ends, or anything else times out."""
    names: tuple[str, ...] = ()
    """Signals' names, approvers, or runs' ids."""
    needed: int = 1
    """How many of them. For a sleep, 0 says that its timeout comes first."""
    shape: Literal["one", "list", "mapping"] = "one"
    question: Stored | None = None
    """An approval's message and form."""


class Signalled(_Entry, tag=22, frozen=True):
    name: str
    payload: Stored


class Matched(_Entry, tag=23, frozen=True):
    """A step has taken a signal, which no other can now take."""

    step: str
    signal: int


class Decided(_Entry, tag=24, frozen=True):
    step: str
    attempt: int
    """Only the wait that was asked takes it."""
    approved: bool
    by: str
    form: Stored


class Spawned(_Entry, tag=25, frozen=True):
    step: str
    run: str


class Arrived(_Entry, tag=26, frozen=True):
    """A run that the step waits for has ended."""

    step: str
    run: str
    has_completed: bool


class Used(_Entry, tag=27, frozen=True):
    """What a step spent, or what its child used in all."""

    step: str
    cost: Cost
    usage: Usage | None = None
    child: str | None = None


class Stopping(_Entry, tag=28, frozen=True):
    """The run is to end so: someone cancelled it, or it reached an `end` step."""

    status: RunStatus
    output: Stored | None = None
    error: StepError | None = None


class Recalled(_Entry, tag=29, frozen=True):
    """The children of a run that is stopping have been cancelled."""

    spared: dict[str, str] = {}
    """The steps that it shares with other runs and must not undo, each with the reason."""


class CleaningUp(_Entry, tag=30, frozen=True):
    """Next comes a compensation, or the pipeline's `on_cancel` or `on_failure`."""

    undoes: str | None
    ending: str | None = None


class Reported(_Entry, tag=31, frozen=True):
    """What an attempt keeps while it runs."""

    step: str
    kind: Literal["checkpoint", "chunk", "artifact"]
    value: Stored
    name: str | int | None = None
    """An artifact's name, or a chunk's place, which drops any from there on."""


class Progressed(_Entry, tag=32, frozen=True):
    step: str
    progress: Progress


class Summarised(_Entry, tag=33, frozen=True):
    """A `Synopsis`. It changes nothing, and holds for as long as it is the last entry."""

    packed: bytes


class Triggered(_Entry, tag=40, frozen=True):
    """What the run's trigger was told. It comes before `Begun`."""

    event: Stored
    headers: dict[str, str] = {}
    scheduled_at: float | None = None


Entry = (
    Begun
    | Triggered
    | Started
    | Completed
    | Failed
    | Skipped
    | Cancelled
    | Interrupted
    | Opened
    | Expired
    | Rendered
    | Ended
    | Retried
    | Paused
    | Resumed
    | Held
    | Given
    | Described
    | Configured
    | Aborted
    | Imported
    | Looped
    | Waiting
    | Signalled
    | Matched
    | Decided
    | Spawned
    | Arrived
    | Used
    | Stopping
    | Recalled
    | CleaningUp
    | Reported
    | Progressed
    | Summarised
)

pack_entries = msgspec.msgpack.Encoder().encode
unpack_entries = msgspec.msgpack.Decoder(list[Entry]).decode


VALUE_FIELDS: dict[type, str] = {
    Begun: "inputs",
    Triggered: "event",
    Completed: "output",
    Rendered: "output",
    Given: "output",
    Opened: "items",
    Configured: "variables",
    Waiting: "question",
    Signalled: "payload",
    Decided: "form",
    Stopping: "output",
    Reported: "value",
}


OUTCOMES: dict[type, Any] = {
    Completed: "completed",
    Failed: "failed",
    Cancelled: "cancelled",
    Interrupted: "interrupted",
}
"""The entries that end an attempt."""


def stored_value(entry: Entry) -> Stored | None:
    field = VALUE_FIELDS.get(type(entry))
    return getattr(entry, field) if field else None
