"""Steps that combine tables. The work is in modules that load only when a step runs."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from falaj.contract.context import Context
from falaj.contract.step_type import Settings, step_type

JoinKind = Literal["inner", "left", "right", "full", "semi", "anti", "cross"]


class JoinSettings(Settings):
    on: str | list[str] | dict[str, str] | None = Field(
        None,
        description="The key: a column, a list of columns, or a mapping from each left column to "
        "its right column. Required, except for a cross join.",
    )
    how: JoinKind = Field(
        "inner",
        description="`inner` keeps matched rows. `left`, `right` and `full` also keep the "
        "unmatched rows of that side, or of both. `semi` and `anti` keep the left rows with and "
        "without a match. `cross` pairs every row with every row.",
    )
    suffix: str = Field(
        "_right",
        min_length=1,
        description="Added to the name of a right column when the left table has that name too.",
    )

    @model_validator(mode="after")
    def _has_key_unless_cross(self) -> Self:
        if self.how == "cross" and self.on is not None:
            raise ValueError("a cross join has no key: remove 'on', or change 'how'")
        if self.how != "cross" and not self.on:
            raise ValueError("set 'on' to the column or columns that the rows are matched by")
        rights = [right for _, right in self.keys]
        if len(set(rights)) < len(rights):
            raise ValueError("'on' names a column twice")
        return self

    @property
    def keys(self) -> list[tuple[str, str]]:
        """Each key column's name on the left and on the right."""
        if isinstance(self.on, dict):
            return list(self.on.items())
        names = [self.on] if isinstance(self.on, str) else self.on or []
        return [(name, name) for name in names]


@step_type("table.join", category="combine", parents=(2, 2))
def join(settings: JoinSettings, ctx: Context) -> Any:
    """Join two tables by key. The first step in `needs` is the left one, and sets the row order."""
    from falaj.steps.tables.joining import join_parents

    return join_parents(settings, ctx)


class AppendSettings(Settings):
    source_column: str | None = Field(
        None,
        min_length=1,
        description="Add a column of this name that holds the id of the step each row came from.",
    )


@step_type("table.append", category="combine", parents=(1, None))
def append(settings: AppendSettings, ctx: Context) -> Any:
    """Stack tables in `needs` order, matching columns by name.

    A step that gives a list of tables, as `for_each` can, adds each of them.
    """
    from falaj.steps.tables.appending import append_parents

    return append_parents(settings, ctx)
