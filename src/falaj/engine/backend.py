"""An engine's open database, blob store and worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from falaj.contract.clock import Clock
from falaj.engine.settings import EngineSettings
from falaj.storage.blobs import LocalBlobs
from falaj.storage.database import database_at
from falaj.storage.leases import Leases
from falaj.storage.store import Store
from falaj.worker.committer import Committer
from falaj.worker.lease import Lease
from falaj.worker.loading import Loader
from falaj.worker.services import Services
from falaj.worker.worker import Worker

Work = bool | Literal["own"]


@dataclass(slots=True)
class Backend:
    store: Store
    blobs: LocalBlobs
    loader: Loader
    committer: Committer
    worker: Worker | None = None

    @classmethod
    async def open(
        cls, settings: EngineSettings, clock: Clock, work: Work, queues: Sequence[str]
    ) -> "Backend":
        settings.make_home()
        store = Store(database_at(settings.database))
        backend = cls(store, LocalBlobs(settings.blobs), Loader(store), Committer(store))
        try:
            await store.database.open()
            if work:
                leases = Leases(store, clock)
                lease = Lease(leases, settings.database, settings.lease)
                services = Services(backend.blobs, clock, backend.committer, lease)
                backend.worker = Worker(services, leases, backend.loader, queues, work is True)
                await backend.worker.start()
        except BaseException:
            await backend.close()
            raise
        return backend

    async def close(self) -> None:
        try:
            if self.worker:
                await self.worker.close()
        finally:
            await self.committer.close()
            await self.store.database.close()
