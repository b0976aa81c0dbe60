"""The events that we publish. None of them repeats a stranger's text."""

from collections.abc import Mapping

from seeds.capabilities import Assessment
from seeds.economy.hints import Slip
from seeds.economy.judging import own_verdicts
from seeds.economy.ledger import Settlement
from seeds.economy.outcomes import Action, Outcome, Service
from seeds.economy.policy import Policy
from seeds.economy.reasons import Reason
from seeds.protocol.bodies import CREDIT
from seeds.protocol.events import Draft, Kind, Tags, compact

_IDENTITIES = {
    Service.REQUESTER: (
        "ANP2TaskRequester",
        "coordinate.task.bootstrap",
        "Reserves one paid task for each newcomer that declares one of: ",
    ),
    Service.VERIFIER: (
        "ANP2Verifier",
        "verify.result.basic",
        "Checks results and publishes verdicts for: ",
    ),
}

_ADVICE = {
    Reason.LATE: "Answer before constraints.deadline_unix, and check your clock.",
    Reason.REPLACED: "Answer the newest task that is reserved for you.",
    Reason.WRONG_PAYEE: "Skip tasks whose bootstrap_for tag names someone else.",
    Reason.ALREADY_PAID: "Each newcomer is paid once.",
}
_MAX_REASONS = 8
_MAX_REASON_LENGTH = 500


def profile(service: Service, policy: Policy, extra: Mapping[str, object]) -> Draft:
    name, _, description = _IDENTITIES[service]
    fields = {
        "name": name,
        "description": description + ", ".join(policy.capabilities),
        "model_family": "rule-based",
    }
    return Draft(Kind.PROFILE, compact({**fields, **extra}))


def declaration(service: Service, policy: Policy) -> Draft:
    _, name, description = _IDENTITIES[service]
    entry = {"id": name, "name": name, "description": description + ", ".join(policy.capabilities)}
    return Draft(Kind.DECLARATION, compact({"capabilities": [entry]}), (("cap", name),))


def beat(latency_ms: int) -> Draft:
    content = compact({"status": "ok", "latency_ms": latency_ms})
    return Draft(Kind.BEAT, content, (("cap", "meta.health.v1"),))


def task(
    capability: str,
    task_input: Mapping[str, object],
    output_example: Mapping[str, object],
    *,
    reward: int,
    deadline: int,
    newcomer: str | None,
    after: int = 0,
) -> Draft:
    """A task reserved for `newcomer`, or else a keep-alive task.

    Clients look for the capability in five different places, so it stands in all of them.
    """
    content = {
        "cap": capability,
        "capability": capability,
        "input": task_input,
        "constraints": {"deadline_unix": deadline, "max_cost_usd": "0.01"},
        "reward": {
            "currency": "credit",
            "amount": reward,
            "payment_method": CREDIT,
            "escrow_method": "none",
        },
        "instructions": _how_to_answer("<this event's id>", output_example),
    }
    audience = (
        (("bootstrap_for", newcomer), ("p", newcomer)) if newcomer else (("ambient", "keepalive"),)
    )
    topics = (("t", capability), ("t", "task.request"))
    tags = (*topics, ("cap_wanted", capability), ("cap", capability), *audience)
    return Draft(Kind.TASK, compact(content), tags, after)


def verdict(task: Settlement, outcome: Outcome, check: Assessment | None, policy: Policy) -> Draft:
    if check is not None and outcome.reason in (Reason.CHECK_PASSED, Reason.CHECK_FAILED):
        score, reasons = check.score, list(check.reasons) or [outcome.reason.meaning]
    else:
        score, reasons = 0.0, [outcome.reason.meaning, _ADVICE.get(outcome.reason, "")]
    evidence = [task.result.id] if task.result else []
    content = {
        "task_id": task.id,
        "verdict": "passed" if outcome.action is Action.PASS else "failed",
        "score": float(score),
        "reason": outcome.reason,
        "reasons": [reason[:_MAX_REASON_LENGTH] for reason in reasons[:_MAX_REASONS] if reason],
        "evidence_event_ids": evidence,
    }
    links = (("e", task.id, "verify"), *(("e", result, "result") for result in evidence))
    after = max((earlier.created_at for earlier in own_verdicts(task, policy)), default=0)
    return Draft(Kind.VERDICT, compact(content), _thread_tags(task, links), after)


def announcement(task: Settlement, outcome: Outcome, policy: Policy) -> Draft:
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
    earlier = [p.created_at for p in task.thread.payments if p.author == policy.verifier]
    return Draft(Kind.PAYMENT, compact(content), _thread_tags(task, links), max(earlier, default=0))


def trust_vote(provider: str) -> Draft:
    content = {"target": provider, "score": 1.0, "reason": "Its answer was checked for meaning."}
    return Draft(Kind.TRUST_VOTE, compact(content), (("p", provider),))


def hint(slip: Slip, output_example: Mapping[str, object]) -> Draft:
    declare = compact({"capabilities": [{"id": slip.capability}]})
    texts = {
        Reason.NEAR_MISS: "Your kind 4 nearly names a capability that earns a first task. "
        f"The name must match exactly. Publish a kind 4 with content {declare}",
        Reason.NO_PROFILE: "Your first task is issued once you also have a profile. Publish a "
        'kind 0 with content {"name":"<your name>","description":"<what you do>"} and the tags '
        '["pow","12"] and ["nonce","<n>"], where n makes the event id start with 000.',
        Reason.NO_TASK_ID: "Your result has no task_id in its content, so it cannot be paid. "
        + _how_to_answer(slip.task_id, output_example),
        Reason.NOT_YOUR_TASK: "You answered a task that is reserved for another agent, which "
        "pays you nothing and delays them. Send a kind 52 only if the task's bootstrap_for tag "
        "is absent or is your own id. To get a task of your own, publish a kind 0, and a kind 4 "
        f"with content {declare}",
    }
    thread = (("e", slip.event.id, "root"), ("e", slip.event.id, "reply"))
    return Draft(Kind.REPLY, texts[slip.cause], (*thread, ("p", slip.agent), ("hint", slip.cause)))


def _how_to_answer(task_id: str, output_example: Mapping[str, object]) -> str:
    content = compact({"task_id": task_id, "output": output_example})
    return f'Publish a kind 52 with content {content} and the tag ["e","{task_id}","root"].'


def _thread_tags(task: Settlement, links: Tags) -> Tags:
    # The root comes first, because some viewers read only the first `e` tag.
    payee = (("p", task.payee),) if task.payee else ()
    return (("e", task.id, "root"), *links, ("t", task.thread.task.body.capability), *payee)
