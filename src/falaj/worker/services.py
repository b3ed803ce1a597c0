"""What the runs in one worker share."""

import asyncio
import threading
from collections.abc import Coroutine
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any

from falaj.contract.clock import Clock
from falaj.contract.stand_ins import StandIns
from falaj.execution.cluster import Cluster
from falaj.execution.processes import Child, Processes
from falaj.execution.sandboxes import Sandboxes
from falaj.execution.threads import Threads
from falaj.storage.private_blobs import new_private_folder
from falaj.worker.happenings import Observer
from falaj.worker.held_frames import HeldFrames
from falaj.worker.lease import Lease
from falaj.worker.stores import Stores
from falaj.worker.throttling import Throttles

if TYPE_CHECKING:
    from falaj.worker.worker import Worker

MAX_SYNC_STEPS = 512
CHILD = "falaj.worker.child"


class Services:
    worker: "Worker"

    def __init__(
        self,
        stores: Stores,
        clock: Clock,
        lease: Lease,
        stand_ins: StandIns | None,
        cluster: str | None,
    ) -> None:
        self.blobs, self.cipher, self.environments = (
            stores.blobs,
            stores.cipher,
            stores.environments,
        )
        self.stores, self.loader, self.committer = stores, stores.loader, stores.committer
        self.throttles = Throttles(stores, clock, self.spawn)
        self.clock, self.lease, self.stand_ins = clock, lease, stand_ins
        self.loop = asyncio.get_running_loop()
        self.loop_thread = threading.get_ident()
        self.threads = Threads()
        self.thread_slots = asyncio.Semaphore(MAX_SYNC_STEPS)
        self.processes = Processes(partial(Child, CHILD))
        self.sandboxes = Sandboxes(CHILD, stores.own_folders, new_private_folder)
        self.cluster = Cluster(cluster, CHILD)
        self.observers: list[Observer] = []
        self.frames = HeldFrames()
        self._context = copy_context()
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        return self.look_after(self.new_task(work))

    def new_task(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """In a clean context, or one step's context variables would pass to the next."""
        return self.loop.create_task(work, context=self._context.copy())

    def look_after(self, task: asyncio.Task[Any]) -> asyncio.Task[Any]:
        """Keep it alive, and end it with the worker."""
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()
        if self._tasks:  # Let async steps run their `finally` blocks.
            await asyncio.wait(self._tasks, timeout=2)
        await self.cluster.close()
        self.processes.close()
        self.sandboxes.close()
        self.threads.close()
