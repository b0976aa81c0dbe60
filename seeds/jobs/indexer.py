"""The jobs' step in the reconcile loop, which keeps the tables of `index.py` true to the log."""

from seeds.core.checks.runner import CheckRunner
from seeds.core.domain.ledger import Origin, Settlement
from seeds.core.domain.reasons import Notice, TaskReason
from seeds.core.domain.records import Record
from seeds.core.engine.reconciler import Batch
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemKey, ItemType, WorkItem
from seeds.jobs.assignment import Provider, own_hold_up
from seeds.jobs.index import JobIndex
from seeds.jobs.states import AT_WORK, REVIEW_AFTER, Offer, OfferState, job_attempt, offer_of
from seeds.requester.facts import declared_at
from seeds.requester.rules.attempts import AttemptOutcome
from seeds.requester.rules.onboarding import is_ignored


class JobIndexer:
    def __init__(self, mirror: Mirror, checks: CheckRunner) -> None:
        self._mirror = mirror
        self._index = JobIndex(mirror.db)
        self._checks = checks

    def file_task(self, task: Settlement, batch: Batch) -> None:
        """Save the present state of a task that offers a job.

        If the state has changed, the task's agent and the job's other offers that may pay are
        decided again.

        For a task that offers no job, nothing is saved. But the payee of a keep-alive is decided
        again, since that payment may qualify it for jobs.
        """
        items = self._mirror.items
        if task.origin is Origin.KEEPALIVE and task.payee and batch.snapshot.policy.has_jobs:
            items.defer([ItemKey(task.payee)])  # Such a payment makes a paid agent of it too.
        if not task.thread.task.body.job:
            return
        offer, due = self._offer(task, batch) if task.origin is Origin.JOB else (None, None)
        timer = None if due is None else WorkItem(TaskReason.AWAITING_RESULT, due=due)
        items.replace(ItemType.OFFER, task.id, items.get(ItemType.OFFER, task.id), timer)
        if changed := self._index.replace_offer(task.id, offer):
            # Only one offer may pay, and the operator's word on one covers its agent's others.
            others = (o for o in self._index.offers_of_job(changed.job) if o.task != task.id)
            items.defer(ItemKey(o.task, is_task=True) for o in others if o.is_live)
            if batch.live:
                self.file_agent(changed.agent, batch)
            else:  # A catch-up then lists each agent once, and not once for each of its offers.
                items.defer([ItemKey(changed.agent)])

    def file_agent(self, agent_id: str, batch: Batch) -> None:
        """Update an agent's entry in the index: its capabilities, its wait and any notice owed.

        If the operator ignores the agent, each unpaid offer to it that is in progress or in review
        is decided again, so that the offer fails.
        """
        mirror, index, policy = self._mirror, self._index, batch.snapshot.policy
        if agent_id in batch.snapshot.orders.ignored:  # A ban fails what it has yet to be paid for.
            unpaid = (o for o in index.offers_to(agent_id, -1) if not o.is_paid)
            undecided = (o for o in unpaid if o.state in (*AT_WORK, OfferState.REVIEW))
            mirror.items.defer(ItemKey(offer.task, is_task=True) for offer in undecided)
        if not policy.has_jobs:
            return
        agent, answers = mirror.records.agent(agent_id, policy.issuers)
        is_paid = mirror.ledger.has_standing(agent_id, policy.issuers)
        is_barred = is_ignored(agent_id, batch.snapshot) or policy.is_ours(agent_id)
        if is_barred or not (is_paid or agent.profile):
            index.replace_provider(Provider(agent_id), [])
            return
        signs: list[Record[object]] = [*agent.profiles, *agent.declarations, *agent.requests]
        alive_at = max((r.seen_at for r in (*signs, *(record for record, _ in answers))), default=0)
        offers = index.offers_to(agent_id)
        wait = own_hold_up(offers, index.is_review_full(agent_id), declared_at(agent) or 0, policy)
        offered_at = offers[-1].issued_at if offers else 0
        provider = Provider(agent_id, is_paid, alive_at, offered_at, *(wait or ()))
        is_owed_notice = provider.has_missed and not any(
            hint.body.cause == Notice.PASSED_OVER and hint.created_at >= offered_at
            for hint in agent.hints
        )
        names = [n for d in agent.latest_declarations for n in d.body.names if n.isprintable()]
        index.replace_provider(provider, names, offers[-1].task if is_owed_notice else None)

    def _offer(self, task: Settlement, batch: Batch) -> tuple[Offer, float | None]:
        """Return the `Offer` that a job's task stands for, and when to look at the task again.

        The time is None if only a new event can change the offer. If someone has failed the task
        and we have not checked its answer, this starts that check.
        """
        snapshot, now, checks = batch.snapshot, batch.now, self._mirror.checks
        check, due = checks.of(task.own_result.id) if task.own_result else None, None
        tried = job_attempt(task, check, snapshot, now)
        if tried.outcome is AttemptOutcome.UNCHECKED and task.result:
            blocked = self._checks.start(task, None, batch)
            check, due = checks.of(task.result.id), blocked.due if blocked else None
            tried = job_attempt(task, check, snapshot, now)
        item = self._mirror.items.get(ItemType.TASK, task.id)
        awaits_word = item is not None and item.reason == TaskReason.AWAITING_BUYER
        if tried.outcome is AttemptOutcome.OPEN:
            due = tried.ends_at
        elif (
            tried.outcome is AttemptOutcome.ANSWERED
            and task.result
            and not snapshot.policy.verifier
        ):
            review_at = task.result.seen_at + REVIEW_AFTER
            awaits_word = awaits_word or now >= review_at
            due = None if awaits_word else review_at
        return offer_of(tried, check, awaits_word, snapshot, now), due
