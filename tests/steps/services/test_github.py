"""`http.request` through a `github` connection."""

from functools import partial

import pytest

from falaj.contract.errors import RefusedError
from tests.support.github import ARCHIVE_TOKEN, TOKEN, FakeGitHub
from tests.support.http_server import Reply
from tests.support.services import Refusal

COMMENTS = "/repos/acme/shop/issues/7/comments"
SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes."


@pytest.fixture
def github(connected):
    fake = connected(FakeGitHub())
    fake.route("POST", COMMENTS, lambda _: Reply({"id": 1}, 201))
    return fake


@pytest.fixture
def call(step, github):
    return partial(step, "http.request", connection="github")


def test_every_page_is_read_with_githubs_headers(call, github):
    pulls = [{"number": number} for number in range(250)]
    github.route("GET", "/repos/acme/shop/pulls", lambda request: github.paged(request, pulls))

    done = call(url="/repos/acme/shop/pulls", query={"per_page": 500}, paging={"by": "link"})

    assert done.output.to_dicts() == pulls
    sent = [(r.headers["Accept"], r.headers["X-GitHub-Api-Version"]) for r in github.requests]
    assert sent == [("application/vnd.github+json", "2022-11-28")] * 3


def test_a_step_may_ask_for_another_media_type(call, github):
    github.route("GET", "/it", lambda r: Reply("diff --git", type=r.headers["Accept"]))

    done = call(url="/it", headers={"Accept": "application/vnd.github.diff"}, as_="text")

    assert done.output == "diff --git"
    assert github.requests[0].headers.get_all("Accept") == ["application/vnd.github.diff"]


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (Refusal(403, message=SECONDARY, headers={"retry-after": 7}), 7),
        (Refusal(403, headers={"retry-after": 7, "x-ratelimit-remaining": 0}), 7),
        (Refusal(403, message=SECONDARY), 60),
        (Refusal(429), 60),
    ],
)
def test_a_rate_limit_is_waited_out(call, github, refusal, seconds):
    github.fail("POST .*", refusal)

    assert call(url=COMMENTS, json={"body": "Hello"}).output == {"id": 1}
    assert [int(wait) for wait in github.waits] == [seconds]


def test_a_spent_allowance_is_waited_out_by_githubs_clock(call, github):
    github.remaining, github.resets_at = 0, github.now + 300

    assert call(url=COMMENTS, json={"body": "Hello"}).output == {"id": 1}
    assert [int(wait) for wait in github.waits] == [301]


def test_an_allowance_that_returns_too_late_says_when(call, github):
    github.remaining = 0

    assert "asks for a wait of 3601s" in call(url="/rate_limit").error
    assert github.waits == []


def test_a_lack_of_permission_is_final(call, github):
    github.fail("POST .*", Refusal(403, message="Resource not accessible by integration"))

    assert "not accessible" in call(url=COMMENTS, json={}, keys={"retry": 3}).error
    assert len(github.requests) == 1


def test_an_archive_is_fetched_from_another_host_without_the_token(call, github):
    github.archives["acme/shop", "main"] = b"\x1f\x8b archive"

    output = call(url="/repos/acme/shop/tarball/main", full_response=True).output

    assert output["body"].name == "acme-shop.tar.gz"
    assert output["body"].read_bytes() == b"\x1f\x8b archive"
    assert ARCHIVE_TOKEN not in output["url"]
    assert TOKEN not in str(github.codeload.requests[0].headers)


def test_the_connection_can_be_tested(engine, github):
    assert "answered 200" in engine.test_connection("github")

    github.connect(engine, token="ghp_another00000000")
    with pytest.raises(RefusedError, match="Bad credentials"):
        engine.test_connection("github")
