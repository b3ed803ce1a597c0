"""From a file's bytes to UTF-8."""

import codecs
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from falaj.contract.errors import PermanentError
from falaj.values.file import File

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1256"]

_CHUNK_BYTES = 1 << 20
_SAMPLE_BYTES = 1 << 16
_CLEAR_LEAD = 0.05
_FIELD_BEYOND_ASCII = re.compile(rb"(?<![^\r\n,;\t])[^\r\n,;\t\x80-\xff]*+[\x80-\xff][^\r\n,;\t]*")
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an .xlsx workbook",
    b"\xd0\xcf\x11\xe0": "an .xls workbook or an encrypted Office file",
    b"\x1f\x8b": "a gzip archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"%PDF-": "a PDF",
    b"PAR1\x15": "a Parquet file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}


def detect_encoding(file: File) -> str:
    sample = _telling_bytes(file)
    if not sample:
        return "utf-8"
    from charset_normalizer import from_bytes

    # No match is dropped for looking messy: codes and symbols are normal in a table.
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
    is_wide = (b"\0" in sample[:256] and sample.count(0) > 1) or sample[:1] in b"\xff\xfe"
    ranked = [match for match in matches if is_wide or "16" not in match.encoding]
    if not ranked:
        raise PermanentError(f"{file.name} is not text in a known encoding. Set 'encoding'.")
    if not is_wide and any("utf_8" in match.could_be_from_charset for match in ranked):
        return "utf-8"
    best = ranked[0]
    for other in ranked[1:]:
        is_close = abs(other.chaos - best.chaos) < _CLEAR_LEAD and other.coherence >= best.coherence
        if is_close and not is_wide:
            raise PermanentError(
                f"{file.name} could be {best.encoding} ({str(best)[:30].strip()!r}) or "
                f"{other.encoding} ({str(other)[:30].strip()!r}). Set 'encoding' to the right one."
            )
    return codecs.lookup(best.encoding).name


def _telling_bytes(file: File) -> bytes:
    """The part of the file that shows its encoding. Nothing, if it is all ASCII."""
    with file.path.open("rb") as stream:
        head = stream.read(_SAMPLE_BYTES)
        for start, kind in _NOT_TEXT.items():
            if head.startswith(start):
                raise PermanentError(f"{file.name} is {kind}, not CSV. Save or unpack it as CSV.")
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or head.count(0) > 1:
            return head
        stream.seek(0)
        fields: dict[bytes, None] = {}
        while chunk := stream.read(_SAMPLE_BYTES) + stream.readline(_CHUNK_BYTES):
            if not chunk.isascii():
                fields.update(dict.fromkeys(_FIELD_BEYOND_ASCII.findall(chunk)))
                break
        return b"\n".join(fields)


def as_utf8(file: File, encoding: str, place: Callable[[], Path]) -> Path:
    """The file itself, or a copy of its text at the path that `place` gives."""
    if encoding in ("utf-8", "utf-8-sig"):
        return file.path
    copy = place()
    try:
        with file.path.open(encoding=encoding, newline="") as text, copy.open("wb") as out:
            out.writelines(chunk.encode() for chunk in iter(partial(text.read, _CHUNK_BYTES), ""))
    except UnicodeError as error:
        raise PermanentError(
            f"{file.name} is damaged, cut off or not {encoding} ({error}). Set 'encoding', or save "
            "the file again as UTF-8."
        ) from None
    return copy
