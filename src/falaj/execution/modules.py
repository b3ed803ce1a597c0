"""A run's code: the modules beside its document, and the functions given to the builder.

Two pipelines may each have a `helpers.py`, and a worker outlives edits to them. So such modules
are loaded under a private package for their folder, which is replaced when one of them changes.
"""

import builtins
import itertools
import linecache
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property, lru_cache, partial, reduce
from importlib import import_module
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, cast
from weakref import WeakSet

from falaj.contract.bounds import OutOfBoundsError
from falaj.contract.errors import PermanentError, suggest
from falaj.contract.trust import is_allowed_module
from falaj.definition.functions import LOCAL
from falaj.definition.unpacking import UNPACKED
from falaj.definition.version import Origin
from falaj.execution.file_stamps import ABSENT
from falaj.execution.import_reads import noted_open, noting_reads
from falaj.execution.live_digest import live_digest
from falaj.execution.source_digest import UNREADABLE, files_reached, source_digest
from falaj.values.classes import PRIVATE_PACKAGE
from falaj.values.fingerprint import file_digest

KEPT_GENERATIONS = 8
"""Of those that no run can need again. A value that someone holds may still import from one."""

is_importing: ContextVar[bool] = ContextVar("is_importing", default=False)


class ScriptReachedItsRun(BaseException):
    """Ends the import of a script that would otherwise start its pipeline a second time."""


class CodeNotFoundError(PermanentError):
    """A step names a module or function that is not there."""


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


