"""The mailbox of `FakeGraph`."""

import mimetypes
import operator
import re
from base64 import b64decode
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from html import escape
from itertools import count

from tests.support.http_server import Reply
from tests.support.services import Refusal

MAILBOX = "office@acme.example"

_COMPARISONS = {"ge": operator.ge, "gt": operator.gt, "lt": operator.lt, "eq": operator.eq}
_SESSION_FROM = 3 << 20


@dataclass
class Attachment:
    name: str
    content: bytes
    kind: str = "file"
    """`file`, `item` or `reference`."""
    is_inline: bool = False


@dataclass(eq=False)
class Mail:
    number: int
    folder: str | None
    fields: dict
    """As Graph names them."""
    attachments: list = field(default_factory=list)
    moves: int = 0
    changed_at: int = 0
    arrived_at: int = 0
    """When it came into its folder, in the mailbox's count of changes."""

    @property
    def subject(self):
        return self.fields["subject"]

    @property
    def body(self):
        return self.fields["body"]["content"]

    @property
    def to(self):
        return [one["emailAddress"]["address"] for one in self.fields["toRecipients"]]

    @property
    def files(self):
        return {attachment.name: attachment.content for attachment in self.attachments}


def _party(address):
    return {"emailAddress": {"address": address, "name": address.partition("@")[0].title()}}


def _not_found():
    return Refusal(404, "ErrorItemNotFound", "The specified object was not found in the store.")


