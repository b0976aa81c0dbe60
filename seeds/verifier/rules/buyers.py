"""Apply the rules about a task's buyer: what it can afford, asks for, and says of the result.

The ledger ignores a buyer's verdict (kind 53) on its own task. Unless our check knows better, we
repeat that verdict as our own, so that any capability can be traded. A job's buyer is the operator,
who gives a verdict by running `accept` or `reject`. The code calls either a "word".
"""

from seeds.core.domain.decisions import Outcome, Snapshot
from seeds.core.domain.ledger import Origin, Settlement, history_from, reviews_of
from seeds.core.domain.orders import Review
from seeds.core.domain.reasons import BlockedReason, TaskReason
from seeds.core.domain.records import Hidden, Record
from seeds.protocol.bodies import Verdict
from seeds.verifier.rules.entitlement import TaskFacts


def operators_word(facts: TaskFacts, snapshot: Snapshot) -> Review | None:
    """Return the operator's `accept` or `reject` of the answer to a job, or None if there is none.

    When others keep a job's task from paying, its agent gets another task. A review of either
    answer covers both, and a rejection outranks an acceptance.
    """
    agent = facts.task.thread.task.body.reserved_for
    if facts.task.origin is not Origin.JOB:
        return None
    own = (task for task in facts.siblings if task.thread.task.body.reserved_for == agent)
    words = (word for task in own for word in reviews_of(task, snapshot.orders).values())
    return min(words, key=lambda word: word.is_accepted, default=None)


def payers_word(facts: TaskFacts, snapshot: Snapshot) -> TaskReason | None:
    """Return `BUYER_PASSED` or `BUYER_FAILED`, as the buyer or operator last judged the answer.

    Return None if neither has judged the work of the agent whom the ledger would pay.
    """
    task = facts.task
    if review := operators_word(facts, snapshot):
        return TaskReason.BUYER_PASSED if review.is_accepted else TaskReason.BUYER_FAILED
    if task.result is None or task.origin is Origin.BOOTSTRAP:
        return None
    words = [
        verdict
        for verdict in task.thread.verdicts
        if verdict.author == task.thread.task.author
        and verdict.hidden is not Hidden.REVOKED  # Strangers' flags do not unsay it.
        and verdict.id not in task.thread.disowned
        and _is_about_the_payee(verdict, task)
    ]
    if not words:
        return None
    latest = max(words, key=lambda word: (word.seen_at, word.body.verdict == "failed"))
    return TaskReason.BUYER_PASSED if latest.body.verdict == "passed" else TaskReason.BUYER_FAILED


def _is_about_the_payee(word: Record[Verdict], task: Settlement) -> bool:
    """Say whether `word`, the buyer's verdict, applies to the agent whom the ledger would pay.

    A `failed` applies unless the results that it cites are all by other agents, so one that cites
    no result applies. A pass applies only if the buyer had seen the payee's work. It must cite the
    very result that would be paid or, if it cites none, come when the payee alone had answered.
    """
    cited = set(word.body.evidence) - {task.id}
    if word.body.verdict == "failed":
        # A seller must not escape a rejection by backdating another result of its own.
        meant = {result.author for result in task.thread.results if result.id in cited}
        return not meant or task.payee in meant
    if cited:
        return task.result is not None and task.result.id in cited
    seen = [result for result in task.thread.results if result.seen_at <= word.seen_at]
    return task.result in seen and all(result.author == task.payee for result in seen)


def abstention(facts: TaskFacts, snapshot: Snapshot) -> Outcome | None:
    """Return why a purchase gets no verdict whatever its answer, or None if we may judge it."""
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
    """Say whether paying would put the buyer deeper in debt than we allow.

    Payments that we have signed and the log does not yet have count as spent.
    """
    request, policy = facts.task.thread.task, snapshot.policy
    if not request.body.amount:
        return False
    others = (pending for pending in snapshot.unconfirmed if pending.subject != request.id)
    spending = sum(pending.amount for pending in others if pending.payer == request.author)
    spending += 0 if facts.task.pays else request.body.amount
    limit = policy.overdraft_with_standing if facts.buyer_has_standing else policy.overdraft
    return facts.buyer_balance - spending < -limit
