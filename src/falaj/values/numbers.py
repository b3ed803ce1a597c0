"""Numbers read from text with no digit lost."""

from decimal import Decimal

EXACT_IN_FLOAT = 2**53
DECIMAL_DIGITS = 38
"""The most that a table's decimal holds."""
_FLOAT_DIGITS = 15


def exact_number(written: str) -> float | Decimal:
    """A float, or a decimal if the float would print as another number."""
    number = float(written)
    if len(written) <= _FLOAT_DIGITS and 1e-300 < abs(number) < 1e300:
        return number
    return number if Decimal(repr(number)) == Decimal(written) else Decimal(written)
