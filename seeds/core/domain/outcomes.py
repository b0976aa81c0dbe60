"""What a decision returns: a reason, perhaps something to publish, and when to look again."""

from enum import IntEnum, StrEnum

from attrs import frozen

from seeds.core.domain.lanes import Lane
from seeds.core.domain.reasons import Notice, Reason


class Service(StrEnum):
    REQUESTER = "requester"
    VERIFIER = "verifier"


class Action(StrEnum):
    ISSUE = "issue"
    PASS = "pass"
    FAIL = "fail"
    ANNOUNCE = "announce"
    VOTE = "vote"
    NOTIFY = "notify"


class Stage(IntEnum):
    """Says how far a newcomer has come, from being seen to being paid and coming back."""

    SEEN = 1
    ELIGIBLE = 2
    ISSUED = 3
    ANSWERED = 4
    PAID = 5
    RETURNED = 6


@frozen
class Outcome:
    reason: Reason
    action: Action | None = None
    lane: Lane | None = None
    """Says where the action waits its turn. It is set whenever `action` is."""
    due: float | None = None
    """Says when to decide again, because time alone may change the outcome."""
    waiting_since: float | None = None
    """Says since when a newcomer has waited for this action."""
    capability: str = ""
    """Names the capability to issue, or the one that a near miss should have named."""
    quiet: bool = False
    """Says whether to issue the task in the shape that careless residents overlook."""
    notice: Notice | None = None
    """Says what to tell the parties to a purchase, if the action is `NOTIFY`."""
