import socket
import threading

import pytest

from falaj.contract.errors import RefusedError
from tests.support.http_server import HANG_UP, Reply, in_turn, redirect

CUT = Reply('{"a": 1234}', cut_at=5)


@pytest.mark.parametrize(
    "setback", [*(Reply(status=s) for s in (408, 429, 500, 502, 503, 504)), HANG_UP, CUT]
)
@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_a_repeatable_request_outlives_a_transient_failure(http, server, setback, method):
    done = http(server.serve(in_turn(setback, {"ok": 1})), method=method)

    assert done.output == {"ok": 1} and "Trying again" in done.log


def test_retries_back_off_and_end(http, server, waits):
    done = http(server.serve(Reply("down for repairs", 503)))

    assert done.error.endswith("503 Service Unavailable: down for repairs. It was tried 4 times.")
    assert all(
        least <= wait <= least * 1.25 for least, wait in zip([0.5, 1, 2], waits, strict=True)
    )


def test_the_steps_own_retry_follows_when_those_inside_it_are_off(http, server, waits):
    done = http(server.serve(in_turn(Reply(status=503), {})), max_retries=0, keys={"retry": 2})

    assert (done.output, done.run.steps["it"].attempts, waits) == ({}, 2, [])


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (429, {"Retry-After": "30"}),
        (403, {"Retry-After": "30"}),
        (
            503,
            {
                "Retry-After": "Fri, 01 Jan 2010 00:00:30 GMT",
                "Date": "Fri, 01 Jan 2010 00:00:00 GMT",
            },
        ),
    ],
)
def test_retry_after_is_obeyed_even_for_a_post(http, server, waits, status, headers):
    url = server.serve(lambda _: {} if sum(waits) >= 30 else Reply(status=status, headers=headers))

    assert http(url, json={}).output == {}
    assert len(waits) == 1 and waits[0] <= 30.5


@pytest.mark.parametrize(
    ("retry_after", "said", "tries"),
    [
        ("3600", "asks for a wait of 1h", 1),
        ("9" * 400, "asks for a wait", 1),
        ("0", "21 times", 21),
        ("soon", "8 times", 8),
    ],
    ids=range(4),
)
def test_waiting_on_a_rate_limit_is_bounded(http, server, retry_after, said, tries):
    done = http(server.serve(Reply(status=429, headers={"Retry-After": retry_after})))

    assert said in done.error and len(server.requests) == tries


@pytest.mark.parametrize("setback", [HANG_UP, CUT, Reply(status=502), Reply(status=504)])
def test_a_post_that_may_have_been_accepted_is_never_sent_again(http, server, setback):
    done = http(server.serve(in_turn(setback, {})), json={}, keys={"retry": 3})

    assert "may have taken effect" in done.error
    with pytest.raises(RefusedError, match="--repeat"):
        done.engine.retry(done.run.id)
    assert len(server.requests) == 1


@pytest.mark.parametrize("status", [500, 503])
def test_a_post_that_failed_is_left_to_the_steps_own_retry(http, server, status):
    done = http(server.serve(in_turn(Reply(status=status), {})), json={})

    assert f"answered {status}" in done.error and len(server.requests) == 1


def test_a_post_is_not_sent_again_when_reading_its_result_fails(http, server):
    url = server.serve(redirect(303, server.serve(Reply(status=503), "/result")))

    done = http(url, json={}, keys={"retry": 3})

    assert "was accepted, but then: GET" in done.error
    assert [request.method for request in server.requests] == ["POST"] + ["GET"] * 4


def test_a_post_whose_answer_cannot_be_read_is_said_to_be_accepted(http, server):
    error = http(server.serve("OK"), json={}).error

    assert "was accepted, but then" in error and "is not valid JSON" in error


def test_a_post_that_never_left_is_tried_again(http, waits):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = http(f"http://127.0.0.1:{deaf.getsockname()[1]}/", json={})

    assert "could not connect" in done.error and "refused" in done.error and len(waits) == 3


@pytest.mark.parametrize(
    ("settings", "said"),
    [({"idle_timeout": "50ms"}, "was silent"), ({"keys": {"timeout": "50ms"}}, "is unknown")],
)
def test_a_silent_server_is_given_up_on(http, server, settings, said):
    release = threading.Event()
    try:
        done = http(server.serve(lambda _: release.wait()), json={}, **settings)
    finally:
        release.set()

    assert said in done.error and len(server.requests) <= 1
