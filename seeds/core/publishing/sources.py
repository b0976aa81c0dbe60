"""Chooses a key's next event from the sources that its service provides.

Each feature writes its own `EventSource`. `publisher.py` signs and sends what is chosen here.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from attrs import frozen

from seeds.core.domain.decisions import EventType, PendingEvent, Snapshot
from seeds.core.domain.lanes import Pace
from seeds.core.domain.reasons import BlockedReason
from seeds.core.engine.parts import Engine
from seeds.core.store.work_items import ItemKey
from seeds.protocol.events import Draft

_ABOUT_A_TASK = (EventType.BUYER_HINT, EventType.VERDICT, EventType.ANNOUNCEMENT, EventType.VOTE)
_ABOUT_AN_AGENT = (EventType.TASK, EventType.HINT)


@frozen
class Publication:
    draft: Draft
    pending: PendingEvent


class EventSource(Protocol):
    """Offers one sort of event to publish, and decides afresh each time that it is asked."""

    @property
    def event_types(self) -> Collection[EventType]: ...

    def next_event(self, slowest: Pace, snapshot: Snapshot, now: float) -> Publication | float:
        """Return the next event to publish, or else the seconds until one may be due.

        The event's pace must be `slowest` or a more urgent one.
        """

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool | None:
        """Say whether a signed event should still go, or return None while a check or lookup runs.

        `snapshot.unconfirmed` does not include `pending`.
        """


def publication_or_retry(
    engine: Engine, key: ItemKey, build: Callable[[], Publication | None]
) -> Publication | float:
    """Return the event that a work item calls for, as `build` makes it from a fresh decision.

    If `build` returns None or raises, the work item was stale or its decision failed. Then `key` is
    reconciled, and 0 is returned as the seconds to wait before asking again.
    """
    publication = engine.isolation.attempt(key, build)
    if publication is None:
        engine.loop.reconcile([key])
    return publication or 0


@frozen
class Scheduler:
    """Picks a key's next event by asking each `EventSource` in order of priority."""

    _engine: Engine
    _sources: Sequence[EventSource]

    def next_event(self, slowest: Pace) -> Publication | float:
        snapshot, now, soonest = self._engine.config.snapshot(), self._engine.clock.now(), math.inf
        for source in self._sources:
            found = source.next_event(slowest, snapshot, now)
            if isinstance(found, Publication) or found <= 0:
                return found
            soonest = min(soonest, found)
        return soonest

    def still_wants(self, pending: PendingEvent) -> bool | None:
        """Say whether a signed event should still be sent, or return None if we cannot yet tell."""
        engine, key = self._engine, _key_of(pending) or ItemKey(pending.subject)
        snapshot, now = engine.config.snapshot().without(pending), engine.clock.now()
        (source,) = (each for each in self._sources if pending.event_type in each.event_types)
        return engine.isolation.attempt(key, lambda: source.still_wants(pending, snapshot, now))

    def put_back(
        self, pending: PendingEvent, blocked: BlockedReason | None, seconds: float | None = None
    ) -> None:
        """Reconcile the agent or task that an unsent event was about.

        If `blocked` gives a reason, the event's subject waits for `seconds`, or else backs off.
        """
        if blocked:
            self._engine.retries.place(pending.subject, pending.reason, blocked, seconds)
        self._engine.loop.reconcile(filter(None, [_key_of(pending)]))


def _key_of(pending: PendingEvent) -> ItemKey | None:
    if pending.event_type is EventType.REVOCATION:
        return ItemKey(pending.basis, is_task=True)
    if pending.event_type in _ABOUT_A_TASK:
        return ItemKey(pending.subject, is_task=True)
    return ItemKey(pending.agent) if pending.event_type in _ABOUT_AN_AGENT else None
