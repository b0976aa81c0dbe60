"""Waits whose cause is outside the log: a failing plug-in, or an event that the relay refuses.

They run on trio's clock and live in memory, so a restart tries everything again. The reconciler
files each in its subject's case, which is how commands and metrics see it.
"""

import trio
from attrs import frozen

from seeds.economy.outcomes import Outcome
from seeds.economy.reasons import Hold
from seeds.relay.timing import backoff

LONGEST_HOLD = 300
_A_MOMENT = 0.001  # less would round away beside a date, and the case would stay due


@frozen
class _Hold:
    blocked: str
    """The reason of the outcome that cannot be acted on."""
    reason: Hold
    until: float
    strikes: int


class Holds:
    def __init__(self) -> None:
        self._holds: dict[str, _Hold] = {}
        self._tidy_at = 100

    def place(self, subject: str, blocked: str, reason: Hold, seconds: float | None = None) -> None:
        """With no length given, each hold on the same outcome lasts longer than the last."""
        last, now = self._holds.get(subject), trio.current_time()
        strikes = (last.strikes if last and last.blocked == blocked else 0) + (seconds is None)
        until = now + (seconds or backoff(strikes, 1, LONGEST_HOLD))
        self._holds[subject] = _Hold(blocked, reason, until, strikes)
        if len(self._holds) > self._tidy_at:
            self._holds = {s: h for s, h in self._holds.items() if now < h.until + LONGEST_HOLD}
            self._tidy_at = 2 * len(self._holds) + 100

    def release(self, subject: str) -> None:
        self._holds.pop(subject, None)

    def remaining(self, subject: str) -> float:
        hold = self._holds.get(subject)
        return max(hold.until - trio.current_time(), 0) if hold else 0

    def on(self, subject: str, blocked: str, now: float) -> Outcome | None:
        """What to file in place of that outcome. A hold ends when the outcome has changed."""
        hold = self._holds.get(subject)
        if hold and hold.blocked != blocked:
            self.release(subject)
        elif hold and (remaining := self.remaining(subject)):
            return Outcome(hold.reason, due=now + max(remaining, _A_MOMENT))
        return None


def of_check(task_id: str) -> str:
    """A check has a hold of its own, since both a task and its newcomer may wait on it."""
    return f"check {task_id}"


def of_hint(agent: str) -> str:
    return f"hint {agent}"
