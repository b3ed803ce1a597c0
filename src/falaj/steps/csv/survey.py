"""One pass over a file, which proves that it is regular and shows each column all its values.

Polars reads regular CSV fast, but pads short rows and drops stray quotes without a word. So each
block of the file must match a pattern first. A block whose values all have known shapes passes
that one match and is never parsed here.
"""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

import polars as pl

from falaj.steps.csv.evidence import ROWS_TO_JUDGE, Evidence
from falaj.steps.csv.formula_guard import has_guard, may_have_guard
from falaj.steps.csv.records import MAX_RECORD_CHARACTERS
from falaj.steps.csv.regular_start import parse_block
from falaj.steps.csv.row_patterns import Body, Rows, known_rows, regular_rows

FIRST_BLOCK_BYTES = 1 << 16
BLOCK_BYTES = 1 << 20
"""Larger ones fall out of the processor's cache, and take twice as long."""

_BLOCKS_AHEAD = 4
_BLOCKS_BEHIND = 8
_USUAL_LINE_BYTES = 4096


class IrregularError(Exception):
    """The file must be tidied before Polars can be trusted with it."""


def survey(body: Body, columns: list[Evidence], every_value: bool, with_start: bool) -> None:
    """Of a tidy file."""
    with body.path.open("rb") as stream:
        start = body.start.blocks() if body.start and with_start else ()
        blocks = chain(start, _blocks(stream, is_tidy=True))
        deque(_surveyed_blocks(blocks, body, columns, every_value), maxlen=0)


def survey_while_regular(
    body: Body, columns: list[Evidence], every_value: bool, footer_rows: int, may_have_footer: bool
) -> list[int] | None:
    """The edges of the first blocks, which need no tidying and which `columns` have learned.

    They stop at least `footer_rows` short of the first irregular row, as those may be notes.
    None if the whole file is regular.
    """
    edges: list[int] = []
    untaught = taught = [column.snapshot() for column in columns]
    last: deque[tuple[bytes, list[Evidence]]] = deque(maxlen=_BLOCKS_BEHIND)
    with body.path.open("rb") as stream, suppress(IrregularError):
        _skip_to_rows(stream, body)
        edges.append(stream.tell())
        blocks = _blocks(stream, is_tidy=False)
        for block, was_new in _surveyed_blocks(blocks, body, columns, every_value):
            last.append((block, taught))
            edges.append(edges[-1] + len(block))
            if was_new:
                taught = [column.snapshot() for column in columns]
        if not may_have_footer:
            return None
    for block, before in reversed(last):
        edges.pop()
        if len(edges) > 1 and (footer_rows := footer_rows - _cells(block, body).height) <= 0:
            columns[:] = before
            return edges
    columns[:] = untaught
    return []


def _surveyed_blocks(
    blocks: Iterator[bytes], body: Body, columns: list[Evidence], every_value: bool
) -> Iterator[tuple[bytes, bool]]:
    """Each block once the columns know it, and whether they had to learn it."""
    for block, was_new in _typed_blocks(blocks, body, columns, every_value):
        yield block, _learn_guards(block, body, columns) or was_new


def _learn_guards(block: bytes, body: Body, columns: list[Evidence]) -> bool:
    """Whether it shows the first formula guard of any column."""
    if not may_have_guard(block, body.delimiter):
        return False
    is_new = False
    for column, values in zip(columns, _cells(block, body), strict=True):
        if not (column.readings or column.has_formula_guards) and has_guard(values):
            column.has_formula_guards = is_new = True
    return is_new


def _typed_blocks(
    blocks: Iterator[bytes], body: Body, columns: list[Evidence], every_value: bool
) -> Iterator[tuple[bytes, bool]]:
    for block in blocks:
        if every_value or not _glance(block, body, columns):
            _learn(block, body, columns)
        yield block, True
        if not every_value:
            break
    if (second := next(blocks, None)) is None:
        return
    waiting: deque[tuple[bytes, Rows | None, Future[bool]]] = deque()
    known = known_rows(body, columns)

    def settle() -> tuple[bytes, bool]:
        nonlocal known
        block, tried, passed = waiting.popleft()
        if passed.result() or (tried != known and _is_known(block, known)):
            return block, False
        _learn(block, body, columns)
        known = known_rows(body, columns)
        return block, True

    with ThreadPoolExecutor(min(_BLOCKS_AHEAD, pl.thread_pool_size())) as threads:
        for block in chain([second], blocks):
            waiting.append((block, known, threads.submit(_is_known, block, known)))
            if len(waiting) > _BLOCKS_AHEAD:
                yield settle()
        while waiting:
            yield settle()


def _skip_to_rows(stream: BinaryIO, body: Body) -> None:
    for _ in range(body.skip_lines):
        line = stream.readline(BLOCK_BYTES)
        if not line.endswith(b"\n") or b"\r" in line[:-2]:
            raise IrregularError
    if not body.skip_lines and stream.read(3) != "\ufeff".encode():
        stream.seek(0)


def _blocks(stream: BinaryIO, is_tidy: bool) -> Iterator[bytes]:
    """Whole rows: a block ends at a line end with an even number of quotes before it."""
    size, end = FIRST_BLOCK_BYTES, os.fstat(stream.fileno()).st_size
    while block := _to_line_end(stream, size):
        parts = [block]
        quotes, length = block.count(b'"') if b'"' in block else 0, 0
        while (quotes % 2 or not parts[-1].endswith(b"\n")) and (line := stream.readline(size)):
            parts.append(line)
            quotes, length = quotes + line.count(b'"'), length + len(line)
            if length > MAX_RECORD_CHARACTERS and not is_tidy:
                raise IrregularError
        if not parts[-1].endswith(b"\n"):
            parts.append(b"\n")
        yield b"".join(parts)
        # The last ones are small, because those before a note are tidied row by row.
        size = min(BLOCK_BYTES, max((end - stream.tell()) // 2, FIRST_BLOCK_BYTES))


def _to_line_end(stream: BinaryIO, size: int) -> bytes:
    """In one read, because joining two would copy the block."""
    line_end = os.pread(stream.fileno(), _USUAL_LINE_BYTES, stream.tell() + size - 1).find(b"\n")
    return stream.read(size + max(line_end, 0))


def _glance(block: bytes, body: Body, columns: list[Evidence]) -> bool:
    """Whether a small file's first rows teach the columns all that the whole of it would."""
    if len(block) >= FIRST_BLOCK_BYTES:
        return False
    *lines, rest = block.split(b"\n", ROWS_TO_JUDGE)
    head = b"\n".join(lines).decode(errors="replace")
    rows = [line.removesuffix("\r").split(body.delimiter) for line in head.split("\n")]
    if not rest or '"' in head or any(len(row) != body.width for row in rows):
        return False
    taught = [column.snapshot() for column in columns]
    for column, values in zip(taught, zip(*rows, strict=True), strict=True):
        column.glance(values)
    # The whole block tells better which value is the odd one.
    if any(column.misfit for column in taught) or not _is_known(block, known_rows(body, taught)):
        return False
    columns[:] = taught
    return True


def _is_known(block: bytes, rows: Rows | None) -> bool:
    return rows is not None and rows.match(block)


def _learn(block: bytes, body: Body, columns: Sequence[Evidence]) -> None:
    if not (body.is_tidy or regular_rows(body).match(block)):
        raise IrregularError
    for column, values in zip(columns, _cells(block, body), strict=True):
        column.learn(values)


def _cells(block: bytes, body: Body) -> pl.DataFrame:
    return parse_block(block, body.delimiter, {f"c{at}": pl.String for at in range(body.width)})
