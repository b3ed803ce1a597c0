"""The journal's entries. Their tags and the order of their fields are the stored format."""

from typing import Literal

import msgspec

from falaj.contract.results import RunStatus, StepError
from falaj.values.stored import Stored


class _Entry(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    at: float


class _Part(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    pass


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


class Interrupted(_Entry, tag=6, frozen=True):
    """An attempt was cut short through no fault of its own, and does not count."""

    step: str
    crashed: bool


class Opened(_Entry, tag=7, frozen=True):
    """A block has its items."""

    step: str
    items: Stored
    count: int
    concurrency: int
    batch: int | None = None
    collect_errors: bool = False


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


Entry = (
    Begun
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
)

pack_entries = msgspec.msgpack.Encoder().encode
unpack_entries = msgspec.msgpack.Decoder(list[Entry]).decode


VALUE_FIELDS: dict[type, str] = {
    Begun: "inputs",
    Completed: "output",
    Rendered: "output",
    Given: "output",
    Opened: "items",
    Configured: "variables",
}


def stored_value(entry: Entry) -> Stored | None:
    field = VALUE_FIELDS.get(type(entry))
    return getattr(entry, field) if field else None
