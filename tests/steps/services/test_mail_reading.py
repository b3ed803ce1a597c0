"""`outlook.read`."""

import random
from datetime import UTC, datetime
from functools import partial

import pytest

from falaj import DefinitionError
from falaj.steps.microsoft import mail_finding
from tests.steps.outcome import Outcome
from tests.support.graph_mail import MAILBOX, Attachment
from tests.support.services import Refusal

DELTA = "GET .*/delta"


@pytest.fixture
def mail(graph):
    graph.page_size = 3
    return graph.mail


@pytest.fixture
def read(step, mail):
    return partial(step, "outlook.read", connection="microsoft")


@pytest.fixture
def subjects(read):
    return lambda **settings: read(**settings).output["subject"].to_list()


@pytest.fixture
def new(subjects):
    return partial(subjects, only_new=True)


def test_a_message_is_a_row(read, mail):
    mail.receive("فاتورة", "a < b", "sales@example.com", "2026-03-01T12:00+04:00")

    assert read().output.to_dicts() == [
        {
            "id": "AAk-000001_=",
            "received": datetime(2026, 3, 1, 8, tzinfo=UTC),
            "sender": "sales@example.com",
            "sender_name": "Sales",
            "to": [MAILBOX],
            "cc": [],
            "subject": "فاتورة",
            "body": "a < b",
            "is_read": False,
            "has_attachments": False,
            "conversation_id": "conversation-1",
            "message_id": "<1@example.com>",
            "link": "https://outlook.example/1",
        }
    ]
    assert read(body="html").output["body"][0] == "<p>a &lt; b</p>"
    assert read(body="none").output["body"][0] is None


def test_half_a_character_does_not_hold_up_the_mail(read, mail):
    mail.receive("Cut \ud83d", attachments={"\ud83d.pdf": b""})

    [row] = read(attachments=True).output

    assert (row["subject"], row["attachments"][0].name) == ("Cut \ufffd", "\ufffd.pdf")


def test_no_messages_keep_the_columns(read, mail):
    empty = read().output
    mail.receive("One")

    assert empty.is_empty() and empty.schema == read().output.schema


def test_every_page_is_read_and_the_oldest_comes_first(subjects, mail):
    for minute in random.Random(1).sample(range(45), 45):
        mail.receive(str(minute), at=f"2026-03-01T08:{minute:02}Z")

    assert subjects() == [str(minute) for minute in range(45)]
    assert subjects(limit=4) == ["41", "42", "43", "44"]


@pytest.mark.parametrize("only_new", [False, True])
@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"from_": "A@Example.com"}, ["Invoice 1"]),
        ({"from_": ["@example.com"]}, ["Invoice 1", "O'Neil's INVOICE"]),
        ({"from_": ["Sales <a@example.com>", "*@NotExample.com"]}, ["Invoice 1", "Lunch"]),
        ({"subject": "invoice", "unread": True}, ["Invoice 1"]),
        ({"subject": "o'neil"}, ["O'Neil's INVOICE"]),
        ({"has_attachments": True}, ["Lunch"]),
        ({"since": "2026-03-02", "before": "2026-03-03T04:00+04:00"}, ["O'Neil's INVOICE"]),
    ],
)
def test_each_filter_keeps_only_what_matches(subjects, mail, filters, found, only_new):
    mail.receive("Invoice 1", sender="a@example.com", at="2026-03-01T00:00Z")
    mail.receive("O'Neil's INVOICE", sender="b@example.com", at="2026-03-02T00:00Z", is_read=True)
    mail.receive("Lunch", sender="a@notexample.com", at="2026-03-03T00:00Z", attachments={"a": b""})

    assert subjects(**filters, only_new=only_new) == found


@pytest.mark.parametrize("sender", ["a@example.com, b@example.com", "*.example.com", "Sales"])
def test_a_sender_that_could_match_nothing_fails_the_check(read, sender):
    with pytest.raises(DefinitionError, match="'from' has"):
        read(from_=sender)


