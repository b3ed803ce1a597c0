import os

import pytest

from falaj.execution.receiving import received
from tests.support.models import use

TOOL = b'''
import os

def look(path: str):
    """Whether a file is there."""
    return {"is_there": os.path.exists(path), "pid": os.getpid()}

open("imported-by", "w").write(str(os.path.exists("../outside")))
'''


@pytest.fixture
def run(engine, model, tmp_path):
    (folder := tmp_path / "workspace").mkdir()

    def run(uses, **settings):
        step = {"uses": uses, "with": {"connection": "model", "prompt": "Go", **settings}}
        return engine.run(received({"name": "p", "steps": {"it": step}}, folder, {"own.py": TOOL}))

    return run


def test_a_function_is_imported_and_called_only_in_the_sandbox(run, model, tmp_path, bubblewrap):
    (outside := tmp_path / "outside").touch()
    model.says(use("look", path=str(outside)), "Done")

    assert run("agent", tools={"look": {"function": "own:look"}}).output == "Done"
    assert '"is_there":false' in model.asked[1].results[0]
    assert f":{os.getpid()}}}" not in model.asked[1].results[0]
    assert (tmp_path / "workspace" / "imported-by").read_text() == "False"


def test_a_row_s_template_is_bounded_and_so_is_a_schema_s_size(run, model):
    rows, wide = [{"n": 10**9}], {f"p{n}": {"$ref": "#/$defs/a"} for n in range(60)}
    schema = {"$ref": "#/$defs/a", "$defs": {"a": {"type": "object", "properties": wide}}}

    assert "Row 1: The template" in run("llm", rows=rows, prompt="{{ 'x' * row.n }}").error.message
    assert (
        "over 2,000 fields"
        in run("llm", rows=rows, prompt="{{ row.n }}", schema=schema).error.message
    )
    assert not model.asked
