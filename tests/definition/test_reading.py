import json
import subprocess
import sys

import pytest

from falaj import DefinitionError, Pipeline
from tests.support.steps import call, document, python, value

TEXT = "name: فلج\nsteps:\n  a:\n    uses: text\n    with:\n      text: |\n        é\n        two\n"
MEANING = {"name": "فلج", "steps": {"a": {"uses": "text", "with": {"text": "é\ntwo\n"}}}}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16"]


def holding(scalar):
    return f"name: x\nsteps:\n  a:\n    uses: value\n    with:\n      value: {scalar}\n"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((text, text) for text in ("no", "yes", "on", "off", "12:30", "2024-01-02", "1_000")),
        ("true", True),
        ("False", False),
        ("~", None),
        ("", None),
        ("010", 10),
        ("0o10", 8),
        ("0x1f", 31),
        ("1e3", 1000.0),
        ("-.inf", float("-inf")),
        ("'5'", "5"),
        ("!!str 5", "5"),
        ("123456789012345678901234567890", 123456789012345678901234567890),
        ("{on: 1, 2: b}", {"on": 1, "2": "b"}),
        ("{'<<': 1}", {"<<": 1}),
    ],
)
def test_scalars_mean_what_yaml_1_2_says(load, written, meant):
    read = load(holding(written)).to_dict()["steps"]["a"]["with"]["value"]

    assert (read, type(read)) == (meant, type(meant))


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(load):
    pipeline = load("""\
        name: x
        steps:
          a: &a {uses: value, with: {value: 1}, retry: 2}
          b: &b {uses: value, with: {value: 2}, retry: 3, timeout: 5s}
          c: {with: {value: 3}, <<: [*a, *b]}
          d: *a
        """)

    steps = pipeline.to_dict()["steps"]
    assert steps["c"] == value(3, retry=2, timeout="5s")
    assert steps["d"] == steps["a"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_reads_the_same_however_it_was_saved(load, encoding, newline):
    assert load(TEXT.replace("\n", newline).encode(encoding)).to_dict() == MEANING


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("indent", [None, "\t"])
def test_json_reads_the_same_however_it_was_saved(load, encoding, indent):
    text = json.dumps(MEANING, indent=indent, ensure_ascii=False)

    assert load(text.encode(encoding), "p.json").to_dict() == MEANING


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_json_problems_have_lines_and_include_repeated_keys(problems, encoding):
    text = '{\n\t"name": "\\ud83d\\ude00",\n\t"name": "y",\n\t"steps": {"a": {"uses": "vaule"}}\n}'

    repeated, unknown = problems(text.encode(encoding), "p.json")

    assert (repeated.line, unknown.line) == (3, 4)
    assert "repeated" in repeated.message


UNREADABLE = {
    "tab": ("name: x\nsteps:\n\ta: 1\n", 3, "spaces, not tabs"),
    "unquoted template": (holding("{{ inputs.x }}"), 6, "in quotes"),
    "unquoted template with text": (holding("{{ inputs.x }} rows"), 6, "in quotes"),
    "unquoted template in a list": (holding("[{{ inputs.x }}]"), 6, "in quotes"),
    "colon in text": (holding("note: this"), 6, "quotes"),
    "Windows path": (holding(r'"C:\Users\data"'), 6, "single quotes"),
    "alias without an anchor": (holding("*nothing"), 6, "*nothing"),
    "alias of itself": (holding("&me [*me]"), 6, "*me"),
    "Python tag": (holding("!!python/name:os.getcwd ''"), 6, "not supported"),
    "second document": (holding(1) + "---\nname: y\n", 7, "one pipeline"),
    "repeated step": (holding(1) + "  a: {uses: value}\n", 7, "line 3"),
    "Latin-1": (holding("café au lait").encode("latin-1"), 6, "UTF-8"),
}


@pytest.mark.parametrize(("content", "line", "advice"), UNREADABLE.values(), ids=UNREADABLE)
def test_unreadable_yaml_gives_its_line_and_the_fix(problems, content, line, advice):
    [problem] = problems(content)

    assert advice in problem.message
    assert problem.line == line


def test_broken_json_gives_its_line(problems):
    [problem] = problems('{\n"name": "x"\n"steps": {}}', "p.json")

    assert (problem.line, "not valid JSON" in problem.message) == (3, True)


@pytest.mark.parametrize(
    ("content", "name"), [("", "p.yaml"), ("# soon\n", "p.yaml"), ("\n", "p.json")]
)
def test_empty_file_is_called_empty(problems, content, name):
    [problem] = problems(content, name)

    assert "empty" in problem.message.removeprefix(str(problem.file))


@pytest.mark.parametrize("content", ["- a\n- b\n", "id,amount\n1,2\n", "5"])
def test_file_that_is_no_mapping_gives_one_problem(problems, content):
    [problem] = problems(content)

    assert "mapping" in problem.message


def test_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "orders.yaml").write_text(TEXT)

    with pytest.raises(DefinitionError, match=r"order\.yaml: .*Did you mean 'orders\.yaml'"):
        Pipeline.load(tmp_path / "order.yaml")
    with pytest.raises(DefinitionError, match="is a folder"):
        Pipeline.load(tmp_path)


def test_loading_runs_none_of_the_documents_code_and_imports_no_polars(tmp_path):
    (tmp_path / "helpers.py").write_text("print('imported')\ndef f(): pass")
    steps = {
        "a": call("helpers:f"),
        "b": python("print('executed')\ndef run(): pass"),
        "c": {"uses": "csv.read", "with": {"path": "{{ inputs.name | upper }}.csv"}},
        "d": {"uses": "table.query", "needs": "c", "with": {"sql": "select * from c"}},
    }
    (tmp_path / "p.json").write_text(json.dumps(document(steps)))
    program = (
        "import sys, falaj; falaj.Pipeline.load('p.json');"
        "print({'polars', 'duckdb', 'sqlalchemy'} & sys.modules.keys())"
    )

    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)

    assert printed == "set()\n"


def test_step_text_survives_being_written_as_json_and_read_as_yaml(load):
    written = document({"a": value({"n": 1e21, "text": "no", "list": [None, "1"]})})

    assert load(json.dumps(written)).to_dict() == written
