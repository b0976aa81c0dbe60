"""Chooses a key's next event from its sources, and tells them what became of each."""

import math
from collections.abc import Sequence

from attrs import define

from seeds.core.domain.decisions import EventType, PendingEvent
from seeds.core.domain.lanes import Pace
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import BlockedReason
from seeds.core.engine.activity import ActivityLog
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.engine.retries import FaultIsolation, RetryBackoff
from seeds.core.publishing.presence import Presence
from seeds.core.publishing.sources import EventSource, Publication
from seeds.core.relay.timing import Clock
from seeds.core.store.outbox import OutboxEntry
from seeds.core.store.work_items import ItemKey
from seeds.settings import RelaySettings

_ABOUT_A_TASK = (EventType.BUYER_HINT, EventType.VERDICT, EventType.ANNOUNCEMENT, EventType.VOTE)
_ABOUT_AN_AGENT = (EventType.TASK, EventType.HINT)


@define(eq=False)
class PublishScheduler:
    _service: Service
    _presence: Presence
    _sources: Sequence[EventSource]
    _config: LiveConfig
    _loop: ReconcileLoop
    _isolation: FaultIsolation
    _retries: RetryBackoff
    _activity: ActivityLog
    _clock: Clock

    @property
    def limits(self) -> RelaySettings:
        return self._config.settings.relay

    def next_publication(self, slowest: Pace) -> Publication | float:
        snapshot, now, soonest = self._config.snapshot(), self._clock.now(), math.inf
        for source in (self._presence, *self._sources):
            found = source.next_publication(slowest, snapshot, now)
            if isinstance(found, Publication) or found <= 0:
                return found
            soonest = min(soonest, found)
        return soonest

    def still_wants(self, pending: PendingEvent) -> bool | None:
        snapshot, now = self._config.snapshot().without(pending), self._clock.now()
        (source,) = (
            each
            for each in (self._presence, *self._sources)
            if pending.event_type in each.event_types
        )
        key = _key_of(pending) or ItemKey(pending.subject)
        return self._isolation.attempt(key, lambda: source.still_wants(pending, snapshot, now))

    def published(self, entry: OutboxEntry) -> None:
        if entry.pending.event_type is EventType.BEAT:
            self._presence.note_beat()
        else:
            self._retries.release(entry.pending.subject)
            self._activity.published(self._service, entry.event, entry.pending, self._clock.now())

    def dropped(self, entry: OutboxEntry) -> None:
        self._activity.dropped(self._service, entry.event, entry.pending)
        if entry.blocked:
            self._retries.place(entry.pending.subject, entry.pending.reason, entry.blocked)
        self._look_again(entry.pending)

    def keeps_failing(self, pending: PendingEvent, seconds: float) -> None:
        self._retries.place(pending.subject, pending.reason, BlockedReason.RELAY_REFUSED, seconds)
        self._look_again(pending)

    def _look_again(self, pending: PendingEvent) -> None:
        self._loop.reconcile(filter(None, [_key_of(pending)]))


def _key_of(pending: PendingEvent) -> ItemKey | None:
    if pending.event_type is EventType.REVOCATION:
        return ItemKey(pending.basis, is_task=True)
    if pending.event_type in _ABOUT_A_TASK:
        return ItemKey(pending.subject, is_task=True)
    return ItemKey(pending.agent) if pending.event_type in _ABOUT_AN_AGENT else None
