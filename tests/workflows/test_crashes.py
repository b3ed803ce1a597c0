"""A worker is killed in mid-step, and another carries the family on."""

import json
import subprocess
import sys

import pytest

from tests.support.steps import call, document, eventually, for_each, value
from tests.workflows.kit import ended, flow, inner, repeat

WORK = """
import threading

def note(ctx, at):
    with open(ctx.folder / "ledger", "a") as ledger:
        ledger.write(f"{at}\\n")
    if at == 2 and (ctx.folder / "hold").exists():
        threading.Event().wait()
    return at

def stream(ctx):
    for at in range(len(ctx.chunks), 4):
        yield note(ctx, at)
"""
RUN = """
import sys, falaj
with falaj.Engine(sys.argv[1], home=".falaj") as engine:
    engine.run("killed.json", key="killed")
"""


@pytest.fixture
def kill_and_finish(open_engine, database, tmp_path):
    def run(pipeline):
        (tmp_path / "noting.py").write_text(WORK)
        (tmp_path / "killed.json").write_text(json.dumps(pipeline))
        ledger, hold = tmp_path / "ledger", tmp_path / "hold"
        ledger.touch()
        hold.touch()
        with subprocess.Popen([sys.executable, "-c", RUN, database], cwd=tmp_path) as worker:
            try:
                eventually(lambda: "2" in ledger.read_text())
            finally:
                worker.kill()
        hold.unlink()
        engine = open_engine()
        return ended(engine, "killed"), ledger.read_text().split(), engine.runs()

    return run


def test_parent_finds_the_same_child_and_adds_each_round_once(kill_and_finish):
    body = {
        "add": value(1, save="n"),
        "note": call("noting:note", {"at": "{{ index }}"}, needs="add"),
    }
    lower = inner(
        {"loop": repeat("{{ output == 3 }}", body)}, reducers={"n": "sum"}, output="{{ state.n }}"
    )
    each = for_each([0], {"c": flow("pipeline", {"pipeline": lower})})
    run, ledger, runs = kill_and_finish(document({"each": each}, limits={"max_runs": 1}))
    assert (run.output, ledger, len(runs)) == ([4], list("01223"), 2)


def test_generator_keeps_the_chunks_that_it_had_yielded(kill_and_finish):
    run, ledger, _ = kill_and_finish(document({"a": call("noting:stream")}))
    assert run.output == [0, 1, 2, 3]
    assert ledger == list("01223")
