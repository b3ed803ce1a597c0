"""A step that takes its process down fails its own run, beside others that are in mid-step."""

import pytest

from tests.fleet import checks
from tests.fleet.evidence import Evidence
from tests.fleet.waiting import until

CRASHES_BEFORE_ISOLATION = 3


@pytest.fixture
def crash_beside(calm_fleet, postgres_server):
    """With one worker, so that the bystander cannot be anywhere else."""

    async def crash(kind, bystander):
        client, workers = await calm_fleet(postgres_server.new_database(), size=1)
        held = await client.hold(bystander)
        crashing = await client.start(kind)
        await until(lambda: client.has_ended(crashing), "the crashing run has ended")
        client.release(held.run)
        await client.start("pair")
        return await Evidence.gather(client, workers), held.run

    return crash


@pytest.mark.parametrize(
    ("kind", "bystander", "workers_lost"),
    [
        ("segfault_in_worker", "held", CRASHES_BEFORE_ISOLATION),
        ("killed_for_memory_in_worker", "held", CRASHES_BEFORE_ISOLATION),
        ("fill_address_space_in_worker", "held_once", 0),
        ("segfault_in_process", "held_once", 0),
        ("killed_for_memory_in_process", "held_once", 0),
        ("fill_address_space_in_process", "held_once", 0),
    ],
)
async def test_crashing_step_fails_only_its_own_run(crash_beside, kind, bystander, workers_lost):
    evidence, _ = await crash_beside(kind, bystander)

    assert checks.violations(evidence) == {}
    statuses = [evidence.outcomes[order.run].status for order in evidence.orders]
    assert statuses == ["completed", "failed", "completed"]
    assert sum(exit.status != 0 for exit in evidence.exits) == workers_lost


async def test_once_step_that_dies_with_another_runs_crash_is_left_in_doubt(crash_beside):
    """The exception: it shared the process, and it may not be called again."""
    evidence, bystander = await crash_beside("segfault_in_worker", "held_once")

    assert evidence.outcomes[bystander].error == "UnknownOutcome"
    assert [call.step for call in evidence.calls_by_run[bystander]] == ["first", "charge"]
