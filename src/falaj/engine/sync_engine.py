"""`Engine`: `AsyncEngine` on a loop of its own, for scripts and notebooks."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from functools import wraps
from queue import SimpleQueue
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import uvloop

from falaj.contract.errors import RefusedError
from falaj.contract.results import Run, StepEvent
from falaj.engine.async_engine import AsyncEngine
from falaj.execution.loops import run_until

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Loop:
    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        self._stopped: asyncio.Future[None] = self._loop.create_future()
        self._thread = threading.Thread(
            target=run_until, args=(self._loop, self._stopped), name="falaj", daemon=True
        )
        self._calls: set[asyncio.Task[Any]] = set()
        self._thread.start()

    def call(self, work: Coroutine[Any, Any, Result]) -> Result:
        if self._loop.is_closed() or threading.current_thread() is self._thread:
            work.close()
            raise RefusedError(
                "This engine is closed. Open another."
                if self._loop.is_closed()
                else "An async step cannot wait for the Engine that runs it. Make the step sync."
            )
        finished: SimpleQueue[asyncio.Task[Result]] = SimpleQueue()
        tasks: list[asyncio.Task[Result]] = []

        def begin() -> None:
            tasks.append(self._loop.create_task(work))
            tasks[0].add_done_callback(finished.put)
            self._calls.add(tasks[0])
            tasks[0].add_done_callback(self._calls.discard)

        self._loop.call_soon_threadsafe(begin)
        try:
            task = finished.get()
        except BaseException:  # Ctrl-C.
            self._loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            raise
        if task.cancelled():
            raise RefusedError("This engine is closed. Open another.")
        return task.result()

    def shut_down(self, engine: AsyncEngine) -> None:
        async def close() -> None:
            await engine.close()
            others = self._calls - {asyncio.current_task()}
            for task in others:  # Other threads' calls, which would otherwise wait for ever.
                task.cancel()
            if others:
                await asyncio.wait(others, timeout=1)
            await self._loop.shutdown_asyncgens()  # It closes the sockets that steps share.

        try:
            self.call(close())
        finally:
            self._loop.call_soon_threadsafe(self._stopped.set_result, None)
            self._thread.join()
            self._loop.close()


def _blocking(
    operation: Callable[Concatenate[AsyncEngine, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["Engine", Arguments], Result]:
    @wraps(operation)
    def method(self: "Engine", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        result: Result = self._loop.call(getattr(self._engine, operation.__name__)(*args, **kwargs))
        return result

    return method


def opening(
    make: Callable[Arguments, Any],
) -> Callable[Concatenate["Engine", Arguments], None]:
    def open(self: "Engine", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        self._engine, self._loop = make(*args, **kwargs), _Loop()
        _open_engines.add(self)
        try:
            self._loop.call(self._engine.__aenter__())
        except BaseException:
            self.close()
            raise

    return open


_open_engines: set["Engine"] = set()


def _close_at_exit() -> None:
    for engine in list(_open_engines):
        engine.close()


# `atexit` would be too late: the standard executors, which closing needs, are shut down before it.
threading._register_atexit(_close_at_exit)  # type: ignore[attr-defined]
os.register_at_fork(after_in_child=_open_engines.clear)


class Engine:
    """Takes the arguments of `AsyncEngine` and has its methods, which here block."""

    _engine: AsyncEngine
    _loop: _Loop

    __init__ = opening(AsyncEngine)

    start = _blocking(AsyncEngine.start)
    run = _blocking(AsyncEngine.run)
    resume = _blocking(AsyncEngine.resume)
    retry = _blocking(AsyncEngine.retry)
    rerun = _blocking(AsyncEngine.rerun)
    signal = _blocking(AsyncEngine.signal)
    approve = _blocking(AsyncEngine.approve)
    reject = _blocking(AsyncEngine.reject)
    cancel = _blocking(AsyncEngine.cancel)
    pause = _blocking(AsyncEngine.pause)
    publish = _blocking(AsyncEngine.publish)
    published = _blocking(AsyncEngine.published)
    set_throttle = _blocking(AsyncEngine.set_throttle)
    throttles = _blocking(AsyncEngine.throttles)
    delete_throttle = _blocking(AsyncEngine.delete_throttle)
    interrupt = _blocking(AsyncEngine.interrupt)
    work = _blocking(AsyncEngine.work)
    get = _blocking(AsyncEngine.get)
    overview = _blocking(AsyncEngine.overview)
    run_steps = _blocking(AsyncEngine.run_steps)
    activity = _blocking(AsyncEngine.activity)
    costs = _blocking(AsyncEngine.costs)
    runs = _blocking(AsyncEngine.runs)
    step = _blocking(AsyncEngine.step)
    value = _blocking(AsyncEngine.value)
    output = _blocking(AsyncEngine.output)
    logs = _blocking(AsyncEngine.logs)
    warnings = _blocking(AsyncEngine.warnings)
    set_variable = _blocking(AsyncEngine.set_variable)
    variables = _blocking(AsyncEngine.variables)
    delete_variable = _blocking(AsyncEngine.delete_variable)
    set_secret = _blocking(AsyncEngine.set_secret)
    secrets = _blocking(AsyncEngine.secrets)
    delete_secret = _blocking(AsyncEngine.delete_secret)
    set_connection = _blocking(AsyncEngine.set_connection)
    connections = _blocking(AsyncEngine.connections)
    connection_types = _blocking(AsyncEngine.connection_types)
    test_connection = _blocking(AsyncEngine.test_connection)
    delete_connection = _blocking(AsyncEngine.delete_connection)
    workers = _blocking(AsyncEngine.workers)
    doctor = _blocking(AsyncEngine.doctor)
    copy_from = _blocking(AsyncEngine.copy_from)
    prune = _blocking(AsyncEngine.prune)
    diff = _blocking(AsyncEngine.diff)
    export = _blocking(AsyncEngine.export)
    import_run = _blocking(AsyncEngine.import_run)
    declared_inputs = _blocking(AsyncEngine.declared_inputs)
    versions = _blocking(AsyncEngine.versions)
    rollback = _blocking(AsyncEngine.rollback)
    enable = _blocking(AsyncEngine.enable)
    disable = _blocking(AsyncEngine.disable)
    promote = _blocking(AsyncEngine.promote)
    promotions = _blocking(AsyncEngine.promotions)
    approve_promotion = _blocking(AsyncEngine.approve_promotion)
    reject_promotion = _blocking(AsyncEngine.reject_promotion)
    save_draft = _blocking(AsyncEngine.save_draft)
    gallery = _blocking(AsyncEngine.gallery)
    install = _blocking(AsyncEngine.install)
    drafts = _blocking(AsyncEngine.drafts)
    draft = _blocking(AsyncEngine.draft)
    delete_draft = _blocking(AsyncEngine.delete_draft)
    step_types = _blocking(AsyncEngine.step_types)
    document_schema = _blocking(AsyncEngine.document_schema)
    check = _blocking(AsyncEngine.check)
    stale = _blocking(AsyncEngine.stale)
    run_source = _blocking(AsyncEngine.run_source)
    published_source = _blocking(AsyncEngine.published_source)
    table = _blocking(AsyncEngine.table)
    table_summary = _blocking(AsyncEngine.table_summary)
    files = _blocking(AsyncEngine.files)
    put_file = _blocking(AsyncEngine.put_file)
    get_file = _blocking(AsyncEngine.get_file)
    delete_file = _blocking(AsyncEngine.delete_file)
    triggers = _blocking(AsyncEngine.triggers)
    emit = _blocking(AsyncEngine.emit)
    deliveries = _blocking(AsyncEngine.deliveries)
    replay = _blocking(AsyncEngine.replay)
    approvals = _blocking(AsyncEngine.approvals)
    workspaces = _blocking(AsyncEngine.workspaces)
    create_workspace = _blocking(AsyncEngine.create_workspace)
    environments = _blocking(AsyncEngine.environments)
    create_environment = _blocking(AsyncEngine.create_environment)
    protect_environment = _blocking(AsyncEngine.protect_environment)
    create_key = _blocking(AsyncEngine.create_key)
    keys = _blocking(AsyncEngine.keys)
    revoke_key = _blocking(AsyncEngine.revoke_key)
    set_member = _blocking(AsyncEngine.set_member)
    members = _blocking(AsyncEngine.members)
    delete_member = _blocking(AsyncEngine.delete_member)
    audit = _blocking(AsyncEngine.audit)
    sign_in_link = _blocking(AsyncEngine.sign_in_link)

    def wait(self, run: str | Run, timeout: float | None = None) -> Run:
        engine = self._engine
        # A trip to the loop takes longer than all the rest, for a run that is over.
        known = engine.completed_here(run) if isinstance(engine, AsyncEngine) else None
        return known or self._loop.call(engine.wait(run, timeout))

    def follow(self, run: str | Run) -> Iterator[StepEvent]:
        events = self._engine.follow(run)

        async def next_event() -> StepEvent | None:
            return await anext(events, None)

        while event := self._loop.call(next_event()):
            yield event

    def close(self) -> None:
        try:
            _open_engines.remove(self)
        except KeyError:
            return
        self._loop.shut_down(self._engine)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
