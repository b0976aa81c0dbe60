"""Where all that changes the mirror comes in: store it, reconcile what it touches, wake the rest.

While catching up, reconciling is put off until the log is whole. The keys are saved with the
events, so a crash loses none.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import trio

from seeds.economy.policy import Policy
from seeds.economy.reasons import Hold, TaskReason
from seeds.protocol.bodies import THREAD_ROLES, Mark, Order, Request, Role
from seeds.protocol.events import Event, Kind
from seeds.protocol.reading import Reading, read
from seeds.relay.timing import Clock, Signals, wait
from seeds.services.controls import Controls
from seeds.services.reconciler import Reconciler
from seeds.services.story import Story
from seeds.settings import Settings
from seeds.store.cases import Key
from seeds.store.contents import Contents
from seeds.store.events import Filing
from seeds.store.mirror import Mirror
from seeds.store.wanted import Need

_KEYS_PER_TURN_CATCHING_UP = 50
_KEYS_PER_TURN = 10
_ROWS_PER_TURN = 500
_ABOUT_ITS_AUTHOR = {Role.PROFILE, Role.DECLARATION, Role.RESULT, Role.STRAY_RESULT, Role.REPLY}
_ADDRESSED = {Role.HINT, Role.NOTICE, Role.VOTE}
_CHECKED = {Role.REQUEST, Role.RESULT}


class Intake:
    def __init__(
        self,
        mirror: Mirror,
        contents: Contents,
        reconciler: Reconciler,
        controls: Controls,
        story: Story,
        clock: Clock,
        signals: Signals,
    ) -> None:
        self._mirror = mirror
        self._contents = contents
        self._reconciler = reconciler
        self._controls = controls
        self._story = story
        self._clock = clock
        self._signals = signals
        self.live = False
        self.suspensions = 0
        with mirror.transaction():
            mirror.cases.defer_at([*Hold])  # the holds themselves did not survive the restart

    @property
    def policy(self) -> Policy:
        return self._controls.policy

    def store(self, events: Sequence[Event], arrived_after: float) -> None:
        now, mirror, filings = self._clock.now(), self._mirror, []
        with mirror.transaction():
            for event in events:
                reading, seen_at = read(event), min(max(event.created_at, arrived_after), now)
                seq = mirror.events.add(event, reading, seen_at)
                if seq is not None:
                    self._story.read(event, reading)
                    filings += self._file(event, reading, seq, seen_at)
            self.reconcile(self._keys(filings))

    def store_rejected(self, claimed_id: str, kind: int) -> bool:
        with self._mirror.transaction():
            return self._mirror.events.add_rejected(claimed_id, kind)

    def store_wanted(self, event_id: str, event: Event | None) -> None:
        """The relay's answer to a lookup. We may hold the event already, read in part."""
        mirror = self._mirror
        with mirror.transaction():
            if event and mirror.events.has(event.id):
                reading = read(event)
                mirror.events.reread(event.id, reading)
                self._take_order(event, reading)
                self.reconcile(self._keys([Filing(reading.role, reading.subject, event.agent_id)]))
            elif event:
                self.store([event], arrived_after=0)
            waiting = mirror.wanted.close(event_id, found=event is not None)
            mirror.cases.defer(Key(task, is_task=True) for task in waiting)
        self._wake()

    def store_order(self, order: Order, author: str | None = None) -> None:
        """With no author, it was given on this host, and holds before the log has it."""
        with self._mirror.transaction():
            if self._mirror.orders.add(order, author):
                was_paused = self._controls.orders.paused
                self._controls.apply_orders()
                self._story.ordered(order, was_paused, self._controls.orders.paused, not author)
        self._wake(chores=True)

    async def store_trust(self, scores: Mapping[str, float]) -> None:
        marks, cases = self._mirror.marks, self._mirror.cases
        after: str | None = ""
        while after is not None:
            with self._mirror.transaction():
                after = marks.set_trust(scores, after, _ROWS_PER_TURN)
            await trio.lowlevel.checkpoint()
        while changed := marks.next_unapplied():
            (agent, score), last = changed, ""
            while targets := marks.targets_of(agent, last, _ROWS_PER_TURN):
                with self._mirror.transaction():
                    cases.defer(self._keys(filter(None, map(marks.apply, targets))))
                last = targets[-1]
                await trio.lowlevel.checkpoint()
            with self._mirror.transaction():
                cases.defer_waiting_on(agent, TaskReason.LOW_TRUST, score)
                cases.defer_waiting_on(agent, Hold.FETCHING)
                marks.note_applied(agent)
            await trio.lowlevel.checkpoint()
        self._wake()

    def reconcile(self, keys: Iterable[Key]) -> None:
        with self._mirror.transaction():
            if self.live:
                self._reconcile(keys)
            else:
                self._mirror.cases.defer(self._reconciler.resolve(keys, self.policy))
        self._wake()

    def swap(self, settings: Settings, policy: Policy) -> None:
        self._controls.swap(settings, policy)
        if self._mirror.wanted.first(Need.BEFORE_DECIDING):  # a new issuer's orders
            self.suspend()
            self._signals.doubt.fire()
        self._wake(chores=True)

    def reconsider(self) -> None:
        self._mirror.cases.defer_all()
        self._wake()

    def suspend(self) -> None:
        self.live = False
        self.suspensions += 1

    async def resume(self, suspensions: int) -> None:
        """Unless something has called for another sweep since this one began."""
        await self.reconcile_deferred(rescans=False)  # a rescan can go on beside live work
        self._mirror.db.shrink_cache()
        if suspensions == self.suspensions:
            self.live = True
            self._story.caught_up()
            self._wake(chores=True)
        else:
            self._signals.doubt.fire()

    async def reconcile_deferred(self, *, rescans: bool = True) -> None:
        while self._reconcile_some(_KEYS_PER_TURN_CATCHING_UP, rescans):
            await trio.lowlevel.checkpoint()

    def forget_the_log(self) -> None:
        self.suspend()
        self._mirror.forget_the_log(self.policy.issuers)
        self._controls.leave_office()

    async def run(self) -> None:
        """Reconciles what has fallen due, and what was put off."""
        cases = self._mirror.cases
        while True:
            changed, now = self._signals.changed.upcoming, self._clock.now()
            due = cases.next_due() if self.live else None
            if due is not None and due <= now:
                self.reconcile(cases.due_by(now, _KEYS_PER_TURN))
            elif not (self.live and cases.may_have_deferred):
                await wait(changed, math.inf if due is None else due - now)
                continue
            if self._reconcile_some(_KEYS_PER_TURN):
                self._wake()
            await trio.lowlevel.checkpoint()

    def _reconcile_some(self, limit: int, rescans: bool = True) -> bool:
        with self._mirror.transaction():
            keys = self._mirror.cases.take_deferred(limit, rescans)
            self._reconcile(keys)
        return bool(keys)

    def _reconcile(self, keys: Iterable[Key]) -> None:
        now = self._clock.now()
        self._controls.take_office(now)
        found = self._reconciler.reconcile(keys, self._controls.snapshot(), now, self.live)
        self._story.tell(found.news, self.live)
        if found.has_chores:
            self._signals.chores.fire()

    def _file(self, event: Event, reading: Reading, seq: int, seen_at: float) -> list[Filing]:
        """Returns the events whose subjects must be reconciled."""
        mirror, body = self._mirror, reading.body
        if isinstance(body, Mark):
            return mirror.marks.add(event, body.targets, seen_at)
        if isinstance(body, Request):
            mirror.ledger.add_task(seq, event, body)
        # A catch-up goes back in time, so once the cache is full it holds the newest.
        if reading.role in _CHECKED and (self.live or not self._contents.is_full):
            self._contents.put(event.id, event.content)
        has_marks = mirror.events.count(Kind.FLAG) or mirror.events.count(Kind.REVOCATION)
        if has_marks and mirror.marks.is_marked(event.id):
            mirror.marks.apply(event.id)
        self._take_order(event, reading)
        return [Filing(reading.role, reading.subject, event.agent_id)]

    def _take_order(self, event: Event, reading: Reading) -> None:
        if isinstance(reading.body, Order) and event.agent_id in self.policy.issuers:
            self.store_order(reading.body, event.agent_id)

    def _keys(self, filings: Iterable[Filing]) -> Iterator[Key]:
        policy = self.policy
        for role, subject, author in filings:
            if subject and role in THREAD_ROLES:
                yield Key(subject, is_task=True)
            elif subject and role in _ADDRESSED and policy.is_ours(author):
                yield Key(subject)
            if role in _ABOUT_ITS_AUTHOR or (role == Role.REQUEST and not policy.is_ours(author)):
                yield Key(author)

    def _wake(self, *, chores: bool = False) -> None:
        self._signals.changed.fire()
        if chores:
            self._signals.chores.fire()
