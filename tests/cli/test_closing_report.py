"""What the report at a run's end warns of, and that the commands which it offers work."""

import json
import re
import shlex
from pathlib import Path

from tests.support.http_server import Host

WARNERS = """
def about_item(ctx, item):
    ctx.log.warning("Row [b]%s\\x1b is odd.", item)
    ctx.log.warning("The sheet is guessed.")
    ctx.log.info("Only a warning in name.")

def often(ctx):
    for number in range(50):
        ctx.log.warning(f"Line {number}")
"""


def warner(name):
    Path("warners.py").write_text(WARNERS)
    return {"uses": "call", "with": {"function": f"warners:{name}"}}


def offered(result, purpose):
    return shlex.split(re.search(rf"{purpose}:\s+falaj (.*)", result.err)[1])


def test_warnings_close_a_run_and_its_show_and_stay_out_of_the_json(falaj, document):
    each = {"uses": "for_each", "with": {"items": [7, 8], "concurrency": 1}}
    steps = {"noisy": warner("often"), "each": {**each, "steps": {"one": warner("about_item")}}}

    ran = falaj("run", document(steps), "--json")

    for report in (ran.err, falaj("show", "last").out):
        assert r"Warning from each[1].one: Row [b]8\x1b is odd." in report
        assert "Warning from each[0].one and 1 more item: The sheet is guessed." in report
        assert "Line 2" in report and "Line 3" not in report and "in name" not in report
        assert f"47 more warnings: falaj logs {ran.json['id']}" in report
    assert "guessed" not in ran.out


def test_rerun_repeats_the_warnings_of_only_what_it_reuses(falaj, document):
    def pipeline(items):
        steps = {"one": warner("about_item")}
        each = {"uses": "for_each", "with": {"items": items}, "steps": steps}
        return document({"noisy": warner("often"), "each": each})

    first = falaj("run", pipeline([7, 8]), "--json").json["id"]
    falaj("rerun", "last")

    again = falaj("rerun", "last", "--pipeline", pipeline([8])).err

    assert "Reused noisy, each[0].one" in again
    assert "Warning from each[0].one: Row [b]8" in again and "[b]7" not in again
    assert f"47 more warnings: falaj logs {first}" in again


def test_run_past_a_limit_is_offered_a_rerun_and_no_retry(falaj, document):
    steps = {"a": {"value": 1}, "b": {"value": 2, "needs": "a"}}
    failed = falaj("run", document(steps, limits={"max_transitions": 1}))
    document(steps, limits={"max_transitions": 2})

    assert failed.status == 1 and "retry" not in failed.err
    assert falaj(*offered(failed, "After an edit")).status == 0


def test_conflict_in_the_state_is_offered_no_retry_either(falaj, document):
    failed = falaj("run", document({id: {"value": {"k": id}, "save": "*"} for id in "ab"}))

    assert offered(failed, "After an edit")[0] == "rerun" and "retry" not in failed.err


def test_rerun_behind_the_paused_run_that_it_replaces_is_told_how_to_get_past(falaj, document):
    file = document({"a": {"value": 1}, "b": {"value": 2, "needs": "a"}}, concurrency=1)
    paused = falaj("run", file, "--break", "b", "--json").json["id"]

    queued = falaj("rerun", paused)

    assert queued.status == 3 and "Continue with" not in queued.err
    assert offered(queued, "Let that run finish") == ["resume", paused]
    assert falaj(*offered(queued, "Or cancel that run"), "--json").json["id"] == paused
    assert falaj(*offered(queued, "Afterwards")).status == 0


def test_overtaken_run_is_offered_its_items_again_or_only_what_is_new(falaj, document):
    with Host([{"id": 1}]) as host:
        new = {"uses": "http.request", "with": {"url": host.url, "as": "table", "only_new": True}}
        each = {"uses": "for_each", "with": {"items": [1]}, "steps": {"new": new}}
        go = {"uses": "signal", "with": {"name": "go"}, "needs": "each"}
        first = json.loads(falaj("run", document({"each": each, "go": go}), "--json").out)["id"]
        assert falaj("rerun", first, "--pipeline", document({"each": each})).status == 0

        failed = falaj("signal", first, "go")

        assert "AlreadyHandled" in failed.err and "Continue with" not in failed.err
        assert offered(failed, "For what is still new") == ["rerun", first]
        again = offered(failed, "To handle them again")
        assert again == ["retry", first, "--repeat", "each.new"]
        assert falaj(*again).status == 0
