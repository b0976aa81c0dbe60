"""The records of what the log says about one task or one agent, which every decision reads.

A `Thread` is a task with the events about it, and an `Agent` holds an agent's latest events.
`Submission` and `Target` describe what an agent has answered, and `QueuePosition` gives its place
in line.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import chain
from typing import Generic, TypeVar

from attrs import Factory, define, frozen

from seeds.protocol.bodies import (
    Declaration,
    Hint,
    MalformedResult,
    Note,
    Payment,
    Profile,
    Request,
    ResultBody,
    Verdict,
)

B_co = TypeVar("B_co", covariant=True)

FLAGS_TO_HIDE = 3
TRUST_TO_HIDE = 1.0


class Hidden(IntEnum):
    NO = 0
    FLAGGED = 1
    REVOKED = 2


def hiding(revoked_by_author: bool, flaggers: int, flaggers_trust: float) -> Hidden:
    if revoked_by_author:
        return Hidden.REVOKED
    if flaggers >= FLAGS_TO_HIDE or flaggers_trust >= TRUST_TO_HIDE:
        return Hidden.FLAGGED
    return Hidden.NO


@frozen
class Record(Generic[B_co]):
    id: str
    author: str
    created_at: int
    seen_at: float
    """Says when the event reached the relay, as near as we know. `created_at` is only a claim."""
    body: B_co
    hidden: Hidden = Hidden.NO
    marked_at: float = 0
    """Says when the event's latest flag or revocation reached the relay."""


@define
class Thread:
    """Holds a task and the events about it, hidden ones too. Each list is in order of date and id.

    Where strangers have piled events on a task, it holds only those that can change a decision.
    """

    task: Record[Request]
    accepts: list[Record[Note]] = Factory(list)
    results: list[Record[ResultBody]] = Factory(list)
    verdicts: list[Record[Verdict]] = Factory(list)
    payments: list[Record[Payment]] = Factory(list)
    cancels: list[Record[Note]] = Factory(list)
    lacks: Sequence[str] = ()
    """Lists the ids of results that a `passed` verdict cites and that we have yet to fetch."""
    disowned: Sequence[str] = ()
    """Lists the ids of events that our retired keys signed and that no longer count as ours."""

    def records(self) -> list[Record[object]]:
        lists = self.accepts, self.results, self.verdicts, self.payments, self.cancels
        return [self.task, *chain(*lists)]


@frozen
class Agent:
    """Holds an agent's latest few events of each sort, newest first, except revoked ones."""

    id: str
    profiles: Sequence[Record[Profile]] = ()
    declarations: Sequence[Record[Declaration]] = ()
    requests: Sequence[Record[Request]] = ()
    hints: Sequence[Record[Hint]] = ()
    """Lists the hints and notices that we have sent to the agent."""

    @property
    def profile(self) -> Record[Profile] | None:
        return self.profiles[0] if self.profiles else None

    @property
    def latest_declarations(self) -> list[Record[Declaration]]:
        """Return the agent's newest declaration (kind 4), and any others dated the same second."""
        return [d for d in self.declarations if d.created_at == self.declarations[0].created_at]


@frozen
class Target:
    """Holds a task that an agent has tried to answer."""

    task: Record[Request]
    is_unanswered: bool


@frozen
class Submission:
    """Holds one of an agent's latest results or replies, with the task that it is about."""

    record: Record[ResultBody | MalformedResult]
    named: Target | None = None
    """Holds the task that the result's `task_id` names, which the ledger goes by."""
    tagged: Target | None = None
    """Holds a task that one of the event's `e` tags names."""


@frozen
class QueuePosition:
    """Records an agent's sign-up, which gives its place in line. No setting moves that place."""

    signed_up_at: float
    rank: float
    """Gives the time of the sign-up on a clock that is never set back."""
    bits: int
    """Gives the most proof of work on any of the agent's profiles."""
    in_crowd: bool = False


def visible(records: Sequence[Record[B_co]]) -> list[Record[B_co]]:
    return [record for record in records if not record.hidden]
