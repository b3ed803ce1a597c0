"""One call of a step's function. It is the same in the worker and in a child process."""

import asyncio
import inspect
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from falaj.contract.context import Log
from falaj.contract.step_type import Code, Settings, StepType
from falaj.execution.faults import Fault, describe_fault
from falaj.execution.parameters import Signature, signature_of
from falaj.execution.prints import Printed, printing_to
from falaj.storage.blobs import LocalBlobs
from falaj.values.encode import store_table
from falaj.values.private_copy import Unshared
from falaj.values.table import Table
from falaj.worker.outputs import Kept, Rules, keep_output
from falaj.worker.view import idempotency_key


class Invocation:
    """It is also the `ctx` that the function receives."""

    signature: Signature
    _args: Mapping[str, Any]

    def __init__(
        self,
        run_id: str,
        step: str,
        attempt: int,
        folder: Path,
        blobs: LocalBlobs,
        rules: Rules,
        offered: tuple[str, ...],
        look_up: Callable[[str], Any],
        write_log: Callable[[str, str], None],
    ) -> None:
        self.run_id, self.step, self.attempt, self.folder = run_id, step, attempt, folder
        self.cancelled = False
        self.scratch_name: str | None = None
        self._blobs, self._rules = blobs, rules
        self._offered, self._look_up, self._write_log = offered, look_up, write_log

    @property
    def idempotency_key(self) -> str:
        return idempotency_key(self.run_id, self.step)

    @property
    def log(self) -> Log:
        return Log(self._write_log)

    @property
    def data(self) -> Any:
        return self._look_up("data")

    @property
    def parents(self) -> Any:
        return self._look_up("parents")

    @property
    def steps(self) -> Any:
        return self._look_up("steps")

    def scratch(self) -> Path:
        self.scratch_name = self.scratch_name or os.urandom(6).hex()
        folder = self._blobs.scratch(self.run_id, self.scratch_name)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def remove_scratch(self) -> None:
        if self.scratch_name:
            shutil.rmtree(self._blobs.scratch(self.run_id, self.scratch_name), ignore_errors=True)

    def store_table(self, write: Callable[[Path], object]) -> Table:
        return store_table(self._blobs, self.run_id, write)

    def bind(self, type: StepType, settings: Settings, code: Code) -> None:
        """Find the function. This may import the user's modules."""
        if type.delegates:
            call = type.function(settings, code)
            self.signature, self._args = signature_of(call.function), call.args
        else:
            self.signature, self._args = (
                signature_of(type.function),
                {"settings": Unshared(settings)},
            )

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        return self.signature.fill(self._args, self._offered, self._name)

    def _name(self, name: str) -> Any:
        return self if name == "ctx" else self._look_up(name)

    def capture_prints(self) -> Printed:
        printed = Printed(self._write_log)
        printing_to.set(printed)
        return printed

    def keep(self, value: Any) -> Kept:
        return keep_output(value, self._rules, self._blobs, self.run_id)

    def run_blocking(self) -> Kept | Fault:
        """Call the function on this thread, and store what it gives."""
        printed = self.capture_prints()
        try:
            positional, keywords = self.arguments()
            value = self.signature.function(*positional, **keywords)
            if inspect.iscoroutine(value):
                value = asyncio.run(value)
            return self.keep(value)
        except BaseException as raised:
            return describe_fault(self.step, raised)
        finally:
            printed.flush()
            self.remove_scratch()
