"""The order in which each key's events go out, and how much of its quota each sort may take.

Whatever strangers can cause in bulk stands behind what they cannot. The mirror and the outbox
store these numbers.
"""

from enum import IntEnum
from typing import NamedTuple

from seeds.domain.policy import Policy
from seeds.domain.reasons import AgentReason
from seeds.domain.records import QueuePosition

PROMPT = 600
"""Seconds within which a newcomer who is at its keyboard answers, or is robbed."""


class Pace(IntEnum):
    """`relay.pacer` gives each its share of the quota."""

    URGENT = 0
    STEADY = 1
    SLACK = 2
    SPARE = 3


class Lane(IntEnum):
    """The hundreds give the pace."""

    IDENTITY = 0

    # The TaskRequester's.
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

    # The Verifier's.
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
"""Those from which an agent passes the first tasks that it outworks."""
BULK_LANES = (Lane.CROWD, Lane.SILENT)
"""Those that cannot use the budget's reserve."""

CROWD_SIZE = 20
CROWD_SPAN = 600
SUPPLY_RECHECK = 60  # a lapse makes room under `max_supply` with no event to say so


class Head(NamedTuple):
    """The first in one lane."""

    subject: str
    lane: Lane
    merit: int


def merit(position: QueuePosition | None, policy: Policy) -> int:
    return position.bits if position and policy.reserve else 0


class Wait(NamedTuple):
    reason: AgentReason
    until: float | None
    """None if time alone will not end it."""
