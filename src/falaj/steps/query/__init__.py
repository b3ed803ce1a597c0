"""SQL over the tables of earlier steps. DuckDB loads only when a step runs."""

from typing import Any

from pydantic import Field, field_validator

from falaj.contract.context import Context
from falaj.contract.step_type import Settings, step_type
from falaj.definition.templates import looks_meant_for_us
from falaj.steps.fields import Zone


class QuerySettings(Settings):
    sql: str = Field(
        min_length=1,
        description="One query in DuckDB's SQL. Each ancestor's table goes by its step id, and "
        "this step's own input by `data`. It is never rendered: pass values with `params`.",
    )
    params: dict[str, Any] = Field(
        {}, description="Values that the query names as `$name`. They are bound, never pasted in."
    )
    timezone: Zone | None = Field(
        None,
        description="The zone, such as `Asia/Muscat`, in which zoned times are split into days "
        "and given back. Default: the zone that the tables' zoned columns share, or else UTC.",
    )
    parallel: bool = Field(
        False,
        description="Use every core to group, join and sort too. Unordered rows, ties and the "
        "last digits of float sums may then differ from one run to the next.",
    )

    @field_validator("sql")
    @classmethod
    def _takes_no_templates(cls, sql: str) -> str:
        if looks_meant_for_us(sql):
            raise ValueError(
                "is never rendered. Write $name in it, and give the value under 'params'"
            )
        return sql


@step_type("table.query", verbatim=("sql",))
def query(settings: QuerySettings, ctx: Context) -> Any:
    """Run a SQL query over the tables of earlier steps, and give the result as a table."""
    from falaj.steps.query.database import opening_database

    with opening_database() as opening:
        from falaj.steps.query.running import run_query

        return run_query(settings, opening, ctx)
