"""`outlook.send`."""

import io
import random
from functools import partial

import openpyxl
import pytest

from falaj import Pipeline
from falaj.contract.errors import DefinitionError, RefusedError
from falaj.execution.receiving import received
from tests.support.http_server import HANG_UP
from tests.support.services import Refusal

LARGE = random.Random(0).randbytes(7_000_000)
ROWS = [{"item": "=1+1", "count": 3}]
SENDING = "POST .*/(sendMail|send)"


@pytest.fixture
def send(step, graph):
    return partial(step, "outlook.send", connection="microsoft", to="a@example.com", subject="Hi")


@pytest.fixture
def send_large(send, tmp_path):
    (tmp_path / "large.bin").write_bytes(LARGE)
    (tmp_path / "small.txt").write_bytes(b"small")
    return partial(send, attachments=["small.txt", "large.bin"])


def test_text_goes_to_each_kind_of_recipient(send, graph):
    done = send(to=["Finance, Muscat <a@example.com>"], bcc=" b@example.com\u200f", text="1 < 2")

    [mail] = graph.mail.sent
    assert mail.fields["body"] == {"contentType": "Text", "content": "1 < 2"}
    assert mail.fields["toRecipients"] == [
        {"emailAddress": {"address": "a@example.com", "name": "Finance, Muscat"}}
    ]
    assert done.output["recipients"] == ["a@example.com", "b@example.com"]
    assert len(graph.requests) == 1


@pytest.mark.parametrize(
    ("html", "sent"),
    [
        ('<p title="{{ inputs.v }}">', '<p title="&lt;b&gt;&#34;&amp;">'),
        ("{{ inputs.v }}", "&lt;b&gt;&#34;&amp;"),
        (
            "{% for v in [inputs.v] %}<i>{{ v ~ '!' }}</i>{% endfor %}",
            "<i>&lt;b&gt;&#34;&amp;!</i>",
        ),
        ("{{ inputs.v | safe }}", '<b>"&'),
        ("{{ [inputs.v, 1] | join('<br>' | safe) }}", "&lt;b&gt;&#34;&amp;<br>1"),
    ],
)
@pytest.mark.parametrize("make", [Pipeline.from_dict, received], ids=["trusted", "untrusted"])
def test_a_value_in_html_stays_text(engine, graph, tmp_path, make, html, sent):
    message = {"connection": "microsoft", "to": "a@example.com", "subject": "{{ inputs.v }}"}
    steps = {"it": {"uses": "outlook.send", "with": {**message, "html": html}}}

    engine.run(make({"name": "html", "steps": steps}, folder=tmp_path), {"v": '<b>"&'})

    [mail] = graph.mail.sent
    assert mail.fields["body"] == {"contentType": "HTML", "content": sent}
    assert mail.subject == '<b>"&'


def test_a_number_is_a_subject_and_null_is_no_recipient(send, graph):
    send(
        subject="{{ inputs.n }}",
        text="{{ inputs.n }}",
        cc="{{ inputs.cc }}",
        inputs={"n": 7, "cc": None},
    )

    assert [(mail.subject, mail.body) for mail in graph.mail.sent] == [("7", "7")]


def test_a_line_break_in_a_subject_or_a_name_becomes_a_space(send, graph):
    send(subject="Hi\r\nBcc: b@example.com", to="A\r\nX-Header: 1 <a@example.com>")

    [mail] = graph.mail.sent
    assert mail.subject == "Hi Bcc: b@example.com"
    assert mail.fields["toRecipients"][0]["emailAddress"]["name"] == "A X-Header: 1"


@pytest.mark.parametrize(
    "to",
    ["a@example.com, b@example.com", "b@example.com; A <a@example.com>", "a@example.com\nb", "A"],
)
def test_a_value_cannot_add_a_recipient(send, graph, to):
    assert "Write several as a list" in send(to="{{ inputs.to }}", inputs={"to": to}).error
    assert graph.requests == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"to": []}, "needs a recipient"),
        ({"to": [f"a{n}@example.com" for n in range(501)]}, "500 recipients at most"),
        ({"text": "a", "html": "b"}, "not both"),
    ],
)
def test_a_wrong_message_fails_the_check(send, settings, said):
    with pytest.raises(DefinitionError, match=said):
        send(**settings)


