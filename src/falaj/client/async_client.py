"""`AsyncClient`: the operations, each as one request to a server."""

import asyncio
import inspect
import os
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Mapping
from datetime import timedelta
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, get_type_hints

import msgspec

from falaj.client.results import Downloads, result_of, value_of
from falaj.client.transport import Transport, UnreachableError
from falaj.contract import settings
from falaj.contract.archives import Exported
from falaj.contract.editing import WorkspaceFile
from falaj.contract.errors import InputError, RefusedError, StorageError
from falaj.contract.operations import Operations
from falaj.contract.results import Run, StepEvent
from falaj.contract.routes import ROUTES, VALUES
from falaj.definition.pipeline import names_a_file
from falaj.engine.base import Definition, as_pipeline, reference_of
from falaj.execution.receiving import files_to_send
from falaj.values.parcels import pack_given
from falaj.values.stored import UnstorableError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

LONG_POLL_SECONDS = 25
OUTAGE_SECONDS = 60
"""How long someone who waits for a run stays through a server's restart."""

_Local = Operations[Definition]
_LISTS = ("breaks", "repeat", "from_step", "environments", "endpoints")


def _remote(
    operation: Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Result]]:
    @wraps(operation)
    async def method(
        self: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        signature = inspect.signature(operation)
        given = signature.bind(self, *args, **kwargs).arguments
        waits = given.pop("wait", "wait" in signature.parameters)
        sent = await asyncio.to_thread(_as_sent, operation.__name__, given)
        prefer = {"Prefer": "return=minimal"} if waits else {}
        _, form = await self._transport.call(operation.__name__, sent, headers=prefer)
        if waits:
            result: Any = await self.wait(form["id"])
            result.notices = tuple(dict.fromkeys((*form["notices"], *result.notices)))
        else:
            result = result_of(form, get_type_hints(operation)["return"], self._downloads)
        return result  # type: ignore[no-any-return]

    return method


def _is_a_name(pipeline: Definition) -> bool:
    return isinstance(pipeline, str) and not (names_a_file(pipeline) or os.path.isfile(pipeline))


def _as_sent(operation: str, given: dict[str, Any]) -> dict[str, Any]:
    route = ROUTES[operation]
    del given["self"]
    if given.pop("by", None) is not None:
        raise RefusedError("A server knows who you are by your key, so it takes no `by`.")
    pipeline = given.get("pipeline") if route.has_body else None
    if pipeline is not None and not (operation == "start" and _is_a_name(pipeline)):
        checked = as_pipeline(pipeline)
        given |= {"pipeline": checked.check().document, "files": files_to_send(checked)}
    for name, value in given.items():
        if isinstance(value, Run):
            given[name] = value.id
        elif isinstance(value, timedelta) and name not in VALUES:
            given[name] = value.total_seconds()
        elif name in _LISTS:
            given[name] = [value] if isinstance(value, str) else list(value or ())
        elif name in VALUES and "source" not in given and type(value) not in (str, type(None)):
            try:
                given[name] = pack_given(value)
            except UnstorableError as error:
                raise InputError(f"The {name} cannot be sent. {error}") from None
    return given


class AsyncClient:
    """Has the methods of `AsyncEngine`, on a server. Use it with `async with`."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        workspace: str = "default",
        environment: str = "development",
    ) -> None:
        """By default they come from FALAJ_URL and FALAJ_TOKEN."""
        url, token = url or settings.URL.read(), token or settings.TOKEN.read()
        self._transport = Transport(url.strip(), token.strip(), workspace, environment)
        self._downloads = Downloads(self._transport)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()

    start = _remote(_Local.start)
    resume = _remote(_Local.resume)
    retry = _remote(_Local.retry)
    rerun = _remote(_Local.rerun)
    signal = _remote(_Local.signal)
    approve = _remote(_Local.approve)
    reject = _remote(_Local.reject)
    cancel = _remote(_Local.cancel)
    pause = _remote(_Local.pause)
    get = _remote(_Local.get)
    runs = _remote(_Local.runs)
    step = _remote(_Local.step)
    value = _remote(_Local.value)
    logs = _remote(_Local.logs)
    warnings = _remote(_Local.warnings)
    diff = _remote(_Local.diff)
    approvals = _remote(_Local.approvals)
    overview = _remote(_Local.overview)
    run_steps = _remote(_Local.run_steps)
    activity = _remote(_Local.activity)
    costs = _remote(_Local.costs)
    prune = _remote(_Local.prune)
    publish = _remote(_Local.publish)
    published = _remote(_Local.published)
    versions = _remote(_Local.versions)
    rollback = _remote(_Local.rollback)
    enable = _remote(_Local.enable)
    disable = _remote(_Local.disable)
    promote = _remote(_Local.promote)
    promotions = _remote(_Local.promotions)
    approve_promotion = _remote(_Local.approve_promotion)
    reject_promotion = _remote(_Local.reject_promotion)
    gallery = _remote(_Local.gallery)
    install = _remote(_Local.install)
    drafts = _remote(_Local.drafts)
    draft = _remote(_Local.draft)
    save_draft = _remote(_Local.save_draft)
    delete_draft = _remote(_Local.delete_draft)
    step_types = _remote(_Local.step_types)
    document_schema = _remote(_Local.document_schema)
    check = _remote(_Local.check)
    stale = _remote(_Local.stale)
    run_source = _remote(_Local.run_source)
    published_source = _remote(_Local.published_source)
    table = _remote(_Local.table)
    table_summary = _remote(_Local.table_summary)
    files = _remote(_Local.files)
    delete_file = _remote(_Local.delete_file)
    triggers = _remote(_Local.triggers)
    emit = _remote(_Local.emit)
    deliveries = _remote(_Local.deliveries)
    replay = _remote(_Local.replay)
    set_variable = _remote(_Local.set_variable)
    delete_variable = _remote(_Local.delete_variable)
    throttles = _remote(_Local.throttles)
    set_throttle = _remote(_Local.set_throttle)
    delete_throttle = _remote(_Local.delete_throttle)
    secrets = _remote(_Local.secrets)
    set_secret = _remote(_Local.set_secret)
    delete_secret = _remote(_Local.delete_secret)
    connections = _remote(_Local.connections)
    set_connection = _remote(_Local.set_connection)
    connection_types = _remote(_Local.connection_types)
    test_connection = _remote(_Local.test_connection)
    delete_connection = _remote(_Local.delete_connection)
    environments = _remote(_Local.environments)
    create_environment = _remote(_Local.create_environment)
    protect_environment = _remote(_Local.protect_environment)
    keys = _remote(_Local.keys)
    create_key = _remote(_Local.create_key)
    revoke_key = _remote(_Local.revoke_key)
    members = _remote(_Local.members)
    set_member = _remote(_Local.set_member)
    delete_member = _remote(_Local.delete_member)
    audit = _remote(_Local.audit)
    workspaces = _remote(_Local.workspaces)
    create_workspace = _remote(_Local.create_workspace)
    workers = _remote(_Local.workers)
    doctor = _remote(_Local.doctor)

    async def run(
        self,
        pipeline: Definition,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        breaks: Collection[str] = (),
        dry_run: bool = False,
        trigger: str | None = None,
        event: Any = None,
    ) -> Run:
        run = await self.start(
            pipeline, inputs, key=key, breaks=breaks, dry_run=dry_run, trigger=trigger, event=event
        )
        return await self.wait(run.id)

    async def wait(self, run: str | Run, timeout: float | None = None) -> Run:
        id, outage = reference_of(run), _Outage()
        ends_at = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            patience = min(max(ends_at - time.monotonic(), 0.001), LONG_POLL_SECONDS)
            try:
                prefer = {"Prefer": f"wait={patience:.3f}"}
                status, form = await self._transport.call("wait", {"run": id}, headers=prefer)
            except UnreachableError as error:
                await outage.ride_out(error)
            else:
                found: Run = result_of(form, Run, self._downloads)
                if status == 200:
                    return found
                id, outage = found.id, _Outage()
            if time.monotonic() >= ends_at:
                raise TimeoutError(f"Run {reference_of(run)} did not end within {timeout}s.")

    async def follow(self, run: str | Run) -> AsyncIterator[StepEvent]:
        named, seen, outage = {"run": (await self.get(reference_of(run))).id}, "0", _Outage()
        while True:
            try:
                resuming = {"Last-Event-ID": seen}
                async with self._transport.stream("follow", named, headers=resuming) as reply:
                    async for line in _lines(reply.aiter_bytes()):
                        outage = _Outage()
                        if line == b"event: end":
                            return
                        if line.startswith(b"id: "):
                            coming = line[4:].decode()
                        elif line.startswith(b"data: "):
                            seen = coming
                            yield msgspec.json.decode(line[6:], type=StepEvent)
                raise UnreachableError("The server stopped before the run did.")
            except UnreachableError as error:
                await outage.ride_out(error)

    async def interrupt(self, run: str | Run) -> Run:
        """The server carries the run, which goes on."""
        return await self.get(reference_of(run))

    async def output(self, run: str | Run, step: str | None = None) -> Any:
        return await asyncio.to_thread((await self.value(reference_of(run), step)).get)

    async def variables(self) -> dict[str, Any]:
        return dict(
            value_of((await self._transport.call("variables", {}))[1], self._downloads).get()
        )

    async def declared_inputs(self, pipeline: Definition) -> dict[str, Any] | None:
        if not _is_a_name(pipeline):
            return as_pipeline(pipeline).check().graph.inputs
        _, declared = await self._transport.call("declared_inputs", {"pipeline": pipeline})
        return None if declared is None else dict(declared)

    async def export(self, run: str | Run, file: str | os.PathLike[str]) -> Exported:
        path = Path(file)
        told = await self._download("export", {"run": reference_of(run)}, path)
        id, left_out = told["Falaj-Run"], int(told["Falaj-Left-Out"])
        return Exported(id, str(path), path.stat().st_size, left_out)

    async def import_run(self, file: str | os.PathLike[str]) -> Run:
        form = await self._upload("import_run", {}, file, "imported")
        found: Run = result_of(form, Run, self._downloads)
        return found

    async def put_file(self, name: str, file: str | os.PathLike[str]) -> WorkspaceFile:
        form = await self._upload("put_file", {"name": name}, file, "sent")
        return msgspec.convert(form, WorkspaceFile)

    async def get_file(self, name: str, file: str | os.PathLike[str]) -> None:
        await self._download("get_file", {"name": name}, Path(file))

    async def _download(
        self, operation: str, named: Mapping[str, str], path: Path
    ) -> Mapping[str, str]:
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
        async with self._transport.stream(operation, named) as reply:
            try:
                with draft.open("wb") as written:
                    async for chunk in reply.aiter_bytes():
                        written.write(chunk)
                draft.replace(path)
            except OSError as error:
                raise StorageError(f"Cannot write {path}: {error.strerror}.") from None
            finally:
                draft.unlink(missing_ok=True)
        return reply.headers

    async def _upload(
        self, operation: str, named: Mapping[str, str], file: str | os.PathLike[str], verb: str
    ) -> Any:
        try:
            with open(file, "rb") as opened:

                async def chunks() -> AsyncIterator[bytes]:
                    while chunk := opened.read(2**20):
                        yield chunk

                return (await self._transport.call(operation, named, content=chunks()))[1]
        except OSError as error:
            raise InputError(f"{file} cannot be {verb}: {error.strerror}.") from None


class _Outage:
    def __init__(self) -> None:
        self._began: float | None = None

    async def ride_out(self, error: UnreachableError) -> None:
        self._began = self._began or time.monotonic()
        if time.monotonic() - self._began > OUTAGE_SECONDS:
            raise error
        await asyncio.sleep(0.5)


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Split as bytes, since text would also break at separators that JSON does not escape."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
