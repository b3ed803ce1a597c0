import io
import json

import polars as pl
import pytest

from falaj import FalajError
from tests.gallery.kit import output
from tests.steps.documents.samples import pdf
from tests.steps.tabular.workbooks import workbook
from tests.support.graph_mail import Attachment
from tests.support.http_server import Reply, Server
from tests.support.models import Say

SUMMARY = {
    "notes": ["Sales are up."],
    "decisions": ["Open in Sohar."],
    "actions": [{"task": "Find a site", "owner": "Sales", "due": None}],
}


def test_meeting_summary_gives_notes_decisions_and_actions(engine, model, emit):
    model.answer = SUMMARY
    engine.install("meeting_summary")

    run = emit("recording.stopped", id="a", title="Plans", transcript="We will open in Sohar.")

    assert output(run) == SUMMARY | {
        "markdown": "# Plans\n\n## Notes\n\n- Sales are up.\n\n## Decisions\n\n- Open in Sohar.\n\n"
        "## Actions\n\n- [ ] Find a site, Sales\n"
    }
    assert emit("recording.stopped", id="a", transcript="Again").id == run.id
    assert output(emit("recording.stopped", id="b", transcript=None))["notes"] == []
    assert len(model.asked) == 1


def test_long_transcript_is_read_whole_in_pieces(engine, model, emit):
    model.when("Merge these", SUMMARY)
    model.answer = {"notes": ["A piece."], "decisions": [], "actions": []}
    words = [f"w{n}." for n in range(35_000)]
    engine.install("meeting_summary")

    result = output(emit("recording.stopped", id="a", transcript=" ".join(words)))

    *pieces, merging = (json.loads(asked.prompt) for asked in model.asked)
    assert {word for piece in pieces for word in piece["transcript"].split()} >= set(words)
    assert (len(pieces), len(merging), result["decisions"]) == (3, 3, ["Open in Sohar."])


def test_invoices_are_each_asked_about_once_and_saved_if_approved(
    engine, graph, model, select, tick
):
    def read(asked):
        number = asked.files[0][1].partition(b"(No ")[2][:1].decode()
        invoice = {"supplier": "Dates Co", "number": number, "issued": "2027-01-02"}
        return {"invoice": invoice | {"currency": "OMR", "total": "12.5"} if number else None}

    model.answer, folder = read, graph.mail.add_folder("Invoices", "inbox")
    files = {"a.pdf": pdf("No 1"), "b.pdf": pdf("No 2"), "terms.pdf": pdf("Terms"), "x.txt": b"x"}
    graph.mail.receive("Invoices", folder=folder, attachments=files)
    engine.install("invoices_to_sql")

    first, second, terms = map(engine.wait, output(tick("invoices_to_sql")))
    assert (output(terms), output(tick("invoices_to_sql")), len(engine.approvals())) == (
        None,
        [],
        2,
    )
    with pytest.raises(FalajError, match="issued"):
        engine.approve(first.id, form={"issued": "2027-02-31"})
    output(engine.approve(first.id, form={"total": "12.505"}, by="accounts"))
    output(engine.reject(second.id))

    saved = "select supplier, number, issued, currency, total, sender, approved_by from invoices"
    row = ("Dates Co", "1", "2027-01-02", "OMR", 12.505, "supplier@example.com", "accounts")
    assert select(saved) == [row]
    inline = Attachment("a.pdf", files["a.pdf"], is_inline=True)
    graph.mail.receive("Again", folder=folder, attachments=[inline])
    [again] = map(engine.wait, output(tick("invoices_to_sql")))
    assert "ALREADY SAVED" in engine.approvals()[0].message
    output(engine.approve(again.id))
    assert select("select total from invoices order by total") == [(12.5,), (12.505,)]


def test_workbooks_report_totals_every_workbook(engine, graph, tick):
    graph.site.put("Sales/q1.xlsx", workbook([["region", "Sum"], ["Sur", 0.1], ["<Nizwa>", 7]]))
    graph.site.put("Sales/q2.xlsx", workbook([["REGION", "sum"], ["Sur", 0.2], ["Sur", None]]))
    graph.site.put("Reports/Totals.xlsx", b"Someone's own.")
    for name, value in {"workbooks": "Sales/*.xlsx", "to": "a@acme.example"}.items():
        engine.set_variable(f"report_{name}", value)
    engine.install("workbooks_report")
    assert "two of: " in engine.run("workbooks_report").error.message
    engine.set_variable("report_amount", "Sum")

    result = output(tick("workbooks_report"))

    [mail] = graph.mail.sent
    for content in (graph.site.content(result["path"]), mail.files["Totals.xlsx"]):
        assert pl.read_excel(io.BytesIO(content)).rows() == [
            ("<Nizwa>", 1, 0, 7),
            ("Sur", 3, 1, 0.3),
        ]
    assert "<td>&lt;Nizwa&gt;</td>" in mail.body
    assert graph.site.content("Reports/Totals.xlsx") == b"Someone's own."

    def fault_with(rows):
        graph.site.put("Sales/q3.xlsx", workbook(rows))
        return engine.run("workbooks_report").error.message

    assert "q3.xlsx needs the columns" in fault_with([["Region", "Value"], ["Sur", 1]])
    assert 'q3.xlsx has the amount "n/a"' in fault_with([["Region", "Sum"], ["Sur", "n/a"]])
    engine.set_variable("report_workbooks", "Sales/q2.xlsx")
    assert output(engine.run("workbooks_report"))["totals"].rows() == [("Sur", 2, 1, 0.2)]


def test_news_digest_mails_what_is_new_and_names_a_broken_feed(engine, graph, model, tick):
    def feed(**links):
        items = (f"<item><title>{t}</title><link>{url}</link></item>" for t, url in links.items())
        text = f"<rss version='2.0'><channel><title>Daily</title>{''.join(items)}</channel></rss>"
        return Reply(text, type="application/rss+xml")

    model.says("Rain <b>at last</b>.", Say("No.", stop="refused"))
    old = {"Rain": "https://news.example/1", "Trap": "javascript:alert(1)"}
    with Server() as news:
        engine.set_connection("intranet", "http", {"base_url": news.url})
        engine.set_variable("feed_connection", "intranet")
        engine.set_variable("feeds", [news.serve(feed(**old)), f"{news.url}/lost"])
        engine.set_variable("news_to", "all@acme.example")
        engine.install("news_digest")

        assert output(tick("news_digest"))["entries"] == 2
        assert "404" in tick("news_digest").error.message
        engine.set_variable("feeds", news.serve(feed(**old, Sun="https://news.example/2")))
        assert [output(tick("news_digest"))["entries"] for _ in range(2)] == [1, 0]

    first, second = (mail.body for mail in graph.mail.sent)
    assert "<p>Rain &lt;b&gt;at last&lt;/b&gt;.</p>" in first and "A feed was not read" in first
    assert '<a href="https://news.example/1">Rain</a> (Daily)' in first
    assert "<li>Trap (Daily)" in first
    assert "There is no summary" in second and ">Sun<" in second and "Rain" not in second
