"""One call of a step's function. It is the same in the worker and in a child process."""

import asyncio
import inspect
import os
import shutil
from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping
from contextlib import aclosing, closing
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from falaj.contract.bounds import Bounds, OutOfBoundsError
from falaj.contract.connection_type import (
    AnyConnection,
    all_connection_types,
    require_connection_type,
)
from falaj.contract.context import Log
from falaj.contract.errors import PermanentError, suggest
from falaj.contract.flow import Route
from falaj.contract.results import Cost, Progress
from falaj.contract.step_type import Call, Settings, StepType
from falaj.definition.templates import renderer
from falaj.execution.faults import Fault, describe_fault, storable_text
from falaj.execution.file_stamps import stamp_files
from falaj.execution.modules import RunCode
from falaj.execution.parameters import Signature, signature_of
from falaj.execution.prints import Printed, printing_to
from falaj.execution.source_digest import INLINE
from falaj.machine.entries import Trace
from falaj.storage.environments import StoredConnection
from falaj.values.encode import encode, store_table
from falaj.values.file import File
from falaj.values.private_copy import LazyMapping, Unshared, private_copy
from falaj.values.stored import Blobs
from falaj.values.table import Table, is_frame
from falaj.worker.memory import Recall
from falaj.worker.outputs import Kept, Rules, keep_output
from falaj.worker.reports import Report

Digests = tuple[str | None, str | None]


class StepBlobs(Blobs, Protocol):
    def scratch(self, prefix: str, name: str) -> Path: ...


def code_digests(type: StepType, settings: Mapping[str, Any], code: RunCode) -> Digests:
    """Of the user's code that a step would run."""
    if not type.delegates:
        function = type.function
        is_ours = function.__module__.startswith("falaj.")
        return (
            (None, None) if is_ours else code.digests(f"{function.__module__}:{function.__name__}")
        )
    return code.digests(*_delegated_to(settings))


def _delegated_to(settings: Mapping[str, Any]) -> tuple[str, str]:
    """A function's reference, and its source if the document holds that."""
    return (f"{INLINE}:run", settings["code"]) if "code" in settings else (settings["function"], "")


