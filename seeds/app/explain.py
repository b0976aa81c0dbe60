"""Explaining an id: the decision that the services take about it, and the events behind that."""

import math
from collections.abc import Iterator
from typing import Any

from attrs import Factory, asdict, evolve, frozen

from seeds.core.domain.decisions import Outcome
from seeds.core.domain.lanes import Lane
from seeds.core.domain.ledger import Origin, Settlement, own_verdicts
from seeds.core.domain.reasons import (
    BLOCKED_REASONS,
    VERDICT_REASONS,
    AgentReason,
    BlockedReason,
    Explained,
    HintCause,
    TaskReason,
)
from seeds.core.domain.records import Hidden, Record
from seeds.core.engine.settlements import Settlements
from seeds.core.store.mirror import ReadView
from seeds.core.store.work_items import ItemType
from seeds.market import report as market
from seeds.protocol.bodies import THREAD_ROLES, MalformedResult, Role
from seeds.protocol.events import Kind
from seeds.requester.facts import AgentReader
from seeds.requester.line import Line
from seeds.requester.rules import hints, onboarding
from seeds.requester.rules.onboarding import AgentFacts
from seeds.verifier.facts import TaskReader
from seeds.wording import amount, date, short

_WANTS_A_CAPABILITY = (AgentReason.NO_DECLARATION, AgentReason.OTHER_CAPABILITY)
_ADDRESSED_TO_AN_AGENT = (Role.HINT, Role.NOTICE, Role.VOTE)

_NAMES_SHOWN = 20
_HIDDEN = {Hidden.NO: "", Hidden.FLAGGED: " (hidden by flags)", Hidden.REVOKED: " (revoked)"}


@frozen
class Moment:
    created_at: int
    seen_at: float
    kind: int
    id: str
    author: str
    what: str


@frozen
class Explanation:
    id: str
    type: str
    reason: Explained
    look_again_at: float | None
    details: list[str]
    timeline: list[Moment]
    particulars: dict[str, object] = Factory(dict)
    """Holds the fields that only an agent, or only a task, has."""
    notes: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "type": self.type,
            "reason": self.reason.value,
            "meaning": self.reason.meaning,
            "next": self.reason.next_step,
            "look_again_at": self.look_again_at,
            "details": self.details,
            "notes": list(self.notes),
            **self.particulars,
            "timeline": [asdict(moment) for moment in self.timeline],
        }


def is_about_a_task(view: ReadView, some_id: str) -> bool:
    filing = view.mirror.events.filing(some_id)
    return filing is not None and filing.role in THREAD_ROLES


def explain(view: ReadView, some_id: str) -> Explanation | None:
    """Explain an agent or an event, or return None if the log has neither with this id."""
    found = _explain(view, some_id)
    return found and evolve(found, notes=view.notes + found.notes)


def _explain(view: ReadView, some_id: str) -> Explanation | None:
    filing = view.mirror.events.filing(some_id)
    if filing is None:
        return _agent(view, some_id)
    subject = filing.subject if filing.role in THREAD_ROLES else None
    if task := Settlements(view.mirror).settlement(subject, view.snapshot.policy):
        found = _task(view, task)
        if filing.role != Role.RESULT:
            return found
        is_earliest = task.result is not None and task.result.id == some_id
        caveat = [] if is_earliest else ["Only the earliest result counts, and this is not it."]
        particulars = found.particulars | {"task_id": task.id}
        details = caveat + found.details
        return evolve(found, id=some_id, type="result", details=details, particulars=particulars)
    if filing.role in (Role.RESULT, Role.STRAY_RESULT):
        return _misdirected_result(view, some_id, filing.author)
    is_addressed = filing.role in _ADDRESSED_TO_AN_AGENT and filing.subject
    return None if subject else _agent(view, filing.subject if is_addressed else filing.author)


def _misdirected_result(view: ReadView, result_id: str, author: str) -> Explanation:
    result = view.mirror.records.stray(result_id)
    slip = (
        HintCause.NO_TASK_ID if result and not result.body.has_task_id else HintCause.WRONG_TASK_ID
    )
    agent = _agent(view, author)
    details, moments = (agent.details, agent.timeline) if agent else ([], [])
    return Explanation(result_id, "result", slip, None, details, moments)


