"""A reduced, ordered binary decision diagram. Equal conditions get the same number."""

import sys
from collections.abc import Iterable

NEVER, ALWAYS = 0, 1
MAX_WORK = 3_000_000


class TooIntricate(Exception):
    """The conditions would take more than `MAX_WORK` to work out."""


class Diagram:
    def __init__(self) -> None:
        self.first = [sys.maxsize, sys.maxsize]
        """The first variable that each condition tests."""
        self.last = [-1, -1]
        self._branches = [(NEVER, NEVER), (ALWAYS, ALWAYS)]
        self._nodes: dict[tuple[int, int, int], int] = {}
        self._combined: dict[int, dict[tuple[int, int], int]] = {NEVER: {}, ALWAYS: {}}
        self._work = 0

    def choice(self, variable: int, option: int, options: int) -> int:
        """One of several outcomes, spelt in binary with the variables from `variable` on."""
        low, high, bits = 0, options, []
        while high - low > 1:
            middle = (low + high) // 2
            bits.append(option >= middle)
            low, high = (middle, high) if bits[-1] else (low, middle)
        condition = ALWAYS
        for offset, bit in reversed(list(enumerate(bits))):
            branches = (NEVER, condition) if bit else (condition, NEVER)
            condition = self._node(variable + offset, *branches)
        return condition

    def all_of(self, conditions: Iterable[int]) -> int:
        return self._fold(conditions, decisive=NEVER)

    def any_of(self, conditions: Iterable[int]) -> int:
        return self._fold(conditions, decisive=ALWAYS)

    def exclude_each_other(self, one: int, other: int) -> bool:
        return self._combine(one, other, NEVER) == NEVER

    def _fold(self, conditions: Iterable[int], decisive: int) -> int:
        result = 1 - decisive
        # Last variable first: each step then adds to the top and walks nothing below.
        for condition in sorted(set(conditions), key=self.first.__getitem__, reverse=True):
            result = self._combine(condition, result, decisive)
        return result

    def _node(self, variable: int, low: int, high: int) -> int:
        if low == high:
            return low
        node = self._nodes.setdefault((variable, low, high), len(self.first))
        if node == len(self.first):
            self.first.append(variable)
            self.last.append(max(variable, self.last[low], self.last[high]))
            self._branches.append((low, high))
        return node

    def _combine(self, one: int, other: int, decisive: int) -> int:
        """AND when `decisive` is NEVER, OR when it is ALWAYS."""
        done, first, branches = self._combined[decisive], self.first, self._branches

        def known(a: int, b: int) -> int | None:
            if a > b:
                a, b = b, a
            if a <= ALWAYS:
                return decisive if decisive in (a, b) else b
            return a if a == b else done.get((a, b))

        waiting = [(one, other)]
        while waiting:
            self._work += 1
            if self._work > MAX_WORK:
                raise TooIntricate
            a, b = waiting[-1]
            if known(a, b) is not None:
                waiting.pop()
                continue
            variable = min(first[a], first[b])
            a_low, a_high = branches[a] if first[a] == variable else (a, a)
            b_low, b_high = branches[b] if first[b] == variable else (b, b)
            low, high = known(a_low, b_low), known(a_high, b_high)
            if low is None:
                waiting.append((a_low, b_low))
            elif high is None:
                waiting.append((a_high, b_high))
            else:
                done[(a, b) if a < b else (b, a)] = self._node(variable, low, high)
                waiting.pop()
        result = known(one, other)
        assert result is not None
        return result
