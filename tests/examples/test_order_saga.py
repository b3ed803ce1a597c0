import hmac
import io
import json
from base64 import b64encode

import pytest

from falaj.testing import Harness
from tests.support.paths import EXAMPLES
from tests.support.serving import served

NAME = "order-saga"
KEY = b"the shop's signing key.."
UNDONE = ["Reserved", "Charged", "Refunded", "Released"]


def deeds(engine, run):
    return [line.text.split()[0] for line in engine.logs(run)]


def place(server, clock, delivery, order):
    [hook] = server.engine.triggers()
    body, time = json.dumps(order), str(int(clock.now()))
    proof = b64encode(hmac.digest(KEY, f"{delivery}.{time}.{body}".encode(), "sha256")).decode()
    headers = {
        "webhook-id": delivery,
        "webhook-timestamp": time,
        "webhook-signature": f"v1,{proof}",
        "content-type": "application/json",
    }
    return server.anyone.post(hook.path, content=body, headers=headers).json()


def test_an_order_starts_once_by_hand_or_by_webhook_and_a_cancel_undoes_it(
    example, clock, monkeypatch
):
    example.run("run", 3)
    example.run("approve", 3)
    assert '{"payment": "payment-1042", "tracking": "TR-7"}' in example.run("signal").out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"whsec_" + b64encode(KEY))))
    example.run("secret")
    example.run("publish")

    example.take("serve")
    with served(None, example.home, clock) as server:
        assert place(server, clock, "a", {"id": 1042, "total": 900})["outcome"] == "duplicate"
        placed = place(server, clock, "b", {"id": 1043, "total": 19.9})
        assert server.engine.wait(placed["id"]).waiting_for[0].remaining == ("shipped",)

        example.run("cancel", 1)

        assert deeds(server.engine, placed["id"]) == UNDONE
        assert deeds(server.engine, "order-1042") == ["Reserved", "Charged"]
    assert "Charged 19.9 for order 1043" in example.run("logs").out


@pytest.fixture
def saga():
    with Harness(EXAMPLES / NAME / "pipeline.yaml") as harness:
        yield harness.allow("charge").allow("charge.compensate")


def test_a_rejected_order_is_released_and_never_charged(saga):
    saga.run({"order": "1", "amount": 900})
    run = saga.reject()

    assert run.error.message == "The order was declined."
    assert deeds(saga.engine, run) == ["Reserved", "Released"]


def test_an_order_that_never_ships_is_refunded(saga):
    saga.fire("placed", {"id": 1, "total": 20})
    assert saga.advance("2d").status == "waiting"
    run = saga.advance("2d")

    assert (run.status, run.error.step) == ("failed", "shipping")
    assert deeds(saga.engine, run) == UNDONE
