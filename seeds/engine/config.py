"""The settings and orders in force, from which each decision takes its frozen snapshot."""

import math
from collections.abc import Sequence

from attrs import evolve

from seeds.domain.lanes import Lane
from seeds.domain.orders import Orders, standing
from seeds.domain.outcomes import Service
from seeds.domain.policy import Policy
from seeds.domain.reasons import TaskReason
from seeds.domain.snapshot import Snapshot
from seeds.settings import Settings, effective, overridden
from seeds.store.mirror import Mirror
from seeds.store.outbox import Outbox
from seeds.store.work_items import ItemKey


class LiveConfig:
    def __init__(
        self,
        mirror: Mirror,
        services: frozenset[Service],
        outboxes: Sequence[Outbox],
        settings: Settings,
        policy: Policy,
    ) -> None:
        self.services = services
        self.settings = settings
        self._mirror = mirror
        self._outboxes = outboxes
        self._snapshot = Snapshot(policy, standing(mirror.orders.given_by(policy.issuers)))
        self._store()

    @property
    def policy(self) -> Policy:
        return self._snapshot.policy

    @property
    def orders(self) -> Orders:
        return self._snapshot.orders

    def snapshot(self) -> Snapshot:
        signed = {id_: e.pending for outbox in self._outboxes for id_, e in outbox.entries.items()}
        if not signed:
            return self._snapshot
        on_the_log = self._mirror.events.held(list(signed))
        unconfirmed = [pending for id_, pending in signed.items() if id_ not in on_the_log]
        return evolve(self._snapshot, unconfirmed=unconfirmed)

    def swap(self, settings: Settings, policy: Policy) -> None:
        has_other_keys = policy.verifiers != self.policy.verifiers
        self.settings, self._snapshot = settings, evolve(self._snapshot, policy=policy)
        with self._mirror.transaction():
            self._store()
            self.apply_orders()
            if has_other_keys:
                self.forget_verifier_since()

    def find_verifier_since(self, now: float) -> None:
        """Look up when our Verifier first appeared on the log. If it has yet to, that is now."""
        if self._snapshot.verifier_since == math.inf and self.policy.verifier:
            since = self._mirror.records.first_appearance(self.policy.verifiers) or now
            self._snapshot = evolve(self._snapshot, verifier_since=min(since, now))
            self._mirror.db.remember("verifier_since", self._snapshot.verifier_since)

    def forget_verifier_since(self) -> None:
        self._snapshot = evolve(self._snapshot, verifier_since=math.inf)
        self._mirror.db.remember("verifier_since", None)

    def apply_orders(self) -> None:
        """After the order book has changed: have each case that this bears on looked at again."""
        items, old = self._mirror.items, self.orders
        new = standing(self._mirror.orders.given_by(self.policy.issuers))
        self._snapshot = evolve(self._snapshot, orders=new)
        items.defer(map(ItemKey, old.differences(new)))
        for agent in old.ignored.keys() - new.ignored.keys():
            items.defer_waiting_on(agent, TaskReason.IGNORED)
        if old.ignored.keys() != new.ignored.keys():
            items.defer_lane(Lane.CROWD)  # ignored keys are no part of anyone's crowd

    def _store(self) -> None:
        """Where commands read it."""
        with self._mirror.transaction():
            self._mirror.adopt(self.policy, self.services)
            self._mirror.db.remember("settings", effective(self.settings))
            self._mirror.db.remember("overridden", overridden(self.settings))
            self._mirror.db.remember("file", self.settings.file and str(self.settings.file))
