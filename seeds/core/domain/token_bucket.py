"""An allowance that is released evenly, worked out from past times alone.

It is a token bucket with no state to lose, and serves both the budget and the relay's quota.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence

from attrs import frozen


@frozen
class TokenBucket:
    """Limits how many events may go out in any stretch of time up to `window`.

    The limit is `burst`, plus `rate` for each second of the stretch.
    """

    window: float
    burst: int
    rate: float = 0

    @property
    def per_window(self) -> int:
        return self.burst + int(self.rate * self.window)

    def opens_at(self, times: Sequence[float], now: float, wanted: int = 1) -> float:
        """Return when the last of `wanted` more events may go, given the past `times` in order."""
        if len(times) + wanted <= self.burst:
            return now
        if self.per_window <= 0:
            return math.inf
        windows, rest = divmod(wanted - 1, self.per_window)
        opens = now + self._drain(rest + 1 - self.burst)
        # A stretch that starts at `times[index]` would be over the burst by `excess - index`.
        excess = len(times) + rest + 1 - self.burst
        for index in range(bisect_right(times, now - self.window), min(excess, len(times))):
            opens = max(opens, times[index] + self._drain(excess - index))
        return opens + windows * self.window

    def _drain(self, excess: int) -> float:
        if excess <= 0:
            return 0
        return min(excess / self.rate, self.window) if self.rate else self.window
