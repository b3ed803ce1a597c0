"""A digest of a function as an object: its bytecode, and the values and functions that it uses.

Source files do not show a closure's variables or a notebook's globals, and this does.
"""

import dis
import os
import re
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from xxhash import xxh3_64_hexdigest

from falaj.definition.functions import is_installed
from falaj.values.fingerprint import Fingerprints

MAX_DEPTH = 12

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_GATHERING = frozenset({"append", "appendleft", "add", "extend", "setdefault", "put"})
_POLARS: dict[str, Callable[[Any], Any]] = {
    "DataFrame": lambda frame: Fingerprints().of(frame),
    "Series": lambda series: Fingerprints().of(series.to_frame()),
    "LazyFrame": lambda frame: xxh3_64_hexdigest(frame.serialize()),
    "Expr": lambda expression: xxh3_64_hexdigest(expression.meta.serialize()),
}
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")


def live_digest(function: object) -> str:
    return xxh3_64_hexdigest(ascii(_Outline().of(function, 0)).encode())


def _start(instruction: dis.Instruction) -> object:
    place = instruction.positions
    return (place.lineno, place.col_offset) if place else instruction.offset


@lru_cache(maxsize=4096)
def _read_code(code: CodeType) -> tuple[str, frozenset[str]]:
    """Its digest, and the outside names that it reads."""
    instructions = list(dis.get_instructions(code))
    stored_into = {
        _start(i)
        for i in instructions
        if i.opname in ("STORE_SUBSCR", "STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF")
    }
    read = set()
    for load, then in pairwise(instructions):
        is_added_to = then.opname in ("LOAD_METHOD", "LOAD_ATTR") and then.argval in _GATHERING
        # A list or a counter that the function only adds to is what it writes, not what it reads.
        if load.opname in _LOADS and not (is_added_to or _start(load) in stored_into):
            read.add(load.argval)
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, read_inside = _read_code(constant)
            read |= read_inside
        constants.append(
            sorted(map(ascii, constant)) if isinstance(constant, frozenset) else constant
        )
    parts = (code.co_code, constants, code.co_names, code.co_varnames, code.co_exceptiontable)
    return xxh3_64_hexdigest(ascii(parts).encode()), frozenset(read)


@lru_cache(maxsize=4096)
def _is_users(module: str | None) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if file is None:
        return module not in sys.builtin_module_names
    return not is_installed(Path(file)) and not (module or "").startswith("falaj.")


class _Outline:
    def __init__(self) -> None:
        self._seen: dict[int, object] = {}

    def of(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return hex(value) if kind is int else value
        if id(value) in self._seen or depth > MAX_DEPTH:
            return kind.__name__
        self._seen[id(value)], depth = value, depth + 1
        if isinstance(value, dict):
            # Another thread may be changing it, and only `copy` never lets that one in.
            pairs = dict.copy(value).items()
            return [(self.of(key, depth), self.of(item, depth)) for key, item in pairs]
        if isinstance(value, property):
            return self.of([value.fget, value.fset], depth)
        if isinstance(value, list | tuple | set | frozenset | deque):
            items = [self.of(item, depth) for item in list(value)]
            return items if isinstance(value, list | tuple | deque) else sorted(map(ascii, items))
        if isinstance(value, partial):
            return self.of([value.func, value.args, value.keywords], depth)
        if isinstance(value, MethodType):
            return self.of([value.__func__, value.__self__], depth)
        if isinstance(value, FunctionType) and _is_users(value.__globals__.get("__name__")):
            return self._function(value, depth)
        if isinstance(value, type | FunctionType | ModuleType) or hasattr(kind, "__wrapped__"):
            return self._named(value, depth)
        return self._instance(value, depth)

    def _function(self, function: FunctionType, depth: int) -> Any:
        code = function.__code__
        digest, names = _read_code(code)
        outside = {name: function.__globals__.get(name) for name in names}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has not been assigned yet.
                outside[name] = cell.cell_contents
        used = [outside[name] for name in sorted(names)]
        return digest, [
            self.of(v, depth) for v in (*used, function.__defaults__, function.__kwdefaults__)
        ]

    def _named(self, value: Any, depth: int) -> Any:
        inside = [getattr(value, "__wrapped__", None)]
        if isinstance(value, type) and _is_users(value.__module__):
            for name, member in vars(value).copy().items():
                is_own = not name.startswith(("__", "_abc_")) or type(member) is FunctionType
                inside += [getattr(member, "__func__", member)] if is_own else []
            inside += [value.__bases__, repr(getattr(value, "__pydantic_fields__", None))]
        return value.__name__.rpartition(".")[2], self.of(inside, depth)

    def _instance(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind.__module__.startswith("polars.") and kind.__name__ in _POLARS:
            with suppress(Exception):  # One that calls Python functions cannot be written out.
                return _POLARS[kind.__name__](value)
            return os.urandom(8)
        if kind.__module__.startswith("pandas") and hasattr(value, "to_csv"):
            return xxh3_64_hexdigest(value.to_csv().encode(errors="replace"))
        if kind.__module__ == "numpy" and hasattr(value, "tobytes"):
            return value.shape, xxh3_64_hexdigest(value.tobytes())
        attributes = getattr(value, "__dict__", {})
        if "__wrapped__" in attributes:
            return self.of(attributes["__wrapped__"], depth)
        if _is_users(kind.__module__):
            slots = {name: getattr(value, name, None) for name in getattr(kind, "__slots__", ())}
            return self.of([kind, attributes, slots], depth)
        # A client or a lock shows its address, which says nothing. A date or a path shows itself.
        return kind.__name__ if re.search(" at 0x|^<", shown := repr(value)) else shown
