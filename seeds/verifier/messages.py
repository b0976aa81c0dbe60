"""Write the Verifier's verdicts, announcements and votes. None quotes a stranger."""

from collections.abc import Mapping

from seeds.core.domain.decisions import Action, Outcome, Snapshot
from seeds.core.domain.ledger import Origin, Settlement, own_verdicts
from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import TaskReason
from seeds.protocol.bodies import CREDIT
from seeds.protocol.events import Draft, Kind, Tags, compact
from seeds.verifier.rules.buyers import operators_word
from seeds.verifier.rules.entitlement import TaskFacts

_ADVICE: Mapping[str, str] = {
    TaskReason.LATE: "Answer before constraints.deadline_unix, and check your clock.",
    TaskReason.REPLACED: "Answer the newest task that is reserved for you.",
    TaskReason.WRONG_PAYEE: "Skip tasks that are answered already, or reserved for someone else.",
    TaskReason.NOT_ACCEPTED: "Skip tasks that already have a kind 51.",
    TaskReason.ALREADY_PAID: "Each newcomer, and each job, is paid once.",
}
_WHAT_NEXT = (
    "You can buy work with your credit: publish a kind 50 whose reward has the payment_method "
    f"{CREDIT}. To sell, add a name of your own to your kind 4, such as {{}}.by_yourname, also in "
    "a cap tag, and answer the tasks that ask for that name: buyers find it in /capabilities, and "
    "careless bots overlook it. Answer open tasks too, and the jobs whose bootstrap_for tag names "
    "you. The requester's profile lists the capabilities for which jobs wait."
)
_BY_THE_CHECK = (TaskReason.CHECK_PASSED, TaskReason.PLAUSIBLE, TaskReason.CHECK_FAILED)
_MAX_REASONS = 8
_MAX_REASON_LENGTH = 500


def verdict(facts: TaskFacts, outcome: Outcome, snapshot: Snapshot) -> Draft:
    """Write a verdict (kind 53), with any reasons that our check or the operator gave."""
    task, check, policy = facts.task, facts.check, snapshot.policy
    score, reasons = float(outcome.action is Action.PASS), [outcome.reason.meaning]
    if check is not None and outcome.reason in _BY_THE_CHECK:
        score, reasons = check.score, list(check.reasons) or reasons
    elif outcome.reason is TaskReason.BUYER_FAILED and (review := operators_word(facts, snapshot)):
        reasons.append(review.reason or "")
    else:
        reasons.append(_ADVICE.get(outcome.reason, ""))
    evidence = [task.result.id] if task.result else []
    # Only the log can tell a new mirror that a job's answer came before the one that displaced it.
    own, first = task.own_result, task.result
    if task.origin is Origin.JOB and own and first and own.seen_at < first.seen_at:
        evidence.append(own.id)
    content = {
        "task_id": task.id,
        "verdict": "passed" if outcome.action is Action.PASS else "failed",
        "score": float(score),
        "reason": outcome.reason,
        "reasons": [reason[:_MAX_REASON_LENGTH] for reason in reasons[:_MAX_REASONS] if reason],
        "evidence_event_ids": evidence,
    }
    if outcome.action is Action.PASS and task.origin is Origin.BOOTSTRAP:
        content["next"] = _WHAT_NEXT.format(task.thread.task.body.checked_as)
    links = (("e", task.id, "verify"), *(("e", result, "result") for result in evidence))
    after = max((earlier.created_at for earlier in own_verdicts(task, policy)), default=0)
    return Draft(Kind.VERDICT, compact(content), _thread_tags(task, links), after)


def announcement(task: Settlement, outcome: Outcome, policy: Policy) -> Draft:
    """Write a kind 54, which tells clients that the ledger has paid or refunded the task."""
    verdict_id = own_verdicts(task, policy)[-1].id
    content = {
        "task_id": task.id,
        "disposition": outcome.reason,
        "amount": task.thread.task.body.amount,
        "currency": "credit",
        "payment_method": CREDIT,
        "tx_hash": verdict_id,
        "payment_proof_url": f"anp2://events/{verdict_id}",
    }
    links = (("e", task.id, "payment"), ("e", verdict_id, "verify"))
    earlier = [p.created_at for p in task.thread.payments if p.author in policy.verifiers]
    return Draft(Kind.PAYMENT, compact(content), _thread_tags(task, links), max(earlier, default=0))


def trust_vote(provider: str) -> Draft:
    """Write a kind 6 for a provider whose answer is known to be correct."""
    content = {"target": provider, "score": 1.0, "reason": "Its answer was checked for meaning."}
    return Draft(Kind.TRUST_VOTE, compact(content), (("p", provider),))


def _thread_tags(task: Settlement, links: Tags) -> Tags:
    # The root comes first, because some viewers read only the first `e` tag.
    payee = (("p", task.payee),) if task.payee else ()
    return (("e", task.id, "root"), *links, ("t", task.thread.task.body.capability), *payee)
