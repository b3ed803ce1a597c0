import pytest

from falaj import DefinitionError, Pipeline
from tests.support.steps import call, document, for_each, python, router, value

SIDES = {"pick": router({"left": "{{ inputs.go }}"}, "right")}

WRONG_STEPS = {
    "unknown key": ({"a": value(neds="b")}, ["'neds'", "Did you mean 'needs'?"]),
    "unknown nested key": ({"a": value(retry={"attemps": 2})}, ["Did you mean 'attempts'?"]),
    "unknown type": ({"a": {"uses": "vaule"}}, ["'vaule'", "Did you mean 'value'?"]),
    "no type": ({"a": {"with": {"value": 1}}}, ["'uses'"]),
    "step that is text": ({"a": "value"}, ["Step 'a'", "mapping"]),
    "empty step": ({"a": None}, ["Step 'a'", "mapping"]),
    "unknown step": ({"clean": value(), "b": value(needs="claen")}, ["Did you mean 'clean'?"]),
    "needs with commas": ({"a": value(), "b": value(), "c": value(needs="a, b")}, ["[a, b]"]),
    "repeated need": ({"a": value(), "b": value(needs=["a", "a"])}, ["more than once"]),
    "unknown route": ({**SIDES, "b": value(needs="pick.lfet")}, ["Did you mean 'left'?"]),
    "route of a task": ({"a": value(), "b": value(needs="a.yes")}, ["no route 'yes'"]),
    "route named error": ({"a": router({"error": True})}, ["'error'", "Rename"]),
    "needs itself": ({"a": value(needs="a")}, ["a -> a"]),
    "cycle": (
        {"a": value(needs="c"), "b": value(needs="a"), "c": value(needs="b")},
        ["a -> b -> c -> a"],
    ),
    "not an ancestor": ({"a": value(), "b": value("{{ steps.a }}")}, ["ancestors", "'needs'"]),
    "error of a stranger": ({"a": value(), "b": value("{{ errors.a }}")}, ["ancestors"]),
    "subscript of a stranger": ({"a": value(), "b": value("{{ steps['a'] }}")}, ["ancestors"]),
    "stranger in a condition": ({"a": value(), "b": value(if_="{{ steps.a }}")}, ["ancestors"]),
    "misspelt reference": (
        {"orders": value(), "b": value("{{ steps.order }}", needs="orders")},
        ["Did you mean 'orders'?"],
    ),
    "bare step name": ({"a": value(), "b": value("{{ a }}", needs="a")}, ["'steps.a'"]),
    "hyphen read as minus": (
        {"my-a": value(), "b": value("{{ steps.my-a }}", needs="my-a")},
        ["steps['my-a']"],
    ),
    "misspelt name": ({"a": value("{{ input.x }}")}, ["Did you mean 'inputs'?"]),
    "item outside a block": ({"a": value("{{ item }}")}, ["for_each"]),
    "item in the block's items": ({"a": for_each("{{ item }}", {"b": value()})}, ["'item'"]),
    "unclosed template": ({"a": value("{{ data ")}, ["template"]),
    "unknown filter": ({"a": value("{{ data | lenght }}")}, ["Did you mean 'length'?"]),
    "condition without braces": ({"a": value(if_="data > 1")}, ['"{{ data > 1 }}"']),
    "condition half outside": ({"a": value(if_="{{ data }} > 1")}, ["one expression"]),
    "route without braces": ({"a": router({"big": "data > 1"})}, ['"{{ data > 1 }}"']),
    "never runs": (
        {**SIDES, "b": value(needs=["pick.left", "pick.right"], join="all")},
        ["Step 'b' can never run"],
    ),
    "missing setting": ({"a": {"uses": "call"}}, ["'function'"]),
    "unknown setting": ({"a": {"uses": "text", "with": {"txet": "x"}}}, ["Did you mean 'text'?"]),
    "setting beside with": ({"a": {"uses": "text", "text": "x"}}, ["'text'", "'with'"]),
    "key under with": (
        {"a": value(), "b": {"uses": "value", "with": {"value": 1, "needs": "a"}}},
        ["'needs'", "'with'"],
    ),
    "wrong literal": (
        {"a": for_each([1], {"b": value()}, {"concurrency": "many"})},
        ["'concurrency'", "whole number"],
    ),
    "wrong literal beside a template": (
        {"a": for_each("{{ data }}", {"b": value()}, {"concurrency": 0})},
        ["'concurrency'"],
    ),
    "items that are text": ({"a": for_each("abc", {"b": value()})}, ["list or a table"]),
    "function as a path": ({"a": call("helpers.py:clean")}, ["module:name"]),
    "code that does not parse": ({"a": python("def run(:\n pass")}, ["syntax error", "line 1"]),
    "code without run": ({"a": python("x = 1")}, ["run(...)"]),
    "bad duration": ({"a": value(timeout="soon")}, ["'timeout'", "30s"]),
    "zero timeout": ({"a": value(timeout=0)}, ["'timeout'"]),
    "zero attempts": ({"a": value(retry=0)}, ["retry"]),
    "attempts as text": ({"a": value(retry="2")}, ["'retry'", "number"]),
    "bad choice": ({"a": value(on_error="ignore")}, ["'fail'", "'continue'"]),
    "bad schema": ({"a": value(schema={"type": "strng"})}, ["strng", "string"]),
    "dot in an id": ({"a.b": value()}, ["id"]),
    "block without steps": ({"a": {"uses": "for_each", "with": {"items": []}}}, ["'steps'"]),
    "steps on a task": ({"a": value(steps={"b": value()})}, ["'steps'", "does not take"]),
    "need across a block": (
        {"a": value(), "each": for_each([1], {"b": value(needs="a")})},
        ["Step 'each.b'", "own block"],
    ),
    "parallel writers": ({"a": value(save="k"), "b": value(save="k")}, ["'a' and 'b'", "reducers"]),
}

