import io
import json

import pytest


@pytest.fixture
def stdin(monkeypatch):
    return lambda data: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize(
    ("typed", "value"),
    [(b"hunter2\n", "hunter2"), (b"hunter2\r\n", "hunter2"), (b" a\n\n", " a\n")],
)
def test_a_secret_comes_from_stdin_less_one_newline(falaj, document, stdin, typed, value):
    stdin(typed)
    falaj("secret", "set", "TOKEN")

    ran = falaj("run", document({"a": {"value": "{{ secrets.TOKEN | length }}"}}), "--json")

    assert ran.json["output"] == len(value)


def test_a_secret_is_listed_by_name_masked_and_deleted(falaj, document, stdin):
    stdin(b"hunter2-canary")
    said = [falaj("secret", "set", "TOKEN")]
    said.append(falaj("run", document({"a": {"value": "Bearer {{ secrets.TOKEN }}"}})))
    said += [falaj("show", "last", "a"), falaj("secret", "list")]

    assert "Bearer" in said[2].out and not any("canary" in r.out + r.err for r in said)
    assert said[3].out == "TOKEN\n"
    assert falaj("secret", "list", "--env", "production", "--json").json == []
    assert [falaj("secret", "delete", "TOKEN").status for _ in range(2)] == [0, 2]


@pytest.mark.parametrize(
    ("words", "data"),
    [(["A", "canary"], b"x"), (["A=canary"], b"x"), (["A"], b"\n"), (["A"], b"\xff")],
)
def test_a_bad_secret_is_refused_without_being_printed(falaj, stdin, words, data):
    stdin(data)

    refused = falaj("secret", "set", *words)

    assert refused.status == 2 and "canary" not in refused.err
    assert falaj("secret", "list", "--json").json == []


def test_a_variable_is_json_where_that_loses_nothing(falaj):
    values = {"5": 5, "007": "007", "1.10": "1.10", "true": True, "[1]": [1], "a=b": "a=b", "": ""}
    for index, text in enumerate(values):
        falaj("var", "set", f"spaced{index}", text)
        falaj("var", "set", f"joined{index}={text}")

    kept = falaj("var", "list", "--json").json

    for form in ("spaced", "joined"):
        found = [kept[f"{form}{index}"] for index in range(len(values))]
        assert json.dumps(found) == json.dumps(list(values.values()))
    assert falaj("var", "set", "alone").status == 2
    assert [falaj("var", "delete", "spaced0").status for _ in range(2)] == [0, 2]


def test_prune_removes_only_runs_that_ended_long_enough_ago(falaj, document):
    paused = falaj("run", document({"a": "people"}), "--break", "a", "--json").json["id"]
    falaj("run", "pipeline.json")

    assert falaj("prune", "--json").json["runs"] == 0
    assert falaj("prune", "--older-than", "soon").status == 2
    assert falaj("prune", "--older-than", "0s").out.startswith("Pruned 1 run,")
    assert falaj("resume", paused).status == 0


def test_age_with_no_unit_prunes_nothing(falaj, document):
    falaj("run", document({"n": {"value": 1}}))

    assert "needs a unit, as in 0.001d" in falaj("prune", "--older-than", "0.001").err
    assert falaj("prune", "--older-than", "0", "--json").json["runs"] == 1
