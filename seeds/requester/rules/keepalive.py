"""When to issue a keep-alive task, which anyone may answer, so that the relay looks alive.

The next is due once we have issued no task for a while, and the last keep-alive has closed.
"""

import math

from seeds.core.domain.ledger import Settlement, State, is_checkable
from seeds.core.domain.policy import HOUR, Policy
from seeds.core.domain.records import Hidden


def lifetime(policy: Policy) -> int:
    """Return the seconds for which a keep-alive task stays open.

    This is short enough that an unanswered task has closed when the next is due.
    """
    return min(policy.deadline, HOUR)


def quiet_until(issued_at: int, task_id: str) -> int:
    """Return when the next keep-alive is due: one to three hours after our latest task.

    That task's id picks the delay, so that every restart picks the same one.
    """
    return issued_at + HOUR + int(task_id[-8:], 16) % (2 * HOUR)


def closes_at(task: Settlement, policy: Policy) -> float:
    """Return when a keep-alive task closes: 0 if it has, or infinity while it awaits a verdict.

    An answered task that will get no verdict from our check counts as closed.
    """
    if task.state is not State.OPEN:
        return 0
    if task.result is None:
        return (task.lock_ends or 0) + policy.grace + 1
    # A verdict that flags have hidden leaves the task open, and is not given again.
    was_judged = any(verdict.hidden is Hidden.FLAGGED for verdict in task.thread.verdicts)
    return math.inf if is_checkable(task, policy) and not was_judged else 0
