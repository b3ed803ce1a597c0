"""`falaj doctor`: trying each part of an installation, whether or not the others work."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from falaj.contract.clock import Clock
from falaj.contract.errors import FalajError, PermanentError, RefusedError, StorageError
from falaj.contract.extras import EXTRAS, is_installed
from falaj.contract.fleet import Finding
from falaj.contract.installed_steps import load_installed_steps
from falaj.contract.step_type import all_step_types
from falaj.engine.settings import EngineSettings
from falaj.execution.cluster import Cluster
from falaj.launch.new_run import new_id
from falaj.storage.cipher import Cipher
from falaj.storage.database import database_at, is_postgres
from falaj.storage.environments import Environments
from falaj.storage.leases import Leases
from falaj.storage.rows import WorkerRow
from falaj.storage.store import Store
from falaj.worker.lease import is_known_dead
from falaj.worker.services import CHILD


async def examine(settings: EngineSettings, clock: Clock) -> list[Finding]:
    findings: list[Finding] = []

    async def ask(part: str, question: Callable[[], Awaitable[str]]) -> bool:
        try:
            findings.append(Finding(part, True, await question()))
        except (FalajError, PermanentError, OSError) as error:
            findings.append(Finding(part, False, str(error)))
        return findings[-1].ok

    async with AsyncExitStack() as closing:
        stores: list[Store] = []

        async def database() -> str:
            settings.make_home()
            store = Store(database_at(settings.database))
            closing.push_async_callback(store.database.close)
            await store.database.open()
            stores.append(store)
            return await store.database.describe()

        await ask("database", database)
        has_storage = await ask("storage", partial(asyncio.to_thread, _storage, settings))
        for store in stores:  # Only if the database has opened can these be judged.
            leases = Leases(store, clock)
            await ask("key", partial(_key, settings, store, leases))
            await ask("workers", partial(_workers, settings, leases, has_storage))
        if settings.cluster:
            cluster = Cluster(settings.cluster, CHILD)
            closing.push_async_callback(cluster.close)
            await ask("cluster", cluster.describe)
    await ask("steps", partial(asyncio.to_thread, _step_types))
    return [*findings, Finding("extras", True, _extras())]


def _storage(settings: EngineSettings) -> str:
    blobs, prefix = settings.blobs.open(), new_id()
    blobs.check()
    key = blobs.create(prefix, ".txt", lambda path: path.write_text(prefix))
    if settings.blobs.url:
        (blobs.root / key).unlink()  # Or the copy would answer.
    read = Path(blobs.locate(key)).read_text()
    if (read, blobs.remove(prefix)) != (prefix, len(prefix)):
        raise StorageError(f"The storage at {blobs} did not give back what was written to it.")
    return f"{blobs}: written, read and deleted"


async def _key(settings: EngineSettings, store: Store, leases: Leases) -> str:
    cipher = Cipher(settings.encryption_key, settings.key_file)
    await Environments(store, cipher).require_the_key()
    keys = {worker.key for worker in await _alive(leases) if worker.key}
    if keys and keys != {cipher.fingerprint()}:
        raise StorageError("Some workers have another key. Give all the same FALAJ_ENCRYPTION_KEY.")
    if settings.encryption_key:
        return f"FALAJ_ENCRYPTION_KEY, fingerprint {cipher.fingerprint()}"
    found = str(settings.key_file) + ", made when first needed" * (not settings.key_file.exists())
    advice = ". On other hosts, set FALAJ_ENCRYPTION_KEY to what it holds"
    return found + advice * is_postgres(settings.database)


async def _alive(leases: Leases) -> list[WorkerRow]:
    return [w for w, left in await leases.workers() if left >= 0 and not is_known_dead(w)]


async def _workers(settings: EngineSettings, leases: Leases, has_storage: bool) -> str:
    alive = await _alive(leases)
    places = {worker.outputs for worker in alive if worker.outputs}
    if places and has_storage and places != {settings.blobs.open().identity()}:
        raise StorageError(
            "Some keep stored outputs in another place. Give all the same FALAJ_STORAGE_URL."
        )
    return f"{sum(worker.takes_any for worker in alive)} at work"


def _step_types() -> str:
    types = all_step_types()
    if faults := load_installed_steps():
        raise RefusedError(" ".join(faults))
    return f"{len(types)} types"


def _extras() -> str:
    have, lack = ([name for name in EXTRAS if is_installed(name) == kind] for kind in (True, False))
    return f"installed: {', '.join(have) or 'none'}" + f"; not installed: {', '.join(lack)}" * bool(
        lack
    )
