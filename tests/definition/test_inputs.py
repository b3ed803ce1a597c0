import pytest

from falaj import InputError, Pipeline
from falaj.definition.inputs import from_text
from tests.support.steps import document, value

DECLARED = {"city": {"type": "string"}, "minimum": {"type": "number", "minimum": 0, "default": 5}}
ECHO = {"a": value("{{ inputs }}")}


def test_defaults_fill_what_was_not_given(run_steps):
    run = run_steps(ECHO, {"city": "Sur"}, inputs=DECLARED)

    assert run.output == run.inputs == {"city": "Sur", "minimum": 5}


def test_pipeline_that_declares_no_inputs_accepts_any(run_steps):
    assert run_steps(ECHO, {"anything": (1, 2)}).output == {"anything": (1, 2)}


@pytest.mark.parametrize(
    ("given", "lines"),
    [
        ({}, ["'city' is required"]),
        ({"ctiy": "Sur"}, ["Did you mean 'city'?"]),
        ({"city": "Sur", "minimum": True}, ["'minimum' is wrong"]),
        ({"city": 5, "minimum": -1, "x": 1}, ["no input 'x'", "'city'", "'minimum'"]),
        ({"city": object()}, ["object"]),
        (["Sur"], ["mapping"]),
    ],
)
def test_wrong_inputs_are_all_told_and_make_no_run(engine, run_steps, given, lines):
    with pytest.raises(InputError) as raised:
        run_steps(ECHO, given, inputs=DECLARED)

    for expected, told in zip(lines, str(raised.value).splitlines(), strict=True):
        assert expected in told
    assert engine.runs() == []


@pytest.mark.parametrize(
    ("schema", "text", "expected"),
    [
        ({"type": "string"}, "007", "007"),
        ({"type": "string"}, "true", "true"),
        ({"type": "string"}, "", ""),
        ({"type": "integer"}, "007", 7),
        ({"type": "integer"}, "1e3", 1000),
        ({"type": "integer"}, "many", "many"),
        ({"type": "number"}, ".5", 0.5),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "boolean"}, "False", False),
        ({"type": "boolean"}, "1", True),
        ({"type": "array"}, "[1, 2]", [1, 2]),
        ({"type": "object"}, '{"a": null}', {"a": None}),
        ({"type": ["integer", "null"]}, "null", None),
        ({"enum": [1, 2]}, "2", 2),
        ({"enum": ["1", "2"]}, "2", "2"),
        ({"default": "a"}, "5", "5"),
        ({}, "5", 5),
        ({}, "007", "007"),
        ({}, "1.10", "1.10"),
        ({}, "no", "no"),
    ],
)
def test_typed_text_follows_the_declared_type(schema, text, expected):
    graph = Pipeline.from_dict(document(ECHO, inputs={"x": schema})).check().graph

    read = from_text(graph, "x", text)

    assert (read, type(read)) == (expected, type(expected))
