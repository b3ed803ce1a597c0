"""One suite for both ways to the operations: an engine in this process, and a server's client."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from pydantic import BaseModel

from falaj import (
    DefinitionError,
    Engine,
    File,
    InputError,
    NotFoundError,
    Pipeline,
    RefusedError,
)
from falaj.client.async_client import AsyncClient
from falaj.contract.operations import Operations
from falaj.contract.routes import ROUTES
from falaj.definition.reading import parse
from falaj.execution.receiving import received
from falaj.machine import synopsis
from tests.support.serving import ended_runs, served
from tests.support.steps import call, document, for_each, python, statuses, value


@pytest.fixture(params=["engine", "client"])
def falaj(request, tmp_path, clock):
    if request.param == "engine":
        with Engine(home=tmp_path / ".falaj", clock=clock) as engine:
            yield engine
    else:
        with served(None, tmp_path / ".falaj", clock) as server:
            yield server.client(name="root")


def two_steps(first=1, **keys):
    return document({"a": value(first), "b": value("{{ data + 1 }}", needs="a")}, **keys)


ECHO = document({"echo": value("{{ inputs }}")})
ASKING = document(
    {"ask": {"uses": "approval", "with": {"message": "Pay?"}}}, output="{{ steps.ask }}"
)


def test_every_operation_has_a_route_and_a_method_on_each_side():
    operations = {name for name in dir(Operations) if not name.startswith("_")}

    assert operations - ROUTES.keys() == {"run", "interrupt"}
    assert ROUTES.keys() - operations == {"blob"}
    assert all(name in vars(AsyncClient) and name in vars(Engine) for name in operations)


def test_run_is_found_listed_and_looked_into(falaj):
    run = falaj.run(two_steps(label="first"), {"n": 1}, key="order/7 %2F é")

    assert (run.status, run.output, run.inputs, run.label) == ("completed", 2, {"n": 1}, "first")
    assert (
        falaj.get("order/7 %2F é").id == falaj.get("last").id == falaj.get(run.id[:8]).id == run.id
    )
    assert falaj.get(run).to_json() == run.to_json()
    assert falaj.start(two_steps(), key="order/7 %2F é").id == run.id
    step = falaj.step(run.id, "b")
    assert (step.data.get(), step.settings.get(), step.output.get()) == (1, {"value": 2}, 2)
    assert (step.summary, step.history[0].outcome) == (run.steps["b"], "completed")
    assert falaj.output(run.id, "a") == 1
    assert [(e.step, e.summary.status) for e in falaj.follow(run.id)] == [
        ("a", "running"),
        ("a", "completed"),
        ("b", "running"),
        ("b", "completed"),
    ]


def test_large_run_is_watched_by_tallies_and_pages(falaj, monkeypatch):
    monkeypatch.setattr(synopsis, "FEWEST_STEPS", 0)
    inner = {"odd": value("{{ item }}", if_="{{ item % 2 == 1 }}")}
    steps = {
        "go": {"uses": "signal", "with": {"name": "go"}},
        "each": for_each(list(range(7)), inner, needs="go"),
        "child": {"uses": "pipeline", "needs": "each", "with": {"pipeline": two_steps()}},
    }
    run = falaj.run(document(steps), {"n": 1})
    waiting, inputs = falaj.overview(run.id), falaj.value(run.id, part="inputs")
    state_then = falaj.step(run.id, "child").data

    run = falaj.signal(run.id, "go")
    ended, page = falaj.overview(run.id), falaj.run_steps(run.id, within="each", offset=2, limit=3)

    assert ([w.kind for w in waiting.waiting_for], inputs.get()) == (["signal"], {"n": 1})
    assert (waiting.steps["each"].status, state_then.get()) == ("pending", None)
    assert (ended.status, [*ended.steps], ended.steps["each"].items) == ("completed", [*steps], 7)
    assert ended.tallies["each.odd"] == {"completed": 3, "skipped": 4}
    assert [child.id for child in ended.children] == [run.steps["child"].child]
    assert (page.total, [s.path for s in page.steps]) == (7, [f"each[{n}].odd" for n in (2, 3, 4)])
    assert page.steps[0].reason == run.steps["each[2].odd"].reason
    assert falaj.run_steps(run.id, within="each", status="completed").total == 3
    with pytest.raises(NotFoundError, match="Did you mean 'each'"):
        falaj.run_steps(run.id, within="eech")


def test_connection_types_describe_their_fields_and_mark_credentials(falaj):
    fields = next(t for t in falaj.connection_types() if t.name == "http").fields

    hidden = {
        name for name, about in fields["properties"].items() if about.get("format") == "password"
    }
    assert fields["required"] == ["base_url"]
    assert hidden == {"token", "password", "api_key", "client_secret"}


def test_activity_is_counted_for_each_pipeline(falaj, clock):
    since = datetime.fromtimestamp(clock.now() - 1, UTC)
    falaj.run(two_steps())
    falaj.run(two_steps("x"))
    falaj.run(two_steps(name="other"))

    [one] = falaj.activity(since=since, pipeline="test")

    assert (one.at, one.runs, one.completed, one.failed) == (since, 2, 1, 1)
    assert len(falaj.activity(since=since)) == 2


def test_runs_come_in_pages_and_by_pipeline(falaj):
    ids = [falaj.run(two_steps(name="odd" if n % 2 else "even")).id for n in range(5)][::-1]

    assert [run.id for run in falaj.runs(limit=2)] == ids[:2]
    assert [run.id for run in falaj.runs(limit=2, before=ids[1])] == ids[2:4]
    assert [run.id for run in falaj.runs(pipeline="odd", status="completed")] == ids[1::2]
    assert falaj.runs(status="failed") == []


def test_values_keep_their_types_both_ways(falaj):
    given = {
        "id": 10**30,
        "price": Decimal("0.10"),
        "day": date(2030, 2, 1),
        "at": datetime(2030, 2, 1, 9, tzinfo=ZoneInfo("Asia/Muscat")),
        "pause": timedelta(days=1),
        "raw": b"\x00\xff",
        "pair": (1, {2}),
        "lookalike": {"$typed": "text"},
    }

    assert repr(falaj.run(ECHO, given).output) == repr(given)


def test_tables_files_and_models_arrive(falaj, tmp_path):
    class Order(BaseModel):
        total: Decimal

    table = pl.DataFrame({"n": range(100_000), "name": "أمل"})
    (tmp_path / "note.txt").write_text("hello")
    given = {"table": table, "file": File.at(tmp_path / "note.txt"), "order": Order(total=3)}

    run = falaj.run(ECHO, given)

    assert run.output["table"].equals(table)
    assert (run.output["file"].name, run.output["file"].read_text()) == ("note.txt", "hello")
    assert dict(run.output["order"]) == {"total": Decimal(3)}
    assert falaj.value(run.id).peek()["table"].rows == 100_000


def test_modules_and_children_beside_a_document_come_along(falaj, tmp_path):
    (tmp_path / "sums.py").write_text(
        "def twice(n, ctx):\n    ctx.log.warning('doubling')\n    return 2 * n"
    )
    (tmp_path / "child.yaml").write_text("name: c\nsteps:\n  v: {uses: value, with: {value: 21}}")
    steps = {
        "child": {"uses": "pipeline", "with": {"pipeline": "child.yaml"}},
        "twice": call("sums:twice", {"n": "{{ data }}"}, needs="child"),
    }

    run = falaj.run(Pipeline.from_dict(document(steps), folder=tmp_path))

    assert run.output == 42
    assert [(line.step, line.text) for line in falaj.logs(run.id)] == [("twice", "doubling")]
    [warned] = falaj.warnings(run.id)
    assert (warned.step, warned.first[0].text, warned.logged_in) == ("twice", "doubling", [run.id])


def test_stop_change_and_rerun(falaj):
    paused = falaj.run(two_steps(), breaks=["b"])
    assert (paused.status, paused.waiting_for[0].kind) == ("paused", "breakpoint")
    done = falaj.resume(paused.id, set={"a": Decimal("1.5")})
    assert done.output == Decimal("2.5")

    first = falaj.run(two_steps())
    edited = document({"a": value(1), "b": value("{{ data + 5 }}", needs="a")})
    again = falaj.rerun(first.id, pipeline=edited)

    assert (again.output, again.steps["a"].reused, again.rerun_of) == (6, True, first.id)
    assert [step.step for step in falaj.diff(first.id, again.id).steps] == ["b"]
    assert not falaj.rerun(again.id, from_step=["a"]).steps["a"].reused


def test_failed_run_is_retried_with_a_given_output(falaj):
    steps = {"a": python("def run(): raise ValueError('no')"), "b": value("{{ data }}", needs="a")}
    failed = falaj.run(document(steps))

    assert (failed.error.step, failed.error.type) == ("a", "ValueError")
    assert falaj.retry(failed.id, set={"a": 5}).output == 5


def test_signal_approval_pause_and_cancel(falaj):
    waiting = document({"wait": {"uses": "signal", "with": {"name": "paid"}}})
    signalled = falaj.signal(falaj.run(waiting).id, "paid", {"amount": Decimal("9.90")})
    assert signalled.output == {"amount": Decimal("9.90")}

    asked, other = falaj.run(ASKING), falaj.run(ASKING)
    assert [(one.run, one.message) for one in falaj.approvals()] == [
        (other.id, "Pay?"),
        (asked.id, "Pay?"),
    ]
    assert falaj.approve(asked.id, form={"note": 1}).output["form"] == {"note": 1}
    assert falaj.reject(other.id).output["approved"] is False
    assert falaj.approvals() == []

    held = falaj.run(waiting)
    falaj.pause(held.id)
    assert falaj.wait(held.id).status == "paused"
    cancelled = falaj.cancel(held.id, reason="Too late.")
    assert (statuses(cancelled), cancelled.error.message) == ({"wait": "cancelled"}, "Too late.")


def test_wait_gives_up_at_its_timeout(falaj):
    run = falaj.start(document({"nap": {"uses": "sleep", "with": {"for": "1h"}}}))

    with pytest.raises(TimeoutError, match=run.id):
        falaj.wait(run.id, 0.05)


def test_settings_of_an_environment(falaj):
    falaj.set_variable("rate", Decimal("1.05"))
    falaj.set_secret("token", "hunter2-hunter2")
    falaj.set_connection("api", "http", {"base_url": "https://example.com"})
    throttle = falaj.set_throttle("slow", rate=2, per=timedelta(minutes=1))

    assert (
        falaj.run(document({"a": value("{{ vars.rate }} {{ secrets.token }}")})).output
        == "1.05 ***"
    )
    assert (falaj.variables(), falaj.secrets()) == ({"rate": Decimal("1.05")}, ["token"])
    assert (falaj.throttles(), throttle.per) == ([throttle], 60)
    assert [one.name for one in falaj.connections()] == ["api"]
    falaj.delete_variable("rate")
    falaj.delete_secret("token")
    falaj.delete_connection("api")
    falaj.delete_throttle("slow")
    assert not (falaj.variables() or falaj.secrets() or falaj.connections() or falaj.throttles())


def test_export_prune_and_import(falaj, tmp_path):
    run = falaj.run(two_steps())
    exported = falaj.export(run.id, tmp_path / "run.falaj")
    assert (exported.id, exported.bytes) == (run.id, (tmp_path / "run.falaj").stat().st_size)
    assert falaj.prune(0).runs == 1

    assert falaj.import_run(tmp_path / "run.falaj").output == 2


def test_publish_emit_replay_and_roll_back(falaj, clock):
    triggers = {
        "on": {"event": "paid", "inputs": {"n": "{{ event.n }}"}},
        "daily": {"cron": "0 7 * * *"},
    }
    for first in ("{{ inputs.n }}", "{{ inputs.n * 10 }}"):
        falaj.publish(two_steps(first, inputs={"n": {"default": 0}}, triggers=triggers))

    [delivery] = falaj.emit("paid", {"n": 4})
    assert falaj.wait(delivery.run).output == 41
    assert falaj.rollback("test").version == 1
    assert [(one.version, one.is_current) for one in falaj.versions("test")] == [
        (2, False),
        (1, True),
    ]
    assert falaj.wait(falaj.replay(delivery.id).run).output == 5
    assert falaj.run("test", trigger="on", event={"n": 1}).output == 2
    assert falaj.declared_inputs("test") == {"n": {"default": 0}}
    assert not falaj.disable("test").enabled
    assert [one.outcome for one in falaj.emit("paid", {"n": 1})] == ["disabled"]
    assert falaj.enable("test") == falaj.published()[0]
    assert len(falaj.deliveries(trigger="on")) == len(ended_runs(falaj, "test", 3))
    daily, _ = falaj.triggers(after=datetime(2030, 1, 1, tzinfo=UTC), next=1)
    assert daily.next == (datetime(2030, 1, 1, 7, tzinfo=UTC),)


def test_workspace_administration(falaj):
    falaj.create_workspace("acme")
    falaj.create_environment("staging")
    falaj.protect_environment("production")
    falaj.publish(two_steps())
    key = falaj.create_key("viewer", name="reports", environments=["staging"], expires="1d")
    falaj.set_member("group:Finance", "editor")

    assert falaj.workspaces() == ["acme", "default"]
    assert [(e.name, e.protected) for e in falaj.environments()] == [
        ("development", False),
        ("production", True),
        ("staging", False),
    ]
    assert falaj.promote("test", source="development", target="staging").status == "promoted"
    pending = falaj.promote("test", source="staging", target="production")
    assert falaj.promotions()[0] == pending
    assert falaj.reject_promotion(pending.id).status == "rejected"
    assert falaj.keys()[-1].environments == ("staging",)
    assert [(m.subject, m.role) for m in falaj.members()] == [("group:finance", "editor")]
    falaj.revoke_key(key.id)
    falaj.delete_member("group:finance")
    assert [entry.action for entry in falaj.audit(limit=2)] == ["delete_member", "revoke_key"]
    assert [worker.takes_any for worker in falaj.workers()] == [True]
    assert "database" in [finding.part for finding in falaj.doctor()]


def test_draft_keeps_its_text_and_refuses_a_cycle_or_a_stale_save(falaj):
    source = "name: d  # Mine.\nsteps:\n  a: {uses: value, with: {value: 1}}\n"
    cyclic = (
        source.replace("a: {", "a: {needs: b, ") + "  b: {uses: value, needs: a, with: {value: 1}}"
    )

    saved = falaj.save_draft("d", source)
    with pytest.raises(DefinitionError, match="a -> b -> a") as refused:
        falaj.save_draft("d", cyclic, revision=saved.revision)
    with pytest.raises(RefusedError, match="has saved revision 1"):
        falaj.save_draft("d", source)

    assert refused.value.problems[0].line == 3
    assert (falaj.drafts(), falaj.draft("d")) == (["d"], saved)
    assert falaj.save_draft("d", source, revision=1).revision == 2
    falaj.delete_draft("d")
    assert falaj.drafts() == []


def test_gallery_says_what_is_lacking_installs_and_spares_ones_own_work(falaj):
    def entry():
        [found] = [one for one in falaj.gallery() if one.name == "meeting_summary"]
        return found.standing, [(need.kind, need.name, need.is_met) for need in found.needs]

    assert entry() == ("available", [("connection", "model", False)])
    with pytest.raises(RefusedError, match="the connection 'model'"):
        falaj.install("meeting_summary")
    with pytest.raises(NotFoundError, match="Did you mean 'pr_review'"):
        falaj.install("pr_reviews")
    falaj.set_connection("model", "openai", {"api_key": "0123456789"})

    assert falaj.install("meeting_summary") == falaj.install("meeting_summary")
    assert entry() == ("installed", [("connection", "model", True)])
    assert falaj.run("meeting_summary", {"transcript": ""}).output["actions"] == []
    falaj.publish(two_steps(name="meeting_summary"))
    with pytest.raises(RefusedError, match="someone's own work"):
        falaj.install("meeting_summary")
    assert falaj.run("meeting_summary").output == 2


def test_errors_are_of_the_same_kinds(falaj):
    run = falaj.run(two_steps(inputs={"n": {"type": "integer", "default": 1}}))

    with pytest.raises(NotFoundError, match="no run 'nothing'"):
        falaj.get("nothing")
    with pytest.raises(NotFoundError, match="no step 'bb'"):
        falaj.step(run.id, "bb")
    with pytest.raises(NotFoundError, match="No pipeline 'absent'"):
        falaj.start("absent")
    with pytest.raises(InputError, match="'n' is wrong"):
        falaj.rerun(run.id, inputs={"n": "x"})
    with pytest.raises(InputError, match="type object"):
        falaj.start(ECHO, {"x": object()})
    with pytest.raises(RefusedError, match="Only a failed run"):
        falaj.retry(run.id)


EDITED = """\
name: edited
steps:
  orders: {uses: csv.read, with: {path: data/orders.csv}}
  pick: {uses: router, needs: orders, with: {routes: {some: "{{ true }}"}, default: none}}
  each:
    uses: for_each
    needs: pick.some
    with: {items: [1, 2]}
    steps:
      twice: {uses: value, with: {value: "{{ item * 2 }}"}}
  apart: {uses: value, with: {value: "1e3"}}
