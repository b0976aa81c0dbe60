"""Getting a task past the careless bots that stay on a relay and answer all that they see.

A task that replaces a stolen one is *quiet*: it leaves out the fields that they pick tasks by. A
newcomer that runs the public sample loop picks by the same fields, so it needs a full task, and
can only win it by polling first. We time that task to its polls.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from seeds.economy.facts import Attempt
from seeds.economy.lanes import PROMPT
from seeds.economy.rounds import Fate, Round
from seeds.protocol.bodies import Delivery

_SAMPLE_PERIOD = 15
_LONGEST_PERIOD = 300
_ONE_POLL = 1.0  # results closer than this came from the same poll
# Seconds before its poll. They vary, since a resident may poll in any one such gap.
_LEADS = (0.5, 0.25, 1.0, 0.35, 2.0)


def is_quiet(rounds: Sequence[Round], attempts: Sequence[Attempt]) -> bool:
    """The shape of the next task."""
    if not rounds or any(r.fate is Fate.OPEN for r in rounds):
        return False
    last = rounds[-1]
    if _answers_others_tasks(attempts):
        # It may be careless and yet able to read, so one quiet task stands beside the full ones.
        return thefts(rounds) > 1 and not any(r.quiet for r in rounds)
    return bool(last.task.thief) or (last.quiet and last.fate is not Fate.OVERLOOKED)


def overlooked_from(rounds: Sequence[Round], attempts: Sequence[Attempt]) -> float:
    """From when the newcomer counts as unable to see its open tasks."""
    still_open = [r for r in rounds if r.fate is Fate.OPEN]
    if not all(r.quiet for r in still_open):
        return math.inf
    if _answers_others_tasks(attempts):
        return -math.inf
    # Where there are no others' tasks, it shows itself by answering only those of one shape.
    sees_only_full = not any(r.was_answered for r in rounds if r.quiet)
    if sees_only_full and any(r.was_answered for r in rounds):
        return still_open[-1].issued_at + PROMPT
    return math.inf


def thefts(rounds: Sequence[Round]) -> int:
    return sum(r.task.thief is not None for r in rounds)


def just_before_its_poll(after: float, attempts: Sequence[Attempt], tries: int) -> float:
    """The first such moment, or `after` itself if its results show no rhythm."""
    times = sorted(a.record.seen_at for a in attempts if isinstance(a.record.body, Delivery))
    period = _period([b - a for a, b in pairwise(times) if b - a > _ONE_POLL])
    if not times or period > _LONGEST_PERIOD:
        return after
    ideal = times[-1] - min(_LEADS[tries % len(_LEADS)], period / 3)
    return ideal + math.ceil((after - ideal) / period) * period


def _period(gaps: Sequence[float]) -> float:
    """Each gap is a whole number of periods, so the latest long one measures it best."""
    if not gaps:
        return _SAMPLE_PERIOD
    guess = min(gaps)
    polls = max(round(guess / _SAMPLE_PERIOD), 1)
    if abs(guess / polls - _SAMPLE_PERIOD) < 1:
        guess /= polls
    return gaps[-1] / max(round(gaps[-1] / guess), 1)


def _answers_others_tasks(attempts: Sequence[Attempt]) -> bool:
    return any(
        a.named and a.named.task.body.reserved_for not in (None, a.record.author) for a in attempts
    )
