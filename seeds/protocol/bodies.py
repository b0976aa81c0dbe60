"""What an event of each role says.

A body holds only flat JSON values, so the mirror stores it as a list of them. A new field goes
last and has a default, which keeps every stored body readable.
"""

from collections.abc import Sequence
from enum import IntEnum

from attrs import frozen

CREDIT = "anp2_credit"


class Role(IntEnum):
    """The part that an event plays. The mirror stores these numbers."""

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


THREAD_ROLES = frozenset(role for role in Role if Role.REQUEST <= role <= Role.CANCEL)
"""Those whose subject is a task."""


@frozen
class Profile:
    name: str
    digest: str
    bits: int = 0
    """Of proof of work."""


@frozen
class Declaration:
    names: Sequence[str]
    stray: str
    """The start of content in which no capability was found, in case it is a near miss."""
    digest: str
    is_partial: bool = False
    """Says that it lists more names than were kept. Those that we serve are always kept."""


@frozen
class Request:
    capability: str
    amount: int | None
    """None unless the ledger treats the reward as credit."""
    deadline: int | None
    reserved_for: str | None
    keepalive: bool
    high_stakes: bool = False
    min_trust: float | None = None
    quiet: bool = False
    """A replacement that leaves out what careless residents look for."""
    bulk: bool = False
    """Issued from the part of the budget that a crowd may use."""

    @property
    def newcomer(self) -> str | None:
        """Whose bootstrap it is, if an issuer made it. A task that cannot pay is nobody's."""
        return None if self.amount is None else self.reserved_for


@frozen
class ResultBody:
    """A kind 52 with a `task_id`. Its output is read only to be checked."""

    tagged: Sequence[str] = ()
    """Its `e` tags, if its `task_id` is none of them."""


@frozen
class MalformedResult:
    """What may be meant as an answer, and cannot be paid: a kind 2, or a 52 that names no task."""

    tagged: Sequence[str]
    has_task_id: bool = False
    is_reply: bool = False


@frozen
class Verdict:
    verdict: str
    """`passed` or `failed`."""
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
    about: str = ""
    """Set on a notice."""


@frozen
class Mark:
    """A flag or a revocation."""

    targets: Sequence[str]


@frozen
class Order:
    """An operator's order. It is the same order however often it is signed."""

    id: str
    at: float
    """When it was given. Of two that conflict, the later holds."""
    verb: str
    agents: Sequence[str] = ()
    tasks: int = 0
    """For a reissue: how many the agent had. The next task changes that, so it is served once."""


Body = (
    Profile
    | Declaration
    | Request
    | ResultBody
    | MalformedResult
    | Verdict
    | Payment
    | Note
    | Hint
    | Mark
    | Order
)
