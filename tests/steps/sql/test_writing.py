import polars as pl
import pytest

from falaj import RefusedError
from falaj.contract.errors import DefinitionError
from falaj.steps.sql.writing import BATCH_ROWS
from tests.steps.sql.kit import on
from tests.support.mariadb import MYSQLD

BEFORE = [(1, "a", 10), (2, "b", 20)]


@pytest.fixture
def stock(db):
    db.sql(
        "create table t (id integer primary key, name varchar(9) not null unique, "
        "n integer default 7 check (n >= 0))",
        "insert into t values (1, 'a', 10), (2, 'b', 20)",
    )
    return db


def held(db):
    return db.sql("select * from t order by 1, 2")


def counts(outcome):
    return tuple(outcome.output[name] for name in ("rows", "inserted", "updated", "deleted"))


def test_append_matches_columns_by_name_and_leaves_the_rest_to_their_defaults(stock):
    assert stock.write([{"NAME": "c", "id": 0}]).output == {
        "table": "t",
        "rows": 1,
        "inserted": 1,
        "updated": 0,
        "deleted": 0,
        "created": False,
    }
    assert held(stock) == [(0, "c", 7), *BEFORE]


def test_replace_keeps_the_tables_definition(stock):
    assert counts(stock.write([{"id": 2, "name": "c"}], mode="replace")) == (1, 1, 0, 2)
    assert held(stock) == [(2, "c", 7)]
    assert counts(stock.write([], mode="replace")) == (0, 0, 0, 1)


def test_upsert_updates_only_the_columns_given(stock):
    assert counts(stock.write([{"id": 2, "n": 5}], mode="upsert", key="id")) == (1, 0, 1, 0)
    rows = [{"name": "a", "id": 1, "n": None}, {"name": "c", "id": 3, "n": 1}]
    assert counts(stock.write(rows, mode="upsert", key="name")) == (2, 1, 1, 0)
    assert counts(stock.write([], mode="upsert", key="id")) == (0, 0, 0, 0)

    assert held(stock) == [(1, "a", None), (2, "b", 5), (3, "c", 1)]


def test_upsert_never_updates_a_row_that_another_unique_column_matches(stock):
    assert "name" in stock.write([{"id": 3, "name": "a", "n": 0}], mode="upsert", key="id").error
    assert held(stock) == BEFORE


def test_the_last_row_of_a_repeated_composite_key_wins(db):
    rows = [("x", 1, "old"), ("X", 1, "other"), ("x", 2, "kept"), ("x", 1, "new")]
    data = pl.DataFrame(rows, schema=["a", "b", "v"], orient="row")
    settings = {"mode": "upsert", "key": ["a", "b"], "create": True}

    first = db.write(data, **settings)
    assert counts(first) == (4, 3, 0, 0) and "same key: 1." in first.log
    assert sorted(held(db)) == sorted(rows[1:])
    assert counts(db.write(data.reverse(), **settings)) == (4, 0, 3, 0)
    assert sorted(held(db)) == sorted(rows[:3])


def test_a_created_key_tells_apart_spaces_case_and_accents(db):
    keys = ["a", "a ", "A", "á", "a\u0301", "", " ", "😀", "😁"]
    settings = {"mode": "upsert", "key": "k", "create": True}
    db.write([{"k": key, "v": 0} for key in keys[:2]], **settings)

    rows = [{"k": key, "v": at} for at, key in enumerate(keys)]
    assert counts(db.write(rows, **settings)) == (9, 7, 2, 0)
    assert dict(held(db)) == {key: at for at, key in enumerate(keys)}


def test_upsert_into_a_table_of_keys_alone(db):
    settings = {"mode": "upsert", "key": ["a", "b"], "create": True}
    db.write([{"a": 1, "b": 1}], **settings)

    assert counts(db.write([{"a": 1, "b": 1}, {"a": 1, "b": 2}], **settings)) == (2, 1, 1, 0)
    assert held(db) == [(1, 1), (1, 2)]


@on("sqlite", "mariadb")
def test_keys_that_only_the_database_takes_for_equal_are_refused(db):
    blind = "nocase" if db.kind == "sqlite" else "utf8mb4_general_ci"
    db.sql(f"create table t (k varchar(9) collate {blind} primary key, v int)")
    db.sql("insert into t values ('a', 0)")

    error = db.write([{"k": "a", "v": 1}, {"k": "A", "v": 2}], mode="upsert", key="k").error

    assert "takes for 'a'" in error and held(db) == [("a", 0)]


def test_upsert_needs_a_whole_unique_key_with_values(stock):
    if stock.kind != "mariadb":
        stock.sql("create unique index partial_n on t (n) where n > 100")

    assert "set 'key' to [id] or [name]." in stock.write([{"n": 1}], mode="upsert", key="n").error
    assert "Did you mean 'id'?" in stock.write([{"id": 1}], mode="upsert", key="idd").error
    nulls = [{"id": 1}, {"id": None}]
    assert "Row 2 has no value in 'id'" in stock.write(nulls, mode="upsert", key="id").error


@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_a_write_that_fails_in_a_later_batch_leaves_the_table_as_it_was(stock, mode, monkeypatch):
    monkeypatch.setattr("falaj.steps.sql.writing.BATCH_ROWS", 100)
    ids = pl.int_range(2 if mode == "upsert" else 3, 500)
    data = pl.select(id=ids, name=ids.cast(pl.String), n=498 - ids)

    error = stock.write(data, mode=mode, key=["id"] * (mode == "upsert")).error

    assert error.startswith("Nothing was written to 't'.") and "constraint" in error.lower()
    assert held(stock) == BEFORE


