"""What `http.request` sends."""

from datetime import date
from decimal import Decimal
from email import message_from_bytes

import pytest

from falaj import DefinitionError, Pipeline
from falaj.contract.step_type import require_step_type
from tests.support.http_server import Reply, in_turn

AWKWARD = "a&b=c #d/../é+%20?"


@pytest.mark.parametrize("method", ["get", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"])
def test_each_method_is_sent(http, server, method):
    output = http(server.serve({"ok": True}), method=method).output

    assert [request.method for request in server.requests] == [method.upper()]
    assert output == (None if method == "HEAD" else {"ok": True})


@pytest.mark.parametrize(
    ("written", "effect"),
    [
        ({}, "none"),
        ({"method": "head"}, "none"),
        ({"method": "PUT", "json": 1}, "repeatable"),
        ({"method": "DELETE"}, "repeatable"),
        ({"method": "PATCH"}, "once"),
        ({"json": {}}, "once"),
        ({"method": "{{ inputs.method }}"}, "once"),
    ],
)
def test_a_dry_run_sends_only_what_has_no_effect(engine, server, written, effect):
    steps = {"it": {"uses": "http.request", "with": {"url": server.serve({}), **written}}}

    run = engine.run({"name": "t", "steps": steps}, {"method": "GET"}, dry_run=True)

    assert (run.status, len(server.requests)) == ("completed", int(effect == "none"))
    assert require_step_type("http.request").effect_with(written) == effect


def test_values_in_the_query_and_headers_stay_text(http, server):
    query = {"q": "{{ inputs.q }}", "on": True, "tag": [1, 2], "no": None, "day": date(2026, 1, 2)}
    url = server.serve({}) + "?sig=a%2Fb,c&q=old"

    assert http(url, inputs={"q": AWKWARD}, query=query, headers={"X-Name": "مسقط"}).output == {}

    [request] = server.requests
    assert request.query["q"] == AWKWARD
    assert request.target.startswith("/it?sig=a%2Fb,c&q=a%26")
    assert request.target.endswith("&on=true&tag=1&tag=2&day=2026-01-02")
    assert request.headers["X-Name"].encode("latin-1").decode() == "مسقط"


def test_a_line_break_cannot_add_a_header(http, server):
    done = http(server.serve({}), inputs={"v": "x\r\nAdmin: 1"}, headers={"A": "{{ inputs.v }}"})

    assert "line break" in done.error and "Admin" not in done.error
    assert server.requests == []


def test_json_is_sent_with_exact_numbers(http, server):
    value = {"sum": Decimal("12345678901234567890.10"), "id": 2**70, "on": date(2026, 1, 2)}

    assert http(server.serve({}), inputs={"v": value}, json="{{ inputs.v }}").output == {}

    [request] = server.requests
    assert (request.method, request.headers["Content-Type"]) == ("POST", "application/json")
    assert request.body == b'{"sum":12345678901234567890.10,"id":%d,"on":"2026-01-02"}' % 2**70


def test_a_table_is_sent_as_rows_and_a_download_as_a_body(run_steps, server, tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,x\n")
    source, url = server.serve(Reply(b"\0\1", type="image/png"), "/a"), server.serve({})

    def send(need, **body):
        return {"uses": "http.request", "needs": need, "with": {"url": url, **body}}

    steps = {
        "table": {"uses": "csv.read", "with": {"path": "in.csv"}},
        "file": {"uses": "http.request", "with": {"url": source}},
        "rows": send("table", json={"rows": "{{ data }}"}),
        "bytes": send("file", body="{{ data }}"),
    }

    assert run_steps(steps).status == "completed"
    assert {(one.headers["Content-Type"], one.body) for one in server.requests_to("/it")} == {
        ("application/json", b'{"rows":[{"a":1,"b":"x"}]}'),
        ("image/png", b"\0\1"),
    }


@pytest.mark.parametrize(
    ("settings", "media_type", "body"),
    [
        (
            {"form": {"a": "x&y", "b": [1, 2]}},
            "application/x-www-form-urlencoded",
            b"a=x%26y&b=1&b=2",
        ),
        ({"body": "é"}, "text/plain; charset=utf-8", "é".encode()),
        ({"body": "<a/>", "headers": {"Content-Type": "text/xml"}}, "text/xml", b"<a/>"),
        ({"body": {"a": 1}}, "application/json", b'{"a":1}'),
        ({"json": None}, "application/json", b"null"),
    ],
)
def test_each_kind_of_body_goes_with_its_media_type(http, server, settings, media_type, body):
    assert http(server.serve({}), **settings).output == {}

    [request] = server.requests
    assert (request.headers.get_all("Content-Type"), request.body) == ([media_type], body)


def test_uploads_are_whole_on_every_try(http, server, tmp_path):
    content = bytes(range(256)) * 5000
    (tmp_path / "a.pdf").write_bytes(content)
    url = server.serve(in_turn(Reply(status=429), {}, Reply(status=429), {}))

    assert http(url, upload="a.pdf").output == {}
    assert http(url, files={"doc": "a.pdf"}, form={"note": "é"}).output == {}

    assert [request.body for request in server.requests[:2]] == [content, content]
    for request in server.requests[2:]:
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        parts = message_from_bytes(head + request.body).get_payload()
        found = [(part.get_filename(), part.get_payload(decode=True)) for part in parts]
        assert found == [(None, "é".encode()), ("a.pdf", content)]


def test_a_number_that_json_lacks_is_refused(http, server):
    done = http(server.serve({}), inputs={"v": float("nan")}, json=["{{ inputs.v }}"])

    assert "nan, which JSON cannot hold" in done.error


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"url": "file:///notes.txt"}, "must start with https:// or http://, not file://"),
        ({"url": "example.test/a"}, "or follow a 'connection'"),
        ({"json": 1, "body": "x"}, "one body, not 'json' and 'body'"),
        ({"query": {"a": {"b": 1}}}, "use `| tojson`"),
        ({"headers": {"Content-Length": 1}}, "follows from the body"),
        ({"paging": {"by": "cursor"}}, "takes either 'next' or 'next_header'"),
        ({"paging": {"by": "link", "param": "p"}}, "by link takes no 'param'"),
        ({"paging": {"by": "page", "max_page": 1}}, "Did you mean 'max_pages'?"),
        ({"as": "file", "records": "a"}, "'as: file' has no records"),
        ({"encoding": "hex"}, "must name a text encoding"),
        ({"idle_timeout": 0}, "greater than 0"),
    ],
)
def test_wrong_settings_fail_the_check(settings, complaint):
    steps = {"it": {"uses": "http.request", "with": {"url": "https://a.test", **settings}}}

    with pytest.raises(DefinitionError) as raised:
        Pipeline.from_dict({"name": "t", "steps": steps})

    assert complaint in str(raised.value)


