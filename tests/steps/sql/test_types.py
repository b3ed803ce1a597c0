"""Values come back as they went in, or the step says why they cannot."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.steps.sql.kit import on
from tests.support.mariadb import MYSQLD

BERLIN = ZoneInfo("Europe/Berlin")
TWICE = datetime(2026, 10, 25, 2, 30, tzinfo=BERLIN)
EVERY_TYPE = pl.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "count": [2**63 - 1, -(2**63), None, 0],
        "ratio": [0.1 + 0.2, 1e-300, None, -1.7976931348623157e308],
        "price": pl.Series(["0.10", "-99999999.99", None, "0"]).cast(pl.Decimal(10, 2)),
        "huge": pl.Series(["12345678901234567890.123456789", "1e-9", None, "0"]).cast(
            pl.Decimal(38, 9)
        ),
        "name": ["مسقط 🌴 ", "", None, 'a,"b"\r\n\\.\n\\N \'; drop table t; -- %s'],
        "code": ["00123", "NULL", None, "1e5"],
        "flag": [True, False, None, True],
        "data": [b"\x00\xff'\\", b"", None, b"abc"],
        "day": [date(1000, 1, 1), date(9999, 12, 31), None, date(2026, 2, 28)],
        "clock": [time(0, 0), time(23, 59, 59, 999999), None, time(1, 2, 3, 500000)],
        # The first does not exist in Berlin.
        "naive": [
            datetime(2026, 3, 29, 2, 30),
            datetime(1900, 1, 1, 0, 0, 0, 1),
            None,
            datetime(9999, 12, 31),
        ],
        "zoned": pl.Series(
            [
                TWICE.astimezone(UTC),
                TWICE.replace(fold=1).astimezone(UTC),
                None,
                datetime(1999, 1, 1, 0, 0, 0, 123456, tzinfo=UTC),
            ]
        ).dt.convert_time_zone("Europe/Berlin"),
    }
)
IN_UTC = EVERY_TYPE.with_columns(pl.col("zoned").dt.convert_time_zone("UTC"))


def test_every_type_survives_create_upsert_and_read(db):
    assert db.write(EVERY_TYPE.head(2), create=True, key="id").output["created"]
    assert db.write(EVERY_TYPE, mode="upsert", key="id").output["updated"] == 2

    assert_frame_equal(db.read("select * from t order by id").output, IN_UTC, check_exact=True)
    assert db.read("select * from t where id < 0").output.schema == IN_UTC.schema
    assert db.read("select * from t where id = 3").output.schema == IN_UTC.schema


def test_a_value_of_every_type_finds_its_row_as_a_parameter(db):
    assert db.write(EVERY_TYPE, create=True).output["inserted"] == 4
    row = {**EVERY_TYPE.row(0, named=True), "zoned": TWICE}
    sql = f"select id from t where {' and '.join(f'{name} = ${name}' for name in row)}"

    assert db.read(sql, **row).rows == [(1,)]


@on("postgresql", "mariadb")
def test_the_servers_own_settings_change_no_value(db):
    if db.kind == "postgresql":
        settings = ["timezone = 'Europe/Berlin'", "datestyle = 'German'", "extra_float_digits = -3"]
        name = db.engine.url.database
        db.sql(*(f"alter database {name} set {setting}" for setting in settings))
    else:
        db.url += "?init_command=set time_zone='%2B04:00', sql_mode='NO_BACKSLASH_ESCAPES'"

    assert db.write(EVERY_TYPE, create=True).output["inserted"] == 4

    assert_frame_equal(db.read("select * from t order by id").output, IN_UTC, check_exact=True)
    epoch = "extract(epoch from zoned)" if db.kind == "postgresql" else "unix_timestamp(zoned)"
    assert db.sql(f"select {epoch} from t where id = 1") == [(TWICE.timestamp(),)]
    sql = r"select '\' as mark, id from t where name = $name"
    assert db.read(sql, name=EVERY_TYPE["name"][3]).rows == [("\\", 4)]


ZONED = {"postgresql": "timestamptz", "mariadb": "timestamp null", "sqlite": "timestamptz"}
NAIVE = {"postgresql": "timestamp(0)", "mariadb": "datetime", "sqlite": "datetime"}


def test_a_value_that_its_column_would_change_is_refused(db):
    noon = datetime(2026, 1, 1, 12)
    cases = [
        ("decimal(10, 2)", Decimal("1.50"), Decimal("1.005"), "1.005"),
        ("decimal(10, 2)", 19.99, 0.1 + 0.2, "0.30000000000000004"),
        ("integer", 2.0, 2.5, "2.5"),
        ("integer", "7", "007", "'007'"),
        ("double precision", 2**53, 2**53 + 1, "9007199254740993"),
        ("double precision", Decimal("0.1"), Decimal("0.12345678901234567890"), "0.1234567"),
        ("date", datetime(2026, 1, 1), noon, "2026-01-01 12:00"),
        ("date", "2026-01-02", "01/02/2026", "'01/02/2026'"),
        (ZONED[db.kind], None, noon, "A zone is never guessed"),
    ]
    if db.kind == "sqlite":
        cases += [
            ("real", float("inf"), float("nan"), "nan"),
            ("decimal(30, 2)", Decimal("1"), Decimal("12345678901234567.89"), "67.89"),
            ("uuid", "a1", "00123", "'00123'"),
            ("integer", 1, 2**63, "9223372036854775808"),
        ]
    else:
        cases += [
            ("varchar(3)", "عمن", "abc  ", "'abc  '"),
            ("float(24)", 0.1, 0.123456789, "0.123456789"),
            (NAIVE[db.kind], noon, noon.replace(microsecond=600_000), "12:00:00.6"),
            (NAIVE[db.kind], None, noon.replace(tzinfo=UTC), "A zone is never guessed"),
        ]
    db.sql(f"create table t ({', '.join(f'c{n} {case[0]}' for n, case in enumerate(cases))})")

    for number, (_, good, bad, said) in enumerate(cases):
        error = db.write([{f"c{number}": good}, {f"c{number}": bad}]).error
        assert error.startswith("Row 2 has ") and said in error and f"'c{number}'" in error
    assert db.sql("select count(*) from t") == [(0,)]
    assert db.write([{f"c{n}": case[1] for n, case in enumerate(cases)}]).output["inserted"] == 1


def test_text_from_json_goes_into_typed_columns(db):
    db.sql(
        f"create table t (n integer, d decimal(9, 2), day date, a {ZONED[db.kind]}, "
        f"b {NAIVE[db.kind]}, ok boolean, words varchar(30))"
    )
    texts = {"n": "12", "d": "1.5", "day": "2026-01-02", "a": "2026-01-02T03:00:00-01:30"}
    rest = {"b": "2026-01-02T03:04", "ok": "false", "words": date(2026, 1, 2)}

    assert db.write([texts | rest]).output["inserted"] == 1
    assert db.read("select * from t").rows == [
        (
            12,
            Decimal("1.50"),
            date(2026, 1, 2),
            datetime(2026, 1, 2, 4, 30, tzinfo=UTC),
            datetime(2026, 1, 2, 3, 4),
            False,
            "2026-01-02",
        )
    ]


def test_types_that_a_database_lacks_are_kept_as_text_or_decimals(db):
    data = pl.DataFrame(
        {
            "wide": pl.Series([2**64 - 1], dtype=pl.UInt64),
            "small": pl.Series([0.1], dtype=pl.Float32),
            "label": pl.Series(["a"], dtype=pl.Categorical),
            "nested": [{"a": [1]}],
            "nothing": [None],
            "took": [timedelta(days=1, microseconds=1)],
        }
    )
    assert db.write(data, create=True).output["created"]

    [(*plain, nested, nothing, took)] = db.read("select * from t").rows
    assert (plain, nested.replace(" ", ""), nothing) == ([2**64 - 1, 0.1, "a"], '{"a":[1]}', None)
    assert took == (data["took"][0] if db.kind == "postgresql" else "P1DT0.000001S")


def test_a_column_with_no_values_fits_any_type(db):
    db.sql("create table t (id integer primary key, day date, n integer)")
    data = pl.DataFrame({"id": [1.0, 2.0], "day": [None] * 2, "n": [None] * 2})
    data = data.cast({"day": pl.Int64, "n": pl.Binary})

    assert db.write(data, mode="upsert", key="id").output["inserted"] == 2
    assert db.sql("select * from t order by id") == [(1, None, None), (2, None, None)]


def test_nanoseconds_are_not_dropped(db):
    data = pl.DataFrame({"at": pl.Series([1000, 1001]).cast(pl.Datetime("ns"))})

    assert "00:00:00.000001001" in db.write(data, create=True).error
    assert db.write(data.head(1), create=True).output["inserted"] == 1


@on("postgresql")
def test_postgresql_arrays_and_not_a_number_survive(db):
    data = pl.DataFrame(
        {
            "words": [['a"b', "c\\d", "NULL", None, "{,}", ""], [], None],
            "numbers": [[1, None], None, []],
            "money": [[Decimal("1.25")], [], None],
            "times": [[datetime(2026, 1, 1, tzinfo=UTC)], [None], None],
            "odd": [float("nan"), float("-inf"), None],
        }
    )
    assert db.write(data, create=True).output["inserted"] == 3

    assert_frame_equal(db.read("select * from t").output, data, check_exact=True)


@on("postgresql")
def test_postgresql_text_that_looks_like_the_end_of_the_data_is_a_row(db):
    rows = [("\\.",), (None,), ("",), ("after",)]

    assert db.write([{"a": text} for (text,) in rows], create=True).output["inserted"] == 4
    assert db.sql("select a from t") == rows


@on("postgresql")
def test_postgresql_domains_and_arrays_keep_their_limits_and_other_types_are_text(db):
    db.sql(
        "create domain cents as numeric(9, 2)",
        "create type mood as enum ('glad')",
        "create table t (a cents, b numeric(9, 1)[], id uuid, m mood, j json, ip inet)",
    )
    texts = {"id": "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "m": "glad"}
    texts |= {"j": '{"n": 0.10000000000000000001}', "ip": "10.0.0.1"}

    assert "1.005" in db.write([{"a": 1.005}]).error
    assert "1.25" in db.write([{"b": [1.5, 1.25]}]).error
    assert 'enum mood: "sad"' in db.write([{"m": "sad"}]).error
    assert db.write([texts]).output["inserted"] == 1
    assert db.read("select id, m, j, ip from t").rows == [tuple(texts.values())]


@on("postgresql")
def test_postgresql_values_that_no_table_holds_are_named(db):
    for value, said in [
        ("'infinity'::timestamptz", "'infinity'"),
        ("'0044-03-15 BC'::date", "BC"),
        ("'24:00'::time", "24:00"),
        ("'NaN'::numeric", "'NaN'"),
        ("1e40::numeric", "41 digits before"),
        ("interval '1 month'", "months"),
        ("array[interval '1 year']", "months"),
        ("array[[1], [2]]", "several dimensions"),
    ]:
        assert said in db.read(f"select {value} as v").error


@on("postgresql")
def test_a_late_decimal_decides_the_scale_and_is_not_rounded(db):
    sql = "select case when n = 9000 then 0.000001 else n end as v from generate_series(1, 9000) n"

    assert db.read(sql).output["v"][-2:].to_list() == [Decimal(8999), Decimal("0.000001")]


@on("mariadb")
def test_mariadb_types_of_its_own(db):
    db.sql(
        "create table t (u bigint unsigned, b bit(9), one bit(1), y year, e enum('a', 'b'), "
        f"d decimal(65, 30), id {'char(36)' if MYSQLD else 'uuid'}, raw varbinary(4), "
        "small tinyint(1), day date)"
    )
    row = {"u": 2**64 - 1, "b": 257, "one": True, "y": 2026, "e": "b"}
    row |= {"d": Decimal("123456789012.5"), "id": "123e4567-e89b-12d3-a456-426655440000"}
    row |= {"raw": b"\xff", "small": 5}

    assert db.write([row]).output["inserted"] == 1
    assert "add 0 to it" in db.read("select * from t").error
    sql = "select u, b, one, y, e, d, id, raw, small + 0 from t"
    assert db.read(sql).rows == [tuple(row.values())]
    db.sql("set sql_mode = ''", "insert into t (day) values ('0000-00-00')")
    assert "'0000-00-00'" in db.read("select day from t").error
    assert "'100:00:00'" in db.read("select cast('100:00:00' as time) as v").error
    assert "inf" in db.write([{"v": float("inf")}], "floats", create=True).error


@on("mariadb")
def test_a_number_in_a_json_column_is_kept_or_refused(db):
    db.sql("create table t (j json)")
    long = "0.10000000000000000001"
    kept = f'{{"a\\"": "{long}", "b": [1.5e3, 19.99, 18446744073709551615]}}'

    assert db.write([{"j": kept}, {"j": None}]).output["inserted"] == 2
    assert json.loads(db.read("select j from t").rows[0][0]) == json.loads(kept)
    outcome = db.write([{"j": f"[{long}]"}], mode="replace")
    if MYSQLD:
        assert f"{long} as 0.1." in outcome.error and db.sql("select count(*) from t") == [(2,)]
    else:
        assert db.read("select j from t").rows == [(f"[{long}]",)]


@on("mariadb")
def test_a_created_column_keeps_every_digit_of_nested_floats(db):
    nested = {"b": [n / 97 for n in range(97)]}
    assert db.write([{"a": nested}], create=True).output["created"]

    assert json.loads(db.read("select a from t").output.item()) == nested


@on("sqlite")
@pytest.mark.parametrize(
    ("declared", "usual", "late", "expected"),
    [
        ("", "1", "2.5", [1.0, 2.5]),
        ("", "null", "'x'", [None, "x"]),
        ("decimal(9, 2)", "1", "1.005", [Decimal("1.000"), Decimal("1.005")]),
        ("datetime", "1700000000", "1700000001", [1700000000, 1700000001]),
        ("date", "'1/2/26'", "'soon'", ["1/2/26", "soon"]),
        ("integer", "1", "'n/a'", "1 and 'n/a'"),
        ("", "0.5", "9007199254740993", "9007199254740993"),
        ("date", "'2026-01-01'", "'2026-02-30'", "'2026-02-30'"),
        ("datetime", "'2026-01-01 10:00'", "'2026-01-01T10:00Z'", "without a zone"),
    ],
)
def test_sqlite_column_is_typed_by_all_of_its_rows(db, declared, usual, late, expected):
    db.sql(
        f"create table t (v {declared})",
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 2112) "
        f"insert into t select {usual} from n",
        f"insert into t values ({late})",
    )
    outcome = db.read("select v from t")

    if isinstance(expected, str):
        assert expected in outcome.error and "'v'" in outcome.error
    else:
        assert list(map(repr, outcome.output["v"][-2:])) == list(map(repr, expected))


@on("sqlite")
def test_sqlite_compares_created_decimals_as_numbers(db):
    db.write([{"v": Decimal("9.50")}, {"v": Decimal("100.25")}], create=True)

    assert db.read("select v from t where v > 10").rows == [(Decimal("100.25"),)]


@on("postgresql", "mariadb")
def test_a_32_bit_float_reads_as_its_shortest_decimal(db):
    values = [12345.67, 0.1, -1.1754944e-38, 3.402823e38, 16777215.0, 0.0, None]
    db.sql("create table t (id integer, x float(24))")
    assert db.write([{"id": at, "x": x} for at, x in enumerate(values)]).output["inserted"] == 7

    read = db.read("select * from t order by id").output["x"]

    assert (read.dtype, read.to_list()) == (pl.Float64, values)
