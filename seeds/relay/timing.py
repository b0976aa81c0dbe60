"""Time and waiting: the relay's clock, how often things happen, back-off and wake-ups.

Waits run on trio's clock. The relay's, which can be set back or forward, only dates events.
"""

import math
import random
import time
from collections.abc import Callable

import trio
from attrs import Factory, frozen

from seeds.monitoring.logs import log

_SKEW_WORTH_A_WARNING = 10
_SLEPT = 2  # trio's clock stands still while the host is suspended, and the host's own does not


@frozen
class Cadence:
    """In seconds. The simulation stretches these to cover days."""

    sweep: float = 3
    sweep_without_stream: float = 1
    beat: float = 120
    inbox: float = 0.1
    trust: float = 600
    heartbeat: float = 1800


class Clock:
    """The relay's time, which dates our events and deadlines. It ticks with trio's clock."""

    def __init__(self, wall: Callable[[], float] = time.time) -> None:
        self._wall = wall
        self._origin = wall() - trio.current_time()
        self._skew_when_read = 0.0
        self._is_outrun = False
        self.latency = 0.0
        """Of the last reading."""

    def now(self) -> float:
        return self._origin + trio.current_time()

    @property
    def skew(self) -> float:
        return self._wall() - self.now()

    @property
    def in_doubt(self) -> bool:
        """Whether it must be read again before it dates anything."""
        return self._is_outrun or abs(self.skew - self._skew_when_read) > _SLEPT

    def doubt(self) -> None:
        self._is_outrun = True

    def error(self, relay_second: int, asked_at: float) -> float:
        """By how much it is behind a reading asked for at that time of trio's. 0 if they agree."""
        least = relay_second - self.now()
        most = relay_second + 1 - (self._origin + asked_at)
        return least + 0.5 if least > 0.5 or most < -0.5 else 0

    def follow(self, relay_second: int, asked_at: float) -> None:
        self._origin += self.error(relay_second, asked_at)
        self.latency, self._is_outrun = trio.current_time() - asked_at, False
        was_skewed = abs(self._skew_when_read) > _SKEW_WORTH_A_WARNING
        self._skew_when_read = self.skew
        if abs(self.skew) > _SKEW_WORTH_A_WARNING and not was_skewed:
            log.warning("our clock is off, so we use the relay's", skew_seconds=round(self.skew))


class Signal:
    """Wakes every waiter. Take `upcoming` before looking at the state, so no change slips by."""

    def __init__(self) -> None:
        self.upcoming = trio.Event()

    def fire(self) -> None:
        fired, self.upcoming = self.upcoming, trio.Event()
        fired.set()


@frozen
class Signals:
    """How one process's tasks wake each other without knowing each other."""

    changed: Signal = Factory(Signal)
    """Anything that a decision reads."""
    work_available: Signal = Factory(Signal)
    """There is something to fetch, to check or to order, or the settings are new."""
    resync_needed: Signal = Factory(Signal)
    """The mirror or the clock may be wrong, so sweep soon."""


async def wait(event: trio.Event, seconds: float = math.inf) -> None:
    # The floor stops a spin when rounding leaves a due time a hair away.
    with trio.move_on_after(max(seconds, 0.001)):
        await event.wait()


def backoff(failures: int, first: float, longest: float) -> float:
    return min(first * 2.0 ** min(failures - 1, 30), longest) * random.uniform(0.7, 1)
