"""MySQL's JSON type keeps a number as 64 bits, where MariaDB's keeps the text."""

import json
from decimal import Decimal

import polars as pl
import sqlalchemy as sa

from falaj.contract.errors import PermanentError
from falaj.steps.sql.columns import FLOAT_DIGITS, shown

_TEXT_OR_NUMBER = r'"(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*'
_AT_ONCE = 10_000


def require_same_numbers(connection: sa.Connection, documents: pl.Series, column: str) -> None:
    """Asks the server, since some versions also misread the last digit of a 64-bit float."""
    tokens = documents.str.extract_all(_TEXT_OR_NUMBER).explode()
    is_at_risk = (tokens.str.len_bytes() > FLOAT_DIGITS) | tokens.str.contains("[eE]")
    numbers = tokens.filter(is_at_risk & ~tokens.str.starts_with('"')).unique(maintain_order=True)
    for start in range(0, len(numbers), _AT_ONCE):
        sent = numbers.slice(start, _AT_ONCE).to_list()
        stored = connection.execute(
            sa.text("select cast(:numbers as json)"), {"numbers": f"[{','.join(sent)}]"}
        ).scalar_one()
        for number, kept in zip(sent, json.loads(stored, parse_float=Decimal), strict=True):
            if Decimal(number) != kept:
                raise PermanentError(
                    f"The JSON column {column!r} would keep the number {shown(Decimal(number))} as "
                    f"{kept}. Round it, make it text, or change the column to LONGTEXT."
                )
