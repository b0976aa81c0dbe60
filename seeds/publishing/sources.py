"""What a service gives its publisher: sources of events, and the events that they want sent."""

from collections.abc import Collection
from typing import Protocol

from attrs import frozen

from seeds.domain.lanes import Pace
from seeds.domain.snapshot import EventType, PendingEvent, Snapshot
from seeds.protocol.events import Draft


@frozen
class Publication:
    draft: Draft
    pending: PendingEvent


class EventSource(Protocol):
    """One sort of thing to publish. Each decision is taken afresh, from the snapshot."""

    @property
    def event_types(self) -> Collection[EventType]: ...

    def next_publication(
        self, slowest: Pace, snapshot: Snapshot, now: float
    ) -> Publication | float:
        """A job of at least that pace, or else in how many seconds to ask again."""

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool | None:
        """None until a check or a lookup has told. The snapshot leaves out this event."""
