"""The runs that a worker completed last, so that whoever waits for one need not read it back."""

from falaj.worker.loading import Loaded

MAX_RUNS, MAX_NODES = 2000, 20_000


class Recent:
    def __init__(self) -> None:
        self._runs: dict[str, Loaded] = {}
        self._nodes = 0

    def __contains__(self, id: str) -> bool:
        return id in self._runs

    def get(self, id: str) -> Loaded | None:
        return self._runs.get(id)

    def add(self, loaded: Loaded) -> None:
        self._runs[loaded.row.id] = loaded
        self._nodes += len(loaded.state.nodes)
        while self._nodes > MAX_NODES or len(self._runs) > MAX_RUNS:
            self._nodes -= len(self._runs.pop(next(iter(self._runs))).state.nodes)

    def clear(self) -> None:
        self._runs.clear()
        self._nodes = 0
