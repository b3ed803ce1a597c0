"""Four workers on a PostgreSQL of their own, under a seeded load and seeded faults."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass
from random import Random
from urllib.parse import urlsplit

from falaj import AsyncEngine
from tests.fleet import faults
from tests.fleet.client import Client
from tests.fleet.evidence import Evidence
from tests.fleet.proxy import Proxy
from tests.fleet.waiting import through_outages
from tests.fleet.witness import Witness
from tests.fleet.workers import Workers
from tests.fleet.workload import mixture
from tests.support.postgres import PostgresServer

# Each series goes on beside the others, with about so many seconds between its faults.
EVERY_FAULT = (
    ((faults.KILL, faults.KILL_REMOTE, *faults.STOPS), 1.0),
    (tuple(faults.CUTS), 1.0),
    ((faults.RESTART,), 15.0),
)


@dataclass(frozen=True)
class Plan:
    runs: int
    seed: int
    lease: float
    runs_a_second: float = 10
    crashing_runs: int = 0
    series: tuple = EVERY_FAULT
    is_fenced: bool = True


async def carry_out(plan, folder, postgres_programs):
    async with AsyncExitStack() as stack:
        server = PostgresServer(postgres_programs)
        server.start()
        stack.callback(server.remove)
        url = server.new_database()
        witness, cutter = Witness(url), await stack.enter_async_context(Proxy(server.port))

        async def url_for(role):
            await through_outages(lambda: witness.add_role(role))
            return (
                f"postgresql://{role}@127.0.0.1:{cutter.port}{urlsplit(url).path}?sslmode=disable"
            )

        engine = AsyncEngine(await url_for("client"), home=folder / "home", work=False)
        await stack.enter_async_context(engine)
        client = Client(engine, folder, Random(f"{plan.seed} client"), through_outages)
        await client.set_throttles()
        await witness.install()
        workers = Workers(folder, url_for, plan.lease, local=2, remote=2, is_fenced=plan.is_fenced)
        await stack.enter_async_context(workers)
        await workers.all_ready()
        injector = faults.Faults(client, workers, server, cutter, witness, plan.lease)
        await _load_and_harm(plan, client, injector)
        return await Evidence.gather(
            client, workers, witness, injected=injector.done, lease=plan.lease
        )


async def _load_and_harm(plan, client, injector):
    kinds = mixture(plan.runs, Random(plan.seed), plan.crashing_runs)
    async with asyncio.TaskGroup() as tasks:
        load = tasks.create_task(client.start_all(kinds, plan.runs_a_second))
        for series, pause in plan.series:
            random = Random(f"{plan.seed} {series}")
            tasks.create_task(injector.keep_injecting(series, pause, random, load.done))
