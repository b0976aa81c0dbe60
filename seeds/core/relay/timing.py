"""Keeps the relay's time, and provides intervals, back-off and wake-ups.

Waits run on trio's clock. The relay's clock can be set back or forward, so it only dates events.
"""

import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import trio
from attrs import Factory, frozen

from seeds.core.logs import log

_SKEW_WORTH_A_WARNING = 10
_SLEPT = 2  # While the host is suspended, its own clock moves on and trio's stands still.

T = TypeVar("T")


@frozen
class Cadence:
    """Holds the seconds between runs of each periodic task, such as the sweep.

    The simulation lengthens these intervals, so that it can cover days quickly.
    """

    sweep: float = 3
    sweep_without_stream: float = 1
    beat: float = 120
    inbox: float = 0.1
    trust: float = 600
    heartbeat: float = 1800


class Clock:
    """Tells the relay's time, which dates our events and deadlines. It ticks with trio's clock."""

    def __init__(self, wall: Callable[[], float] = time.time) -> None:
        self._wall = wall
        self._origin = wall() - trio.current_time()
        self._skew_when_read = 0.0
        self._is_outrun = False
        self.latency = 0.0
        """Gives the seconds that the last request for the relay's time took."""

    def now(self) -> float:
        return self._origin + trio.current_time()

    @property
    def skew(self) -> float:
        return self._wall() - self.now()

    @property
    def needs_reading(self) -> bool:
        """Say whether the relay's time must be read again before anything is dated."""
        return self._is_outrun or abs(self.skew - self._skew_when_read) > _SLEPT

    def distrust(self) -> None:
        self._is_outrun = True

    def error(self, relay_second: int, asked_at: float) -> float:
        """Return the seconds by which our clock is behind `relay_second`, or 0 if the two agree.

        `asked_at` is when we asked the relay for its time, on trio's clock.

        The result is negative if our clock is ahead.
        """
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
    """Wakes every trio task that waits on it, each time that it fires.

    A waiter should read `upcoming` before it looks at the state, so that it misses no change.
    """

    def __init__(self) -> None:
        self.upcoming = trio.Event()

    def fire(self) -> None:
        fired, self.upcoming = self.upcoming, trio.Event()
        fired.set()

    async def until(self, find: Callable[[], T | None]) -> T:
        """Call `find` now and each time that the signal fires, and return its first true value."""
        while not (found := find()):
            await self.upcoming.wait()
        return found


@frozen
class Signals:
    """Lets the tasks of one process wake each other without knowing each other."""

    changed: Signal = Factory(Signal)
    """Fires when anything that a decision reads has changed."""
    work_available: Signal = Factory(Signal)
    """Fires when there is something to fetch, to check or to order, or the settings are new."""
    resync_needed: Signal = Factory(Signal)
    """Fires when the mirror or the clock may be wrong, to ask for a sweep."""


async def wait(event: trio.Event, seconds: float = math.inf) -> None:
    """Wait until the event is set, or for at most that many seconds."""
    # Without a least wait, rounding could leave a time just short of due, and we would spin.
    with trio.move_on_after(max(seconds, 0.001)):
        await event.wait()


@asynccontextmanager
async def beside(task: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """Run `task` in the background, and cancel it when the `async with` block ends.

    An error from the block is raised as it is, and not wrapped in an `ExceptionGroup`.
    """
    failure = None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(task)
        try:
            yield
        except Exception as error:
            failure = error
        nursery.cancel_scope.cancel()
    if failure:
        raise failure


def backoff(failures: int, first: float, longest: float) -> float:
    """Return the seconds to wait, which double with each failure in a row and have jitter."""
    return min(first * 2.0 ** min(failures - 1, 30), longest) * random.uniform(0.7, 1)
