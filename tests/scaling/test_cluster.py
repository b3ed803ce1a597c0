import os
import sys
from contextlib import ExitStack

import pytest

from falaj import Pipeline
from tests.support.commands import run_here
from tests.support.programs import free_port, is_gone, running
from tests.support.steps import (
    UNTIL_CANCELLED,
    call,
    document,
    eventually,
    for_each,
    output_when_cancelled,
    python,
)

CODE = """
import os, signal, time
import polars as pl

def make(): return pl.DataFrame({"n": range(1000)})

def double(data: pl.LazyFrame, ctx):
    ctx.log(os.environ["MACHINE"])
    return data.select(pl.col("n") * 2)

def first_time_hangs(note):
    with open(note, "a") as file:
        print(os.getpid(), os.getppid(), file=file)
    if len(open(note).readlines()) == 1:
        time.sleep(600)
    return "done"

def crash(): os.kill(os.getpid(), signal.SIGSEGV)
"""


class Cluster:
    """A Dask scheduler and one worker at a time, with no settings of Falaj's."""

    def __init__(self, stack, folder):
        self._stack, self._folder, port = stack, folder, free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self._start("scheduler", "--port", port, port=port)
        self._add_worker()

    def _start(self, *words, port=None):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        ours = ("FALAJ_", "AZURE_")
        plain = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        keys = {"env": plain | {"MACHINE": "on the cluster"}, "cwd": self._folder}
        command = [sys.executable, "-m", "dask", *words, *local]
        return self._stack.enter_context(running(command, port, **keys))

    def _add_worker(self):
        self.worker = self._start("worker", self.address, "--no-nanny", "--nthreads", 2)

    def replace_worker(self):
        self.worker.kill()
        self._add_worker()


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("dask"))


@pytest.fixture
def cluster(shared_cluster, monkeypatch):
    monkeypatch.setenv("FALAJ_CLUSTER", shared_cluster.address)
    return shared_cluster


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "work.py").write_text(CODE)
    return lambda steps: Pipeline.from_dict(document(steps), folder=tmp_path / "project")


def hanging(tmp_path, **keys):
    (note := tmp_path / "note").touch()
    return call("work:first_time_hangs", {"note": str(note)}, runs_in="cluster", **keys), note


def pids_in(note):
    return [int(pid) for pid in eventually(lambda: note.read_text().split())]


def test_published_steps_run_there_with_tables_by_reference_and_secrets_kept_private(
    cluster, azurite, container, host, project, tmp_path
):
    engine, far = host("home"), {"runs_in": "cluster"}
    engine.set_secret("word", "canary-4711")
    tables = {"a": call("work:make"), "b": call("work:double", needs="a", **far)}
    tables["c"] = {"uses": "table.query", "needs": "b", "with": {"sql": "select max(n) m from b"}}
    tables["c"] |= far
    tables["d"] = for_each([1, 2, 3], {"e": python("def run(item): return -item", **far)})
    engine.publish(project(tables))
    (tmp_path / "project" / "work.py").unlink()
    leak = "import polars as pl\ndef run(secrets): return pl.DataFrame({'w': [secrets['word']]})"
    private = {"a": python(leak, **far)}
    private["b"] = python("def run(data): return data['w'][0][::-1][:4]", needs="a", **far)

    run, guarded = engine.run("test"), engine.run(document(private))

    assert (run.error, guarded.error) == (None, None)
    assert (run.output["c"]["m"].item(), run.output["d"]) == (1998, [-1, -2, -3])
    assert [line.text for line in engine.logs(run, "b")] == ["on the cluster"]
    assert (guarded.output, engine.output(guarded, "a")["w"].item()) == ("1174", "***")
    names = azurite.names(container)
    assert not any(b"canary" in azurite.read(container, n) or "parcel" in n for n in names)
    assert "workers: 1, threads: 2" in run_here("doctor").out


@pytest.mark.parametrize("effect", ["none", "once"])
def test_lost_dask_worker_is_a_retry_unless_the_step_must_happen_once(
    cluster, host, project, tmp_path, effect
):
    engine, (step, note) = host("home"), hanging(tmp_path, effect=effect)
    run = engine.start(project({"a": step}))
    child, _ = pids_in(note)

    cluster.replace_worker()
    run = engine.wait(run)

    calls = len(note.read_text().splitlines())
    if effect == "once":
        assert (run.error.type, calls) == ("UnknownOutcome", 1)
    else:
        assert (run.output, run.steps["a"].attempts, calls) == ("done", 1, 2)
    eventually(lambda: is_gone(child))


def test_cancel_stops_the_work_and_a_crash_fails_only_its_step(cluster, host, project, tmp_path):
    engine, (step, note) = host("home"), hanging(tmp_path)
    run = engine.start(project({"a": step}))
    child, _ = pids_in(note)

    crashed = engine.run(project({"a": call("work:crash", runs_in="cluster")}))
    assert "SIGSEGV" in crashed.error.message and not is_gone(child)
    assert engine.cancel(run).status == "cancelled"

    eventually(lambda: is_gone(child))
    assert cluster.worker.poll() is None


def test_step_stops_when_the_worker_that_sent_it_dies(
    cluster, host, project, start_falaj, tmp_path
):
    step, note = hanging(tmp_path)
    host(".falaj", work=False).start(project({"a": step}))
    worker = start_falaj("worker")
    child, _ = pids_in(note)

    worker.kill()

    eventually(lambda: is_gone(child))


def test_without_a_cluster_the_step_names_the_setting(host, project, monkeypatch):
    pipeline = project({"a": call("work:make", runs_in="cluster")})
    assert "has no FALAJ_CLUSTER" in host("a").run(pipeline).error.message

    monkeypatch.setattr("falaj.execution.cluster.CONNECT_SECONDS", 0.2)
    monkeypatch.setenv("FALAJ_CLUSTER", f"tcp://127.0.0.1:{free_port()}")
    assert "No Dask scheduler answers" in host("b").run(pipeline).error.message


def test_step_with_an_effect_learns_of_a_cancel_on_the_cluster(cluster, host):
    steps = {"it": python(UNTIL_CANCELLED, effect="once", runs_in="cluster")}
    assert output_when_cancelled(host("home"), document(steps)) == "tidied up"
