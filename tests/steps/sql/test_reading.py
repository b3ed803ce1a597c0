import tracemalloc

import polars as pl
import pytest

from falaj.contract.errors import DefinitionError
from tests.steps.sql.kit import on
from tests.support.mariadb import MYSQLD

SERIES = {
    "postgresql": "select n, repeat('x', {width}) as pad from generate_series(1, {rows}) n",
    "mariadb": "select cast(seq as signed) n, repeat('x', {width}) as pad from json_table("
    "concat('[0', repeat(',0', {rows} - 1), ']'), '$[*]' columns (seq for ordinality)) s",
    "sqlite": "with recursive s(n) as (select 1 union all select n + 1 from s where n < {rows}) "
    "select n, printf('%.*c', {width}, 'x') as pad from s",
}


@pytest.fixture
def people(db):
    db.sql(
        "create table people (id integer primary key, name varchar(40))",
        "insert into people values (1, 'a'), (2, 'b'), (3, '100%')",
    )
    return db


def test_parameters_are_values_and_only_code_has_them(people):
    text = "x' or '1'='1'; -- \\' */ $b %s :c ?"
    sql = """-- it's $gone
        select $a as a, '$b %s :c ? it''s' as "$d" /* $e ' */ from people
        where name like '%0%' and (id = $n or id = $n) limit $n; -- done"""

    table = people.read(sql, a=text, n=3).output

    assert table.to_dicts() == [{"a": text, "$d": "$b %s :c ? it's"}]


def test_a_list_goes_after_in(people):
    def ids(condition, values):
        sql = f"select id from people where {condition} order by id"
        return people.read(sql, v=values).output["id"].to_list()

    assert ids("id in $v", [1, 3]) == [1, 3]
    assert ids("name NOT IN ( $v )", ["a", "b') --"]) == [2, 3]
    assert ids("id in ($v)", []) == []
    assert ids("id not in $v", []) == [1, 2, 3]
    assert ids("id in ($v)", 2) == [2]


@on("postgresql")
def test_postgresql_quotes_casts_and_arrays(db):
    sql = r"""select $$ $x ' $$, $q$ $$ $x $q$, E'\' $x', $n::int + 1 /* /* $x */ $x */,
        '{"a": 1}'::jsonb ? 'a', cardinality($all::int[]) as a$x"""

    assert db.read(sql, n="1", all=[1, 2]).rows == [(" $x ' ", " $$ $x ", "' $x", 2, True, 2)]


@on("mariadb")
def test_mariadb_quotes_and_comments(db):
    sql = "select '\\' $x' as `$y`, 1--$n # $z\n"

    assert db.read(sql, n=2).rows == [("' $x", 3)]


@on("sqlite")
def test_mistaken_parameters_are_explained(db):
    assert "Did you mean 'least'?" in db.read("select $lest", least=1).error
    assert "outside any quotes" in db.read("select '$a'", a=1).error
    assert "Write it as: in $a" in db.read("select $a", a=[1]).error
    assert "a table or a mapping" in db.read("select 1 in $a", a=[{"id": 1}]).error
    assert "Give it as text" in db.read("select $a", a=2**70).error
    with pytest.raises(DefinitionError, match="not a template"):
        db.read("select {{ inputs.a }}")


def test_a_query_cannot_change_the_database(people, tmp_path):
    statements = [
        "delete from people",
        "drop table people",
        "select 1; delete from people",
        "with a as (select 1) delete from people",
        "select * into copied from people",
        "-- nothing",
    ]
    if people.kind == "sqlite":
        statements += [f"vacuum into '{tmp_path}/copy'", "pragma user_version = 1"]
    else:
        statements.append("select wipe()")
    if people.kind == "postgresql":
        people.sql(
            "create function wipe() returns int language sql as 'delete from people; select 1'"
        )
        statements.append("with gone as (delete from people returning id) select * from gone")
        people.sql("create sequence counter")
        statements.append("select nextval('counter')")
        statements.append("select set_config('transaction_read_only', 'off', true), wipe()")
    if people.kind == "mariadb":
        people.sql("create function wipe() returns int begin delete from people; return 1; end")
        statements += [f"select 1 {x}" for x in (f"into outfile '{tmp_path}/copy'", "/*! , 2 */")]
        if not MYSQLD:  # MySQL has no sequences.
            people.sql("create sequence counter")
            statements.append("select nextval(counter)")

    errors = [people.read(statement).error for statement in statements]

    assert "It starts with DELETE. To change a table, use sql.write." in errors[0]
    assert people.sql("select count(*) from people") == [(3,)]
    assert "copied" not in people.tables and not (tmp_path / "copy").exists()


def test_the_databases_complaint_is_passed_on(people):
    error = people.read("select nme from people where id = $id", id=12345).error

    assert error.startswith("The query failed.") and "nme" in error
    assert "12345" not in error and "falaj_" not in error and "sqlalche" not in error


def test_repeated_and_odd_column_names_are_kept_apart(people):
    sql = 'select a.id, b.id, 5 as "*", 6 as "^a$" from people a, people b where a.id + 2 = b.id'

    assert people.read(sql).output.to_dicts() == [{"id": 1, "id_1": 3, "*": 5, "^a$": 6}]


def test_a_large_result_is_never_all_in_memory(db):
    db.read("select 1")  # Loads the libraries.
    tracemalloc.start()
    try:
        outcome = db.read(SERIES[db.kind].format(rows=3000, width=20_000))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 30 * 2**20
    assert outcome.output["n"].equals(pl.int_range(1, 3001, eager=True))


def test_an_error_late_in_the_rows_fails_the_step(db):
    fault = {
        "postgresql": "1 / (n - 5000)",
        "mariadb": "if(n = 5000, 9223372036854775807 + n, 0)",
        "sqlite": "iif(n = 5000, abs(-9223372036854775807 - n / n), 0)",
    }
    rows = SERIES[db.kind].format(rows=6000, width=1)

    assert "The query failed." in db.read(f"select {fault[db.kind]} from ({rows}) r").error


@on("sqlite")
def test_a_sqlite_file_must_be_there_and_be_a_database(db, tmp_path):
    db.url = "sqlite:///shoop.db"
    assert "Did you mean 'shop.db'?" in db.read("select 1").error
    assert "set 'create: true'" in db.write([{"a": 1}]).error
    assert not (tmp_path / "shoop.db").exists()

    (tmp_path / "shoop.db").write_text("id,name\n" * 100)
    assert "not a database" in db.read("select * from t").error


@pytest.mark.parametrize(
    ("column", "value", "ids"), [("id", None, [1, 2, 3]), ("id", 2, [2]), ("name", "a", [1])]
)
def test_a_filter_may_be_left_out_by_a_null_parameter(people, column, value, ids):
    sql = f"select id from people where $wanted is null or {column} = $wanted order by id"

    assert people.read(sql, wanted=value).output["id"].to_list() == ids
