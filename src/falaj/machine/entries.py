"""The journal's entries. Their tags and the order of their fields are the stored format."""

import msgspec

from falaj.contract.results import RunStatus, StepError
from falaj.values.stored import Stored


class _Entry(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    at: float


class Begun(_Entry, tag=0, frozen=True):
    inputs: Stored


class Started(_Entry, tag=1, frozen=True):
    step: str


class Completed(_Entry, tag=2, frozen=True):
    step: str
    output: Stored | None = None
    """None for a router or a block, whose output follows from others."""
    saved: tuple[str, ...] = ()
    route: str | None = None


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
    given: tuple[Completed, ...] = ()
    """Outputs that a person supplied."""


class Paused(_Entry, tag=12, frozen=True):
    pass


class Resumed(_Entry, tag=13, frozen=True):
    pass


StepEntry = Started | Completed | Failed | Skipped | Cancelled | Interrupted | Opened | Expired
Entry = StepEntry | Begun | Rendered | Ended | Retried | Paused | Resumed

pack_entries = msgspec.msgpack.Encoder().encode
unpack_entries = msgspec.msgpack.Decoder(list[Entry]).decode


def stored_values(entry: Entry) -> list[Stored]:
    match entry:
        case Completed(output=value) | Rendered(output=value):
            return [value] if value else []
        case Begun(inputs=value) | Opened(items=value):
            return [value]
        case Retried(given=given):
            return [completed.output for completed in given if completed.output]
    return []
