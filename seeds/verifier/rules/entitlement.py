"""Whether a task's payee has a claim to its reward, whatever the result says."""

from collections.abc import Sequence

from seeds.domain.ledger import Settlement, cancellation, own_verdicts
from seeds.domain.reasons import TaskReason
from seeds.domain.records import visible
from seeds.domain.snapshot import Snapshot
from seeds.protocol.events import MAX_BACKDATING


def history_from(task: Settlement) -> float:
    """A payment counts from its arrival, or events dated a week back would be history at once."""
    dates = (max(record.created_at, record.marked_at) for record in task.thread.records())
    return max(task.passed_at or 0, *dates) + MAX_BACKDATING + 1


def is_history(task: Settlement, now: float) -> bool:
    return now >= history_from(task)


def is_vouched_for(task: Settlement, snapshot: Snapshot) -> bool:
    """Whether its result is beyond checking: we passed it, or it was never ours to judge."""
    if task.passed_at is not None and task.passed_at <= snapshot.in_office_since:
        return True
    return task.result is not None and any(
        verdict.body.verdict == "passed" and task.result.id in verdict.body.evidence
        for verdict in own_verdicts(task, snapshot.policy)
    )


def not_entitled(
    task: Settlement, siblings: Sequence[Settlement], snapshot: Snapshot, now: float
) -> TaskReason | None:
    """The faults that void even a payment that is vouched for. `siblings` as in `TaskFacts`."""
    if not siblings:
        return None
    if task.payee != task.thread.task.body.reserved_for:
        return TaskReason.WRONG_PAYEE
    keeper = _keeper(siblings, snapshot, now) if len(siblings) > 1 else None
    return TaskReason.ALREADY_PAID if keeper and keeper.id != task.id else None


def untimely(task: Settlement, siblings: Sequence[Settlement]) -> TaskReason | None:
    """Of an answered task: what came between it and its result."""
    request, result = task.thread.task, task.result
    assert result is not None
    if task.is_late():
        return TaskReason.LATE
    accepts = visible(task.thread.accepts) if task.origin.honours_accepts else []
    # By arrival: either side could backdate, to take the task or to cheat its provider.
    accept = min(accepts, key=lambda record: record.seen_at, default=None)
    if accept and accept.author != result.author and accept.seen_at <= result.seen_at:
        return TaskReason.NOT_ACCEPTED
    cancel = cancellation(task.thread)
    # A provider who accepted an open task in good faith is still owed a verdict.
    if cancel and not (accept and accept.seen_at <= cancel.seen_at):
        return TaskReason.CANCELLED
    deadline = request.body.deadline
    if deadline is not None and siblings and not task.pays:
        successor = siblings[-1].thread.task
        if deadline < successor.created_at <= result.seen_at and successor.id != task.id:
            return TaskReason.REPLACED
    return None


def _keeper(bootstraps: Sequence[Settlement], snapshot: Snapshot, now: float) -> Settlement | None:
    """The one paying bootstrap that stands. All agree on it, so two never void each other."""
    policy = snapshot.policy

    def may_stand(task: Settlement) -> bool:
        if is_history(task, now):
            return True
        if any(verdict.body.verdict == "failed" for verdict in own_verdicts(task, policy)):
            return False
        return is_vouched_for(task, snapshot) or not untimely(task, bootstraps)

    def weakness(task: Settlement) -> tuple[bool, ...]:
        return not is_history(task, now), not is_vouched_for(task, snapshot), task.is_late()

    paying = (t for t in bootstraps if t.pays and t.payee == t.thread.task.body.reserved_for)
    return min(filter(may_stand, paying), key=weakness, default=None)
