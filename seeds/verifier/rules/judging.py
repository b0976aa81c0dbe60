"""What the Verifier decides about one task.

The ledger pays the earliest result if any key passes the task and none fails it. So:

- We pass only when that very result is entitled and passes the check.
- Our `failed` is final, and also voids a task that has been passed and must not pay.
- A result that we passed, or that stood passed before we took office, is never checked again. Its
  payment is taken back only if it goes to the wrong agent, or to one that is already paid.
- Nothing is decided while we lack a result that a pass cites.
- A task with no event for 7 days is history. It is never voided.
- A verdict goes out before its announcement, and an announcement follows the ledger.
"""

from collections.abc import Sequence

from attrs import Factory, frozen

from seeds.capabilities import Assessment
from seeds.domain.lanes import (
    PROMPT,
    SUPPLY_RECHECK,
    Lane,
    merit,
)
from seeds.domain.ledger import Account, Origin, Settlement, State, is_checkable, own_verdicts
from seeds.domain.outcomes import Action, Outcome
from seeds.domain.policy import DAY, Policy
from seeds.domain.reasons import VERDICT_REASONS, BlockedReason, TaskReason
from seeds.domain.records import QueuePosition, Record, visible
from seeds.domain.snapshot import EventType, Snapshot
from seeds.protocol.bodies import Verdict
from seeds.verifier.rules.entitlement import (
    history_from,
    is_history,
    is_vouched_for,
    not_entitled,
    untimely,
)

ANNOUNCE_WITHIN = DAY
_MAX_FAILED_VERDICTS = 3  # flags can hide each one, and answering for ever would be a flood
_ABOUT_THE_ANSWER = (TaskReason.CHECK_PASSED, TaskReason.CHECK_FAILED, TaskReason.LATE)
_DISPUTED = (State.FAILED, State.DISPUTED)


@frozen
class TaskFacts:
    task: Settlement
    siblings: Sequence[Settlement] = ()
    """If an issuer reserved it: all of that newcomer's bootstraps, oldest first."""
    position: QueuePosition | None = None
    """That newcomer's."""
    requester: Account = Factory(Account)
    payee_trust: float | None = 0
    """None until the relay has been asked."""
    supply_exceeded: bool = False
    """Whether credit paid plus promised, this task included, is above `max_supply`."""
    voted: bool = False
    """Whether we have cast a trust vote for the payee."""
    check: Assessment | None = None
    """Of the earliest result. `BlockedReason.CHECKING` asks the caller for it."""


def decide_task(facts: TaskFacts, snapshot: Snapshot, now: float) -> Outcome:
    task, policy = facts.task, snapshot.policy
    if policy.verifier and policy.verifier in (task.thread.task.author, task.payee):
        return Outcome(TaskReason.OWN_TASK)
    ours, is_funded = own_verdicts(task, policy), task.origin.is_funded_by_us
    if not (ours or is_funded or is_checkable(task, policy)):
        return Outcome(TaskReason.NO_CHECK)
    lacks_verdict = is_funded and not ours and not task.verdicts
    if is_history(task, now) and not lacks_verdict:
        return Outcome(TaskReason.PAID if task.pays else TaskReason.HISTORY)
    if task.thread.lacks:
        return Outcome(BlockedReason.FETCHING)
    if policy.verifier is None:
        return _seen_from_afar(facts, snapshot, now)

    failures = sum(verdict.body.verdict == "failed" for verdict in ours)
    if failures:
        revived = task.state is State.PASSED and failures < _MAX_FAILED_VERDICTS
        verdict = _verdict(TaskReason.HIDDEN, facts, snapshot) if revived else None
    elif ours or is_vouched_for(task, snapshot):
        verdict = _review_pass(facts, ours, snapshot, now)
    else:
        verdict = _judge(facts, snapshot, now)
    return verdict or _follow_up(facts, ours, snapshot, now)


def _verdict(reason: TaskReason, facts: TaskFacts, snapshot: Snapshot) -> Outcome:
    task = facts.task
    action = Action.PASS if reason is TaskReason.CHECK_PASSED else Action.FAIL
    if task.origin is Origin.BOUGHT:
        return Outcome(reason, action, Lane.OPEN_VERDICT)
    if task.result is None or reason not in _ABOUT_THE_ANSWER:
        return Outcome(reason, action, Lane.CLEAN_UP)
    is_prompt = task.result.seen_at - task.thread.task.created_at <= PROMPT
    if _is_bulk(facts, snapshot):
        lane = Lane.BULK_ANSWER
    elif is_prompt and facts.siblings[0].id == task.id:
        lane = Lane.PROMPT_ANSWER
    else:  # keys gathered over hours can save up their tasks, or spoil them to get more
        lane = Lane.LATER_ANSWER
    return Outcome(reason, action, lane, waiting_since=task.result.seen_at)


