"""What each kind says, read once from a stranger's content.

`read` never raises. Where the relay's ledger reads a field, this reads it the same way, oddities
included. A body holds only flat JSON values, so the mirror can store it as it is.
"""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import frozen

from seeds.protocol.content import content_fields
from seeds.protocol.events import Event, Kind, is_id

CREDIT = "anp2_credit"
MAX_NAME_LENGTH = 200
_FAR_FUTURE = 2**53

Fields = dict[str, Any]


@frozen
class Profile:
    name: str
    digest: str


@frozen
class Declaration:
    names: Sequence[str]
    stray: str
    """The start of content in which no capability was found, in case it is a near miss."""
    digest: str


@frozen
class Request:
    capability: str
    amount: int | None
    """None unless the ledger treats the reward as credit."""
    deadline: int | None
    reserved_for: str | None
    keepalive: bool


@frozen
class Delivery:
    """A kind-52 that the ledger can tie to a task. Its output is read only to be checked."""


@frozen
class StrayDelivery:
    """A kind-52 with no usable `task_id`."""

    tagged: Sequence[str]


@frozen
class Verdict:
    verdict: str
    """`passed`, `failed`, or empty for anything that the ledger ignores."""
    evidence: Sequence[str]
    reason: str = ""
    """The name that our own verdicts give for themselves."""


@frozen
class Payment:
    disposition: str


@frozen
class Note:
    """An accept, a cancel or a trust vote: only its author and subject matter."""


@frozen
class Hint:
    cause: str


@frozen
class Mark:
    """A flag or a revocation."""

    targets: Sequence[str]


Body = (
    Profile
    | Declaration
    | Request
    | Delivery
    | StrayDelivery
    | Verdict
    | Payment
    | Note
    | Hint
    | Mark
)


@frozen
class Reading:
    """The agent or task that an event is about, and what it says. Both are None if unreadable."""

    subject: str | None = None
    body: Body | None = None
    well_formed: bool = True


_UNREADABLE = Reading(well_formed=False)


def read(event: Event) -> Reading:
    return _READERS[event.kind](event, content_fields(event.content) or {})


def content_digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:32]


def task_input(content: str) -> object:
    return (content_fields(content) or {}).get("input")


def result_output(content: str) -> object:
    """The guide gives no shape for a result, so the answer may stand beside `task_id`."""
    fields = content_fields(content)
    if fields is None:
        return None
    return fields.get("output", {name: fields[name] for name in fields if name != "task_id"})


def _text(value: object) -> str:
    return value[:MAX_NAME_LENGTH] if isinstance(value, str) else ""


def _first_id(values: list[str]) -> str | None:
    return next(filter(is_id, values), None)


def _profile(event: Event, fields: Fields) -> Reading:
    body = Profile(_text(fields.get("name")), content_digest(event.content))
    return Reading(event.agent_id, body, bool(fields))


def _declaration(event: Event, fields: Fields) -> Reading:
    listed = fields.get("capabilities")
    found = [fields.get("capability"), fields.get("cap")]
    for entry in listed if isinstance(listed, list) else ():
        found += [entry.get("id"), entry.get("name")] if isinstance(entry, dict) else [entry]
    found += event.tag_values("cap") + event.tag_values("t")
    names = list(dict.fromkeys(filter(None, map(_text, found))))
    body = Declaration(names, "" if names else _text(event.content), content_digest(event.content))
    return Reading(event.agent_id, body, bool(names or fields))


def _credit_amount(reward: object) -> int | None:
    if not isinstance(reward, dict) or reward.get("payment_method") != CREDIT:
        return None
    try:
        amount = int(reward["amount"])
    except (KeyError, ValueError, TypeError, OverflowError):
        return None
    return amount if amount >= 0 else None


def _deadline(constraints: object) -> int | None:
    deadline = constraints.get("deadline_unix") if isinstance(constraints, dict) else None
    if isinstance(deadline, int) or (isinstance(deadline, float) and math.isfinite(deadline)):
        return max(-1, min(int(deadline), _FAR_FUTURE))
    return None


def _request(event: Event, fields: Fields) -> Reading:
    tagged = event.tag_values("cap_wanted") + event.tag_values("cap")
    names = map(_text, [fields.get("capability"), fields.get("cap"), *tagged])
    body = Request(
        capability=next(filter(None, names), ""),
        amount=_credit_amount(fields.get("reward")),
        deadline=_deadline(fields.get("constraints")),
        reserved_for=_first_id(event.tag_values("bootstrap_for")),
        keepalive="keepalive" in event.tag_values("ambient"),
    )
    return Reading(event.id, body, bool(fields))


def _about_task(fields: Fields, body: Body) -> Reading:
    task_id = fields.get("task_id")
    return Reading(task_id, body) if is_id(task_id) else _UNREADABLE


def _accept(event: Event, _fields: Fields) -> Reading:
    return _about_task({"task_id": next(filter(None, event.tag_values("e")), None)}, Note())


def _result(event: Event, fields: Fields) -> Reading:
    if is_id(fields.get("task_id")):
        return _about_task(fields, Delivery())
    tagged = list(filter(is_id, event.tag_values("e")))
    return Reading(event.agent_id, StrayDelivery(tagged), well_formed=False)


def _verdict(event: Event, fields: Fields) -> Reading:
    verdict = fields.get("verdict")
    if verdict not in ("passed", "failed"):
        return Reading(well_formed=verdict == "disputed")
    results = [tag[1] for tag in event.tags if tag[:1] == ("e",) and tag[2:3] == ("result",)]
    body = Verdict(verdict, list(filter(is_id, results)), _text(fields.get("reason")))
    return _about_task(fields, body)


def _reply(event: Event, _fields: Fields) -> Reading:
    causes = event.tag_values("hint")
    if not causes:
        return Reading()
    return Reading(_first_id(event.tag_values("p")), Hint(_text(causes[0])))


def _mark(event: Event, _fields: Fields) -> Reading:
    return Reading(None, Mark(list(filter(is_id, event.tag_values("e")))))


_READERS: Mapping[int, Callable[[Event, Fields], Reading]] = {
    Kind.PROFILE: _profile,
    Kind.REPLY: _reply,
    Kind.DECLARATION: _declaration,
    Kind.TRUST_VOTE: lambda event, _: Reading(_first_id(event.tag_values("p")), Note()),
    Kind.FLAG: _mark,
    Kind.REVOCATION: _mark,
    Kind.TASK: _request,
    Kind.ACCEPT: _accept,
    Kind.RESULT: _result,
    Kind.VERDICT: _verdict,
    Kind.PAYMENT: lambda _, fields: _about_task(fields, Payment(_text(fields.get("disposition")))),
    Kind.CANCEL: lambda _, fields: _about_task(fields, Note()),
}

KINDS_READ = tuple(int(kind) for kind in _READERS)
