"""What a path or a glob holds, in a form that a later run can compare."""

import glob
import os
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from falaj.values.fingerprint import file_digest

ABSENT = "absent"


def stamp_files(pattern: str, folder: Path) -> str:
    """By content, so that saving a file unchanged, or copying it elsewhere, changes nothing."""
    written = os.path.expanduser(pattern)
    if (folder / written).is_file():
        return file_digest(folder / written)
    if (folder / written).is_dir():
        written = os.path.join(glob.escape(written), "**")
    names = sorted(glob.glob(written, root_dir=folder, recursive=True))
    found = [(name, file_digest(folder / name)) for name in names if (folder / name).is_file()]
    return xxh3_128_hexdigest(ascii(found).encode()) if found else ABSENT
