"""What operations return. `to_json` gives the form that the command line prints."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, Protocol

import msgspec

from falaj.values.json_form import to_json, to_json_summary
from falaj.values.private_copy import private_copy

RunStatus = Literal["queued", "running", "waiting", "paused", "completed", "failed", "cancelled"]
StepStatus = Literal["pending", "running", "waiting", "completed", "failed", "skipped", "cancelled"]

ENDED: frozenset[RunStatus] = frozenset({"completed", "failed", "cancelled"})
AT_REST: frozenset[RunStatus] = ENDED | {"paused"}


class Record(msgspec.Struct, frozen=True):
    def to_json(self) -> dict[str, Any]:
        result: dict[str, Any] = to_json(msgspec.to_builtins(self))
        return result


class StepError(Record, frozen=True):
    step: str | None
    """None when the fault is the pipeline's own, such as its `output`."""
    type: str
    message: str
    traceback: str | None = None
    """The frames in the user's code."""

    @property
    def needs_an_edit(self) -> bool:
        """A retry keeps the run's document, so it would meet this failure again."""
        return self.type in ("LimitExceeded", "StateConflict")


class Cost(Record, frozen=True):
    usd: Decimal = Decimal(0)
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.usd + other.usd,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
        )


class PipelineCost(Record, frozen=True):
    pipeline: str
    cost: Cost
    """With its child runs, waited for or not."""
    own: Cost
    """Without other pipelines' runs, so that these add up to all that was spent."""


class Progress(Record, frozen=True):
    done: float
    total: float | None = None
    message: str | None = None


class StepSummary(Record, frozen=True):
    status: StepStatus
    uses: str
    attempts: int
    reused: bool = False
    started_at: datetime | None = None
    ended_at: datetime | None = None
    route: str | None = None
    reason: str | None = None
    """Why it was skipped."""
    error: StepError | None = None
    retry_at: datetime | None = None
    outcome_unknown: bool = False
    reused_from: str | None = None
    """The run that computed the output."""
    computed_at: datetime | None = None
    """When that run did so."""
    ran_because: str | None = None
    """In a rerun, why it could not be reused."""
    replaced: bool = False
    """A person gave its output."""
    dry_run: bool = False
    """Its output only says what it would have done."""
    progress: Progress | None = None
    chunks: int = 0
    artifacts: tuple[str, ...] = ()
    child: str | None = None
    """The run that it started."""
    undoes: str | None = None
    """The step that it is the compensation of."""

    def to_json(self) -> dict[str, Any]:
        """A run has one for each item, so only the parts that need it are walked."""
        form: dict[str, Any] = msgspec.to_builtins(self)
        form["progress"], form["artifacts"] = to_json(form["progress"]), list(self.artifacts)
        return form


class AttemptSummary(Record, frozen=True):
    number: int
    started_at: datetime
    ended_at: datetime | None = None
    outcome: Literal["running", "completed", "failed", "cancelled", "interrupted"] = "running"
    error: StepError | None = None


class Wait(Record, frozen=True):
    """Something that a run needs before it can go on."""

    step: str
    """Empty when the whole run waits, for a place under its `concurrency`."""
    kind: Literal[
        "breakpoint", "confirmation", "sleep", "retry", "signal", "approval", "runs", "concurrency"
    ]
    message: str | None = None
    matched: tuple[str, ...] = ()
    """The signals or runs that have arrived."""
    remaining: tuple[str, ...] = ()
    until: datetime | None = None
    """When a sleep or a retry delay ends, or anything else times out."""
    form: Any = None
    approvers: tuple[str, ...] = ()
    run: str | None = None
    """Set when it is a child run, or one below that, which waits."""


class Usage(Record, frozen=True):
    """What counts against `limits`, with the children that the run has heard back from."""

    transitions: int = 0
    items: int = 0
    runs: int = 0


class Throttle(Record, frozen=True):
    name: str
    concurrency: int | None = None
    rate: int | None = None
    per: float = 1.0
    """The seconds in which at most `rate` attempts begin."""


class ConnectionSummary(Record, frozen=True):
    name: str
    type: str
    address: str


class Pruned(Record, frozen=True):
    runs: int
    bytes: int
    """Of the blobs that were removed."""


class StepEvent(Record, frozen=True):
    """A step's new status, told only once it is on disk."""

    step: str
    at: datetime
    summary: StepSummary
    rows: int | None = None
    """The size of its output, if that is a table."""
    items: int | None = None
    """How many items a block has."""
    chunk: Any = None
    """What a generator has just yielded, as JSON."""


class LogLine(Record, frozen=True):
    at: datetime
    step: str
    attempt: int
    level: str
    text: str


class RunSummary(Record, frozen=True):
    id: str
    pipeline: str
    label: str | None
    hash: str
    key: str | None
    status: RunStatus
    created_at: datetime
    ended_at: datetime | None


