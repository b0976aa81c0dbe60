"""The settings and orders in force, from which each decision takes its frozen snapshot."""

import math
from collections.abc import Sequence

from attrs import evolve

from seeds.economy import messages
from seeds.economy.lanes import Lane
from seeds.economy.orders import Orders, standing
from seeds.economy.outcomes import Service
from seeds.economy.policy import Policy
from seeds.economy.reasons import TaskReason
from seeds.economy.snapshot import Snapshot
from seeds.queries.office import declared_terms_at
from seeds.settings import Settings, effective, overridden
from seeds.store.cases import Key
from seeds.store.mirror import Mirror
from seeds.store.outbox import Outbox


class Controls:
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
        signed = {id_: e.purpose for outbox in self._outboxes for id_, e in outbox.entries.items()}
        if not signed:
            return self._snapshot
        on_the_log = self._mirror.events.held(list(signed))
        unconfirmed = [purpose for id_, purpose in signed.items() if id_ not in on_the_log]
        return evolve(self._snapshot, unconfirmed=unconfirmed)

    def swap(self, settings: Settings, policy: Policy) -> None:
        terms = [messages.declaration(Service.VERIFIER, p) for p in (self.policy, policy)]
        self.settings, self._snapshot = settings, evolve(self._snapshot, policy=policy)
        with self._mirror.transaction():
            self._store()
            self.apply_orders()
            if terms[0] != terms[1]:
                self.leave_office()

    def take_office(self, now: float) -> None:
        """What stands passed by now was not ours to judge, unless the log says that it was."""
        if self._snapshot.in_office_since == math.inf and self.policy.verifier:
            since = declared_terms_at(self._mirror, self.policy) or now
            self._snapshot = evolve(self._snapshot, in_office_since=min(since, now))
            self._mirror.db.remember("in_office_since", self._snapshot.in_office_since)

    def leave_office(self) -> None:
        self._snapshot = evolve(self._snapshot, in_office_since=math.inf)
        self._mirror.db.remember("in_office_since", None)

    def apply_orders(self) -> None:
        """After the order book has changed: have each case that this bears on looked at again."""
        cases, old = self._mirror.cases, self.orders
        new = standing(self._mirror.orders.given_by(self.policy.issuers))
        self._snapshot = evolve(self._snapshot, orders=new)
        cases.defer(map(Key, old.differences(new)))
        for agent in old.ignored.keys() - new.ignored.keys():
            cases.defer_waiting_on(agent, TaskReason.IGNORED)
        if old.ignored.keys() != new.ignored.keys():
            cases.defer_lane(Lane.CROWD)  # ignored keys are no part of anyone's crowd

    def _store(self) -> None:
        """Where commands read it."""
        with self._mirror.transaction():
            self._mirror.adopt(self.policy, self.services)
            self._mirror.db.remember("settings", effective(self.settings))
            self._mirror.db.remember("overridden", overridden(self.settings))
            self._mirror.db.remember("file", self.settings.file and str(self.settings.file))
