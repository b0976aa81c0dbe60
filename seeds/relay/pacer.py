"""Staying inside the relay's limit for one key, with room kept for what matters most.

The relay counts whole seconds, so its "minute" lasts 61. A slot is held from the request until 61
seconds after the answer, which is safe however long the request took.

| Priority                     | May send                                                      |
| ---------------------------- | ------------------------------------------------------------- |
| a newcomer's task or verdict | while any slot is free                                        |
| an issuer's announcement     | freely up to 3/4 of the slots, then one at a time, at the rate |
| anything else                | while under half of the slots are taken                       |
"""

import math
from collections import deque
from collections.abc import Iterable

from seeds.economy.outcomes import Priority

WINDOW = 61.0


class Pacer:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._sent: deque[float] = deque()
        self._spacing = 60 / limit
        self._under_way = 0
        self._last_taken = -math.inf

    def assume_sent(self, times: Iterable[float]) -> None:
        self._sent = deque(sorted([*self._sent, *times]))

    def shift(self, seconds: float) -> None:
        self._sent = deque(time + seconds for time in self._sent)
        self._last_taken += seconds

    def used(self, now: float) -> int:
        while self._sent and self._sent[0] + WINDOW <= now:
            self._sent.popleft()
        return len(self._sent) + self._under_way

    def lowest_allowed(self, now: float) -> Priority | None:
        used = self.used(now)
        if used >= self.limit:
            return None
        if used < self.limit / 2:
            return Priority.COURTESY
        if used < self.limit * 3 / 4 or now >= self._evenly_spaced_at():
            return Priority.ANNOUNCEMENT
        return Priority.NEWCOMER

    def next_easing(self, now: float) -> float:
        """When `lowest_allowed` may next allow more."""
        allowed = self.lowest_allowed(now)
        if allowed is Priority.COURTESY:
            return math.inf
        slot_freed = self._sent[0] + WINDOW if self._sent else math.inf
        if allowed is Priority.NEWCOMER:
            return min(slot_freed, self._evenly_spaced_at())
        return slot_freed

    def take(self, now: float) -> None:
        self._under_way += 1
        self._last_taken = now

    def answered(self, now: float, *, counted: bool) -> None:
        """Date a slot from its answer, or give it back if the relay did not count it."""
        self._under_way -= 1
        if counted:
            self._sent.append(now)

    def _evenly_spaced_at(self) -> float:
        return max(self._last_taken, self._sent[-1] if self._sent else -math.inf) + self._spacing
