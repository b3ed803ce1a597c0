from functools import partial

import pytest

from falaj import FalajError, NotFoundError, Pipeline
from tests.support.steps import call, document, value
from tests.workflows.kit import child, inner, race, signal


def test_run_finishes_on_its_own_version_and_code(open_engine, tmp_path):
    def publish(engine, word):
        (tmp_path / "words.py").write_text(f"def say():\n    return {word!r}\n")
        steps = {"wait": signal(), "a": call("words:say", needs="wait")}
        pipeline = document(steps, label=word, output=["{{ steps.a }}", word])
        return engine.publish(Pipeline.from_dict(pipeline, tmp_path))

    with open_engine() as first:
        one, old = publish(first, "old"), first.run("test")
        two, new = publish(first, "newer"), first.run("test")
    (tmp_path / "words.py").unlink()
    engine = open_engine()
    assert engine.signal(new, "go").output == ["newer", "newer"]
    assert engine.signal(old, "go").output == ["old", "old"]
    assert (old.label, old.hash, two.version, engine.published()) == ("old", one.hash, 2, [two])


def test_publishing_the_same_again_makes_no_new_version(engine):
    assert [engine.publish(document({"a": value(n)})).version for n in (1, 1, 2)] == [1, 1, 2]


def test_racing_publishers_get_a_version_each(open_engine):
    engines = [open_engine(), open_engine()]
    made = race([partial(engines[n % 2].publish, document({"a": value(n)})) for n in range(6)])
    assert sorted(one.version for one in made) == [1, 2, 3, 4, 5, 6]
    assert engines[0].run("test").output == [one.version for one in made].index(6)


def test_name_is_published_in_one_environment(open_engine):
    open_engine().publish(document({"a": value(1)}))
    with pytest.raises(NotFoundError, match="'test'"):
        open_engine(environment="production").start("test")


def test_closure_cannot_be_published(engine):
    with pytest.raises(FalajError, match="publish"):
        engine.publish(document({"a": call(lambda: 1)}))


def test_child_named_later_is_the_version_current_then(engine):
    engine.publish(inner({"a": value("old")}))
    run = engine.run(document({"wait": signal(), "c": child("inner", needs="wait")}))
    engine.publish(inner({"a": value("new")}))
    assert engine.signal(run, "go").output == "new"


def test_published_version_outlasts_pruning(engine, clock, tmp_path):
    (tmp_path / "words.py").write_text("def say():\n    return 1\n")
    engine.publish(Pipeline.from_dict(document({"a": call("words:say")}), tmp_path))
    engine.run("test")
    clock.advance(3600)
    assert engine.prune("1m").runs == 1
    (tmp_path / "words.py").unlink()
    assert engine.run("test").output == 1