class Invocation:
    """It is also the `ctx` that the function receives."""

    signature: Signature
    _args: Mapping[str, Any]
    connected: StoredConnection | None = None
    route: str | None = None
    scratch_name: str | None = None
    is_unwanted: Callable[[], bool] | None = None
    """Asks the worker, from another process."""
    may_go_on: Callable[[str], bool] | None = None
    """Only the worker knows the run's secrets."""
    _is_cancelled = False
    _remote: str | None = None
    _delivered: tuple[str, ...] = ()
    _cursors: tuple[tuple[str, str], ...] = ()
    _chunks: list[Any] | None = None
    _digests: Digests = (None, None)
    _read_on_import: Callable[[], dict[str, str]] = dict

    def __init__(
        self,
        run_id: str,
        step: str,
        attempt: int,
        bounds: Bounds,
        blobs: StepBlobs,
        rules: Rules,
        offered: tuple[str, ...],
        look_up: Callable[[str], Any],
        write_log: Callable[[str, str], None],
        report: Callable[[Report], Awaitable[Any]],
        recall: Recall,
    ) -> None:
        self._report, self._recall = report, recall
        self.run_id, self.step, self.attempt, self._bounds = run_id, step, attempt, bounds
        self.blobs, self._rules = blobs, rules
        self._offered, self._view, self._write_log = offered, look_up, write_log
        self._seen: dict[str, None] = {}
        self._files: dict[str, str] = {}

    @property
    def cancelled(self) -> bool:
        return self._is_cancelled or bool(self.is_unwanted and self.is_unwanted())

    def cancel(self) -> None:
        self._is_cancelled = True

    @property
    def bounds(self) -> Bounds:
        return self._bounds.granting(self.connected.address) if self.connected else self._bounds

    @property
    def folder(self) -> Path:
        if self._bounds.is_confined:
            raise OutOfBoundsError(
                "For a pipeline on a server, this code must find its files through "
                "ctx.bounds.path(...), not ctx.folder."
            )
        return self._bounds.folder

    @property
    def idempotency_key(self) -> str:
        return str(self._view("idempotency_key"))

    @property
    def last_checkpoint(self) -> Any:
        return private_copy(self._view("last_checkpoint"))

    @property
    def chunks(self) -> list[Any]:
        if self._chunks is None:
            self._chunks = self._view("chunks")
        return list(private_copy(self._chunks))

    def checkpoint(self, value: Any) -> Awaitable[None]:
        return self._report(self.report_of("checkpoint", None, value))

    def artifact(self, name: str, value: Any) -> Awaitable[None]:
        kept = File.at(value) if isinstance(value, Path) else value
        return self._report(self.report_of("artifact", str(name), kept))

    def report_of(self, kind: Any, name: str | int | None, value: Any) -> Report:
        encoded = encode(value, self.blobs, self.run_id)
        return Report(kind, name, encoded.stored, encoded.schema.json)

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        text = None if message is None else storable_text(str(message))
        self._report(
            Report(
                "progress",
                progress=Progress(float(done), None if total is None else float(total), text),
            )
        )

    def add_cost(
        self, usd: Decimal | float | str = 0, input_tokens: int = 0, output_tokens: int = 0
    ) -> None:
        cost = Cost(Decimal(str(usd)), int(input_tokens), int(output_tokens))
        if not (
            cost.usd.is_finite() and 0 <= cost.usd < 10**9 and min(input_tokens, output_tokens) >= 0
        ):
            raise PermanentError(f"A cost is a number of dollars from 0, not {usd!r}.")
        self._report(Report("cost", cost=cost))

    async def check_budget(self) -> Decimal | None:
        left = await self._report(Report("budget"))
        if left is not None and Decimal(left) <= 0:
            raise PermanentError("The run has reached its 'max_cost_usd'.")
        return None if left is None else Decimal(left)

    def render(self, written: Any, **names: Any) -> Any:
        return renderer(written, self._bounds.is_confined)(
            lambda name: names[name] if name in names else self._view(name)
        )

    def stream(self, chunk: Any, afresh: bool = False) -> Awaitable[None]:
        if self._chunks is None or afresh:
            self._chunks = []
        report = self.report_of("chunk", len(self._chunks), chunk)
        # A copy, since the generator may go on to change what it yielded.
        self._chunks.append(
            chunk.clone() if is_frame(chunk) else private_copy(chunk, lambda table: table)
        )
        return self._report(report)

    def _drain(self, generator: Generator[Any, Any, Any]) -> Any:
        """Its chunks, unless it returns something else."""
        with closing(generator):
            while not self.cancelled:
                try:
                    chunk = next(generator)
                except StopIteration as stop:
                    return self._chunks or [] if stop.value is None else stop.value
                self.stream(chunk)
        raise PermanentError("It was stopped between two chunks.")

    async def result_of(self, called: Any) -> Any:
        """What an async function or generator gives."""
        if not inspect.isasyncgen(called):
            return await called
        async with aclosing(called):
            async for chunk in called:
                await self.stream(chunk)
        return self._chunks or []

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
        value = self._view(name)
        if type(value) is LazyMapping:
            return self._noting_keys(name, value)
        self._seen[name] = None
        return value

    def _noting_keys(self, name: str, value: LazyMapping) -> LazyMapping:
        seen = self._seen
        return LazyMapping(
            lambda: seen.setdefault(f"{name}.") or list(value),
            lambda key: seen.setdefault(f"{name}.{key}") or key in value,
            value.__getitem__,
        )

    def reads(self, path: str | os.PathLike[str]) -> None:
        self._files[os.fspath(path)] = stamp_files(os.fspath(path), self._bounds)

    def reads_remote(self, stamp: str) -> None:
        self._remote = stamp

    def connection(self, type: type[AnyConnection]) -> AnyConnection:
        if self.connected is None:
            raise PermanentError("Only a connector with a 'connection' setting has a connection.")
        declared = require_connection_type(self.connected.type)
        if not issubclass(declared, type):
            fitting = (name for name, it in all_connection_types().items() if issubclass(it, type))
            raise PermanentError(
                f"The step needs a connection of the type {' or '.join(map(repr, fitting))}, and "
                f"its 'connection' names one of the type {self.connected.type!r}."
            )
        found = declared.model_validate(self.connected.fields)
        # An untrusted document's paths all start in that folder already.
        return found if self._bounds.is_confined else found.inside(Path(self.connected.folder))

    def conceal(self, secret: str) -> None:
        self._report(Report("secret", secret))

    def masked(self, text: str) -> Awaitable[str]:
        return self._recall("mask", "", text)

    def may_split_secret(self, chunk: str) -> bool:
        return self.may_go_on is None or self.may_go_on(chunk)

    async def unseen(self, source: str, ids: Iterable[str], limit: int | None = None) -> set[str]:
        found = await self._recall("unseen", source, list(ids))
        digests = dict(islice(found.items(), limit))
        self._delivered += tuple(digests.values())
        return set(digests)

    def cursor(self, source: str) -> Awaitable[str | None]:
        return self._recall("cursor", source, None)

    async def move_cursor(self, source: str, position: str) -> None:
        digest, sealed = await self._recall("seal", source, position)
        self._cursors = tuple({**dict(self._cursors), digest: sealed}.items())

    def trace(self) -> Trace:
        return Trace(
            tuple(self._seen),
            *self._digests,
            tuple((self._files | self._read_on_import()).items()),
            self._remote,
            self.connected.revision if self.connected else None,
            self._delivered,
            self._cursors,
        )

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

    def note_code(self, type: StepType, settings: Settings, code: RunCode) -> None:
        self._digests = code_digests(type, vars(settings), code)

    def bind(self, type: StepType, settings: Settings, code: RunCode) -> None:
        """Find the function. This may import the user's modules."""
        self.note_code(type, settings, code)
        if type.delegates:
            self.bind_to(type.function(settings, code))
            self._read_on_import = partial(code.data_files, *_delegated_to(vars(settings)))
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
        routes = self._rules.routes
        if isinstance(value, Route) and value.name in routes:
            self.route, value = value.name, value.output
        elif isinstance(value, Route):
            advice = suggest(str(value.name), routes, "" if routes else "List it under 'routes'.")
            raise PermanentError(f"The step has no route {value.name!r}. {advice}")
        elif routes:
            raise PermanentError(
                f"The step has routes, so return falaj.Route({routes[0]!r}, output)."
            )
        return keep_output(value, self._rules, self.blobs, self.run_id)

    def run_blocking(self) -> Kept | Fault:
        """Call the function on this thread, and store what it gives."""
        printed = self.capture_prints()
        try:
            positional, keywords = self.arguments()
            value = self.signature.function(*positional, **keywords)
            if inspect.isgenerator(value):
                value = self._drain(value)
            elif inspect.iscoroutine(value) or inspect.isasyncgen(value):
                value = asyncio.run(self.result_of(value))
            return self.keep(value)
        except BaseException as raised:
            return describe_fault(self.step, raised)
        finally:
            printed.flush()
            self.remove_scratch()
