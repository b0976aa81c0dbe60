"""The TaskRequester's offers of jobs, and its cancels of those that go unanswered."""

import json
import math
from collections.abc import Collection, Sequence
from itertools import chain

from attrs import define, field

from seeds.core.domain.jobs import Job, JobState, Offer, OfferState, Provider
from seeds.core.domain.lanes import PROMPT, Lane, Pace
from seeds.core.domain.snapshot import EventType, PendingEvent, Snapshot
from seeds.core.engine.isolation import FaultIsolation
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.engine.retries import RetryBackoff
from seeds.core.publishing.sources import Publication
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemKey
from seeds.jobs import rules
from seeds.jobs.board import JobBoard
from seeds.requester import messages
from seeds.requester.task_inputs import TaskInputPool
from seeds.requester.tasks import fresh_for, hold_up, seconds_to_wait

_SUBJECT = "jobs"


@define(eq=False)
class JobOffers:
    _mirror: Mirror
    _board: JobBoard
    _inputs: TaskInputPool
    _loop: ReconcileLoop
    _retries: RetryBackoff
    _isolation: FaultIsolation
    _suspensions: int = field(init=False, default=0)
    _idle: tuple[object, float] = field(init=False, default=(None, 0))
    """Holds the state in which we last found nothing to offer, and until when that holds."""

    @property
    def event_types(self) -> Collection[EventType]:
        return EventType.JOB, EventType.CANCEL

    def next_publication(
        self, slowest: Pace, snapshot: Snapshot, now: float
    ) -> Publication | float:
        if not self._board.jobs or Lane.JOB.pace > slowest or snapshot.orders.paused:
            return math.inf
        # One event at a time keeps the mirror's index of offers the whole truth.
        if any(pending.event_type in self.event_types for pending in snapshot.unconfirmed):
            return math.inf
        if delay := self._retries.remaining(_SUBJECT):
            return delay
        if self._suspensions != self._loop.suspensions:
            self._suspensions = self._loop.suspensions
            self._board.rewind()
        state = (self._mirror.jobs.version, snapshot.policy)
        if state == self._idle[0] and now < self._idle[1]:
            return self._idle[1] - now
        key = ItemKey(_SUBJECT)
        found = self._isolation.attempt(key, lambda: self._next(snapshot, now))
        if found is None:
            return self._isolation.delay(key)
        if not isinstance(found, Publication):
            self._idle = state, now + found
        return found

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool:
        index = self._mirror.jobs
        if pending.event_type is EventType.CANCEL:
            offer = index.offer(pending.basis)
            return offer is not None and self._may_take_back(offer, snapshot)
        job = self._board.jobs.get(pending.basis)
        return (
            job is not None
            and (job.capability, job.reward) == (pending.capability, pending.amount)
            and index.state_of(job.id) in (None, JobState.WAITING)
            and index.is_idle(job.capability, pending.agent)
            and not hold_up(self._mirror, Lane.JOB, snapshot, now, job.reward)
        )

    def _may_take_back(self, offer: Offer, snapshot: Snapshot) -> bool:
        """Say whether we may cancel the offer. Only the key that made a task can cancel it."""
        index, task = self._mirror.jobs, self._mirror.ledger.entry(offer.task)
        has_delivered = index.last_signs(offer.capability, offer.agent)[1] > 0
        return (
            offer.state == OfferState.OPEN
            and task is not None
            and task.author == snapshot.policy.requester
            and not rules.may_keep(offer, index.offers_of_job(offer.job), has_delivered)
        )

    def _next(self, snapshot: Snapshot, now: float) -> Publication | float:
        index, soonest = self._mirror.jobs, math.inf
        tried = index.earlier_tries()
        still_open = [
            o for o in index.latest_offers(JobState.OFFERED) if o.state == OfferState.OPEN
        ]
        for capability in self._board.by_capability:
            if not self._board.skip_offered(capability):
                return 0
            found = self._next_in(capability, tried, still_open, snapshot, now)
            if isinstance(found, Publication):
                return found
            soonest = min(soonest, found)
        return soonest

    def _next_in(
        self,
        capability: str,
        tried: dict[str, list[Offer]],
        still_open: Sequence[Offer],
        snapshot: Snapshot,
        now: float,
    ) -> Publication | float:
        """Find work in one capability for an idle agent, or return how long to wait for some."""
        index, wanted, recent_from = self._mirror.jobs, self._board.jobs, now - rules.RECENT
        retries = [wanted[j] for j in tried if j in wanted and wanted[j].capability == capability]
        new = next(self._board.never_offered(capability), None)
        held = [o for o in still_open if o.capability == capability and o.job in wanted]
        if not (retries or new or held):
            return math.inf
        signs = {offer: index.last_signs(capability, offer.agent) for offer in held}
        trials = sum(delivered_at < recent_from for _, delivered_at in signs.values())
        tries_others = trials < rules.MAX_TRIALS or not index.anyone_delivered_since(
            capability, recent_from
        )
        signs = {o: sign for o, sign in signs.items() if self._may_take_back(o, snapshot)}

        # Look again by then, since an agent stops counting as active as time passes.
        soonest = now + PROMPT
        for provider in index.idle_providers(capability, recent_from):
            if provider.delivered_at < recent_from and not tries_others:
                break
            is_barred = False
            for job in chain(retries, [new] if new else []):
                may_at = self._may_have_from(provider, tried.get(job.id, ()), snapshot)
                if may_at <= now:
                    return self._offer(job, provider, tried.get(job.id, ()), snapshot, now)
                soonest, is_barred = min(soonest, may_at), True
            for offer, (alive_at, _) in signs.items():
                may_at = self._may_have_from(provider, index.offers_of_job(offer.job), snapshot)
                due = max(may_at, rules.taken_back_from(offer, alive_at, provider, now))
                if due <= now:
                    return _cancel(offer)
                soonest, is_barred = min(soonest, due), is_barred or may_at > now
            if not is_barred:
                # Nothing was withheld from this agent, so later agents would find no work either.
                break
        return soonest - now

    def _may_have_from(
        self, provider: Provider, tries: Sequence[Offer], snapshot: Snapshot
    ) -> float:
        # One agent more than the job has had is enough to show whether any has yet to try it.
        some = self._mirror.jobs.available(tries[-1].capability, len(tries) + 1) if tries else ()
        return rules.may_have_from(provider.agent, tries, some, snapshot.policy)

    def _offer(
        self, job: Job, provider: Provider, tries: Sequence[Offer], snapshot: Snapshot, now: float
    ) -> Publication | float:
        if wait := hold_up(self._mirror, Lane.JOB, snapshot, now, job.reward):
            return seconds_to_wait(wait, now)
        lifetime = snapshot.policy.deadline
        pending = PendingEvent(
            *(EventType.JOB, _SUBJECT, EventType.JOB.value, Lane.JOB, fresh_for(lifetime)),
            basis=job.id,
            agent=provider.agent,
            amount=job.reward,
            capability=job.capability,
        )
        draft = messages.task(
            job.capability,
            json.loads(job.input_json),
            self._inputs.output_example(job.capability) or {"text": "<your answer>"},
            reward=job.reward,
            deadline=int(now) + lifetime,
            reserved_for=provider.agent,
            job=job.id,
            replaces=tries[-1].task if tries else "",
        )
        return Publication(draft, pending)


def _cancel(offer: Offer) -> Publication:
    pending = PendingEvent(
        EventType.CANCEL, _SUBJECT, "job_taken_back", Lane.JOB, basis=offer.task, agent=offer.agent
    )
    return Publication(messages.cancel(offer.task, offer.agent), pending)
