"""Explain an agent, a task, a result or a job: where it stands, and the events behind that.

An explanation runs the very rules by which the services decide, so the two cannot disagree. It goes
next to `cli/explain.py`, which prints it, or to the `/explain` route.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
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
from seeds.jobs.assignment import JobReason, own_hold_up
from seeds.jobs.board import JobBoard
from seeds.jobs.index import JobIndex
from seeds.jobs.states import JobState
from seeds.market.report import of_agent
from seeds.protocol.bodies import THREAD_ROLES, MalformedResult, Role
from seeds.protocol.events import Kind
from seeds.requester.facts import AgentReader, declared_at
from seeds.requester.line import Line
from seeds.requester.rules import hints, onboarding
from seeds.requester.rules.onboarding import AgentFacts
from seeds.verifier.facts import TaskReader
from seeds.wording import amount, counted, date, short

_WANTS_A_CAPABILITY = (AgentReason.NO_DECLARATION, AgentReason.OTHER_CAPABILITY)
_ADDRESSED_TO_AN_AGENT = (Role.HINT, Role.NOTICE, Role.VOTE)

_PASSED_OVER = "It is passed over for jobs until {}, or until it publishes its kind 4 again."
_NAMES_SHOWN = 20
_HIDDEN = {Hidden.NO: "", Hidden.FLAGGED: " (hidden by flags)", Hidden.REVOKED: " (revoked)"}


class _JobStage(Explained):
    """Explains the state of a job that is not waiting for an agent, and so has no `JobReason`."""

    OFFERED = "offered", "An agent has the job.", "It must answer before its task's deadline."
    REVIEW = "review", "The answer awaits your word.", "Read it, and run accept or reject."
    UNREAD = "unread", "The answer was paid as plausible.", "Read it, and run accept or reject."
    DONE = "done", "The answer is accepted, or known to be right.", "Run jobs to read it."
    WAITING = "waiting", "The jobs file no longer has the job.", "Put it back to have it offered."


@frozen
class Moment:
    """Describes one event of a timeline."""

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
    """Holds the JSON fields that depend on `type`, such as an agent's balance."""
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


def explain_across(requesters: ReadView, verifiers: ReadView, some_id: str) -> Explanation | None:
    """Explain `some_id` from whichever of the two services' mirrors knows most about it.

    That is the Verifier's mirror for a task and its events, and the TaskRequester's for all else.
    """
    filing = verifiers.mirror.events.filing(some_id)
    return explain(verifiers if filing and filing.role in THREAD_ROLES else requesters, some_id)


def explain(view: ReadView, some_id: str) -> Explanation | None:
    """Explain an agent or an event, or return None if the log has neither with this id.

    An event in a task's thread is explained by that task, and most others by the agent that sent it
    or to which it is addressed. An event about a task that we lack gives None, unless it is a
    result.
    """
    found = _explain(view, some_id)
    return found and evolve(found, notes=view.notes + found.notes)


def explain_job(view: ReadView, job_id: str) -> Explanation | None:
    """Explain a job, or return None if the services have neither read nor offered it."""
    board, policy = JobBoard(view.mirror, view.snapshot, view.now), view.snapshot.policy
    # No job's id has an unprintable character, and SQLite refuses some of those.
    if not job_id.isprintable() or not (job := board.standing(job_id)):
        return None
    wait = job.wait if job.state in (JobState.WAITING, JobState.GIVEN_UP) else None
    reason, offers = wait or _JobStage(job.state), board.index.offers_of_job(job_id)
    details = [f"Its state is {job.state}, and it has cost {counted(job.cost, 'credit')}."]
    if remark := job.reason.replace(f"{reason.meaning} {reason.next_step}", "").strip():
        details.append(remark)
    details += [f"Task {short(o.task)}, offered to {short(o.agent)}: {o.state}" for o in offers]
    tasks = (Settlements(view.mirror).settlement(offer.task, policy) for offer in offers)
    timeline = _in_order(moment for task in tasks if task for moment in _thread(task))
    fields: dict[str, object] = {"state": job.state.value, "cost": job.cost}
    fields |= {
        "agent_id": job.offer and job.offer.agent,
        "result_id": job.offer and job.offer.result,
    }
    return Explanation(job_id, "job", reason, None, details, timeline, fields, view.notes)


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
    addressee = filing.subject if filing.role in _ADDRESSED_TO_AN_AGENT else None
    return None if subject else _agent(view, addressee or filing.author)


