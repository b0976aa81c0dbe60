"""Time and waiting: the relay's clock, how often things happen, back-off and wake-ups."""

import math
import random
import time
from collections.abc import Callable

import trio
from attrs import frozen

from seeds.monitoring.logs import log

_SKEW_WORTH_A_WARNING = 10


@frozen
class Cadence:
    """In seconds. The simulation stretches these to cover days."""

    sweep: float = 3
    sweep_without_stream: float = 1
    beat: float = 120
    controls: float = 0.5
    trust: float = 600
    heartbeat: float = 1800


class Clock:
    """The relay's time, which dates our events and deadlines. It ticks with trio's clock."""

    def __init__(self, wall: Callable[[], float] = time.time) -> None:
        self._wall = wall
        self._origin = wall() - trio.current_time()
        self._warned = False
        self.on_step: list[Callable[[float], None]] = []
        """Told by how many seconds the clock was moved."""

    def now(self) -> float:
        return self._origin + trio.current_time()

    @property
    def skew(self) -> float:
        return self._wall() - self.now()

    def follow(self, relay_second: int, asked_at: float) -> bool:
        """Take a reading made between `asked_at` and now. Returns whether the clock was moved."""
        least, most = relay_second - self.now(), relay_second + 1 - asked_at
        is_off = least > 0.5 or most < -0.5
        if is_off:
            self._origin += least + 0.5
            for stepped in self.on_step:
                stepped(least + 0.5)
        is_skewed = abs(self.skew) > _SKEW_WORTH_A_WARNING
        if is_skewed and not self._warned:
            log.warning("our clock is off, so we use the relay's", skew_seconds=round(self.skew))
        self._warned = is_skewed
        return is_off


class Signal:
    """Wakes every waiter. Take `upcoming` before looking at the state, so no change slips by."""

    def __init__(self) -> None:
        self.upcoming = trio.Event()

    def fire(self) -> None:
        fired, self.upcoming = self.upcoming, trio.Event()
        fired.set()


async def wait(event: trio.Event, seconds: float = math.inf) -> None:
    # The floor stops a spin when rounding leaves a due time a hair away.
    with trio.move_on_after(max(seconds, 0.001)):
        await event.wait()


def backoff(failures: int, first: float, longest: float) -> float:
    return min(first * 2.0 ** min(failures - 1, 30), longest) * random.uniform(0.7, 1)
