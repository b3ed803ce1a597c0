"""Damage inside a PDF, which PDFium passes over, leaving out the text that was there.

Most is looked for in a copy that PDFium saves, where each compressed stream still has its own
checksum and each object its number.
"""

import base64
import re
import zlib
from collections.abc import Iterator
from functools import reduce
from mmap import mmap

from falaj.steps.documents.pdf_objects import (
    Objects,
    first_pages,
    pages,
    read_objects,
    references,
)

MAX_INFLATED_BYTES = 2 << 30

_PIECE_BYTES = 1 << 14
_DEFLATED = re.compile(rb"/Filter\[?(/ASCII85Decode)?/FlateDecode")
_HOLDS_NO_TEXT = re.compile(rb"/Subtype/Image|/Type/(?:EmbeddedFile|Metadata)")
_NEEDED_FOR_TEXT = b"Contents|Resources|XObject|Font|ToUnicode"
_STREAM = re.compile(rb"obj\s*<<((?:(?!endobj).){0,2000}?)>>\s*stream\r?\n", re.S)
_NUMBER = re.compile(rb"(\d+)\s+0\s+\Z")
_STATED_LENGTH = re.compile(rb"/Length\s+(\d+)\s*(?:/|\Z)")
_STATED_INDEX = re.compile(rb"startxref\s+(\d+)")
_ZLIB_START = 0x78
_FLUSHED = b"\0\0\xff\xff"
_WIPED = bytes(16)
# Without the last `(?!)`, Python 3.11.2 loses its place when a possessive group fails midway.
_STRING = reduce(lambda inner, _: rb"\((?:[^()\\]++|\\.|%b|(?!))*+\)" % inner, range(12), b"(?!)")
# Other bytes than printable ones belong in a picture, a name, a comment or a string.
_DRAWING = re.compile(
    rb"(?:\bID\s.*?EI(?=\s|\Z)|/[^\s/(<\[\]\0]*+|%%[^\r\n]*+|%b|[\0\s!-')-~]|(?!))*+" % _STRING,
    re.S,
)
_PICTURE = re.compile(rb"\bID\s")


class DamageError(Exception):
    """Its text is the place and the cause."""


def require_whole(copy: mmap, original: mmap | None) -> None:
    """`original` is None if it is encrypted."""
    objects, room = read_objects(copy), MAX_INFLATED_BYTES
    # The rest cannot change the text, and PDFium garbles the index of an encrypted file.
    for number in filter(objects.__contains__, first_pages(objects)):
        head, stream = objects[number]
        if lost := [n for n in references(head, _NEEDED_FOR_TEXT) if n not in objects]:
            raise DamageError(f"{_place(lost[0], objects)} cannot be read")
        if stream and (how := _DEFLATED.search(head)) and not _HOLDS_NO_TEXT.search(head):
            try:
                data = _from_ascii85(copy[stream.start : stream.stop]) if how[1] else copy
                room -= _inflated_size(data, range(len(data)) if how[1] else stream, room)
            except (zlib.error, ValueError):
                raise DamageError(f"{_place(number, objects)} fails its checksum") from None
    for number in _drawings(objects):
        # PDFium writes the stray bytes of a damaged name as `#8E`.
        head = objects[number].head
        if not (head.startswith(b"[") or b"/Length" in head) or b"#" in head:
            raise DamageError(f"{_place(number, objects)} cannot be read")
    if original is not None:
        _require_whole_original(original, objects, room)


def _require_whole_original(original: mmap, objects: Objects, room: int) -> None:
    """The copy has unpacked what was packed, and compressed what was not."""
    drawings, missing = _drawings(objects), _missing_bytes(original)
    # A later version of an object replaces an earlier one.
    for number, (head, stream) in dict(_streams(original)).items():
        if b"/ObjStm" in head and original[stream.start] == _ZLIB_START:
            try:
                room -= _inflated_size(original, stream, room)
            except zlib.error:
                raise DamageError(f"the data at byte {stream.start:,} fails its checksum") from None
        elif number in drawings and b"/Filter" not in head:
            if (at := _junk_in(original[stream.start : stream.stop])) is not None:
                raise DamageError(f"{_place(number, objects)} is garbled at byte {stream[at]:,}")
            # Careless programs state wrong lengths and places, but not wrong by the same amount.
            stated = _STATED_LENGTH.search(head)
            if missing and stated and 0 <= len(stream) + missing - int(stated[1]) <= len(b"\r\n"):
                raise DamageError(f"{_place(number, objects)} lacks {missing:,} of its bytes")
    for number, page in enumerate(pages(objects), start=1):
        if missing and b"/Contents" not in objects[page].head:
            raise DamageError(f"page {number} has no content, and {missing:,} bytes are missing")


def _drawings(objects: Objects) -> set[int]:
    """The objects that say what to draw on a page."""
    return {n for page in pages(objects) for n in references(objects[page].head, b"Contents")}


def _missing_bytes(original: mmap) -> int:
    """How much earlier the last index of objects starts than the file says."""
    stated = _STATED_INDEX.match(original, max(original.rfind(b"startxref"), 0))
    index = max(original.rfind(b"\nxref"), original.rfind(b"\rxref")) + 1
    is_the_last = stated and index and original.find(b"endobj", index) < 0
    return max(int(stated[1]) - index, 0) if stated and is_the_last else 0


def _streams(original: mmap) -> Iterator[tuple[int, tuple[bytes, range]]]:
    at = 0
    while found := _STREAM.search(original, at):
        if (at := original.find(b"endstream", found.end())) < 0:
            return
        if number := _NUMBER.search(original[max(found.start() - 24, 0) : found.start()]):
            yield int(number[1]), (found[1], range(found.end(), at))


def _junk_in(drawing: bytes) -> int | None:
    sound = _DRAWING.match(drawing)
    if sound and sound.end() < len(drawing):
        return sound.end()
    wiped = drawing.find(_WIPED)
    return wiped if wiped >= 0 and not _PICTURE.search(drawing) else None


def _place(number: int, objects: Objects) -> str:
    return f"object {number} of page {first_pages(objects)[number]}"


def _from_ascii85(text: bytes) -> bytes:
    return base64.a85decode(text.partition(b"~>")[0].removeprefix(b"<~"))


def _inflated_size(data: mmap | bytes, stream: range, room: int) -> int:
    inflater, checksum, size = zlib.decompressobj(-zlib.MAX_WBITS), 1, 0
    for at in stream[2::_PIECE_BYTES]:
        piece = inflater.decompress(data[at : min(at + _PIECE_BYTES, stream.stop)])
        checksum, size = zlib.adler32(piece, checksum), size + len(piece)
        if size > room:
            raise DamageError(f"it would expand to over {MAX_INFLATED_BYTES >> 30} GiB")
        if len(inflater.unused_data) >= 4:
            if inflater.unused_data[:4] != checksum.to_bytes(4):
                raise zlib.error
            return size
    # Some programs write no checksum, or flush a stream and never end it.
    tail = data[max(stream.stop - 6, stream.start) : stream.stop]
    if not (inflater.eof or len(stream) <= 2 or _FLUSHED in tail):
        raise zlib.error
    return size
