"""Real worker processes, each replaced when it dies, as a service manager would."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import count

from tests.fleet import altered_worker
from tests.fleet.ledger import WORKER_NAME
from tests.fleet.waiting import until
from tests.support.paths import ROOT


def command_environment(folder, database):
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("FALAJ_")}
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)])
    return inherited | {
        "PYTHONPATH": os.pathsep.join(paths),
        "FALAJ_HOME": str(folder / "home"),
        "FALAJ_DATABASE_URL": database,
    }


class Worker:
    def __init__(self, name, folder, environment):
        self.name, self.is_remote = name, altered_worker.HOST in environment
        self._log = folder / f"{name}.log"
        is_altered = self.is_remote or altered_worker.UNFENCED in environment
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    altered_worker.__name__ if is_altered else "falaj",
                    "worker",
                ],
                cwd=folder,
                env=environment | {WORKER_NAME: name},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    @property
    def was_ready(self):
        return "The worker is ready" in self.log

    @property
    def is_alive(self):
        return self.process.poll() is None


class Workers:
    """`url_for` is awaited with each new worker's name, and gives its database URL."""

    def __init__(self, folder, url_for, lease=15, local=4, remote=0, is_fenced=True):
        self._folder, self._url_for, self._numbers = folder, url_for, count(1)
        self._settings = {"FALAJ_LEASE": f"{lease}s"}
        if not is_fenced:
            self._settings[altered_worker.UNFENCED] = "1"
        self._places = [False] * local + [True] * remote
        self._supervisors = []
        self.by_name = {}
        """The dead too."""

    async def _keep_one_running(self, is_remote):
        while True:
            name = f"worker_{next(self._numbers)}"
            environment = command_environment(self._folder, await self._url_for(name))
            host = {altered_worker.HOST: name} if is_remote else {}
            worker = Worker(name, self._folder, environment | self._settings | host)
            self.by_name[name] = worker
            while worker.is_alive:
                await asyncio.sleep(0.05)

    @property
    def living(self):
        return [worker for worker in self.by_name.values() if worker.is_alive]

    async def all_ready(self):
        await until(
            lambda: sum(worker.was_ready for worker in self.living) == len(self._places),
            "every worker is ready",
        )

    async def __aenter__(self):
        self._supervisors = [asyncio.create_task(self._keep_one_running(p)) for p in self._places]
        return self

    async def _stop_replacing(self):
        for supervisor in self._supervisors:
            supervisor.cancel()
            with suppress(asyncio.CancelledError):
                await supervisor

    async def drain(self):
        await self.all_ready()
        await self._stop_replacing()
        for worker in self.living:
            worker.process.send_signal(signal.SIGCONT)
            worker.process.terminate()
        await until(lambda: not self.living, "the workers have stopped")

    async def __aexit__(self, *_):
        try:
            await self._stop_replacing()
        finally:
            for worker in self.living:
                worker.process.kill()
                worker.process.wait()
