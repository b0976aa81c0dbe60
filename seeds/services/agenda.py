"""All that one key publishes, most urgent first, as its publisher sees it."""

import math
from collections.abc import Collection, Sequence
from typing import Protocol

from attrs import define

from seeds.economy.lanes import Pace
from seeds.economy.outcomes import Service
from seeds.economy.reasons import Hold
from seeds.economy.snapshot import Errand, Purpose, Snapshot
from seeds.relay.publisher import Job
from seeds.relay.timing import Clock
from seeds.services.controls import Controls
from seeds.services.holds import Holds
from seeds.services.intake import Intake
from seeds.services.presence import Presence
from seeds.services.story import Story
from seeds.settings import RelaySettings
from seeds.store.cases import Key
from seeds.store.outbox import Entry

_ABOUT_A_TASK = (Errand.VERDICT, Errand.ANNOUNCEMENT, Errand.VOTE)
_ABOUT_AN_AGENT = (Errand.TASK, Errand.HINT)


class Work(Protocol):
    """One sort of thing to publish. Each decision is taken afresh, from the snapshot."""

    @property
    def errands(self) -> Collection[Errand]: ...

    def next_job(self, slowest: Pace, snapshot: Snapshot, now: float) -> Job | float:
        """A job of at least that pace, or else in how many seconds to ask again."""

    def still_wants(self, purpose: Purpose, snapshot: Snapshot, now: float) -> bool | None:
        """None until a check or a lookup has told. The snapshot leaves out this event."""


@define(eq=False)
class Agenda:
    _service: Service
    _presence: Presence
    _works: Sequence[Work]
    _controls: Controls
    _intake: Intake
    _holds: Holds
    _story: Story
    _clock: Clock

    @property
    def limits(self) -> RelaySettings:
        return self._controls.settings.relay

    def next_job(self, slowest: Pace) -> Job | float:
        snapshot, now, soonest = self._controls.snapshot(), self._clock.now(), math.inf
        for work in (self._presence, *self._works):
            found = work.next_job(slowest, snapshot, now)
            if isinstance(found, Job) or found <= 0:
                return found
            soonest = min(soonest, found)
        return soonest

    def still_wants(self, purpose: Purpose) -> bool | None:
        snapshot, now = self._controls.snapshot().without(purpose), self._clock.now()
        (work,) = (w for w in (self._presence, *self._works) if purpose.errand in w.errands)
        return work.still_wants(purpose, snapshot, now)

    def published(self, entry: Entry) -> None:
        if entry.purpose.errand is Errand.BEAT:
            self._presence.note_beat()
        else:
            self._holds.release(entry.purpose.subject)
            self._story.published(self._service, entry.event, entry.purpose, self._clock.now())

    def dropped(self, entry: Entry) -> None:
        self._story.dropped(self._service, entry.event, entry.purpose)
        if entry.hold:
            self._holds.place(entry.purpose.subject, entry.purpose.reason, entry.hold)
        self._look_again(entry.purpose)

    def keeps_failing(self, purpose: Purpose, seconds: float) -> None:
        self._holds.place(purpose.subject, purpose.reason, Hold.RELAY_REFUSED, seconds)
        self._look_again(purpose)

    def _look_again(self, purpose: Purpose) -> None:
        keys = [Key(purpose.subject, is_task=True)] if purpose.errand in _ABOUT_A_TASK else []
        keys += [Key(purpose.agent)] if purpose.errand in _ABOUT_AN_AGENT else []
        self._intake.reconcile(keys)
