"""The TaskRequester's kind 9s, which take back tasks that flags have made to pay again."""

import math
from collections.abc import Collection

from attrs import define

from seeds.domain.lanes import Lane, Pace
from seeds.domain.reasons import TaskReason
from seeds.domain.snapshot import EventType, PendingEvent, Snapshot
from seeds.engine.isolation import FaultIsolation
from seeds.engine.loop import ReconcileLoop
from seeds.engine.retries import revocation_subject
from seeds.engine.settlements import Settlements
from seeds.publishing.sources import Publication
from seeds.requester import messages
from seeds.requester.rules.revocation import must_revoke
from seeds.store.mirror import Mirror
from seeds.store.work_items import ItemKey, ItemType


@define(eq=False)
class Revocations:
    _mirror: Mirror
    _loop: ReconcileLoop
    _isolation: FaultIsolation

    @property
    def event_types(self) -> Collection[EventType]:
        return (EventType.REVOCATION,)

    def next_publication(
        self, slowest: Pace, snapshot: Snapshot, now: float
    ) -> Publication | float:
        under_way = {p.basis for p in snapshot.unconfirmed if p.event_type in self.event_types}
        head = self._mirror.items.first(ItemType.ISSUED, skip=under_way)
        if head is None or head.lane.pace > slowest:
            return math.inf
        key = ItemKey(head.subject, is_task=True)
        pending = PendingEvent(
            EventType.REVOCATION,
            revocation_subject(key.id),
            TaskReason.HIDDEN.value,
            Lane.REVOCATION,
            basis=key.id,
        )
        if self._isolation.attempt(key, lambda: self.still_wants(pending, snapshot, now)):
            return Publication(messages.revocation(key.id), pending)
        self._loop.reconcile([key])
        return 0

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool:
        task = Settlements(self._mirror).settlement(pending.basis, snapshot.policy)
        return task is not None and must_revoke(task, snapshot.policy, now)