@pytest.mark.parametrize("pattern", ["pdf", ".PDF", "*.pdf"])
def test_an_extension_alone_picks_attachments(read, mail, pattern):
    mail.receive("Invoice", attachments={"a.pdf": b"a", "b.txt": b"b"})

    [message] = read(attachments=pattern).output

    assert [file.name for file in message["attachments"]] == ["a.pdf"]


def test_folders_go_by_the_names_that_people_see(read, subjects, mail):
    for number in range(7):
        mail.add_folder(f"Other {number}", "inbox")
    mail.receive("Filed", folder=mail.add_folder("Invoices", "inbox"))
    mail.receive("Sent", folder="sentitems")

    assert subjects(folder="Inbox/invoices") == subjects(folder="Posteingang/Invoices") == ["Filed"]
    assert subjects(folder=["Sent Items", "inbox/Invoices"]) == ["Filed", "Sent"]
    assert "Did you mean 'Invoices'?" in read(folder="Inbox/Invoice").error
    assert "as 'Inbox/Invoices'" in read(folder="Invoices").error


def test_attachments_are_files(read, mail):
    attachments = [
        Attachment("..\\../فاتورة.PDF", b"%PDF \xff"),
        Attachment("logo.png", b"png", is_inline=True),
        Attachment("Re: 1/2", b"From: a", "item"),
        Attachment("Shared.docx", b"", "reference"),
    ]
    mail.receive("Mixed", attachments=attachments)
    mail.receive("From a phone", attachments=[Attachment("scan.pdf", b"scan", is_inline=True)])

    def files(done):
        return [{f.name: f.read_bytes() for f in row["attachments"]} for row in done.output]

    done = read(attachments=True)
    assert files(done) == [
        {"فاتورة.PDF": b"%PDF \xff", "Re: 1-2.eml": b"From: a"},
        {"scan.pdf": b"scan"},
    ]
    assert "'Shared.docx' in 'Mixed' is only a link" in done.log
    assert files(read(attachments="*.png", inline_images=True)) == [{"logo.png": b"png"}, {}]


def test_a_reader_takes_an_attachment(step, mail):
    mail.receive("Orders", attachments={"orders.csv": b"item,count\ndates,3\n"})
    source = {"uses": "outlook.read", "with": {"connection": "microsoft", "attachments": "*.csv"}}

    done = step("csv.read", needs={"mail": source}, path="{{ data[0].attachments }}")

    assert done.output.to_dicts() == [{"item": "dates", "count": 3}]


@pytest.mark.parametrize("request_", ["GET .*/messages/AAk[^/]*", "GET .*/attachments"])
def test_a_message_that_is_deleted_meanwhile_is_left_out(read, graph, mail, request_):
    gone, _ = mail.receive("Gone"), mail.receive("Kept")
    graph.fail(request_, lambda _: mail.delete(gone) and None)

    assert [row["subject"] for row in read(attachments=True).output] == ["Kept"]


@pytest.mark.parametrize("refusal", [Refusal(403), Refusal(404, "MailboxNotEnabledForRESTAPI")])
def test_a_message_that_cannot_be_read_is_not_lost(read, new, graph, mail, refusal):
    mail.receive("One"), mail.receive("Two")
    graph.fail("GET .*/messages/AAk.*", refusal, skip=2)

    assert f"answered {refusal.status}" in read(only_new=True).error
    assert new() == ["One", "Two"]


def test_equal_timestamps_and_late_mail_are_each_delivered_once(new, mail):
    for name in "ABCD":
        mail.receive(name, at="2026-03-02T08:00Z")
    assert new() == list("ABCD")

    mail.receive("Same time", at="2026-03-02T08:00Z")
    mail.receive("Late", at="2026-03-01T08:00Z")

    assert (new(), new()) == (["Late", "Same time"], [])


def test_mail_is_delivered_once_however_it_moves_or_changes(new, mail):
    folders = ["inbox", "archive"]
    wanderer, outside = mail.receive("Wanderer"), mail.receive("Outside", folder="sentitems")
    assert new(folder=folders) == ["Wanderer"]

    mail.move(wanderer, "archive")
    assert new(folder=folders) == []
    mail.move(wanderer, "inbox"), mail.mark(wanderer, is_read=True)
    for folder in ("inbox", "sentitems", "inbox"):
        mail.move(outside, folder)

    assert (new(folder=folders), new(folder=folders)) == (["Outside"], [])


