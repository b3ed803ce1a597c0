"""The work of `sharepoint.write` on files."""

import asyncio
import json
import re
from collections import Counter
from typing import Any

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.steps.microsoft.answers import GraphError
from falaj.steps.microsoft.graph import Graph, Item, Request
from falaj.steps.microsoft.library_finding import Library
from falaj.steps.microsoft.site_settings import SiteWriteSettings
from falaj.steps.microsoft.sites import find_library, item_path, split_path
from falaj.steps.microsoft.transfers import FRESH_STARTS, LostUploadError, Upload
from falaj.steps.web.session import Payload
from falaj.steps.writing.outgoing import bare_name, file_of, media_type_of
from falaj.values.file import File

_ONE_REQUEST_BYTES = 4_000_000
_CHUNK_BYTES = 32 * 327_680  # SharePoint takes only multiples of that.
_CONFLICT = "@microsoft.graph.conflictBehavior"
_BAD_NAME = re.compile(r'["*:<>?|\x00-\x1f]|^[~ ]|[. ]$')


async def write(settings: SiteWriteSettings, ctx: Context) -> Item | list[Item]:
    graph, path = Graph.of(ctx), str(settings.path)
    value = settings.data if "data" in settings.model_fields_set else ctx.data
    folder, into_folder = split_path(path), path.endswith(("/", "\\"))
    if into_folder or not folder:
        files = _named_files(value, path)
    else:
        files = [await asyncio.to_thread(file_of, value, folder.pop(), ctx)]
    for name in (*folder, *(file.name for file in files)):
        if _BAD_NAME.search(name):
            raise PermanentError(
                f'SharePoint does not take the name {name!r}. A name has none of " * : < > ? |, '
                "does not start with ~ or a space, and does not end with a dot or a space."
            )
    library = await find_library(graph, settings)
    # What an earlier attempt uploaded would now be refused, or be there twice.
    keeps_place = settings.if_exists != "replace"
    written = await asyncio.to_thread(_noted, ctx) if keeps_place else {}
    for file in files:
        if file.name not in written:
            written[file.name] = await _upload(graph, library, folder, file, settings, ctx)
            if keeps_place and len(written) < len(files):
                # A checkpoint tells a rerun that the work has begun. It would be stored whole for
                # each file, so those after the first are noted as chunks.
                note = ctx.stream if len(written) > 1 else ctx.checkpoint
                await note({file.name: written[file.name]})
    results = [written[file.name] for file in files]
    if not keeps_place:  # A rerun writes them again if they are deleted or changed.
        ctx.reads_remote(json.dumps({one["path"]: one["etag"] for one in results}))
    return results if into_folder else results[0]


async def is_unchanged(settings: SiteWriteSettings, ctx: Context, stamp: str) -> bool:
    graph = Graph.of(ctx)
    library = Library(graph, await find_library(graph, settings))
    for path, etag in json.loads(stamp).items():
        if (await library.entry(split_path(path)) or {}).get("eTag") != etag:
            return False
    return True


def _noted(ctx: Context) -> dict[str, Item]:
    notes = [ctx.last_checkpoint or {}, *ctx.chunks]
    return {name: item for note in notes for name, item in note.items()}


def _named_files(value: Any, path: str) -> list[File]:
    given = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(one, File) for one in given):
        raise PermanentError(
            f"{path!r} is a folder, so the data must be a file or a list of files. For any other "
            "value, end 'path' with a name such as report.xlsx."
        )
    files = [File(bare_name(one.name), one.size, one.location, one.key) for one in given]
    for name, count in Counter(file.name.casefold() for file in files).most_common(1):
        if count > 1:
            raise PermanentError(
                f"{count} of the files are named {name!r}. Write each in a for_each, with a "
                "'path' of its own."
            )
    return files


async def _upload(
    graph: Graph,
    library: str,
    folder: list[str],
    file: File,
    settings: SiteWriteSettings,
    ctx: Context,
) -> Item:
    parts, conflict = [*folder, file.name], settings.if_exists
    try:
        if file.size <= _ONE_REQUEST_BYTES:
            item = await _put(graph, item_path(library, parts, "content"), file, conflict)
        else:
            path = item_path(library, parts, "createUploadSession")
            item = await _put_in_chunks(graph, path, file, conflict, ctx)
    except GraphError as error:
        if error.code != "nameAlreadyExists" or conflict != "fail":
            raise
        raise PermanentError(
            f"{'/'.join(parts)!r} is there already, and was left as it is. Choose another 'path', "
            "or set 'if_exists' to replace or rename."
        ) from None
    return {
        "path": "/".join([*folder, item["name"]]),
        "id": item["id"],
        "url": item.get("webUrl"),
        "etag": item.get("eTag"),
        "bytes": file.size,
    }


async def _put(graph: Graph, path: str, file: File, conflict: str) -> Item:
    request = Request("PUT", path, {_CONFLICT: conflict}, once=conflict != "replace")
    content = await asyncio.to_thread(file.read_bytes)
    payload = Payload({"content-type": media_type_of(file.name)}, {"content": content})
    return (await graph.send(request, payload)).body


async def _put_in_chunks(graph: Graph, path: str, file: File, conflict: str, ctx: Context) -> Item:
    opening, starts = Request("POST", path, json={"item": {_CONFLICT: conflict}}), 0
    while True:
        upload = Upload(graph, (await graph.send(opening)).body, file, _CHUNK_BYTES)
        try:
            return await upload.send(ctx, ends_once=conflict != "replace")
        except Exception as error:
            await upload.cancel()
            starts += 1
            if not isinstance(error, LostUploadError) or starts == FRESH_STARTS:
                raise
            ctx.log.warning(f"{error} It starts again.")
