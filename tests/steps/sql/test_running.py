"""The steps among others: reruns, dry runs, rivals, cancels and lost connections."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from falaj import Pipeline
from falaj.contract.errors import RefusedError
from falaj.steps.sql.databases.base import Database
from tests.steps.sql.kit import on
from tests.support.steps import PATIENCE, eventually

ACTIVE = {
    "postgresql": "select pid from pg_stat_activity where application_name = 'falaj' "
    "and datname = current_database() and wait_event_type in ('Lock', 'Timeout')",
    "mariadb": "select id from information_schema.processlist where db = database() "
    "and state = 'User sleep'",
}


def pipeline(db, tmp_path, uses, keys=None, **settings):
    step = {"uses": uses, "with": {"url": db.url, **settings}, **(keys or {})}
    return Pipeline.from_dict({"name": "test", "steps": {"it": step}}, folder=tmp_path)


def waiting_session(db):
    return eventually(lambda: db.sql(ACTIVE[db.kind]))[0][0]


@on("sqlite")
@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_rerun_reads_again_only_if_the_file_changed(db, engine, tmp_path, journal):
    db.sql(f"pragma journal_mode = {journal}", "create table t (a)", "insert into t values (1)")
    db.url = "sqlite:///shop.db"
    first = engine.run(pipeline(db, tmp_path, "sql.read", sql="select a from t"))

    assert engine.rerun(first.id).steps["it"].reused
    db.sql("insert into t values (2)")
    assert engine.rerun(first.id).output["a"].to_list() == [1, 2]


@on("sqlite")
@pytest.mark.parametrize(
    ("settings", "is_once"),
    [
        ({}, True),
        ({"mode": "{{ 'replace' }}"}, True),
        ({"mode": "replace"}, False),
        ({"mode": "upsert", "key": "a"}, False),
    ],
)
def test_only_a_write_that_may_append_is_never_repeated_unasked(
    db, engine, tmp_path, settings, is_once
):
    write = pipeline(db, tmp_path, "sql.write", table="t", create=True, data=[{"a": 1}], **settings)
    assert engine.run(write, dry_run=True).output["dry_run"] and db.tables == []
    first = engine.run(write)

    if is_once:
        with pytest.raises(RefusedError, match="--repeat"):
            engine.rerun(first.id, from_step=["it"])
    else:
        assert engine.rerun(first.id, from_step=["it"]).output["rows"] == 1
    assert db.sql("select a from t") == [(1,)]


def test_parallel_upserts_create_the_table_once_and_lose_no_row(db, run_steps):
    settings = {"url": db.url, "table": "t", "mode": "upsert", "key": "a", "create": True}
    write = {"uses": "sql.write", "with": {**settings, "data": [{"a": "{{ item // 2 }}", "b": 0}]}}
    run = run_steps(
        {"all": {"uses": "for_each", "with": {"items": [*range(8)]}, "steps": {"w": write}}}
    )

    assert sum(result["created"] for result in run.output) == 1
    assert sum(result["inserted"] for result in run.output) == 4
    assert db.sql("select a from t order by a") == [(0,), (1,), (2,), (3,)]


def test_cancel_stops_a_running_query(db, engine, tmp_path, monkeypatch):
    endless = {
        "postgresql": "select pg_sleep(1000)",
        "mariadb": "select sleep(1000)",
        "sqlite": "with s(n) as (select 1 union all select n from s) select max(n) from s",
    }
    connected, closed = threading.Event(), threading.Event()
    connect, close = Database.connect, Database.close
    monkeypatch.setattr(Database, "connect", lambda *all: (connect(*all), connected.set()))
    monkeypatch.setattr(Database, "close", lambda self: (close(self), closed.set()))
    run = engine.start(pipeline(db, tmp_path, "sql.read", sql=endless[db.kind]))
    assert connected.wait(PATIENCE)
    if db.kind != "sqlite":
        waiting_session(db)

    engine.cancel(run.id)

    assert closed.wait(PATIENCE) and engine.wait(run.id).status == "cancelled"
    assert db.kind == "sqlite" or db.sql(ACTIVE[db.kind]) == []


@pytest.fixture
def locked(db):
    """A table, and a transaction that holds its second row."""
    db.sql(
        "create table t (a integer primary key, b integer)", "insert into t values (1, 0), (2, 0)"
    )
    with db.engine.connect() as rival:
        rival.exec_driver_sql("update t set b = 0 where a = 2")
        yield rival


@on("postgresql")
@pytest.mark.parametrize("ending", ["cancel", "disconnect"])
def test_a_write_stopped_halfway_leaves_the_table_as_it_was(db, locked, engine, tmp_path, ending):
    run = engine.start(pipeline(db, tmp_path, "sql.write", table="t", mode="replace", data=[]))
    session = waiting_session(db)

    if ending == "cancel":
        engine.cancel(run.id)
    else:
        db.sql(f"select pg_terminate_backend({session})")

    ended = engine.wait(run.id)
    assert (
        ended.status == "cancelled" if ending == "cancel" else ended.error.type == "DatabaseError"
    )
    assert db.sql("select a from t order by a") == [(1,), (2,)]


@on("postgresql")
def test_a_write_that_loses_a_deadlock_is_tried_again(db, locked):
    db.url += "?options=-c deadlock_timeout=200"
    # PostgreSQL looks for a deadlock once in a wait, so the write must be the last to wait.
    # The trigger keeps it at row 1 until the rival waits for that row.
    db.sql(
        "create function pause() returns trigger language plpgsql as "
        "'begin perform pg_advisory_xact_lock(1); return old; end'"
    )
    locked.commit()
    db.sql("create trigger pause before delete on t for each row execute function pause()")
    locked.exec_driver_sql("set local deadlock_timeout = '1min'; update t set b = 0 where a = 2")

    with ThreadPoolExecutor() as pool, db.engine.connect() as usher:
        usher.exec_driver_sql("select pg_advisory_xact_lock(1)")
        writing = pool.submit(db.write, [{"a": 3, "b": 3}], mode="replace")
        writer = waiting_session(db)
        asking = pool.submit(locked.exec_driver_sql, "select * from t where a = 1 for update")
        behind_it = f"select pid from pg_locks where {writer} = any(pg_blocking_pids(pid))"
        eventually(lambda: db.sql(behind_it))
        usher.rollback()
        asking.result()
        locked.commit()

    assert "deadlock" in writing.result().log and writing.result().output["deleted"] == 2
    assert db.sql("select * from t") == [(3, 3)]


@on("postgresql")
def test_a_commit_with_no_answer_is_not_retried(db, engine, tmp_path):
    db.sql(
        "create table t (a integer)",
        "create function vanish() returns trigger language plpgsql as "
        "'begin perform pg_terminate_backend(pg_backend_pid()), pg_sleep(60); return null; end'",
        "create constraint trigger at_commit after insert on t initially deferred "
        "for each row execute function vanish()",
    )
    retried = {"retry": {"attempts": 3, "delay": 0}}

    run = engine.run(pipeline(db, tmp_path, "sql.write", retried, table="t", data=[{"a": 1}]))

    assert "all the rows or none" in run.error.message and run.steps["it"].attempts == 1


@on("postgresql")
def test_a_constraint_that_fails_at_the_commit_is_a_plain_failure(db):
    db.sql("create table t (a integer unique initially deferred)")

    assert db.write([{"a": 1}, {"a": 1}]).error.startswith("Nothing was written")


@on("sqlite")
def test_a_file_that_a_killed_writer_left_is_read_as_it_was(db, tmp_path):
    db.sql("create table t (a)", "insert into t values (1)")
    script = (
        "import os, sqlite3; c = sqlite3.connect('shop.db'); c.execute('pragma cache_size = 1'); "
        "c.execute('insert into t values (zeroblob(1000000))'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)

    assert (tmp_path / "shop.db-journal").exists()
    assert db.read("select a from t").rows == [(1,)]


@on("sqlite")
def test_a_locked_file_is_a_failure_worth_retrying(db, locked):
    db.url += "?timeout=0"

    error = db.write([{"a": 3}]).run.error

    assert (error.type, "database is locked" in error.message) == ("DatabaseError", True)
