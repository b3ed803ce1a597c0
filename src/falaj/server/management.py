"""The management API: one way from any route of the table to its operation and back."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from falaj.contract.access import DEFAULT_ENVIRONMENTS, DEFAULT_WORKSPACE, Environment
from falaj.contract.errors import ForbiddenError, InputError, NotFoundError, suggest
from falaj.contract.releases import PendingApproval
from falaj.contract.results import Record, Run, StepDetail, Value
from falaj.contract.routes import TYPED_HEADER, Route
from falaj.engine.async_engine import AsyncEngine
from falaj.server import transfers
from falaj.server.answers import answer
from falaj.server.arguments import (
    MAX_WAIT,
    arguments_of,
    brings_document,
    seconds_to_wait,
    take_document,
)
from falaj.server.callers import Caller, Site, path_arguments
from falaj.server.permissions import require_arguments, require_route
from falaj.server.shapes import shape_of
from falaj.values.json_form import to_json
from falaj.values.parcels import pack_stored


async def handle(site: Site, route: Route, request: Request) -> Response:
    caller, named = await site.caller(request), path_arguments(request)
    workspace = named.pop("workspace", DEFAULT_WORKSPACE)
    try:
        require_route(caller, route, workspace)
        run = named.get("run", named.get("before"))
        where = await _environment(site, caller, route, request, workspace, run)
        engine = await site.engine.serving(workspace, where.name, caller.person)
        with ExitStack() as cleanup:
            scratch = cache(lambda: cleanup.enter_context(TemporaryDirectory(prefix="falaj-")))
            arguments = named | await arguments_of(route, request, scratch)
            await require_arguments(caller, route, await engine.backend(), where, arguments)
            return await _perform(engine, route, request, arguments, scratch)
    except ForbiddenError as error:
        if workspace in caller.roles:
            site.failures.take(caller.person, "refused requests")
            note = (caller.person.name, "refused", f"{route.operation}: {error}"[:500])
            await site.backend.access.note(workspace, None, site.backend.clock.now(), *note)
        raise


async def _environment(
    site: Site, caller: Caller, route: Route, request: Request, workspace: str, run: str | None
) -> Environment:
    """Where none is named, a run's whole id says which is meant."""
    if route.reach != "environment":
        return Environment(DEFAULT_ENVIRONMENTS[0], False)
    name = request.query_params.get("env")
    if name is None and run and (row := await site.backend.store.run_by_id(run)):
        name = row.environment if row.workspace == workspace else None
    name = (*caller.environments, *DEFAULT_ENVIRONMENTS)[0] if name is None else name
    caller.require_environment(name)
    known = await site.backend.access.environments(workspace)
    if name not in known:
        raise NotFoundError(f"The 'env' {name[:100]!r} does not exist. {suggest(name, known)}")
    return known[name]


async def _perform(
    engine: AsyncEngine,
    route: Route,
    request: Request,
    arguments: dict[str, Any],
    scratch: Callable[[], str],
) -> Response:
    operation = route.operation
    if brings_document(route, arguments):
        await asyncio.to_thread(take_document, arguments, engine.workspace_folder)
    elif operation in ("start", "rerun") and arguments.pop("files", None):
        raise InputError("The 'files' go with a document in 'pipeline', not with a name.")
    if operation in transfers.DOWNLOADS:
        return await transfers.DOWNLOADS[operation](engine, request, **arguments)
    if operation == "wait":
        patience = seconds_to_wait(request, MAX_WAIT / 2)
        return await run_when_at_rest(engine, request, arguments["run"], patience)
    if operation == "import_run":
        result: Any = await transfers.import_archive(engine, request, scratch())
    elif operation == "put_file":
        result = await engine.put_file(arguments["name"], await transfers.take(request, scratch()))
    else:
        unhurried = {"wait": False} if shape_of(route).takes_wait else {}
        result = await getattr(engine, operation)(**arguments, **unhurried)
    if route.role == "operator" or operation == "import_run":
        await engine.note(operation, _subject(arguments, result))
    if isinstance(result, Run) and (patience := seconds_to_wait(request, 0)):
        return await run_when_at_rest(engine, request, result.id, patience)
    if isinstance(result, Run) and "return=minimal" in request.headers.get("Prefer", ""):
        return answer({"id": result.id, "status": result.status, "notices": result.notices})
    if result is None and operation != "declared_inputs":
        return Response(status_code=204)
    if operation == "variables":
        return answer(await form_of(Value(lambda _: result), request))
    return answer(
        await form_of(result, request), headers=_next_page(route, request, arguments, result)
    )


def _subject(arguments: dict[str, Any], result: Any) -> str:
    about = [f"run {result.id} of {result.pipeline}"] if isinstance(result, Run) else []
    named = (arguments.get(name) for name in ("step", "name", "event", "delivery"))
    return ", ".join(
        [*about, *(name for name in named if type(name) is str and name.isprintable())]
    )[:500]


async def run_when_at_rest(
    engine: AsyncEngine, request: Request, run: str, patience: float
) -> Response:
    """200 once it has ended or needs someone, and 202 if the time is up first."""
    with suppress(TimeoutError):
        return answer(await form_of(await engine.wait(run, patience), request))
    return answer(await form_of(await engine.get(run), request), 202)


async def form_of(result: Any, request: Request) -> Any:
    if isinstance(result, list):
        return [await form_of(one, request) for one in result]
    if not isinstance(result, Run | StepDetail | Value):
        return result.to_json() if isinstance(result, Record) else to_json(result)
    is_typed = request.headers.get(TYPED_HEADER) == "typed"
    show = (lambda value: pack_stored(value.peek())) if is_typed else Value.to_json
    if isinstance(result, Value):
        return await asyncio.to_thread(show, result)
    form = await asyncio.to_thread(result.to_json, show)
    if is_typed and isinstance(result, StepDetail):
        form["summary"] = result.summary.to_json()
    return form


def _next_page(
    route: Route, request: Request, arguments: dict[str, Any], result: Any
) -> dict[str, str]:
    if not (isinstance(result, list) and "before" in shape_of(route).given.__struct_fields__):
        return {}
    if len(result) < arguments.get("limit", getattr(shape_of(route).given(), "limit", 0)):
        return {}
    last = result[-1].run if isinstance(result[-1], PendingApproval) else result[-1].id
    following = request.url.include_query_params(before=last)
    return {"Link": f'<{following.path}?{following.query}>; rel="next"'}
