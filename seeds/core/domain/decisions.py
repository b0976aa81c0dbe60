"""What every decision reads besides the log and the time, and what it returns.

A decision reads one `Snapshot`. It returns an `Outcome`: a reason, perhaps something to publish,
and when to look again.
"""

import math
from collections.abc import Sequence
from enum import IntEnum, StrEnum

from attrs import Factory, evolve, field, frozen

from seeds.core.domain.lanes import Lane
from seeds.core.domain.orders import Orders
from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import Notice, Reason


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
    """Gives the time at which the newcomer began to wait for this action."""
    capability: str = ""
    """Names the capability of the task to issue, or the one that the agent almost declared."""
    quiet: bool = False
    """Says whether to leave out of the task the fields that careless bots look for."""
    notice: Notice | None = None
    """Says what to tell the parties to a purchase, if the action is `NOTIFY`."""


class EventType(StrEnum):
    """Names the sorts of event that a service publishes."""

    TASK = "task"
    KEEPALIVE = "keepalive"
    HINT = "hint"
    JOB = "job"
    JOB_NOTICE = "job_notice"
    REVOCATION = "revocation"
    VERDICT = "verdict"
    BUYER_HINT = "buyer_hint"
    ANNOUNCEMENT = "announcement"
    VOTE = "vote"
    PROFILE = "profile"
    DECLARATION = "declaration"
    BEAT = "beat"


@frozen
class PendingEvent:
    """Records why an event was signed, so that we can ask later whether it is still wanted."""

    event_type: EventType = field(converter=EventType)
    subject: str
    reason: str
    lane: Lane = field(converter=Lane)
    fresh_for: float = 600
    """Gives the seconds for which the event is resent, before a newly dated one replaces it."""
    basis: str = ""
    """Identifies what the event responds to, or for a profile holds a digest of its content."""
    agent: str = ""
    """Names the agent that the event concerns."""
    payer: str = ""
    amount: int = 0
    """Gives the credit that the event promises or pays."""
    waiting_since: float | None = None
    capability: str = ""


@frozen
class Snapshot:
    policy: Policy
    orders: Orders = Factory(Orders)
    unconfirmed: Sequence[PendingEvent] = ()
    """Lists the events that this process has signed and the log does not yet have."""
    verifier_since: float = math.inf
    """Says when our Verifier first appeared on the log, under any of its keys."""

    def without(self, pending: PendingEvent) -> "Snapshot":
        """Return a copy of the snapshot whose `unconfirmed` events do not include `pending`."""
        return evolve(self, unconfirmed=[p for p in self.unconfirmed if p is not pending])


TASK_EVENTS = (EventType.TASK, EventType.KEEPALIVE, EventType.JOB)
"""Lists the types of event that promise an issuer's credit."""
