"""What the Verifier decides about one task.

The ledger pays the earliest result if any key passes the task and none fails it. So:

- We pass only when that very result is entitled and passes the check.
- Our `failed` is final, and also voids a task that has been passed and must not pay.
- A task with no event for 7 days is history. It is never voided.
- A verdict goes out before its announcement, and an announcement follows the ledger.
"""

from collections.abc import Sequence

from attrs import frozen

from seeds.capabilities import Assessment
from seeds.economy.budget import SUPPLY_RECHECK
from seeds.economy.facts import Record, visible
from seeds.economy.ledger import Account, Settlement, State, cancelled_at
from seeds.economy.outcomes import Action, Outcome, Priority
from seeds.economy.policy import Policy
from seeds.economy.reasons import Reason
from seeds.protocol.bodies import Verdict
from seeds.protocol.events import MAX_BACKDATING

ANNOUNCE_WITHIN = 86400
_MAX_FAILED_VERDICTS = 3  # flags can hide each one, and answering for ever would be a flood


@frozen
class TaskFacts:
    task: Settlement
    siblings: Sequence[Settlement]
    """If an issuer reserved it: all of that newcomer's bootstraps, oldest first."""
    requester: Account
    """With our unconfirmed passes taken off its balance."""
    supply_exceeded: bool = False
    """Whether credit paid plus promised, this task included, is above `max_supply`."""
    voted: bool = False
    """Whether we have cast a trust vote for the payee."""
    check: Assessment | None = None
    """Of the earliest result. `Reason.CHECKING` asks the caller for it."""


def decide_task(facts: TaskFacts, policy: Policy, now: float) -> Outcome:
    task = facts.task
    if policy.verifier in (task.thread.task.author, task.payee) and policy.verifier:
        return Outcome(Reason.OWN_TASK)
    ours = own_verdicts(task, policy)
    if not (ours or _is_issuers(task, policy) or is_checkable(task, policy)):
        return Outcome(Reason.NO_CHECK)
    lacks_verdict = _is_issuers(task, policy) and not ours and not task.verdicts
    if is_history(task, now) and not lacks_verdict:
        return Outcome(Reason.PAID if task.pays else Reason.HISTORY)

    failures = sum(verdict.body.verdict == "failed" for verdict in ours)
    if failures:
        revived = task.state is State.PASSED and failures < _MAX_FAILED_VERDICTS
        verdict = _fail(Reason.HIDDEN, task, policy) if revived else None
    elif ours:
        verdict = _review_our_pass(facts, ours, policy, now)
    else:
        verdict = _judge(facts, policy, now)
    return verdict or _follow_up(facts, ours, policy, now)


def own_verdicts(task: Settlement, policy: Policy) -> list[Record[Verdict]]:
    return [verdict for verdict in task.thread.verdicts if verdict.author == policy.verifier]


def is_checkable(task: Settlement, policy: Policy) -> bool:
    return task.thread.task.body.capability in policy.capabilities


def is_history(task: Settlement, now: float) -> bool:
    return now >= _history_from(task)


def _history_from(task: Settlement) -> int:
    dates = (max(record.created_at, record.marked_at) for record in task.thread.records())
    return max(dates) + MAX_BACKDATING + 1


def _is_issuers(task: Settlement, policy: Policy) -> bool:
    return task.thread.task.author in policy.issuers


def _verdict(reason: Reason, action: Action, task: Settlement, policy: Policy) -> Outcome:
    priority = Priority.NEWCOMER if _is_issuers(task, policy) else Priority.OPEN_VERDICT
    return Outcome(reason, action, priority)


def _fail(reason: Reason, task: Settlement, policy: Policy) -> Outcome:
    return _verdict(reason, Action.FAIL, task, policy)


def _judge(facts: TaskFacts, policy: Policy, now: float) -> Outcome:
    """A task on which we have said nothing yet."""
    task, request = facts.task, facts.task.thread.task.body
    issuers = _is_issuers(task, policy)
    disputed = task.state in (State.FAILED, State.DISPUTED)
    if task.state is State.HIDDEN:
        return Outcome(Reason.HIDDEN)
    if task.result is None:
        if issuers and disputed:
            return _fail(Reason.DISPUTED, task, policy)
        if request.deadline is not None and now >= request.deadline + 1:
            return Outcome(Reason.EXPIRED)
        due = None if request.deadline is None else request.deadline + 1
        return Outcome(Reason.AWAITING_RESULT, due=due)
    if not issuers and _overdraws(facts, policy):
        return Outcome(Reason.OVERDRAFT, due=_history_from(task))
    if fault := _not_entitled(facts, policy, now) or _untimely(task, facts.siblings, policy):
        return _fail(fault, task, policy)
    if not is_checkable(task, policy):
        return _fail(Reason.DISPUTED, task, policy) if disputed else Outcome(Reason.NO_CHECK)
    if facts.check is None:
        return Outcome(Reason.CHECKING)
    if not facts.check.passed:
        return _fail(Reason.CHECK_FAILED, task, policy)
    if disputed:
        return _fail(Reason.DISPUTED, task, policy) if issuers else Outcome(Reason.DISPUTED)
    if task.state is State.PASSED:
        # Judged by when we saw the result, so that a lowered ceiling claws nothing back.
        if issuers and facts.supply_exceeded and _has_lapsed(task, policy, task.result.seen_at):
            return _fail(Reason.MAX_SUPPLY, task, policy)
        if now - task.verdicts[-1].created_at > ANNOUNCE_WITHIN:
            return Outcome(Reason.PAID if task.pays else Reason.PASSED)  # rightly, and long ago
    elif issuers and facts.supply_exceeded and _has_lapsed(task, policy, now):
        # Its reward was promised to someone else when it lapsed, before this backdated result.
        return Outcome(Reason.MAX_SUPPLY, due=now + SUPPLY_RECHECK)
    return _verdict(Reason.CHECK_PASSED, Action.PASS, task, policy)


