"""The operator's orders, such as `pause` or `ignore`, and the state that they add up to."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from enum import StrEnum
from typing import NamedTuple

from attrs import Factory, frozen

from seeds.core.domain.policy import Policy, Service
from seeds.protocol.bodies import Order

AGENTS_PER_ORDER = 900  # This many ids fit in the 64 KB that the relay allows an event.

_Stamp = tuple[float, str]
"""Holds an order's date and id. Of two orders that conflict, the greater stamp wins."""
_NEVER: _Stamp = (-math.inf, "")


class Verb(StrEnum):
    """Names what an order does. The comments say what its `ids` are."""

    PAUSE = "pause"
    RESUME = "resume"

    # These name agents.
    IGNORE = "ignore"
    UNDO_IGNORE = "undo_ignore"
    APPROVE = "approve"
    UNDO_APPROVE = "undo_approve"
    REISSUE = "reissue"

    # These name the results that answer jobs.
    ACCEPT = "accept"
    REJECT = "reject"

    # These record a change of keys, which `rotation` explains. Each names the old key and the new.
    RETIRE_REQUESTER = "retire_requester"
    RETIRE_VERIFIER = "retire_verifier"
    FOLLOW = "follow"

    # These name the events of an old key that still count.
    KEEP_TASKS = "keep_tasks"
    KEEP_VERDICTS = "keep_verdicts"


RETIRE = {Service.REQUESTER: Verb.RETIRE_REQUESTER, Service.VERIFIER: Verb.RETIRE_VERIFIER}
KEEP = {Service.REQUESTER: Verb.KEEP_TASKS, Service.VERIFIER: Verb.KEEP_VERDICTS}
ABOUT_KEYS = frozenset({*RETIRE.values(), *KEEP.values(), Verb.FOLLOW})


def giver(order: Order) -> Service:
    """Return the service whose key signs this order."""
    is_verifiers = order.verb in (Verb.RETIRE_VERIFIER, Verb.KEEP_VERDICTS, Verb.FOLLOW)
    return Service.VERIFIER if is_verifiers else Service.REQUESTER


def is_authorised(order: Order, author: str | None, policy: Policy) -> bool:
    """Say whether `author` may give this order. None means a local command, which always may.

    The Verifier's orders need its present key. All others need the key of an issuer that is not
    retired.
    """
    if author is None:
        return True
    if giver(order) is Service.VERIFIER:
        return author == policy.verifier
    return author in policy.present_issuers


class Review(NamedTuple):
    """Holds the operator's latest decision to accept or reject one answer to a job."""

    is_accepted: bool
    reason: str | None = ""


@frozen
class Orders:
    """Holds the state that results from applying all the operator's orders."""

    paused: bool = False
    ignored: Mapping[str, float] = Factory(dict)
    """Gives the time since which each of these agents has been ignored."""
    approved: Set[str] = frozenset()
    reissues: Mapping[str, int] = Factory(dict)
    """Gives the number of tasks that each agent had when one more was ordered for it."""
    reviews: Mapping[str, Review] = Factory(dict)
    """Maps the id of each reviewed result to the operator's acceptance or rejection."""
    latest: float = 0
    """Gives the time of the last order."""


class StandingOrders:
    """Applies orders in any sequence, with the same result as in the sequence of their dates.

    A catch-up reads the log backwards, so for each agent we keep the date and id of the orders that
    decide its state. An order then costs only as much as the number of agents that it names.
    """

    def __init__(self, orders: Iterable[Order] = ()) -> None:
        self._latest, self._pause = 0.0, (_NEVER, False)
        self._ignored: dict[str, float] = {}
        self._ignores: dict[str, tuple[_Stamp, ...]] = {}
        self._approved: set[str] = set()
        self._reissues: dict[str, int] = {}
        self._reviews: dict[str, Review] = {}
        # A verb and its opposite share their stamps, under the first of the two.
        self._stamps: defaultdict[Verb, dict[str, _Stamp]] = defaultdict(dict)
        for order in orders:
            self.apply(order)

    def current(self) -> Orders:
        """Return the state that the orders add up to so far.

        The collections in it are not copies, so applying a later order changes them.
        """
        collections = self._ignored, self._approved, self._reissues, self._reviews
        return Orders(self._pause[1], *collections, self._latest)

    def apply(self, order: Order) -> None:
        stamp, self._latest = (order.at, order.id), max(self._latest, order.at)
        match order.verb:
            case Verb.PAUSE | Verb.RESUME:
                self._pause = max(self._pause, (stamp, order.verb == Verb.PAUSE))
            case Verb.IGNORE:
                for agent in order.ids:
                    self._set_ignores(agent, (*self._ignores.get(agent, ()), stamp))
            case Verb.UNDO_IGNORE:
                for agent in self._claim(Verb.UNDO_IGNORE, order):
                    self._set_ignores(agent, self._ignores.get(agent, ()))
            case Verb.APPROVE:
                self._approved.update(self._claim(Verb.APPROVE, order))
            case Verb.UNDO_APPROVE:
                self._approved.difference_update(self._claim(Verb.APPROVE, order))
            case Verb.REISSUE:
                self._reissues |= dict.fromkeys(self._claim(Verb.REISSUE, order), order.tasks)
            case Verb.ACCEPT | Verb.REJECT:
                review = Review(order.verb == Verb.ACCEPT, order.reason)
                self._reviews |= dict.fromkeys(self._claim(Verb.ACCEPT, order), review)

    def _claim(self, verb: Verb, order: Order) -> list[str]:
        """Return those of `order.ids` for which this is the latest order, and record that it is.

        The order is compared only with orders that have `verb` or its opposite.
        """
        stamps, stamp = self._stamps[verb], (order.at, order.id)
        claimed = [each for each in order.ids if stamp > stamps.get(each, _NEVER)]
        stamps.update(dict.fromkeys(claimed, stamp))
        return claimed

    def _set_ignores(self, agent: str, stamps: Iterable[_Stamp]) -> None:
        """Keep those of the agent's `ignore` orders that came after its last `undo_ignore`.

        The agent counts as ignored since the earliest of them, or as not ignored if there is none.
        """
        undone_at = self._stamps[Verb.UNDO_IGNORE].get(agent, _NEVER)
        self._ignores[agent] = standing = tuple({stamp for stamp in stamps if stamp > undone_at})
        if standing:
            self._ignored[agent] = min(standing)[0]
        else:
            self._ignored.pop(agent, None)


def standing(orders: Iterable[Order]) -> Orders:
    return StandingOrders(orders).current()
