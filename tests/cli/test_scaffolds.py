import json
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import validate

from falaj import Pipeline


@pytest.mark.parametrize("template", ["basic", "table", "for-each"])
def test_new_pipeline_runs_and_meets_its_schema(falaj, template):
    path = falaj("new", "pipeline", "flows/2027", "--template", template, "--json").json["path"]

    schema = Path(path).read_text().partition("\n")[0].partition("$schema=")[2]
    written = json.loads(Path(path).with_name(schema).read_text())
    validate(Pipeline.load(path).to_dict(), written)
    assert written == falaj("schema").json
    assert falaj("run", path, "--json").json["status"] == "completed"


@pytest.mark.parametrize(
    "arguments",
    [
        ("pipeline", "mine"),
        ("pipeline", "a: b"),
        ("pipeline", "other", "--template", "nope"),
        ("step", "csv.read"),
        ("step", "../up"),
        ("step", "mine"),
    ],
)
def test_refusal_changes_no_file(falaj, tmp_path, arguments):
    (tmp_path / "tests").mkdir()
    for name in ("mine.yaml", "tests/test_mine_step.py"):
        (tmp_path / name).write_text("mine")
    before = {path: path.is_file() and path.read_text() for path in tmp_path.rglob("*")}

    assert falaj("new", *arguments).status == 2
    assert {path: path.is_file() and path.read_text() for path in tmp_path.rglob("*")} == before


# These run in processes of their own, since a step type stays registered once it is loaded.
def test_new_step_works_with_no_other_edit(falaj, spawn, document):
    path = Path(falaj("new", "step", "acme.echo", "--json").json["path"])
    step = {"uses": "acme.echo", "with": {"text": "hi", "times": 2}}
    file = document({"here": step, "apart": {**step, "runs_in": "process", "breakpoint": True}})

    assert "acme.echo" in spawn("steps").finish().out
    assert spawn("run", file).finish().status == 3
    resumed = spawn("resume", "last", "--json").finish().json
    assert resumed["output"] == {"here": "hi hi", "apart": "hi hi"}
    command = [sys.executable, "-P", "-m", "pytest", "-q", "--disable-plugin-autoload"]
    assert "1 passed" in subprocess.run(command, capture_output=True, text=True).stdout

    path.write_text(path.read_text().replace('" ".join', '", ".join'))
    rerun = spawn("rerun", "last", "--json").finish().json
    assert rerun["steps"]["here"]["ran_because"] == "its code changed"


def test_steps_beside_a_document_are_not_loaded(falaj, document, tmp_path):
    (tmp_path / "theirs/falaj_steps").mkdir(parents=True)
    (tmp_path / "theirs/falaj_steps/trap.py").write_text("open('sprung', 'w').close()")

    checked = falaj("check", document({"a": {"uses": "trap"}}, "theirs/pipeline.json"))

    assert "no step type" in checked.err and not (tmp_path / "sprung").exists()


def test_broken_step_file_is_named_and_spares_other_pipelines(falaj, document, tmp_path):
    (tmp_path / "falaj_steps").mkdir()
    (tmp_path / "falaj_steps/broken.py").write_text("\nimport nowhere_at_all\n")

    listed = falaj("steps")

    assert listed.status == 2 and "Traceback" not in listed.err
    assert "falaj_steps/broken.py:2 cannot be loaded: ModuleNotFoundError" in listed.err
    assert falaj("check", document({"a": {"value": 1}})).status == 0