def _with_block(view: ReadView, item_type: ItemType, subject: str, outcome: Outcome) -> Outcome:
    """Replace the outcome with whatever blocks it, such as a plug-in's failure.

    The log does not show such a cause, so it is read from the work item.
    """
    item = view.mirror.items.get(item_type, subject)
    blockable = outcome.action or outcome.reason is BlockedReason.CHECKING
    if item and blockable and item.reason in (*BLOCKED_REASONS, BlockedReason.FETCHING):
        return Outcome(BlockedReason(item.reason), due=item.due)
    return outcome


def _agent(view: ReadView, agent_id: str | None) -> Explanation | None:
    if agent_id is None:
        return None
    policy = view.snapshot.policy
    facts, decided = AgentReader(view.mirror).decide(agent_id, view.snapshot, view.now)
    outcome = _with_block(view, ItemType.AGENT, agent_id, decided)
    moments, balance = timeline_of_agent(facts), view.mirror.ledger.account(agent_id).balance
    trades = market.of_agent(view, agent_id)
    if not (moments or balance or trades) and outcome.reason is not AgentReason.OURS:
        return None

    name = facts.agent.profile.body.name if facts.agent.profile else ""
    particulars: dict[str, object] = {"name": name, "balance": amount(balance), "trades": trades}
    details: list[str] = []
    if outcome.reason is AgentReason.NEAR_MISS:
        particulars["wanted_capability"] = decided.capability
        details.append(f"The exact name is {decided.capability}")
    elif outcome.reason in _WANTS_A_CAPABILITY:
        details.append(f"We check: {', '.join(policy.capabilities)}")
    if outcome.lane is not None and agent_id in view.snapshot.orders.approved:
        details.append("The operator has approved it.")
    for slip in hints.slips(facts, decided, policy):
        if slip.cause.value != outcome.reason.value:
            details.append(f"{slip.cause}: {slip.cause.meaning} {slip.cause.next_step}")
    if payment := facts.payment:
        returned = onboarding.has_returned(payment.paid_at or 0, onboarding.last_active(facts))
        particulars["returned"] = returned
        if agent_id in view.snapshot.orders.ignored:
            details.append("The operator ignores it, so it earns no more from our tasks.")
    else:
        for task in facts.bootstraps:
            details += [f"Task {short(task.id)}: {why}" for why in _why_failed(view, task)]
    found = Explanation(
        agent_id, "agent", outcome.reason, outcome.due, details, moments, particulars
    )
    return found if outcome.lane is None else _in_line(view, found, facts, outcome.lane)


def _in_line(view: ReadView, found: Explanation, facts: AgentFacts, lane: Lane) -> Explanation:
    line = Line(view.mirror, view.snapshot, view.now)
    estimate = line.estimate(found.id, lane, facts.position, view.events_per_minute)
    expected_at = estimate.expected_at and math.ceil(estimate.expected_at)
    has_none_to_pass = estimate.place_in_line == 1 and lane is not Lane.CROWD
    particulars = {
        "place_in_line": estimate.place_in_line,
        "expected_at": expected_at,
        "pow_bits": facts.position.bits if facts.position else 0,
        "bits_to_pass": None if has_none_to_pass else estimate.bits_to_pass,
    }
    return evolve(
        found,
        reason=estimate.wait.reason if estimate.wait else found.reason,
        look_again_at=expected_at if estimate.wait else None,
        particulars=found.particulars | particulars,
    )


def _task(view: ReadView, task: Settlement) -> Explanation:
    request, policy = task.thread.task.body, view.snapshot.policy
    decided = TaskReader(view.mirror).decide(task, view.snapshot, view.now)[1]
    outcome = _with_block(view, ItemType.TASK, task.id, decided)
    if task.origin is Origin.BOUGHT:
        origin = "an open task"
    elif task.origin is Origin.JOB:
        origin = f"the job {request.job!r}, offered to {request.reserved_for}"
    elif request.newcomer:
        origin = f"a bootstrap task, reserved for {request.newcomer}"
    else:
        origin = "a keep-alive task" if request.keepalive else "an issuer's open task"
    ledger = f"pays {task.payee}" if task.pays else "moves no credit for it"
    afar = "The Verifier runs elsewhere, so this is the ledger's view of the task."
    return Explanation(
        task.id,
        "task",
        outcome.reason,
        None if outcome.action else outcome.due,
        [f"It is {origin}.", f"The ledger {ledger}.", *_why_failed(view, task)],
        timeline_of_task(task),
        {"state": task.state.value, "payee": task.payee},
        (afar,) if policy.verifier is None and (task.result or task.verdicts) else (),
    )


