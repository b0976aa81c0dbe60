"""Reads a stranger's event into a `Role`, which says what the event is, and a `Body` of fields.

`read` never raises for an event whose kind is in `KINDS_READ`. A field that the relay uses to work
out balances is read just as the relay reads it, oddities included.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from attrs import frozen

from seeds.protocol import bodies, work
from seeds.protocol.bodies import CREDIT, Body, Role
from seeds.protocol.events import Event, Kind, compact, is_id

MAX_NAME_LENGTH = 200
_MAX_LINKS = 4
_MAX_NAMES, _MAX_NAMES_BYTES = 32, 1024
_FAR_FUTURE = 2**53

Fields = dict[str, Any]

_LAYER = 100
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|(?P<opens>[\[{])|(?P<closes>[\]}])', re.S)


@frozen
class Reading:
    role: Role = Role.NONE
    subject: str | None = None
    """Names the task that the event is about, or the agent that it is addressed to."""
    body: Body | None = None
    well_formed: bool = True


_UNREADABLE = Reading(well_formed=False)


def read(event: Event, served: Collection[str] = ()) -> Reading:
    """Return the event's role, subject and body.

    If the event declares very many capabilities, only the first ones and those in `served` are
    kept. `served` names the capabilities that we work with. A kind that is not in `KINDS_READ`
    raises `KeyError`.
    """
    fields = content_fields(event.content) or {}
    if event.kind == Kind.DECLARATION:
        return _declaration(event, fields, served)
    return _READERS[event.kind](event, fields)


def content_digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:32]


def task_input(content: str) -> object:
    return (content_fields(content) or {}).get("input")


def result_output(content: str) -> object:
    """Return a result's `output`, or else its other fields, as the protocol sets no shape.

    Return None if the content is not a JSON object.
    """
    fields = content_fields(content)
    if fields is None:
        return None
    return fields.get("output", {name: fields[name] for name in fields if name != "task_id"})


def conditions(fields: Fields) -> tuple[bool, float | None]:
    """Return a task's `high_stakes` and `min_provider_trust`, which agents may write as text.

    The second is None if the task sets no minimum, or the minimum is not a number.
    """
    constraints = _constraints(fields)
    stakes, trust = constraints.get("high_stakes"), constraints.get("min_provider_trust")
    high_stakes = stakes.strip().lower() == "true" if isinstance(stakes, str) else stakes == 1
    try:
        least = float(trust)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return high_stakes, None
    except OverflowError:
        least = math.inf
    return high_stakes, None if math.isnan(least) else max(-1e300, min(least, 1e300))


def _text(value: object) -> str:
    return value[:MAX_NAME_LENGTH] if isinstance(value, str) else ""


def _first_id(values: list[str]) -> str | None:
    return next(filter(is_id, values), None)


def _links(event: Event) -> list[str]:
    return list(dict.fromkeys(filter(is_id, event.tag_values("e"))))


def _profile(event: Event, fields: Fields) -> Reading:
    name, digest = _text(fields.get("name")), content_digest(event.content)
    body = bodies.Profile(name, digest, work.bits_proven(event))
    return Reading(Role.PROFILE, None, body, bool(fields))


def _declaration(event: Event, fields: Fields, served: Collection[str] = ()) -> Reading:
    listed = fields.get("capabilities")
    found = [fields.get("capability"), fields.get("cap")]
    for entry in listed if isinstance(listed, list) else ():
        found += [entry.get("id"), entry.get("name")] if isinstance(entry, dict) else [entry]
    found += event.tag_values("cap") + event.tag_values("t")
    names = list(dict.fromkeys(filter(None, map(_text, found))))
    stray = "" if names else _text(event.content)
    kept, room = [], _MAX_NAMES_BYTES
    for name in names[:_MAX_NAMES]:
        if (size := len(compact(name))) <= room:
            kept.append(name)
            room -= size
    kept += [name for name in served if name in names and name not in kept]
    body = bodies.Declaration(kept, stray, content_digest(event.content), len(kept) < len(names))
    return Reading(Role.DECLARATION, None, body, bool(names or fields))


def _credit_amount(reward: object) -> int | None:
    if not isinstance(reward, dict) or reward.get("payment_method") != CREDIT:
        return None
    try:
        amount = int(reward["amount"])
    except (KeyError, ValueError, TypeError, OverflowError):
        return None
    return amount if amount >= 0 else None


def _lacks_payment_method(reward: object) -> bool:
    if not isinstance(reward, dict) or reward.get("payment_method"):
        return False
    is_credit = "credit" in _text(reward.get("currency", "credit")).lower()
    return is_credit and bool(reward.get("amount"))


def _constraints(fields: Fields) -> Fields:
    constraints = fields.get("constraints")
    return constraints if isinstance(constraints, dict) else {}


def _deadline(deadline: object) -> int | None:
    if isinstance(deadline, int) or (isinstance(deadline, float) and math.isfinite(deadline)):
        return max(-1, min(int(deadline), _FAR_FUTURE))
    return None


def _request(event: Event, fields: Fields) -> Reading:
    tagged = event.tag_values("cap_wanted") + event.tag_values("cap")
    names = map(_text, [fields.get("capability"), fields.get("cap"), *tagged])
    high_stakes, min_trust = conditions(fields)
    job = _text(next(iter(event.tag_values("job")), ""))
    # The jobs of release 0.3.0 name their agent only in a `p` tag.
    reserved_for = _first_id(
        event.tag_values("bootstrap_for") + (event.tag_values("p") if job else [])
    )
    body = bodies.Request(
        capability=next(filter(None, names), ""),
        amount=_credit_amount(fields.get("reward")),
        deadline=_deadline(_constraints(fields).get("deadline_unix")),
        reserved_for=reserved_for,
        keepalive="keepalive" in event.tag_values("ambient"),
        high_stakes=high_stakes,
        min_trust=min_trust,
        quiet="replaces" in fields and not tagged,
        bulk=fields.get("budget") == "bulk",
        tagged=bool(tagged),
        job=job if reserved_for else "",
        lacks_payment_method=_lacks_payment_method(fields.get("reward")),
    )
    return Reading(Role.REQUEST, event.id, body, bool(fields))


def _about_task(role: Role, task_id: object, body: Body) -> Reading:
    return Reading(role, task_id, body) if is_id(task_id) else _UNREADABLE


def _accept(event: Event, _fields: Fields) -> Reading:
    return _about_task(Role.ACCEPT, next(filter(None, event.tag_values("e")), None), bodies.Note())


def _result(event: Event, fields: Fields) -> Reading:
    task_id, links = fields.get("task_id"), _links(event)
    if is_id(task_id):
        elsewhere = [] if task_id in links else links[:_MAX_LINKS]
        return Reading(Role.RESULT, task_id, bodies.ResultBody(elsewhere))
    stray = bodies.MalformedResult(links[:_MAX_LINKS], has_task_id=bool(task_id))
    return Reading(Role.STRAY_RESULT, None, stray, well_formed=False)


def _verdict(event: Event, fields: Fields) -> Reading:
    verdict = fields.get("verdict")
    if verdict not in ("passed", "failed"):
        return Reading(well_formed=verdict == "disputed")
    results = [tag[1] for tag in event.tags if tag[:1] == ("e",) and tag[2:3] == ("result",)]
    if not results and isinstance(listed := fields.get("evidence_event_ids"), list):
        results = listed
    evidence = list(filter(is_id, results))[:_MAX_LINKS]
    score = fields.get("score")
    score = score if isinstance(score, int | float) and 0 <= score <= 1 else None
    body = bodies.Verdict(verdict, evidence, _text(fields.get("reason")), score)
    role = Role.PASSED if verdict == "passed" else Role.FAILED
    return _about_task(role, fields.get("task_id"), body)


def _payment(_event: Event, fields: Fields) -> Reading:
    body = bodies.Payment(_text(fields.get("disposition")))
    return _about_task(Role.PAYMENT, fields.get("task_id"), body)


def _reply(event: Event, _fields: Fields) -> Reading:
    if causes := event.tag_values("hint"):
        body = bodies.Hint(_text(causes[0]), _text(next(iter(event.tag_values("notice")), "")))
        if task_id := _first_id(event.tag_values("purchase")):
            return Reading(Role.BUYER_HINT, task_id, body)
        role = Role.NOTICE if body.about else Role.HINT
        return Reading(role, _first_id(event.tag_values("p")), body)
    if links := _links(event):
        return Reading(Role.REPLY, None, bodies.MalformedResult(links[:_MAX_LINKS], is_reply=True))
    return Reading()


def order_of(fields: object) -> bodies.Order | None:
    match fields:
        case {
            "id": str(order_id),
            "at": int(at) | float(at),
            "verb": str(verb),
            "agents": list(agents),
            "tasks": int(tasks),
            **rest,
        } if 0 <= at < _FAR_FUTURE and order_id.isascii():
            ids, reason = [*filter(is_id, agents)], rest.get("reason")
            reason = reason[: bodies.MAX_REASON_LENGTH] if isinstance(reason, str) else None
            return bodies.Order(_text(order_id), at, _text(verb), ids, tasks, reason)
    return None


def _mark(event: Event, _fields: Fields) -> Reading:
    return Reading(Role.MARK, None, bodies.Mark(_links(event)))


_READERS: Mapping[int, Callable[[Event, Fields], Reading]] = {
    Kind.PROFILE: _profile,
    Kind.REPLY: _reply,
    Kind.DECLARATION: _declaration,
    Kind.TRUST_VOTE: lambda event, _: Reading(Role.VOTE, _first_id(event.tag_values("p"))),
    Kind.FLAG: _mark,
    Kind.REVOCATION: _mark,
    Kind.TASK: _request,
    Kind.ACCEPT: _accept,
    Kind.RESULT: _result,
    Kind.VERDICT: _verdict,
    Kind.PAYMENT: _payment,
    Kind.CANCEL: lambda _, fields: _about_task(Role.CANCEL, fields.get("task_id"), bodies.Note()),
    Kind.ORDER: lambda _, fields: Reading(Role.ORDER, None, order_of(fields)),
}

KINDS_READ = tuple(int(kind) for kind in _READERS)


def content_fields(text: str) -> dict[str, Any] | None:
    """Return the JSON object in the text, or None if it holds anything else."""
    try:
        try:
            value = json.loads(text)
        except RecursionError:
            value = _top_layer(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _top_layer(text: str) -> Any:
    """Parse JSON that is nested too deeply for `json.loads`, and return only its outer levels.

    The deeper levels are parsed separately to check that they are valid, and replaced with `[]`.
    """
    layers, depth, start = [""], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token.lastgroup == "opens":
            depth += 1
            if depth % _LAYER == 0:
                layers[-1] += text[start : token.start()]
                layers.append("")
                start = token.start()
        elif token.lastgroup == "closes":
            if depth == 0:
                raise ValueError("a bracket closes nothing")
            if depth % _LAYER == 0:
                json.loads(layers.pop() + text[start : token.end()])
                layers[-1] += "[]"
                start = token.end()
            depth -= 1
    if depth:
        raise ValueError("a bracket is never closed")
    return json.loads(layers[0] + text[start:])
