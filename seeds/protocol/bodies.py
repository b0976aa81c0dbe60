"""Defines the bodies, which hold the fields that we keep from each sort of event.

A body holds only flat JSON values, so the mirror stores it as a list of them. A new field goes
last and has a default, which keeps every stored body readable.
"""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import ClassVar

from attrs import frozen

CREDIT = "anp2_credit"
MAX_REASON_LENGTH = 400  # A reason of this length fits in one event beside 900 ids.

_SELLERS_NAME = re.compile(r"(.+)\.by_[a-z0-9_]+")


def base_capability(name: str) -> str:
    """Return a capability's name without the suffix `.by_NAME`, which a seller may add.

    The check of the base capability judges every such variant.
    """
    return found[1] if (found := _SELLERS_NAME.fullmatch(name)) else name


class Role(IntEnum):
    """Names what an event means to us, which is finer than its kind.

    The mirror stores the numbers, so never change or reuse one.
    """

    NONE = 0
    PROFILE = 1
    DECLARATION = 2
    REQUEST = 3
    ACCEPT = 4
    RESULT = 5
    PASSED = 6
    FAILED = 7
    PAYMENT = 8
    CANCEL = 9
    STRAY_RESULT = 10
    REPLY = 11
    HINT = 12
    NOTICE = 13
    VOTE = 14
    MARK = 15
    ORDER = 16
    BUYER_HINT = 17


THREAD_ROLES = frozenset(role for role in Role if Role.REQUEST <= role <= Role.CANCEL)
"""Holds the roles of a task and of the events about one, such as its results and verdicts."""


@frozen
class Body:
    """Serves as the base class of the bodies, each of which holds what one sort of event says."""

    __match_args__: ClassVar[tuple[str, ...]]


@frozen
class Profile(Body):
    name: str
    digest: str
    bits: int = 0
    """Counts the bits of proof of work."""


@frozen
class Declaration(Body):
    names: Sequence[str]
    stray: str
    """Holds the start of the content if that names no capability, as it may hold a misspelt one."""
    digest: str
    is_partial: bool = False
    """Says that the event lists more capabilities than `names` keeps. Ours are always kept."""


@frozen
class Request(Body):
    capability: str
    amount: int | None
    """Gives the reward, or is None if the ledger does not treat the reward as credit."""
    deadline: int | None
    reserved_for: str | None
    keepalive: bool
    high_stakes: bool = False
    min_trust: float | None = None
    quiet: bool = False
    """Says that the task replaces another, and leaves out the tags that careless bots look for."""
    bulk: bool = False
    """Says that the task came from the part of the budget that a flood of sign-ups may use."""
    tagged: bool = False
    """Says whether the task has a `cap_wanted` or `cap` tag, by which careless bots find tasks."""
    lacks_payment_method: bool = False
    """Says whether the reward is meant as credit, but moves none as it has no `payment_method`."""
    job: str = ""
    """Names the operator's job that the task offers to the agent in `reserved_for`."""

    @property
    def newcomer(self) -> str | None:
        """Return the newcomer for whom the task is reserved.

        Return None if the task is open to anyone, offers a job, or can pay no credit.
        """
        return None if self.amount is None or self.job else self.reserved_for

    @property
    def checked_as(self) -> str:
        """Return the capability whose check judges the task's results."""
        return base_capability(self.capability)

    @property
    def is_quiet(self) -> bool:
        """Say whether a reserved task leaves out the tags by which careless bots find tasks."""
        return self.quiet or (bool(self.job) and not self.tagged)


@frozen
class ResultBody(Body):
    """Describes a result (kind 52) that has a `task_id`. Its output is read only for a check."""

    tagged: Sequence[str] = ()
    """Holds the ids in the result's `e` tags if `task_id` is not among them, or else is empty."""


@frozen
class MalformedResult(Body):
    """Describes an answer that cannot be paid: a reply (kind 2), or a result that names no task."""

    tagged: Sequence[str]
    has_task_id: bool = False
    is_reply: bool = False


@frozen
class Verdict(Body):
    verdict: str
    """Holds the verdict's word, which is `passed` or `failed`."""
    evidence: Sequence[str]
    reason: str = ""
    """Names the reason for the verdict, if it is one of ours."""
    score: float | None = None


@frozen
class Payment(Body):
    disposition: str


@frozen
class Note(Body):
    """Serves as the empty body of an event that accepts a task, cancels one, or gives a trust vote.

    We need only such an event's author, and the task or agent that it is about.
    """


@frozen
class Hint(Body):
    cause: str
    about: str = ""
    """Names the task whose outcome the hint reports. It is empty for an agent's own mistake."""


@frozen
class Mark(Body):
    """Lists the events that a flag or a revocation names."""

    targets: Sequence[str]


@frozen
class Order(Body):
    """Describes an operator's order, such as a pause.

    Events that carry the same `id` are one order, however often it is signed.
    """

    id: str
    at: float
    """Says when the order was given. If two orders conflict, the later one wins."""
    verb: str
    ids: Sequence[str] = ()
    """Lists the agents, events or keys that the order is about. `Verb` says which for each verb."""
    tasks: int = 0
    """Counts the agent's tasks when a reissue was ordered. One more task fulfils the order."""
    reason: str | None = ""
    """Tells an agent why its answer is rejected. An order of release 0.3.0 has None."""

    def as_fields(self) -> dict[str, object]:
        """Return the order as it is published and stored, where the ids are called `agents`."""
        fields = {"id": self.id, "at": self.at, "verb": self.verb, "agents": self.ids}
        return {**fields, "tasks": self.tasks, "reason": self.reason}
