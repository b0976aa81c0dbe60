"""Finds where the log breaks a promise in docs/settlement.md, for the `audit` command.

`of_task` tests one task, and `of_issuance` tests that our tasks kept within the budget.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from attrs import frozen

from seeds.capabilities import Assessment
from seeds.core.domain.ledger import (
    Origin,
    Settlement,
    State,
    is_checkable,
    is_history,
    own_verdicts,
)
from seeds.core.domain.policy import DAY, HOUR, Policy
from seeds.core.domain.reasons import TaskReason
from seeds.core.domain.records import visible
from seeds.verifier.rules.judging import ANNOUNCE_WITHIN

_VERDICT_OVERDUE = 300


@frozen
class Finding:
    name: str
    subject: str
    text: str
    history: bool = False
    """Says whether the broken promise is too old to mend, in which case `audit` only reports it."""


def of_task(
    task: Settlement,
    siblings: Sequence[Settlement],
    check: Assessment | None,
    policy: Policy,
    verifier_since: float,
    now: float,
) -> Iterator[Finding]:
    """Yield a finding for each of the promises in docs/settlement.md that this task breaks.

    `siblings` are all the tasks for the same newcomer, or for the same job. `check` is our check of
    its earliest result. `verifier_since` is when our Verifier first appeared on the log.
    """
    request, old = task.thread.task, is_history(task, now)
    ours = own_verdicts(task, policy)
    said = [verdict.body.verdict for verdict in visible(ours)]
    announced = [p.body.disposition for p in task.thread.payments if p.author in policy.verifiers]
    by_our_check = any(
        v.body.verdict == "passed" and v.body.reason != TaskReason.BUYER_PASSED
        for v in visible(ours)
    )
    newcomer = request.body.reserved_for if siblings else None

    if newcomer and task.pays and task.payee != newcomer:
        yield Finding("stolen", task.id, f"reserved for {newcomer}, but pays {task.payee}", old)
    paying = [s.id for s in siblings if s.pays and s.payee == s.thread.task.body.reserved_for]
    if task.id in paying[1:]:
        whom = "for this job" if task.origin is Origin.JOB else newcomer
        yield Finding("paid_twice", task.id, f"task {paying[0]} also pays {whom}", old)
    if task.state is State.PASSED and by_our_check and check and check.sure and not check.passed:
        stands = old or (task.passed_at or 0) <= verifier_since
        yield Finding("wrongly_passed", task.id, "we passed a result that fails the check", stands)
    if verifier_since and _voids_an_earlier_pass(task, policy, verifier_since):
        text = "our check voided a payment that was made before our Verifier first ran"
        yield Finding("taken_back", task.id, text, old)
    if len(said) > len(set(said)) or any(a == b for a, b in pairwise(announced)):
        yield Finding("published_twice", task.id, "a verdict or announcement is repeated", old)
    if task.origin is Origin.BOOTSTRAP and _overlaps_its_successor(task, siblings):
        yield Finding("issued_twice", task.id, "another task was issued while it was open", old)
    if announced and (announced[-1] == "release") != task.pays:
        too_late = not ours or now - ours[-1].created_at > ANNOUNCE_WITHIN
        text = f"our last kind 54 says {announced[-1]}, and the ledger no longer agrees"
        yield Finding("stale_announcement", task.id, text, old or too_late)
    unjudged = (
        task.origin is Origin.BOOTSTRAP
        and is_checkable(task, policy)
        and task.state is State.OPEN
        and not task.thread.verdicts
    )
    if unjudged and task.result and now - task.result.seen_at > _VERDICT_OVERDUE:
        yield Finding(
            "unjudged", task.id, "it has had a result, and no verdict, for over 5 minutes"
        )


def of_issuance(dates: Sequence[int], supply: int, policy: Policy, now: float) -> Iterator[Finding]:
    """Yield a finding for each limit that was exceeded: tasks an hour, tasks a day, or supply.

    `dates` are the dates of all reserved tasks, oldest first. `supply` is the credit issued so far.
    """
    for name, window, limit in (
        ("tasks_per_hour", HOUR, policy.tasks_per_hour),
        ("tasks_per_day", DAY, policy.tasks_per_day),
    ):
        spans = zip(dates, dates[limit:], strict=False)
        excess = [last for first, last in spans if last - first < window]
        if excess:
            text = f"{len(excess)} tasks exceeded it: was it lowered, or did a second issuer run?"
            yield Finding("over_budget", f"requester.{name}", text, now - excess[-1] > window)
    if policy.max_supply is not None and supply > policy.max_supply:
        yield Finding("over_supply", "requester.max_supply", f"the supply is {supply}")


def _voids_an_earlier_pass(task: Settlement, policy: Policy, verifier_since: float) -> bool:
    if task.result is None or max(task.result.seen_at, task.thread.task.seen_at) > verifier_since:
        return False
    was_paid = any(
        v.body.verdict == "passed" and v.seen_at <= verifier_since for v in task.verdicts
    )
    was_contested = any(record.hidden for record in task.thread.records())
    failures = [v for v in task.verdicts if v.body.verdict == "failed"]
    by_our_check = all(
        v.author == policy.verifier
        and v.body.reason == "check_failed"
        and v.seen_at > verifier_since
        for v in failures
    )
    return was_paid and bool(failures) and by_our_check and not was_contested


def _overlaps_its_successor(task: Settlement, siblings: Sequence[Settlement]) -> bool:
    request = task.thread.task
    successor = next((after for this, after in pairwise(siblings) if this.id == task.id), None)
    untouched = len(task.thread.records()) == 1 and not (request.hidden or request.body.quiet)
    deadline = request.body.deadline or 0
    return bool(successor and untouched and successor.thread.task.created_at <= deadline)
