"""An engine's open database, blob store and worker."""

from collections.abc import Sequence
from typing import Literal

from falaj.contract.clock import Clock
from falaj.contract.stand_ins import StandIns
from falaj.engine.settings import EngineSettings
from falaj.launch.new_run import Home
from falaj.storage.blobs import LocalBlobs
from falaj.storage.cipher import Cipher
from falaj.storage.database import database_at
from falaj.storage.leases import Leases
from falaj.storage.rows import RunRow
from falaj.storage.store import Store
from falaj.worker.lease import Lease
from falaj.worker.services import Services
from falaj.worker.stores import Stores
from falaj.worker.worker import Worker

Work = bool | Literal["own"]


class Backend(Stores):
    def __init__(self, settings: EngineSettings, home: Home, clock: Clock) -> None:
        cipher = Cipher(settings.encryption_key, settings.key_file)
        super().__init__(Store(database_at(settings.database)), LocalBlobs(settings.blobs), cipher)
        self._settings, self.home, self.clock = settings, home, clock
        self.worker: Worker | None = None

    async def open(self, work: Work, queues: Sequence[str], stand_ins: StandIns | None) -> None:
        settings = self._settings
        try:
            settings.make_home()
            await self.store.database.open()
            if work:
                leases = Leases(self.store, self.clock)
                services = Services(
                    self, self.clock, Lease(leases, settings.database, settings.lease), stand_ins
                )
                self.worker = Worker(services, leases, self.pruner, queues, work is True)
                await self.worker.start()
        except BaseException:
            await self.close()
            raise

    def invite(self, row: RunRow) -> None:
        if self.worker:
            self.worker.invite(row)

    async def close(self) -> None:
        try:
            if self.worker:
                await self.worker.close()
        finally:
            await self.committer.close()
            await self.store.database.close()
