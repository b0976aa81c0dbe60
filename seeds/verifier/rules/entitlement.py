"""The facts about a task, and the rules that refuse payment however good the answer is.

The "payee" is the author of the task's earliest result, whom the ledger would pay.
"""

from collections.abc import Collection, Sequence

from attrs import frozen

from seeds.capabilities import Assessment
from seeds.core.domain.decisions import Snapshot
from seeds.core.domain.ledger import Origin, Settlement, cancellation, is_history, own_verdicts
from seeds.core.domain.reasons import TaskReason
from seeds.core.domain.records import Hidden, QueuePosition, Record, visible
from seeds.protocol.bodies import Verdict


@frozen
class TaskFacts:
    task: Settlement
    siblings: Sequence[Settlement] = ()
    """Lists the tasks of which only one may pay, oldest first and this one included."""
    position: QueuePosition | None = None
    """Gives the newcomer's position in line, if this is a bootstrap."""
    buyer_balance: int = 0
    buyer_has_standing: bool = False
    """Says whether one of our own keys has ever paid the buyer."""
    payee_trust: float | None = 0
    """Gives the payee's trust as the relay reports it, or None until the relay has been asked."""
    supply_exceeded: bool = False
    """Says whether credit paid plus promised, this task included, is above `max_supply`."""
    voted: bool = False
    """Says whether we have cast a trust vote for the payee."""
    notices_sent: Collection[str] = ()
    """Lists the causes of the notices that we have sent about this purchase."""
    check: Assessment | None = None
    """Holds our check of the earliest result. If needed and None, the outcome is `CHECKING`."""


def is_vouched_for(task: Settlement, snapshot: Snapshot) -> bool:
    """Say whether we passed the payee's work, or the task paid before our Verifier first ran."""
    if task.passed_at is not None and task.passed_at <= snapshot.verifier_since:
        return True
    passes = (v for v in own_verdicts(task, snapshot.policy) if v.body.verdict == "passed")
    return task.payee is not None and any(_passed_agent(v, task) == task.payee for v in passes)


def _passed_agent(verdict: Record[Verdict], task: Settlement) -> str | None:
    """Return the author of the first result to arrive, among those that a pass cites.

    A pass that cites nothing covers every result. Return None if the task has no such result, or if
    it has been revoked, since its author could otherwise swap it for junk and keep the reward.
    """
    evidence = verdict.body.evidence
    cited = (result for result in task.thread.results if result.id in evidence or not evidence)
    first = min(cited, key=lambda result: result.seen_at, default=None)
    return first.author if first and first.hidden is not Hidden.REVOKED else None


def not_entitled(
    task: Settlement, siblings: Sequence[Settlement], snapshot: Snapshot, now: float
) -> TaskReason | None:
    """Return why a reserved task must not pay even if we have passed it, or None if it may."""
    if not siblings:
        return None
    if task.payee != task.thread.task.body.reserved_for:
        return TaskReason.WRONG_PAYEE
    keeper = _keeper(siblings, snapshot, now) if len(siblings) > 1 else None
    return TaskReason.ALREADY_PAID if keeper and keeper.id != task.id else None


def fault(facts: TaskFacts, snapshot: Snapshot, now: float) -> TaskReason | None:
    """Return why an answered task must fail however good its answer is, or None if it need not."""
    if found := not_entitled(facts.task, facts.siblings, snapshot, now) or _untimely(facts.task):
        return found
    return TaskReason.IGNORED if _payee_is_ignored(facts.task, snapshot) else None


def _untimely(task: Settlement) -> TaskReason | None:
    """Return why the result came too late to be paid, or None if it came in time.

    It missed the deadline, another agent had accepted the task, or the task was cancelled.
    """
    result = task.result
    assert result is not None
    if task.is_late:
        return TaskReason.LATE
    accepts = visible(task.thread.accepts) if task.origin.honours_accepts else []
    # Accepts and cancels count by when they arrived. Otherwise a rival could backdate an accept to
    # take the task, or a buyer could backdate a cancel to cheat its provider.
    accept = min(accepts, key=lambda record: record.seen_at, default=None)
    if accept and accept.author != result.author and accept.seen_at <= result.seen_at:
        return TaskReason.NOT_ACCEPTED
    cancel = cancellation(task.thread)
    # A provider who accepted an open task in good faith is still owed a verdict.
    if cancel and not (accept and accept.seen_at <= cancel.seen_at):
        return TaskReason.CANCELLED
    return None


def _payee_is_ignored(task: Settlement, snapshot: Snapshot) -> bool:
    """Say whether the task must fail because the operator ignores its payee.

    An `ignore` order fails any task that had not passed when the order was given. The setting
    `requester.ignore` fails only unpaid bootstraps, so house bots can still sell.
    """
    ordered_at = snapshot.orders.ignored.get(task.payee or "")
    if ordered_at is not None:
        return task.passed_at is None or task.passed_at > ordered_at
    is_listed = task.payee in snapshot.policy.ignore
    return task.origin is Origin.BOOTSTRAP and is_listed and not task.pays


def _keeper(siblings: Sequence[Settlement], snapshot: Snapshot, now: float) -> Settlement | None:
    """Return the one task that may go on paying, among siblings that each pay their agent.

    Every sibling's decision picks the same one, so two never void each other. Return None if none
    of them pays, or if none that pays may stand.
    """
    policy = snapshot.policy

    def may_stand(task: Settlement) -> bool:
        if is_history(task, now):
            return True
        if any(verdict.body.verdict == "failed" for verdict in own_verdicts(task, policy)):
            return False
        return is_vouched_for(task, snapshot) or not _untimely(task)

    def weakness(task: Settlement) -> tuple[bool, ...]:
        return not is_history(task, now), not is_vouched_for(task, snapshot), task.is_late

    paying = (t for t in siblings if t.pays and t.payee == t.thread.task.body.reserved_for)
    return min(filter(may_stand, paying), key=weakness, default=None)
