"""What only a real process shows: signals, descriptors and pipes."""

import signal
from pathlib import Path

import pytest

HELD = {"first": "count", "second": {"call": "held", "needs": "first"}}


def test_nothing_that_a_step_writes_reaches_stdout(spawn, document):
    steps = {"here": "noisy", "there": {"call": "noisy", "runs_in": "process"}}

    result = spawn("run", document(steps), "--json").finish()

    assert (result.status, result.json["output"]) == (0, {"here": "quiet", "there": "quiet"})
    assert "from a subprocess" in result.err and "from an exit handler" in result.err


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_pauses_the_run_and_resume_finishes_it(spawn, falaj, document, number, status):
    process = spawn("run", document(HELD), "--json")
    process.read_until("holding")

    process.send_signal(number)
    result = process.finish()

    assert (result.status, result.json["status"]) == (status, "paused")
    assert f"falaj resume {result.json['id']}" in result.err and "Traceback" not in result.err
    Path("released").touch()
    assert falaj("resume", "last", "--json").json["output"] == "released"
    assert Path("calls").read_text() == "x"


def test_a_second_ctrl_c_does_not_wait_for_a_step_with_an_effect(spawn, falaj, document):
    process = spawn("run", document({"send": {"call": "held", "effect": "once"}}))
    process.read_until("holding")
    process.send_signal(signal.SIGINT)
    process.read_until("Ctrl-C again")

    process.send_signal(signal.SIGINT)
    result = process.finish()

    assert result.status == 130 and "Stopped at once. Continue with: falaj resume" in result.err
    assert falaj("resume", "last", "--json").json["steps"]["send"]["outcome_unknown"]


def test_ctrl_c_leaves_a_workers_run_alone_and_the_worker_drains(spawn, falaj, document):
    falaj("start", document({"send": {"call": "held", "effect": "once"}}))
    worker = spawn("worker")
    worker.read_until("holding")
    follower = spawn("resume", "last", "--json")
    follower.read_until("run ")

    follower.send_signal(signal.SIGINT)
    followed = follower.finish()
    worker.send_signal(signal.SIGTERM)
    worker.read_until("Stopping")
    Path("released").touch()

    assert (followed.status, followed.json["status"]) == (130, "running")
    assert worker.finish().status == 0
    assert falaj("output", "last", "send").json == "released"


@pytest.mark.parametrize("format", ["json", "csv"])
def test_a_closed_pipe_is_quiet(spawn, falaj, document, format):
    falaj("run", document({"a": "many"}))
    process = spawn("output", "last", "--format", format)
    process.stdout.readline()

    process.stdout.close()
    result = process.finish()

    assert (result.status, result.err) == (0, "")


def test_a_run_goes_on_when_nobody_reads_it(spawn, falaj, document):
    process = spawn("run", document(HELD))
    process.read_until("holding")

    process.stdout.close(), process.stderr.close()
    Path("released").touch()

    assert process.wait() == 0
    assert falaj("output", "last").json == "released"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("words", [["graph", "pipeline.json"], ["--help"]])
def test_a_full_disk_under_stdout_is_an_error(spawn, document, words):
    document(HELD)
    with open("/dev/full", "w") as full:
        result = spawn(*words, stdout=full).finish()

    assert result.status == 2
    assert result.err.startswith("Error: The result cannot be written")
