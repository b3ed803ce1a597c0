import pytest

from falaj import DefinitionError, Pipeline
from falaj.definition.compiler import MAX_STEPS
from falaj.definition.reading import MAX_FILE_BYTES
from tests.support.steps import document, for_each, value


def test_file_past_the_size_limit_is_refused(problems):
    [problem] = problems(b"name: x\n#" + b"x" * MAX_FILE_BYTES)

    assert "larger than" in problem.message


@pytest.mark.parametrize("name", ["p.yaml", "p.json"])
@pytest.mark.parametrize("depth", [200, 100_000])
def test_deep_nesting_is_refused(problems, name, depth):
    [problem] = problems('{"name": "x", "output": ' + "[" * depth + "]" * depth + "}", name)

    assert "nest" in problem.message


def test_aliases_that_multiply_are_refused_without_being_expanded(problems):
    levels = [f"  - &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30)]

    [problem] = problems("\n".join(["name: x", "output:", "  - &l0 [x]", *levels]))

    assert "aliases" in problem.message


def test_document_that_contains_itself_is_refused():
    endless = []
    endless.append(endless)

    with pytest.raises(DefinitionError, match="nested"):
        Pipeline.from_dict(document({"a": value(endless)}))


def test_blocks_nested_too_deep_are_refused():
    step = value()
    for _ in range(30):
        step = for_each([1], {"inner": step})

    with pytest.raises(DefinitionError, match="Blocks are nested"):
        Pipeline.from_dict(document({"outer": step}))


def test_too_many_steps_are_refused_with_the_limit():
    with pytest.raises(DefinitionError, match=f"limit is {MAX_STEPS:,}"):
        Pipeline.from_dict(document(dict.fromkeys(map(str, range(MAX_STEPS + 1)), value())))


def test_chain_of_twenty_thousand_steps_is_checked_to_its_end():
    steps = {"s0": value(), **{f"s{n}": value(needs=f"s{n - 1}") for n in range(1, 20_000)}}
    steps["last"] = value("{{ steps.s0 }} {{ steps.aside }}", needs="s19999")

    with pytest.raises(DefinitionError) as raised:
        Pipeline.from_dict(document({**steps, "aside": value()}))

    [problem] = raised.value.problems
    assert "steps.aside, which is not one of its ancestors" in problem.message


def test_checking_stops_after_a_readable_number_of_problems():
    with pytest.raises(DefinitionError, match="Checking stopped") as raised:
        Pipeline.from_dict(document({f"s{n}": {"uses": "vaule"} for n in range(2000)}))

    assert len(raised.value.problems) < 200
