"""Whatever a step's code does, it fails that step and nothing else."""

import asyncio
import re
import subprocess
import sys

import pytest

from tests.support.steps import PATIENCE, call, python, value

HELPERS = """\
import json

def parse(text):
    return json.loads(text)

def blocking():
    return parse("{")

async def awaited():
    return parse("{")
"""


@pytest.mark.parametrize(
    ("name", "place", "line"),
    [("blocking", "worker", "7"), ("awaited", "worker", "10"), ("blocking", "process", "7")],
)
def test_traceback_shows_only_the_users_code(run_steps, tmp_path, name, place, line):
    (tmp_path / "helpers.py").write_text(HELPERS)

    error = run_steps({"a": call(f"helpers:{name}", runs_in=place)}).error

    file = str(tmp_path / "helpers.py")
    assert error.type == "JSONDecodeError"
    assert re.findall(r'File "(.*)", line (\d+)', error.traceback) == [(file, line), (file, "4")]


def test_traceback_of_inline_code_shows_its_line(run_steps):
    error = run_steps({"a": python("def run():\n    return {}['price']")}).error

    assert error.traceback.count("File ") == 1
    assert "line 2, in run\n    return {}['price']" in error.traceback


def raising(error, is_async):
    def blocking():
        raise error

    async def awaited():
        raise error

    return awaited if is_async else blocking


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize(
    "kind", [SystemExit, KeyboardInterrupt, asyncio.CancelledError, StopIteration, TimeoutError]
)
def test_exception_that_means_something_to_python_fails_only_its_step(run_steps, kind, is_async):
    run = run_steps({"a": call(raising(kind(), is_async))})

    assert (run.status, run.error.step) == ("failed", "a")
    assert kind.__name__ in run.error.type + run.error.message
    assert run_steps({"a": value(1)}).output == 1


def test_sys_exit_is_explained(run_steps):
    assert "sys.exit(3)" in run_steps({"a": call(lambda: sys.exit(3))}).error.message


def test_segfault_fails_the_attempt_and_the_next_gets_a_new_process(run_steps):
    code = """
        import os, resource, signal
        def run(ctx, survives):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if ctx.attempt != survives:
                os.kill(os.getpid(), signal.SIGSEGV)
            return "survived"
        """
    steps = {
        "a": python(code, {"survives": 2}, retry=2),
        "b": python(code, {"survives": 0}, needs="a"),
    }

    run = run_steps(steps)

    assert (run.steps["a"].status, run.error.step) == ("completed", "b")
    assert "SIGSEGV" in run.error.message


def test_huge_or_ill_formed_message_is_kept_short(run_steps):
    error = run_steps({"a": call(raising(ValueError("\ud800\0" + "x" * 10**6), False))}).error

    assert error.type == "ValueError"
    assert 100 < len(error.message) < 20_000


def test_value_that_cannot_be_stored_names_its_type_and_is_not_retried(run_steps):
    run = run_steps({"a": call(lambda: {"z": 1j}, retry=3)})

    assert ("complex" in run.error.message, run.steps["a"].attempts) == (True, 1)


def test_sys_exit_in_a_task_that_the_step_started_fails_only_the_step(tmp_path):
    # In a process of its own, because an engine whose loop has died cannot be closed.
    program = """
import asyncio, sys
from falaj import Engine, Pipeline
async def leave(): sys.exit(1)
async def step(): await asyncio.gather(leave())
print(Engine().run(Pipeline("x").step(step)).status)
"""
    command = [sys.executable, "-c", program]

    assert subprocess.check_output(command, cwd=tmp_path, timeout=PATIENCE) == b"failed\n"


def test_error_in_a_task_group_is_told_by_its_cause(run_steps):
    async def grouped():
        async with asyncio.TaskGroup() as group:
            group.create_task(raising(ValueError("no such account"), True)())

    assert "no such account" in run_steps({"a": call(grouped)}).error.message
