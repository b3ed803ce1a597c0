"""Migrations, and databases that cannot be used."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.script import ScriptDirectory

from falaj import Engine, StorageError
from falaj.storage.format import CURRENT
from falaj.storage.migrate import alembic_config
from tests.support import postgres
from tests.support.programs import free_port
from tests.support.steps import PATIENCE, document, eventually, value

RACER = """
import sys
import falaj.storage.migrate
from falaj import Engine
with Engine(sys.argv[1], work=False) as engine:
    print(flush=True)
    sys.stdin.read()
    engine.start({"name": "race", "steps": {"a": {"uses": "value", "with": {"value": 1}}}})
"""


def execute(url, statement):
    if url.startswith("sqlite:///"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)) as raw:
            return raw.execute(statement).fetchall()
    return postgres.execute(url, statement)


def test_current_format_is_the_newest_migration():
    assert ScriptDirectory.from_config(alembic_config()).get_heads() == [CURRENT]


def test_processes_may_race_to_make_the_tables(database, tmp_path):
    command, pipes = [sys.executable, "-c", RACER, database], subprocess.PIPE
    racers = [subprocess.Popen(command, cwd=tmp_path, stdin=pipes, stdout=pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()

    assert [racer.wait(PATIENCE) for racer in racers] == [0, 0, 0]
    assert execute(database, "SELECT version_num FROM falaj_format") == [(CURRENT,)]
    assert execute(database, "SELECT count(*) FROM falaj_runs") == [(3,)]


def test_database_of_a_newer_version_is_refused_and_left_unchanged(database, tmp_path):
    with Engine(database, home=tmp_path, work=False) as engine:
        engine.start(document({"a": value()}))
    execute(database, "UPDATE falaj_format SET version_num = '9999'")
    tables = ("falaj_format", "falaj_runs", "falaj_journal", "falaj_workers")
    before = [execute(database, f"SELECT * FROM {table}") for table in tables]

    with pytest.raises(StorageError, match=r"newer Falaj.*Upgrade"):
        Engine(database, home=tmp_path)

    assert [execute(database, f"SELECT * FROM {table}") for table in tables] == before


def test_database_may_hold_another_programs_tables(database, tmp_path):
    execute(database, "CREATE TABLE alembic_version AS SELECT 'theirs' AS version_num")

    with Engine(database, home=tmp_path) as engine:
        assert engine.run(document({"a": value(1)})).output == 1

    assert execute(database, "SELECT * FROM alembic_version") == [("theirs",)]


def refusal(url, home):
    with pytest.raises(StorageError) as raised:
        Engine(url, home=home)
    [line] = str(raised.value).splitlines()
    return line


def test_file_that_is_no_database_is_named_and_left_unchanged(tmp_path):
    path, text = tmp_path / "notes.db", "not a database\n" * 100
    path.write_text(text)

    assert str(path) in refusal(f"sqlite:///{path}", tmp_path)
    assert path.read_text() == text


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://falaj:hunter2@127.0.0.1:{port}/absent",
        "postgresql://stranger:hunter2@127.0.0.1:{port}/postgres",
        "postgresql://falaj@127.0.0.1:{port}/absent?password=hunter2",
        "postgresql://falaj:hunter2@127.0.0.1:port/postgres",
        "postgresql://falaj:hunter2@127.0.0.1:99999/postgres",
        "postgresql://falaj:hunter2@127.0.0.1:{port}/postgres?sslmode=sometimes",
        "postgresql://falaj:hunter2@[127.0.0.1:{port}/postgres",
        "postgresql:/falaj:hunter2@127.0.0.1:{port}/postgres",
        "mysql://falaj:hunter2@127.0.0.1:{port}/postgres",
    ],
)
def test_wrong_url_gives_one_line_without_the_password(postgres_server, tmp_path, url):
    assert "hunter2" not in refusal(url.format(port=postgres_server.port), tmp_path)


def test_server_that_is_not_there_is_named(tmp_path):
    address = f"127.0.0.1:{free_port()}"

    line = refusal(f"postgresql://falaj:hunter2@{address}/runs", tmp_path)

    assert (address in line, "hunter2" in line) == (True, False)


def test_wrong_password_is_said_to_be_wrong_and_not_shown(postgres_server, tmp_path):
    admin, rules = postgres_server.url("postgres"), postgres_server.folder / "data" / "pg_hba.conf"
    execute(admin, "CREATE ROLE guarded LOGIN PASSWORD 'right'")
    rules.write_text(f"host all guarded 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
    [(loaded_at, _)] = execute(admin, "SELECT pg_conf_load_time(), pg_reload_conf()")
    eventually(lambda: execute(admin, "SELECT pg_conf_load_time()") != [(loaded_at,)])

    line = refusal(admin.replace("falaj@", "guarded:hunter2@"), tmp_path)

    assert ("password" in line, "hunter2" in line) == (True, False)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has locks that outlast a close.")
def test_program_that_reads_its_own_home_loses_no_later_commit(tmp_path):
    program = """
import pathlib, subprocess, sys, falaj

def seen_by_another_process():
    command = [sys.executable, "-m", "falaj", "var", "list"]
    return subprocess.check_output(command, text=True)

with falaj.Engine() as engine:
    engine.set_variable("before", 1)
    for file in pathlib.Path(".falaj").glob("falaj.db*"):
        file.read_bytes()
    seen_by_another_process()
    engine.set_variable("after", 2)
    assert "after" in seen_by_another_process()
assert not pathlib.Path(".falaj/falaj.db-wal").exists()
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
