"""Write the Verifier's verdicts, announcements, hints and votes. None quotes a stranger."""

from collections.abc import Mapping

from seeds.capabilities import Assessment
from seeds.core.domain.ledger import Origin, Settlement, own_verdicts
from seeds.core.domain.outcomes import Action, Outcome
from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import Notice, TaskReason
from seeds.protocol.bodies import CREDIT
from seeds.protocol.events import Draft, Kind, Tags, compact

_ADVICE: Mapping[str, str] = {
    TaskReason.LATE: "Answer before constraints.deadline_unix, and check your clock.",
    TaskReason.REPLACED: "Answer the newest task that is reserved for you.",
    TaskReason.WRONG_PAYEE: "Skip tasks that are answered already, or reserved for someone else.",
    TaskReason.NOT_ACCEPTED: "Skip tasks that already have a kind 51.",
    TaskReason.ALREADY_PAID: "Each newcomer is paid once.",
}
_WHAT_NEXT = (
    "You can buy work with your credit: publish a kind 50 whose reward has the payment_method "
    f"{CREDIT}. To earn more, declare every capability that you have in your kind 4, and answer "
    'open tasks, and the jobs that name you in a "p" tag. If jobs stop coming, publish your '
    "kind 4 again."
)
_MAX_REASONS = 8
_MAX_REASON_LENGTH = 500


def verdict(task: Settlement, outcome: Outcome, check: Assessment | None, policy: Policy) -> Draft:
    """Write a kind 53. It gives the check's own reasons if the verdict rests on the check."""
    if check is not None and outcome.reason in (TaskReason.CHECK_PASSED, TaskReason.CHECK_FAILED):
        score, reasons = check.score, list(check.reasons) or [outcome.reason.meaning]
    else:
        score = float(outcome.action is Action.PASS)
        reasons = [outcome.reason.meaning, _ADVICE.get(outcome.reason, "")]
    evidence = [task.result.id] if task.result else []
    content = {
        "task_id": task.id,
        "verdict": "passed" if outcome.action is Action.PASS else "failed",
        "score": float(score),
        "reason": outcome.reason,
        "reasons": [reason[:_MAX_REASON_LENGTH] for reason in reasons[:_MAX_REASONS] if reason],
        "evidence_event_ids": evidence,
    }
    if outcome.action is Action.PASS and task.origin is Origin.BOOTSTRAP:
        content["next"] = _WHAT_NEXT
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


def buyer_hint(task: Settlement, cause: Notice) -> Draft:
    """Write a kind 2 to the buyer. The remedy comes first, as the relay previews 160 characters."""
    if cause is Notice.AWAITING_BUYER:
        assert task.result is not None
        word = compact({"task_id": task.id, "verdict": "passed", "score": 1})
        tags = compact([("e", task.id, "root"), ("e", task.result.id, "result")])
        text = (
            f'Publish a kind 53 with content {word}, or "failed" to reject, and the tags {tags}. '
            f"We cannot check the answer to your task, which is at /events/{task.result.id}, so "
            "we repeat your word as our verdict. Until then nobody is paid."
        )
    else:
        text = (
            'Ask again with no "cap_wanted" or "cap" tag and no "cap" field. Keep "capability" in '
            'the content and the "t" tag, and name a provider in a "p" tag. Careless bots overlook '
            f"such a task. A bad answer closed task {task.id}, so you pay nothing for it."
        )
    links = (("e", task.id, "root"), ("e", task.id, "reply"), ("purchase", task.id))
    return Draft(Kind.REPLY, text, (*links, ("p", task.thread.task.author), ("hint", cause)))


def trust_vote(provider: str) -> Draft:
    """Write a kind 6 for a provider whose answer is known to be correct."""
    content = {"target": provider, "score": 1.0, "reason": "Its answer was checked for meaning."}
    return Draft(Kind.TRUST_VOTE, compact(content), (("p", provider),))


def _thread_tags(task: Settlement, links: Tags) -> Tags:
    # The root comes first, because some viewers read only the first `e` tag.
    payee = (("p", task.payee),) if task.payee else ()
    return (("e", task.id, "root"), *links, ("t", task.thread.task.body.capability), *payee)
