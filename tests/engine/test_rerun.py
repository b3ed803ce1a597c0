"""What a rerun reuses, and what it runs again."""

import shutil

import pytest

from falaj import FalajError, InputError
from tests.support.project import Project, fail_until_allowed, give
from tests.support.steps import call, for_each, router, value

CHAIN = {
    "a": give("{{ inputs.n }}"),
    "b": call("tasks:parity", needs="a"),
    "c": give("{{ data + 10 }}", needs="b"),
    "apart": give("{{ inputs.m }}"),
}
READER = """
from tasks import note
def read(ctx):
    note(ctx)
    return sorted(file.read_text() for file in ctx.folder.glob("*.txt"))
"""


@pytest.fixture
def first(engine, project):
    run = engine.run(project.save(CHAIN), {"n": 1, "m": 1})
    project.calls()
    return run


def test_rerun_without_a_change_calls_nothing(engine, project, first):
    again = engine.rerun(first)

    assert (again.output, again.rerun_of, project.calls()) == (first.output, first.id, [])
    assert all(step.reused for step in again.steps.values())


def test_fork_runs_only_what_uses_the_other_input(engine, project, first):
    fork = engine.rerun(first, inputs={"n": 2})

    assert (fork.output, project.calls()) == ({"c": 10, "apart": 1}, ["a", "b", "c"])
    assert fork.steps["a"].ran_because == "its setting 'args' changed"
    assert engine.get(first).output == {"c": 11, "apart": 1}


def test_step_that_gives_the_same_output_lets_its_followers_be_reused(engine, project, first):
    assert engine.rerun(first, inputs={"n": 3}).output == first.output
    assert project.calls() == ["a", "b"]


def test_rewinding_runs_the_step_and_all_after_it(engine, project, first):
    engine.rerun(first, from_step=["b"])
    assert project.calls() == ["b", "c"]


def test_rewinding_to_an_unknown_step_makes_no_run(engine, first):
    with pytest.raises(FalajError, match="Did you mean 'apart'"):
        engine.rerun(first, from_step=["aprt"])
    assert len(engine.runs()) == 1


def test_chain_of_reruns_names_the_run_that_computed_each_output(engine, project, first):
    second = engine.rerun(first, inputs={"m": 2})
    stopped = engine.rerun(second, breaks=["b"])
    last = engine.rerun(stopped)

    assert (last.output, project.calls()) == ({"c": 11, "apart": 2}, ["apart"])
    assert (last.steps["c"].reused_from, last.steps["apart"].reused_from) == (first.id, second.id)


@pytest.mark.parametrize(
    ("before", "after"),
    [(1, 1.0), (1, True), (0.0, -0.0), ([1], (1,)), ({"a": 1, "b": 2}, {"b": 2, "a": 1})],
)
def test_equal_values_that_code_can_tell_apart_are_a_change(engine, project, before, after):
    project.write({"work.py": "def show(data): return repr(data)"})
    steps = {"a": give("{{ inputs.n }}"), "b": call("work:show", needs="a")}
    first = engine.run(project.save(steps), {"n": before})

    assert engine.rerun(first, inputs={"n": after}).output == repr(after)


def test_changed_default_applies_unless_the_input_was_given(engine, project):
    def save(default):
        declared = {name: {"type": "integer", "default": default} for name in "nm"}
        return project.save({"a": give("{{ [inputs.n, inputs.m] }}")}, inputs=declared)

    second = engine.rerun(engine.run(save(1), {"m": 1}))
    save(2)

    assert engine.rerun(second).output == [2, 1]
    with pytest.raises(InputError):
        engine.rerun(second, inputs={"n": "many"})


def test_rerun_of_a_failed_run_keeps_what_had_completed(engine, project):
    failed = engine.run(project.save({"a": give(1), "b": fail_until_allowed(2, needs="a")}))
    project.allow()

    assert (engine.rerun(failed).output, project.calls()) == (2, ["a", "b", "b"])


