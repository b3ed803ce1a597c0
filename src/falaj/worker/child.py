"""The program that a child process runs: one attempt after another."""

import os
import sys
from contextvars import copy_context
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from falaj.contract.step_type import require_step_type
from falaj.definition.settings_checks import validate_settings
from falaj.execution.faults import Fault, describe_fault, storable_text
from falaj.execution.modules import RunCode
from falaj.execution.prints import capture_prints
from falaj.execution.processes import Parent
from falaj.storage.blobs import LocalBlobs
from falaj.values.decode import Reader
from falaj.values.private_copy import LazyMapping
from falaj.values.stored import Stored
from falaj.worker.in_process import Packed, Request
from falaj.worker.invocation import Invocation
from falaj.worker.outputs import Kept, Rules


class _Attempt:
    def __init__(self, parent: Parent, request: Request) -> None:
        self._parent, self._request = parent, request
        self._blobs = LocalBlobs(Path(request.blobs))
        self._code = RunCode(request.origin, {})

    def _unpack(self, packed: Packed) -> Any:
        return Reader(self._blobs, {"": packed[1]}, self._code.find).read(Stored("", packed[0]))

    def _look_up(self, name: str) -> Any:
        ask = self._parent.ask
        if packed := ask(["get", name, None]):
            return self._unpack(packed)
        return LazyMapping(
            lambda: ask(["keys", name, None]),
            lambda key: ask(["has", name, key]),
            lambda key: self._unpack(ask(["get", name, key])),
        )

    def _write_log(self, level: str, text: str) -> None:
        self._parent.send(["log", level, storable_text(text)])

    def run(self) -> Kept | Fault:
        request = self._request
        try:
            self._match_the_worker()
            invocation = Invocation(
                request.run_id,
                request.step,
                request.attempt,
                Path(request.origin.folder),
                self._blobs,
                Rules(*self._unpack(request.rules)),
                request.offered,
                self._look_up,
                self._write_log,
            )
            invocation.scratch_name = request.scratch_name
            invocation.capture_prints()
            import_module(request.step_module)
            type = require_step_type(request.uses)
            invocation.bind(
                type, validate_settings(type, self._unpack(request.settings)), self._code
            )
        except BaseException as raised:
            return describe_fault(request.step, raised)
        return invocation.run_blocking()

    def _match_the_worker(self) -> None:
        """Also undoes what the last attempt in this process may have changed."""
        request = self._request
        os.chdir(request.working_folder)
        sys.path[:] = request.import_path
        if dict(os.environb) != request.environment:
            os.environb.clear()
            os.environb.update(request.environment)


def main() -> None:
    parent = Parent()
    import_module("falaj.steps")
    parent.send("ready")
    with capture_prints():
        while True:
            attempt = _Attempt(parent, msgspec.convert(parent.receive(), Request))
            outcome = copy_context().run(attempt.run)
            if isinstance(outcome, Fault):
                parent.send(["failed", outcome.error, outcome.is_final])
            else:
                parent.send(["done", outcome[0].stored, outcome[0].schema.json, outcome[1]])
            del attempt, outcome  # An idle process holds no table.


if __name__ == "__main__":
    main()
