"""When a rerun reads a source again."""

from dataclasses import replace

import pytest

from tests.support.http_server import Reply

THEN, LATER = "Fri, 01 Jan 2010 00:00:00 GMT", "Fri, 01 Jan 2010 00:00:09 GMT"


def versioned(body, header, condition, version, type="application/json"):
    def answer(request):
        status = 304 if request.headers[condition] == version else 200
        return Reply(body, status, type, {header: version})

    return answer


@pytest.fixture
def rerun(engine):
    def run(done):
        again = engine.rerun(done.run.id)
        return again.steps["it"].reused, again.output

    return run


@pytest.mark.parametrize(
    ("header", "condition", "old", "new"),
    [
        ("ETag", "If-None-Match", 'W/"1"', 'W/"2"'),
        ("Last-Modified", "If-Modified-Since", THEN, LATER),
    ],
)
def test_a_rerun_asks_whether_the_source_changed(http, server, rerun, header, condition, old, new):
    done = http(server.serve(versioned([1], header, condition, old)))

    assert rerun(done) == (True, [1])
    assert server.requests[-1].headers[condition] == old
    server.serve(versioned([2], header, condition, new))
    assert rerun(done) == (False, [2])


def test_a_change_within_the_second_of_reading_is_noticed(http, server, rerun):
    def serve(body):
        answer = versioned(body, "Last-Modified", "If-Modified-Since", THEN)
        return server.serve(
            lambda request: replace(one := answer(request), headers={**one.headers, "Date": THEN})
        )

    done = http(serve([1]))

    assert rerun(done) == (True, [1])
    serve([2])
    assert rerun(done) == (False, [2])


def test_a_source_that_cannot_be_asked_leaves_the_old_output(http, server, rerun):
    plain = http(server.serve([1]))
    tagged = http(server.serve(Reply([2], headers={"ETag": '"1"'})))
    server.serve(Reply(status=503))

    assert [rerun(plain), rerun(tagged)] == [(True, [1]), (True, [2])]
    assert len(server.requests) == 3


def test_a_source_that_is_gone_fails_the_rerun(http, server, rerun):
    done = http(server.serve(Reply([1], headers={"ETag": '"1"'})))
    server.serve(Reply(status=404))

    assert rerun(done) == (False, None)


def test_the_question_carries_the_credentials_and_a_new_connection_reads_again(
    engine, step, server, rerun
):
    page = versioned("<p>Hello</p>", "ETag", "If-None-Match", '"1"', "text/html")
    server.serve(page)
    engine.set_connection("api", "http", {"base_url": server.url, "token": "first-token"})
    done = step("web.read", "it", connection="api", selector="p")

    assert rerun(done)[0] is True
    assert server.requests[-1].headers["Authorization"] == "Bearer first-token"
    engine.set_connection("api", "http", {"base_url": server.url, "token": "other-token"})
    assert rerun(done)[0] is False


def test_a_rerun_keeps_what_only_new_delivered(http, server, rerun):
    done = http(server.serve(Reply([1], headers={"ETag": '"1"'})), only_new=True, as_="json")
    server.serve(Reply([1, 2], headers={"ETag": '"2"'}))

    assert rerun(done) == (True, [1])
