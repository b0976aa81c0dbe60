"""What became of each task that was reserved for a newcomer."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from attrs import frozen

from seeds.capabilities import Assessment
from seeds.core.domain.ledger import Settlement, State, cancellation, is_checkable
from seeds.core.domain.policy import HOUR, Policy
from seeds.core.domain.records import Hidden


class AttemptOutcome(Enum):
    OPEN = auto()
    ANSWERED = auto()
    UNCHECKED = auto()
    """Someone failed it, and only our check can tell a wrong answer from a spoiled task."""
    OWN_FAULT = auto()
    SPOILED = auto()
    OVERLOOKED = auto()
    """It lapsed, in a shape that the newcomer may not have been able to see."""


@frozen
class Attempt:
    task: Settlement
    outcome: AttemptOutcome
    ends_at: float
    """Says when it ended or, if it is open, when it will lapse."""

    @property
    def issued_at(self) -> int:
        return self.task.thread.task.created_at

    @property
    def quiet(self) -> bool:
        return self.task.thread.task.body.quiet

    @property
    def was_answered(self) -> bool:
        """Say whether the newcomer answered it, in time or not."""
        thread = self.task.thread
        return any(result.author == thread.task.body.reserved_for for result in thread.results)

    @property
    def had_paid(self) -> bool:
        thread = self.task.thread
        first = min(thread.results, key=lambda result: result.seen_at, default=None)
        passed = any(verdict.body.verdict == "passed" for verdict in thread.verdicts)
        return passed and first is not None and first.author == thread.task.body.reserved_for


def cooling_off(earlier_delays: int) -> float:
    """Return the delay before a spoiled task is replaced: 5 s, and then three times the last."""
    return min(5 * 3.0 ** min(earlier_delays, 10), 6 * HOUR)


def attempts(
    bootstraps: Sequence[Settlement], checks: Mapping[str, Assessment], policy: Policy, now: float
) -> list[Attempt]:
    """Say what became of each task of an unpaid newcomer. The keys of `checks` are result ids."""
    return [Attempt(task, *_outcome(task, checks, policy, now)) for task in bootstraps]


def _outcome(
    task: Settlement, checks: Mapping[str, Assessment], policy: Policy, now: float
) -> tuple[AttemptOutcome, float]:
    thread, request = task.thread, task.thread.task
    lapses_at = task.lapses_at(policy)
    lapsed = AttemptOutcome.OVERLOOKED if request.body.quiet else AttemptOutcome.OWN_FAULT
    if thread.lacks:
        return AttemptOutcome.ANSWERED, now

    own_results = [r for r in thread.results if r.author == request.body.reserved_for]
    # A failure that flags have hidden spoils the task, since the Verifier may not repeat it. A
    # hidden pass is left out, because the Verifier follows it with another verdict.
    failures = (verdict for verdict in thread.verdicts if verdict.body.verdict == "failed")
    marked = [r for r in (*own_results[:1], *failures) if r.hidden is Hidden.FLAGGED]
    if request.hidden or marked:
        return AttemptOutcome.SPOILED, (request if request.hidden else marked[0]).marked_at
    if cancel := cancellation(thread):
        return AttemptOutcome.SPOILED, cancel.created_at
    judged = task.state in (State.FAILED, State.DISPUTED)
    failed_at = min((v.seen_at for v in task.verdicts if v.body.verdict == "failed"), default=now)
    if task.result is None:
        if judged:  # If it had a result of its own, then it has revoked that result.
            return AttemptOutcome.OWN_FAULT if own_results else AttemptOutcome.SPOILED, failed_at
        return AttemptOutcome.OPEN if now < lapses_at else lapsed, lapses_at
    if task.payee != request.body.reserved_for:
        if task.thief:
            return AttemptOutcome.SPOILED, task.result.seen_at
        return lapsed, min(task.result.seen_at, lapses_at)
    if not is_checkable(task, policy):  # Its capability was dropped, so no pass will come.
        return AttemptOutcome.SPOILED, task.result.seen_at
    if not judged:
        return AttemptOutcome.ANSWERED, now
    if task.is_late:
        return AttemptOutcome.OWN_FAULT, failed_at
    check = checks.get(task.result.id)
    if check is None:
        return AttemptOutcome.UNCHECKED, failed_at
    was_wrong = check.sure and not check.passed
    return AttemptOutcome.OWN_FAULT if was_wrong else AttemptOutcome.SPOILED, failed_at
