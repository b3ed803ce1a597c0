"""One of every kind of value, and a description that tells apart any two that differ."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, Flag, IntEnum, StrEnum
from pathlib import Path
from typing import Generic, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import polars as pl
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    RootModel,
    computed_field,
    field_serializer,
)

from falaj import File
from falaj.values.json_form import to_json

LONDON, MUSCAT = ZoneInfo("Europe/London"), ZoneInfo("Asia/Muscat")
ID = UUID("12345678-1234-5678-1234-567812345678")
Content = TypeVar("Content")
NAN, INFINITY = float("nan"), float("inf")


class Colour(Enum):
    RED = 1
    GREEN = "green"


class Size(StrEnum):
    SMALL = "s"


class Level(IntEnum):
    HIGH = 3


class Access(Flag):
    READ = 1
    WRITE = 2


class Line(BaseModel):
    price: Decimal
    size: Size = Size.SMALL


class Order(BaseModel):
    id: UUID
    at: datetime
    lines: list[Line]
    tags: set[str] = set()
    parent: "Order | None" = None


class DiscountedLine(Line):
    discount: float


class Aliased(BaseModel):
    model_config = ConfigDict(extra="allow")
    user_name: str = Field(alias="userName")


class Measured(BaseModel):
    ratio: float
    raw: bytes
    took: timedelta
    by_day: dict[date, int]
    pair: tuple[int, str]


class Link(BaseModel):
    url: HttpUrl


class Numbers(RootModel[list[int]]):
    pass


class Box(BaseModel, Generic[Content]):
    content: Content


class Supplier:
    class Line(BaseModel):
        sku: str


class Presented(BaseModel):
    """Its own JSON differs from its fields."""

    at: date
    note: str = Field(exclude=True)

    @field_serializer("at")
    def _as_number(self, at) -> int:
        return at.toordinal()

    @computed_field
    def year(self) -> int:
        return self.at.year


def order(**fields):
    at = datetime(2024, 10, 27, 1, 30, fold=1, tzinfo=LONDON)
    return Order(**{"id": ID, "at": at, "lines": [Line(price=Decimal("1.50"))], **fields})


def column(dtype, *values):
    return pl.DataFrame({"c": pl.Series([*values, None], dtype=dtype)})


_INTEGERS = {
    f"{prefix}Int{bits}": (getattr(pl, f"{prefix}Int{bits}"), low, low + 2**bits - 1)
    for bits in (8, 16, 32, 64, 128)
    for prefix, low in (("", -(2 ** (bits - 1))), ("U", 0))
}
_COLUMNS = _INTEGERS | {
    "Float16": (pl.Float16, 1.5, NAN),
    "Float32": (pl.Float32, 1.5, NAN, -0.0),
    "Float64": (pl.Float64, 0.1, NAN, -0.0, INFINITY),
    "Decimal": (pl.Decimal(38, 4), Decimal("1.5000"), Decimal("-" + "9" * 34)),
    "Boolean": (pl.Boolean, True, False),
    "String": (pl.String, "", "فلج"),
    "Binary": (pl.Binary, b"", b"\xff\x00"),
    "Date": (pl.Date, date(1, 1, 1), date(9999, 12, 31)),
    "Time": (pl.Time, time(23, 59, 59, 999999)),
    "Datetime ms": (pl.Datetime("ms"), datetime(2024, 3, 10, 2, 30)),
    "Datetime ns": (pl.Datetime("ns"), 1_700_000_000_123_456_789),
    "Datetime zoned": (pl.Datetime("us", "Europe/London"), datetime(2024, 7, 1, tzinfo=LONDON)),
    "Duration": (pl.Duration("ms"), timedelta(days=-1, milliseconds=5)),
    "Categorical": (pl.Categorical, "b", "a"),
    "Enum": (pl.Enum(["z", "a", "unused"]), "a", "z"),
    "List": (pl.List(pl.Int8), [], [1, None]),
    "Array": (pl.Array(pl.Float32, 2), [1.0, 2.0]),
    "Struct": (pl.Struct({"a": pl.Date, "b": pl.List(pl.String)}), {"a": date.max, "b": ["x"]}),
    "Null": (pl.Null,),
}

SAMPLES = {
    "null": None,
    "booleans": [True, False, 1, 0, 1.0],
    "integers": [0, -(2**63), -(2**63) - 1, 2**63, 2**64 - 1, 2**64, -(10**400)],
    "integer of 6,000 digits": 10**6000,
    "floats": [0.1, -0.0, 5e-324, 1.7976931348623157e308],
    "not finite": [NAN, INFINITY, -INFINITY],
    "decimals": [Decimal(text) for text in ("1.10", "1E+3", "-0", "0E-30", "1." + "3" * 60)],
    "decimals not finite": [Decimal("NaN"), Decimal("-Infinity")],
    "text": ["", "فلج 🌴", "\x00", "{{ inputs }}", "2024-01-01", "NaN", "a\r\nb"],
    "bytes": [b"", bytes(range(256))],
    "dates": [date.min, date.max],
    "times": [time(0), time(1, 30, fold=1), time(1, 2, 3, 4, UTC), time(9, tzinfo=MUSCAT)],
    "naive datetimes": [datetime.min, datetime.max, datetime(2024, 3, 10, 2, 30, fold=1)],
    "zoned datetimes": [
        *(datetime(2024, 10, 27, 1, 30, fold=fold, tzinfo=LONDON) for fold in (0, 1)),
        datetime(2024, 3, 31, 1, 30, tzinfo=LONDON),
        datetime(1900, 1, 1, tzinfo=MUSCAT),
        datetime(2024, 1, 1, tzinfo=ZoneInfo("UTC")),
    ],
    "datetimes with an offset": [
        datetime(2024, 1, 1, tzinfo=UTC),
        datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=-3, minutes=-30), "NST")),
        datetime.min.replace(tzinfo=timezone(timedelta(hours=14, seconds=1))),
    ],
    "timedeltas": [timedelta(0), timedelta(microseconds=-1), timedelta.max, timedelta.min],
    "uuid": ID,
    "tuples": [(), (1,), (1, ("a", [None]))],
    "sets": [set(), {1, "a", None, (1, 2)}, frozenset({frozenset({1})})],
    "set whose members look alike in JSON": {"1", Decimal(1)},
    "mapping in its order": {"z": 1, "a": {}, "": [], "$ref": "#", "items": {"type": "table"}},
    "mapping with other keys": {1: "a", "1": "b", None: 0, (1, 2): 1, date.min: 2, b"k": 3, ID: 4},
    "mapping with many keys": {f"k{n}": n if n % 2 else str(n) for n in range(500)},
    "rows that differ": [{"a": 1}, {"a": None, "b": Decimal(1)}, {}, [1], "x"],
    "enums": [Colour.RED, Colour.GREEN, Size.SMALL, Level.HIGH, {Size.SMALL: 1}],
    "flags": [Access.READ, Access.READ | Access.WRITE],
    "nested model": order(tags={"a", "b"}, parent=order()),
    "model holding a subclass": order(lines=[DiscountedLine(price=1, discount=0.5)]),
    "model with an alias and extras": Aliased(userName="x", born=date.min),
    "model with awkward fields": Measured(
        ratio=NAN, raw=b"\xff", took=timedelta(days=400), by_day={date.min: 1}, pair=(1, "a")
    ),
    "model with a URL": Link(url="https://example.com/a"),
    "generic model": Box[Decimal](content=Decimal("1.0")),
    "model with a serializer and a computed field": Presented(at=date.min, note="n"),
    "two models of one name": [Line(price=1), Supplier.Line(sku="a")],
    "root model": Numbers([1, 2]),
    "models in containers": {"a": (order(),), "b": [Line(price=2), None]},
    "file": File.at(__file__, "samples copy.py"),
    "large text": "ف" * 70_000,
    "large bytes": bytes(70_000),
    "large list": [{"n": n, "price": Decimal(n) / 4} for n in range(4_000)],
    **{f"frame of {name}": column(*content) for name, content in _COLUMNS.items()},
    "frame with no rows": pl.DataFrame(schema={name: c[0] for name, c in _COLUMNS.items()}),
    "frame with no columns": pl.DataFrame(),
    "frame with odd names": pl.DataFrame({"": [1], "*": [2], "^a.*$": [3], "A": [4], "a": [5]}),
    "frames and files in containers": {"a": [column(pl.Int8, 1)], "b": (File.at(__file__),)},
}


def describe(value):
    """Equality would pass 1 for 1.0, 1.1 for 1.10 and one zone for another, and fail NaN."""
    kind = type(value).__name__
    match value:
        case pl.DataFrame():
            physical = [
                series.to_physical() if series.dtype.is_temporal() else series for series in value
            ]
            content = f"{value.schema} {value.height} {[series.to_list() for series in physical]}"
        case File():
            content = f"{value.name} {value.size} {hashlib.sha256(value.read_bytes()).hexdigest()}"
        case BaseModel():
            content = f"{describe(dict(value))} {sorted(value.model_fields_set)}"
        case Mapping():
            content = ", ".join(f"{describe(key)}: {describe(item)}" for key, item in value.items())
        case list() | tuple():
            content = ", ".join(map(describe, value))
        case set() | frozenset():
            content = ", ".join(sorted(map(describe, value)))
        case _:
            content = hex(value) if type(value) is int else repr(value)
    return f"{kind}({content})"


def schema_instance(value):
    """Its JSON form, but with NaN and infinity as the numbers that its schema says they are."""
    return to_json(value, lambda part: part if type(part) is float else NotImplemented)


def make(item):
    return SAMPLES[item]


def look(data):
    return describe(data)


def look_once_allowed(data, inputs):
    Path(inputs["permit"]).stat()
    return [describe(result["output"]) for result in data]
