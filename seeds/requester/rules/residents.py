"""Getting a task past the careless bots that stay on a relay and answer all that they see.

A task that replaces a stolen one is *quiet*: it leaves out the fields that they pick tasks by. A
newcomer that runs the public sample loop picks by the same fields, so it needs a full task, and
can only win it by polling first. We time that task to its polls.
"""

import math
from collections.abc import Sequence
from itertools import pairwise, takewhile

from seeds.core.domain.lanes import PROMPT
from seeds.core.domain.records import Submission
from seeds.protocol.bodies import ResultBody
from seeds.requester.rules.attempts import Attempt, AttemptOutcome

_SAMPLE_PERIOD = 15
_LONGEST_PERIOD = 300
_FULL_TRIES = 5
_ONE_POLL = 1.0  # Results that are closer than this came from the same poll.
# A task goes out this many seconds before the newcomer's poll. Each try has another lead, because
# a resident may happen to poll within any one of them.
_LEADS = (0.5, 0.25, 1.0, 0.35, 2.0)


def is_quiet(attempts: Sequence[Attempt], submissions: Sequence[Submission]) -> bool:
    """Say whether an agent's next task should omit the fields that careless bots look for."""
    if _deserves_a_second_quiet_task(attempts, submissions):
        return True
    if not attempts or any(attempt.outcome is AttemptOutcome.OPEN for attempt in attempts):
        return False
    last = attempts[-1]
    sees_quiet_tasks = any(attempt.quiet and attempt.was_answered for attempt in attempts)
    if sees_quiet_tasks and last.outcome is not AttemptOutcome.OVERLOOKED:
        return True
    if _answers_others_tasks(submissions):
        # It acts like the sample loop, but it may still see quiet tasks, so we try one.
        return thefts(attempts) > 1 and not any(attempt.quiet for attempt in attempts)
    if last.quiet:
        return last.outcome is not AttemptOutcome.OVERLOOKED
    # A theft can come after the next task has gone out, so the stolen task need not be the last.
    return _thefts_since_the_last_quiet_task(attempts) > 0


def _deserves_a_second_quiet_task(
    attempts: Sequence[Attempt], submissions: Sequence[Submission]
) -> bool:
    """Say whether to try once more to hide an agent's task from careless bots.

    The agent may have missed its one hidden task by chance, and others have since answered at least
    `_FULL_TRIES` of its ordinary tasks first.
    """
    has_had_one = sum(attempt.quiet for attempt in attempts) == 1
    is_outpolled = _thefts_since_the_last_quiet_task(attempts) >= _FULL_TRIES
    return has_had_one and is_outpolled and not _answers_others_tasks(submissions)


def _thefts_since_the_last_quiet_task(attempts: Sequence[Attempt]) -> int:
    return thefts([*takewhile(lambda attempt: not attempt.quiet, reversed(attempts))])


def overlooked_from(attempts: Sequence[Attempt], submissions: Sequence[Submission]) -> float:
    """Return the time from which we assume that the newcomer cannot see its open tasks.

    A task that is hidden from careless bots may be hidden from the newcomer too. Infinity means
    that we have no reason to think so.
    """
    still_open = [attempt for attempt in attempts if attempt.outcome is AttemptOutcome.OPEN]
    if not all(attempt.quiet for attempt in still_open):
        return math.inf
    if _answers_others_tasks(submissions):
        return -math.inf
    # With no other agent's task to take, a sample loop is known by answering only full tasks.
    sees_only_full = not any(attempt.was_answered for attempt in attempts if attempt.quiet)
    if sees_only_full and any(attempt.was_answered for attempt in attempts):
        return still_open[-1].issued_at + PROMPT
    return math.inf


def thefts(attempts: Sequence[Attempt]) -> int:
    return sum(attempt.task.thief is not None for attempt in attempts)


def just_before_its_poll(after: float, submissions: Sequence[Submission], tries: int) -> float:
    """Return the first moment from `after` that is just before the newcomer polls the relay.

    The times of its results show when it polls, and a single poll is taken to repeat as the sample
    loop's does. If it has no result, or polls too seldom, return `after` itself. `tries` counts the
    earlier tries, and picks how long before the poll the moment is.
    """
    times = sorted(a.record.seen_at for a in submissions if isinstance(a.record.body, ResultBody))
    period = _period([b - a for a, b in pairwise(times) if b - a > _ONE_POLL])
    if not times or period > _LONGEST_PERIOD:
        return after
    ideal = times[-1] - min(_LEADS[tries % len(_LEADS)], period / 3)
    return ideal + math.ceil((after - ideal) / period) * period


def _period(gaps: Sequence[float]) -> float:
    """Estimate the seconds between polls, given that each gap is a whole number of them."""
    if not gaps:
        return _SAMPLE_PERIOD
    guess = min(gaps)
    polls = max(round(guess / _SAMPLE_PERIOD), 1)
    if abs(guess / polls - _SAMPLE_PERIOD) < 1:
        guess /= polls
    return gaps[-1] / max(round(gaps[-1] / guess), 1)


def _answers_others_tasks(submissions: Sequence[Submission]) -> bool:
    return any(
        a.named and a.named.task.body.reserved_for not in (None, a.record.author)
        for a in submissions
    )
