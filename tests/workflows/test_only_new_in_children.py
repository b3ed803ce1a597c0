"""What a child's reader delivers is neither lost nor handled twice, however its parent ends."""

import pytest

from falaj import RefusedError
from tests.support.steps import call, document, for_each
from tests.workflows.kit import child, ended, inner, repeat, signal


async def read(ctx, inputs):
    """The numbers that are new, from a service that also hands out a position."""
    start = int(await ctx.cursor("feed") or 0)
    new = await ctx.unseen("feed", map(str, range(start, inputs["upto"])))
    await ctx.move_cursor("feed", str(inputs["upto"]))
    return sorted(map(int, new))


def reader(upto=2, depth=1, **settings):
    step = call(read)
    for level in range(depth):
        settings["inputs"] = {"upto": upto}
        step = child(inner({"read": step}, name=f"level-{level}"), dict(settings))
    return step


@pytest.fixture
def parent(calls):
    def pipeline(new=None, waits=False):
        steps = {"new": new or reader(), "save": calls.step(needs="new")}
        return document({**steps, "go": signal(needs="new")} if waits else steps)

    return pipeline


@pytest.fixture
def failed(engine, parent, calls):
    calls.broken.add("save")
    run = engine.run(parent())
    calls.broken.clear()
    assert run.status == "failed"
    return run


def given(engine, run):
    return engine.output(run, "new")


@pytest.mark.parametrize("depth", [1, 2])
def test_items_are_new_until_a_parent_completes(open_engine, parent, calls, depth):
    engine, pipeline = open_engine(), parent(reader(depth=depth))
    calls.broken.add("save")
    runs = [engine.run(pipeline)]
    calls.broken.clear()
    runs += [engine.run(pipeline), engine.run(pipeline)]

    assert [given(engine, run) for run in runs] == [[0, 1], [0, 1], []]


def test_an_unfinished_parent_holds_its_items_and_no_cursor_passes_them(open_engine, parent):
    engine = open_engine()
    waiting = engine.run(parent(waits=True))
    assert given(engine, engine.run(parent(reader(3)))) == [2]

    engine.cancel(waiting)

    assert given(engine, engine.run(parent(reader(4)))) == [0, 1, 3]


def test_a_parent_goes_on_with_its_own_items_after_a_restart(open_engine, parent):
    engine = open_engine()
    waiting = engine.run(parent(waits=True))
    engine.close()
    engine = open_engine()

    assert ended(engine, engine.signal(waiting.id, "go")).status == "completed"
    assert given(engine, engine.run(parent())) == []


@pytest.mark.parametrize("how", ["retry", "rerun"])
def test_a_failed_parent_that_is_carried_on_has_handled_its_items(engine, parent, failed, how):
    assert getattr(engine, how)(failed).output == [0, 1]
    assert given(engine, engine.run(parent())) == []


@pytest.mark.parametrize("waits", [False, True])
def test_a_failed_parent_is_overtaken_by_a_run_that_has_its_items(engine, parent, failed, waits):
    engine.run(parent(waits=waits))

    with pytest.raises(RefusedError, match="taken items that 'new' gave"):
        engine.retry(failed)
    assert engine.rerun(failed).output == []


@pytest.mark.parametrize("from_step", [[], ["new"]])
def test_rerun_of_a_parent_at_a_breakpoint_takes_its_items(engine, parent, from_step):
    paused = engine.run(parent(), breaks=["save"])

    assert engine.rerun(paused, from_step=from_step).output == [0, 1]
    with pytest.raises(RefusedError, match="twice"):
        engine.resume(paused)


def test_items_stay_held_when_a_rerun_of_their_parent_is_cancelled(open_engine, parent):
    engine = open_engine()
    engine.cancel(engine.rerun(engine.run(parent(waits=True))))

    assert given(engine, engine.run(parent())) == []


def test_a_retried_parent_holds_what_a_later_one_took_and_gave_back(engine, parent, calls):
    pipeline = parent(waits=True)
    calls.broken.add("save")
    first, _ = engine.run(pipeline), engine.run(pipeline)
    calls.broken.clear()
    assert engine.retry(first).status == "waiting"

    assert given(engine, engine.run(parent())) == []


def test_a_child_that_is_rerun_by_hand_leaves_its_items_to_the_parent(engine, failed):
    assert engine.get("last").id == failed.id
    assert engine.rerun(failed.steps["new"].child).output == [0, 1]

    assert engine.retry(failed).output == [0, 1]


def test_rerun_that_calls_its_reader_once_more_has_each_item_once(engine, failed):
    steps = {"early": reader(), "new": {**reader(), "needs": "early"}}

    rerun = engine.rerun(failed, pipeline=document(steps))

    assert (engine.output(rerun, "early"), given(engine, rerun)) == ([0, 1], [])


def test_each_parent_pipeline_has_its_own_memory(engine):
    runs = [engine.run(document({"new": reader()}, name=name)) for name in ("one", "two", "one")]

    assert [run.output for run in runs] == [[0, 1], [0, 1], []]


def test_rerun_of_a_completed_parent_has_its_items_again(engine, parent):
    rerun = engine.rerun(engine.run(parent()), from_step=["save"], breaks=["save"])

    assert engine.resume(rerun).output == [0, 1]


def test_each_round_of_a_polling_parent_is_given_only_what_is_new(engine):
    poll = repeat("{{ output == [] }}", {"new": reader()}, {"max": 3})

    run = engine.run(document({"poll": poll}))

    assert [engine.output(run, f"poll[{at}].new") for at in (0, 1)] == [[0, 1], []]


def test_items_of_a_block_item_that_failed_are_left(engine, parent, calls):
    calls.broken.add("each[0].save")
    each = for_each([1], {"new": reader(), "save": calls.step(needs="new")})
    each["with"]["on_item_error"] = "collect"
    assert engine.run(document({"each": each})).status == "completed"

    assert given(engine, engine.run(parent())) == [0, 1]


def test_a_child_with_a_key_counts_on_its_own(engine, parent, calls):
    calls.broken.add("save")
    assert given(engine, engine.run(parent(reader(key="monday")))) == [0, 1]

    assert given(engine, engine.run(parent(reader(key="tuesday")))) == []
