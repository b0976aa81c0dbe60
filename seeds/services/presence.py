"""What each key says of itself: its profile, its declaration and its health beat."""

import math
from collections.abc import Collection

import trio
from attrs import define, evolve, field

from seeds.economy import messages
from seeds.economy.lanes import Lane, Pace
from seeds.economy.outcomes import Service
from seeds.economy.snapshot import Errand, Purpose, Snapshot
from seeds.protocol.events import Draft
from seeds.protocol.reading import content_digest
from seeds.queries.line import Line
from seeds.relay.publisher import Job
from seeds.relay.timing import Clock
from seeds.services.controls import Controls
from seeds.services.holds import Holds
from seeds.services.intake import Intake
from seeds.store.cases import Topic
from seeds.store.mirror import Mirror

_BEAT_RETRY = 10
_BEAT_CAN_WAIT = 100  # an agent reads as healthy for 300 s after one
_ADVICE_STANDS_FOR = 300
_ADVICE_LOOK_EVERY = 1


@define(eq=False)
class Presence:
    _service: Service
    _id: str
    _mirror: Mirror
    _controls: Controls
    _intake: Intake
    _holds: Holds
    _clock: Clock
    _beat_every: float
    _beat_due: float = field(init=False, default=-math.inf)
    _advice: int | None = field(init=False, default=None)
    """The bits that the profile tells newcomers to prove."""
    _advice_due: float = field(init=False, default=-math.inf)
    _checked_for: tuple[object, ...] = field(init=False, default=())
    _unchecked: list[Errand] = field(init=False, factory=list)

    @property
    def errands(self) -> Collection[Errand]:
        return Errand.PROFILE, Errand.DECLARATION, Errand.BEAT

    def note_beat(self) -> None:
        self._beat_due = trio.current_time() + self._beat_every

    def next_job(self, slowest: Pace, snapshot: Snapshot, now: float) -> Job | float:
        moment = trio.current_time()
        beat_at = self._beat_due + (_BEAT_CAN_WAIT if slowest is Pace.URGENT else 0)
        if moment >= beat_at:
            self._beat_due = moment + _BEAT_RETRY
            beat = messages.beat(round(self._clock.latency * 1000))
            return Job(beat, Purpose(Errand.BEAT, "beat", "beat", Lane.IDENTITY))
        soonest = min(beat_at - moment, self._review_advice(snapshot, now))

        # Checked once per catch-up or change, so that two instances cannot fight over a profile.
        occasion = (self._intake.suspensions, self._advice, self._controls.settings)
        if occasion != self._checked_for:
            self._checked_for, self._unchecked = occasion, [Errand.DECLARATION, Errand.PROFILE]
        for errand in list(self._unchecked):
            subject, draft = f"{self._service} {errand}", self._outdated(errand, snapshot)
            if draft is None:
                self._unchecked.remove(errand)
            elif remaining := self._holds.remaining(subject):
                soonest = min(soonest, remaining)
            elif all(purpose.subject != subject for purpose in snapshot.unconfirmed):
                digest = content_digest(draft.content)
                return Job(
                    draft, Purpose(errand, subject, errand.value, Lane.IDENTITY, basis=digest)
                )
        return soonest

    def still_wants(self, purpose: Purpose, snapshot: Snapshot, now: float) -> bool:
        draft = self._outdated(purpose.errand, snapshot)
        return draft is not None and purpose.basis in ("", content_digest(draft.content))

    def _review_advice(self, snapshot: Snapshot, now: float) -> float:
        """Returns in how long to look again."""
        has_line = self._service is Service.REQUESTER and self._mirror.cases.in_line(Topic.AGENT)
        if not has_line and self._advice is None:
            return math.inf
        moment = trio.current_time()
        if moment < self._advice_due:
            return self._advice_due - moment
        advice = Line(self._mirror, snapshot, now).advice()
        is_new, self._advice = advice != self._advice, advice
        self._advice_due = moment + (_ADVICE_STANDS_FOR if is_new else _ADVICE_LOOK_EVERY)
        return _ADVICE_STANDS_FOR if advice else math.inf  # any event brings another look

    def _outdated(self, which: Errand, snapshot: Snapshot) -> Draft | None:
        """The profile or declaration to publish, if the log's differs."""
        on_log = self._mirror.records.agent(self._id, ())[0]
        if which is Errand.PROFILE:
            extra = self._controls.settings.of(self._service).profile or {}
            draft = messages.profile(self._service, snapshot.policy, extra, self._advice)
        else:
            draft = messages.declaration(self._service, snapshot.policy)
        published = on_log.profiles if which is Errand.PROFILE else on_log.declarations
        if not published:
            return draft
        is_current = published[0].body.digest == content_digest(draft.content)
        return None if is_current else evolve(draft, after=published[0].created_at)
