"""The work of `whatsapp.send`."""

import asyncio
from typing import Any
from urllib.parse import unquote, urlsplit

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.steps.web.payloads import json_payload
from falaj.steps.web.session import Payload
from falaj.steps.web.text_forms import is_absolute
from falaj.steps.whatsapp.api import Api
from falaj.steps.whatsapp.connection import WhatsAppConnection
from falaj.steps.whatsapp.settings import MessageSettings
from falaj.steps.writing.outgoing import bare_name, files_to_send, media_type_of

MAX_DOCUMENT_BYTES = 100 << 20

_PRODUCT = {"messaging_product": "whatsapp"}
# WhatsApp lists no other kind of text.
_AS_PLAIN_TEXT = (".csv", ".tsv", ".json", ".jsonl", ".md", ".log")


async def send_message(settings: MessageSettings, ctx: Context) -> dict[str, Any]:
    api = Api(ctx.connection(WhatsAppConnection), ctx.log, ctx.bounds)
    document = await _document(api, settings.document, ctx) if settings.has_document else None
    if settings.template:
        kind, content = "template", _template(settings, document)
    elif document:
        kind, content = "document", document | ({"caption": settings.text} if settings.text else {})
    else:
        kind, content = "text", {"body": settings.text, "preview_url": settings.preview_links}
    message = {"recipient_type": "individual", "to": settings.to, "type": kind, kind: content}
    sent = await api.send(json_payload(_PRODUCT | message))
    if not settings.template:
        ctx.log.warning("It is delivered only if the recipient has written in the last 24 hours.")
    return {
        "id": sent.get("id"),
        "to": settings.to,
        "status": sent.get("message_status", "accepted"),
    }


def _template(settings: MessageSettings, document: dict[str, Any] | None) -> dict[str, Any]:
    given = settings.parameters
    if isinstance(given, dict):
        values = [{"type": "text", "parameter_name": k, "text": text} for k, text in given.items()]
    else:
        values = [{"type": "text", "text": text} for text in given]
    parts = {"header": document and [{"type": "document", "document": document}], "body": values}
    return {
        "name": settings.template,
        "language": {"code": settings.language},
        "components": [
            {"type": part, "parameters": found} for part, found in parts.items() if found
        ],
    }


async def _document(api: Api, given: Any, ctx: Context) -> dict[str, Any]:
    if isinstance(given, str) and is_absolute(given):  # WhatsApp fetches it.
        return {"link": given, "filename": bare_name(unquote(urlsplit(given).path))}
    files = await asyncio.to_thread(files_to_send, given, ctx)
    if len(files) != 1:
        raise PermanentError(f"A message takes one 'document', not {len(files)}. Use a for_each.")
    [file] = files
    if not 0 < file.size <= MAX_DOCUMENT_BYTES:
        raise PermanentError(
            f"{file.name} has {file.size:,} bytes, and WhatsApp takes 1 to {MAX_DOCUMENT_BYTES:,}."
        )
    kind = "text/plain" if file.name.lower().endswith(_AS_PLAIN_TEXT) else media_type_of(file.name)
    with await asyncio.to_thread(lambda: file.path.open("rb")) as stream:
        form = {"data": _PRODUCT | {"type": kind}, "files": {"file": (file.name, stream, kind)}}
        return {"id": await api.upload(Payload(arguments=form)), "filename": file.name}
