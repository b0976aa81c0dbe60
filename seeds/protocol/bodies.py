"""Defines what an event of each role says.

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
    """Return the capability as which a name is checked, which drops a seller's `.by_NAME`."""
    return found[1] if (found := _SELLERS_NAME.fullmatch(name)) else name


class Role(IntEnum):
    """Names the part that an event plays. The mirror stores these numbers."""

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
"""Holds the roles whose subject is a task."""


@frozen
class Body:
    """Is the base of what each sort of event says."""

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
    """Holds the start of content in which no capability was found, as it may be a near miss."""
    digest: str
    is_partial: bool = False
    """Says that the kind 4 lists more names than were kept. Those that we serve are always kept."""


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
    """Says that the task was issued from the part of the budget that a crowd may use."""
    tagged: bool = False
    """Says whether the task has a tag by which the sample loop finds tasks."""
    lacks_payment_method: bool = False
    """Says whether the reward is meant as credit, but moves none as it has no `payment_method`."""
    job: str = ""
    """Names the operator's job that the task offers to the agent in `reserved_for`."""

    @property
    def newcomer(self) -> str | None:
        """Return the agent for whom the task is reserved, unless the task can pay no credit."""
        return None if self.amount is None or self.job else self.reserved_for

    @property
    def checked_as(self) -> str:
        """Return the capability whose check judges the task's results."""
        return base_capability(self.capability)

    @property
    def is_quiet(self) -> bool:
        """Say whether a reserved task leaves out what careless residents look for."""
        return self.quiet or (bool(self.job) and not self.tagged)


@frozen
class ResultBody(Body):
    """Describes a kind 52 that has a `task_id`. Its output is read only for a check."""

    tagged: Sequence[str] = ()
    """Holds the result's `e` tags, if its `task_id` is none of them."""


@frozen
class MalformedResult(Body):
    """Describes an answer that cannot be paid: a kind 2, or a kind 52 that names no task."""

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
    """Stands for an accept, a cancel or a trust vote, of which only author and subject matter."""


@frozen
class Hint(Body):
    cause: str
    about: str = ""
    """Names the task that a notice is about. A hint about the agent's own mistake has none."""


@frozen
class Mark(Body):
    """Lists the events that a flag or a revocation names."""

    targets: Sequence[str]


@frozen
class Order(Body):
    """Describes an operator's order, which stays the same order however often it is signed."""

    id: str
    at: float
    """Says when the order was given. If two orders conflict, the later one wins."""
    verb: str
    ids: Sequence[str] = ()
    """Lists what the order is about, which `Verb` gives for each verb."""
    tasks: int = 0
    """Counts the agent's tasks when a reissue was ordered. One more task fulfils the order."""
    reason: str | None = ""
    """Tells an agent why its answer is rejected. An order of release 0.3.0 has None."""

    def as_fields(self) -> dict[str, object]:
        """Return the order as it is published and stored, where the ids are called `agents`."""
        fields = {"id": self.id, "at": self.at, "verb": self.verb, "agents": self.ids}
        return {**fields, "tasks": self.tasks, "reason": self.reason}
