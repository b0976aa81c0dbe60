"""Holds the settings and orders in force, from which each decision takes its frozen snapshot."""

import math
from collections.abc import Collection, Iterable, Sequence

from attrs import define, evolve, field

from seeds.core.domain.decisions import Snapshot
from seeds.core.domain.lanes import Lane
from seeds.core.domain.orders import Orders, StandingOrders, Verb
from seeds.core.domain.policy import Policy, Service
from seeds.core.domain.reasons import TaskReason
from seeds.core.domain.rotation import with_rotations
from seeds.core.store.events import Need
from seeds.core.store.mirror import Mirror, last_run
from seeds.core.store.outbox import Outbox
from seeds.core.store.work_items import ItemKey
from seeds.protocol.bodies import Order, Role
from seeds.settings.table import Settings, effective, overridden


@define(eq=False)
class LiveConfig:
    _mirror: Mirror
    services: frozenset[Service]
    _outboxes: Sequence[Outbox]
    settings: Settings
    configured: Policy
    """Holds the policy as the settings give it, before the log has retired any key."""
    successors: dict[str, set[str]] = field(init=False)
    """Maps each key that we still use to any keys that claim, with its consent, to replace it."""
    _standing: StandingOrders = field(init=False)
    _snapshot: Snapshot = field(init=False)

    def __attrs_post_init__(self) -> None:
        self._snapshot = Snapshot(self.configured)
        self._adopt()

    @property
    def policy(self) -> Policy:
        return self._snapshot.policy

    @property
    def orders(self) -> Orders:
        return self._snapshot.orders

    def snapshot(self) -> Snapshot:
        """Return the policy, the orders, and the signed events that the log does not yet have."""
        signed = {id_: e.pending for outbox in self._outboxes for id_, e in outbox.entries.items()}
        on_the_log = self._mirror.events.held(list(signed))
        unconfirmed = [pending for id_, pending in signed.items() if id_ not in on_the_log]
        return evolve(self._snapshot, unconfirmed=unconfirmed) if signed else self._snapshot

    def swap(self, settings: Settings, policy: Policy) -> None:
        verifiers, self.settings, self.configured = self.policy.verifiers, settings, policy
        with self._mirror.transaction():
            self._adopt()
            if verifiers != self.policy.verifiers:
                self.forget_verifier_since()

    def find_verifier_since(self, now: float) -> None:
        """Record when our Verifier first appeared on the log, or the present time if it is new.

        Do nothing if that time is already known, or if the Verifier runs in another process.
        """
        if self._snapshot.verifier_since == math.inf and self.policy.verifier:
            since = self._mirror.records.first_appearance(self.policy.verifiers) or now
            self._snapshot = evolve(self._snapshot, verifier_since=min(since, now))
            self._mirror.db.remember("verifier_since", self._snapshot.verifier_since)

    def forget_verifier_since(self) -> None:
        self._snapshot = evolve(self._snapshot, verifier_since=math.inf)
        self._mirror.db.remember("verifier_since", None)

    def apply_order(self, order: Order) -> None:
        """Put a new order into force, and requeue the agents and tasks that it affects."""
        mirror = self._mirror
        self._standing.apply(order)
        self._snapshot = evolve(self._snapshot, orders=self._standing.current())
        if order.verb in (Verb.ACCEPT, Verb.REJECT):
            results = filter(None, map(mirror.events.filing, order.ids))
            mirror.items.defer(ItemKey(r.subject, is_task=True) for r in results if r.subject)
        # Most ids in a long ignore list have never signed up, and need no decision.
        known = mirror.ledger.known_agents(order.ids)
        mirror.items.defer(map(ItemKey, known))
        for agent in order.ids if order.verb == Verb.UNDO_IGNORE else ():
            mirror.items.defer_waiting_on(agent, TaskReason.IGNORED)
        if known and order.verb in (Verb.IGNORE, Verb.UNDO_IGNORE):
            mirror.items.defer_lane(Lane.CROWD)  # Ignored keys are no part of anyone's crowd.

    def apply_kept(self, event_ids: Iterable[str]) -> None:
        """Count these events of a retired key as ours, because its replacement has listed them.

        This also has every agent and task reconciled again.
        """
        label_tasks(self._mirror, self.policy, event_ids)
        self._mirror.items.defer_all()

    def _adopt(self) -> None:
        """Work out the policy and the orders afresh, and store them for the commands to read."""
        mirror, book = self._mirror, self._mirror.orders
        with mirror.transaction():
            policy = adopt(mirror, self.configured, self.services)
            mirror.db.remember("settings", effective(self.settings))
            mirror.db.remember("overridden", overridden(self.settings))
            mirror.db.remember("file", self.settings.file and str(self.settings.file))
        self.successors = {key: new for key in policy.present_keys if (new := book.successors(key))}
        self._standing = StandingOrders(book.in_force(policy))
        self._snapshot = evolve(self._snapshot, policy=policy, orders=self._standing.current())


def adopt(mirror: Mirror, configured: Policy, services: Collection[Service]) -> Policy:
    """Apply the log's changes of keys to `configured`, and store that policy in the mirror.

    Return the stored policy. Whatever depends on a part that has changed is reconciled again.
    """
    policy = with_rotations(configured, mirror.orders)
    before = run[0] if (run := last_run(mirror.db)) else policy
    with mirror.transaction():
        mirror.adopt(policy, services)
        # A new Verifier's earlier orders were dropped as a stranger's, so they are read again.
        if policy.verifier and policy.verifier != before.verifier:
            unread = mirror.events.ids_by(policy.verifier, Role.ORDER)
            mirror.wanted.add(unread, Need.BEFORE_DECIDING)
        if (before.retired, before.present_keys) != (policy.retired, policy.present_keys):
            for key in before.retired | policy.retired:
                label_tasks(mirror, policy, mirror.events.ids_by(key, Role.REQUEST))
    return policy


def label_tasks(mirror: Mirror, policy: Policy, task_ids: Iterable[str]) -> None:
    """Mark each task as disowned (not ours) if a retired key issued it and no order keeps it.

    Any other task is unmarked. If the mark changes, the task and the agent that it is reserved for
    are reconciled again.
    """
    for entry in filter(None, map(mirror.ledger.entry, task_ids)):
        is_disowned = entry.author in policy.retired and not mirror.orders.keeps(entry.id, policy)
        if mirror.ledger.set_disowned(entry, is_disowned):
            mirror.items.defer([ItemKey(entry.id, is_task=True)])
            if entry.reserved_for:
                mirror.items.defer([ItemKey(entry.reserved_for)])
