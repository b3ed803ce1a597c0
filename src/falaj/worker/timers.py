"""One run's timers, on a single timer of the clock."""

import itertools
from collections.abc import Callable, Hashable
from heapq import heappop, heappush

from falaj.contract.clock import Clock, Timer

_Set = tuple[float, int, Hashable, Callable[[], None], bool]
_order = itertools.count()


class Timers:
    __slots__ = ("_after", "_by_key", "_clock", "_heap", "_timer", "leading_to_work")

    def __init__(self, clock: Clock, after: Callable[[], None]) -> None:
        """`after` is called once for all the timers that fire together."""
        self._clock, self._after = clock, after
        self._by_key: dict[Hashable, _Set] = {}
        self._heap: list[_Set] = []
        self._timer: Timer | None = None
        self.leading_to_work = 0
        """Sleeps and retry delays, as opposed to timeouts, which nobody stays for."""

    def set(
        self, key: Hashable, when: float, action: Callable[[], None], leads_to_work: bool
    ) -> None:
        if key not in self._by_key:
            self._by_key[key] = (when, next(_order), key, action, leads_to_work)
            heappush(self._heap, self._by_key[key])
            self.leading_to_work += leads_to_work
            self._arm()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._by_key

    def clear(self, key: Hashable) -> None:
        if cleared := self._by_key.pop(key, None):
            self.leading_to_work -= cleared[4]

    @property
    def earliest(self) -> float | None:
        heap = self._heap
        while heap and self._by_key.get(heap[0][2]) is not heap[0]:
            heappop(heap)
        return heap[0][0] if heap else None

    @property
    def is_due(self) -> bool:
        when = self.earliest
        return when is not None and when <= self._clock.now()

    def _arm(self) -> None:
        when = self.earliest
        if when is not None and (self._timer is None or when < self._timer.when):
            self.stop()
            self._timer = self._clock.call_at(when, self._fire)

    def _fire(self) -> None:
        self._timer = None
        while self.is_due:
            _, _, key, action, _ = self._heap[0]
            self.clear(key)
            action()
        self._arm()
        self._after()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
