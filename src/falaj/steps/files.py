"""The files that a reader's `path` names."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError, nearest
from falaj.values.file import File


def find_files(path: Any, ctx: Context) -> list[File]:
    """The files in the order given, and a glob's in order of name. Each is named as written."""
    parts = path if isinstance(path, list | tuple) else [path]
    for part in parts:
        if not isinstance(part, File):
            ctx.reads(part)
    found = (file for part in parts for file in _files(part, ctx.folder))
    return list({file.path: file for file in found}.values())


def _files(part: str | File, folder: Path) -> Iterator[File]:
    if isinstance(part, File):
        yield part
        return
    written = Path(part).expanduser()
    path = folder / written
    # A name such as "sales [2026].csv" is that file before it is a pattern.
    if path.is_file():
        yield File.at(path, part)
    elif path.exists():
        raise PermanentError(
            f"{part!r} is a folder or a device, not a file. To read a folder's files, use a glob "
            f"such as {str(written / '*.csv')!r}."
        )
    elif set(part) & set("*?["):
        names = sorted(glob.glob(str(written), root_dir=folder, recursive=True))
        matches = [File.at(folder / name, name) for name in names if (folder / name).is_file()]
        if not matches:
            raise PermanentError(f"No file matches {part!r} in {folder}. Check 'path'.")
        yield from matches
    else:
        close = nearest(path.name, (sibling.name for sibling in path.parent.glob("*")))
        hint = f"Did you mean {close!r}?" if close else "A relative path starts at the document."
        raise PermanentError(f"There is no file {part!r} (looked for {path}). {hint}")
