"""Where verified events enter: store them, review what they touch, wake the publishers.

While catching up, reviews are put off until the log is whole. The list of them is saved with the
events, so a crash loses none.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import trio

from seeds.economy import hints
from seeds.monitoring.metrics import Metrics
from seeds.protocol.bodies import Mark, Reading, Request, read
from seeds.protocol.events import Defect, Event, Kind
from seeds.relay.timing import Clock, Signal, wait
from seeds.services.holds import LONGEST_HOLD
from seeds.services.reviewer import Reviewer
from seeds.store.cases import Subject

_REVIEWS_PER_TURN_CATCHING_UP = 500
_REVIEWS_PER_TURN = 10


class Intake:
    def __init__(self, reviewer: Reviewer, clock: Clock, changed: Signal, metrics: Metrics) -> None:
        self._reviewer = reviewer
        self._mirror = reviewer.inquiry.mirror
        self._clock = clock
        self._changed = changed
        self._metrics = metrics
        self.watchers: dict[str, Callable[[Event], None]] = {}
        """By author: told of each new event before it is reviewed."""
        self.on_resume: list[Callable[[], None]] = []
        self._is_first_catch_up = True
        # Holds and requests to plug-ins did not survive the restart, so look at those cases again.
        self._mirror.cases.hasten(due_before=clock.now() + LONGEST_HOLD)

    @property
    def live(self) -> bool:
        return self._reviewer.live

    def store(self, events: Sequence[Event], arrived_after: float) -> None:
        now, mirror = self._clock.now(), self._mirror
        touched: dict[tuple[str, bool], None] = {}
        with mirror.db.transaction():
            for event in events:
                reading = read(event)
                seen_at = min(max(event.created_at, arrived_after), now)
                seq = mirror.log.add(event, reading, seen_at)
                if seq is None:
                    continue
                if isinstance(reading.body, Request):
                    mirror.books.add_task(seq, event, reading.body)
                self._count(event, reading)
                if event.agent_id in self.watchers:
                    self.watchers[event.agent_id](event)
                if isinstance(reading.body, Mark):
                    touched.update(dict.fromkeys(self._marked(reading.body.targets)))
                elif reading.subject:
                    touched[_about(event.kind, reading.subject, event.agent_id)] = None
            self._touch(list(touched), now)
        self.wake()

    def store_trust(self, scores: Mapping[str, float]) -> None:
        with self._mirror.db.transaction():
            affected = self._mirror.log.set_trust(scores)
            self._touch(list(self._marked(affected)), self._clock.now())
        self.wake()

    def suspend(self) -> None:
        self._reviewer.live = False

    async def resume(self) -> None:
        if self._is_first_catch_up and self._reviewer.on_slip:
            self._recall_slips()
        self._is_first_catch_up = False
        while True:
            with self._mirror.db.transaction():
                subjects = self._mirror.cases.take_deferred(_REVIEWS_PER_TURN_CATCHING_UP)
                self._reviewer.review(subjects, self._clock.now())
            if len(subjects) < _REVIEWS_PER_TURN_CATCHING_UP:
                break
            await trio.lowlevel.checkpoint()
        self._mirror.db.shrink_cache()
        self._reviewer.live = True
        for resumed in self.on_resume:
            resumed()
        self.wake()

    def forget_everything(self) -> None:
        self.suspend()
        self._mirror.forget_everything()

    def wake(self) -> None:
        self._changed.fire()

    async def run_timers(self) -> None:
        cases = self._mirror.cases
        while True:
            changed, now = self._changed.upcoming, self._clock.now()
            due = cases.next_due() if self.live else None
            if due is None or due > now:
                await wait(changed, math.inf if due is None else due - now)
                continue
            with self._mirror.db.transaction():
                for subject, service in cases.due_by(now, _REVIEWS_PER_TURN):
                    self._reviewer.review_case(service, subject, now)
            self.wake()
            await trio.lowlevel.checkpoint()

    def _recall_slips(self) -> None:
        """Owed hints did not survive the restart, so review whatever may have been a slip."""
        now, kinds = self._clock.now(), (Kind.DECLARATION, Kind.RESULT)
        recent = self._mirror.log.subjects_since(now - hints.FRESH_FOR, kinds)
        with self._mirror.db.transaction():
            self._touch([_about(*row) for row in recent], now)

    def _count(self, event: Event, reading: Reading) -> None:
        self._metrics.events_by_kind[event.kind].inc()
        if not reading.well_formed:
            self._metrics.events_rejected.labels(Defect.BAD_CONTENT).inc()

    def _marked(self, event_ids: Sequence[str]) -> Iterator[tuple[str, bool]]:
        for kind, subject, author in filter(None, map(self._mirror.log.subject_of, event_ids)):
            if subject:
                yield _about(kind, subject, author)

    def _touch(self, touched: Sequence[tuple[str, bool]], now: float) -> None:
        found = (
            self._reviewer.subject_of_task(subject) if is_task else Subject(subject, False)
            for subject, is_task in touched
        )
        subjects = dict.fromkeys(filter(None, found))
        if self.live:
            self._reviewer.review(subjects, now)
        else:
            self._mirror.cases.defer(subjects)


def _about(kind: int, subject: str, author: str) -> tuple[str, bool]:
    """The subject, and whether it is a task. A result with no task is about its author."""
    return subject, kind >= Kind.TASK and subject != author
