"""One call of a step's function. It is the same in the worker and in a child process."""

import asyncio
import inspect
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from falaj.contract.context import Log
from falaj.contract.step_type import Call, Settings, StepType
from falaj.execution.faults import Fault, describe_fault
from falaj.execution.file_stamps import stamp_files
from falaj.execution.modules import RunCode
from falaj.execution.parameters import Signature, signature_of
from falaj.execution.prints import Printed, printing_to
from falaj.execution.source_digest import INLINE
from falaj.machine.entries import Trace
from falaj.storage.blobs import LocalBlobs
from falaj.storage.private_blobs import PrivateBlobs
from falaj.values.encode import store_table
from falaj.values.private_copy import LazyMapping, Unshared
from falaj.values.table import Table
from falaj.worker.outputs import Kept, Rules, keep_output
from falaj.worker.view import idempotency_key

Digests = tuple[str | None, str | None]


def code_digests(type: StepType, settings: Mapping[str, Any], code: RunCode) -> Digests:
    """Of the user's code that a step would run."""
    if not type.delegates:
        function = type.function
        is_ours = function.__module__.startswith("falaj.")
        return (
            (None, None) if is_ours else code.digests(f"{function.__module__}:{function.__name__}")
        )
    if "code" in settings:
        return code.digests(f"{INLINE}:run", settings["code"])
    return code.digests(settings["function"])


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
        blobs: LocalBlobs | PrivateBlobs,
        rules: Rules,
        offered: tuple[str, ...],
        look_up: Callable[[str], Any],
        write_log: Callable[[str, str], None],
    ) -> None:
        self.run_id, self.step, self.attempt, self.folder = run_id, step, attempt, folder
        self.cancelled = False
        self.scratch_name: str | None = None
        self.blobs, self._rules = blobs, rules
        self._offered, self._view, self._write_log = offered, look_up, write_log
        self._seen: dict[str, None] = {}
        self._files: dict[str, str] = {}
        self._digests: Digests = (None, None)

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

    def _look_up(self, name: str) -> Any:
        """Notes what the function is given, key by key where it can."""
        if name == "ctx":
            return self
        value, seen = self._view(name), self._seen
        if type(value) is not LazyMapping:
            seen[name] = None
            return value
        return LazyMapping(
            lambda: seen.setdefault(f"{name}.") or list(value),
            lambda key: seen.setdefault(f"{name}.{key}") or key in value,
            value.__getitem__,
        )

    def reads(self, path: str | os.PathLike[str]) -> None:
        self._files[os.fspath(path)] = stamp_files(os.fspath(path), self.folder)

    def trace(self) -> Trace:
        return Trace(tuple(self._seen), *self._digests, tuple(self._files.items()))

    def scratch(self) -> Path:
        self.scratch_name = self.scratch_name or os.urandom(6).hex()
        folder = self.blobs.scratch(self.run_id, self.scratch_name)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def remove_scratch(self) -> None:
        if self.scratch_name:
            shutil.rmtree(self.blobs.scratch(self.run_id, self.scratch_name), ignore_errors=True)

    def store_table(self, write: Callable[[Path], object]) -> Table:
        return store_table(self.blobs, self.run_id, write)

    def bind(self, type: StepType, settings: Settings, code: RunCode) -> None:
        """Find the function. This may import the user's modules."""
        self._digests = code_digests(type, vars(settings), code)
        if type.delegates:
            self.bind_to(type.function(settings, code))
        else:
            self.bind_to(Call(type.function, {"settings": Unshared(settings)}))

    def bind_to(self, call: Call) -> None:
        self.signature, self._args = signature_of(call.function), call.args

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        return self.signature.fill(self._args, self._offered, self._look_up)

    def capture_prints(self) -> Printed:
        printed = Printed(self._write_log)
        printing_to.set(printed)
        return printed

    def keep(self, value: Any) -> Kept:
        return keep_output(value, self._rules, self.blobs, self.run_id)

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
