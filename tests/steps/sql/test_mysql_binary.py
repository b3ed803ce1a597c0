"""Reads over MySQL's binary protocol, where Falaj spells every byte itself."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from tests.steps.sql.kit import on


@on("mariadb")
def test_a_query_with_floats_keeps_its_order_names_and_parameters(db):
    db.sql(
        "create table t (id int primary key, x float, y float(10, 4))",
        "insert into t values (1, 12345.67, 12345.67), (2, null, null), (3, 16777215, 0.1), "
        "(4, 12345.68, 0)",
    )
    sql = "select *, x from t where id in $ids order by t.x desc"

    table = db.read(sql, ids=[1, 2, 3, 4]).output

    assert table.columns == ["id", "x", "y", "x_1"]
    assert table.rows() == [
        (3, 16777215, 0.1, 16777215),
        (4, 12345.68, 0, 12345.68),
        (1, 12345.67, 12345.67, 12345.67),
        (2, None, None, None),
    ]
    assert db.read(f"{sql} limit $n", ids=[1, 4], n=1).output["x"].to_list() == [12345.68]
    assert db.read(sql, ids=[]).output.schema == table.schema


@on("mariadb")
def test_a_sum_of_doubles_keeps_their_declared_places(db):
    db.sql("create table t (a double(9, 2), b double)", "insert into t values (.1, .1), (.2, .2)")

    assert db.read("select sum(a), sum(b) from t").rows == [(0.3, 0.1 + 0.2)]


@on("mariadb")
def test_integers_of_every_width_reach_their_limits_beside_nulls(db):
    widths = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
    limits = [(name, -(2 ** (bits - 1))) for name, bits in widths.items()]
    limits += [(f"{name} unsigned", 2**bits - 1) for name, bits in widths.items()]
    db.sql(f"create table t ({', '.join(f'c{at} {name}' for at, (name, _) in enumerate(limits))})")
    rows = [
        tuple(None if at == gap else value for at, (_, value) in enumerate(limits))
        for gap in range(len(limits))
    ]
    db.sql(f"insert into t values {', '.join(map(str, rows)).replace('None', 'null')}")

    assert db.read("select * from t").rows == rows


@on("mariadb")
def test_a_computed_bit_is_never_taken_for_the_codes_of_its_digits(db):
    db.sql("create table t (a bit(1), b bit(9), c bit(8), d bit(8))")
    db.sql("insert into t values (1, 257, 5, 53)")

    assert db.read("select max(a), max(b), coalesce(max(b), max(b)) from t").rows == [(1, 257, 257)]
    assert "5 or 53" in db.read("select coalesce(c, d) from t").error
    assert db.read("select coalesce(c + 0, d + 0), d from t").rows == [(5, 53)]


@on("mariadb")
def test_parameters_arrive_unchanged(db):
    values = [-(2**63), 2**64 - 1, 2**70, 0.1 + 0.2, Decimal("1E+3"), Decimal("-0.10")]
    values += ["", "a" * 250, "a" * 251, None, "🌴" * 20_000, b"\xff\x00"]
    params = {f"p{at}": value for at, value in enumerate(values)}

    table = db.read(f"select {', '.join(f'${name} as {name}' for name in params)}", **params).output

    assert table.rows() == [tuple(values)]


@on("mariadb")
def test_times_as_parameters_are_spelled_as_the_server_expects(db):
    sql = "select time_to_sec($span) = -90000, cast($clock as time(6)), date($day), hour($moment)"
    clock, day = time(1, 2, 3, 4), date(2026, 1, 2)
    moment = datetime.fromisoformat("2026-01-02T03:00+04:00")

    outcome = db.read(sql, span=timedelta(hours=-25), clock=clock, day=day, moment=moment)

    assert outcome.rows == [(1, clock, day, moment.astimezone(UTC).hour)]


@on("mariadb")
def test_what_the_server_cannot_take_or_a_table_cannot_hold_is_named(db):
    assert "no such number" in db.read("select $a", a=float("inf")).error
    assert "Write a parameter as $name" in db.read("select ?, $a", a=1).error
    assert "'-01:00:00'" in db.read("select cast('-01:00' as time) as v").error


@on("mariadb")
def test_a_decimal_that_is_filled_with_zeros_is_a_number(db):
    db.sql("create table t (x decimal(8, 2) zerofill)", "insert into t values (1.5), (0)")

    assert db.read("select x from t").rows == [(Decimal("1.50"),), (Decimal("0.00"),)]
