"""The SharePoint site of `FakeGraph`, with its libraries and lists."""

import re
from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath
from urllib.parse import quote

from tests.support.http_server import Reply
from tests.support.services import Refusal

SITE = "https://acme.sharepoint.example/sites/Head Office"
CHUNK_UNIT = 327_680

_SITE_ID = "acme.sharepoint.example,1111,2222"
_CONFLICT = "@microsoft.graph.conflictBehavior"
_LIBRARIES = {"Documents": "Shared Documents", "Contracts": "Contracts"}
_BUILT_IN = [
    {"name": "ID", "displayName": "ID", "readOnly": True},
    {"name": "Title", "displayName": "Title", "text": {"maxLength": 255}},
    {"name": "LinkTitle", "displayName": "Title", "readOnly": True},
    {"name": "ContentType", "displayName": "Content Type"},
    {"name": "Attachments", "displayName": "Attachments"},
    {"name": "Created", "displayName": "Created", "readOnly": True, "dateTime": {}},
]


def _not_found():
    return Refusal(404, "itemNotFound", "The resource could not be found.")


@dataclass
class _Stored:
    id: str
    library: str
    path: str
    content: bytes
    version: int


class FakeSite:
    def __init__(self, graph):
        self._graph, self._numbers, self._files, self.lists = graph, count(1), {}, {}
        site, drive = f"sites/{_SITE_ID}", "drives/b(?:!|%21)([^/]+)"
        for method, pattern, answer in (
            ("GET", "sites/([^/:]+):(/.+)", self._resolve),
            ("GET", f"{site}/drive", lambda _: {"id": "b!Documents"}),
            ("GET", f"{site}/drives", self._libraries),
            ("GET", f"{drive}/root:/([^:]+)", lambda _, *place: self._entry(*place)),
            ("GET", f"{drive}/root(?::/([^:]+):)?/children", self._children),
            ("GET", f"{drive}/items/([^/]+)/content", self._download),
            ("PUT", f"{drive}/root:/([^:]+):/content", self._upload),
            ("POST", f"{drive}/root:/([^:]+):/createUploadSession", self._session),
            ("GET", f"{site}/lists", self._lists),
        ):
            graph.route(method, rf"/v1\.0/{pattern}", answer)

    def put(self, path, content, library="Documents"):
        known, version = self._files.get((library, path.lower())), next(self._numbers)
        id = known.id if known else f"01F{version}"
        content = content.encode() if isinstance(content, str) else bytes(content)
        self._files[library, path.lower()] = _Stored(id, library, path, content, version)

    def remove(self, path, library="Documents"):
        del self._files[library, path.lower()]

    def content(self, path, library="Documents"):
        return self._files[library, path.lower()].content

    @property
    def paths(self):
        return sorted(file.path for file in self._files.values())

    def add_list(self, title, columns=None):
        """`columns` maps each title to its definition, such as `{"number": {}}`."""
        self.lists[title] = made = FakeList(self._graph, columns or {})
        path = rf"/v1\.0/sites/{_SITE_ID}/lists/list-{len(self.lists)}"
        self._graph.route("GET", f"{path}/columns", lambda r: self._graph.page(r, made.columns))
        self._graph.route("GET", f"{path}/items", made.read)
        self._graph.route("POST", f"{path}/items", made.create)
        self._graph.route("PATCH", rf"{path}/items/(\d+)/fields", made.update)
        return made

    def _resolve(self, _request, host, path):
        if f"https://{host}{path}".lower() != SITE.lower():
            raise _not_found()
        return {"id": _SITE_ID}

    def _libraries(self, request):
        shown = [
            {"id": f"b!{name}", "name": name, "webUrl": f"{SITE}/{quote(in_address)}"}
            for name, in_address in _LIBRARIES.items()
        ]
        return self._graph.page(request, shown)

    def _lists(self, request):
        numbered = enumerate(self.lists, start=1)
        return self._graph.page(
            request, [{"id": f"list-{n}", "displayName": t} for n, t in numbered]
        )

    def _names_in(self, library, folder):
        start = f"{folder.lower()}/" if folder else ""
        paths = [file.path for (at, key), file in self._files.items() if at == library]
        return {
            p[len(start) :].partition("/")[0]: None for p in paths if p.lower().startswith(start)
        }

    def _entry(self, library, path):
        if file := self._files.get((library, path.lower())):
            return {
                "id": file.id,
                "name": file.path.rpartition("/")[2],
                "size": len(file.content),
                "eTag": f'"{{{file.id}}},{file.version}"',
                "cTag": f'"c:{{{file.id}}},{file.version}"',
                "webUrl": f"{SITE}/{quote(file.path)}",
                "file": {},
            }
        if not self._names_in(library, path):
            raise _not_found()
        return {"id": f"folder-{path}", "name": path.rpartition("/")[2], "folder": {}}

    def _children(self, request, library, folder):
        if not (names := self._names_in(library, folder)) and folder:
            raise _not_found()
        paths = [f"{folder}/{name}".lstrip("/") for name in names]
        return self._graph.page(request, paths, show=lambda path: self._entry(library, path))

    def _download(self, _request, _library, id):
        for file in self._files.values():
            if file.id == id:
                reply = Reply(file.content, type="application/octet-stream")
                link = self._graph.link(lambda _, reply=reply: reply)
                return Reply(status=302, headers={"Location": link})
        raise _not_found()

    def _store(self, library, path, content, conflict):
        if re.search(r'["*<>?:|\\]|(^|/)~|\./', path):
            raise Refusal(400, "invalidRequest", "The name has characters that are not allowed.")
        is_there = (library, path.lower()) in self._files
        if is_there and conflict == "fail":
            raise Refusal(409, "nameAlreadyExists", "The specified item name already exists.")
        if is_there and conflict == "rename":
            taken = PurePosixPath(path)
            return self._store(library, str(taken.with_stem(f"{taken.stem} 1")), content, conflict)
        self.put(path, content, library)
        return Reply(self._entry(library, path), 200 if is_there else 201)

    def _upload(self, request, library, path):
        return self._store(library, path, request.body, request.query.get(_CONFLICT, "replace"))

    def _session(self, request, library, path):
        conflict, received = request.json.get("item", {}).get(_CONFLICT, "fail"), bytearray()
        is_over = False

        def take(chunk):
            nonlocal is_over
            if is_over:
                raise _not_found()
            if chunk.method != "PUT":
                is_over = chunk.method == "DELETE"
                return (
                    Reply(status=204) if is_over else {"nextExpectedRanges": [f"{len(received)}-"]}
                )
            span = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", chunk.headers["Content-Range"])
            start, last, total = map(int, span.groups())
            if start != len(received):
                raise Refusal(416, "invalidRange", "The range overlaps what was received.")
            size = len(chunk.body)
            if (
                size != last - start + 1
                or size >= 60 << 20
                or (last + 1 < total and size % CHUNK_UNIT)
            ):
                raise Refusal(400, "invalidRequest", "A chunk is a multiple of 320 KiB.")
            received.extend(chunk.body)
            if len(received) < total:
                return Reply({"nextExpectedRanges": [f"{len(received)}-"]}, 202)
            is_over = True
            return self._store(library, path, received, conflict)

        return {"uploadUrl": self._graph.link(take)}


