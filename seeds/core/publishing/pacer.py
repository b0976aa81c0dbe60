"""Keeps one key inside the relay's limit, so that a newcomer never waits long for a slot.

The relay counts whole seconds, so its "minute" lasts 61. A slot is held from the request until 61
seconds after the answer, which is safe however long the request took.

Each pace may take a share of the slots at once, and more at an even rate up to its ceiling. So
even urgent work leaves the next slot a few seconds away at most, and never a minute.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable

import trio

from seeds.core.domain.lanes import Pace
from seeds.core.domain.token_bucket import TokenBucket
from seeds.core.store.events import Events
from seeds.protocol.requests import RATE_WINDOW, Cause

NOT_COUNTED = (Cause.UNREACHABLE, Cause.UNAVAILABLE, Cause.FORBIDDEN, Cause.REFUSED)
"""Lists the failures of a request that use none of the key's quota."""

# Each pace has the share of the quota that it may take at once, and the share that it may reach.
_SHARES = {
    Pace.URGENT: (2 / 3, 1),
    Pace.STEADY: (1 / 2, 1),
    Pace.SLACK: (1 / 2, 3 / 4),
    Pace.SPARE: (1 / 2, 1 / 2),
}


class Pacer:
    """Counts one key's requests, with times on trio's clock, and says when another may go."""

    def __init__(self) -> None:
        self._sent: list[float] = []
        self._under_way = 0

    def assume_sent(self, times: Iterable[float]) -> None:
        self._sent = sorted([*self._sent, *times])

    def read_the_log(self, events: Events, key: str, relay_time: float, limit: int) -> None:
        """Start the count afresh from the key's recent events, whichever process sent them."""
        dates = events.dates_by([key], relay_time - RATE_WINDOW - 2)
        ages = [max(relay_time - date - 2, 0) for date in dates if date < relay_time + RATE_WINDOW]
        # Health beats use quota but are not on the log, so assume that up to two were just sent.
        beats = [0.0] * min(2, limit // 10) if ages else []
        self._sent = sorted(trio.current_time() - age for age in ages + beats)

    def used(self, now: float) -> int:
        del self._sent[: bisect_right(self._sent, now - RATE_WINDOW)]
        return len(self._sent) + self._under_way

    def opens_at(self, pace: Pace, limit: int, now: float) -> float:
        burst, ceiling = (math.ceil(share * limit) for share in _SHARES[pace])
        if self.used(now) < burst:
            return now
        if self._under_way >= ceiling:
            return math.inf
        # The rate allows for one slot more, so that the last opens before the first expires.
        even = TokenBucket(RATE_WINDOW, burst, (ceiling - burst + 1) / RATE_WINDOW)
        buckets = (even, TokenBucket(RATE_WINDOW, ceiling))
        return max(bucket.opens_at(self._sent, now, self._under_way + 1) for bucket in buckets)

    def slowest_open(self, limit: int, now: float) -> Pace | None:
        return next((p for p in reversed(Pace) if self.opens_at(p, limit, now) <= now), None)

    def next_easing(self, limit: int, now: float) -> float:
        """Return the time at which a slower pace may next be allowed to send."""
        times = (self.opens_at(pace, limit, now) for pace in Pace)
        return min((time for time in times if time > now), default=math.inf)

    def take(self) -> None:
        self._under_way += 1

    def answered(self, now: float, *, counted: bool) -> None:
        """Date a slot from its answer, or give it back if the relay did not count it."""
        self._under_way -= 1
        if counted:
            self._sent.append(now)
