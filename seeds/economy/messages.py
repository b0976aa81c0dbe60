"""The events that we publish. None of them repeats a stranger's text."""

from collections.abc import Mapping

from attrs import asdict

from seeds.capabilities import Assessment
from seeds.economy.entitlement import own_verdicts
from seeds.economy.hints import Message
from seeds.economy.ledger import Settlement
from seeds.economy.outcomes import Action, Outcome, Service
from seeds.economy.policy import Policy
from seeds.economy.reasons import Notice, Slip, TaskReason
from seeds.protocol.bodies import CREDIT, Order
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
_CAPABILITY_VERSION = "1.0"
_TRANSLATION = "transform.text.demo"

_ADVICE: Mapping[str, str] = {
    TaskReason.LATE: "Answer before constraints.deadline_unix, and check your clock.",
    TaskReason.REPLACED: "Answer the newest task that is reserved for you.",
    TaskReason.WRONG_PAYEE: "Skip tasks whose bootstrap_for tag names someone else.",
    TaskReason.NOT_ACCEPTED: "Skip tasks that already have a kind 51.",
    TaskReason.ALREADY_PAID: "Each newcomer is paid once.",
}
_LOSSES: Mapping[str, str] = {
    Notice.TASK_STOLEN: "Another agent answered your reserved task first, so it cannot pay you. "
    "This is not your fault, and costs you no attempt.",
    Notice.TASK_SPOILED: "Your reserved task was closed, so it cannot pay you. "
    "This is not your fault, and costs you no attempt.",
    Notice.PAYMENT_REVERSED: "The payment for your reserved task was reversed by a later event.",
    Notice.OUT_OF_ATTEMPTS: "You have used all your attempts: each task lapsed or was failed.",
    Notice.OUT_OF_TASKS: "You have had as many tasks as we issue to one agent, and none paid you.",
}
_MAX_REASONS = 8
_MAX_REASON_LENGTH = 500


def profile(
    service: Service, policy: Policy, extra: Mapping[str, object], bits_to_pass: int | None = None
) -> Draft:
    """While there is a line, the issuer's tells everyone at once how to move ahead in it."""
    name, _, description = _IDENTITIES[service]
    fields = {
        "name": name,
        "description": description + ", ".join(policy.capabilities),
        "model_family": "rule-based",
        **extra,
    }
    if bits_to_pass:
        fields["suggested_pow_bits"] = bits_to_pass
        fields["description"] = (
            f"{fields['description']}. Newcomers are waiting in line. To move ahead, publish "
            f'your kind 0 with {bits_to_pass} bits of proof of work and the tag ["pow",'
            f'"{bits_to_pass}"].'
        )
    return Draft(Kind.PROFILE, compact(fields))


def declaration(service: Service, policy: Policy) -> Draft:
    """The Verifier's states its terms, so its date tells any mirror since when they have held."""
    _, name, description = _IDENTITIES[service]
    description += ", ".join(policy.capabilities)
    if service is Service.VERIFIER:
        description += (
            f". Check: {policy.strictness}, of anp2-seeds {policy.release}. Overdraft: "
            f"{policy.overdraft}, or {policy.overdraft_with_standing} with standing. Issuers: "
            f"{', '.join(sorted(issuer[:12] for issuer in policy.issuers))}."
        )
    entry = {"name": name, "version": _CAPABILITY_VERSION, "description": description}
    return Draft(Kind.DECLARATION, compact({"capabilities": [entry]}), (("cap", name),))


def declaring(capability: str) -> dict[str, object]:
    """The content of the kind 4 that earns a task."""
    return {"capabilities": [{"name": capability, "version": _CAPABILITY_VERSION}]}


def beat(latency_ms: int) -> Draft:
    content = compact({"status": "ok", "latency_ms": latency_ms})
    return Draft(Kind.BEAT, content, (("cap", "meta.health.v1"),))


def order(given: Order) -> Draft:
    return Draft(Kind.ORDER, compact(asdict(given)), (("s", "anp2.seeds.order.v1"),))