def _is_bulk(facts: TaskFacts, snapshot: Snapshot) -> bool:
    """Whether the task is anything but a bootstrap of a newcomer outside a crowd."""
    in_crowd = facts.position and facts.position.in_crowd and snapshot.policy.reserve
    return not facts.siblings or bool(in_crowd and facts.task.payee not in snapshot.orders.approved)


def _unanswered(task: Settlement, now: float) -> Outcome:
    deadline = task.thread.task.body.deadline
    if deadline is not None and now >= deadline + 1:
        return Outcome(TaskReason.EXPIRED)
    return Outcome(TaskReason.AWAITING_RESULT, due=None if deadline is None else deadline + 1)


def _seen_from_afar(facts: TaskFacts, snapshot: Snapshot, now: float) -> Outcome:
    """What the log shows of the work of a Verifier that runs in another process."""
    task = facts.task
    if task.state is State.HIDDEN:
        return Outcome(TaskReason.HIDDEN)
    if task.state is State.PASSED:
        return Outcome(TaskReason.PAID if task.pays else TaskReason.PASSED)
    failures = [verdict.body for verdict in task.verdicts if verdict.body.verdict == "failed"]
    if any(failure.reason in VERDICT_REASONS for failure in failures):
        return Outcome(TaskReason.FAILED)
    if task.result is None:
        return _unanswered(task, now)
    waits = Outcome(TaskReason.DISPUTED if failures else TaskReason.AWAITING_VERDICT)
    return _abstention(facts, snapshot) or waits


def _judge(facts: TaskFacts, snapshot: Snapshot, now: float) -> Outcome:
    """A task on which we have said nothing yet."""
    task, policy = facts.task, snapshot.policy
    is_funded, disputed = task.origin.is_funded_by_us, task.state in _DISPUTED
    if task.state is State.HIDDEN:
        return Outcome(TaskReason.HIDDEN)
    if disputed and max(v.seen_at for v in task.verdicts) <= snapshot.in_office_since:
        return Outcome(TaskReason.DISPUTED)
    if task.result is None:
        closes = is_funded and disputed
        return _verdict(TaskReason.DISPUTED, facts, snapshot) if closes else _unanswered(task, now)
    if abstention := _abstention(facts, snapshot):
        return abstention
    if fault := _fault(facts, snapshot, now):
        return _verdict(fault, facts, snapshot)
    if not is_checkable(task, policy):
        if disputed:
            return _verdict(TaskReason.DISPUTED, facts, snapshot)
        is_replaced = facts.siblings and facts.siblings[-1].id != task.id and not task.pays
        if is_replaced:
            return _verdict(TaskReason.REPLACED, facts, snapshot)
        return Outcome(TaskReason.NO_CHECK)
    if facts.check is None:
        return Outcome(BlockedReason.CHECKING)
    if not facts.check.passed:
        return _verdict(TaskReason.CHECK_FAILED, facts, snapshot)
    if disputed:
        left_alone = Outcome(TaskReason.DISPUTED)
        return _verdict(TaskReason.DISPUTED, facts, snapshot) if is_funded else left_alone
    if is_funded and facts.supply_exceeded:
        # Its reward was promised to someone else when it lapsed, before this backdated result.
        if task.pays and _has_lapsed(task, policy, task.result.seen_at):
            return _verdict(TaskReason.MAX_SUPPLY, facts, snapshot)
        if not task.pays and _has_lapsed(task, policy, now):
            return Outcome(TaskReason.MAX_SUPPLY, due=now + SUPPLY_RECHECK)
    if _sibling_is_being_passed(facts, snapshot):
        return Outcome(TaskReason.OTHER_TASK_FIRST)
    return _verdict(TaskReason.CHECK_PASSED, facts, snapshot)


def _abstention(facts: TaskFacts, snapshot: Snapshot) -> Outcome | None:
    """Why an answered open task gets no verdict, whatever its result."""
    task, request = facts.task, facts.task.thread.task
    if task.origin.is_funded_by_us:
        return None
    if request.body.high_stakes:
        return Outcome(TaskReason.HIGH_STAKES)
    if request.author in snapshot.orders.ignored:
        return Outcome(TaskReason.IGNORED)
    if request.body.min_trust is not None:
        if facts.payee_trust is None:
            return Outcome(BlockedReason.FETCHING)
        if facts.payee_trust < request.body.min_trust:
            return Outcome(TaskReason.LOW_TRUST, due=history_from(task))
    if _overdraws(facts, snapshot):
        return Outcome(TaskReason.OVERDRAFT, due=history_from(task))
    return None


def _fault(facts: TaskFacts, snapshot: Snapshot, now: float) -> TaskReason | None:
    """Why an answered task must fail, whatever the check says."""
    task, siblings = facts.task, facts.siblings
    fault = not_entitled(task, siblings, snapshot, now) or untimely(task, siblings)
    return fault or (TaskReason.IGNORED if _payee_is_ignored(facts, snapshot) else None)