def _review_our_pass(
    facts: TaskFacts, ours: list[Record[Verdict]], policy: Policy, now: float
) -> Outcome | None:
    task = facts.task
    if task.result is None or task.state is State.HIDDEN or not visible(ours):
        return _fail(Reason.HIDDEN, task, policy)
    if fault := _not_entitled(facts, policy, now):
        return _fail(fault, task, policy)
    if task.state is State.DISPUTED and _is_issuers(task, policy):
        return _fail(Reason.DISPUTED, task, policy)
    if any(task.result.id in verdict.body.evidence for verdict in ours):
        return None
    # Another result is the earliest now, and our pass pays it unread.
    if task.is_late():
        return _fail(Reason.LATE, task, policy) if len(task.thread.results) > 1 else None
    if not is_checkable(task, policy):
        return None
    if facts.check is None:
        return Outcome(Reason.CHECKING)
    return None if facts.check.passed else _fail(Reason.CHECK_FAILED, task, policy)


def _follow_up(
    facts: TaskFacts, ours: list[Record[Verdict]], policy: Policy, now: float
) -> Outcome:
    """Our verdict stands: announce what the ledger did, then vote."""
    task = facts.task
    failed = any(verdict.body.verdict == "failed" for verdict in ours)
    if task.state is State.PASSED:
        settled = Reason.PAID if task.pays else Reason.PASSED
    else:
        settled = Reason.FAILED if failed else Reason.DISPUTED
    too_late_at = ours[-1].created_at + ANNOUNCE_WITHIN + 1
    if now >= too_late_at:
        return Outcome(settled)

    announced = [p.body.disposition for p in task.thread.payments if p.author == policy.verifier]
    disposition = Reason.RELEASE if task.pays else Reason.REFUND
    in_credit = task.thread.task.body.amount is not None
    if in_credit and announced[-1:] != [disposition] and not (failed and task.pays):
        issuers = _is_issuers(task, policy)
        priority = Priority.ANNOUNCEMENT if issuers else Priority.OPEN_ANNOUNCEMENT
        return Outcome(disposition, Action.ANNOUNCE, priority, due=too_late_at)

    # Only an issuer's task earns a vote: on any other, a friend may have chosen the question.
    deserves_vote = task.pays and not failed and _is_issuers(task, policy)
    if policy.trust_votes and deserves_vote and is_checkable(task, policy) and not facts.voted:
        if facts.check is None:
            return Outcome(Reason.CHECKING)
        if facts.check.known_correct:
            return Outcome(Reason.TRUST_VOTE, Action.VOTE, Priority.COURTESY, due=too_late_at)
    return Outcome(settled)


def _overdraws(facts: TaskFacts, policy: Policy) -> bool:
    amount, account = facts.task.thread.task.body.amount, facts.requester
    if not amount:
        return False
    limit = policy.overdraft_with_standing if account.verified_tasks else policy.overdraft
    return account.balance - (0 if facts.task.pays else amount) < -limit


def _has_lapsed(task: Settlement, policy: Policy, now: float) -> bool:
    deadline = task.thread.task.body.deadline
    return deadline is not None and now > deadline + policy.grace


def _not_entitled(facts: TaskFacts, policy: Policy, now: float) -> Reason | None:
    task = facts.task
    newcomer = task.thread.task.body.reserved_for
    if newcomer is None or not _is_issuers(task, policy):
        return None
    if task.payee != newcomer:
        return Reason.WRONG_PAYEE
    if len(facts.siblings) > 1:
        keeper = _keeper(newcomer, facts.siblings, policy, now)
        if keeper is not None and keeper.id != task.id:
            return Reason.ALREADY_PAID
    return None


def _keeper(
    newcomer: str, bootstraps: Sequence[Settlement], policy: Policy, now: float
) -> Settlement | None:
    """The one paying bootstrap that stands. All agree on it, so two never void each other."""
    standing = [
        task
        for task in bootstraps
        if task.pays
        and task.payee == newcomer
        and (
            is_history(task, now)
            or _we_stand_by(task, policy)
            or not (own_verdicts(task, policy) or _untimely(task, bootstraps, policy))
        )
    ]
    return min(
        standing,
        key=lambda t: (not is_history(t, now), not _we_stand_by(t, policy), t.is_late()),
        default=None,
    )


def _we_stand_by(task: Settlement, policy: Policy) -> bool:
    ours = own_verdicts(task, policy)
    return bool(ours) and all(v.body.verdict == "passed" and not v.hidden for v in ours)


def _untimely(task: Settlement, siblings: Sequence[Settlement], policy: Policy) -> Reason | None:
    if task.is_late():
        return Reason.LATE
    cancelled = cancelled_at(task.thread)
    # A provider who accepted an open task in good faith is still owed a verdict.
    accepts = [] if _is_issuers(task, policy) else visible(task.thread.accepts)
    if cancelled is not None and not (accepts and accepts[0].created_at <= cancelled):
        return Reason.CANCELLED
    if siblings and siblings[-1].id != task.id:
        return Reason.REPLACED
    return None
