from falaj import Engine
from tests.support.gate import Gate
from tests.support.steps import PATIENCE, call, document


def test_run_rides_out_a_postgres_crash_and_reruns_no_step(postgres_server, tmp_path):
    gate, calls, url = Gate(), [], postgres_server.new_database()
    steps = {
        "before": call(lambda: calls.append("before")),
        "during": call(gate.hold, needs="before", effect="once"),
        "after": call(lambda: calls.append("after"), needs="during"),
    }
    with Engine(url, home=tmp_path) as engine, Engine(url, home=tmp_path) as bystander:
        run = engine.start(document(steps))
        gate.wait_for_entry()

        postgres_server.crash()
        try:
            gate.open()
            assert gate.left.wait(PATIENCE)
            calls_while_down = list(calls)
        finally:
            postgres_server.start()

        assert bystander.wait(run, timeout=PATIENCE).status == "completed"
    assert (calls_while_down, calls, gate.calls) == (["before"], ["before", "after"], 1)
