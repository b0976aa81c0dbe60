"""`explain`: the very decision that the services take, with the events behind it."""

from typing import Any

from seeds.cli import timeline
from seeds.cli.terminal import amount, date, say, short, table, text
from seeds.cli.view import View, open_view
from seeds.economy import budget
from seeds.economy.judging import own_verdicts
from seeds.economy.ledger import Settlement, State
from seeds.economy.outcomes import Outcome, Service
from seeds.economy.reasons import HOLD_REASONS, VERDICT_REASONS, Reason
from seeds.errors import Fatal
from seeds.protocol.events import Kind
from seeds.services.inquiry import Inquiry
from seeds.settings import Settings

_WANTS_A_CAPABILITY = (Reason.NO_DECLARATION, Reason.OTHER_CAPABILITY)


async def gather(settings: Settings, prefix: str) -> dict[str, Any]:
    async with open_view(settings) as view:
        found = _explain(view, view.resolve(prefix))
        # A catch-up dates events to the second. Within one, a hint follows its cause.
        found["timeline"].sort(key=lambda e: (e["seen_at"], e["kind"] == Kind.REPLY, e["kind"]))
        return found | {"notes": view.notes + found["notes"]}


def _explain(view: View, some_id: str) -> dict[str, Any]:
    event = view.inquiries[0].mirror.log.subject_of(some_id)
    if event is None:
        return _agent(view, some_id)
    kind, subject, author = event
    if kind == Kind.RESULT and subject == author:
        about_author = _agent(view, author)
        stray = _stand(some_id, "result", Outcome(Reason.NO_TASK_ID))
        return stray | {"timeline": about_author["timeline"], "details": about_author["details"]}
    if kind < Kind.TASK:
        return _agent(view, subject or author)
    task = view.of(Service.VERIFIER).settlement(subject)
    if task is None:
        raise Fatal(f"event {short(some_id)} is about a task that is not on the log")
    found = _task(view, task)
    if kind == Kind.RESULT:
        found |= {"id": some_id, "type": "result", "task_id": task.id}
        if task.result is None or task.result.id != some_id:
            found["details"].insert(0, "Only the earliest result counts, and this is not it.")
    return found


def _stand(some_id: str, kind: str, outcome: Outcome) -> dict[str, Any]:
    return {
        "id": some_id,
        "type": kind,
        "reason": outcome.reason.value,
        "meaning": outcome.reason.meaning,
        "next": outcome.reason.next_step,
        "look_again_at": None if outcome.action else outcome.due,
        "details": [],
        "notes": [],
    }


def _with_hold(inquiry: Inquiry, service: Service, subject: str, outcome: Outcome) -> Outcome:
    """A plug-in's failure or the relay's refusal is not on the log, but it is in the case."""
    case = inquiry.mirror.cases.get(service, subject)
    blockable = outcome.action or outcome.reason is Reason.CHECKING
    if case and blockable and case.reason in HOLD_REASONS:
        return Outcome(Reason(case.reason), due=case.due)
    return outcome


def _agent(view: View, agent_id: str) -> dict[str, Any]:
    inquiry, now = view.of(Service.REQUESTER), view.now
    facts, decided = inquiry.agent(agent_id, now)
    outcome = _with_hold(inquiry, Service.REQUESTER, agent_id, decided)
    if outcome.action:
        outcome = (
            budget.hold_up(inquiry.issuance(now), inquiry.policy, now, reserved=True) or outcome
        )
    hints = inquiry.mirror.log.hints_to(agent_id, inquiry.policy.issuers)
    lines = list(timeline.of_agent(facts.agent, hints))
    lines += [line for task in facts.bootstraps for line in timeline.of_task(task)]
    balance = inquiry.mirror.books.account(agent_id).balance
    if not lines and not balance and outcome.reason is not Reason.OURS:
        raise Fatal(
            f"{agent_id} is not an agent with a kind 0 or kind 4, "
            "nor an event of a kind that the services read"
        )

    found = _stand(agent_id, "agent", outcome) | {"balance": amount(balance), "timeline": lines}
    details: list[str] = []
    if outcome.reason is Reason.NEAR_MISS:
        found["wanted_capability"] = decided.capability
        details.append(f"The exact name is {decided.capability}")
    elif outcome.reason in _WANTS_A_CAPABILITY:
        details.append(f"We check: {', '.join(inquiry.policy.capabilities)}")
    for slip in inquiry.slips(facts, decided):
        if slip.cause is not outcome.reason:
            details.append(f"{slip.cause}: {slip.cause.meaning} {slip.cause.next_step}")
    if outcome.reason is not Reason.PAID:
        for task in facts.bootstraps:
            details += [f"Task {short(task.id)}: {why}" for why in _why_failed(inquiry, task)]
    return found | {"details": details}


def _task(view: View, task: Settlement) -> dict[str, Any]:
    inquiry, request = view.of(Service.VERIFIER), task.thread.task.body
    policy, notes = inquiry.policy, []
    outcome = _with_hold(inquiry, Service.VERIFIER, task.id, inquiry.task(task, view.now)[1])
    if policy.verifier is None and task.verdicts:
        notes.append("The Verifier runs elsewhere, so this is the ledger's view of the task.")
        passed = Reason.PAID if task.pays else Reason.PASSED
        outcome = Outcome(passed if task.state is State.PASSED else Reason.FAILED)

    if task.thread.task.author not in policy.issuers:
        origin = "an open task"
    elif request.reserved_for:
        origin = f"a bootstrap task, reserved for {request.reserved_for}"
    else:
        origin = "a keep-alive task" if request.keepalive else "an issuer's open task"
    ledger = f"pays {task.payee}" if task.pays else "moves no credit for it"
    details = [f"It is {origin}.", f"The ledger {ledger}.", *_why_failed(inquiry, task)]
    return _stand(task.id, "task", outcome) | {
        "state": task.state.value,
        "payee": task.payee,
        "details": details,
        "notes": notes,
        "timeline": list(timeline.of_task(task)),
    }


def _why_failed(inquiry: Inquiry, task: Settlement) -> list[str]:
    policy = inquiry.policy
    verdicts = own_verdicts(task, policy) if policy.verifier else task.verdicts
    named = [v.body.reason for v in verdicts if v.body.verdict == "failed"]
    reason = next((Reason(name) for name in named if name in VERDICT_REASONS), None)
    if reason is None:
        return []
    check = inquiry.check(task) if reason is Reason.CHECK_FAILED and task.result else None
    return [" ".join([f"{reason}: {reason.meaning}", *(check.reasons if check else ())])]


def show(found: dict[str, Any]) -> None:
    for note in found["notes"]:
        say(note, "yellow")
    say(f"{found['type']} {found['id']}", "bold")
    colour = "green" if found["reason"] in (Reason.PAID, Reason.PASSED) else "yellow"
    rows = [("Reason", text(f"{found['reason']}: {found['meaning']}", colour))]
    rows += [("", detail) for detail in found["details"]]
    rows.append(("Next", found["next"]))
    if found["look_again_at"]:
        rows.append(("Until", text(date(found["look_again_at"]))))
    if "balance" in found:
        rows.append(("Balance", found["balance"]))
    table((text(name, "bold"), value) for name, value in rows)
    say()
    table(
        ((date(e["created_at"]), e["kind"], short(e["id"]), e["what"]) for e in found["timeline"]),
        *("Dated", "Kind", "Event", "What"),
    )