def test_items_are_reused_wherever_they_have_moved(engine, project):
    steps = {"each": for_each("{{ inputs.items }}", {"twice": give("{{ item * 2 }}")})}
    first = engine.run(project.save(steps), {"items": [1, 2, 3]})
    project.calls()

    assert engine.rerun(first, inputs={"items": [9, 3, 1]}).output == [18, 6, 2]
    assert project.calls() == ["each[0].twice"]


def test_moved_item_that_looked_at_its_index_runs_again(engine, project):
    project.write({"work.py": "def f(item, index): return [item, index]"})
    steps = {"each": for_each("{{ inputs.items }}", {"a": call("work:f")})}
    first = engine.run(project.save(steps), {"items": ["x", "y"]})

    assert engine.rerun(first, inputs={"items": ["y"]}).output == [["y", 0]]


def test_variable_reruns_only_the_steps_that_read_it(engine, project):
    project.write({"work.py": "def f(vars): return vars.get('late', 'unset')"})
    engine.set_variable("x", 1)
    engine.set_variable("y", 1)
    steps = {"x": give("{{ vars.x }}"), "y": give("{{ vars.y }}"), "late": call("work:f")}
    first = engine.run(project.save(steps))
    project.calls()
    engine.set_variable("x", 2)
    engine.set_variable("late", 3)

    assert engine.rerun(first).output == {"x": 2, "y": 1, "late": 3}
    assert project.calls() == ["x"]


def test_other_route_runs_and_coming_back_reuses_the_first(engine, project):
    steps = {
        "pick": router({"left": "{{ inputs.left }}"}, "right"),
        "left": give("l", needs="pick.left"),
        "right": give("r", needs="pick.right"),
    }
    right = engine.rerun(engine.run(project.save(steps), {"left": True}), inputs={"left": False})
    back = engine.rerun(right, inputs={"left": True})

    assert (right.output, back.output, project.calls()) == ("r", "l", ["left", "right"])


def test_schema_added_later_is_checked_against_the_old_output(engine, project):
    first = engine.run(project.save({"a": give(1)}))
    project.save({"a": give(1, schema={"type": "string"})})

    assert engine.rerun(first).status == "failed"


def test_missing_blob_is_said_first_and_computed_again(engine, project):
    steps = {"a": give("{{ 'x' * 90000 }}"), "b": give("{{ data | length }}", needs="a")}
    first = engine.run(project.save(steps))
    [blob] = project.blobs(first)
    blob.unlink()
    begun = engine.rerun(first, wait=False)

    assert "'a' is missing" in begun.notices[0]
    assert engine.wait(begun).output == 90000
    assert engine.output(begun, "a") == "x" * 90000


def test_blob_missing_further_back_in_the_chain_is_computed_again(engine, project):
    project.write({"in.csv": "n\n1\n"})
    first = engine.run(project.save({"a": {"uses": "csv.read", "with": {"path": "in.csv"}}}))
    second = engine.rerun(first)
    shutil.rmtree(project.blobs(first)[0].parent)
    third = engine.rerun(second)

    assert third.notices
    assert third.output.to_dicts() == [{"n": 1}]


def test_declared_files_are_compared_by_content(engine, project):
    project.write({"work.py": READER, "a.txt": "1"})
    first = engine.run(project.save({"a": call("work:read", reads=["*.txt"])}))
    project.write({"a.txt": "1"})
    assert engine.rerun(first).steps["a"].reused

    project.write({"a.txt": "2"})
    assert engine.rerun(first).output == ["2"]
    project.write({"a.txt": "1", "b.txt": "3"})
    assert engine.rerun(first).output == ["1", "3"]


def test_file_that_changes_while_its_step_runs_is_read_again(engine, project):
    code = """
        def read(ctx):
            text = (ctx.folder / "a.txt").read_text()
            (ctx.folder / "a.txt").write_text("later")
            return text
    """
    project.write({"work.py": code, "a.txt": "sooner"})
    first = engine.run(project.save({"a": call("work:read", reads=["a.txt"])}))

    assert (first.output, engine.rerun(first).output) == ("sooner", "later")