class _Package:
    """One generation of the modules in some folders."""

    _numbers = itertools.count()

    def __init__(self, folders: tuple[str, ...]) -> None:
        self.name = f"{PRIVATE_PACKAGE}{next(self._numbers)}"
        self.folders = folders
        self.stamps: dict[str, tuple[int, int] | None] = {}
        self.sources: dict[str, bytes] = {}
        self.digests: dict[str, str | None] = {}
        self.data_files: dict[str, dict[str, str]] = {}
        """For a module's file, those that importing it read, each with its digest."""
        self.reached: dict[str, list[str]] = {}
        self.users: WeakSet[RunCode] = WeakSet()
        self.builtins = {**vars(builtins), "__import__": self._import_statement, "open": noted_open}
        spec = ModuleSpec(self.name, None, is_package=True)
        spec.submodule_search_locations = list(folders)
        sys.modules[self.name] = module_from_spec(spec)

    def is_current(self) -> bool:
        return all(_stamp(file) == stamp for file, stamp in self.stamps.copy().items())

    @property
    def is_spent(self) -> bool:
        is_replaced = _by_folders.get(self.folders) is not self
        return not self.users and (is_replaced or not all(map(os.path.isdir, self.folders[:1])))

    def unload(self) -> None:
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == self.name]:
            sys.modules.pop(name, None)
        for file in self.sources:
            linecache.cache.pop(file, None)
            sys.path_importer_cache.pop(os.path.dirname(file), None)
        del _by_name[self.name]
        if _by_folders.get(self.folders) is self:
            del _by_folders[self.folders]

    def read(self, file: str) -> bytes:
        """Each file once, so that what is digested is what is run."""
        if file not in self.sources:
            self.stamps[file] = _stamp(file)
            self.sources.setdefault(file, Path(file).read_bytes())
        return self.sources[file]

    def note_data(self, module_file: str, name: str) -> None:
        """A change in it then brings a new generation, as one in the module would."""
        file = Path(self.folders[-1], name)
        if not file.is_dir():
            self.stamps.setdefault(str(file), _stamp(str(file)))
            digest = file_digest(file) if file.is_file() else ABSENT
            self.data_files.setdefault(module_file, {}).setdefault(name, digest)

    def true_name(self, name: str) -> str:
        """`name` under this package if it lies in these folders, unless the program has it too."""
        top = name.partition(".")[0]
        if f"{self.name}.{top}" in sys.modules:
            return f"{self.name}.{name}"
        spec = None if top in sys.stdlib_module_names else PathFinder.find_spec(top, self.folders)
        if spec is None:
            return name
        usual = sys.modules.get(top)
        if spec.origin is None:  # A mere folder, such as `data`, must not hide a library.
            return name if usual or PathFinder.find_spec(top) else f"{self.name}.{name}"
        for alias, module in ((name, usual), ("__main__", sys.modules["__main__"])):
            file = getattr(module, "__file__", None)
            if file and os.path.realpath(file) == os.path.realpath(spec.origin):
                return alias
        return f"{self.name}.{name}"

    @cached_property
    def _importlib(self) -> ModuleType:
        """`importlib`, whose `import_module` also finds what the `import` statement does."""
        module = ModuleType("importlib")
        module.__dict__["__getattr__"] = partial(getattr, sys.modules["importlib"])
        module.__dict__["import_module"] = lambda name, package=None: import_module(
            name if name.startswith(".") else self.true_name(name), package
        )
        return module

    def _import_statement(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if name == "importlib" and not level and set(fromlist or ()) <= {"import_module"}:
            return self._importlib
        true_name = name if level else self.true_name(name)
        module = builtins.__import__(true_name, globals, locals, fromlist, level)
        if fromlist or not true_name.startswith(self.name):
            return module
        return sys.modules[f"{self.name}.{name.partition('.')[0]}"]


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Cached bytecode would miss an edit made within the same second."""
        linecache.cache.pop(self.path, None)
        source = _by_name[self.name.partition(".")[0]].read(self.path)
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        package = _by_name[self.name.partition(".")[0]]
        module.__dict__["__builtins__"] = package.builtins
        first, home = Path(package.folders[0]), package.folders[-1]
        if first.name.startswith(UNPACKED) and Path(self.path).is_relative_to(first):
            # A published module still finds its data files where it was written.
            module.__file__ = str(home / Path(self.path).relative_to(first))
        token = is_importing.set(True)
        note = partial(package.note_data, self.path)
        try:
            with noting_reads(home, note), suppress(ScriptReachedItsRun):
                super().exec_module(module)
        finally:
            is_importing.reset(token)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(PRIVATE_PACKAGE):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
        return spec


_lock = threading.Lock()
_by_folders: dict[tuple[str, ...], _Package] = {}
_by_name: dict[str, _Package] = {}


def _package_for(folders: tuple[str, ...], user: "RunCode") -> _Package:
    with _lock:
        package = _by_folders.get(folders)
        if package is None or not package.is_current():
            if not _by_name:
                sys.meta_path.insert(0, _Finder)
            package = _by_folders[folders] = _Package(folders)
            for spent in [one for one in _by_name.values() if one.is_spent][:-KEPT_GENERATIONS]:
                spent.unload()
            _by_name[package.name] = package
        package.users.add(user)
        for folder in folders:  # Its listing may predate a new file.
            if finder := sys.path_importer_cache.get(folder):
                cast(FileFinder, finder).invalidate_caches()
        return package


@lru_cache(maxsize=1024)
def _digest_of_sent(unpacked: str | None, reference: str, inline: str) -> str | None:
    module, _, name = reference.partition(":")
    folders = [unpacked] if unpacked else []
    return source_digest(module, name, folders, lambda file: Path(file).read_bytes(), inline)


class RunCode:
    """Finds `module:name` for one run, which sees one generation of its modules throughout."""

    def __init__(self, origin: Origin, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._folders = (*filter(None, [origin.unpacked]), *origin.code_folders, origin.folder)
        self.is_untrusted, self._bundled = origin.is_untrusted, origin.unpacked
        if self.is_untrusted:  # Its own modules are for the sandbox alone.
            self._folders = ()
        self._functions = functions
        self._found: dict[str, Any] = dict(functions)
        self._digests: dict[str, tuple[str | None, str | None]] = {}
        self._chosen: _Package | None = None

    @property
    def _package(self) -> _Package:
        if self._chosen is None:
            self._chosen = _package_for(self._folders, self)
        return self._chosen

    @property
    def builtins(self) -> dict[str, Any]:
        return self._package.builtins

    def is_at_hand(self, reference: str) -> bool:
        """Whether it can be found and digested without reading a file."""
        is_digested = reference in self._digests or reference in self._package.digests
        return reference in self._found and is_digested

    def digests(self, reference: str, inline: str = "") -> tuple[str | None, str | None]:
        """Of the source behind `module:name`, and of the function if it is the program's own.

        For a `python` step, `inline` is its code.
        """
        key = inline or reference
        if self.is_untrusted and (inline or not self.may_call(reference)):
            return _digest_of_sent(self._bundled, reference, inline), None
        if key not in self._digests:
            module, _, name = reference.partition(":")
            package = self._package
            if key not in package.digests:
                digest = (
                    None
                    if module == LOCAL
                    else source_digest(module, name, self._folders, package.read, inline)
                )
                if digest or module == LOCAL:
                    package.digests[key] = digest
            # The program may have changed it, or imported it before the file was last edited.
            function = self._functions.get(reference) or self._programs_own(module, name)
            self._digests[key] = package.digests.get(key), function and live_digest(function)
        return self._digests[key]

    def data_files(self, reference: str, inline: str = "") -> dict[str, str]:
        """What the modules behind it read as they were imported, as `ctx.reads` would note it."""
        package, key = self._package, inline or reference
        if not package.data_files:
            return {}
        if key not in package.reached:
            module = reference.partition(":")[0]
            try:
                package.reached[key] = files_reached(module, self._folders, package.read, inline)
            except UNREADABLE:  # A module that it never came to import must not fail it.
                return {}
        by_module = (package.data_files.get(file, {}).copy() for file in package.reached[key])
        return {name: digest for files in by_module for name, digest in files.items()}

    def may_call(self, reference: str) -> bool:
        """Whether it may be imported into this process."""
        return not self.is_untrusted or is_allowed_module(reference.partition(":")[0])

    def _programs_own(self, module: str, name: str) -> Any:
        true_name = self._package.true_name(module)
        if self.is_untrusted and "." in name:
            return None
        loaded = None if true_name.startswith(PRIVATE_PACKAGE) else sys.modules.get(true_name)
        return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), loaded)

    def class_finder(self, is_imported: bool) -> Callable[[str], Any]:
        """The values of an imported run must not be able to choose what is imported."""

        return self._find_if_at_home if is_imported else self.find

    def _find_if_at_home(self, reference: str) -> Any:
        true_name = self._package.true_name(reference.partition(":")[0])
        is_at_home = true_name in sys.modules or true_name.startswith(PRIVATE_PACKAGE)
        return self.find(reference) if is_at_home else None

    def find(self, reference: str) -> Any:
        if reference not in self._found:
            find = self._import_allowed if self.is_untrusted else self._import
            self._found[reference] = find(*reference.split(":", 1))
        return self._found[reference]

    def _import_allowed(self, module_name: str, name: str) -> Any:
        """Only what such a module defines in public, and nothing that it imports itself."""
        parts = name.split(".")
        for length, part in enumerate(parts, start=1):
            is_public = is_allowed_module(module_name) and not part.startswith("_")
            found = self._import(module_name, ".".join(parts[:length])) if is_public else None
            if isinstance(found, ModuleType) or not is_allowed_module(
                getattr(found, "__module__", None) or ""
            ):
                raise OutOfBoundsError(
                    f"'{module_name}:{name}' is not defined, under a public name, in a module "
                    "that FALAJ_MODULES names."
                )
        return found

    def _import(self, module_name: str, name: str) -> Any:
        if module_name == LOCAL:
            raise CodeNotFoundError(
                f"{name.partition('#')[0]!r} is a closure, a lambda or a notebook's function, so "
                "it runs only in the process that defined it. Move it to the top of a module; or, "
                "if a timeout is why it needs another process, make it async."
            )
        true_name = self._package.true_name(module_name)
        try:
            module = import_module(true_name)
        except ModuleNotFoundError as error:
            if not f"{true_name}.".startswith(f"{error.name}."):
                raise
            if not self._folders:
                raise CodeNotFoundError(f"The server has no module {module_name!r}.") from None
            beside = (file.stem for file in Path(self._folders[-1]).glob("*.py"))
            advice = suggest(module_name, beside, f"Put it in {self._folders[-1]}, or install it.")
            raise CodeNotFoundError(f"There is no module {module_name!r}. {advice}") from None
        try:
            return reduce(getattr, name.split("."), module)
        except AttributeError:
            names = (n for n, value in vars(module).items() if callable(value) and n[0] != "_")
            message = f"The module {module_name!r} has no {name!r}. {suggest(name, names)}"
            raise CodeNotFoundError(message) from None