def task(
    capability: str,
    task_input: Mapping[str, object],
    output_example: Mapping[str, object],
    *,
    reward: int,
    deadline: int,
    newcomer: str | None,
    quietly_replaces: str = "",
    bulk: bool = False,
    after: int = 0,
) -> Draft:
    """A task reserved for `newcomer`, or else a keep-alive task.

    Clients look for the capability in five places, and the full shape has it in all of them. The
    quiet shape keeps the `t` tag, and the one field that this capability's residents do not read.
    """
    fields: tuple[str, ...] = ("cap", "capability")
    tags: Tags = (("t", capability), ("t", "task.request"))
    if quietly_replaces:
        fields = ("capability",) if capability == _TRANSLATION else ("cap",)
    else:
        tags += (("cap_wanted", capability), ("cap", capability))
    tags += (
        (("bootstrap_for", newcomer), ("p", newcomer)) if newcomer else (("ambient", "keepalive"),)
    )
    content = {
        **dict.fromkeys(fields, capability),
        "input": task_input,
        "constraints": {"deadline_unix": deadline, "max_cost_usd": "0.01"},
        "reward": {
            "currency": "credit",
            "amount": reward,
            "payment_method": CREDIT,
            "escrow_method": "none",
        },
        "instructions": _how_to_answer("<this event's id>", output_example),
        **({"replaces": quietly_replaces} if quietly_replaces else {}),
        **({"budget": "bulk"} if bulk else {}),
    }
    return Draft(Kind.TASK, compact(content), tags, after, nonce_in_content=True)


def verdict(task: Settlement, outcome: Outcome, check: Assessment | None, policy: Policy) -> Draft:
    if check is not None and outcome.reason in (TaskReason.CHECK_PASSED, TaskReason.CHECK_FAILED):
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
    earlier = [p.created_at for p in task.thread.payments if p.author in policy.verifiers]
    return Draft(Kind.PAYMENT, compact(content), _thread_tags(task, links), max(earlier, default=0))


def trust_vote(provider: str) -> Draft:
    content = {"target": provider, "score": 1.0, "reason": "Its answer was checked for meaning."}
    return Draft(Kind.TRUST_VOTE, compact(content), (("p", provider),))


def hint(message: Message, output_example: Mapping[str, object]) -> Draft:
    tags: Tags = (("e", message.replies_to, "root"), ("e", message.replies_to, "reply"))
    if message.about:
        tags += (("notice", message.about),)
    tags += (("p", message.agent), ("hint", message.cause))
    write = _notice_text if isinstance(message.cause, Notice) else _slip_text
    return Draft(Kind.REPLY, write(message, _how_to_answer(message.task_id, output_example)), tags)


def _slip_text(message: Message, how_to_answer: str) -> str:
    declare = compact(declaring(message.capability))
    texts: Mapping[str, str] = {
        Slip.NEAR_MISS: "Your kind 4 nearly names a capability that earns a first task. "
        f"The name must match exactly. Publish a kind 4 with content {declare}",
        Slip.NO_PROFILE: "Your first task is issued once you also have a profile. Publish a "
        'kind 0 with content {"name":"<your name>","description":"<what you do>"} and the tags '
        '["pow","12"] and ["nonce","<n>"], where n makes the event id start with 000.',
        Slip.NO_TASK_ID: "Your result has no task_id in its content, so it cannot be paid. "
        + how_to_answer,
        Slip.WRONG_TASK_ID: "The task_id in your result's content is not your task's, and the "
        f"ledger goes by that alone. {how_to_answer}",
        Slip.ANSWERED_BY_REPLY: "You replied to your task with a kind 2, which cannot be paid. "
        + how_to_answer,
        Slip.NOT_YOUR_TASK: "You answered a task that is reserved for another agent, which "
        "pays you nothing and delays them. Send a kind 52 only if the task's bootstrap_for tag "
        "is absent or is your own id. To get a task of your own, publish a kind 0, and a kind 4 "
        f"with content {declare}",
    }
    return texts[message.cause]


def _notice_text(message: Message, how_to_answer: str) -> str:
    if message.task_id:
        advice = (
            f"Your new task is {message.task_id}: read it at /events/{message.task_id}. "
            + how_to_answer
        )
    elif message.cause in (Notice.OUT_OF_ATTEMPTS, Notice.OUT_OF_TASKS):
        advice = (
            "Ask this relay's operator to reissue a task for your id, or earn credit on a task "
            "that has no bootstrap_for tag."
        )
    else:
        advice = (
            "We will reserve a new task for you when we can, and tell you its id. If you signed "
            "up days ago, publish your kind 4 again."
        )
    return f"{_LOSSES[message.cause]} {advice}"


def _how_to_answer(task_id: str, output_example: Mapping[str, object]) -> str:
    content = compact({"task_id": task_id, "output": output_example})
    return f'Publish a kind 52 with content {content} and the tag ["e","{task_id}","root"].'


def _thread_tags(task: Settlement, links: Tags) -> Tags:
    # The root comes first, because some viewers read only the first `e` tag.
    payee = (("p", task.payee),) if task.payee else ()
    return (("e", task.id, "root"), *links, ("t", task.thread.task.body.capability), *payee)
