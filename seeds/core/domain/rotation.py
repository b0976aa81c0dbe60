"""How a change of keys is recorded on the log, and what a process concludes from that record.

Whoever holds a leaked key can give its events any date, so no rule here reads a date. Instead the
new key publishes, as orders:

- the ids of the old key's tasks or verdicts that still count (`keep_tasks`, `keep_verdicts`);
- the pause, ignores, approvals and reissues that stand, since the old key's orders stop counting;
- last, a retirement, which names both keys and carries the old key's signature of consent.

Any other task or verdict of a retired key is disowned: we treat it as a stranger's. The new key
repeats the retirements of all earlier keys, so the present key alone names all that counts.

A Verifier in a separate process may know only the TaskRequester's old key. If exactly one key
claims to replace the old one, the Verifier trusts that key and says so with a `follow` order of its
own. A later claim by someone who stole the old key then changes nothing, even after the Verifier
has lost its mirror.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Protocol

from attrs import evolve

from seeds.core.domain.orders import RETIRE, Orders, Verb, is_authorised
from seeds.core.domain.policy import Policy, Service
from seeds.protocol.bodies import Order
from seeds.protocol.events import Draft, InvalidEvent, Key, Kind, canonical, verify


class Book(Protocol):
    def in_force(self, policy: Policy) -> list[Order]:
        """Return the orders that count under the policy."""

    def successors(self, key: str) -> set[str]:
        """Return the keys that `key` has signed its consent to be replaced by."""


def retirement(service: Service, old: Key, new: str) -> Order:
    """Return the order that replaces the service's key `old` with the key `new`.

    The order's id is the old key's id, followed by the old key's signature of consent.
    """
    consent = old.sign(_consent(RETIRE[service], new), 0).sig
    return Order(old.id + consent, 0, RETIRE[service], [old.id, new])


def counts(order: Order, author: str | None, policy: Policy) -> bool:
    """Say whether to store an order that `author` signed.

    Most orders must come from a key of ours. An order that retires a key may also come from the new
    key that it names, because we may not know that key yet. Either way, it must carry the old key's
    signature of consent.
    """
    if order.verb not in RETIRE.values():
        return is_authorised(order, author, policy)
    if len(order.ids) != 2 or order.ids[0] in (order.ids[1], author):
        return False
    is_announced = author == order.ids[1] or is_authorised(order, author, policy)
    return is_announced and _has_consent(order)


def _has_consent(order: Order) -> bool:
    old, draft = order.ids[0], _consent(order.verb, order.ids[1])
    digest = hashlib.sha256(canonical(old, 0, draft.kind, (), draft.content)).hexdigest()
    fields = {"agent_id": old, "created_at": 0, "kind": int(draft.kind), "content": draft.content}
    try:
        verify({**fields, "tags": [], "id": digest, "sig": order.id.removeprefix(old)})
    except InvalidEvent:
        return False
    return order.id.startswith(old)


def following(old: str, new: str, verifier: str) -> Order:
    """Return the order by which `verifier` trusts the key `new` to issue tasks in place of `old`.

    The order's id includes the Verifier's key, so a later Verifier can give the order again.
    """
    return Order(f"follow {old} {new} {verifier[:16]}", 0, Verb.FOLLOW, [old, new])


def with_rotations(policy: Policy, book: Book) -> Policy:
    """Return a copy of the policy that takes in the changes of keys recorded in `book`.

    The copy lists the old keys as retired, and trusts a key that replaced one of them if our
    Verifier has given a `follow` order for it. A new key's own claim is not enough.
    """
    trusted = {*policy.present_issuers}

    def orders_of(issuers: set[str]) -> list[Order]:
        return book.in_force(evolve(policy, issuers=issuers, retired=()))

    while True:
        present = {key for key in trusted if not book.successors(key) & trusted} or trusted
        orders = orders_of(present)
        # The settings may still list a key that was replaced two or more rotations ago.
        if set() < present - _retired(Service.REQUESTER, orders) < present:
            present = present - _retired(Service.REQUESTER, orders)
            orders = orders_of(present)
        pairs = (order.ids for order in _with_verb(Verb.FOLLOW, orders))
        followed = {new for old, new in pairs if old in present and new in book.successors(old)}
        if followed <= trusted:
            break
        trusted = trusted | followed
    issuers = trusted | _retired(Service.REQUESTER, orders)
    verifiers = _retired(Service.VERIFIER, orders) | (policy.retired & policy.former_verifiers)
    return evolve(
        policy,
        issuers=issuers,
        former_verifiers=policy.former_verifiers | verifiers,
        retired=(issuers - present) | verifiers,
    )


def restating(known: Orders, wanted: Orders) -> Iterator[Order]:
    """Yield the orders that a new key must give so that the old key's orders still hold.

    Applying these orders to the state `known` gives the state `wanted`. They have no id or date
    yet, and may name more ids than fit in one event.
    """
    if known.paused != wanted.paused:
        yield Order("", 0, Verb.PAUSE if wanted.paused else Verb.RESUME)
    changes: defaultdict[Order, set[str]] = defaultdict(set)
    for verb, agents in (
        (Verb.IGNORE, wanted.ignored.keys() - known.ignored.keys()),
        (Verb.UNDO_IGNORE, known.ignored.keys() - wanted.ignored.keys()),
        (Verb.APPROVE, wanted.approved - known.approved),
        (Verb.UNDO_APPROVE, known.approved - wanted.approved),
    ):
        changes[Order("", 0, verb)].update(agents)
    for result, (is_accepted, reason) in sorted(wanted.reviews.items() - known.reviews.items()):
        changes[Order("", 0, Verb.ACCEPT if is_accepted else Verb.REJECT, reason=reason)].add(
            result
        )
    for agent, tasks in sorted(wanted.reissues.items() - known.reissues.items()):
        changes[Order("", 0, Verb.REISSUE, tasks=tasks)].add(agent)
    yield from (evolve(order, ids=sorted(ids)) for order, ids in changes.items() if ids)


def _retired(service: Service, orders: Iterable[Order]) -> set[str]:
    return {order.ids[0] for order in _with_verb(RETIRE[service], orders)}


def _with_verb(verb: Verb, orders: Iterable[Order]) -> list[Order]:
    return [order for order in orders if order.verb == verb and len(order.ids) == 2]


def _consent(verb: str, new: str) -> Draft:
    """Return the draft that an old key signs to consent to being replaced by `new`.

    The draft is signed with the date 0, which no relay accepts.
    """
    return Draft(Kind.ORDER, f"anp2-seeds {verb} {new}")
