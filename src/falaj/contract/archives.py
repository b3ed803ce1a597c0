"""What exporting a run returns."""

from falaj.contract.results import Record


class Exported(Record, frozen=True):
    id: str
    path: str
    bytes: int
    left_out: int
    """How many private values the archive lacks."""
