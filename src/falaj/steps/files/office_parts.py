"""The parts of an Office archive, and the relationships that lead from one to another."""

import posixpath
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from falaj.steps.files.office import chunks, xml_part


class Parts:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        # Office ignores case in the names of parts, and some writers use backslashes.
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        self._listings: dict[str, Element] = {}
        self.checked: set[str] = set()
        """Those that were read to their end, and so have passed their checksums."""

    def find(self, path: str) -> str | None:
        return self._names.get(path.lower())

    def read(self, part: str) -> bytes:
        self.checked.add(part)
        return b"".join(chunks(self.archive, part))

    def parse(self, part: str) -> Element:
        self.checked.add(part)
        return xml_part(self.archive, part)

    def related(self, owner: str, kind: str) -> dict[str, str]:
        """The parts of that kind, by the ids that the owner knows them by."""
        folder, name = posixpath.split(owner.replace("\\", "/"))
        listing = self.find(posixpath.join(folder, "_rels", f"{name}.rels"))
        if listing and listing not in self._listings:
            self._listings[listing] = self.parse(listing)
        related = {}
        for link in self._listings[listing] if listing else ():
            if link.get("Type", "").endswith(f"/{kind}"):
                path = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).strip("/")
                related[link.get("Id", "")] = self.find(path) or path
        return related
