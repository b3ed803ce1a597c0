"""`falaj run` is killed again and again, and `falaj resume last` finishes it."""

import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from random import Random

import psutil
import pytest

from falaj import Engine
from tests.support.programs import is_gone
from tests.support.steps import eventually

SEEDS = int(os.environ.get("PROPERTY_KILLS", 1))
ITEMS = 24

# A call waits while the ledger is longer than `limit` allows, so no run outruns its kill.
WORK = """
import os, time
from pathlib import Path

def note(ctx, folder, held=False):
    ledger, limit = Path(folder, "ledger"), Path(folder, "limit")
    with ledger.open("a") as opened:
        opened.write(f"{ctx.step} {os.getpid()}\\n")
    while held or ledger.read_text().count("\\n") > int(limit.read_text()):
        time.sleep(0.01)

def orders(ctx, inputs):
    import polars as pl
    note(ctx, inputs["folder"])
    return pl.DataFrame({"n": range(inputs["items"])})

def square(ctx, inputs, item):
    note(ctx, inputs["folder"])
    return item["n"] ** 2

def report(ctx, inputs, data, state):
    note(ctx, inputs["folder"])
    return {"sum": data, "squares": state["squares"]}
"""
ADD_UP = """
from pathlib import Path
from work import note

def run(ctx, inputs, data):
    note(ctx, inputs["folder"], held=Path(inputs["folder"], "hold").exists())
    return sum(data)
"""


def call(function, **keys):
    return {"uses": "call", "with": {"function": f"work:{function}"}, **keys}


def document(folder):
    query = {"sql": "select n + 1 as n from orders order by n"}
    steps = {
        "orders": call("orders"),
        "shifted": {"uses": "table.query", "needs": "orders", "with": query},
        "each": {
            "uses": "for_each",
            "needs": "shifted",
            "with": {"items": "{{ data }}", "concurrency": 3},
            "steps": {"square": call("square", save="squares")},
        },
        "add_up": {"uses": "python", "needs": "each", "with": {"code": ADD_UP}},
        "report": call("report", needs="add_up"),
    }
    inputs = {"folder": {"default": str(folder)}, "items": {"default": ITEMS}}
    return {"name": "killed", "inputs": inputs, "reducers": {"squares": "append"}, "steps": steps}


class Terminal:
    def __init__(self, folder, database):
        self.folder, self.database = folder, database
        (folder / "work.py").write_text(WORK)
        (folder / "killed.json").write_text(json.dumps(document(folder)))
        (folder / "ledger").touch()

    def calls(self):
        lines = (self.folder / "ledger").read_text().split("\n")[:-1]
        return [line.split() for line in lines]

    def start(self, arguments, limit):
        (self.folder / "limit").write_text(str(limit))
        return subprocess.Popen(
            [sys.executable, "-m", "falaj", *arguments, "--json"],
            cwd=self.folder,
            env=os.environ | {"FALAJ_DATABASE_URL": self.database},
            stdout=subprocess.PIPE,
        )

    def kill_when(self, arguments, limit, is_due):
        """Returns the ids of the children that it had, once they too have ended."""
        with self.start(arguments, limit) as process:
            try:
                eventually(lambda: is_due() or process.poll() is not None)
                assert process.poll() is None, process.stdout.read()
                children = psutil.Process(process.pid).children(recursive=True)
            finally:
                process.kill()
        try:
            eventually(lambda: all(is_gone(child.pid) for child in children))
        finally:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        return {child.pid for child in children}

    def steps_on_disk(self):
        with Engine(self.database, home=self.folder / ".falaj", work=False) as engine:
            return engine.get("last").steps


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_killed_run_resumes_to_the_same_result_and_repeats_no_finished_step(
    database, tmp_path, seed
):
    random = Random(f"{seed} {database.partition(':')[0]}")
    terminal, arguments = Terminal(tmp_path, database), ["run", "killed.json"]
    finished, cut_short = {}, Counter()

    def take_stock():
        counts = Counter(path for path, _ in terminal.calls())
        for path, step in terminal.steps_on_disk().items():
            if step.status == "completed":
                finished.setdefault(path, (counts[path], step.ended_at))
            cut_short[path] += step.status == "running"

    for progress in (random.randint(1, 8), random.randint(1, 8)):
        due = len(terminal.calls()) + progress
        terminal.kill_when(arguments, due + 3, lambda due=due: len(terminal.calls()) >= due)
        take_stock()
        arguments = ["resume", "last"]
    (tmp_path / "hold").touch()
    children = terminal.kill_when(arguments, 1000, lambda: terminal.calls()[-1][0] == "add_up")
    assert int(terminal.calls()[-1][1]) in children
    take_stock()
    (tmp_path / "hold").unlink()

    with terminal.start(arguments, 1000) as process:
        printed = json.load(process.stdout)

    squares = [n**2 for n in range(1, ITEMS + 1)]
    assert (process.returncode, printed["output"]) == (0, {"sum": sum(squares), "squares": squares})
    counts, steps = Counter(path for path, _ in terminal.calls()), terminal.steps_on_disk()
    assert {path: (counts[path], steps[path].ended_at) for path in finished} == finished
    assert finished.keys() == steps.keys() - {"add_up", "report"}
    assert all(count <= 1 + cut_short[path] for path, count in counts.items())
    assert {step.attempts for step in steps.values()} == {1}
