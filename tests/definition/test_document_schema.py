import pytest
from jsonschema import Draft7Validator

from falaj import DefinitionError, Pipeline, gallery
from falaj.definition.document_schema import document_schema
from tests.support.paths import ROOT
from tests.support.steps import document, for_each, router, value

EXAMPLES = sorted((ROOT / "examples").glob("*/*.yaml"))
EXAMPLES = [path for path in EXAMPLES if "\nsteps:" in path.read_text()]


@pytest.fixture(scope="module")
def validator():
    Draft7Validator.check_schema(document_schema())
    return Draft7Validator(document_schema())


def test_the_examples_and_the_gallery_meet_it(validator):
    assert EXAMPLES
    for example in (*EXAMPLES, *gallery.FOLDER.rglob("*.yaml")):
        validator.validate(Pipeline.load(example).to_dict())


def test_shorthands_and_templates_meet_it(validator):
    steps = {
        "a": value(1, retry=3, timeout="5m", reads="notes.txt", if_="{{ inputs.go }}"),
        "b": value(1, needs=["a"], retry={"delay": 0.5, "max_delay": "none", "jitter": True}),
        "files": {"uses": "csv.read", "with": {"path": ["a.csv", "b.csv"]}},
        "c": router({"yes": "{{ data > 0 }}"}, needs="b"),
        "d": for_each("{{ inputs.all }}", {"e": value()}, {"concurrency": "{{ inputs.n }}"}),
    }
    written = document(steps, label=2, retention="7d", defaults={"retry": 2})

    assert list(validator.iter_errors(Pipeline.from_dict(written).to_dict())) == []


@pytest.mark.parametrize(
    "written",
    [
        {"steps": {"a": value()}},
        document({}),
        document({"a": value()}, outptu=1),
        document({"a": {"uses": "csv.raed"}}),
        document({"a": {"uses": "csv.read"}}),
        document({"a": {"uses": "csv.read", "with": {"path": "a.csv", "paht": 1}}}),
        document({"a": value(timeout="soon")}),
        document({"a": value(retry="twice")}),
        document({"a": value(if_="inputs.go")}),
        document({"a": value(steps={"b": value()})}),
        document({"a": for_each([], {"b": value()}, {"concurrency": "many"})}),
        document({"a": for_each([], {"b": value(neds="c")})}),
        document({"a": {"uses": "for_each", "with": {"items": []}}}),
    ],
)
def test_what_the_check_refuses_does_not_meet_it(validator, written):
    with pytest.raises(DefinitionError):
        Pipeline.from_dict(written)

    assert not validator.is_valid(written)
