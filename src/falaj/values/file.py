"""A file as a value."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar


@dataclass(frozen=True, slots=True)
class File:
    """A named file. When a step returns one, its content is copied into the blob store."""

    # Or a setting of this type would take a mapping, with any `location` in it.
    __pydantic_config__: ClassVar[Any] = {"strict": True}

    name: str
    size: int
    location: Any = field(compare=False)
    """A `Location`, which Pydantic could not describe in a step type's settings."""
    key: str | None = field(default=None, compare=False, repr=False)
    """Set once the content is stored."""

    @classmethod
    def at(cls, path: str | PathLike[str], name: str | None = None) -> "File":
        found = Path(path).absolute()
        return cls(name or found.name, found.stat().st_size, found)

    @property
    def path(self) -> Path:
        """A local file. From a cloud store it is downloaded."""
        return self.location if isinstance(self.location, Path) else Path(self.location)

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.path.read_text(encoding)
