import pytest

from falaj import Engine
from tests.support.gate import Gate
from tests.support.postgres import PostgresServer
from tests.support.steps import PATIENCE, call, document


@pytest.fixture
def own_server(postgres_server):
    """Recovery syncs every file, which is slow on a server that holds other tests' databases."""
    server = PostgresServer(postgres_server.programs)
    server.start()
    yield server
    server.remove()


def test_run_rides_out_a_postgres_crash_and_reruns_no_step(own_server, tmp_path):
    gate, calls, url = Gate(), [], own_server.new_database()
    steps = {
        "before": call(lambda: calls.append("before")),
        "during": call(gate.hold, needs="before", effect="once"),
        "after": call(lambda: calls.append("after"), needs="during"),
    }
    with Engine(url, home=tmp_path) as engine, Engine(url, home=tmp_path) as bystander:
        run = engine.start(document(steps))
        gate.wait_for_entry()

        own_server.crash()
        try:
            gate.open()
            assert gate.left.wait(PATIENCE)
            calls_while_down = list(calls)
        finally:
            own_server.start()

        assert bystander.wait(run, timeout=PATIENCE).status == "completed"
    assert (calls_while_down, calls, gate.calls) == (["before"], ["before", "after"], 1)
