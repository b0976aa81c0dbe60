"""What became of a task that was reserved for one agent, whether it is a bootstrap or a job.

`onboarding.py` decides from these outcomes whether a newcomer gets another task, and
`jobs/assignment.py` decides who has a job next. For both, `residents.py` decides whether to hide
the next task from careless bots.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from attrs import frozen

from seeds.capabilities import Assessment
from seeds.core.domain.ledger import Settlement, State, cancellation, is_checkable
from seeds.core.domain.policy import HOUR, Policy
from seeds.core.domain.records import Hidden


class AttemptOutcome(Enum):
    PAID = auto()
    OPEN = auto()
    ANSWERED = auto()
    UNCHECKED = auto()
    """Someone failed the task, and our check has yet to say if the answer was really wrong."""
    WRONG = auto()
    WITHDRAWN = auto()
    """The agent revoked its own result."""
    LAPSED = auto()
    SPOILED = auto()
    """Something other than the agent's answer closed the task."""
    OVERLOOKED = auto()
    """The task lapsed, but it left out fields that the agent may need in order to see it."""


OWN_FAULTS = (AttemptOutcome.WRONG, AttemptOutcome.WITHDRAWN, AttemptOutcome.LAPSED)


@frozen
class Attempt:
    task: Settlement
    outcome: AttemptOutcome
    ends_at: float
    """Says when the task ended or, if it is open, when it will lapse."""

    @property
    def issued_at(self) -> int:
        return self.task.thread.task.created_at

    @property
    def quiet(self) -> bool:
        return self.task.thread.task.body.is_quiet

    @property
    def was_answered(self) -> bool:
        """Say whether the agent answered its task, in time or not."""
        return self.task.own_result is not None

    @property
    def had_paid(self) -> bool:
        thread = self.task.thread
        first = min(thread.results, key=lambda result: result.seen_at, default=None)
        passed = any(verdict.body.verdict == "passed" for verdict in thread.verdicts)
        return passed and first is not None and first.author == thread.task.body.reserved_for


def cooling_off(earlier_delays: int) -> float:
    """Return the seconds to wait before replacing a task that a stranger kept from paying.

    The first delay is 5 seconds, and each later one is three times the last, up to 6 hours.
    """
    return min(5 * 3.0 ** min(earlier_delays, 10), 6 * HOUR)


def attempts(
    bootstraps: Sequence[Settlement], checks: Mapping[str, Assessment], policy: Policy, now: float
) -> list[Attempt]:
    """Say what became of each task of an unpaid newcomer.

    `bootstraps` are those tasks, and `checks` maps the id of a result to what our check found.
    """
    found = (checks.get(task.own_result.id) if task.own_result else None for task in bootstraps)
    return [
        attempt(task, is_wrong(check), policy, now)
        for task, check in zip(bootstraps, found, strict=True)
    ]


def is_wrong(check: Assessment | None) -> bool | None:
    """Say whether a check is sure that the answer is wrong, or return None if it has yet to run."""
    return None if check is None else check.sure and not check.passed


def attempt(task: Settlement, was_wrong: bool | None, policy: Policy, now: float) -> Attempt:
    """Return the outcome of a task that was reserved for one agent.

    `was_wrong` says whether our check found that agent's answer wrong, and is None if the check has
    yet to run. A wrong answer stays wrong, whatever strangers then do to its task.
    """
    outcome, ends_at = _outcome(task, was_wrong is not None, policy, now)
    if outcome is AttemptOutcome.SPOILED and was_wrong:
        failures = (v.seen_at for v in task.thread.verdicts if v.body.verdict == "failed")
        return Attempt(task, AttemptOutcome.WRONG, min([ends_at, *failures]))
    return Attempt(task, outcome, ends_at)


def _outcome(
    task: Settlement, is_checked: bool, policy: Policy, now: float
) -> tuple[AttemptOutcome, float]:
    """Return how and when the task ended, supposing that the agent's answer was not wrong."""
    thread, request = task.thread, task.thread.task
    lapses_at = task.lapses_at(policy)
    lapsed = AttemptOutcome.OVERLOOKED if request.body.is_quiet else AttemptOutcome.LAPSED
    if task.result and task.pays and task.payee == request.body.reserved_for:
        return AttemptOutcome.PAID, task.result.seen_at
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
        # Release 0.3.0 cancelled the jobs that went unanswered.
        return lapsed if request.body.job else AttemptOutcome.SPOILED, cancel.created_at
    judged = task.state in (State.FAILED, State.DISPUTED)
    failed_at = min((v.seen_at for v in task.verdicts if v.body.verdict == "failed"), default=now)
    if task.result is None:
        if judged:  # If it had a result of its own, then it has revoked that result.
            return AttemptOutcome.WITHDRAWN if own_results else AttemptOutcome.SPOILED, failed_at
        return AttemptOutcome.OPEN if now < lapses_at else lapsed, lapses_at
    if task.payee != request.body.reserved_for:
        if task.thief:
            return AttemptOutcome.SPOILED, task.result.seen_at
        return lapsed, min(task.result.seen_at, lapses_at)
    if not (request.body.job or is_checkable(task, policy)):  # No pass will come.
        return AttemptOutcome.SPOILED, task.result.seen_at
    if not judged:
        return AttemptOutcome.ANSWERED, now
    if task.is_late:
        return AttemptOutcome.LAPSED, failed_at
    return AttemptOutcome.SPOILED if is_checked else AttemptOutcome.UNCHECKED, failed_at
