"""The text of a PDF, page by page."""

import mmap
import re
import tempfile
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from falaj.contract.context import Context
from falaj.contract.errors import PermanentError
from falaj.steps.documents.content import Content
from falaj.steps.documents.pdf_damage import DamageError, require_whole
from falaj.steps.documents.pdf_forms import filled_fields
from falaj.steps.files.office import damaged
from falaj.values.file import File

MAX_PAGES = 50_000
MAX_CHARACTERS = 1 << 28

_LOCK = threading.Lock()
"""PDFium is not thread-safe, even for separate documents."""

_END_BYTES = 1 << 16
_SHAPED_LETTERS = re.compile("[\ufb00-\ufb06\ufb50-\ufdff\ufe70-\ufefc]+")
_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)(\d{6}|\d{4})?(?:(Z)|([-+]\d\d)'?(\d\d)?)?")
_KEYS = {"title": "Title", "author": "Author", "subject": "Subject", "keywords": "Keywords"}


def read_pdf(file: File, password: str | None, ctx: Context) -> Content:
    _require_end(file)
    with _opened(file, password) as (document, count, stated):
        if count > MAX_PAGES:
            raise PermanentError(f"{file.name} has {count:,} pages. The limit is {MAX_PAGES:,}.")
        _require_whole(file, document, ctx)
        pages, characters = [], 0
        for index in range(count):
            if ctx.cancelled:
                raise PermanentError("It was stopped between two pages.")
            pages.append(_page_text(file, document, index))
            characters += len(pages[-1])
            if characters > MAX_CHARACTERS:
                raise PermanentError(
                    f"{file.name}, page {index + 1}: its text passes the limit of "
                    f"{MAX_CHARACTERS:,} characters. Split the file."
                )
    times = {"created": _iso(stated["CreationDate"]), "modified": _iso(stated["ModDate"])}
    return Content(pages, {key: stated[name] for key, name in _KEYS.items()} | times)


def _require_end(file: File) -> None:
    """PDFium rebuilds what it can of a cut file, and gives the lost pages as blank ones."""
    with file.path.open("rb") as stream:
        stream.seek(max(file.size - _END_BYTES, 0))
        _, marker, after = stream.read().rpartition(b"%%EOF")
    if not marker or b" obj" in after:
        raise damaged(file, "it does not end as a PDF does")


def _require_whole(file: File, document: Any, ctx: Context) -> None:
    with file.path.open("rb") as original, tempfile.TemporaryFile(dir=ctx.scratch()) as copy:
        try:
            with _LOCK:
                is_plain = pdfium.raw.FPDF_GetSecurityHandlerRevision(document) < 0
                document.save(copy, flags=pdfium.raw.FPDF_REMOVE_SECURITY)
            copy.flush()
            with _mapped(copy) as saved, _mapped(original) as given:
                require_whole(saved, given if is_plain else None)
        except (DamageError, pdfium.PdfiumError) as error:
            raise damaged(file, error) from None


def _mapped(stream: IO[bytes]) -> mmap.mmap:
    return mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ)


@contextmanager
def _opened(file: File, password: str | None) -> Iterator[tuple[Any, int, dict[str, str]]]:
    """The document, how many pages it has, and its metadata."""
    with _LOCK:
        try:
            document = pdfium.PdfDocument(file.path, password=password)
        except pdfium.PdfiumError as error:
            raise _explained(file, password, error) from None
    try:
        with _LOCK:
            document.init_forms()
            facts = len(document), document.get_metadata_dict()
        yield document, *facts
    finally:
        with _LOCK:
            document.close()


def _explained(file: File, password: str | None, error: Any) -> PermanentError:
    if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
        advice = "Set 'password'." if password is None else "The 'password' is not the right one."
        return PermanentError(f"{file.name} is encrypted. {advice}")
    if error.err_code == pdfium.raw.FPDF_ERR_SECURITY:
        return PermanentError(f"{file.name} is encrypted with more than a password.")
    return damaged(file, "it has no readable pages")


def _page_text(file: File, document: Any, index: int) -> str:
    try:
        with _LOCK, closing(document[index]) as page, closing(page.get_textpage()) as text_page:
            text = "\n".join([text_page.get_text_bounded(), *filled_fields(document, page)])
    except pdfium.PdfiumError:
        raise damaged(file, f"page {index + 1} cannot be read") from None
    # PDFium joins lines at a hyphen, but nothing tells whether it belongs to the word.
    text = text.replace("\r\n", "\n").replace("\x02", "-\n")
    # Ligatures and Arabic letters in their joined shapes would match no search.
    return _SHAPED_LETTERS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text).strip()


def _iso(stated: str) -> str:
    found = _DATE.match(stated)
    if found is None:
        return ""
    year, month, day, clock, utc, hours, minutes = found.groups("")
    return f"{year}{month}{day}T{clock or '00'}{utc}{hours}{minutes}"