class FakeList:
    """`items` holds each item's fields by its id. A lookup's value is made from the id."""

    def __init__(self, graph, columns):
        self._graph, self.items, self._versions, self._ids = graph, {}, {}, count(1)
        added = [
            {"name": title.replace(" ", "_x0020_"), "displayName": title, **definition}
            for title, definition in columns.items()
        ]
        self.columns = [{"id": c["name"], **c} for c in (*_BUILT_IN, *added)]
        self._by_name = {column["name"]: column for column in self.columns}

    def add(self, **fields):
        """By the columns' internal names."""
        self.items[id := next(self._ids)], self._versions[id] = fields, 1
        return id

    def _lookup(self, name):
        column = self._by_name.get(name.removesuffix("LookupId"), {})
        return column.get("lookup", column.get("personOrGroup"))

    def _value(self, id, name):
        fields, lookup = self.items[id] | {"Created": "2026-01-01T09:00:00Z"}, self._lookup(name)
        if lookup is None:
            value = fields.get(name)
            return float(value) if type(value) is int else value
        target = fields.get(f"{name.removesuffix('LookupId')}LookupId")
        if isinstance(target, list):
            return [{"LookupId": one, "LookupValue": f"Entry {one}"} for one in target]
        return target and (str(target) if name.endswith("LookupId") else f"Entry {target}")

    def read(self, request):
        query, ids = request.query, list(self.items)
        expanded = re.fullmatch(r"fields\(\$select=(.+)\)", query.get("$expand", ""))
        names = expanded[1].split(",") if expanded else []
        if sum(self._lookup(name) is not None for name in names) > 12:
            raise Refusal(400, "invalidRequest", "The query exceeds the lookup column threshold.")
        if "$filter" in query:
            test = re.fullmatch(r"fields/(\w+) eq '((?:[^']|'')*)'", query["$filter"])
            if not (test and self._by_name.get(test[1], {}).get("indexed")):
                raise Refusal(400, "invalidRequest", "The field is not indexed, or is not valid.")
            wanted = test[2].replace("''", "'").lower()
            ids = [id for id in ids if self.items[id].get(test[1], "").lower() == wanted]
        return self._graph.page(request, ids, show=lambda id: self._shown(id, names))

    def _shown(self, id, names):
        values = {name: self._value(id, name) for name in names}
        fields = {name: value for name, value in values.items() if value is not None}
        shown = {"id": str(id), "eTag": f'"{id},{self._versions[id]}"'}
        return shown | ({"fields": fields} if names else {})

    def _checked(self, given):
        fields = {name: value for name, value in given.items() if "@" not in name}
        for name, value in fields.items():
            is_lookup = self._lookup(name) is not None
            column = self._by_name.get(name.removesuffix("LookupId") if is_lookup else name)
            if not column or column.get("readOnly") or is_lookup != name.endswith("LookupId"):
                raise Refusal(400, "invalidRequest", f"Field '{name}' is not recognized.")
            is_untyped = isinstance(value, list) and f"{name}@odata.type" not in given
            is_number = "number" in column or "currency" in column
            if is_untyped or (is_number and isinstance(value, str)):
                raise Refusal(400, "invalidRequest", "Invalid request.")
            if column.get("enforceUniqueValues") and any(
                item.get(name) == value for item in self.items.values()
            ):
                raise Refusal(400, "invalidRequest", f"'{name}' must be unique.")
        return fields

    def create(self, request):
        return Reply(self._shown(self.add(**self._checked(request.json["fields"])), ["Title"]), 201)

    def update(self, request, id):
        if int(id) not in self.items:
            raise _not_found()
        self.items[int(id)] |= self._checked(request.json)
        self._versions[int(id)] += 1
        return self.items[int(id)]
