"""The functions that the tests' agents use."""

from __future__ import annotations

from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING

import polars as pl
from pydantic import BaseModel

if TYPE_CHECKING:
    from falaj import Context

done = []


class Address(BaseModel):
    city: str


def stock(item: str, index: int = 7, branch: str = "any") -> dict:
    """How many are left."""
    if item == "unicorn":
        raise LookupError("We do not sell those.")
    return {"left": len(item), "index": index, "branch": branch, "price": Decimal("1.50")}


async def order(item: str, ctx: Context, on: date | None = None, to: Address | None = None):
    """Order one."""
    done.append((ctx.run_id, item, on, to))
    if item == "fire":
        raise OSError("The line went dead.")
    return f"ordered {item}"


def history(rows: int):
    return pl.DataFrame({"n": range(rows)})


def total(table: pl.DataFrame):
    return table.height


def link(padding: int, secrets):
    return "x" * padding + f"?key={secrets['SHOP']}"
