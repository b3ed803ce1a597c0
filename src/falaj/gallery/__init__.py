"""Ready pipelines. Each is a document in `templates`, and may start those in `templates/parts`."""

import posixpath
import re
from pathlib import Path

from msgspec import Struct

from falaj.contract.errors import NotFoundError, suggest

FOLDER = Path(__file__).parent / "templates"

_CHILD = re.compile(r"\bpipeline: ([\w/]+\.yaml)")


class Template(Struct, frozen=True):
    source: str
    """Its first line is its `name`."""
    parts: dict[str, str]
    """The child documents, by their paths from it."""


def template_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def find_template(name: str) -> Template:
    if name not in (names := template_names()):
        advice = suggest(name, names, "`falaj gallery list` has them.")
        raise NotFoundError(f"The gallery has no template {name!r}. {advice}")
    parts = dict(sorted(_with_children(f"{name}.yaml").items()))
    return Template(parts.pop(f"{name}.yaml"), parts)


def _with_children(path: str) -> dict[str, str]:
    found = {path: (source := (FOLDER / path).read_text(encoding="utf-8"))}
    for child in _CHILD.findall(source):
        found |= _with_children(posixpath.join(posixpath.dirname(path), child))
    return found
