"""The log's events about one agent or task, each as a line of plain words."""

from collections.abc import Iterator

from attrs import frozen

from seeds.core.domain.ledger import Settlement
from seeds.core.domain.reasons import VERDICT_REASONS
from seeds.core.domain.records import Hidden, Record
from seeds.protocol.bodies import MalformedResult
from seeds.protocol.events import Kind
from seeds.requester.rules.onboarding import AgentFacts
from seeds.wording import amount, date, short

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


def of_agent(facts: AgentFacts) -> list[Moment]:
    moments = [*_own_events(facts), *(m for task in facts.bootstraps for m in _thread(task))]
    return _in_order(moments)


def of_task(task: Settlement) -> list[Moment]:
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
