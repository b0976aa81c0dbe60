"""Applies to the mirror the changes of keys that the log records."""

from collections.abc import Collection, Iterable

from seeds.domain.outcomes import Service
from seeds.domain.policy import Policy
from seeds.domain.rotation import with_rotations
from seeds.protocol.bodies import Role
from seeds.store.mirror import Mirror, last_run
from seeds.store.wanted import Need
from seeds.store.work_items import ItemKey


def adopt(mirror: Mirror, configured: Policy, services: Collection[Service]) -> Policy:
    """Put the mirror under this policy, with the log's changes of keys, and return the result."""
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
    """Mark these tasks in the ledger as disowned or not, and requeue any that change."""
    for entry in filter(None, map(mirror.ledger.entry, task_ids)):
        is_disowned = entry.author in policy.retired and not mirror.orders.keeps(entry.id, policy)
        if mirror.ledger.set_disowned(entry, is_disowned):
            mirror.items.defer([ItemKey(entry.id, is_task=True)])
            if entry.reserved_for:
                mirror.items.defer([ItemKey(entry.reserved_for)])
