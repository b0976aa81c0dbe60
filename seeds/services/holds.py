"""Waits whose cause is outside the log: a failing plug-in, or an event that the relay refuses.

They live in memory, so a restart tries everything again.
"""

import math

from attrs import evolve, frozen

from seeds.economy.outcomes import Outcome
from seeds.economy.reasons import Reason
from seeds.relay.timing import backoff

LONGEST_HOLD = 300


@frozen
class _Hold:
    blocked: Reason
    reason: Reason
    until: float
    strikes: int


class Holds:
    def __init__(self) -> None:
        self._holds: dict[str, _Hold] = {}

    def place(
        self, subject: str, blocked: Reason, reason: Reason, now: float, until: float | None = None
    ) -> None:
        """With no `until`, each hold on the same outcome lasts longer than the last."""
        last = self._holds.get(subject)
        strikes = (last.strikes if last and last.blocked is blocked else 0) + (until is None)
        until = until or now + backoff(strikes, 1, LONGEST_HOLD)
        self._holds[subject] = _Hold(blocked, reason, until, strikes)

    def until(self, subject: str) -> float:
        return self._holds[subject].until if subject in self._holds else -math.inf

    def release(self, subject: str) -> None:
        self._holds.pop(subject, None)

    def apply(self, subject: str, outcome: Outcome, now: float) -> Outcome:
        """The outcome to file. A hold ends when the outcome that it blocked has changed."""
        hold = self._holds.get(subject)
        if hold and hold.blocked is not outcome.reason:
            self.release(subject)
        elif hold and now < hold.until:
            return Outcome(hold.reason, due=hold.until)
        if outcome.reason is Reason.CHECKING:
            return evolve(outcome, due=now + LONGEST_HOLD)  # so that a restart asks again
        return outcome
