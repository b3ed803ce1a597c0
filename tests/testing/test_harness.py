import json
import os

import polars as pl
import pytest
from msgspec.structs import replace

from falaj import NotFoundError, Pipeline, RefusedError
from falaj.contract import step_type as registry
from falaj.testing import Harness, UnreplacedStepError
from tests.support.steps import document, for_each, router, value

RETRY = {"attempts": 3, "delay": "1h"}


def test_outputs_are_given_and_settings_captured():
    steps = {
        "orders": {"uses": "csv.read", "with": {"path": "{{ vars.folder }}/{{ inputs.day }}.csv"}},
        "send": value("{{ data | length }} for {{ secrets.KEY }}", needs="orders", effect="once"),
    }
    with Harness(document(steps), variables={"folder": "in"}, secrets={"KEY": "k" * 9}) as harness:
        harness.replace("csv.read", pl.DataFrame({"n": [1, 2]})).replace("send", "sent")

        assert harness.run({"day": "mon"}).output == "sent"
        assert harness.settings("orders") == {"path": "in/mon.csv"}
        assert harness.calls("send") == [{"value": "2 for kkkkkkkkk"}]


def test_the_most_exact_replacement_wins():
    steps = {"each": for_each([1, 2, 3], {"fetch": value("{{ item }}")}), "other": value(0)}
    with Harness(document(steps)) as harness:
        harness.replace("each[1].fetch", "second").replace("value", "by type")
        harness.replace("fetch", lambda settings, index: settings["value"] * 10 + index)

        assert harness.run().output == {"each": [10, "second", 32], "other": "by type"}


def test_rounds_go_on_through_the_outcomes_and_each_item_starts_again():
    until_approved = {"until": "{{ output == 'approved' }}", "max": 3}
    loop = {"uses": "repeat", "with": until_approved, "steps": {"review": value(retry=RETRY)}}
    with Harness(document({"each": for_each([1, 2], {"loop": loop})})) as harness:
        harness.replace("review", TimeoutError, "rejected", "approved")

        for run in (harness.run(), harness.run()):
            assert run.output == ["approved", "approved"]
            reviews = [step for path, step in run.steps.items() if path.endswith("review")]
            assert [step.attempts for step in reviews] == [2, 1, 2, 1]


def test_retry_delays_pass_by_the_clock():
    with Harness(document({"send": value(retry=RETRY, effect="once")})) as harness:
        run = harness.replace("send", ConnectionError("reset"), TimeoutError, "sent").run()

        history = harness.engine.step(run, "send").history
        assert run.output == "sent"
        assert [a.error.type for a in history[:2]] == ["ConnectionError", "TimeoutError"]


def test_the_clock_is_advanced_by_hand():
    with Harness(document({"fetch": value(retry=RETRY)})) as harness:
        harness.replace("fetch", ConnectionError("reset"))

        assert harness.run(skip_delays=False).status == "waiting"
        assert harness.advance("30m").steps["fetch"].attempts == 1
        assert harness.advance("40m").steps["fetch"].attempts == 2
        assert harness.advance("1d").error.message == "reset"


def test_a_block_times_out_before_a_later_retry():
    steps = {"each": for_each([1], {"fetch": value(retry=RETRY)}, timeout="10m")}
    with Harness(document(steps)) as harness:
        run = harness.replace("fetch", ValueError, "late").run()

        assert (run.error.type, len(harness.calls("fetch"))) == ("Timeout", 1)


def test_unreplaced_connector_fails_the_test_even_when_handled(monkeypatch):
    connector = replace(registry.require_step_type("value"), name="mail", connector=True)
    monkeypatch.setitem(registry._registered, "mail", connector)
    steps = {"send": {"uses": "mail", "with": {"value": "real"}, "on_error": "continue"}}
    with Harness(document(steps)) as harness:
        with pytest.raises(UnreplacedStepError, match=r"'send' \(mail\) talks to an outside"):
            harness.run()
        assert harness.allow("mail").run().output == "real"


def test_unreplaced_effect_is_noticed_through_the_engine_too():
    once = document({"pay": value(effect="once")})
    with pytest.raises(UnreplacedStepError, match="effect: once"), Harness(once) as harness:
        assert harness.engine.run(once).status == "failed"


def test_wrong_names_are_refused():
    with Harness(document({"fetch": value(), "pick": router({"a": True})})) as harness:
        with pytest.raises(NotFoundError, match="Did you mean 'fetch'"):
            harness.replace("fecth", 1)
        with pytest.raises(RefusedError, match="only decides"):
            harness.replace("pick", 1)
        with pytest.raises(RefusedError, match="not been called"):
            harness.settings("fetch")


def test_the_developers_own_store_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("FALAJ_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    monkeypatch.setenv("FALAJ_STORAGE_URL", str(tmp_path / "blobs"))
    with Harness(document({"big": value("x" * 100_000)})) as harness:
        assert len(harness.run().output) == 100_000

    assert list(tmp_path.iterdir()) == []
    assert os.environ["FALAJ_STORAGE_URL"] == str(tmp_path / "blobs")


def test_child_file_is_found_from_the_folder_of_a_pipeline_that_has_no_file(tmp_path):
    (tmp_path / "child.json").write_text(json.dumps(document({"send": value(1, effect="once")})))
    by_file = {"call": {"uses": "pipeline", "with": {"pipeline": "child.json"}}}
    inline = {"call": {"uses": "pipeline", "with": {"pipeline": document(by_file)}}}

    with Harness(Pipeline.from_dict(document(inline), folder=tmp_path)) as harness:
        assert harness.replace("send", 2).run().output == 2
