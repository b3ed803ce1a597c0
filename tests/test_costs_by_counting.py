"""Speed is guarded by counting what a step costs, since a count does not depend on the machine."""

import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import asyncpg
import pytest

import falaj
from falaj import Engine, Pipeline

SOURCE = str(Path(falaj.__file__).parent)
HEAVY = {"polars", "duckdb", "sqlalchemy", "alembic", "jinja2", "jsonschema", "rich", "fastapi"}


def add_one(state):
    return {"x": state["x"] + 1}


async def double(item):
    return 2 * item


def chain(steps):
    pipeline = Pipeline("chain")
    for _ in range(steps):
        pipeline.then(add_one)
    pipeline.check()
    return pipeline, {"x": 0}


def fanout(items):
    each = Pipeline("item").step(double)
    pipeline = Pipeline("fanout")
    pipeline.step("each", "for_each", with_={"items": "{{ inputs.numbers }}"}, steps=each).check()
    return pipeline, {"numbers": list(range(items))}


@contextmanager
def counting(monkeypatch):
    """Falaj's own function calls, and the statements that reach either driver."""
    counts, connect = Counter(), sqlite3.connect

    def note_call(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(SOURCE):
            counts["calls"] += 1

    def note_statement(text):
        counts["statements"] += text not in ("BEGIN IMMEDIATE", "COMMIT")

    def traced(*arguments, **keywords):
        connection = connect(*arguments, **keywords)
        connection.set_trace_callback(note_statement)
        return connection

    def noted(method):
        return lambda self, text, *given: note_statement(text) or method(self, text, *given)

    monkeypatch.setattr(sqlite3, "connect", traced)
    for name in ("execute", "fetch", "fetchmany"):
        monkeypatch.setattr(asyncpg.Connection, name, noted(getattr(asyncpg.Connection, name)))
    threading.setprofile(note_call)
    try:
        yield counts
    finally:
        threading.setprofile(None)


@pytest.fixture
def cost_of(database, tmp_path, monkeypatch):
    """The counts for each of a run's units, in a worker that does not poll meanwhile."""
    monkeypatch.setattr("falaj.worker.worker.POLL_SECONDS", 3600)
    monkeypatch.setattr("falaj.worker.upkeep.FIRST_PRUNE_SECONDS", 3600)
    # Commits that have been slow move to a thread, which takes more calls.
    monkeypatch.setattr("falaj.storage.sqlite.QUICK_COMMIT", 3600)

    def cost_of(make, units):
        work = make(units)
        counts.clear()
        assert engine.run(*work).status == "completed"
        return {name: count / units for name, count in counts.items()}

    with counting(monkeypatch) as counts, Engine(database, home=tmp_path, work="own") as engine:
        engine.run(*chain(2))
        yield cost_of


def test_step_of_a_chain_costs_no_more_when_the_chain_is_long(cost_of, database):
    short, long = cost_of(chain, 30), cost_of(chain, 300)

    assert 1 <= long["statements"] < (2.1 if database.startswith("sqlite") else 1.1)
    assert 50 < long["calls"] <= min(short["calls"], 230)


def test_new_run_needs_no_commit_to_start_its_first_step(cost_of, database):
    cost_of(chain, 1)  # Its version is stored now.

    assert cost_of(chain, 1)["statements"] == (7 if database.startswith("sqlite") else 2)


def test_items_share_their_statements(cost_of):
    few, many = cost_of(fanout, 100), cost_of(fanout, 1000)

    assert 0 < many["statements"] < 0.2
    assert 50 < many["calls"] <= min(1.05 * few["calls"], 150)


def test_new_process_imports_little_for_a_run_of_functions(tmp_path):
    program = (
        "import sys, falaj\n"
        "with falaj.Engine(home=sys.argv[1]) as engine:\n"
        "    assert engine.run(falaj.Pipeline('p').then(lambda: 1)).output == 1\n"
        "print(*sys.modules)"
    )
    Engine(home=tmp_path).close()  # Making the database does need Alembic.

    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split()

    assert not HEAVY & set(loaded)
    assert 50 < sum(name.startswith("falaj") for name in loaded) < 250