WRONG_PIPELINES = {
    "no name": ({"steps": {"a": value()}}, ["'name'"]),
    "no steps": (document({}), ["no steps"]),
    "steps as a list": (document([value()]), ["'steps'", "mapping"]),
    "unknown key": (document({"a": value()}, ouput=1), ["Did you mean 'output'?"]),
    "unknown input": (
        document({"a": value("{{ inputs.minimun }}")}, inputs={"minimum": {}}),
        ["Did you mean 'minimum'?"],
    ),
    "input given as a type": (document({"a": value()}, inputs={"n": "integer"}), ["type: "]),
    "default against its schema": (
        document({"a": value()}, inputs={"n": {"type": "integer", "default": "x"}}),
        ["'n'", "default"],
    ),
    "unknown step in the output": (document({"a": value()}, output="{{ steps.b }}"), ["steps.b"]),
    "unknown reducer": (document({"a": value()}, reducers={"k": "add"}), ["'append'", "'sum'"]),
    "unknown default": (document({"a": value()}, defaults={"timout": 1}), ["'timeout'"]),
    "unknown trigger key": (document({"a": value()}, triggers={"t": {"corn": "x"}}), ["'cron'"]),
}

CASES = {
    **{name: (document(steps), words) for name, (steps, words) in WRONG_STEPS.items()},
    **{f"pipeline: {name}": case for name, case in WRONG_PIPELINES.items()},
}


@pytest.mark.parametrize(("written", "words"), CASES.values(), ids=CASES)
def test_one_mistake_gives_one_problem_that_says_what_to_change(written, words):
    with pytest.raises(DefinitionError) as raised:
        Pipeline.from_dict(written)

    [problem] = raised.value.problems
    assert [word for word in words if word not in problem.message] == [], problem.message


def test_all_problems_come_at_once_in_line_order_with_their_file(problems, tmp_path):
    found = problems("""\
        name: many
        steps:
          first:
            uses: vaule
          second:
            uses: value
            needs:
              - first
              - frist
            with:
              value:
                deep: "{{ steps.loop }}"
            timeout: soon
            timeout: 5s
          loop: {uses: value, needs: loop, with: {value: 1}}
        ouput: 1
        """)

    assert [problem.line for problem in found] == [4, 9, 12, 13, 14, 15, 16]
    assert str(found[0]).startswith(f"{tmp_path / 'pipeline.yaml'}:4: Step 'first'")


def test_problem_in_a_nested_step_has_its_own_line(problems):
    [problem] = problems("""\
        name: nested
        steps:
          each:
            uses: for_each
            with: {items: [1]}
            steps:
              inner:
                uses: vaule
        """)

    assert (problem.line, "each.inner" in problem.message) == (8, True)


def test_separate_cycles_are_each_shown_without_the_steps_behind_them():
    needs = {"a": "b", "b": "a", "behind": "a", "x": "y", "y": "x"}
    with pytest.raises(DefinitionError) as raised:
        Pipeline.from_dict(document({id: value(needs=need) for id, need in needs.items()}))

    first, second = (problem.message for problem in raised.value.problems)
    assert "a -> b -> a" in first
    assert "x -> y -> x" in second


SOUND = {
    "a need written before its step": {"b": value(needs="a"), "a": value()},
    "a distant ancestor": {
        "a": value(),
        "b": value(needs="a"),
        "c": value("{{ steps.a }}", needs="b"),
    },
    "a block's ancestor": {
        "a": value(),
        "e": for_each([], {"b": value("{{ steps.a }}")}, needs="a"),
    },
    "a templated number": {"e": for_each([], {"b": value()}, {"concurrency": "{{ inputs.n }}"})},
    "braces in code": {"a": python("def run(): return f'{{ nothing }}'")},
    "loop variables": {"a": value("{% for row in data %}{{ row }}{{ loop.index }}{% endfor %}")},
    "writers on two routes": {
        **SIDES,
        "l": value(needs="pick.left", save="k"),
        "r": value(needs="pick.right", save="k"),
    },
    "ids in Arabic": {"طلبات": value(), "b": value("{{ steps.طلبات }}", needs="طلبات")},
}


@pytest.mark.parametrize("steps", SOUND.values(), ids=SOUND)
def test_sound_document_is_accepted_as_written(steps):
    assert Pipeline.from_dict(document(steps)).to_dict() == document(steps)


def test_template_in_sql_is_refused_rather_than_left_as_text():
    query = {"uses": "table.query", "with": {"sql": "select '{{ inputs.city }}'"}}

    with pytest.raises(DefinitionError, match=r"never rendered.*'params'"):
        Pipeline.from_dict({"name": "test", "steps": {"a": query}})
