"""An allowance that is released evenly, worked out from past times alone.

It is a token bucket with no state to lose, and serves both the budget and the relay's quota.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence

from attrs import frozen


@frozen
class TokenBucket:
    """No stretch shorter than `window` may hold more than `burst` plus `rate` times its length."""

    window: float
    burst: int
    rate: float = 0

    @property
    def per_window(self) -> int:
        return self.burst + int(self.rate * self.window)

    def opens_at(self, times: Sequence[float], now: float, wanted: int = 1) -> float:
        """When the last of `wanted` more can go. `times` are in order."""
        if len(times) + wanted <= self.burst:
            return now
        if self.per_window <= 0:
            return math.inf
        windows, rest = divmod(wanted - 1, self.per_window)
        opens = now + self._drain(rest + 1 - self.burst)
        # Counted from the time at `index`, this many too many would have gone.
        excess = len(times) + rest + 1 - self.burst
        for index in range(bisect_right(times, now - self.window), min(excess, len(times))):
            opens = max(opens, times[index] + self._drain(excess - index))
        return opens + windows * self.window

    def _drain(self, excess: int) -> float:
        if excess <= 0:
            return 0
        return min(excess / self.rate, self.window) if self.rate else self.window
