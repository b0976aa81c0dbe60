"""Runs the reconcile loop, which keeps the ledger and every work item up to date.

A key here is an `ItemKey`: an agent with all its bootstraps, or any other task. Each change names
the keys that it touches, and `reconcile` works those keys out again from the mirror. The result is
a work item for each: a reason, perhaps a place in a line, and perhaps a time to look again. The
publishers take their work from those lines.

The loop is either live or suspended. While it is live, a key is reconciled in the transaction that
stored its event. It is suspended at the start, and whenever the mirror may lack events. Keys are
then only saved for later, beside their events, so that a crash loses none. The follower resumes the
loop once a sweep has made the mirror whole.

Nothing polls the work items. Whatever an item waits for must reconcile its key: an event, a check,
a lookup or an order. `run` serves the rest, which are timers that fall due and keys that were put
off. It takes a few at a time, so that a long backlog never holds up a newcomer.
"""

import math
from collections.abc import Iterable

import trio
from attrs import define

from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import BlockedReason
from seeds.core.engine.activity import ActivityLog
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.reconciler import Batch, Reconciler
from seeds.core.relay.timing import Clock, Signals, wait
from seeds.core.store.events import Need
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemKey
from seeds.settings.table import Settings

_KEYS_PER_TURN_CATCHING_UP = 50
_KEYS_PER_TURN = 10


@define(eq=False)
class ReconcileLoop:
    _mirror: Mirror
    _reconciler: Reconciler
    _config: LiveConfig
    _activity: ActivityLog
    _clock: Clock
    _signals: Signals
    live: bool = False
    suspensions: int = 0
    """Counts the calls to `suspend`, so that a sweep can tell if one came while it ran."""

    def __attrs_post_init__(self) -> None:
        self._mirror.items.defer_at([*BlockedReason])  # Retries live in memory, and are gone.

    async def wait_until_live(self) -> None:
        await self._signals.changed.until(lambda: self.live)

    def reconcile(self, keys: Iterable[ItemKey]) -> None:
        """Decide again about these agents and tasks, or save them for later if we are suspended."""
        with self._mirror.transaction():
            if self.live:
                self._reconcile(keys)
            else:
                self._mirror.items.defer(self._reconciler.resolve(keys, self._config.policy))
        self.wake()

    def apply_settings(self, settings: Settings, policy: Policy) -> None:
        retired = self._config.policy.retired
        self._config.swap(settings, policy)
        # A new key's orders must all be read before anything is decided.
        has_unread_orders = self._mirror.wanted.first(Need.BEFORE_DECIDING)
        if retired != self._config.policy.retired or has_unread_orders:
            self.resync()
        self.wake(work_available=True)

    def suspend(self) -> None:
        self.live = False
        self.suspensions += 1

    def resync(self) -> None:
        """Stop deciding, and ask for the sweep after which decisions resume."""
        self.suspend()
        self._signals.resync_needed.fire()

    async def resume(self, suspensions: int) -> None:
        """Reconcile the keys that were put off, and then make the loop live.

        `suspensions` is the value that `self.suspensions` had when the sweep began. If the loop has
        been suspended again since then, ask for another sweep instead.
        """
        await self.reconcile_deferred(rescans=False)  # A rescan can go on beside live work.
        if suspensions == self.suspensions:
            self.live = True
            self._activity.is_cold = False
            self.wake(work_available=True)
        else:
            self._signals.resync_needed.fire()

    async def reconcile_deferred(self, *, rescans: bool = True) -> None:
        while self._reconcile_some(_KEYS_PER_TURN_CATCHING_UP, rescans, bulk=True):
            await self._mirror.db.rest()
        await self._mirror.db.end_bulk()

    async def run(self) -> None:
        """Reconcile the keys whose timers have fallen due, and those that were put off."""
        items = self._mirror.items
        while True:
            changed, now = self._signals.changed.upcoming, self._clock.now()
            due = items.next_due() if self.live else None
            if due is not None and due <= now:
                self.reconcile(items.due_by(now, _KEYS_PER_TURN))
            elif not (self.live and items.has_deferred()):
                await wait(changed, math.inf if due is None else due - now)
                continue
            if self._reconcile_some(_KEYS_PER_TURN):
                self.wake()
            await trio.lowlevel.checkpoint()

    def _reconcile_some(self, limit: int, rescans: bool = True, *, bulk: bool = False) -> bool:
        with self._mirror.transaction(bulk=bulk):
            keys = self._mirror.items.take_deferred(limit, rescans)
            self._reconcile(keys)
        return bool(keys)

    def _reconcile(self, keys: Iterable[ItemKey]) -> None:
        now = self._clock.now()
        self._config.find_verifier_since(now)
        batch = Batch(self._config.snapshot(), now, self.live)
        self._reconciler.reconcile(keys, batch)
        self._activity.record(batch.changes, self.live)
        if batch.has_work:
            self._signals.work_available.fire()

    def wake(self, *, work_available: bool = False) -> None:
        self._signals.changed.fire()
        if work_available:
            self._signals.work_available.fire()
