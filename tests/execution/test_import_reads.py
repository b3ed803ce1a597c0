"""Data files that a module reads while it is imported count for a rerun."""

import io
from types import BuiltinFunctionType

import pytest

from tests.support.steps import call, python

RATES = """
import pathlib
HERE = pathlib.Path(__file__).parent
RATE = int((HERE / "rate.txt").read_text())
with open(HERE / "imports.log", "a") as log:
    log.write("x")
"""
FILES = {
    "rate.txt": "5",
    "rates.py": RATES,
    "early.py": "from rates import RATE\ndef f(): return RATE",
    "late.py": "def f():\n import rates\n return rates.RATE",
    "apart.py": "def f(): return 0",
}


@pytest.mark.parametrize(
    "step",
    [call("early:f"), call("late:f"), python("import rates\ndef run(): return rates.RATE")],
    ids=["imported at the top", "imported in the function", "imported in another process"],
)
def test_changed_file_reruns_the_steps_whose_modules_read_it(engine, project, step):
    project.write(FILES)
    first = engine.run(project.save({"rate": step, "apart": call("apart:f")}))
    project.write({"imports.log": "Written to, and never read."})
    assert engine.rerun(first).steps["rate"].reused

    project.write({"rate.txt": "15"})
    changed = engine.rerun(first)

    assert (first.output["rate"], changed.output["rate"]) == (5, 15)
    assert changed.steps["rate"].ran_because == "rate.txt changed"
    assert changed.steps["apart"].reused


def test_file_that_was_looked_for_in_vain_counts_once_it_is_there(engine, project, monkeypatch):
    monkeypatch.chdir(project.folder)
    optional = "try: N = open('n.txt').read()\nexcept OSError: N = None\ndef f(): return N"
    project.write({"optional.py": optional})
    first = engine.run(project.save({"n": call("optional:f")}))

    project.write({"n.txt": "there"})

    assert (first.output, engine.rerun(first).output) == (None, "there")
    assert isinstance(open, BuiltinFunctionType) and io.open is open
