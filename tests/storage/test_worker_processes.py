"""Leases held by real processes that die, stop or hog the interpreter."""

import os
import signal
import subprocess
import sys

import pytest

from falaj import Engine, Pipeline
from tests.support.steps import PATIENCE, call, document, eventually

WORKER = """
import sys
from falaj import Engine
with Engine(sys.argv[1]) as engine:
    engine.work(until_idle=True)
"""
HELPERS = """
import ctypes, os

def hold(ctx):
    with open(ctx.folder / "calls", "a") as calls:
        print(os.getpid(), file=calls)
    if os.environ.get("HOLD"):
        # A call through PyDLL keeps the GIL, here until the test closes this process's stdin.
        ctypes.PyDLL(None).getchar()
    return os.getpid()
"""
SHORT_LEASE = 0.5


@pytest.fixture
def options(database, tmp_path):
    return {"database": database, "home": tmp_path / ".falaj"}


@pytest.fixture
def busy_worker(options, tmp_path):
    """Starts a process, and returns it once it is inside the only step of a run."""
    started = []

    def start(lease, **keys):
        (tmp_path / "helpers.py").write_text(HELPERS)
        with Engine(**options, work=False) as engine:
            engine.start(
                Pipeline.from_dict(document({"a": call("helpers:hold", **keys)}), tmp_path)
            )
        command = [sys.executable, "-c", WORKER, options["database"]]
        environment = {**os.environ, "HOLD": "1", "FALAJ_LEASE": f"{lease}s"}
        started.append(
            subprocess.Popen(command, cwd=tmp_path, env=environment, stdin=subprocess.PIPE)
        )
        eventually(lambda: (tmp_path / "calls").exists() and (tmp_path / "calls").read_text())
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def test_dead_process_on_this_host_is_replaced_without_waiting_for_its_lease(busy_worker, options):
    busy_worker(lease=3600).kill()

    with Engine(**options) as engine:
        run = engine.wait("last", timeout=PATIENCE)

    assert (run.output, run.steps["a"].attempts) == (os.getpid(), 1)


def test_once_step_of_a_dead_process_is_not_called_again(busy_worker, options, tmp_path):
    worker = busy_worker(lease=3600, effect="once", retry=3)
    worker.kill()

    with Engine(**options) as engine:
        run = engine.wait("last", timeout=PATIENCE)

    assert (run.status, run.steps["a"].outcome_unknown) == ("failed", True)
    assert (tmp_path / "calls").read_text().split() == [str(worker.pid)]


async def test_lease_is_renewed_while_a_step_holds_the_gil(busy_worker, store, leases):
    busy_worker(lease=SHORT_LEASE)
    [run] = await store.newest_runs("default", "development", 1)

    renewals, last = 0, await leases.seconds_left(run.number, run.claim)
    while renewals < 3:
        left = await leases.seconds_left(run.number, run.claim)
        assert left > -PATIENCE, "the lease is not being renewed"
        renewals, last = renewals + (left > last), left


def test_stopped_worker_loses_its_run_and_cannot_commit_when_it_wakes(busy_worker, options):
    worker = busy_worker(lease=SHORT_LEASE)
    worker.send_signal(signal.SIGSTOP)

    with Engine(**options) as engine:
        engine.wait("last", timeout=PATIENCE)
        worker.send_signal(signal.SIGCONT)
        worker.stdin.close()

        assert worker.wait(PATIENCE) == 0
        assert engine.get("last").output == os.getpid()
