import json
import os
import signal
import urllib.request

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from falaj import Pipeline
from tests.support.commands import run_here
from tests.support.http_server import Host, Reply
from tests.support.programs import free_port
from tests.support.steps import call, document, eventually, fail, python, value
from tests.workflows import kit

CODE = """
import os, pathlib, time
from helper import GREETING

def greet(): return GREETING

def hold(ctx):
    pathlib.Path(f"held-{os.getpid()}").touch()
    while not pathlib.Path("released").exists():
        time.sleep(0.01)
    return os.getpid()
"""


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "work.py").write_text(CODE)
    (folder / "helper.py").write_text("GREETING = 'hello'")
    return lambda steps: Pipeline.from_dict(document(steps), folder=folder)


def pids(engine, count):
    return eventually(lambda: len(found := engine.workers()) == count and [w.pid for w in found])


def test_supervised_workers_are_replaced_and_all_hand_their_runs_back_on_sigterm(
    postgres, host, project, start_falaj, tmp_path
):
    client, supervisor = host(".falaj", work=False), start_falaj("worker", "--processes", 2)
    first = pids(client, 2)
    os.kill(first[0], signal.SIGKILL)
    eventually(lambda: first[0] not in pids(client, 2))
    run = client.start(project({"a": call("work:hold")}))
    eventually(lambda: list(tmp_path.glob("held-*")))
    listed = run_here("workers", "--json").json
    assert sorted(worker["runs"] for worker in listed) == [0, 1]

    supervisor.terminate()

    assert supervisor.wait() == 0
    assert (client.workers(), client.get(run).status) == ([], "queued")


def test_workers_stop_when_their_supervisor_is_killed(host, start_falaj):
    client, supervisor = host(".falaj"), start_falaj("worker", "--processes", 1)
    pids(client, 2)
    supervisor.kill()
    pids(client, 1)


def test_supervisor_exits_once_all_are_idle(host, falaj):
    client = host(".falaj", work=False)
    runs = [client.start(document({"a": value(n)})) for n in range(20)]

    done = falaj("worker", "--processes", 2, "--until-idle", "--json")

    assert (done.returncode, json.loads(done.stdout)) == (0, {"stopped": "idle"})
    assert [client.get(run).output for run in runs] == list(range(20))


def test_worker_without_the_checkout_runs_a_published_pipeline(
    postgres, host, project, falaj, tmp_path
):
    folder, client = tmp_path / "project", host(".falaj", work=False)
    (folder / "child.json").write_text(json.dumps(document({"a": call("work:greet")}, name="c")))
    steps = {"child": kit.child("child.json"), "own": call("work:greet", runs_in="process")}
    steps["inline"] = python("import helper\ndef run(): return helper.GREETING")
    client.publish(project(steps))
    folder.rename(tmp_path / "gone")
    run = client.start("test")

    falaj("worker", "--until-idle")

    assert client.get(run).output == dict.fromkeys(steps, "hello"), client.get(run).error


def test_busy_pipeline_does_not_starve_another(database, host, monkeypatch):
    monkeypatch.setenv("FALAJ_DATABASE_URL", database)
    monkeypatch.setenv("FALAJ_MAX_RUNS", "4")
    client = host("home", work=False)
    busy = [client.start(document({"a": value(1)}, name="busy")) for _ in range(40)]
    quiet = client.start(document({"a": value(1)}, name="quiet"))

    host("home").work(until_idle=True)

    began = [client.get(run).steps["a"].started_at for run in (quiet, *busy)]
    assert sum(other < began[0] for other in began) < 4


def test_json_logs_and_metrics_tell_of_each_attempt_and_run_and_hold_no_data(
    host, start_falaj, tmp_path
):
    client, port = host(".falaj", work=False), free_port()
    with open("log", "w") as log:
        words = ("worker", "--log-format", "json", "--metrics", port)
        worker = start_falaj(*words, port=port, stderr=log)
    steps = {"a": value("canary"), "b": python("def run(data): raise ValueError(data)", needs="a")}
    run = client.wait(client.start(document(steps)))

    def scrape():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            return answer.read().decode()

    place = 'environment="development",pipeline="test"'
    eventually(
        lambda: f'falaj_runs_total{{{place},status="failed",workspace="default"}} 1.0' in scrape()
    )
    metrics = scrape()
    worker.terminate()
    worker.wait()

    assert f'falaj_attempts_total{{{place},status="completed",uses="value"' in metrics
    assert "falaj_commit_seconds_count" in metrics and "falaj_runs_queued{" in metrics
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    told = [(n.get("step"), n["status"], n.get("error")) for n in lines if n.get("run") == run.id]
    assert told == [("a", "completed", None), *((s, "failed", "ValueError") for s in ("b", None))]
    assert "canary" not in metrics + json.dumps(lines)


def test_run_is_one_trace_across_workers_and_nothing_is_sent_unless_asked(
    closing, host, monkeypatch
):
    spans = {}

    def collect(request):
        sent = ExportTraceServiceRequest.FromString(request.body).resource_spans
        spans.update({s.name: s for r in sent for scope in r.scope_spans for s in scope.spans})
        return Reply()

    address = closing(Host(collect)).url
    steps = {"a": value(1), "b": call(fail, needs="a", breakpoint=True)}
    unasked = host("home", work="own")
    unasked.run(document({"quiet": value(1)}))
    assert unasked._engine._backend.worker.services.observers == []
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", address)

    with host("home", work="own") as first:
        run = first.run(document(steps))
    with host("home", work="own") as second:
        run = second.resume(run)

    whole = spans["test"]
    assert sorted(spans) == ["a", "b", "test"]
    assert {(spans[n].trace_id, spans[n].parent_span_id) for n in "ab"} == {
        (whole.trace_id, whole.span_id)
    }
    assert [spans[name].status.message for name in ("a", "b")] == ["", "ValueError"]
    assert whole.end_time_unix_nano / 1e9 == pytest.approx(run.ended_at.timestamp(), abs=0.001)
