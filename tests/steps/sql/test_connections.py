import io
import json
import os
from urllib.parse import quote

import pytest

from falaj import Engine, Pipeline
from falaj.contract.errors import DefinitionError, InputError, RefusedError
from falaj.steps.sql import SqlConnection
from tests.steps.sql.kit import on
from tests.support.commands import run_here
from tests.support.mariadb import PRODUCT
from tests.support.steps import document

PASSWORD = "sésame@42/x"


def account(db, rights="all"):
    """The URL of a new user, with a place for the password."""
    user, database = f"u{os.urandom(4).hex()}", db.engine.url.database
    if db.kind == "mariadb":
        db.sql(f"create user {user} identified by '{PASSWORD}'")
        db.sql(f"grant {rights} on {database}.* to {user}")
    else:
        db.sql(f"create user {user}", f"grant usage on schema public to {user}")
        db.sql(f"grant {rights} on all tables in schema public to {user}")
    return f"{db.kind}://{user}{{}}@127.0.0.1:{db.engine.url.port}/{database}"


@pytest.fixture
def falaj(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FALAJ_HOME", str(tmp_path / "cli"))

    def run(*arguments, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), "utf-8"))
        done = run_here(*arguments)
        status, said = done.status, done.out + done.err * bool(done.status)
        assert "sésame" not in said and "same%40" not in said
        return status, said

    return run


@on("mariadb")
def test_a_connection_is_set_tested_used_and_deleted_from_the_command_line(db, falaj, tmp_path):
    db.sql("create table t (a integer)")
    url = account(db)
    full = url.format(f":{quote(PASSWORD, safe='')}")
    steps = {
        "put": {"uses": "sql.write", "with": {"table": "t", "data": [{"a": 41}]}},
        # A timeout moves the step to another process.
        "get": {"uses": "sql.read", "with": {"sql": "select a + 1 b from t"}, "timeout": "1m"},
    }
    steps["get"]["needs"] = "put"
    for step in steps.values():
        step["with"]["connection"] = "shop"
    (tmp_path / "p.json").write_text(json.dumps({"name": "p", "steps": steps}))

    assert falaj("connection", "set", "shop", "sql", f"url={full}")[0] == 2
    assert falaj("connection", "set", "shop", "sql", "url=-", stdin=full)[0] == 0
    assert falaj("connection", "list")[1].split() == ["shop", "sql", url.format("")]
    assert PRODUCT in falaj("connection", "test", "shop")[1]
    assert falaj("run", "p.json")[0] == 0
    assert json.loads(falaj("output", "last", "--json")[1]) == [{"b": 42}]
    assert falaj("connection", "delete", "shop")[0] == 0
    status, said = falaj("run", "p.json")
    assert status == 1 and "no connection 'shop'" in said


@on("mariadb")
def test_a_password_may_be_given_apart_and_a_wrong_one_is_not_shown(db, engine):
    url = account(db).format("")

    engine.set_connection("shop", "sql", {"url": url, "password": PASSWORD})
    assert engine.test_connection("shop").startswith(f"{PRODUCT} ")

    engine.set_connection("shop", "sql", {"url": url, "password": "not-that-one"})
    with pytest.raises(RefusedError, match="Access denied") as refusal:
        engine.test_connection("shop")
    assert "not-that-one" not in str(refusal.value)


@on("postgresql", "sqlite")
def test_a_connection_says_what_answered(db, engine):
    engine.set_connection("shop", "sql", {"url": db.url})

    assert engine.test_connection("shop").lower().startswith(f"{db.kind} ")


def test_a_connection_is_one_file_to_documents_in_any_folder(tmp_path):
    def run(folder, uses, runs_in, **settings):
        step = {"uses": uses, "runs_in": runs_in, "with": {"connection": "shop", **settings}}
        (tmp_path / folder).mkdir()
        return engine.run(Pipeline.from_dict(document({"it": step}), folder=tmp_path / folder))

    with Engine(home=(home := tmp_path / "50% of #1?")) as engine:
        engine.set_connection("shop", "sql", {"url": "sqlite:///shop.db?timeout=5"})
        run("a", "sql.write", "worker", table="t", create=True, data=[{"n": 1}])

        assert run("b", "sql.read", "process", sql="select n from t").output.rows() == [(1,)]
        assert engine.test_connection("shop").startswith("SQLite")
        assert list(tmp_path.rglob("shop.db")) == [home / "workspaces/default/shop.db"]


@on("postgresql", "mariadb")
def test_an_append_needs_only_the_right_to_insert(db):
    db.sql("create table t (a integer)")
    db.url = account(db, "insert").format(f":{quote(PASSWORD, safe='')}")

    assert db.write([{"a": 1}]).output["inserted"] == 1
    assert "denied" in db.read("select a from t").error


@on("postgresql")
def test_a_password_in_a_literal_url_is_masked_in_errors(db):
    db.url = db.url.replace("@", ":open-sesame@")

    error = db.read("select $word::int", word="open-sesame").error
    assert "***" in error and "sesame" not in error

    db.url += "_missing"
    failure = db.read("select 1").run.error
    assert failure.type == "DatabaseError" and "does not exist" in failure.message
    assert "sesame" not in failure.message


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:open@sesame@127.0.0.1/db",
        "postgresql://me:open@sesame/x@127.0.0.1/db",
        "postgresql://me:sesame",
        "postgresql://me:sesame/db",
        "oracle://me:sesame@127.0.0.1/db",
        "host=127.0.0.1 password=sesame",
        "sqlite:///:memory:",
        "sqlite://sesame.db",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(url, engine, step):
    with pytest.raises(InputError) as stored:
        engine.set_connection("shop", "sql", {"url": url})
    with pytest.raises(DefinitionError) as written:
        step("sql.read", {"url": url, "sql": "select 1"})

    assert "sesame" not in f"{stored.value} {written.value}"


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("postgresql://me@db/x?password=a%3Bb&sslmode=require", "postgresql://me@db/x"),
        ("mysql://me:a%3bb@[::1]:3306/x", "mysql://me@[::1]:3306/x"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3D%7Ba%3Bb%7D", "mssql+pyodbc:///"),
    ],
)
def test_a_password_is_found_wherever_the_url_has_it(url, address):
    connection = SqlConnection(url=url)

    assert (connection.secrets()[0], connection.address()) == ("a;b", address)


@pytest.mark.parametrize(("scheme", "extra"), [("postgres", "postgres"), ("mariadb", "mysql")])
def test_a_missing_extra_is_named_by_the_check_or_else_by_the_step(
    scheme, extra, engine, step, monkeypatch
):
    monkeypatch.setattr("falaj.contract.extras.is_installed", lambda extra: False)
    url = f"{scheme}:///db"
    read = {"uses": "sql.read", "with": {"url": url, "sql": "select 1"}}
    engine.set_connection("shop", "sql", {"url": url})

    with pytest.raises(DefinitionError, match=rf"falaj\[{extra}\]"):
        Pipeline.from_dict({"name": "p", "steps": {"read": read}})
    assert f"falaj[{extra}]" in step("sql.read", {"connection": "shop", "sql": "select 1"}).error
