import polars as pl
import pytest

from tests.support.steps import call, python, value


def test_args_come_before_the_offered_names_and_those_before_defaults(run_steps):
    def look(data, /, inputs, *, state=None, limit=5):
        return [data, inputs, state, limit]

    steps = {"a": value(1), "b": call(look, {"inputs": "{{ data + 1 }}"}, needs="a")}

    assert run_steps(steps, {"n": 0}).output == [1, 2, {"n": 0}, 5]


def test_python_step_sees_the_same_names_from_its_process(run_steps):
    code = """
        async def run(data, steps, state, inputs, ctx, by):
            return [data * by, dict(steps), "c" in steps, state, inputs, ctx.run_id]
        """

    run = run_steps({"a": value(2, save="k"), "b": python(code, {"by": 3}, needs="a")}, {"n": 0})

    assert run.output == [6, {"a": 2}, False, {"n": 0, "k": 2}, {"n": 0}, run.id]


def test_table_arrives_as_a_frame_or_lazily_where_annotated(run_steps):
    def look(eager, lazy: pl.LazyFrame):
        return [type(eager).__name__, type(lazy).__name__]

    step = call(look, {"eager": "{{ data.t }}", "lazy": "{{ data.t }}"})

    assert run_steps({"a": step}, {"t": pl.DataFrame({"n": [1]})}).output == [
        "DataFrame",
        "LazyFrame",
    ]


@pytest.mark.parametrize(
    ("function", "args", "words"),
    [
        (lambda dta: dta, {}, "Did you mean 'data'?"),
        (lambda limit=1: limit, {"limt": 2}, "Did you mean 'limit'?"),
    ],
)
def test_parameter_that_does_not_match_fails_at_once(run_steps, function, args, words):
    run = run_steps({"a": call(function, args, retry=3)})

    assert words in run.error.message
    assert run.steps["a"].attempts == 1