def _payee_is_ignored(facts: TaskFacts, snapshot: Snapshot) -> bool:
    """Only an order, which is on the log, takes a payment back, and only a later payment."""
    task = facts.task
    ordered_at = snapshot.orders.ignored.get(task.payee or "")
    if ordered_at is not None and task.origin.is_funded_by_us:
        return task.passed_at is None or task.passed_at > ordered_at
    return bool(facts.siblings) and task.payee in snapshot.policy.ignore and not task.pays


def _review_pass(
    facts: TaskFacts, ours: list[Record[Verdict]], snapshot: Snapshot, now: float
) -> Outcome | None:
    """A task that we passed, or that stood passed when we took office."""
    task = facts.task
    if not task.thread.results and task.state is State.OPEN and visible(ours):
        return _unanswered(task, now)
    is_undone = task.result is None or (task.state is not State.PASSED and not visible(ours))
    if is_undone or task.state is State.HIDDEN:
        return _verdict(TaskReason.HIDDEN, facts, snapshot)
    if fault := not_entitled(task, facts.siblings, snapshot, now):
        return _verdict(fault, facts, snapshot)
    if task.state in _DISPUTED and task.origin.is_funded_by_us:
        return _verdict(TaskReason.DISPUTED, facts, snapshot)
    if is_vouched_for(task, snapshot):
        return None
    # Another result is the earliest now, and our pass pays it unread.
    if fault := _fault(facts, snapshot, now):
        return _verdict(fault, facts, snapshot)
    if not is_checkable(task, snapshot.policy):
        return None
    if facts.check is None:
        return Outcome(BlockedReason.CHECKING)
    return None if facts.check.passed else _verdict(TaskReason.CHECK_FAILED, facts, snapshot)


def _follow_up(
    facts: TaskFacts, ours: list[Record[Verdict]], snapshot: Snapshot, now: float
) -> Outcome:
    """The verdicts stand: announce what the ledger did with ours, then vote."""
    task, policy = facts.task, snapshot.policy
    failed = any(verdict.body.verdict == "failed" for verdict in ours)
    if task.state is State.PASSED:
        settled = TaskReason.PAID if task.pays else TaskReason.PASSED
    else:
        settled = TaskReason.FAILED if failed else TaskReason.DISPUTED
    if not ours or now >= (too_late_at := ours[-1].created_at + ANNOUNCE_WITHIN + 1):
        return Outcome(settled)

    announced = [p.body.disposition for p in task.thread.payments if p.author in policy.verifiers]
    disposition = TaskReason.RELEASE if task.pays else TaskReason.REFUND
    in_credit, is_funded = task.thread.task.body.amount is not None, task.origin.is_funded_by_us
    if in_credit and announced[-1:] != [disposition] and not (failed and task.pays):
        lane = Lane.ANNOUNCEMENT if is_funded else Lane.OPEN_ANNOUNCEMENT
        if task.pays and not _is_bulk(facts, snapshot):
            lane = Lane.RELEASE
        return Outcome(disposition, Action.ANNOUNCE, lane, due=too_late_at)

    # Only an issuer's task earns a vote: on any other, a friend may have chosen the question.
    deserves_vote = task.pays and not failed and task.origin.has_our_question
    if policy.trust_votes and deserves_vote and is_checkable(task, policy) and not facts.voted:
        if facts.check is None:
            return Outcome(BlockedReason.CHECKING)
        if facts.check.known_correct:
            return Outcome(TaskReason.TRUST_VOTE, Action.VOTE, Lane.VOTE, due=too_late_at)
    return Outcome(settled)


def _overdraws(facts: TaskFacts, snapshot: Snapshot) -> bool:
    request, account, policy = facts.task.thread.task, facts.requester, snapshot.policy
    if not request.body.amount:
        return False
    spending = sum(
        pending.amount
        for pending in snapshot.unconfirmed
        if pending.payer == request.author and pending.subject != request.id
    )
    spending += 0 if facts.task.pays else request.body.amount
    limit = policy.overdraft_with_standing if account.verified_tasks else policy.overdraft
    return account.balance - spending < -limit


def _sibling_is_being_passed(facts: TaskFacts, snapshot: Snapshot) -> bool:
    others = {sibling.id for sibling in facts.siblings} - {facts.task.id}
    return any(
        p.event_type is EventType.VERDICT
        and p.reason == TaskReason.CHECK_PASSED
        and p.subject in others
        for p in snapshot.unconfirmed
    )


def _has_lapsed(task: Settlement, policy: Policy, now: float) -> bool:
    deadline = task.thread.task.body.deadline
    return deadline is not None and now > deadline + policy.grace


def verdict_order(
    task: Settlement, lane: Lane | None, position: QueuePosition | None, policy: Policy
) -> tuple[int, float]:
    """A task's merit and rank in one of the Verifier's lanes."""
    request = task.thread.task
    if lane is Lane.LATER_ANSWER:
        return 0, -request.created_at  # whoever saves up tasks has the older ones
    return merit(position, policy) * (lane is Lane.PROMPT_ANSWER), (task.result or request).seen_at
