"""Stores events and the operator's orders, and names the agents and tasks that each touches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import trio
from attrs import define

from seeds.core.domain.orders import ABOUT_KEYS, KEEP
from seeds.core.domain.reasons import BlockedReason, TaskReason
from seeds.core.domain.rotation import counts
from seeds.core.engine.activity import ActivityLog
from seeds.core.engine.config import LiveConfig, label_tasks
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.relay.timing import Clock
from seeds.core.store.checks import Contents
from seeds.core.store.events import Arrival, Filing
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemKey
from seeds.protocol.bodies import THREAD_ROLES, Mark, Order, Request, Role
from seeds.protocol.events import Event
from seeds.protocol.reading import Reading, read

_ROWS_PER_TURN = 500
_ABOUT_ITS_AUTHOR = {Role.PROFILE, Role.DECLARATION, Role.RESULT, Role.STRAY_RESULT, Role.REPLY}
_ADDRESSED = {Role.HINT, Role.NOTICE, Role.BUYER_HINT, Role.VOTE}
_CHECKED = {Role.REQUEST, Role.RESULT}


@define(eq=False)
class Ingester:
    _mirror: Mirror
    _contents: Contents
    _loop: ReconcileLoop
    _config: LiveConfig
    _activity: ActivityLog
    _clock: Clock

    def store(self, events: Sequence[Event], arrived_after: float) -> None:
        """Store the events, and reconcile the agents and tasks that they touch.

        `arrived_after` is the earliest time at which the events can have reached the relay.

        Events that the mirror already has are skipped. An operator's order among the rest is put
        into force. While the loop is suspended, the agents and tasks are only saved for later.
        """
        now, mirror, filings = self._clock.now(), self._mirror, []
        served = self._config.policy.capabilities
        arrivals = [
            Arrival(event, read(event, served), min(max(event.created_at, arrived_after), now))
            for event in events
        ]
        with mirror.transaction(bulk=not self._loop.live):
            added = mirror.events.add(arrivals)
            self._activity.read(added.values())
            for seq, arrival in added.items():
                filings += self._file(arrival, seq)
            self._loop.reconcile(self._keys(filings))

    def store_wanted(self, event_id: str, event: Event | None) -> None:
        """Store an event that was looked up by id, and requeue the tasks that waited for it.

        `event` is None if the relay does not have it. An event that is already stored is parsed
        again.
        """
        mirror = self._mirror
        with mirror.transaction():
            if event and mirror.events.has(event.id):
                reading = read(event, self._config.policy.capabilities)
                mirror.events.reread(event.id, reading)
                self._take_order(event, reading)
                filing = Filing(reading.role, reading.subject, event.agent_id)
                self._loop.reconcile(self._keys([filing]))
            elif event:
                self.store([event], arrived_after=0)
            waiting = mirror.wanted.close(event_id, found=event is not None)
            mirror.items.defer(ItemKey(task, is_task=True) for task in waiting)
        self._loop.wake()

    def store_order(self, order: Order, author: str | None = None) -> None:
        """Put an operator's order into force. `author` is None if it came from a local command.

        Nothing happens if `author` may not give the order, or if the mirror already has it.
        """
        if not counts(order, author, self._config.policy):
            return
        with self._mirror.transaction():
            if self._mirror.orders.add(order, author):
                self._apply_order(order, author)
        self._loop.wake(work_available=True)

    async def store_trust(self, scores: Mapping[str, float]) -> None:
        """Store the relay's trust scores, and requeue the agents and tasks that they affect.

        The work is done in short transactions, so that other work can run in between.
        """
        moderation, items = self._mirror.moderation, self._mirror.items
        after: str | None = ""
        while after is not None:
            with self._mirror.transaction():
                after = moderation.set_trust(scores, after, _ROWS_PER_TURN)
            await trio.lowlevel.checkpoint()
        while changed := moderation.next_unapplied():
            (agent, score), last = changed, ""
            while targets := moderation.targets_of(agent, last, _ROWS_PER_TURN):
                with self._mirror.transaction():
                    items.defer(self._keys(filter(None, map(moderation.apply, targets))))
                last = targets[-1]
                await trio.lowlevel.checkpoint()
            with self._mirror.transaction():
                items.defer_waiting_on(agent, TaskReason.LOW_TRUST, score)
                items.defer_waiting_on(agent, BlockedReason.FETCHING)
                moderation.note_applied(agent)
            await trio.lowlevel.checkpoint()
        self._loop.wake()

    def forget_the_log(self) -> None:
        """Empty the mirror, because the relay has lost events that are in it.

        Decisions stop until a sweep has read the log again. Our own orders are kept, to be sent
        again.
        """
        self._loop.suspend()
        self._mirror.forget_the_log(self._config.policy.present_keys)
        self._config.forget_verifier_since()

    def _file(self, arrival: Arrival, seq: int) -> list[Filing]:
        """Record what a newly stored event changes, such as a new task, a flag or an order.

        Return a `Filing` for each event that is affected, so that its agent or task can be
        reconciled. That is the new event itself, or for a flag or a revocation, the events that it
        is aimed at.
        """
        event, reading, seen_at = arrival
        mirror, body = self._mirror, reading.body
        if isinstance(body, Mark):
            return mirror.moderation.add(event, body.targets, seen_at)
        if isinstance(body, Request):
            mirror.ledger.add_task(seq, event, body)
            if event.agent_id in self._config.policy.retired:
                label_tasks(mirror, self._config.policy, [event.id])
        # A catch-up goes back in time, so once the cache is full it holds the newest.
        if reading.role in _CHECKED and (self._loop.live or not self._contents.is_full):
            self._contents.put(event.id, event.content)
        if mirror.moderation.is_marked(event.id):
            mirror.moderation.apply(event.id)
        self._take_order(event, reading)
        return [Filing(reading.role, reading.subject, event.agent_id)]

    def _take_order(self, event: Event, reading: Reading) -> None:
        if isinstance(reading.body, Order):
            self.store_order(reading.body, event.agent_id)

    def _apply_order(self, order: Order, author: str | None) -> None:
        config, was_paused = self._config, self._config.orders.paused
        if order.verb not in ABOUT_KEYS:
            config.apply_order(order)
            self._activity.ordered(order, was_paused, config.orders.paused, not author)
        elif order.verb in KEEP.values():
            config.apply_kept(order.ids)
        elif author is None or config.policy.present_keys & {author, *order.ids[:1]}:
            self._loop.apply_settings(config.settings, config.configured)

    def _keys(self, filings: Iterable[Filing]) -> Iterator[ItemKey]:
        policy = self._config.policy
        for role, subject, author in filings:
            if subject and role in THREAD_ROLES:
                yield ItemKey(subject, is_task=True)
            elif subject and role in _ADDRESSED and policy.is_ours(author):
                yield ItemKey(subject, is_task=role == Role.BUYER_HINT)
            if role in _ABOUT_ITS_AUTHOR or (role == Role.REQUEST and not policy.is_ours(author)):
                yield ItemKey(author)
