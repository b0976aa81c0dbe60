"""Stores the relay's events and the commands' orders, and names the keys that each one touches."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import trio
from attrs import define, field

from seeds.core.domain.orders import ABOUT_KEYS, AGENTS_PER_ORDER, KEEP
from seeds.core.domain.reasons import BlockedReason, TaskReason
from seeds.core.domain.rotation import counts
from seeds.core.engine.activity import ActivityLog
from seeds.core.engine.config import LiveConfig, label_tasks
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.logs import log
from seeds.core.relay.timing import Clock
from seeds.core.store.checks import Contents
from seeds.core.store.events import Arrival, Filing
from seeds.core.store.mirror import Mirror
from seeds.core.store.order_book import Inbox, OrderBook
from seeds.core.store.work_items import ItemKey
from seeds.errors import Fatal
from seeds.protocol.bodies import THREAD_ROLES, Mark, Order, Request, Role
from seeds.protocol.events import Event, Kind
from seeds.protocol.reading import Reading, read

_ROWS_PER_TURN = 500
_ABOUT_ITS_AUTHOR = {Role.PROFILE, Role.DECLARATION, Role.RESULT, Role.STRAY_RESULT, Role.REPLY}
_ADDRESSED = {Role.HINT, Role.NOTICE, Role.BUYER_HINT, Role.VOTE}
_CHECKED = {Role.REQUEST, Role.RESULT}

_AGENTS_PER_LOOK = 3 * AGENTS_PER_ORDER  # More at once would hold up the event loop.


@define(eq=False)
class Ingester:
    _mirror: Mirror
    _contents: Contents
    _loop: ReconcileLoop
    _config: LiveConfig
    _activity: ActivityLog
    _clock: Clock

    def store(self, events: Sequence[Event], arrived_after: float) -> None:
        """Store the events and reconcile their keys. All take each step together, for speed."""
        now, mirror, filings = self._clock.now(), self._mirror, []
        served = self._config.policy.capabilities
        arrivals = [
            Arrival(event, read(event, served), min(max(event.created_at, arrived_after), now))
            for event in events
        ]
        with mirror.transaction(bulk=not self._loop.live):
            added = mirror.events.add(arrivals)
            self._activity.read(added.values())
            is_moderated = any(map(mirror.events.count, (Kind.FLAG, Kind.REVOCATION)))
            for seq, arrival in added.items():
                filings += self._file(arrival, seq, is_moderated)
            self._loop.reconcile(self._keys(filings))

    def store_rejected(self, claimed_id: str, kind: int) -> bool:
        with self._mirror.transaction():
            return self._mirror.events.add_rejected(claimed_id, kind)

    def store_wanted(self, event_id: str, event: Event | None) -> None:
        """Store the answer to a lookup. If we had the event already, read it again."""
        mirror = self._mirror
        with mirror.transaction():
            if event and mirror.events.has(event.id):
                reading = read(event, self._config.policy.capabilities)
                mirror.events.reread(event.id, reading)
                self._take_order(event, reading)
                self._loop.reconcile(
                    self._keys([Filing(reading.role, reading.subject, event.agent_id)])
                )
            elif event:
                self.store([event], arrived_after=0)
            waiting = mirror.wanted.close(event_id, found=event is not None)
            mirror.items.defer(ItemKey(task, is_task=True) for task in waiting)
        self._loop.wake()

    def store_order(self, order: Order, author: str | None = None) -> None:
        """Put an order into force. One with no author was given here, and the log lacks it."""
        if not counts(order, author, self._config.policy):
            return
        with self._mirror.transaction():
            if self._mirror.orders.add(order, author):
                self._apply_order(order, author)
        self._loop.wake(work_available=True)

    async def store_trust(self, scores: Mapping[str, float]) -> None:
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

    async def rest(self) -> None:
        """Let other tasks run between two calls to `store`."""
        await self._mirror.db.rest()

    def forget_the_log(self) -> None:
        self._loop.suspend()
        self._mirror.forget_the_log(self._config.policy.present_keys)
        self._config.forget_verifier_since()

    def _file(self, arrival: Arrival, seq: int, is_moderated: bool) -> list[Filing]:
        """Update what depends on a new event, and return the events to be reconciled."""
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
        if is_moderated and mirror.moderation.is_marked(event.id):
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


@define(eq=False)
class OrderReader:
    """Reads the orders in the state folder, and removes their files once the log has them."""

    _inbox: Inbox
    _book: OrderBook
    _ingester: Ingester
    _config: LiveConfig
    _tidies: bool
    """Says whether this process is the one that removes the files."""
    _read: dict[str, str] = field(init=False, factory=dict)
    """Gives the id of the order in each file that has been read."""
    _has_started: bool = field(init=False, default=False)
    _trouble: str = field(init=False, default="")

    def look(self) -> bool:
        """Take in the new orders, and say whether some are left for another look.

        The first look takes them all, since nothing may be published without them.
        """
        if not self._has_started:
            self._has_started = True
            if self._config.orders.paused:
                log.warning("issuance is paused")
            return self._take(self._inbox.order_files(), math.inf)
        try:
            names = self._inbox.order_files()
            self._tidy(names)
        except Fatal as error:  # Payments can go on, as their files are open already.
            if str(error) != self._trouble:
                log.error("cannot look for orders", error=str(error))
            self._trouble = str(error)
            return False
        self._trouble = ""
        return self._take(names, _AGENTS_PER_LOOK)

    def _take(self, names: list[str], room: float) -> bool:
        self._read = {name: self._read[name] for name in names if name in self._read}
        for name in names:
            order = None if name in self._read else self._inbox.order_in(name)
            if order and (room > 0 or len(order.ids) < AGENTS_PER_ORDER):
                room -= len(order.ids)
                self._read[name] = order.id
                self._ingester.store_order(order)
        return room <= 0

    def _tidy(self, names: list[str]) -> None:
        for name in names if self._tidies else ():
            if name in self._read and self._book.is_on_the_log(self._read[name]):
                with suppress(Fatal):  # A file that cannot be removed does no harm.
                    self._inbox.remove(name)
                    del self._read[name]
