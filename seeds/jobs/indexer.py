"""Keeping the mirror's index of offers and providers in step with each reconcile."""

from attrs import frozen

from seeds.core.domain.jobs import OfferState, TrackRecord
from seeds.core.domain.ledger import Origin, Settlement
from seeds.core.domain.records import Record
from seeds.core.domain.snapshot import Snapshot
from seeds.core.engine.reconciler import Batch
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemKey, ItemType
from seeds.jobs import rules
from seeds.requester.rules.onboarding import AgentFacts, is_ignored


@frozen
class JobIndexer:
    _mirror: Mirror

    def file_offer(self, task: Settlement, batch: Batch) -> float | None:
        """Record what has become of a job's task, and return when time alone may change that."""
        index, items, request = self._mirror.jobs, self._mirror.items, task.thread.task.body
        offer = due = None
        if task.origin is Origin.JOB:
            item = items.get(ItemType.TASK, task.id)
            offer, due = rules.offer_of(
                task, item.reason if item else "", batch.snapshot.policy, batch.now
            )
        if index.replace_offer(task.id, offer) and request.reserved_for:
            index.update_provider(request.reserved_for, self._track_record(request.reserved_for))
            if offer and offer.state == OfferState.DONE:  # No other answer to this job may pay now.
                others = (other for other in index.answered_tasks(offer.job) if other != task.id)
                items.defer(ItemKey(other, is_task=True) for other in others)
        return due

    def file_provider(self, facts: AgentFacts, snapshot: Snapshot) -> None:
        """List an agent under its capabilities if an issuer has paid it and it is not ignored."""
        agent, policy = facts.agent, snapshot.policy
        is_paid = facts.payment or self._mirror.ledger.has_standing(agent.id, policy.issuers)
        if not is_paid or is_ignored(agent.id, snapshot) or policy.is_ours(agent.id):
            self._mirror.jobs.replace_provider(agent.id, [], 0, TrackRecord())
            return
        names = [
            name for d in agent.latest_declarations for name in d.body.names if name.isprintable()
        ]
        signs: list[Record[object]] = [*agent.profiles, *agent.declarations, *agent.requests]
        signs += [submission.record for submission in facts.submissions]
        alive_at = max((record.seen_at for record in signs), default=0)
        self._mirror.jobs.replace_provider(agent.id, names, alive_at, self._track_record(agent.id))

    def _track_record(self, agent: str) -> TrackRecord:
        return rules.track_record(
            self._mirror.jobs.latest_offers_to(agent, rules.FAILURES_IN_A_ROW)
        )
