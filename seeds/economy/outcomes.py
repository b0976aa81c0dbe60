"""What a decision returns: a reason, perhaps something to publish, and when to look again."""

from enum import IntEnum, StrEnum

from attrs import frozen

from seeds.economy.reasons import Reason


class Service(StrEnum):
    REQUESTER = "requester"
    VERIFIER = "verifier"


class Action(StrEnum):
    ISSUE = "issue"
    PASS = "pass"
    FAIL = "fail"
    ANNOUNCE = "announce"
    VOTE = "vote"


class Priority(IntEnum):
    """The order in which one key's events go out, and so how much of its quota each may use."""

    NEWCOMER = 0
    ANNOUNCEMENT = 1
    OPEN_VERDICT = 2
    OPEN_ANNOUNCEMENT = 3
    COURTESY = 4


@frozen
class Outcome:
    reason: Reason
    action: Action | None = None
    priority: Priority = Priority.NEWCOMER
    due: float | None = None
    """When time alone may change the outcome."""
    capability: str = ""
    """The capability to issue, or the one that a near miss should have named."""
