"""A digest of the user's source that a function depends on. Nothing is imported to make it.

It follows names through the user's own modules, so editing one function changes the digest of
those that call it and of no other. Installed libraries are left out.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from importlib.machinery import PathFinder
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from falaj.definition.functions import is_installed
from falaj.execution.source_index import Import, SourceIndex, Statement, Use

INLINE = "<code>"
"""Stands for the module of a `python` step's code."""

UNREADABLE = (OSError, SyntaxError, ValueError, RecursionError)

_OUR_PACKAGE = __name__.partition(".")[0]

_indexed = lru_cache(maxsize=256)(SourceIndex)


def source_digest(
    module: str, name: str, folders: Sequence[str], read: Callable[[str], bytes], inline: str = ""
) -> str | None:
    """None if there is no such source. `read` gives a file's content."""
    walk = _Walk(folders, read, inline)
    try:
        if walk.index(module) is None:
            return None
        walk.follow(module, () if module == INLINE else tuple(name.split(".")[:1]))
    except UNREADABLE:
        return None  # Importing it will say what is wrong.
    texts = [
        (
            module_name,
            [s.text for s in index.statements if s in walk.needed],
            sorted(walk.aliases[module_name]),
        )
        for module_name, index in sorted(walk.indexes.items())
        if index
    ]
    return xxh3_128_hexdigest(ascii([text for text in texts if any(text[1:])]).encode())


def modules_reached(module: str, folders: Sequence[str], inline: str = "") -> dict[str, bytes]:
    """The user's modules that a function may import, by their paths from where they are found."""
    walk = _walk_all(module, folders, lambda file: Path(file).read_bytes(), inline)
    return {
        str(Path(*Path(file).parts[-(name.count(".") + 1 + (name in walk.packages)) :])): Path(
            file
        ).read_bytes()
        for name, file in walk.files.items()
    }


def files_reached(
    module: str, folders: Sequence[str], read: Callable[[str], bytes], inline: str = ""
) -> list[str]:
    """The files of the user's modules that a function may import."""
    return list(_walk_all(module, folders, read, inline).files.values())


def _walk_all(
    module: str, folders: Sequence[str], read: Callable[[str], bytes], inline: str
) -> "_Walk":
    walk = _Walk(folders, read, inline)
    walk.follow(module, ())
    return walk