def test_templates_may_stand_for_any_setting(http, server):
    given = {"url": server.serve([]), "method": "GET", "most": 2, "wait": "5s", "h": {"a": 1}}
    templates = {"method": "{{ inputs.method }}", "idle_timeout": "{{ inputs.wait }}"}
    paging = {"by": "page", "max_pages": "{{ inputs.most }}"}

    done = http(
        "{{ inputs.url }}", inputs=given, paging=paging, headers="{{ inputs.h }}", **templates
    )

    assert done.output.height == 0


@pytest.mark.parametrize("url", ["http://", "http://a:port/", "http://a:99999/", "http://[::1/"])
def test_a_broken_url_is_named(http, url):
    assert http(url).error.startswith("'url' is not")


def test_steps_share_a_socket_but_no_cookies(http, server):
    url = server.serve(Reply({}, headers={"Set-Cookie": "session=abc"}))

    assert [http(url).output for _ in range(2)] == [{}, {}]

    first, second = server.requests
    assert (second.client_port, second.headers["Cookie"]) == (first.client_port, None)


def test_a_workbook_goes_as_one_where_the_system_lists_no_types(
    http, server, tmp_path, monkeypatch
):
    monkeypatch.setattr("mimetypes.guess_type", lambda _: (None, None))
    (tmp_path / "a.xlsx").write_bytes(b"PK")

    assert http(server.serve({}), upload="a.xlsx").output == {}
    assert server.requests[0].headers["Content-Type"].endswith("spreadsheetml.sheet")