def _misdirected_result(view: ReadView, result_id: str, author: str) -> Explanation:
    result = view.mirror.records.stray(result_id)
    lacks_id = result and not result.body.has_task_id
    slip = HintCause.NO_TASK_ID if lacks_id else HintCause.WRONG_TASK_ID
    agent = _agent(view, author)
    details, moments = (agent.details, agent.timeline) if agent else ([], [])
    return Explanation(result_id, "result", slip, None, details, moments)


def _with_block(view: ReadView, item_type: ItemType, subject: str, outcome: Outcome) -> Outcome:
    """Return `outcome`, or else the failure that keeps the service from acting on it.

    The log does not show such a failure, a plug-in's for example, so it is read from the work item.
    """
    item = view.mirror.items.get(item_type, subject)
    blockable = outcome.action or outcome.reason is BlockedReason.CHECKING
    if item and blockable and item.reason in (*BLOCKED_REASONS, BlockedReason.FETCHING):
        return Outcome(BlockedReason(item.reason), due=item.due)
    return outcome


def _agent(view: ReadView, agent_id: str) -> Explanation | None:
    policy = view.snapshot.policy
    facts, decided = AgentReader(view.mirror).decide(agent_id, view.snapshot, view.now)
    outcome = _with_block(view, ItemType.AGENT, agent_id, decided)
    moments = _in_order(chain(_own_events(facts), *map(_thread, facts.bootstraps)))
    balance, trades = view.mirror.ledger.account(agent_id).balance, of_agent(view, agent_id)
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
    if until := _passed_over_until(view, facts):
        particulars["passed_over_until"] = until
        details.append(_PASSED_OVER.format(date(until)))
    reason, due = outcome.reason, outcome.due
    found = Explanation(agent_id, "agent", reason, due, details, moments, particulars)
    return found if outcome.lane is None else _in_line(view, found, facts, outcome.lane)


def _passed_over_until(view: ReadView, facts: AgentFacts) -> int | None:
    """Return when the agent may have jobs again after missed deadlines or wrong answers.

    Return None if the agent is not being passed over.
    """
    offers = JobIndex(view.mirror.db).offers_to(facts.agent.id)
    wait = own_hold_up(offers, False, declared_at(facts.agent) or 0, view.snapshot.policy)
    if wait and wait.reason is JobReason.AGENTS_PASSED_OVER and wait.until > view.now:
        return math.ceil(wait.until)
    return None


def _in_line(view: ReadView, found: Explanation, facts: AgentFacts, lane: Lane) -> Explanation:
    line = Line(view.mirror, view.snapshot, view.now)
    estimate = line.estimate(found.id, lane, facts.position, view.events_per_minute)
    expected_at = estimate.expected_at and math.ceil(estimate.expected_at)
    has_none_to_pass = estimate.place_in_line == 1 and lane is not Lane.CROWD
    particulars = found.particulars | {
        "place_in_line": estimate.place_in_line,
        "expected_at": expected_at,
        "pow_bits": facts.position.bits if facts.position else 0,
        "bits_to_pass": None if has_none_to_pass else estimate.bits_to_pass,
    }
    reason, due = (estimate.wait.reason, expected_at) if estimate.wait else (found.reason, None)
    return evolve(found, reason=reason, look_again_at=due, particulars=particulars)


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
    notes = (afar,) if policy.verifier is None and (task.result or task.verdicts) else ()
    details = [f"It is {origin}.", f"The ledger {ledger}.", *_why_failed(view, task)]
    due, timeline = None if outcome.action else outcome.due, _in_order(_thread(task))
    particulars: dict[str, object] = {"state": task.state.value, "payee": task.payee}
    return Explanation(task.id, "task", outcome.reason, due, details, timeline, particulars, notes)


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


def _in_order(moments: Iterable[Moment]) -> list[Moment]:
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
            if tagged := submission.tagged:
                yield _moment(record, Kind.REPLY, f"reply to task {short(tagged.task.id)}")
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
