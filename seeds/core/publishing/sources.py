"""Defines the sources of events that a service gives its publisher, and what they return."""

from collections.abc import Collection
from typing import Protocol

from attrs import frozen

from seeds.core.domain.decisions import EventType, PendingEvent, Snapshot
from seeds.core.domain.lanes import Pace
from seeds.protocol.events import Draft


@frozen
class Publication:
    draft: Draft
    pending: PendingEvent


class EventSource(Protocol):
    """Offers one sort of event to publish, and decides afresh each time that it is asked."""

    @property
    def event_types(self) -> Collection[EventType]: ...

    def next_publication(
        self, slowest: Pace, snapshot: Snapshot, now: float
    ) -> Publication | float:
        """Return an event of that pace or a faster one, or the seconds until one may be due."""

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool | None:
        """Say whether a signed event should still go, or return None while a check or lookup runs.

        The snapshot leaves this event out.
        """
