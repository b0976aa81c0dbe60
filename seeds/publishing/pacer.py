"""Staying inside the relay's limit for one key, so that a newcomer never waits long for a slot.

The relay counts whole seconds, so its "minute" lasts 61. A slot is held from the request until 61
seconds after the answer, which is safe however long the request took.

Each pace may take a share of the slots at once, and more at an even rate up to its ceiling. So
even urgent work leaves the next slot a few seconds away at most, and never a minute.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable

from seeds.domain.lanes import Pace
from seeds.domain.token_bucket import TokenBucket
from seeds.protocol.requests import RATE_WINDOW

_SHARES = {  # at once, and at most
    Pace.URGENT: (2 / 3, 1),
    Pace.STEADY: (1 / 2, 1),
    Pace.SLACK: (1 / 2, 3 / 4),
    Pace.SPARE: (1 / 2, 1 / 2),
}


class Pacer:
    """Its times are on trio's clock."""

    def __init__(self) -> None:
        self._sent: list[float] = []
        self._under_way = 0

    def assume_sent(self, times: Iterable[float]) -> None:
        self._sent = sorted([*self._sent, *times])

    def forget(self) -> None:
        self._sent = []

    def used(self, now: float) -> int:
        del self._sent[: bisect_right(self._sent, now - RATE_WINDOW)]
        return len(self._sent) + self._under_way

    def opens_at(self, pace: Pace, limit: int, now: float) -> float:
        burst, ceiling = (math.ceil(share * limit) for share in _SHARES[pace])
        if self.used(now) < burst:
            return now
        if self._under_way >= ceiling:
            return math.inf
        # One more step than there are slots, so that the last comes before the first expires.
        even = TokenBucket(RATE_WINDOW, burst, (ceiling - burst + 1) / RATE_WINDOW)
        buckets = (even, TokenBucket(RATE_WINDOW, ceiling))
        return max(bucket.opens_at(self._sent, now, self._under_way + 1) for bucket in buckets)

    def slowest_open(self, limit: int, now: float) -> Pace | None:
        return next((p for p in reversed(Pace) if self.opens_at(p, limit, now) <= now), None)

    def next_easing(self, limit: int, now: float) -> float:
        """When `slowest_open` may next allow more."""
        times = (self.opens_at(pace, limit, now) for pace in Pace)
        return min((time for time in times if time > now), default=math.inf)

    def take(self) -> None:
        self._under_way += 1

    def answered(self, now: float, *, counted: bool) -> None:
        """Date a slot from its answer, or give it back if the relay did not count it."""
        self._under_way -= 1
        if counted:
            self._sent.append(now)
