"""A digest of a function as an object: its bytecode, and the values and functions that it uses.

Source files do not show a closure's variables or a notebook's globals, and this does.
"""

import dis
import re
import sys
from collections import Counter, defaultdict, deque
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from xxhash import xxh3_64_hexdigest

from falaj.definition.functions import is_installed
from falaj.values.fingerprint import Fingerprints
from falaj.values.table import is_frame

MAX_DEPTH = 12

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_GATHERING = frozenset({"append", "appendleft", "add", "extend", "setdefault", "put"})
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")


def live_digest(function: object) -> str:
    return xxh3_64_hexdigest(ascii(_Outline().of(function, 0)).encode())


def _start(instruction: dis.Instruction) -> object:
    place = instruction.positions
    return (place.lineno, place.col_offset) if place else instruction.offset


@lru_cache(maxsize=4096)
def _read_code(code: CodeType) -> tuple[str, tuple[str, ...], frozenset[str]]:
    """Its digest, the outside names that it uses, and those that it only gathers things into."""
    instructions = list(dis.get_instructions(code))
    names = [i.argval for i in instructions if i.opname in _LOADS]
    stored_into = {_start(i) for i in instructions if i.opname in ("STORE_SUBSCR", "STORE_ATTR")}
    gathered = {i.argval for i in instructions if i.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    for load, then in pairwise(instructions):
        is_added_to = then.opname in ("LOAD_METHOD", "LOAD_ATTR") and then.argval in _GATHERING
        if load.opname in _LOADS and (is_added_to or _start(load) in stored_into):
            gathered.add(load.argval)
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, inner_names, inner_gathered = _read_code(constant)
            names += inner_names
            gathered |= inner_gathered
        constants.append(
            sorted(map(ascii, constant)) if isinstance(constant, frozenset) else constant
        )
    parts = (code.co_code, constants, code.co_names, code.co_varnames, code.co_exceptiontable)
    return (
        xxh3_64_hexdigest(ascii(parts).encode()),
        tuple(dict.fromkeys(names)),
        frozenset(gathered),
    )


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
        if id(value) in self._seen or depth > MAX_DEPTH or kind in (Counter, defaultdict, deque):
            return kind.__name__
        self._seen[id(value)], depth = value, depth + 1
        if isinstance(value, dict):
            return [
                (self.of(key, depth), self.of(item, depth)) for key, item in list(value.items())
            ]
        if isinstance(value, list | tuple | set | frozenset):
            items = [self.of(item, depth) for item in list(value)]
            return items if isinstance(value, list | tuple) else sorted(map(ascii, items))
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
        digest, names, gathered = _read_code(code)
        outside = {name: function.__globals__.get(name) for name in names}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has not been assigned yet.
                outside[name] = cell.cell_contents
        # A list or a counter that the function adds to is what it writes, not what it reads.
        used = [value for name, value in outside.items() if name not in gathered]
        return digest, [
            self.of(v, depth) for v in (*used, function.__defaults__, function.__kwdefaults__)
        ]

    def _named(self, value: Any, depth: int) -> Any:
        inside = [getattr(value, "__wrapped__", None)]
        if isinstance(value, type) and _is_users(value.__module__):
            members = vars(value).items()
            inside += [
                getattr(m, "__func__", m)
                for name, m in members
                if name[0] != "_" or type(m) is FunctionType
            ]
        return value.__name__.rpartition(".")[2], self.of(inside, depth)

    def _instance(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if is_frame(value):
            is_eager = hasattr(value, "height")
            return Fingerprints().of(value) if is_eager else value.explain(optimized=False)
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
