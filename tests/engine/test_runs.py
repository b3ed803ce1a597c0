"""Starting, finding and reading runs."""

import json
from decimal import Decimal

import pytest

from falaj import Engine, InputError, NotFoundError, RefusedError
from tests.support.gate import Gate
from tests.support.steps import call, document, fail, for_each, python, router, value

ECHO = document({"a": value("{{ inputs }}")})


def test_another_engine_reads_the_same_run(open_engine):
    steps = {
        "prices": value([Decimal("1.10"), Decimal("2.20")], save="prices"),
        "pick": router({"some": "{{ data }}"}, "none", needs="prices"),
        "each": for_each("{{ data }}", {"a": value("{{ item * 2 }}")}, needs="pick.some"),
        "other": value(needs="pick.none"),
    }
    run = open_engine().run(document(steps, label="v1"))

    read = open_engine(work=False).get(run.id)

    assert read.output == [Decimal("2.20"), Decimal("4.40")]
    assert read.to_json() == run.to_json()
    shown = json.loads(json.dumps(read.to_json()))
    assert (shown["label"], shown["output"], shown["error"]) == ("v1", ["2.20", "4.40"], None)
    assert {"status": "completed", "attempts": 1, "reused": False}.items() <= shown["steps"][
        "pick"
    ].items()


def test_key_used_before_gives_the_first_run_of_that_pipeline(open_engine):
    engine = open_engine()
    first = engine.run(ECHO, {"n": 1}, key="order 7")

    again = open_engine().run(ECHO, {"n": 2}, key="order 7")
    other = engine.run({**ECHO, "name": "other"}, {"n": 3}, key="order 7")

    assert (again.id, again.output, other.output) == (first.id, {"n": 1}, {"n": 3})
    with pytest.raises(NotFoundError, match="more than one run"):
        engine.get("order 7")


def test_run_is_found_by_prefix_key_or_last(open_engine):
    engine = open_engine(work=False)
    runs = [engine.start(ECHO, key=f"key {n}") for n in range(17)]
    initials = [run.id[0] for run in runs]

    assert [engine.get(run.id[:10]).id for run in runs] == [run.id for run in runs]
    assert (engine.get("key 3").id, engine.get("last").id) == (runs[3].id, runs[-1].id)
    with pytest.raises(NotFoundError, match="more than one run"):
        engine.get(max(initials, key=initials.count))
    for unknown in ("nothing", "", "%", "\0"):
        with pytest.raises(NotFoundError, match="no run"):
            engine.get(unknown)


@pytest.mark.parametrize("elsewhere", [{"workspace": "other"}, {"environment": "production"}])
def test_runs_and_keys_stay_in_their_workspace_and_environment(open_engine, elsewhere):
    here, there = open_engine(), open_engine(**elsewhere)
    run = here.run(ECHO, key="k")

    assert there.runs() == []
    for look in (there.get, there.wait, there.logs, there.output, there.retry, there.resume):
        for reference in (run.id, "k", "last"):
            with pytest.raises(NotFoundError):
                look(reference)
    assert there.run(ECHO, key="k").id != run.id


def test_runs_are_listed_newest_first_by_status(open_engine):
    engine = open_engine()
    ids = [engine.run(each).id for each in (ECHO, document({"a": call(fail)}), ECHO)]

    assert [run.id for run in engine.runs(limit=2)] == [ids[2], ids[1]]
    assert [run.id for run in engine.runs(status="failed")] == [ids[1]]
    with pytest.raises(InputError, match="Did you mean 'failed'"):
        engine.runs(status="faild")


def test_logs_hold_lines_and_prints_of_python_steps_by_step_and_attempt(open_engine):
    def chatty(ctx):
        ctx.log.warning("logged \0 %d", ctx.attempt)
        return ctx.attempt == 2 or fail()

    child = python("def run(ctx):\n print('no newline', end='')", needs="a")
    engine = open_engine()
    run = engine.run(document({"a": call(chatty, retry=2), "b": child}))

    assert [(line.step, line.attempt, line.text) for line in engine.logs(run)] == [
        ("a", 1, "logged \0 1"),
        ("a", 2, "logged \0 2"),
        ("b", 1, "no newline"),
    ]
    assert [line.text for line in engine.logs(run, "b")] == ["no newline"]


def test_follow_tells_each_change_in_order_while_another_engine_works(open_engine):
    gate = Gate()
    run = open_engine().start(document({"a": call(gate.hold), "b": value(needs="a")}))

    seen = []
    for event in open_engine(work=False).follow(run):
        seen.append((event.step, event.summary.status))
        gate.open()

    assert seen == [("a", "running"), ("a", "completed"), ("b", "running"), ("b", "completed")]


def test_step_is_shown_with_its_output_and_schema(engine, run_steps):
    run = run_steps({"orders": value({"n": 1}), "b": call(fail, needs="orders")})

    detail = engine.step(run, "orders")

    assert (detail.output.get(), detail.schema["type"]) == ({"n": 1}, "object")
    with pytest.raises(NotFoundError, match="Did you mean 'orders'"):
        engine.step(run, "order")
    with pytest.raises(RefusedError, match="failed"):
        engine.output(run)


def test_looking_makes_no_files(tmp_path):
    with Engine(home=tmp_path / "home", work=False) as engine:
        assert engine.runs() == []
        with pytest.raises(NotFoundError, match="no runs yet"):
            engine.get("last")

    assert list(tmp_path.iterdir()) == []


def test_run_keeps_the_document_it_started_with(open_engine, tmp_path):
    path = tmp_path / "p.json"
    path.write_text(json.dumps(document({"a": value("old")})))
    run = open_engine(work=False).start(path)
    path.write_text(json.dumps(document({"a": value("new")})))

    assert open_engine().wait(run).output == "old"