@dataclass(frozen=True, slots=True)
class Value:
    """A stored value, read when it is first wanted."""

    load: Callable[[bool], Any] = field(repr=False)
    """Takes whether the user's modules may be imported to find their classes."""

    def get(self) -> Any:
        """The typed value, with tables as Polars frames."""
        return private_copy(self.load(True))

    def peek(self) -> Any:
        """The value with tables as unread `Table` handles. It imports no user code."""
        return self.load(False)

    def to_json(self) -> Any:
        """The value as JSON, with each table described rather than listed."""
        return to_json_summary(self.peek())


STEP_VALUES = ("inputs", "data", "settings", "state", "output", "chunks", "artifacts", "checkpoint")


@dataclass(frozen=True)
class StepDetail:
    step: str
    summary: StepSummary
    inputs: Value
    """The run's inputs."""
    data: Value
    settings: Value
    """As rendered, or as written where they cannot be rendered or shown."""
    state: Value
    """The state that it saw, or will see."""
    output: Value
    schema: dict[str, Any] | None
    history: list[AttemptSummary]
    logs: list[LogLine]
    cost: Cost
    chunks: Value
    """A list."""
    artifacts: Value
    """A mapping by name."""
    checkpoint: Value

    @property
    def seconds(self) -> float:
        """The time spent in attempts that have ended."""
        spans = (a.ended_at - a.started_at for a in self.history if a.ended_at)
        return sum(span.total_seconds() for span in spans)

    def to_json(self, show: Callable[[Value], Any] = Value.to_json) -> dict[str, Any]:
        return {
            "step": self.step,
            **self.summary.to_json(),
            **{name: show(getattr(self, name)) for name in STEP_VALUES},
            "schema": self.schema,
            "history": [attempt.to_json() for attempt in self.history],
            "logs": [line.to_json() for line in self.logs],
            "seconds": self.seconds,
            "cost": self.cost.to_json(),
        }


class RunContents(Protocol):
    """The parts of a run that are read only when someone asks for them."""

    def inputs(self, may_import: bool) -> Any: ...

    def output(self, may_import: bool) -> Any: ...

    def state(self, may_import: bool) -> Any: ...

    def steps(self) -> dict[str, StepSummary]: ...

    def reads(self) -> list[str]: ...


@dataclass(repr=False)
class Run:
    """A run as it stood when it was read."""

    id: str
    pipeline: str
    label: str | None
    hash: str
    key: str | None
    status: RunStatus
    created_at: datetime
    ended_at: datetime | None
    error: StepError | None
    contents: RunContents
    waiting_for: Sequence[Wait] = ()
    cost: Cost = field(default_factory=Cost)
    usage: Usage = field(default_factory=Usage)
    limits: Mapping[str, Any] = field(default_factory=dict)
    parent: str | None = None
    file: str | None = None
    """Where its document came from."""
    dry_run: bool = False
    rerun_of: str | None = None
    trigger: str | None = None
    notices: Sequence[str] = ()
    """What to tell the user before anything else, such as that an old output is missing."""

    @property
    def stored_inputs(self) -> Value:
        return Value(self.contents.inputs)

    @property
    def stored_output(self) -> Value:
        return Value(self.contents.output)

    @property
    def stored_state(self) -> Value:
        return Value(self.contents.state)

    @cached_property
    def reads(self) -> list[str]:
        """The paths and globs that its completed steps depend on."""
        return self.contents.reads()

    @cached_property
    def inputs(self) -> dict[str, Any]:
        return dict(self.stored_inputs.get())

    @cached_property
    def output(self) -> Any:
        return self.stored_output.get()

    @cached_property
    def state(self) -> dict[str, Any]:
        return dict(self.stored_state.get())

    @cached_property
    def steps(self) -> dict[str, StepSummary]:
        """By path, in dependency order, with a block's items after the block."""
        return self.contents.steps()

    def to_json(self, show: Callable[[Value], Any] = Value.to_json) -> dict[str, Any]:
        return {
            **{name: to_json(getattr(self, name)) for name in RunSummary.__struct_fields__},
            "inputs": show(self.stored_inputs),
            "output": show(self.stored_output),
            "state": show(self.stored_state),
            "error": self.error and self.error.to_json(),
            "waiting_for": [wait.to_json() for wait in self.waiting_for],
            "cost": self.cost.to_json(),
            "usage": self.usage.to_json(),
            "limits": to_json(self.limits),
            "parent": self.parent,
            "file": self.file,
            "dry_run": self.dry_run,
            "rerun_of": self.rerun_of,
            "trigger": self.trigger,
            "notices": list(self.notices),
            "steps": {path: step.to_json() for path, step in self.steps.items()},
        }

    def __repr__(self) -> str:
        cause = (
            ": " + ": ".join(filter(None, msgspec.structs.astuple(self.error)[:3]))
            if self.error
            else ""
        )
        return f"<Run {self.id} of {self.pipeline!r}, {self.status}{cause}>"