class FakeMailbox:
    def __init__(self, graph):
        self._graph, self._changes, self._departures = graph, count(1), []
        self._by_number, self.sent = {}, []
        self.delta_cap, self._epoch, self._rounds = 5000, 0, []
        self._well_known = {
            "inbox": "Posteingang",
            "archive": "Archiv",
            "drafts": "Entwürfe",
            "sentitems": "Gesendete Elemente",
        }
        self._folders = {f"id-{known}=": (None, name) for known, name in self._well_known.items()}
        for method, pattern, answer in (
            ("GET", "mailFolders(?:/([^/]+)/childFolders)?", self._child_folders),
            ("GET", "mailFolders/([^/]+)", lambda _, id: self._shown_folder(self._folder(id))),
            ("GET", "mailFolders/([^/]+)/messages", self._list),
            ("GET", "mailFolders/([^/]+)/messages/delta", self._delta),
            ("GET", "messages/([^/]+)", lambda r, id: self._shown(r, self._mail(id), r.query)),
            ("GET", "messages/([^/]+)/attachments", self._attachments),
            ("GET", r"messages/([^/]+)/attachments/(\d+)/\$value", self._content),
            ("POST", "sendMail", self._send_mail),
            ("POST", "messages", self._draft),
            ("POST", "messages/([^/]+)/attachments", self._attach),
            ("POST", "messages/([^/]+)/attachments/createUploadSession", self._session),
            ("POST", "messages/([^/]+)/send", lambda _, id: self._send(self._mail(id))),
            ("DELETE", "messages/([^/]+)", lambda _, id: self.delete(self._mail(id))),
        ):
            graph.route(method, rf"/v1\.0/users/([^/]+)/{pattern}", self._for_the_user(answer))

    def _for_the_user(self, answer):
        def check(request, user, *groups):
            if user.lower() != MAILBOX:
                raise Refusal(404, "ErrorInvalidUser", f"The requested user '{user}' is invalid.")
            return answer(request, *groups)

        return check

    def add_folder(self, name, parent=None):
        """Returns its id, which `receive` and `move` take as they do a well-known name."""
        self._folders[id := f"id_{len(self._folders)}="] = (parent and self._folder(parent), name)
        return id

    def receive(
        self,
        subject,
        body="Hello",
        sender="supplier@example.com",
        at=None,
        folder="inbox",
        attachments=(),
        is_read=False,
    ):
        """`attachments` maps names to bytes, or is a list of `Attachment`. `at` is ISO 8601."""
        if isinstance(attachments, dict):
            attachments = [Attachment(*pair) for pair in attachments.items()]
        moment = datetime.fromisoformat(at) if at else datetime.fromtimestamp(self._graph.now, UTC)
        fields = {
            "subject": subject,
            "body": {"contentType": "text", "content": body},
            "from": _party(sender),
            "toRecipients": [_party(MAILBOX)],
            "ccRecipients": [],
            "receivedDateTime": moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "isRead": is_read,
        }
        return self._add(folder, fields, list(attachments))

    def _add(self, folder, fields, attachments):
        with self._graph.lock:
            mail = Mail(next(self._changes), self._folder(folder), fields, attachments)
            mail.changed_at = mail.arrived_at = mail.number
            self._by_number[mail.number] = mail
        return mail

    def mark(self, mail, is_read):
        mail.fields["isRead"], mail.changed_at = is_read, next(self._changes)

    def move(self, mail, folder):
        mail.changed_at = mail.arrived_at = next(self._changes)
        self._departures.append((mail.changed_at, mail.folder, mail))
        mail.folder, mail.moves = folder and self._folder(folder), mail.moves + 1

    def delete(self, mail):
        self.move(mail, None)
        del self._by_number[mail.number]
        return Reply(status=204)

    def expire_deltas(self):
        self._epoch += 1

    @property
    def messages(self):
        return list(self._by_number.values())

    @property
    def drafts(self):
        return self._in("drafts")

    def _in(self, folder):
        id = self._folder(folder)
        return [mail for mail in self.messages if mail.folder == id]

    def _folder(self, id):
        id = f"id-{id}=" if id in self._well_known else id
        if id not in self._folders:
            raise Refusal(400, "ErrorInvalidIdMalformed", "Id is malformed.")
        return id

    def _shown_folder(self, id):
        return {"id": id, "displayName": self._folders[id][1]}

    def _child_folders(self, request, parent):
        ids = [id for id, (above, _) in self._folders.items() if above == (parent or None)]
        return self._graph.page(request, list(map(self._shown_folder, ids)), 10)

    def _id(self, request, mail):
        is_immutable = 'IdType="ImmutableId"' in (request.headers["Prefer"] or "")
        return f"AAk-{mail.number:06}_=" if is_immutable else f"AAM-{mail.number}-{mail.moves}="

    def _mail(self, id):
        number = re.match(r"AA[kM]-(\d+)", id)
        mail = number and self._by_number.get(int(number[1]))
        if mail and id in (f"AAk-{mail.number:06}_=", f"AAM-{mail.number}-{mail.moves}="):
            return mail
        raise _not_found()

    def _whole(self, mail):
        return mail.fields | {
            "changeKey": str(mail.changed_at),
            "parentFolderId": mail.folder,
            "isDraft": mail.folder == self._folder("drafts"),
            "hasAttachments": any(not one.is_inline for one in mail.attachments),
            "conversationId": f"conversation-{mail.number}",
            "internetMessageId": f"<{mail.number}@example.com>",
            "webLink": f"https://outlook.example/{mail.number}",
        }

    def _shown(self, request, mail, query):
        whole = self._whole(mail)
        if 'outlook.body-content-type="text"' not in (request.headers["Prefer"] or ""):
            whole["body"] = {"contentType": "html", "content": f"<p>{escape(mail.body)}</p>"}
        names = query["$select"].split(",") if "$select" in query else whole
        return {"id": self._id(request, mail)} | {n: whole[n] for n in names if n in whole}

    def _filtered(self, mails, condition):
        for part in condition.split(" and ") if condition else ():
            name, comparison, value = part.split(" ")
            value = {"true": True, "false": False}.get(value, value)
            mails = [m for m in mails if _COMPARISONS[comparison](self._whole(m)[name], value)]
        return mails

    def _list(self, request, folder):
        query = request.query
        name, _, direction = query.get("$orderby", "").partition(" ")
        if not query.get("$filter", name).startswith(name):
            raise Refusal(400, "InefficientFilter", "The restriction or sort order is too complex.")
        if not 1 <= int(query.get("$top", 10)) <= 1000:
            raise Refusal(400, "BadRequest", "$top is from 1 to 1000.")
        mails = self._filtered(self._in(folder), query.get("$filter"))
        mails.sort(key=lambda mail: mail.fields["receivedDateTime"], reverse=direction != "")
        return self._graph.page(request, mails, 10, show=lambda m: self._shown(request, m, query))

    def _delta(self, request, folder):
        """A round is worked out at its first request, and its links name it."""
        query = request.query
        if "round" in query or "$deltatoken" in query:
            if query.keys() & {"$select", "$filter"}:
                raise Refusal(400, "BadRequest", "Options go on the first request only.")
        elif not re.fullmatch(r"(receivedDateTime g[et] \S+)?", query.get("$filter", "")):
            raise Refusal(400, "ErrorInvalidUrlQuery", "The filter is not supported with delta.")
        if "round" not in query:
            after, options, epoch = 0, query, self._epoch
            if "$deltatoken" in query:
                _, after, options, epoch = self._rounds[int(query["$deltatoken"])]
            if epoch != self._epoch:
                raise Refusal(410, "SyncStateNotFound", "The sync state is not found.")
            changes = self._changes_after(request, self._folder(folder), after, options)
            self._rounds.append((changes, next(self._changes), options, epoch))
            request = replace(request, target=f"{request.path}?round={len(self._rounds) - 1}")
        number = int(request.query["round"])
        size = re.search(r"odata\.maxpagesize=(\d+)", request.headers["Prefer"] or "")
        end = {"@odata.deltaLink": f"{self._graph.url}{request.path}?$deltatoken={number}"}
        return self._graph.page(request, self._rounds[number][0], int(size[1]) if size else 10, end)

    def _changes_after(self, request, folder, after, options):
        changed = [mail for mail in self._in(folder) if mail.changed_at > after]
        changes = [
            self._shown(
                request, mail, options if mail.arrived_at > after else {"$select": "isRead"}
            )
            for mail in self._filtered(changed, options.get("$filter"))
        ]
        gone = [
            mail for at, was, mail in self._departures if after and at > after and was == folder
        ]
        changes += [{"id": self._id(request, m), "@removed": {"reason": "deleted"}} for m in gone]
        changes += changes[:1]  # A change may be told twice.
        return changes[: self.delta_cap] if "$filter" in options else changes

    def _attachments(self, request, id):
        shown = [
            {
                "@odata.type": f"#microsoft.graph.{one.kind}Attachment",
                "id": str(at),
                "name": one.name,
                "contentType": mimetypes.guess_type(one.name)[0],
                "size": len(one.content) + 300,
                "isInline": one.is_inline,
            }
            for at, one in enumerate(self._mail(id).attachments)
        ]
        return self._graph.page(request, shown)

    def _content(self, _request, id, at):
        attachment = self._mail(id).attachments[int(at)]
        if attachment.kind == "reference":
            raise Refusal(405, "ErrorInvalidRequest", "A reference has no content.")
        return Reply(attachment.content, type="application/octet-stream")

    def _composed(self, message):
        files = [self._decoded(one) for one in message.pop("attachments", ())]
        if message["body"]["contentType"] not in ("Text", "HTML"):
            raise Refusal(400, "RequestBodyRead", "The content type is Text or HTML.")
        usual = {"receivedDateTime": "2026-01-01T00:00:00Z", "isRead": True}
        return self._add("drafts", usual | message, files)

    def _decoded(self, attachment):
        if attachment.get("@odata.type") != "#microsoft.graph.fileAttachment":
            raise Refusal(400, "RequestBodyRead", "An attachment needs its @odata.type.")
        return Attachment(attachment["name"], b64decode(attachment["contentBytes"]))

    def _send_mail(self, request):
        return self._send(self._composed(request.json["message"]))

    def _draft(self, request):
        return Reply({"id": self._id(request, self._composed(request.json))}, 201)

    def _send(self, mail):
        roles = ("toRecipients", "ccRecipients", "bccRecipients")
        if not 0 < sum(len(mail.fields.get(role, ())) for role in roles) <= 500:
            raise Refusal(400, "ErrorInvalidRecipients", "A message has 1 to 500 recipients.")
        self.move(mail, "sentitems")
        self.sent.append(mail)
        return Reply(status=202, type=None)

    def _attach(self, request, id):
        self._mail(id).attachments.append(self._decoded(request.json))
        return Reply({"id": "new"}, 201)

    def _session(self, request, id):
        mail, item, received = self._mail(id), request.json["AttachmentItem"], bytearray()
        if item["size"] < _SESSION_FROM:
            raise Refusal(400, "ErrorAttachmentSizeShouldNotBeLessThanMinimumSize", "Too small.")

        def take(chunk):
            span = f"bytes {len(received)}-{len(received) + len(chunk.body) - 1}/{item['size']}"
            is_binary = chunk.headers["Content-Type"] == "application/octet-stream"
            if chunk.headers["Content-Range"] != span or len(chunk.body) > 4 << 20 or not is_binary:
                raise Refusal(400, "InvalidStart", "Chunks are binary, in order and under 4 MB.")
            received.extend(chunk.body)
            if len(received) < item["size"]:
                return {"nextExpectedRanges": [str(len(received))]}
            mail.attachments.append(Attachment(item["name"], bytes(received)))
            return Reply(status=201, type=None, headers={"Location": "https://outlook.example/1"})

        return Reply({"uploadUrl": self._graph.link(take), "nextExpectedRanges": ["0-"]}, 201)
