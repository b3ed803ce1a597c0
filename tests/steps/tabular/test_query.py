from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest

ORDERS = pl.DataFrame({"id": [1, 2, 3], "amount": [Decimal("0.10"), Decimal("0.20"), None]})


@pytest.fixture
def query(step):
    return lambda sql, tables=None, **settings: step(
        "table.query", {"sql": sql, **settings}, **(tables or {"orders": ORDERS})
    )


def test_tables_go_by_step_id_and_lists_of_mappings_count(query):
    tables = {"orders": ORDERS, "names": [{"id": 2, "name": "Rope"}], "other": "text"}
    assert query("select id, name from orders join names using (id);", tables).rows == [(2, "Rope")]
    assert query("select count(*) from data -- all").rows == [(3,)]
    assert query("select count(*) from data", {"none": []}).rows == [(0,)]


def test_params_are_bound_and_stay_text(query):
    text = "'; drop view orders; --"
    assert query("select $text", params={"text": text}).rows == [(text,)]
    assert query("select id from orders where id in $ids", params={"ids": [3]}).rows == [(3,)]


def test_sums_are_exact(query):
    big = {"big": pl.DataFrame({"n": [2**63 - 1, 2**63 - 1, 1]})}
    assert query("select sum(n), [sum(n)] from big", big).rows == [(2**64 - 1, [2**64 - 1])]
    table = query("select sum(amount), sum(id) from orders").output
    assert (table.row(0), table.dtypes[1]) == ((Decimal("0.30"), 6), pl.Int64)


def test_columns_come_back_as_they_went_in(query):
    table = pl.DataFrame(
        {
            "wait": [timedelta(days=40, microseconds=1), None],
            "huge": pl.Series([2**100, None], dtype=pl.Int128),
            "at": [datetime(2026, 1, 1, 2, tzinfo=ZoneInfo("Asia/Muscat")), None],
            'odd "name"': [[1], None],
            "*": [b"x", None],
        }
    )
    result = query("from t", {"t": table}).output
    assert result.rows() == table.rows()
    assert result.schema == {**table.schema, "huge": pl.Decimal(38, 0)}


def test_days_of_zoned_times_follow_the_data_or_the_setting(query):
    tables = {"t": [{"moment": datetime(2026, 1, 1, 2, tzinfo=ZoneInfo("Asia/Muscat"))}]}
    assert query("select moment::date from t", tables).rows == [(date(2026, 1, 1),)]
    assert query("select moment::date from t", tables, timezone="UTC").rows == [
        (date(2025, 12, 31),)
    ]


def test_types_that_a_table_lacks_become_text(query):
    uuid = "12345678-1234-1234-1234-123456789abc"
    sql = f"select '{uuid}'::uuid, '[1]'::json, {{'a': '{uuid}'::uuid}}, 1 a, 2 a"
    assert query(sql).rows == [(uuid, "[1]", {"a": uuid}, 1, 2)]


def test_zero_rows_keep_their_columns(query):
    table = query("from orders where false").output
    assert (table.height, table.schema) == (0, ORDERS.schema)


def test_pivot_runs(query):
    assert query("pivot (select id from orders) on id using count(*)").rows == [(1, 1, 1)]


def test_same_query_gives_the_same_rows_in_the_same_order(query):
    n = pl.int_range(400_000, eager=True)
    tables = {"t": pl.DataFrame({"k": n * 7919 % 5003, "x": 1 / (n + 1)})}
    first, second = (query("select k, sum(x) from t group by k", tables).output for _ in range(2))
    assert first.equals(second)
    assert query("select x from t where k >= 0", tables).output["x"].equals(tables["t"]["x"])


@pytest.mark.parametrize(
    ("sql", "settings", "expected"),
    [
        ("from ordres", {}, "Did you mean 'orders'?"),
        ("select amont from orders", {}, '"amount"'),
        ("select $minimum", {"params": {"minimun": 1}}, "$minimum, which is not in 'params'"),
        ("select 1", {"params": {"x": 1}}, "does not use $x"),
        ("select 1; select 2", {}, "exactly one query"),
        ("install httpfs", {}, "exactly one query"),
        ("select interval 1 month as gap", {}, "'gap' has an interval of months"),
        ("select 'infinity'::date as last_day", {}, "'last_day' has an infinite date"),
    ],
)
def test_errors_give_cause_and_fix(query, sql, settings, expected):
    assert expected in query(sql, **settings).error


def test_query_reads_no_files(query, tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    assert "not files or URLs" in query(f"from read_csv('{tmp_path}/a.csv')").error


def test_ancestor_that_is_no_table_is_explained(query, run_steps):
    assert "is text, not a table" in query("from note", {"note": "x"}).error
    steps = {
        "first": {"uses": "value", "with": {"value": 1}},
        "never": {"uses": "value", "with": {"value": []}, "if": "{{ 1 > 2 }}"},
        "it": {
            "uses": "table.query",
            "needs": ["first", "never"],
            "join": "any",
            "with": {"sql": "from never"},
        },
    }
    assert "'never', but that step was skipped" in run_steps(steps).error.message