def _why_failed(view: ReadView, task: Settlement) -> Iterator[str]:
    policy = view.snapshot.policy
    verdicts = own_verdicts(task, policy) if policy.verifier else task.verdicts
    named = (v.body.reason for v in verdicts if v.body.verdict == "failed")
    if reason := next((TaskReason(name) for name in named if name in VERDICT_REASONS), None):
        words = [f"{reason}: {reason.meaning}"]
        if reason is TaskReason.CHECK_FAILED and task.result:
            check = view.mirror.checks.of(task.result.id)
            words += check.reasons if check and not check.passed else ()
        elif reason is TaskReason.WRONG_PAYEE and task.payee:
            words.append(f"It was answered by {task.payee}.")
        yield " ".join(words)


def timeline_of_agent(facts: AgentFacts) -> list[Moment]:
    moments = [*_own_events(facts), *(m for task in facts.bootstraps for m in _thread(task))]
    return _in_order(moments)


def timeline_of_task(task: Settlement) -> list[Moment]:
    return _in_order([*_thread(task)])


def _in_order(moments: list[Moment]) -> list[Moment]:
    # A catch-up dates events only to the second. Within a second, a hint goes after its cause.
    return sorted(moments, key=lambda m: (m.seen_at, m.kind == Kind.REPLY, m.kind))


def _own_events(facts: AgentFacts) -> Iterator[Moment]:
    agent, own_tasks = facts.agent, {task.id for task in facts.bootstraps}
    if agent.profile:
        yield _moment(agent.profile, Kind.PROFILE, f"profile, named {agent.profile.body.name!r}")
    for declaration in agent.latest_declarations:
        names = ", ".join(map(repr, declaration.body.names[:_NAMES_SHOWN])) or "nothing readable"
        yield _moment(declaration, Kind.DECLARATION, f"declares {names}")
    for submission in facts.submissions:
        record, body = submission.record, submission.record.body
        if isinstance(body, MalformedResult) and body.is_reply:
            if submission.tagged:
                yield _moment(
                    record, Kind.REPLY, f"reply to task {short(submission.tagged.task.id)}"
                )
        elif submission.named is None:
            lacks_id = isinstance(body, MalformedResult) and not body.has_task_id
            what = "result with no task_id" if lacks_id else "result whose task_id is no task's"
            yield _moment(record, Kind.RESULT, what)
        elif submission.named.task.id not in own_tasks:
            task = submission.named.task
            whose = f", the job {task.body.job!r}" if task.body.job else ""
            if task.body.reserved_for not in (None, agent.id):
                whose += ", reserved for another"
            yield _moment(record, Kind.RESULT, f"result for task {short(task.id)}{whose}")
    for hint in agent.hints:
        yield _moment(hint, Kind.REPLY, f"hint: {hint.body.cause}")


def _thread(task: Settlement) -> Iterator[Moment]:
    thread, request = task.thread, task.thread.task.body
    reward = "no credit" if request.amount is None else f"{amount(request.amount)} credits"
    due = "" if request.deadline is None else f", due {date(request.deadline)}"
    shape = ", in the quiet shape" if request.is_quiet else ""
    yield _moment(thread.task, Kind.TASK, f"task {request.capability!r} for {reward}{due}{shape}")
    for accept in thread.accepts:
        yield _moment(accept, Kind.ACCEPT, f"accepted by {short(accept.author)}")
    for result in thread.results:
        rank = "the earliest, so the payee" if result is task.result else "not the payee"
        yield _moment(result, Kind.RESULT, f"result by {short(result.author)}: {rank}")
    for verdict in thread.verdicts:
        why = f" ({verdict.body.reason})" if verdict.body.reason in VERDICT_REASONS else ""
        weight = "" if verdict in task.verdicts else ", which does not count"
        said = f"{verdict.body.verdict}{why} by {short(verdict.author)}{weight}"
        yield _moment(verdict, Kind.VERDICT, said)
    for payment in thread.payments:
        said = f"{payment.body.disposition!r} announced by {short(payment.author)}"
        yield _moment(payment, Kind.PAYMENT, said)
    for cancel in thread.cancels:
        yield _moment(cancel, Kind.CANCEL, f"cancel by {short(cancel.author)}")


def _moment(record: Record[object], kind: Kind, what: str) -> Moment:
    said = what + _HIDDEN[record.hidden]
    return Moment(record.created_at, record.seen_at, int(kind), record.id, record.author, said)
