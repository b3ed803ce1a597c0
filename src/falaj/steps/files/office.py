"""Opening an Office file, which is a zip archive of XML parts, without trusting it."""

import mmap
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

from falaj.contract.errors import PermanentError
from falaj.values.file import File

MAX_PARTS = 50_000
MAX_RATIO = 200

_HARMLESS_BYTES = 32 << 20
_CHUNK_BYTES = 1 << 20
# zipfile raises RuntimeError for a password, and NotImplementedError, its subclass, for a method.
_DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    KeyError,
    ElementTree.ParseError,
    struct.error,
)


def damaged(file: File, cause: object) -> PermanentError:
    return PermanentError(
        f"{file.name} is damaged or cut off ({str(cause).strip().rstrip('.')[:200]}). "
        "Save or download it again."
    )


def encrypted(file: File) -> PermanentError:
    return PermanentError(f"{file.name} is encrypted. Save a copy without its password.")


def refuse_if_encrypted(file: File) -> None:
    """For a file in the old container, which keeps an encrypted one under this name."""
    with file.path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        if data.find("EncryptedPackage".encode("utf-16-le")) >= 0:
            raise encrypted(file)


@contextmanager
def open_archive(file: File, most_bytes: int) -> Iterator[ZipFile]:
    """Damage that is found inside the block fails the step too."""
    source = BytesIO(file.read_bytes()) if file.size < _CHUNK_BYTES else file.path
    try:
        with ZipFile(source) as archive:
            _check_size(file, archive, most_bytes)
            # Asking for one byte more makes a part that is longer than it claims fail its checksum.
            for part in archive.infolist():
                part.file_size += 1
            yield archive
    except _DAMAGE as error:
        raise (encrypted(file) if "encrypted" in str(error) else damaged(file, error)) from None


def _check_size(file: File, archive: ZipFile, most_bytes: int) -> None:
    parts = archive.infolist()
    if len(parts) > MAX_PARTS:
        raise PermanentError(f"{file.name} has {len(parts):,} parts. The limit is {MAX_PARTS:,}.")
    total = sum(part.file_size for part in parts)
    if total > min(most_bytes, max(_HARMLESS_BYTES, MAX_RATIO * file.size)):
        largest = max(parts, key=lambda part: part.file_size)
        raise PermanentError(
            f"{file.name} would expand from {file.size:,} bytes to {total:,}, most of all in "
            f"{largest.filename}. The limits are {most_bytes:,} bytes and {MAX_RATIO} times its "
            "size. Split it, or check where it came from."
        )


def chunks(archive: ZipFile, part: str) -> Iterator[bytes]:
    with archive.open(part) as stream:
        yield from iter(partial(stream.read, _CHUNK_BYTES), b"")


def require_well_formed(archive: ZipFile, part: str) -> None:
    parser = expat.ParserCreate()
    try:
        for chunk in chunks(archive, part):
            parser.Parse(chunk)
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise BadZipFile(f"{part}: {error}") from None


def xml_part(archive: ZipFile, part: str) -> ElementTree.Element:
    return ElementTree.fromstringlist(chunks(archive, part))  # type: ignore[arg-type]
