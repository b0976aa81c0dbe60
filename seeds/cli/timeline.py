"""The log's events about one agent or task, each as a line of plain words."""

from collections.abc import Iterator
from typing import Any

from seeds.cli.terminal import amount, date, short
from seeds.economy.facts import Agent, Hidden, Record
from seeds.economy.ledger import Settlement
from seeds.economy.reasons import VERDICT_REASONS
from seeds.protocol.bodies import Hint
from seeds.protocol.events import Kind

_PER_KIND = 20  # strangers can pile events onto a task
_HIDDEN = {Hidden.NO: "", Hidden.FLAGGED: " (hidden by flags)", Hidden.REVOKED: " (revoked)"}

Line = dict[str, Any]


def of_agent(agent: Agent, hints: list[Record[Hint]]) -> Iterator[Line]:
    if agent.profile:
        yield _line(agent.profile, Kind.PROFILE, f"profile, named {agent.profile.body.name!r}")
    for declaration in agent.declarations:
        names = ", ".join(map(repr, declaration.body.names[:_PER_KIND])) or "nothing readable"
        yield _line(declaration, Kind.DECLARATION, f"declares {names}")
    if agent.stray_result:
        yield _line(agent.stray_result, Kind.RESULT, "result with no task_id")
    for hint in hints:
        yield _line(hint, Kind.REPLY, f"hint: {hint.body.cause}")


def of_task(task: Settlement) -> Iterator[Line]:
    thread, request = task.thread, task.thread.task.body
    reward = "no credit" if request.amount is None else f"{amount(request.amount)} credits"
    due = "" if request.deadline is None else f", due {date(request.deadline)}"
    yield _line(thread.task, Kind.TASK, f"task {request.capability!r} for {reward}{due}")
    for accept in thread.accepts[:_PER_KIND]:
        yield _line(accept, Kind.ACCEPT, f"accepted by {short(accept.author)}")
    for result in thread.results[:_PER_KIND]:
        rank = "the earliest, so the payee" if result is task.result else "not the payee"
        yield _line(result, Kind.RESULT, f"result by {short(result.author)}: {rank}")
    for verdict in thread.verdicts[:_PER_KIND]:
        why = f" ({verdict.body.reason})" if verdict.body.reason in VERDICT_REASONS else ""
        weight = "" if verdict in task.verdicts else ", which does not count"
        said = f"{verdict.body.verdict}{why} by {short(verdict.author)}{weight}"
        yield _line(verdict, Kind.VERDICT, said)
    for payment in thread.payments[:_PER_KIND]:
        said = f"{payment.body.disposition!r} announced by {short(payment.author)}"
        yield _line(payment, Kind.PAYMENT, said)
    for cancel in thread.cancels[:_PER_KIND]:
        yield _line(cancel, Kind.CANCEL, f"cancel by {short(cancel.author)}")


def _line(record: Record[object], kind: Kind, what: str) -> Line:
    return {
        "created_at": record.created_at,
        "seen_at": record.seen_at,
        "kind": int(kind),
        "id": record.id,
        "author": record.author,
        "what": what + _HIDDEN[record.hidden],
    }
