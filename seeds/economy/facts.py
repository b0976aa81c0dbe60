"""What the log says about one task or one agent: the input of every decision."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Generic, TypeVar

from attrs import Factory, define, frozen

from seeds.protocol.bodies import (
    Declaration,
    Delivery,
    Note,
    Payment,
    Profile,
    Request,
    StrayDelivery,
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
    """When it reached the relay, as near as we know. `created_at` is only the author's claim."""
    body: B_co
    hidden: Hidden = Hidden.NO
    marked_at: int = 0
    """The date of its latest flag or revocation."""


@define
class Thread:
    """A task and every event about it, hidden ones too, each list by `(created_at, id)`."""

    task: Record[Request]
    accepts: list[Record[Note]] = Factory(list)
    results: list[Record[Delivery]] = Factory(list)
    verdicts: list[Record[Verdict]] = Factory(list)
    payments: list[Record[Payment]] = Factory(list)
    cancels: list[Record[Note]] = Factory(list)

    def records(self) -> list[Record[object]]:
        return [
            self.task,
            *self.accepts,
            *self.results,
            *self.verdicts,
            *self.payments,
            *self.cancels,
        ]


@frozen
class Agent:
    id: str
    profile: Record[Profile] | None
    declarations: Sequence[Record[Declaration]]
    """Its latest kind 4, or several if they share a second: their order cannot be known."""
    stray_result: Record[StrayDelivery] | None


def visible(records: Sequence[Record[B_co]]) -> list[Record[B_co]]:
    return [record for record in records if not record.hidden]
