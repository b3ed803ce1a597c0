"""From a file's bytes to UTF-8."""

import codecs
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from falaj.contract.errors import PermanentError
from falaj.steps.files.signatures import binary_kind
from falaj.values.file import File

MAX_TEXT_BYTES = 1 << 30

_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]
_WINDOWS_ENCODINGS = ["cp1252", "cp1256"]
_ENCODINGS_TO_SET = (
    "cp1250 (Central European), cp1251 (Cyrillic), cp1252 (Western), cp1254 (Turkish), "
    "cp1256 (Arabic), cp932 (Shift-JIS) or gbk (Chinese)"
)
_CHUNK_BYTES = 1 << 20
_SAMPLE_BYTES = 1 << 16
_ENOUGH_BYTES = 2048


def detect_encoding(file: File, declared: str | None = None) -> str:
    """`declared` is what the file says of itself. It counts unless the text is Unicode."""
    sample = _telling_bytes(file)
    if not sample or (not _is_wide(sample) and _is_mostly_utf8(sample)):
        return "utf-8"
    if declared and not _is_wide(sample):
        return declared
    from charset_normalizer import from_bytes

    from falaj.steps.files.garbling import garbled_word

    # No match is dropped for looking messy: codes and symbols are normal in a table.
    among = _WIDE_ENCODINGS if _is_wide(sample) else _WINDOWS_ENCODINGS
    matches = from_bytes(sample, cp_isolation=among, threshold=100, preemptive_behaviour=False)
    if not matches:
        raise PermanentError(
            f"{file.name} is damaged, cut off or not text in a usual encoding. Set 'encoding'."
        )
    best = matches[0]
    sound = [best] if _is_wide(sample) else [m for m in matches if not garbled_word(str(m))]
    if len(sound) > 1:
        words = zip(*(str(match).split() for match in sound), strict=False)
        differing = next(pair for pair in words if len(set(pair)) > 1)
        readings = (f"{m.encoding} ({w[:60]!r})" for m, w in zip(sound, differing, strict=True))
        raise PermanentError(f"{file.name} could be {' or '.join(readings)}. Set 'encoding'.")
    if not sound:
        raise PermanentError(
            f"{file.name} is not UTF-8, and as {best.encoding} it has words like "
            f"{garbled_word(str(best))!r}. Set 'encoding' to the one it was saved in, such as "
            f"{_ENCODINGS_TO_SET}."
        )
    return codecs.lookup(sound[0].encoding).name


def _is_wide(sample: bytes) -> bool:
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return True
    # In UTF-16 each delimiter and line end has one zero byte. Padding comes in runs.
    if 0 not in sample or b"\0\0\0" in sample:
        return False
    return sample.count(0) >= max(sample.count(b"\n"), 2) * 1.5


def _is_mostly_utf8(sample: bytes) -> bool:
    """A damaged UTF-8 file must fail at its bad line, not pass as Windows text."""
    text = sample.decode(errors="ignore")
    broken = len(sample) - len(text.encode())
    return broken < len(text) - len(text.encode("ascii", errors="ignore"))


def _telling_bytes(file: File) -> bytes:
    """The part of the file that shows its encoding. Nothing, if it is all ASCII."""
    with file.path.open("rb") as stream:
        head = stream.read(_SAMPLE_BYTES)
        if kind := binary_kind(head):
            raise PermanentError(f"{file.name} is {kind}, not text. Check 'path'.")
        if _is_wide(head):
            # A sample must not end between the two halves of a character.
            while file.size > _SAMPLE_BYTES and any(0xD8 <= byte <= 0xDF for byte in head[-2:]):
                head = head[:-2]
            return head
        stream.seek(0)
        sample = b""
        while len(sample) < _ENOUGH_BYTES:
            if not (chunk := stream.read(_SAMPLE_BYTES)):
                break
            if not chunk.isascii():
                lines = (chunk + stream.readline(_CHUNK_BYTES)).splitlines(keepends=True)
                sample += b"".join(line for line in lines if not line.isascii())
        return sample


def as_utf8(file: File, encoding: str, place: Callable[[], Path]) -> Path:
    """The file itself, or a copy of its text at the path that `place` gives."""
    if encoding in ("utf-8", "utf-8-sig"):
        return file.path
    copy = place()
    try:
        with file.path.open(encoding=encoding, newline="") as text, copy.open("wb") as out:
            out.writelines(chunk.encode() for chunk in iter(partial(text.read, _CHUNK_BYTES), ""))
    except UnicodeError:
        raise _undecodable(file, encoding) from None
    return copy


def read_text(file: File, encoding: str | None) -> str:
    """The whole text, with no byte order mark and with `\\n` for every line end."""
    if file.size > MAX_TEXT_BYTES:
        raise PermanentError(
            f"{file.name} has {file.size:,} bytes, and the limit for a file that is read as one "
            f"value is {MAX_TEXT_BYTES >> 30} GiB. Split it, or save it as CSV or Parquet."
        )
    encoding = encoding or detect_encoding(file)
    try:
        return file.path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise _undecodable(file, encoding) from None


def _undecodable(file: File, encoding: str) -> PermanentError:
    place = ""
    with file.path.open(encoding=encoding, errors="replace") as text, suppress(UnicodeError):
        lines = enumerate(iter(partial(text.readline, _CHUNK_BYTES), ""), start=1)
        place = next((f", line {number}" for number, line in lines if "\ufffd" in line), "")
    return PermanentError(
        f"{file.name}{place}: the text is not {encoding}, so the file is damaged, cut off or in "
        "another encoding. Set 'encoding', or save it again as UTF-8."
    )