def test_a_failed_write_creates_no_table(db):
    assert "Nothing was written" in db.write([{"a": 1}, {"a": 1}], create=True, key="a").error
    assert db.tables == []


def test_rows_beyond_one_batch_all_arrive(db):
    rows = BATCH_ROWS + 5

    assert db.write(pl.select(n=pl.int_range(rows)), create=True).output["inserted"] == rows
    assert db.sql("select count(distinct n), max(n) from t") == [(rows, rows - 1)]


def test_no_rows_still_create_the_columns_but_an_empty_list_has_none(db):
    assert "was not created" in db.write([], create=True).log
    empty = pl.DataFrame(schema={"a": pl.Int64, "b": pl.Date})

    assert db.write(empty, create=True).output["created"]
    assert db.read("select * from t").output.schema == empty.schema


def test_names_stay_names(db):
    names = ["select", 'a"b`c]', "100% :x ? %s", "الاسم", "*", "^a$", "valid from x", "c1", "row"]
    data = pl.DataFrame([range(len(names))], schema=names, orient="row")
    table = "x.y'; drop table t; -- %s :a"
    settings = {"table": f'"{table}"', "mode": "upsert", "key": names[1:3], "create": True}

    assert db.write(data, **settings).output["created"]
    assert db.write(data, **settings).output["updated"] == 1
    assert db.write(data, settings["table"], mode="replace").output["deleted"] == 1
    assert db.tables == [table]
    mark = "`" if db.kind == "mariadb" else '"'
    assert db.read(f"select * from {mark}{table}{mark}").output.equals(data)


@on("postgresql", "mariadb")
def test_a_table_in_another_schema(db):
    schema = f"{db.engine.url.database}_Sales"
    db.sql(f'create schema "{schema}"' if db.kind == "postgresql" else f"create schema {schema}")
    settings = {"mode": "upsert", "key": "a", "create": True}

    assert db.write([{"a": 1, "b": 1}], f"{schema}.t", **settings).output["created"]
    assert db.write([{"a": 1, "b": 2}], f"{schema}.t", **settings).output["updated"] == 1
    assert db.tables == []


def test_wrong_names_get_the_nearest_right_one(stock):
    assert "Did you mean 't'? To make it, set 'create: true'." in stock.write([], "tt").error
    assert "Did you mean 'name'?" in stock.write([{"nme": "x"}]).error
    assert "would both go to 'id'" in stock.write([{"id": 5, "ID": 6}]).error
    assert "not a table" in stock.write({"id": 5}).error


def test_replace_never_reaches_into_other_tables(stock):
    stock.sql(
        "create table orders (item int, foreign key (item) references t (id) on delete cascade)",
        "insert into orders values (1)",
    )

    assert "rows of 'orders'" in stock.write([{"id": 1, "name": "a"}], mode="replace").error
    assert "foreign key" in stock.write([{"item": 9}], "orders").error.lower()
    assert stock.sql("select * from orders") == [(1,)]


@on("mariadb")
def test_a_table_that_cannot_roll_back_is_refused(db):
    db.sql("create table t (a int) engine = MyISAM")

    assert "MyISAM engine" in db.write([{"a": 1}]).error


@on("mariadb")
def test_upsert_on_a_server_that_requires_primary_keys(stock):
    setting = "sql_require_primary_key" if MYSQLD else "innodb_force_primary_key"
    stock.sql(f"set global {setting} = on")
    try:
        rows = [{"id": 2, "name": "c"}, {"id": 3, "name": "d"}]
        outcome = stock.write(rows, mode="upsert", key="id")
    finally:
        stock.sql(f"set global {setting} = off")

    assert counts(outcome) == (2, 1, 1, 0)
    assert held(stock) == [(1, "a", 10), (2, "c", 20), (3, "d", 7)]


@on("postgresql")
def test_a_name_that_postgresql_would_cut_is_refused(db):
    assert "would cut" in db.write([{"ع" * 32: 1}], create=True).error


@on("sqlite")
@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"mode": "upsert"}, "needs 'key'"),
        ({"key": "id"}, "'key' has no use"),
        ({"table": "a.b.c"}, "schema.name"),
        ({"connection": "shop"}, "either 'connection' or 'url'"),
    ],
)
def test_settings_are_checked_before_anything_runs(db, settings, said):
    with pytest.raises(DefinitionError, match=said):
        db.write([], **settings)


@on("postgresql")
def test_an_append_whose_commit_was_cut_off_is_made_again_only_when_asked(db, engine):
    db.sql(
        "create table t (n integer)",
        "create function hang_up() returns trigger language plpgsql as "
        "'begin perform pg_terminate_backend(pg_backend_pid()), pg_sleep(60); end'",
        "create constraint trigger at_commit after insert on t initially deferred "
        "for each row execute function hang_up()",
    )
    written = db.write([{"n": 1}])
    assert "either all the rows or none" in written.run.error.message
    db.sql("drop trigger at_commit on t")

    with pytest.raises(RefusedError, match="--repeat"):
        engine.retry(written.run.id)
    engine.retry(written.run.id, repeat=[written.run.error.step])
    assert db.sql("select n from t") == [(1,)]
