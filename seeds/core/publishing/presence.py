"""Publishes the events by which a service describes itself and shows that it is running.

Those are its profile, its declaration of capabilities and its health beat. This module also
refreshes the profile's changing parts: the proof of work that it suggests, the jobs that are
waiting, and whether newcomers get tasks.
"""

import math
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import trio
from attrs import Factory, define, evolve

from seeds.core.domain import messages
from seeds.core.domain.decisions import EventType, PendingEvent, Snapshot
from seeds.core.domain.lanes import Lane, Pace
from seeds.core.domain.messages import Demand
from seeds.core.domain.policy import Service
from seeds.core.engine.parts import Engine
from seeds.core.publishing.sources import Publication
from seeds.core.store.work_items import ItemType
from seeds.protocol.events import Draft
from seeds.protocol.reading import content_digest

T = TypeVar("T")

_BEAT_RETRY = 10
_BEAT_CAN_WAIT = 100  # The relay shows an agent as healthy for 300 s after a beat.
_ADVICE_STANDS_FOR = 300
_LOOK_EVERY = 1
_DEMAND_STANDS_FOR = 10  # A job that comes and goes must not spend the quota on profiles.


@define
class _ProfileField(Generic[T]):
    """Holds one value that our profile shows, and limits how often that value changes.

    After a change, the value is left alone for `_stands_for` seconds.
    """

    value: T
    _stands_for: float
    _due: float = -math.inf

    def review(self, find: Callable[[], T]) -> float:
        """Refresh `value` by calling `find`, if a refresh is due.

        Return the seconds until the refresh is due, or infinity if it has just been done.
        """
        moment = trio.current_time()
        if moment < self._due:
            return self._due - moment
        old, self.value = self.value, find()
        self._due = moment + (_LOOK_EVERY if self.value == old else self._stands_for)
        return math.inf  # Any event causes another review.


@define(eq=False)
class Presence:
    _engine: Engine
    _service: Service
    _id: str
    _advise: Callable[[Snapshot, float], int | None]
    """Returns the proof of work that would move a newcomer to the front of the line."""
    _find_demand: Callable[[], Demand | None]
    """Returns the capabilities for which jobs wait, or None while the jobs file is being read."""
    _advice: _ProfileField[int | None] = Factory(lambda: _ProfileField(None, _ADVICE_STANDS_FOR))
    _demand: _ProfileField[Demand | None] = Factory(lambda: _ProfileField(None, _DEMAND_STANDS_FOR))
    _beat_due: float = -math.inf
    _checked_for: tuple[object, ...] = ()
    _unchecked: list[EventType] = Factory(list)

    event_types = (EventType.PROFILE, EventType.DECLARATION, EventType.BEAT)

    def note_beat(self) -> None:
        self._beat_due = trio.current_time() + self._engine.cadence.beat

    def next_event(self, slowest: Pace, snapshot: Snapshot, now: float) -> Publication | float:
        moment = trio.current_time()
        beat_at = self._beat_due + (_BEAT_CAN_WAIT if slowest is Pace.URGENT else 0)
        if moment >= beat_at:
            self._beat_due = moment + _BEAT_RETRY
            beat = messages.beat(round(self._engine.clock.latency * 1000))
            return Publication(beat, PendingEvent(EventType.BEAT, "beat", "beat", Lane.IDENTITY))
        soonest, engine = beat_at - moment, self._engine
        if self._service is Service.REQUESTER:
            soonest = min(soonest, *self._review(snapshot, now))

        # We compare only after a catch-up or a change, or two instances would fight over it.
        stated = self._advice.value, self._demand.value, self._is_closed(snapshot)
        if (
            occasion := (engine.loop.suspensions, engine.config.settings, stated)
        ) != self._checked_for:
            self._checked_for = occasion
            self._unchecked = [EventType.DECLARATION, EventType.PROFILE]
        for event_type in list(self._unchecked):
            subject, draft = f"{self._service} {event_type}", self._outdated(event_type, snapshot)
            if draft is None:
                self._unchecked.remove(event_type)
            elif remaining := self._engine.retries.remaining(subject):
                soonest = min(soonest, remaining)
            elif all(pending.subject != subject for pending in snapshot.unconfirmed):
                about = event_type, subject, event_type.value, Lane.IDENTITY
                return Publication(draft, PendingEvent(*about, basis=content_digest(draft.content)))
        return soonest

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool:
        draft = self._outdated(pending.event_type, snapshot)
        return draft is not None and pending.basis in ("", content_digest(draft.content))

    def _review(self, snapshot: Snapshot, now: float) -> Iterator[float]:
        """Refresh the proof of work that our profile suggests, and its list of waiting jobs.

        Yield the seconds until each should be looked at again.
        """
        if self._advice.value or self._engine.mirror.items.in_line(ItemType.AGENT):
            yield self._advice.review(lambda: self._advise(snapshot, now))
        if self._demand.value or snapshot.policy.has_jobs:
            yield self._demand.review(list if snapshot.orders.paused else self._known_demand)
        yield _ADVICE_STANDS_FOR if self._advice.value else math.inf  # Time alone can end a line.

    def _known_demand(self) -> Demand | None:
        found = self._find_demand()
        return self._demand.value if found is None else found

    def _is_closed(self, snapshot: Snapshot) -> bool:
        """Say whether newcomers get no task until the operator acts."""
        policy = snapshot.policy
        if self._service is not Service.REQUESTER:
            return False
        if snapshot.orders.paused or not (policy.tasks_per_hour and policy.tasks_per_day):
            return True
        ledger, ceiling = self._engine.mirror.ledger, policy.max_supply
        return ceiling is not None and ledger.supply(policy.issuers) + policy.reward > ceiling

    def _outdated(self, which: EventType, snapshot: Snapshot) -> Draft | None:
        """Return the profile or declaration to publish, or None if the log has it already.

        Also return None for the TaskRequester's profile while its jobs are not yet known. A draft
        that replaces an event is dated after that event.
        """
        on_log = self._engine.mirror.records.agent(self._id, ())[0]
        if which is EventType.PROFILE:
            if (
                snapshot.policy.has_jobs
                and self._service is Service.REQUESTER
                and self._demand.value is None
            ):
                return None  # A profile without the jobs would soon have to be replaced.
            extra = self._engine.config.settings.of(self._service).profile or {}
            news = self._advice.value, self._is_closed(snapshot), self._demand.value or ()
            draft = messages.profile(self._service, snapshot.policy, extra, *news)
        else:
            draft = messages.declaration(self._service, snapshot.policy)
        published = on_log.profiles if which is EventType.PROFILE else on_log.declarations
        if not published:
            return draft
        is_current = published[0].body.digest == content_digest(draft.content)
        return None if is_current else evolve(draft, after=published[0].created_at)