def test_glob_that_gains_a_file_is_read_again(engine, project):
    project.write({"in/a.csv": "n\n1\n"})
    first = engine.run(project.save({"a": {"uses": "csv.read", "with": {"path": "in/*.csv"}}}))
    assert engine.rerun(first).steps["a"].reused

    project.write({"in/b.csv": "n\n2\n"})
    assert engine.rerun(first).output["n"].to_list() == [1, 2]


def test_query_follows_an_ancestor_that_is_not_its_parent(engine, project):
    steps = {
        "rows": value([{"n": "{{ inputs.n }}"}]),
        "between": value(0, needs="rows"),
        "sum": {"uses": "table.query", "needs": "between", "with": {"sql": "select n from ROWS"}},
    }
    first = engine.run(project.save(steps), {"n": 1})

    assert engine.rerun(first, inputs={"n": 2}).output.item() == 2


def test_written_file_is_written_again_once_it_is_gone_or_changed(engine, project):
    write = {"uses": "file.write", "needs": "rows", "with": {"path": "out.csv"}}
    first = engine.run(project.save({"rows": value([{"n": 1}]), "write": write}))
    out = project.folder / "out.csv"
    written = out.read_bytes()
    assert engine.rerun(first).steps["write"].reused

    for damage in (out.unlink, lambda: out.write_text("other")):
        damage()
        engine.rerun(first)
        assert out.read_bytes() == written


def test_document_copied_beside_other_files_reads_those(engine, project):
    steps = {"a": {"uses": "csv.read", "with": {"path": "in.csv"}}}
    other = Project(project.folder / "other")
    project.write({"in.csv": "n\n1\n", "other/in.csv": "n\n2\n"})
    first = engine.run(project.save(steps))

    assert engine.rerun(first, pipeline=other.save(steps)).output.item() == 2


LOOKS = {
    "through_ctx": "(ctx): return ctx.steps['a']",
    "copying": "(ctx): return dict(ctx.steps)['a']",
    "getting": "(steps): return steps.get('a')",
    "listing": "(steps): return min(filter(None, steps.values()))",
    "in_state": "(state): return state['saved']",
    "in_inputs": "(inputs): return inputs['n']",
    "in_errors": "(errors): return int(errors['bad']['message'])",
}


@pytest.mark.parametrize("runs_in", ["worker", "process"])
def test_step_follows_whatever_its_code_looked_at(engine, project, runs_in):
    code = "".join(f"def {name}{rest}\n" for name, rest in LOOKS.items())
    project.write({"work.py": code + "def bad(n): raise ValueError(n)"})
    steps = {
        "a": value("{{ inputs.n }}", save="saved"),
        "bad": call("work:bad", {"n": "{{ inputs.n }}"}, on_error="continue"),
        "between": value(9, needs=["a", "bad"]),
        **{name: call(f"work:{name}", needs="between", runs_in=runs_in) for name in LOOKS},
    }
    first = engine.run(project.save(steps), {"n": 1})
    unchanged = engine.rerun(first)

    assert [name for name in LOOKS if not unchanged.steps[name].reused] == []
    assert engine.rerun(first, inputs={"n": 2}).output == dict.fromkeys(LOOKS, 2)


def test_returned_file_is_compared_by_content(engine, project):
    code = """
        from falaj import File
        def take(ctx):
            ctx.reads("a.txt")
            return File.at(ctx.folder / "a.txt")
        def text(data): return data.read_text()
    """
    project.write({"work.py": code, "a.txt": "1"})
    first = engine.run(project.save({"a": call("work:take"), "b": call("work:text", needs="a")}))
    project.write({"a.txt": "2"})

    assert engine.rerun(first).output == "2"
