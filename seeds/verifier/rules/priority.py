"""Set the order in which the Verifier's events go out, with newcomers' prompt answers first."""

from seeds.core.domain.decisions import Action, Outcome, Snapshot
from seeds.core.domain.lanes import PROMPT, Lane, merit
from seeds.core.domain.ledger import Origin, Settlement
from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import TaskReason, verdict_of
from seeds.core.domain.records import QueuePosition
from seeds.verifier.rules.entitlement import TaskFacts

_ABOUT_THE_ANSWER = (
    *(TaskReason.CHECK_PASSED, TaskReason.PLAUSIBLE, TaskReason.CHECK_FAILED, TaskReason.LATE),
    *(TaskReason.BUYER_PASSED, TaskReason.BUYER_FAILED, TaskReason.UNSURE),
)


def verdict_outcome(ground: TaskReason, facts: TaskFacts, snapshot: Snapshot) -> Outcome:
    """Return the outcome that publishes a verdict for the reason `ground`, in the right lane."""
    task = facts.task
    action = Action.PASS if verdict_of(ground) == "passed" else Action.FAIL
    if task.origin is Origin.BOUGHT:
        return Outcome(ground, action, Lane.OPEN_VERDICT)
    if task.result is None or ground not in _ABOUT_THE_ANSWER:
        # A batch of jobs can fill the quota for hours, and a wrong payment must not wait for that.
        return Outcome(ground, action, Lane.BULK_ANSWER if task.pays else Lane.CLEAN_UP)
    is_prompt = task.result.seen_at - task.thread.task.created_at <= PROMPT
    if not _is_a_newcomers(facts, snapshot):
        lane = Lane.BULK_ANSWER
    elif is_prompt and facts.siblings[0].id == task.id:
        lane = Lane.PROMPT_ANSWER
    else:  # A farm could hoard tasks and answer all at once, so slow and repeat answers go later.
        lane = Lane.LATER_ANSWER
    # The time that the operator takes over a review is no delay of the Verifier's.
    was_reviewed = ground in (TaskReason.BUYER_PASSED, TaskReason.BUYER_FAILED)
    return Outcome(
        ground, action, lane, waiting_since=None if was_reviewed else task.result.seen_at
    )


def announcement_lane(facts: TaskFacts, snapshot: Snapshot) -> Lane:
    """Return the lane for announcing a payment or refund. A newcomer's first payment goes first."""
    if facts.task.pays and _is_a_newcomers(facts, snapshot):
        return Lane.RELEASE
    return Lane.ANNOUNCEMENT if facts.task.origin.is_funded_by_us else Lane.OPEN_ANNOUNCEMENT


def verdict_order(
    task: Settlement, lane: Lane | None, position: QueuePosition | None, policy: Policy
) -> tuple[int, float]:
    """Return the two numbers that order a task within `lane`: proof of work, and then rank.

    More proof of work goes first, and among equals the lowest rank does. Proof of work counts only
    in `PROMPT_ANSWER`, and is 0 elsewhere. The rank puts the earliest answer first, except in
    `LATER_ANSWER`, where it puts the newest task first.
    """
    request = task.thread.task
    if lane is Lane.LATER_ANSWER:
        # The newest goes first, so that a farm answering hoarded tasks cannot delay a newcomer.
        return 0, -request.created_at
    bits = merit(position, policy) if lane is Lane.PROMPT_ANSWER else 0
    return bits, (task.result or request).seen_at


def _is_a_newcomers(facts: TaskFacts, snapshot: Snapshot) -> bool:
    """Say whether the task is a newcomer's bootstrap that deserves priority.

    One that signed up in a rush of others has no priority, unless the operator has approved it.
    """
    if facts.task.origin is not Origin.BOOTSTRAP:
        return False
    in_crowd = facts.position and facts.position.in_crowd and snapshot.policy.reserve
    return not in_crowd or facts.task.payee in snapshot.orders.approved
