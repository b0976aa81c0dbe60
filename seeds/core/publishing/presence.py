"""Publishes each key's profile, declaration and health beat."""

import math
from collections.abc import Callable

import trio
from attrs import define, evolve, field

from seeds.core.domain import messages
from seeds.core.domain.decisions import EventType, PendingEvent, Snapshot
from seeds.core.domain.lanes import Lane, Pace
from seeds.core.domain.messages import Demand
from seeds.core.domain.policy import Service
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.engine.retries import RetryBackoff
from seeds.core.publishing.sources import Publication
from seeds.core.relay.timing import Clock
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemType
from seeds.protocol.events import Draft
from seeds.protocol.reading import content_digest

_BEAT_RETRY = 10
_BEAT_CAN_WAIT = 100  # The relay shows an agent as healthy for 300 s after a beat.
_ADVICE_STANDS_FOR = 300
_ADVICE_LOOK_EVERY = 1
_DEMAND_STANDS_FOR = 10  # A job that comes and goes must not spend the quota on profiles.


@define(eq=False)
class Presence:
    _service: Service
    _id: str
    _mirror: Mirror
    _config: LiveConfig
    _loop: ReconcileLoop
    _retries: RetryBackoff
    _clock: Clock
    _beat_every: float
    _advise: Callable[[Snapshot, float], int | None]
    """Returns the proof of work that would move a newcomer to the front of the line."""
    _find_demand: Callable[[], Demand]
    _demand: Demand = field(init=False, default=())
    _demand_due: float = field(init=False, default=-math.inf)
    _beat_due: float = field(init=False, default=-math.inf)
    _advice: int | None = field(init=False, default=None)
    """Holds the proof of work that the profile now advises newcomers to do."""
    _advice_due: float = field(init=False, default=-math.inf)
    _checked_for: tuple[object, ...] = field(init=False, default=())
    _unchecked: list[EventType] = field(init=False, factory=list)

    event_types = (EventType.PROFILE, EventType.DECLARATION, EventType.BEAT)

    def note_beat(self) -> None:
        self._beat_due = trio.current_time() + self._beat_every

    def next_publication(
        self, slowest: Pace, snapshot: Snapshot, now: float
    ) -> Publication | float:
        moment = trio.current_time()
        beat_at = self._beat_due + (_BEAT_CAN_WAIT if slowest is Pace.URGENT else 0)
        if moment >= beat_at:
            self._beat_due = moment + _BEAT_RETRY
            beat = messages.beat(round(self._clock.latency * 1000))
            return Publication(beat, PendingEvent(EventType.BEAT, "beat", "beat", Lane.IDENTITY))
        soonest = min(
            beat_at - moment, self._review_advice(snapshot, now), self._review_demand(snapshot)
        )

        # We compare only after a catch-up or a change, or two instances would fight over it.
        occasion = (
            self._loop.suspensions,
            self._advice,
            self._demand,
            self._config.settings,
            self._is_closed(snapshot),
        )
        if occasion != self._checked_for:
            self._checked_for, self._unchecked = (
                occasion,
                [EventType.DECLARATION, EventType.PROFILE],
            )
        for event_type in list(self._unchecked):
            subject, draft = f"{self._service} {event_type}", self._outdated(event_type, snapshot)
            if draft is None:
                self._unchecked.remove(event_type)
            elif remaining := self._retries.remaining(subject):
                soonest = min(soonest, remaining)
            elif all(pending.subject != subject for pending in snapshot.unconfirmed):
                digest = content_digest(draft.content)
                return Publication(
                    draft,
                    PendingEvent(
                        event_type, subject, event_type.value, Lane.IDENTITY, basis=digest
                    ),
                )
        return soonest

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool:
        draft = self._outdated(pending.event_type, snapshot)
        return draft is not None and pending.basis in ("", content_digest(draft.content))

    def _review_advice(self, snapshot: Snapshot, now: float) -> float:
        """Update the proof of work that our profile advises, and return when to do that again."""
        has_line = self._service is Service.REQUESTER and self._mirror.items.in_line(ItemType.AGENT)
        if not has_line and self._advice is None:
            return math.inf
        moment = trio.current_time()
        if moment < self._advice_due:
            return self._advice_due - moment
        advice = self._advise(snapshot, now)
        is_new, self._advice = advice != self._advice, advice
        self._advice_due = moment + (_ADVICE_STANDS_FOR if is_new else _ADVICE_LOOK_EVERY)
        return _ADVICE_STANDS_FOR if advice else math.inf  # Any event causes another review.

    def _review_demand(self, snapshot: Snapshot) -> float:
        """Update the list of waiting jobs if that is due, and return the seconds until it is."""
        if self._service is not Service.REQUESTER or not (snapshot.policy.has_jobs or self._demand):
            return math.inf
        moment = trio.current_time()
        if moment < self._demand_due:
            return self._demand_due - moment
        demand = () if snapshot.orders.paused else self._find_demand()
        is_new, self._demand = demand != self._demand, demand
        self._demand_due = moment + (_DEMAND_STANDS_FOR if is_new else _ADVICE_LOOK_EVERY)
        return math.inf  # Any event causes another review.

    def _is_closed(self, snapshot: Snapshot) -> bool:
        """Say whether newcomers get no task until the operator acts."""
        policy = snapshot.policy
        if self._service is not Service.REQUESTER:
            return False
        if snapshot.orders.paused or not (policy.tasks_per_hour and policy.tasks_per_day):
            return True
        ceiling = policy.max_supply
        return (
            ceiling is not None
            and self._mirror.ledger.supply(policy.issuers) + policy.reward > ceiling
        )

    def _outdated(self, which: EventType, snapshot: Snapshot) -> Draft | None:
        """Return the profile or declaration to publish, or None if the log has it already."""
        on_log = self._mirror.records.agent(self._id, ())[0]
        if which is EventType.PROFILE:
            extra = self._config.settings.of(self._service).profile or {}
            draft = messages.profile(
                self._service,
                snapshot.policy,
                extra,
                self._advice,
                closed=self._is_closed(snapshot),
                demand=self._demand,
            )
        else:
            draft = messages.declaration(self._service, snapshot.policy)
        published = on_log.profiles if which is EventType.PROFILE else on_log.declarations
        if not published:
            return draft
        is_current = published[0].body.digest == content_digest(draft.content)
        return None if is_current else evolve(draft, after=published[0].created_at)
