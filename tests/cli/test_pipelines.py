import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from falaj.cli.app import app
from falaj.contract.step_type import all_step_types
from tests.support.paths import ROOT

ROUTED = {
    "left": {"value": 1},
    "right": {"value": 2},
    "pick": {"uses": "router", "needs": ["left", "right"], "with": {"routes": {"yes": True}}},
    "end": {"value": 3, "needs": "pick.yes"},
    "_rescue": {"value": 4, "needs": "pick.error"},
}


def modules_imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "falaj", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_and_check_import_nothing_heavy():
    heavy = {"polars", "duckdb", "sqlalchemy", "rich"}

    for_help = modules_imported_by("--help")
    for_check = modules_imported_by("check", str(ROOT / "examples/orders/pipeline.yaml"))

    assert "typer" in for_help and not for_help & {*heavy, "pydantic", "jinja2"}
    assert "falaj.definition.pipeline" in for_check and not for_check & heavy


def test_version_is_the_installed_one(falaj):
    assert falaj("--version").out == f"falaj {version('falaj')}\n"


def test_every_command_takes_the_shared_options_and_is_in_the_help(falaj):
    contents = falaj("--help").out
    assert all(f"\n  {group.name} " in contents for group in app.registered_groups)
    for command in app.registered_commands:
        help = falaj(command.name, "--help").out
        assert all(option in help for option in ("--json", "--workspace", "--env"))
        assert f"\n  {command.name} " in contents


def test_check_reports_every_problem_of_every_file(falaj, document):
    Path("bad.yaml").write_text("name: bad\nsteps:\n  a: {uses: valeu}\n")
    files = [document(ROUTED), "bad.yaml", "gone.yaml"]

    as_text, as_json = falaj("check", *files), falaj("check", *files, "--json")

    assert as_text.status == as_json.status == 2
    assert as_text.out == "pipeline.json: ok, test has 5 steps.\n"
    assert "bad.yaml:3: " in as_text.err and "Did you mean 'value'?" in as_text.err
    places = [(problem["file"], problem["line"]) for problem in as_json.json["error"]["problems"]]
    assert places == [("bad.yaml", 3), ("gone.yaml", None)]
    assert not Path(".falaj").exists()


def test_graph_draws_joins_and_routes(falaj, document):
    assert falaj("graph", document(ROUTED)).out.splitlines()[2:] == [
        "●   left     value",
        "│",
        "│ ● right    value",
        "│ │",
        "◆─╯ pick     router  ← left, right",
        "│",
        "├─● end      value   ← pick.yes",
        "│",
        "●   _rescue  value   ← pick.error",
    ]
    assert falaj("graph", "pipeline.json", "--json").json["steps"]["end"]["needs"] == ["pick.yes"]


def test_graph_takes_a_deep_chain_and_a_wide_join(falaj, document):
    chain = {f"s{n}": {"value": n, "needs": [f"s{n - 1}"][:n]} for n in range(1500)}
    wide = {f"w{n}": {"value": n} for n in range(300)}
    steps = {**chain, **wide, "join": {"value": 0, "needs": list(wide)}}

    lines = falaj("graph", document(steps)).out.splitlines()

    assert sum("●" in line for line in lines) == len(steps)
    assert max(map(len, lines)) < 100 and lines[-1].endswith("and 292 more")


def test_mermaid_keeps_ids_out_of_its_syntax(falaj, document):
    result = falaj("graph", document(ROUTED), "--mermaid")

    assert result.out == falaj("graph", "pipeline.json", "--format", "mermaid").out
    assert result.out.splitlines()[-4:] == [
        '  s3["end<br>value"]',
        '  s2 -->|"yes"| s3',
        '  s4["#95;rescue<br>value"]',
        '  s2 -.->|"error"| s4',
    ]


def test_steps_lists_and_describes_the_registry(falaj):
    assert [type["name"] for type in falaj("steps", "--json").json] == list(all_step_types())
    assert "csv.read" in falaj("steps").out
    assert "concurrency  integer; default 32" in falaj("steps", "for_each").out
    assert falaj("steps", "call", "--json").json["settings"]["required"] == ["function"]
    assert "Did you mean 'csv.read'?" in falaj("steps", "csv.raed").err


def test_the_reference_is_current(spawn):
    # In a process of its own, where no other test has registered a step type.
    generated, _ = spawn("steps", "--markdown").communicate()

    fix = "Run: falaj steps --markdown > docs/steps.md"
    assert generated == (ROOT / "docs/steps.md").read_text(encoding="utf-8"), fix


def test_gallery_is_listed_without_extras_and_says_which_are_lacking(falaj, monkeypatch):
    monkeypatch.setattr("falaj.contract.extras.is_installed", lambda extra: False)

    listed = falaj("gallery", "list", "--json").json

    lacking = {"kind": "extra", "name": "llm", "is_met": False}
    name = next(one["name"] for one in listed if lacking in one["needs"])
    assert "'llm' extra" in falaj("gallery", "install", name).err