"""


def test_step_types_come_with_their_schemas(falaj):
    query = next(type for type in falaj.step_types() if type.name == "table.query")

    assert (query.category, query.verbatim) == ("transform", ("sql",))
    assert query.settings["required"] == ["sql"]
    assert "retry" in falaj.document_schema()["definitions"]["step"]["properties"]


def test_check_places_problems_and_still_outlines_a_document_with_a_cycle(falaj):
    sound = falaj.check(EDITED, step="each.twice")
    faulty = EDITED.replace("csv.read,", "csv.read, needs: each,").replace("item *", "itme *")
    checked = falaj.check(faulty)

    assert (sound.problems, sound.ancestors, "item" in sound.names) == (
        [],
        ["pick", "orders"],
        True,
    )
    assert [(p.step, p.line, p.path) for p in checked.problems] == [
        ("orders", 3, ("needs",)),
        ("each.twice", 10, ("with", "value")),
    ]
    assert checked.cycles == [["orders", "pick", "each"]]
    assert checked.steps["pick"].routes == ("some", "none")
    assert checked.steps["each"].needs == ("pick.some",)
    assert [(p.step, p.line) for p in falaj.check("name: x\nsteps: [\n").problems] == [(None, 3)]
    assert falaj.drafts() == []


def test_stale_steps_are_those_edited_those_whose_file_changed_and_what_follows(falaj, tmp_path):
    (orders := tmp_path / "orders.csv").write_text("n\n1\n")
    falaj.put_file("data/orders.csv", orders)
    run = falaj.run(received(EDITED, tmp_path / ".falaj/workspaces/default"))

    assert falaj.stale(run.id, EDITED.replace("csv.read,", "csv.read, position: [1, 2],")) == {}
    assert falaj.stale(run.id, EDITED.replace("* 2", "* 3")) == {
        "each.twice": "its setting 'value' changed",
        "each": "a step inside it changed",
    }
    orders.write_text("n\n2\n")
    falaj.put_file("data/orders.csv", orders)
    assert falaj.stale(run.id, EDITED) == {
        "orders": "data/orders.csv changed",
        "pick": "it follows 'orders'",
        "each": "it follows 'pick'",
        "each.twice": "it is inside 'each'",
    }


def test_stored_document_reads_back_as_it_was(falaj):
    tricky = ["1e3", "0o17", "no", "a\nb\n", " عمان", "x\u2028y\n", 2**70, 1e20, None]
    first, second = document({"a": value(tricky)}), document({"a": value(2)})
    name = falaj.publish(first).name
    falaj.publish(second)

    def read(stored):
        return parse(stored.source.encode(), False).data

    assert read(falaj.run_source(falaj.run(first).id)) == first
    assert read(falaj.published_source(name, version=1)) == first
    assert read(falaj.published_source(name)) == second
    with pytest.raises(NotFoundError, match="no 3"):
        falaj.published_source(name, version=3)


def test_table_is_paged_and_summed_up_exactly(falaj):
    prices = [Decimal("0.10000000000000000001"), None, Decimal(3)]
    when = pl.Series([1, 2, 2], dtype=pl.Datetime("ns"))
    frame = pl.DataFrame(
        {"*": [2**63 - 1, 2, 2], "price": prices, "at": when, "l": [[1], [], None]}
    )
    run = falaj.run(ECHO, {"a/b": frame, "rows": [{"n": 2**70}, {"n": "x", "m": 1}]})

    page = falaj.table(run.id, "echo", within="/a~1b", limit=2)
    assert (page.total, [c.is_number for c in page.columns]) == (3, [True, True, False, False])
    assert page.rows[0] == [str(2**63 - 1), str(prices[0]), "1970-01-01 00:00:00.000000001", "[1]"]
    assert falaj.table(run.id, part="inputs", within="/a~1b", offset=2).rows[0][0] == "2"
    assert falaj.table(run.id, within="/a~1b", offset=2**40).rows == []
    assert falaj.table(run.id, within="/rows").rows == [[str(2**70), None], ["x", "1"]]
    whole, price, _, lists = falaj.table_summary(run.id, "echo", part="data", within="/a~1b")
    assert (whole.distinct, whole.least, whole.most) == (2, "2", str(2**63 - 1))
    assert (price.nulls, price.distinct, price.least) == (1, 2, str(prices[0]))
    assert (price.mean, lists.nulls) == (pytest.approx(1.55), 1)
    with pytest.raises(InputError, match="neither a table"):
        falaj.table(run.id)


def test_files_are_kept_in_the_workspaces_folder_and_nowhere_else(falaj, tmp_path):
    (given := tmp_path / "given").write_bytes(b"\xff\x00")
    stored = falaj.put_file("بيانات/a b.csv", given)
    (tmp_path / ".falaj/workspaces/default/out").symlink_to(tmp_path)

    falaj.get_file(stored.name, tmp_path / "back")
    assert (falaj.files(), (tmp_path / "back").read_bytes()) == ([stored], b"\xff\x00")
    for name in ("../x", str(tmp_path / "x"), "out/x", "out/given", "بيانات", "x" * 300):
        with pytest.raises(InputError):
            falaj.put_file(name, given)
    with pytest.raises(InputError, match="leads outside"):
        falaj.get_file("out/given", tmp_path / "back")
    falaj.delete_file(stored.name)
    assert falaj.files() == []
    with pytest.raises(NotFoundError):
        falaj.delete_file(stored.name)
