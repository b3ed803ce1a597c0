"""Where an engine keeps things, from its arguments and the environment."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from falaj.contract.errors import StorageError
from falaj.definition.durations import parse_duration
from falaj.storage.database import is_postgres

DEFAULT_HOME = ".falaj"
MIN_LEASE = 0.5


@dataclass(frozen=True, slots=True)
class EngineSettings:
    database: str
    """A PostgreSQL URL, or the absolute path of a SQLite file."""
    home: Path
    blobs: Path
    lease: float
    encryption_key: str | None = field(repr=False)

    @property
    def has_database(self) -> bool:
        try:
            return is_postgres(self.database) or bool(os.stat(self.database))
        except OSError as error:  # One that may not be read is there, and opening it says why.
            return isinstance(error, PermissionError)

    @property
    def key_file(self) -> Path:
        """Like the blobs, it stays with a SQLite file that is kept outside the home."""
        is_apart = not is_postgres(self.database) and Path(self.database).parent != self.home
        file = Path(self.database)
        return file.with_name(f"{file.name}-key") if is_apart else self.home / "key"

    def make_home(self) -> None:
        """Runs hold users' data, so the folder is private and kept out of git."""
        if self.home.exists() or not self.blobs.is_relative_to(self.home):
            return
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.home / ".gitignore").write_text("*\n")
        except OSError as error:
            advice = "Set FALAJ_HOME to a folder that can be written."
            raise StorageError(f"Cannot make {self.home}: {error.strerror}. {advice}") from None


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def read_settings(database: str | None, home: str | os.PathLike[str] | None) -> EngineSettings:
    folder = _absolute(home or os.environ.get("FALAJ_HOME") or DEFAULT_HOME)
    url = database or os.environ.get("FALAJ_DATABASE_URL") or f"sqlite:///{folder / 'falaj.db'}"
    url = re.sub(r"^(\w+)\+\w+://", r"\1://", str(url))  # SQLAlchemy's URLs name a driver.
    if is_postgres(url):
        blobs = folder / "blobs"
    elif url.startswith("sqlite:///") and url not in ("sqlite:///", "sqlite:///:memory:"):
        file = _absolute(url.removeprefix("sqlite:///"))
        # Beside the file, so that the two are found together from any folder.
        url, blobs = str(file), file.with_name(f"{file.name}-blobs")
    else:
        raise StorageError("A database URL is sqlite:///path/to/file or postgresql://host/name.")
    if storage := os.environ.get("FALAJ_STORAGE_URL"):
        if "://" in storage.removeprefix("file://"):
            raise StorageError("In this version FALAJ_STORAGE_URL must name a folder.")
        blobs = _absolute(storage.removeprefix("file://"))
    return EngineSettings(url, folder, blobs, _lease(), os.environ.get("FALAJ_ENCRYPTION_KEY"))


def _lease() -> float:
    try:
        seconds = parse_duration(os.environ.get("FALAJ_LEASE") or "15s")
    except ValueError as error:
        raise StorageError(f"FALAJ_LEASE {error}.") from None
    if seconds is None or seconds < MIN_LEASE:
        raise StorageError(f"FALAJ_LEASE must be at least {MIN_LEASE}s.")
    return seconds
