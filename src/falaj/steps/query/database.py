"""One private DuckDB database for each attempt."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import duckdb

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # With more threads, groups and joined rows come out in the order that the threads finish.
    "threads": 1,
}

Opening = Callable[[], duckdb.DuckDBPyConnection]
"""Waits for the database."""


@contextmanager
def opening_database() -> Iterator[Opening]:
    """It takes up to 25 ms and needs no GIL, so Polars can load and tables be staged meanwhile."""
    with ThreadPoolExecutor(1) as beside:
        opened = beside.submit(duckdb.connect, config=_CONFIG)
        try:
            yield opened.result
        finally:
            opened.result().close()