def test_a_later_run_asks_only_for_changes(new, graph, mail):
    for number in range(20):
        mail.receive(str(number))
    new()
    graph.requests.clear()

    assert new() == []
    assert len(graph.sent_to(DELTA)) == 1 and len(graph.requests) == 2


def test_mail_that_comes_to_match_is_delivered_then(new, mail):
    mail.receive("First")
    opened = mail.receive("Opened", is_read=True)
    assert new(unread=True) == ["First"]

    mail.receive("Second"), mail.mark(opened, is_read=False)

    assert new(unread=True) == ["Opened", "Second"]


def test_a_wider_filter_finds_what_was_passed_over(new, mail):
    mail.receive("Old invoice", at="2026-01-01T00:00Z")
    mail.receive("Invoice", at="2026-03-01T00:00Z"), mail.receive("Lunch", at="2026-03-02T00:00Z")

    assert new(subject="invoice", since="2026-02-01") == ["Invoice"]
    assert new(subject="invoice", since="2025-12-01") == ["Old invoice"]
    assert new() == ["Lunch"]


def test_what_a_limit_or_before_holds_back_comes_later(new, mail):
    for day in range(1, 7):
        mail.receive(str(day), at=f"2026-03-0{day}T00:00Z")

    assert [new(limit=2), new(before="2026-03-04"), new(limit=2), new(limit=2), new()] == [
        ["1", "2"],
        ["3"],
        ["4", "5"],
        ["6"],
        [],
    ]


def test_a_failed_run_leaves_its_mail_for_the_next(engine, run_steps, new, mail):
    assert new() == []
    mail.receive("One")
    reading = {"uses": "outlook.read", "with": {"connection": "microsoft", "only_new": True}}
    failing = {"uses": "end", "needs": "it", "with": {"status": "failed", "message": "No."}}

    assert Outcome(engine, run_steps({"it": reading, "fail": failing})).error == "No."
    assert (new(), new()) == (["One"], [])


@pytest.mark.parametrize("refusal", [None, Refusal(400, "resyncRequired")])
def test_an_expired_delta_link_repeats_and_loses_nothing(new, graph, mail, refusal):
    mail.receive("Before")
    new()
    mail.receive("After")
    graph.fail(DELTA, refusal) if refusal else mail.expire_deltas()

    assert (new(), new()) == (["After"], [])


def test_mail_beyond_the_cap_of_a_filtered_delta_is_not_lost(new, mail, monkeypatch):
    mail.delta_cap = 5
    monkeypatch.setattr(mail_finding, "FILTERED_DELTA_CAP", 5)
    mail.receive("Too old", at="2020-01-01T00:00Z")
    names = [mail.receive(str(number)).subject for number in range(8)]

    assert (new(since="2026-01-01"), new(since="2026-01-01")) == (names, [])


@pytest.mark.parametrize("seed", range(3))
def test_any_history_delivers_each_message_once(new, mail, seed):
    choose, due, delivered = random.Random(seed), set(), []
    for _ in range(10):
        for _ in range(choose.randrange(6)):
            folder, some = choose.choice(["inbox", "archive"]), mail.messages
            action = choose.choice(["receive", "move", "mark", "expire"]) if some else "receive"
            if action == "receive":
                mail.receive(
                    str(len(some)), at=f"2026-03-0{choose.randint(1, 3)}T00:00Z", folder=folder
                )
            elif action == "move":
                mail.move(choose.choice(some), folder)
            elif action == "mark":
                mail.mark(choose.choice(some), choose.random() < 0.5)
            else:
                mail.expire_deltas()
        delivered += new()
        due |= {one.subject for one in mail.messages if "inbox" in one.folder}
        assert sorted(delivered) == sorted(due)


def test_a_rerun_reads_again_only_if_the_mail_changed(engine, read, mail):
    mail.receive("One")
    done = read()

    assert engine.rerun(done.run.id).steps["it"].reused
    mail.receive("Two")
    assert engine.rerun(done.run.id).output["subject"].to_list() == ["One", "Two"]
