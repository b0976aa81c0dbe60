"""What both services do: keep their profile current, send a beat, and take their cases in turn."""

import math
from abc import ABC, abstractmethod
from collections import Counter

from attrs import evolve, frozen

from seeds.economy import messages
from seeds.economy.outcomes import Priority, Service
from seeds.economy.reasons import Reason
from seeds.monitoring.logs import log
from seeds.protocol.bodies import content_digest
from seeds.protocol.events import Draft, Event, Kind
from seeds.protocol.keys import Key
from seeds.relay.pacer import WINDOW, Pacer
from seeds.relay.publisher import Job, Link, Publisher
from seeds.relay.timing import Cadence
from seeds.services.catalogue import Catalogue
from seeds.services.reviewer import Reviewer
from seeds.settings import Settings
from seeds.store.outbox import Entry, Outbox, Purpose

FRESH_FOR = 600
"""How long an unsent event is resent, before one with a present date replaces it."""

_BEAT_RETRY = 10
_DUPLICATE_REMEMBERED = 3600
_STALE_CASES_PER_TURN = 20


@frozen
class Workplace:
    """What the services of one process share."""

    settings: Settings
    reviewer: Reviewer
    catalogue: Catalogue
    link: Link
    cadence: Cadence


class Duty(ABC):
    service: Service

    def __init__(self, key: Key, outbox: Outbox, workplace: Workplace) -> None:
        reviewer, link, relay = workplace.reviewer, workplace.link, workplace.settings.relay
        profile = workplace.settings.of(self.service).profile
        self.key = key
        self.outbox = outbox
        self.reviewer = reviewer
        self.inquiry = reviewer.inquiry
        self.mirror = reviewer.inquiry.mirror
        self.policy = reviewer.inquiry.policy
        self.link = link
        self.log = log.bind(service=self.service.value)
        self.totals: Counter[Reason] = Counter()
        pacer = Pacer(relay.events_per_minute)
        self.publisher = Publisher(self.service, key, outbox, self, link, pacer, relay.max_pow_bits)
        self._beat_every = workplace.cadence.beat
        self._beat_due = -math.inf
        self._identity = {
            Reason.PROFILE: messages.profile(self.service, self.policy, profile or {}),
            Reason.DECLARATION: messages.declaration(self.service, self.policy),
        }
        self._unverified: list[Reason] = []
        self._started_at = math.inf
        self._duplicate_seen_at = -math.inf
        for event_id in self.mirror.log.held(list(outbox.entries)):
            outbox.confirm(event_id)

    @abstractmethod
    def next_work(self, lowest: Priority, now: float) -> Job | float: ...

    @abstractmethod
    def still_wants_work(self, purpose: Purpose, now: float) -> bool: ...

    @abstractmethod
    def job_for(self, subject: str, since: float, lowest: Priority, now: float) -> Job | None:
        """Decide again. None if there is now nothing to publish at that priority."""

    @abstractmethod
    def count(self, entry: Entry, now: float) -> None: ...

    @property
    def has_duplicate(self) -> bool:
        return self.link.clock.now() < self._duplicate_seen_at + _DUPLICATE_REMEMBERED

    def resumed(self) -> None:
        # Checked once per catch-up, so that two instances cannot fight over the profile.
        self._unverified = list(self._identity)
        now = self.link.clock.now()
        if self._started_at == math.inf:
            self._started_at = now
            # Before a restart we may have used quota. Beats and resends left no trace on the log.
            dates = self.mirror.log.dates_by(self.key.id, now - WINDOW - 2)
            untraced = [now] * min(2, self.publisher.pacer.limit // 10) if dates else []
            self.publisher.pacer.assume_sent([*(min(d + 2, now) for d in dates), *untraced])

    def saw_own(self, event: Event) -> None:
        if event.id in self.outbox.entries:
            self.publisher.confirm(event.id)
        elif (
            self.link.sink.live
            and event.created_at >= int(self._started_at)
            and event.id not in self.publisher.signed
        ):
            self._duplicate_seen_at = self.link.clock.now()
            self.log.error(
                "another process is signing with our key: stop one of the two instances",
                kind=event.kind,
                id=event.id,
            )

    def next_job(self, lowest: Priority, now: float) -> Job | float:
        if now >= self._beat_due:
            self._beat_due = now + _BEAT_RETRY
            beat = messages.beat(round(self.link.follower.latency * 1000))
            return Job(beat, Purpose("beat", Reason.PROFILE, Priority.NEWCOMER, FRESH_FOR))
        wake_at = self._beat_due
        for reason in list(self._unverified):
            subject, draft = f"{self.service} {reason}", self._outdated(reason)
            if draft is None:
                self._unverified.remove(reason)
            elif now < self.reviewer.holds.until(subject):
                wake_at = min(wake_at, self.reviewer.holds.until(subject))
            elif subject not in self.outbox.subjects():
                return Job(draft, Purpose(subject, reason, Priority.NEWCOMER, FRESH_FOR))
        work = self.next_work(lowest, now)
        return work if isinstance(work, Job) else min(work, wake_at)

    def first_in_line(self, lowest: Priority, now: float) -> Job | float:
        busy = self.outbox.subjects()
        for _ in range(_STALE_CASES_PER_TURN):
            first = self.mirror.cases.first_in_line(self.service, lowest, busy)
            if first is None:
                return math.inf
            if job := self.job_for(*first, lowest, now):
                return job
            self.reviewer.review_case(self.service, first[0], now)
        return now

    def still_wants(self, purpose: Purpose, now: float) -> bool:
        if purpose.reason in self._identity:
            return self._outdated(purpose.reason) is not None
        return self.still_wants_work(purpose, now)

    def published(self, entry: Entry) -> None:
        event, purpose, now = entry.event, entry.purpose, self.link.clock.now()
        if event.kind == Kind.BEAT:
            self._beat_due = now + self._beat_every
            return
        self.reviewer.holds.release(purpose.subject)
        self.totals[purpose.reason] += 1
        self.count(entry, now)
        self.log.info(
            "would publish" if event.id in self.mirror.log.rehearsed else "published",
            kind=event.kind,
            reason=purpose.reason.value,
            subject=purpose.subject,
            id=event.id,
        )

    def refused(self, purpose: Purpose, reason: Reason, until: float | None = None) -> None:
        now = self.link.clock.now()
        self.reviewer.holds.place(purpose.subject, purpose.reason, reason, now, until)
        if self.mirror.cases.get(self.service, purpose.subject):
            self.reviewer.review_case(self.service, purpose.subject, now)
        self.link.changed.fire()

    def _outdated(self, which: Reason) -> Draft | None:
        """The profile or declaration to publish, if the log's differs."""
        draft, on_log = self._identity[which], self.mirror.log.agent(self.key.id)
        current = (
            on_log.profile if which is Reason.PROFILE else next(iter(on_log.declarations), None)
        )
        if current is None:
            return draft
        same = current.body.digest == content_digest(draft.content)
        return None if same else evolve(draft, after=current.created_at)
