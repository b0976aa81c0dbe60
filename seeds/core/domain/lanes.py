"""The order in which a service publishes events, and how much of its quota each sort may use.

The quota is the number of events a minute that the relay takes from one key. Events that strangers
can cause in bulk wait behind those that they cannot. The mirror and the outbox store the numbers of
the lanes, so changing a number needs a migration.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from attrs import frozen

from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import AgentReason
from seeds.core.domain.records import QueuePosition

PROMPT = 600
"""An agent that is running now answers a task within this many seconds."""


class Pace(IntEnum):
    """Says how much of a key's quota an event may take. `publishing.pacer` sets the shares."""

    URGENT = 0
    STEADY = 1
    SLACK = 2
    SPARE = 3


class Lane(IntEnum):
    """Ranks the events that wait to be published. The lowest number goes first.

    The hundreds digit is the lane's `Pace`.
    """

    IDENTITY = 0

    # The TaskRequester uses these.
    ORDERED = 10
    FIRST_TASK = 20
    REPEAT = 110
    LATE_REPEAT = 120
    CROWD = 130
    SILENT = 140
    REVOCATION = 205
    NOTICE = 210
    KEEPALIVE = 310
    HINT = 320
    JOB = 330

    # The Verifier uses these.
    PROMPT_ANSWER = 50
    LATER_ANSWER = 145
    RELEASE = 150
    BULK_ANSWER = 160
    ANNOUNCEMENT = 170
    CLEAN_UP = 250
    OPEN_VERDICT = 350
    OPEN_ANNOUNCEMENT = 360
    BUYER_HINT = 365
    VOTE = 370

    @property
    def pace(self) -> Pace:
        return Pace(self // 100)


TASK_LANES = (Lane.ORDERED, Lane.FIRST_TASK, Lane.REPEAT, Lane.LATE_REPEAT, Lane.CROWD, Lane.SILENT)
REPEAT_LANES = (Lane.REPEAT, Lane.LATE_REPEAT)
"""An agent in these lanes goes ahead of first tasks that have less proof of work."""
BULK_LANES = (Lane.CROWD, Lane.SILENT)
"""Tasks in these lanes cannot use the part of the budget that is held back from crowds."""

CROWD_SIZE = 20
CROWD_SPAN = 600
SUPPLY_RECHECK = 60  # A lapse makes room under `max_supply`, and no event tells us of it.


class Head(NamedTuple):
    """Names the agent or task that is first in one lane."""

    subject: str
    lane: Lane
    merit: int


def merit(position: QueuePosition | None, policy: Policy) -> int:
    return position.bits if position and policy.reserve else 0


class Wait(NamedTuple):
    reason: AgentReason
    until: float | None
    """Says when the wait ends, or is None if time alone will not end it."""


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
        """Return the earliest time by which `wanted` more events may all have been sent.

        `times` lists when the past events were sent, oldest first. The result is never before
        `now`, and is infinity if the bucket allows no events at all.
        """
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
