"""Each step waits for all the others, so these finish only if the steps overlap."""

import asyncio
import os
import threading

from tests.support.steps import PATIENCE, call, document, python


def test_sync_steps_overlap(run_steps):
    barrier = threading.Barrier(20, timeout=PATIENCE)

    run = run_steps({f"s{n}": call(lambda: barrier.wait()) for n in range(20)})

    assert sorted(run.output.values()) == list(range(20))


def test_async_steps_overlap(run_steps):
    barrier = asyncio.Barrier(200)

    async def meet():
        return await asyncio.wait_for(barrier.wait(), PATIENCE)

    run = run_steps({f"s{n}": call(meet) for n in range(200)})

    assert sorted(run.output.values()) == list(range(200))


def test_python_steps_overlap_in_processes_of_their_own(run_steps):
    code = """
        import glob, os, time
        def run():
            open(f"{os.getpid()}.here", "w").close()
            while len(glob.glob("*.here")) < 3:
                time.sleep(0.005)
            return os.getpid()
        """

    run = run_steps({id: python(code, timeout=PATIENCE) for id in "abc"})

    assert len(set(run.output.values()) - {os.getpid()}) == 3


def test_slow_step_holds_back_no_other_branch(run_steps):
    done = threading.Event()
    steps = {
        "slow": call(lambda: done.wait(PATIENCE)),
        "first": call(lambda: 1),
        "second": call(lambda: done.set(), needs="first"),
    }

    assert run_steps(steps).output["slow"] is True


def test_runs_overlap(engine):
    barrier = threading.Barrier(5, timeout=PATIENCE)

    runs = [engine.start(document({"a": call(lambda: barrier.wait())})) for _ in range(5)]

    assert sorted(engine.wait(run).output for run in runs) == list(range(5))