def test_tables_are_attached_as_workbooks(send, graph):
    query = {"uses": "table.query", "with": {"sql": "select '=1+1' as item, 3 as count"}}
    attachments = [
        "{{ data }}",
        {"name": "تقرير.xlsx", "data": {"Rows": ROWS}},
        {"name": "rows.csv", "data": ROWS},
        {"name": "note.txt", "data": "Hello"},
    ]

    send(needs={"rows": query}, attachments=attachments)

    files = graph.mail.sent[0].files
    for name, sheet in (("table.xlsx", "Sheet1"), ("تقرير.xlsx", "Rows")):
        cells = openpyxl.load_workbook(io.BytesIO(files[name]))[sheet]
        assert list(cells.values) == [("item", "count"), ("=1+1", 3)]
        assert cells["A2"].data_type == "s"
    assert files["rows.csv"] == "\ufeffitem,count\n'=1+1,3\n".encode()
    assert files["note.txt"] == b"Hello"


@pytest.mark.parametrize(
    ("attachments", "said"),
    [
        ("missing.pdf", "There is no file"),
        ([None], "not null"),
        ({"name": "a.pdf", "data": "a/path.pdf"}, "would make a damaged file"),
        ({"name": "a.docx", "data": ROWS}, "format of 'a.docx' is not known"),
    ],
)
def test_nothing_is_sent_without_its_attachment(send, graph, attachments, said):
    assert said in send(attachments=attachments).error
    assert graph.requests == []


def test_attachments_over_the_limit_are_refused_at_once(send, graph, tmp_path):
    with (tmp_path / "huge.bin").open("wb") as file:
        file.truncate(151 << 20)

    assert "sharepoint.write" in send(attachments="huge.bin").error and graph.requests == []


@pytest.mark.parametrize("sizes", [[0], [2_900_000], [3_000_000], [3 << 20], [2_000_000] * 2])
def test_attachments_near_each_threshold_arrive_whole(send, graph, tmp_path, sizes):
    files = {f"{at}.bin": LARGE[at : at + size] for at, size in enumerate(sizes)}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    assert len(send(attachments="*.bin").output["attachments"]) == len(sizes)
    assert [mail.files for mail in graph.mail.sent] == [files]


@pytest.mark.parametrize(
    ("request_", "reply", "after"),
    [
        ("none", None, False),
        ("PUT /link/.*", Refusal(429, headers={"Retry-After": 5}), False),
        ("PUT /link/.*", HANG_UP, True),
        ("PUT /link/.*", Refusal(404), False),
        ("POST .*/attachments", Refusal(504), True),
        (SENDING, Refusal(429, headers={"Retry-After": 5}), False),
        (SENDING, HANG_UP, True),
    ],
)
def test_a_large_message_is_sent_once_and_whole(send_large, graph, request_, reply, after):
    graph.fail(request_, reply, after=after)

    assert send_large().output["attachments"][1] == {"name": "large.bin", "bytes": len(LARGE)}
    [mail] = graph.mail.sent
    assert [(a.name, a.content) for a in mail.attachments] == [
        ("small.txt", b"small"),
        ("large.bin", LARGE),
    ]
    assert graph.mail.drafts == []


@pytest.mark.parametrize("request_", ["PUT /link/.*", SENDING])
def test_a_refused_message_leaves_no_draft(send_large, graph, request_):
    graph.fail(request_, Refusal(400, "ErrorMessageSizeExceeded"))

    error = send_large().error

    assert "ErrorMessageSizeExceeded" in error and "/link/" not in error
    assert graph.mail.sent == graph.mail.drafts == []


@pytest.mark.parametrize("reply", [HANG_UP, Refusal(500), Refusal(502), Refusal(504)])
def test_what_may_have_been_accepted_is_sent_again_only_when_asked(engine, send, graph, reply):
    graph.fail(SENDING, reply, after=True)

    done = send(keys={"retry": 3})

    assert "may have taken effect" in done.error
    with pytest.raises(RefusedError, match="--repeat"):
        engine.retry(done.run.id)
    assert len(graph.mail.sent) == 1
    assert engine.retry(done.run.id, repeat=["it"]).status == "completed"
    assert len(graph.mail.sent) == 2


def test_a_draft_that_may_be_on_its_way_is_left_alone(send_large, graph):
    graph.fail(SENDING, HANG_UP)

    assert "may have taken effect" in send_large(keys={"retry": 3}).error
    assert len(graph.sent_to(SENDING)) == len(graph.mail.drafts) == 1


def test_a_dry_run_sends_nothing(engine, graph):
    message = {"connection": "microsoft", "to": "a@example.com", "subject": "Hi"}
    steps = {"send": {"uses": "outlook.send", "with": message}}

    run = engine.run(Pipeline.from_dict({"name": "dry", "steps": steps}), dry_run=True)

    assert run.status == "completed" and graph.requests == []
