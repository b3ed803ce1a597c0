"""What a step can ask of the engine while it runs."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from falaj.contract.bounds import Bounds
from falaj.contract.connection_type import AnyConnection
from falaj.values.table import Table


class Log:
    """Lines kept with the run. Call it, or use it like a `logging.Logger`."""

    __slots__ = ("_write",)

    def __init__(self, write: Callable[[str, str], None]) -> None:
        self._write = write

    def _line(self, level: str, message: object, args: tuple[object, ...]) -> None:
        self._write(level, str(message) % args if args else str(message))

    def debug(self, message: object, *args: object) -> None:
        self._line("debug", message, args)

    def info(self, message: object, *args: object) -> None:
        self._line("info", message, args)

    def warning(self, message: object, *args: object) -> None:
        self._line("warning", message, args)

    def error(self, message: object, *args: object) -> None:
        self._line("error", message, args)

    __call__ = info


class Context(Protocol):
    """The `ctx` parameter of a step's function."""

    @property
    def run_id(self) -> str: ...

    @property
    def step(self) -> str:
        """This step's path, such as `each[3].fetch`."""

    @property
    def attempt(self) -> int:
        """1 for the first. An attempt cut short by a crash is not counted."""

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt of this step, and different for every other step and run."""

    @property
    def log(self) -> Log: ...

    @property
    def cancelled(self) -> bool:
        """True once the result is no longer wanted. Long sync code should look now and then."""

    @property
    def folder(self) -> Path:
        """The document's folder. Outside the sandbox, an untrusted one has only `bounds`."""

    @property
    def bounds(self) -> Bounds:
        """What turns a document's paths into files, and keeps its requests where they may go."""

    @property
    def data(self) -> Any:
        """The step's `data`, with each table as a `Table` handle. Shared: do not change it."""

    @property
    def parents(self) -> Mapping[str, Any]:
        """What each live edge carries, by step id in `needs` order, in the same form."""

    @property
    def steps(self) -> Mapping[str, Any]:
        """Every ancestor's output by step id, loaded on use, in the same form."""

    @property
    def last_checkpoint(self) -> Any:
        """What an earlier attempt last gave to `checkpoint`, or None."""

    @property
    def chunks(self) -> list[Any]:
        """What a generator's earlier attempts yielded. One that does not look starts afresh."""

    def checkpoint(self, value: Any) -> Awaitable[None]:
        """Keep a value for the next attempt: on disk on return or, in async code, once awaited."""

    def stream(self, chunk: Any, afresh: bool = False) -> Awaitable[None]:
        """Store and show a chunk, as a generator's `yield` does. `afresh` drops those before."""

    def render(self, written: Any, **names: Any) -> Any:
        """A `deferred` setting, with these names besides those that the step sees."""

    def check_budget(self) -> Awaitable[Decimal | None]:
        """The dollars left under `max_cost_usd`, or None with no such limit.

        With none left it raises, and the run fails as soon as the attempt has ended.
        """

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Say how far the step has got."""

    def add_cost(
        self, usd: Decimal | float | str = 0, input_tokens: int = 0, output_tokens: int = 0
    ) -> None:
        """Count spending towards the step and the run, even if the attempt then fails."""

    def artifact(self, name: str, value: Any) -> Awaitable[None]:
        """Keep a named value, table or file (a `Path` or `File`) beside the step's output."""

    def reads(self, path: str | PathLike[str]) -> None:
        """Say that the result depends on a file or a glob, so that `rerun` notices a change."""

    def reads_remote(self, stamp: str) -> None:
        """Keep what the service calls this state of its data, such as an ETag, for `rerun`."""

    def connection(self, type: type[AnyConnection]) -> AnyConnection:
        """The one that a connector's `connection` setting names."""

    def conceal(self, secret: str) -> None:
        """Mask a credential that the step has obtained, such as a token, wherever it shows."""

    def masked(self, text: str) -> Awaitable[str]:
        """The text with a mask for each secret, as a log shows it. Not for sandboxed code."""

    def may_split_secret(self, chunk: str) -> bool:
        """Whether a chunk of text must wait for what follows, since each is masked by itself."""

    def unseen(
        self, source: str, ids: Iterable[str], limit: int | None = None
    ) -> Awaitable[set[str]]:
        """Those of the ids that this step has not delivered from `source` in a completed run.

        It gives the first `limit` of them, which count as delivered once this run completes.
        """

    def cursor(self, source: str) -> Awaitable[str | None]:
        """Where this step left off in `source`, in the last run to complete that said so."""

    def move_cursor(self, source: str, position: str) -> Awaitable[None]:
        """Say where it has got to, such as a delta link. That holds once this run completes."""

    def scratch(self) -> Path:
        """A folder on the blob store's disk, removed when the attempt ends."""

    def store_table(self, write: Callable[[Path], object]) -> Table:
        """Have `write` make a Parquet file at the given path, and keep it as a table."""
