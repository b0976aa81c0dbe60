"""Whether one more task may be issued now, and when the next keep-alive task is due.

Everything is counted from the log, so a restart or a lost state folder changes nothing.
"""

from bisect import bisect_left
from collections.abc import Sequence

from attrs import frozen

from seeds.economy.facts import Hidden, Record
from seeds.economy.ledger import Settlement, State
from seeds.economy.outcomes import Outcome
from seeds.economy.policy import Policy
from seeds.economy.reasons import Reason
from seeds.protocol.bodies import Request

HOUR = 3600
DAY = 86400
SUPPLY_RECHECK = 60  # a lapse makes room under `max_supply` with no event to say so


@frozen
class Issuance:
    paused: bool
    dates: Sequence[int]
    """Of the last day's reserved tasks, in order."""
    unconfirmed: int
    """Reserved tasks that are signed but not yet seen on the log."""
    committed: int
    """Credit paid plus promised."""


def used(issuance: Issuance, window: int, now: float) -> int:
    recent = len(issuance.dates) - bisect_left(issuance.dates, int(now) - window)
    return recent + issuance.unconfirmed


def hold_up(issuance: Issuance, policy: Policy, now: float, *, reserved: bool) -> Outcome | None:
    """Why no task may be issued now, if so. Keep-alive tasks are outside the rolling budget."""
    if issuance.paused:
        return Outcome(Reason.PAUSED)
    if policy.max_supply is not None and issuance.committed + policy.reward > policy.max_supply:
        return Outcome(Reason.MAX_SUPPLY, due=now + SUPPLY_RECHECK)
    budgets = (
        (Reason.DAILY_BUDGET, DAY, policy.tasks_per_day),
        (Reason.HOURLY_BUDGET, HOUR, policy.tasks_per_hour),
    )
    for reason, window, limit in budgets if reserved else ():
        if used(issuance, window, now) >= limit:
            room = limit - issuance.unconfirmed
            return Outcome(reason, due=issuance.dates[-room] + window + 1 if room > 0 else None)
    return None


def keepalive_lifetime(policy: Policy) -> int:
    """Short enough that an unanswered one has closed when the next is due."""
    return min(policy.deadline, HOUR)


def keepalive_due(
    latest_task: Record[Request] | None, latest_keepalive: Settlement | None, policy: Policy
) -> float | None:
    """When to issue the next keep-alive task. None while the last one awaits its verdict."""
    if latest_task is None:
        return 0
    # The id stands in for chance, so that every restart draws the same 1 to 3 hours.
    due = latest_task.created_at + HOUR + int(latest_task.id[-8:], 16) % (2 * HOUR)
    if latest_keepalive is None or latest_keepalive.state is not State.OPEN:
        return due
    if latest_keepalive.result is None:
        return max(due, (latest_keepalive.lock_ends or 0) + policy.grace + 1)
    return None if awaits_verdict(latest_keepalive, policy) else due


def awaits_verdict(answered: Settlement, policy: Policy) -> bool:
    """Of an open task with a result."""
    thread = answered.thread
    # A verdict that flags have hidden leaves the task open, and is not given again.
    was_judged = any(verdict.hidden is Hidden.FLAGGED for verdict in thread.verdicts)
    return thread.task.body.capability in policy.capabilities and not was_judged
