"""Who gets the next task, and when. Every send and resend of a task is admitted here.

On a quiet relay this is a plain rolling budget. Under load, as in Tor's defence of onion services:

- A sign-up is in a *crowd* when more than 20 others, with at least its proof of work, came in the
  ten minutes before it.
- A crowd, and retries for agents that have never answered, cannot use the reserve.
- The reserve is released evenly after a small burst, so the next slot is never far off. Repeat
  tasks, which strangers can cause, leave half of that burst to first tasks.
- The line goes by lane, then by proven work, then by arrival.

Everything is counted from the log, so a restart or a lost state folder changes nothing.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from attrs import frozen

from seeds.core.domain.decisions import TASK_EVENTS, EventType, Snapshot
from seeds.core.domain.lanes import (
    BULK_LANES,
    CROWD_SIZE,
    REPEAT_LANES,
    Head,
    Lane,
    TokenBucket,
    Wait,
)
from seeds.core.domain.policy import DAY, HOUR, Policy
from seeds.core.domain.reasons import AgentReason
from seeds.core.domain.records import QueuePosition

_BURST = CROWD_SIZE + 1  # This many can sign up together without being a crowd.

_BULK_REASONS = {Lane.CROWD: AgentReason.IN_CROWD, Lane.SILENT: AgentReason.NEVER_ANSWERED}


@frozen
class Issuance:
    """Sums up the tasks that we have issued, for comparing with the budget and `max_supply`."""

    dates: Sequence[int]
    """Lists the dates of the last day's reserved tasks, in order."""
    bulk_dates: Sequence[int] = ()
    """Lists those of `dates` whose tasks went to a rush of sign-ups, or to silent agents."""
    committed: int = 0
    """Gives the credit that has been paid or is promised in open tasks."""


def is_crowd(rivals: int) -> bool:
    """Say whether an agent signed up in a crowd, which is a rush of over `CROWD_SIZE` others.

    `rivals` counts those that signed up within `CROWD_SPAN` before it, with at least its proof of
    work.
    """
    return rivals > CROWD_SIZE


def lane_for(wanted: Lane, position: QueuePosition | None, ordered: bool, policy: Policy) -> Lane:
    """Return the lane in which an agent waits for its next task.

    `wanted` is the lane that its earlier tasks alone would give it. `ordered` is True if the
    operator has approved the agent or reissued its task.
    """
    if ordered:
        return Lane.ORDERED
    if not policy.reserve:
        return Lane.FIRST_TASK
    return max(wanted, Lane.CROWD) if position and position.in_crowd else wanted


def contenders(heads: Sequence[Head]) -> list[Head]:
    """Sort the agents at the front of each lane into the order in which they are tried.

    An agent that waits for a repeat task joins the lane of first tasks if it has more proof of work
    than the agent at the front there.
    """
    first = next((head for head in heads if head.lane is Lane.FIRST_TASK), None)
    promoted = [
        head._replace(lane=Lane.FIRST_TASK)
        if first and head.lane in REPEAT_LANES and head.merit > first.merit
        else head
        for head in heads
    ]
    return sorted(promoted, key=lambda head: (head.lane, -head.merit))


def room(issuance: Issuance, snapshot: Snapshot) -> float:
    """Return the credit that new tasks may still promise under `max_supply`."""
    signed = sum(p.amount for p in snapshot.unconfirmed if p.event_type in TASK_EVENTS)
    ceiling = snapshot.policy.max_supply
    return math.inf if ceiling is None else ceiling - issuance.committed - signed


def hold_up(
    lane: Lane, issuance: Issuance, snapshot: Snapshot, now: float, ahead: int = 0
) -> Wait | None:
    """Return why and until when a task in `lane` must wait, or None if it may be issued now.

    `ahead` is the number of tasks that will be issued before it.
    """
    policy = snapshot.policy
    if snapshot.orders.paused:
        return Wait(AgentReason.PAUSED, None)
    if policy.reward * (ahead + 1) > room(issuance, snapshot):
        return Wait(AgentReason.MAX_SUPPLY, None)
    if lane is Lane.KEEPALIVE:
        return None

    signed = [pending for pending in snapshot.unconfirmed if pending.event_type is EventType.TASK]
    waits = []
    for reason, bucket, is_of_bulk in _limits(lane, policy):
        dates = issuance.bulk_dates if is_of_bulk else issuance.dates
        unconfirmed = sum(pending.lane in BULK_LANES or not is_of_bulk for pending in signed)
        opens_at = bucket.opens_at(dates, now, unconfirmed + ahead + 1)
        if opens_at > now:
            waits.append((reason, opens_at))
    if not waits:
        return None
    until = max(opens_at for _, opens_at in waits)
    return Wait(waits[0][0], until if math.isfinite(until) else None)


def expected_at(
    lane: Lane, issuance: Issuance, snapshot: Snapshot, now: float, ahead: int
) -> float | None:
    """Return when the task after `ahead` others can go, if no more come.

    Return None if time alone will not let it go.
    """

    def after(others: int) -> float:
        wait = hold_up(lane, issuance, snapshot, now, others)
        return now if wait is None else math.inf if wait.until is None else wait.until

    turn = after(ahead)
    # Each limit frees a slot a window after it was used, and another limit may have delayed that.
    for _, bucket, _ in _limits(lane, snapshot.policy):
        if 0 < bucket.per_window <= ahead:
            windows, rest = divmod(ahead, bucket.per_window)
            turn = max(turn, after(rest) + windows * bucket.window)
    return turn if math.isfinite(turn) else None


def used(issuance: Issuance, snapshot: Snapshot, window: int, now: float) -> int:
    recent = len(issuance.dates) - bisect_left(issuance.dates, int(now) - window)
    return recent + sum(pending.event_type is EventType.TASK for pending in snapshot.unconfirmed)


def _limits(lane: Lane, policy: Policy) -> Iterator[tuple[AgentReason, TokenBucket, bool]]:
    """Yield the rate limits on `lane`, starting with the one that is easiest to explain.

    Each tuple has the reason to report, the limit's bucket, and whether the limit counts only the
    tasks of `BULK_LANES`.
    """
    # A task leaves a window the second after it is that old.
    windows = ((DAY + 1, policy.tasks_per_day), (HOUR + 1, policy.tasks_per_hour))
    yield AgentReason.DAILY_BUDGET, TokenBucket(*windows[0]), False
    yield AgentReason.HOURLY_BUDGET, TokenBucket(*windows[1]), False
    for window, limit in windows if policy.reserve and lane is not Lane.ORDERED else ():
        reserve = int(limit * policy.reserve)
        common = limit - reserve
        burst = max(common + min(2 * _BURST, reserve // 2), min(limit, _BURST))
        rate = (limit - burst) / window
        if lane in BULK_LANES:
            yield _BULK_REASONS[lane], TokenBucket(window, common), True
            yield _BULK_REASONS[lane], TokenBucket(window, common, rate), False
        else:
            kept = 0 if lane is Lane.FIRST_TASK else (burst - common) // 2
            yield AgentReason.AWAITING_RESERVE, TokenBucket(window, burst - kept, rate), False