class _Walk:
    def __init__(self, folders: Sequence[str], read: Callable[[str], bytes], inline: str) -> None:
        self._folders, self._read = [*folders, *sys.path], read
        self.indexes: dict[str, SourceIndex | None] = {INLINE: _indexed(inline)} if inline else {}
        self.needed: set[Statement] = set()
        self.aliases: dict[str, set[str]] = defaultdict(set)
        """What the imported names that are used stand for. An unused import changes nothing."""
        self._own_folders, self._has_taken_all = folders, False
        self.files: dict[str, str] = {}
        self.packages: dict[str, list[str]] = {}
        self._waiting: list[tuple[str, Use]] = []

    def index(self, module: str) -> SourceIndex | None:
        if module not in self.indexes:
            self.indexes[module] = self._find(module)
        return self.indexes[module]

    def _find(self, module: str) -> SourceIndex | None:
        parent, _, last = module.rpartition(".")
        if parent:
            folders = self.packages.get(parent, []) if self.index(parent) else []
        else:
            folders = (
                [] if last in sys.stdlib_module_names or last == _OUR_PACKAGE else self._folders
            )
        spec = PathFinder.find_spec(last, folders) if folders else None
        if spec is None or (
            spec.origin and (is_installed(Path(spec.origin)) or spec.origin[-3:] != ".py")
        ):
            return None
        if spec.submodule_search_locations is not None:
            self.packages[module] = [str(Path(f, last)) for f in folders if Path(f, last).is_dir()]
        if spec.origin:
            self.files[module] = spec.origin
        return _indexed(self._read(spec.origin) if spec.origin else "")

    def follow(self, module: str, use: Use) -> None:
        """An empty `use` is the whole module."""
        self._waiting, seen = [(module, use)], set()
        imported = self._imported_by(module)
        for name, source in imported.items():
            for statement in source.statements:
                if statement in source.effects or self._is_registered(name, statement):
                    self._need(name, statement)
        while self._waiting:
            wanted = self._waiting.pop()
            if wanted not in seen and (index := self.index(wanted[0])):
                seen.add(wanted)
                self._visit(index, *wanted)
            if not self._waiting:
                self._need_what_is_found_by_looking(imported)

    def _imported_by(self, module: str) -> dict[str, SourceIndex]:
        """The user's modules that importing this one runs."""
        found: dict[str, SourceIndex] = {}
        waiting = [module]
        while waiting:
            name = waiting.pop()
            if name and name not in found and (index := self.index(name)):
                found[name] = index
                waiting.append(name.rpartition(".")[0])
                for statement in index.statements:
                    for imported in (i for group in statement.imports.values() for i in group):
                        base = self._absolute(name, imported)
                        waiting += [base, ".".join((base, *imported.attributes)), imported.loads]
        return found

    def _is_registered(self, module: str, statement: Statement) -> bool:
        if any(use[-1:] == ("register",) for use in statement.decorators):
            return True
        return any(
            maker.keeps_what_it_is_given(partial(_is_variable, index))
            for use in (*statement.decorators, *statement.bases)
            for index, maker in self._definitions(module, use)
        )

    def _definitions(
        self, module: str, use: Use, depth: int = 0
    ) -> Iterator[tuple[SourceIndex, Statement]]:
        index = self.index(module) if use and depth < 8 else None
        for binder in index.binders(use[0]) if index else ():
            for found in binder.imports.get(use[0], ()):
                yield from self._definitions(
                    self._absolute(module, found), (*found.attributes, *use[1:]), depth + 1
                )
            if index and not binder.is_import:
                yield index, binder

    def _need_what_is_found_by_looking(self, imported: dict[str, SourceIndex]) -> None:
        """Code may reach subclasses and modules that it does not name."""
        words = {word for statement in self.needed for use in statement.uses for word in use}
        for name, index in imported.items() if "__subclasses__" in words else ():
            for statement in index.statements:
                if statement.bases and statement not in self.needed:
                    self._need(name, statement)
        if not self._has_taken_all and words & {"import_module", "__import__"}:
            self._has_taken_all = True
            self._waiting += [
                (file.stem, ())
                for folder in self._own_folders
                for file in Path(folder).glob("*.py")
            ]

    def _visit(self, index: SourceIndex, module: str, use: Use) -> None:
        if not use:
            self._waiting += [(module, (name,)) for s in index.statements for name in s.binds]
            statements = [statement for statement in index.statements if not statement.is_import]
        else:
            name, rest = use[0], use[1:]
            statements = [*index.binders(name), *index.changers(name)]
            if module in self.packages:
                self._waiting.append((f"{module}.{name}", rest))
            for binder in index.binders(name):
                self._import(module, name, binder.imports.get(name, ()), rest)
            for binder in index.binders("*"):
                self._waiting += [(self._absolute(module, i), use) for i in binder.imports["*"]]
        for statement in statements:
            if not statement.is_import and statement not in self.needed:
                self._need(module, statement)

    def _need(self, module: str, statement: Statement) -> None:
        self.needed.add(statement)
        for use in statement.uses:
            self._waiting.append((module, use))
            self._import(module, use[0], statement.imports.get(use[0], ()), use[1:])
        if statement.is_dynamic:
            self._waiting.append((module, ()))

    def _import(self, module: str, name: str, imports: Sequence[Import], rest: Use) -> None:
        for found in imports:
            self.aliases[module].add(f"{name} {found}")
            self._waiting.append((self._absolute(module, found), (*found.attributes, *rest)[:16]))

    def _absolute(self, module: str, found: Import) -> str:
        if not found.level:
            return found.module
        parts = module.split(".")
        kept = len(parts) - found.level + (module in self.packages)
        return ".".join(filter(None, [*parts[: max(kept, 0)], found.module]))


def _is_variable(index: SourceIndex, name: str) -> bool:
    return any(
        isinstance(binder.node, ast.Assign | ast.AnnAssign) for binder in index.binders(name)
    )
