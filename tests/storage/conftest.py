import os

import pytest

from falaj.storage.database import database_at
from falaj.storage.leases import Leases
from falaj.storage.rows import NewRun, RunRow
from falaj.storage.store import Store


@pytest.fixture
async def open_store(database):
    """Each store has connections of its own, as a separate process would."""
    opened = []

    async def open_store():
        opened.append(database_at(database.removeprefix("sqlite:///")))
        await opened[-1].open()
        return Store(opened[-1])

    yield open_store
    for each in opened:
        await each.close()


@pytest.fixture
async def store(open_store):
    return await open_store()


@pytest.fixture
def leases(store, clock):
    return Leases(store, clock)


@pytest.fixture
def new_run():
    def new_run(**fields):
        usual = {
            "id": os.urandom(10).hex(),
            **dict.fromkeys(("workspace", "environment", "pipeline", "hash", "version"), "x"),
            **dict.fromkeys(("label", "key", "pinned_to", "worker")),
            "queue": "default",
            "priority": 0,
            "rerun_of": None,
            "retention": None,
            "created_at": 0.0,
            "status": "queued",
        }
        return NewRun(RunRow(**usual | fields), b"document", b"begun")

    return new_run


@pytest.fixture
def queue(store, new_run):
    async def queue(count=1, **fields):
        return (await store.commit([new_run(**fields) for _ in range(count)], [])).runs

    return queue
