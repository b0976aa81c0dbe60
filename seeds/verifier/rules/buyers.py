"""Apply the rules about a task's buyer: what it can afford, asks for, and says of the result.

The ledger ignores a requester's kind 53. Where our check cannot tell, we repeat that word as our
own verdict, so that any capability can be traded. A job's buyer is the operator, whose word
is an order.
"""

from seeds.core.domain.ledger import Origin, Settlement, history_from
from seeds.core.domain.outcomes import Outcome
from seeds.core.domain.reasons import BlockedReason, TaskReason
from seeds.core.domain.records import Hidden, Record
from seeds.core.domain.snapshot import Snapshot
from seeds.protocol.bodies import Verdict
from seeds.verifier.rules.facts import TaskFacts


def buyers_word(task: Settlement, snapshot: Snapshot) -> TaskReason | None:
    """Return the buyer's latest word on the earliest result, as the ground for our verdict."""
    if task.origin is Origin.JOB and task.result and task.result.id in snapshot.orders.reviews:
        is_accepted = snapshot.orders.reviews[task.result.id]
        return TaskReason.BUYER_PASSED if is_accepted else TaskReason.BUYER_FAILED
    words = [
        verdict
        for verdict in task.thread.verdicts
        if verdict.author == task.thread.task.author
        and verdict.hidden is not Hidden.REVOKED  # Strangers' flags do not unsay it.
        and verdict.id not in task.thread.disowned
        and _is_about_the_earliest_result(verdict, task)
    ]
    if not words:
        return None
    latest = max(words, key=lambda word: (word.seen_at, word.body.verdict == "failed"))
    return TaskReason.BUYER_PASSED if latest.body.verdict == "passed" else TaskReason.BUYER_FAILED


def _is_about_the_earliest_result(word: Record[Verdict], task: Settlement) -> bool:
    """Say whether the buyer had seen the very result that the ledger would pay.

    A pass that cites no result counts only if nobody else had answered by then.
    """
    assert task.result is not None
    if cited := set(word.body.evidence) - {task.id}:
        return task.result.id in cited
    if word.body.verdict == "failed":
        return True
    seen = [result for result in task.thread.results if result.seen_at <= word.seen_at]
    return task.result in seen and all(result.author == task.payee for result in seen)


def abstention(facts: TaskFacts, snapshot: Snapshot) -> Outcome | None:
    """Return why an answered purchase gets no verdict whatever its result, if it gets none."""
    task, request = facts.task, facts.task.thread.task
    if task.origin.is_funded_by_us:
        return None
    if request.body.high_stakes:
        return Outcome(TaskReason.HIGH_STAKES)
    if request.author in snapshot.orders.ignored or request.author in snapshot.policy.retired:
        return Outcome(TaskReason.IGNORED)
    if request.body.min_trust is not None:
        if facts.payee_trust is None:
            return Outcome(BlockedReason.FETCHING)
        if facts.payee_trust < request.body.min_trust:
            return Outcome(TaskReason.LOW_TRUST, due=history_from(task))
    if _overdraws(facts, snapshot):
        return Outcome(TaskReason.OVERDRAFT, due=history_from(task))
    return None


def _overdraws(facts: TaskFacts, snapshot: Snapshot) -> bool:
    """Say whether paying would take the buyer past its overdraft, counting passes under way."""
    request, policy = facts.task.thread.task, snapshot.policy
    if not request.body.amount:
        return False
    spending = sum(
        pending.amount
        for pending in snapshot.unconfirmed
        if pending.payer == request.author and pending.subject != request.id
    )
    spending += 0 if facts.task.pays else request.body.amount
    limit = policy.overdraft_with_standing if facts.buyer_has_standing else policy.overdraft
    return facts.buyer_balance - spending < -limit
