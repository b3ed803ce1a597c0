"""How two runs differ. Values in it are in their JSON form, and cut short where they are long."""

from typing import Any, Literal

from falaj.contract.results import Record

Pair = tuple[str | None, str | None]
"""In the first run, and in the second."""


class TableChange(Record, frozen=True):
    """Rows are compared, in any order, on the columns that both tables have with one type."""

    rows: tuple[int, int]
    added_columns: dict[str, str]
    removed_columns: dict[str, str]
    retyped_columns: dict[str, Pair]
    columns_reordered: bool
    added_rows: int | None = None
    """None when the tables have no column to compare on."""
    removed_rows: int | None = None
    added_examples: tuple[Any, ...] = ()
    removed_examples: tuple[Any, ...] = ()
    rows_reordered: bool = False


class Change(Record, frozen=True):
    path: str
    """Such as `lines[2].price`. It is empty for the whole value."""
    kind: Literal["added", "removed", "changed", "reordered"]
    before: Any = None
    after: Any = None
    types: Pair | None = None
    """Given when they differ, since JSON shows a decimal and its text alike."""
    table: TableChange | None = None


class ValueDiff(Record, frozen=True):
    changes: tuple[Change, ...] = ()
    has_more: bool = False
    not_compared: str | None = None
    """Why some or all of it could not be compared."""


class StepDiff(Record, frozen=True):
    """A field is None, or empty, where the runs agree."""

    step: str
    kind: Literal["added", "removed", "changed", "not_compared"]
    status: Pair | None = None
    uses: Pair | None = None
    route: Pair | None = None
    error: Pair | None = None
    code_changed: bool = False
    files_changed: tuple[str, ...] = ()
    settings: ValueDiff | None = None
    output: ValueDiff | None = None


class RunDiff(Record, frozen=True):
    before: str
    after: str
    status: Pair | None
    document_changed: bool
    inputs: ValueDiff | None
    variables: ValueDiff | None
    output: ValueDiff | None
    steps: list[StepDiff]
    changed_steps: int
    """These three count every step, whether `steps` had room for it or not."""
    not_compared_steps: int
    same_steps: int
