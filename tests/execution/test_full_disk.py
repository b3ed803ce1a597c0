"""A limit on the size of files stands in for a full disk."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from falaj import Engine
from tests.support.steps import PATIENCE, call, document, for_each, value

PROGRAM = """
import resource
from falaj import Engine, StorageError

with Engine() as engine:
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
    try:
        error = engine.run("p.json").error
        print(error.step, error.message)
    except StorageError as error:
        print(error)
"""
HELPERS = """
import os
def blob(size): return os.urandom(size)
def table():
    import polars as pl
    return pl.DataFrame({"n": [os.urandom(1000) for _ in range(1000)]})
"""


@pytest.fixture
def run_without_room(tmp_path):
    def run(steps):
        (tmp_path / "helpers.py").write_text(HELPERS)
        (tmp_path / "p.json").write_text(json.dumps(document(steps)))
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, text=True, timeout=PATIENCE)

    return run


@pytest.mark.parametrize(
    ("step", "size"),
    [(call("helpers:blob", {"size": 10**6}), 10**6), (call("helpers:table"), 1000)],
)
def test_output_without_room_fails_its_step_and_leaves_no_part(
    run_without_room, tmp_path, step, size
):
    said = run_without_room({"first": value(1), "big": {**step, "needs": "first"}})

    assert said.startswith("big The disk is full")
    assert [path for path in tmp_path.glob(".falaj/*blobs/**/*") if path.is_file()] == []
    with Engine(home=tmp_path / ".falaj") as engine:
        run = engine.retry("last")
    assert (len(run.output), run.steps["first"].attempts) == (size, 1)


def test_journal_without_room_stays_whole_and_the_run_resumes(run_without_room, tmp_path):
    inner = {"a": call("helpers:blob", {"size": 30_000})}

    said = run_without_room({"each": for_each([0] * 30, inner, {"concurrency": 1})})

    assert "disk" in said
    with closing(sqlite3.connect(tmp_path / ".falaj" / "falaj.db")) as raw:
        assert raw.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with Engine(home=tmp_path / ".falaj") as engine:
        assert [len(each) for each in engine.resume("last").output] == [30_000] * 30
