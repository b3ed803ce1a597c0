"""What every request to Microsoft Graph does: signing in, paging and waiting."""

from functools import partial

import pytest

from falaj.contract.errors import InputError, RefusedError
from falaj.execution.receiving import received
from tests.support.graph import CLIENT_SECRET
from tests.support.graph_mail import MAILBOX
from tests.support.http_server import HANG_UP, Host, Reply
from tests.support.services import Refusal

LISTING = "GET .*/mailFolders/.*/messages"


@pytest.fixture
def read(step, graph):
    graph.mail.receive("One")
    return partial(step, "outlook.read", connection="microsoft")


def test_one_token_serves_many_steps_and_is_renewed_once_it_expires(read, graph):
    assert len(read().output) == len(read().output) == 1
    assert len(graph.login.requests) == 1

    graph.fail(LISTING, lambda _: setattr(graph, "now", graph.now + 3600))

    assert len(read().output) == 1
    assert len(graph.login.requests) == 2


@pytest.mark.parametrize(
    ("reply", "least"),
    [
        (Refusal(429, "TooManyRequests", headers={"Retry-After": "12.5"}), 12.5),
        (Refusal(503, headers={"Retry-After": "30"}), 30),
        (Refusal(429), 0.5),
        (Refusal(504), 0.5),
        (Reply("<html>Sign in</html>", type="text/html"), 0.5),
    ],
)
@pytest.mark.parametrize("request_", [LISTING, "GET .*/messages/AAk.*", r"POST .*/\$batch"])
def test_a_passing_failure_is_waited_out(read, graph, reply, least, request_):
    if isinstance(reply, Reply) and "AAk" in request_:
        reply = Refusal(502)
    graph.fail(request_, reply)

    assert read().output["subject"].to_list() == ["One"]
    assert len(graph.waits) == 1 and least <= graph.waits[0] <= least + 0.5


def test_a_batch_that_is_throttled_in_part_may_say_so_with_a_424(read, graph):
    def throttled(request):
        parts = request.json["requests"]
        answers = [{"id": p["id"], "status": 429, "headers": {"retry-after": 9}} for p in parts]
        return Reply({"responses": answers}, 424)

    graph.fail(r"POST .*/\$batch", throttled)

    assert len(read().output) == 1 and int(graph.waits[0]) == 9


def test_a_next_link_to_another_origin_is_not_followed(read, graph):
    with Host(lambda _: {"value": []}) as elsewhere:
        graph.fail(LISTING, {"value": [], "@odata.nextLink": f"{elsewhere.url}/v1.0/more"})

        assert f"The next page is at {elsewhere.url}" in read().error
        assert elsewhere.requests == []


def test_a_redirect_to_another_origin_gets_no_token(read, graph):
    with Host(lambda _: {"value": []}) as elsewhere:
        graph.fail(LISTING, Reply(status=307, headers={"Location": elsewhere.url}))
        read()

        assert [request.headers["Authorization"] for request in elsewhere.requests] == [None]


def test_pages_that_go_round_fail_the_step(read, graph):
    graph.fail(LISTING, lambda r: {"value": [], "@odata.nextLink": graph.url + r.target})

    assert "never end" in read().error


def test_a_lack_of_permission_is_final_and_says_where_to_look(read, graph):
    graph.fail(LISTING, Refusal(403, "ErrorAccessDenied", "Access is denied."), times=9)

    error = read(keys={"retry": 3}).error

    assert "403 ErrorAccessDenied: Access is denied. Check the application's permissions" in error
    assert len(graph.sent_to(LISTING)) == 1


def test_no_credential_shows_in_an_error_or_a_log(read, graph):
    def echo(request):
        return Refusal(503, message=f"{request.headers['Authorization']} {CLIENT_SECRET}")

    graph.fail(LISTING, echo, times=99)
    done = read()

    for secret in (CLIENT_SECRET, *graph.tokens):
        assert "answered 503" in done.log and secret not in done.error + done.log


def test_steps_keep_to_four_requests_at_once_for_a_mailbox(run_steps, graph):
    graph.latency = 0.01
    message = {"connection": "microsoft", "to": "a@example.com", "subject": "{{ item }}!"}
    sending = {"send": {"uses": "outlook.send", "with": message}}

    run = run_steps(
        {"each": {"uses": "for_each", "with": {"items": [*range(24)]}, "steps": sending}}
    )

    assert run.status == "completed" and len(graph.mail.sent) == 24
    assert graph.most_at_once <= 4 and graph.waits == []


def test_http_request_reaches_the_rest_of_graph_with_the_same_ids(read, step, graph):
    [id] = read().output["id"]
    url = f"/users/{MAILBOX}/messages/{{{{ inputs.id | urlencode }}}}"

    done = step("http.request", inputs={"id": id}, connection="microsoft", url=url)

    assert done.output["id"] == id


def test_an_untrusted_document_reaches_its_connection_and_nothing_else(engine, graph, tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    (tmp_path / "other.txt").write_text("other")
    graph.site.put("a.csv", "count\n3\n")

    def run(uses, **settings):
        step = {"uses": uses, "with": {"connection": "microsoft", **settings}}
        return engine.run(received({"name": "p", "steps": {"it": step}}, folder))

    sent = run("outlook.send", to="a@example.com", subject="Hi", attachments="../other.txt")
    assert "outside the workspace's folder" in sent.error.message
    assert run("sharepoint.read", path="a.csv").error.type == "OutOfBoundsError"
    assert graph.mail.sent == graph.storage.requests == []
    graph.links_url = graph.url
    assert run("sharepoint.read", path="a.csv").output.rows() == [(3,)]


def test_a_step_works_the_same_in_a_process(read, graph):
    new = partial(read, only_new=True, keys={"runs_in": "process"})

    assert (len(new().output), len(new().output)) == (1, 0)
    assert "deltatoken" in graph.requests[-1].target


def test_a_connection_of_another_type_is_refused(read, engine):
    engine.set_connection("plain", "http", {"base_url": "https://api.example.com"})

    assert "needs a connection of the type 'microsoft'" in read(connection="plain").error


def test_the_connection_says_what_it_can_reach(engine, graph):
    said = engine.test_connection("microsoft")
    assert "can read the mailbox" in said and "can read the site" in said

    graph.fail("GET .*/users/.*", Refusal(403))
    assert "may not read the mailbox" in engine.test_connection("microsoft")

    graph.connect(engine, mailbox=None, site=None)
    assert "Set 'mailbox' or 'site'" in engine.test_connection("microsoft")


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"client_secret": "a-wrong-secret"}, "invalid_client"),
        ({"tenant": "other.example"}, "No such tenant"),
        ({"mailbox": "nobody@acme.example"}, "ErrorInvalidUser"),
        ({"site": "acme.sharepoint.example/sites/none"}, "There is no site at"),
    ],
)
def test_a_connection_that_does_not_work_says_why(engine, graph, fields, said):
    graph.connect(engine, **fields)

    with pytest.raises(RefusedError, match=said):
        engine.test_connection("microsoft")


def test_the_address_of_a_page_is_answered_with_the_sites(engine, graph):
    page = "https://acme.sharepoint.example/sites/hr/Shared%20Documents/Forms/AllItems.aspx?id=1"

    with pytest.raises(InputError, match=r"such as https://acme\.sharepoint\.example/sites/hr\."):
        graph.connect(engine, site=page)


def test_a_read_whose_connection_breaks_is_sent_again(read, graph):
    graph.fail(LISTING, HANG_UP)

    assert len(read().output) == 1
