"""The TaskRequester's offers of jobs, and its notices to the agents that it passes over."""

import json
import math
from collections.abc import Sequence

import trio
from attrs import define, field

from seeds.core.domain.decisions import EventType, PendingEvent, Snapshot
from seeds.core.domain.lanes import SUPPLY_RECHECK, Lane, Pace
from seeds.core.domain.reasons import Notice
from seeds.core.engine.parts import Engine
from seeds.core.engine.settlements import Settlements
from seeds.core.publishing.sources import Publication
from seeds.core.store.work_items import ItemKey
from seeds.jobs.assignment import JobWait
from seeds.jobs.board import JobBoard, owed
from seeds.jobs.index import JobIndex
from seeds.jobs.loader import JobsLoader
from seeds.jobs.states import UNANSWERED, Job, Offer, progress
from seeds.protocol.bodies import base_capability
from seeds.protocol.events import Draft, Kind
from seeds.requester import messages
from seeds.requester.facts import AgentReader
from seeds.requester.rules import residents
from seeds.requester.rules.attempts import AttemptOutcome, attempt
from seeds.requester.task_inputs import TaskInputPool
from seeds.requester.tasks import fresh_for
from seeds.wording import date

_SUBJECT = "jobs"
_REST_FACTOR = 10
_ON_TIME = 0.2  # A task that is timed to an agent's poll may go this many seconds late.


@define(eq=False)
class JobOffers:
    _engine: Engine
    _loader: JobsLoader
    _inputs: TaskInputPool
    _looks_again_at: float = field(init=False, default=-math.inf)

    event_types = (EventType.JOB, EventType.JOB_NOTICE)

    def next_event(self, slowest: Pace, snapshot: Snapshot, now: float) -> Publication | float:
        if not snapshot.policy.has_jobs or not self._loader.is_current or Lane.JOB.pace > slowest:
            return math.inf
        # With one event under way at a time, the index of offers is the whole truth.
        if any(pending.event_type in self.event_types for pending in snapshot.unconfirmed):
            return math.inf
        started, key = trio.current_time(), ItemKey(_SUBJECT)
        if (
            delay := max(self._engine.retries.remaining(_SUBJECT), self._looks_again_at - started)
        ) > 0:
            return delay
        found = self._engine.isolation.attempt(key, lambda: self._next(snapshot, now))
        if not isinstance(found, Publication):
            # Every event causes a look, so fruitless ones may take only a tenth of our time.
            self._looks_again_at = started + _REST_FACTOR * (trio.current_time() - started)
        return self._engine.isolation.delay(key) if found is None else found

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool | None:
        board = JobBoard(self._engine.mirror, snapshot, now)
        if pending.event_type is EventType.JOB_NOTICE:
            return any(task == pending.basis for _, task, _ in board.index.notices_owed(now))
        job, offers = board.index.job(pending.basis), board.index.offers_of_job(pending.basis)
        if not self._loader.is_current:
            return None
        if job is None or not progress(offers).is_due:
            return False
        board.keep_only(pending.agent, job.capability)
        is_same = (job.capability, owed(job.reward, offers)) == (pending.capability, pending.amount)
        return is_same and not isinstance(board.assign(job.capability, job.reward, offers), JobWait)

    def _next(self, snapshot: Snapshot, now: float) -> Publication | float:
        board = JobBoard(self._engine.mirror, snapshot, now)
        for agent, task_id, until in board.index.notices_owed(now):
            if snapshot.policy.hints_per_hour:
                return _notice(board.index, agent, task_id, until)
        # A lapse makes room under the ceiling, and no event tells us of it.
        soonest = math.inf if snapshot.policy.max_supply is None else now + SUPPLY_RECHECK
        for capability in board.index.capabilities_due():
            waits = [wait for _, wait in board.pool(capability)]
            if all(waits):  # Nobody is free, so the jobs themselves need not be read.
                soonest = min([soonest, *(wait.until for wait in waits if wait)])
                continue
            due = board.index.due_again(capability) + board.index.first_new(capability, board.room)
            for job_id, reward in due:
                offers = board.index.offers_of_job(job_id)
                while not isinstance(found := board.assign(capability, reward, offers), JobWait):
                    is_quiet, at = self._shape(found.agent, capability, board.index, snapshot, now)
                    if at <= now and (job := board.index.job(job_id)):
                        return self._offer(job, found.agent, offers, is_quiet, snapshot, now)
                    board.postpone(found.agent, capability, max(at, now + _ON_TIME))
                soonest = min(soonest, found.until)
        return soonest - now

    def _shape(
        self, agent: str, capability: str, index: JobIndex, snapshot: Snapshot, now: float
    ) -> tuple[bool, float]:
        """Return whether to omit the fields that careless bots seek, and when to send the offer.

        Such bots answer tasks that are reserved for others. Bootstraps avoid them by the same
        rules.
        """
        policy, settlements = snapshot.policy, Settlements(self._engine.mirror)
        bootstraps = settlements.bootstraps(agent, policy)
        jobs = (settlements.settlement(offer.task, policy) for offer in index.offers_to(agent))
        # Each capability has residents of its own, so only its own tasks say what is needed.
        attempts = [
            tried
            for task in (*bootstraps, *filter(None, jobs))
            if task.thread.task.body.checked_as == base_capability(capability)
            if (tried := attempt(task, False, policy, now)).outcome is not AttemptOutcome.OPEN
        ]
        submissions = AgentReader(self._engine.mirror).facts(agent, bootstraps, policy).submissions
        is_quiet, thefts = residents.is_quiet(attempts, submissions), residents.thefts(attempts)
        if is_quiet or not thefts:
            return is_quiet, now
        return False, residents.just_before_its_poll(now - _ON_TIME, submissions, thefts)

    def _offer(
        self,
        job: Job,
        agent: str,
        offers: Sequence[Offer],
        quiet: bool,
        snapshot: Snapshot,
        now: float,
    ) -> Publication:
        lifetime, reward = snapshot.policy.job_deadline, owed(job.reward, offers)
        pending = PendingEvent(
            *(EventType.JOB, _SUBJECT, EventType.JOB.value, Lane.JOB, fresh_for(lifetime)),
            basis=job.id,
            agent=agent,
            amount=reward,
            capability=job.capability,
        )
        draft = messages.task(
            job.capability,
            json.loads(job.input_json),
            self._inputs.output_example(job.capability) or {"text": "<your answer>"},
            reward=reward,
            deadline=int(now) + lifetime,
            reserved_for=agent,
            quiet=quiet,
            job=job.id,
            replaces=offers[-1].task if offers else "",
        )
        return Publication(draft, pending)


def _notice(index: JobIndex, agent: str, task_id: str, until: float) -> Publication:
    """Write the reply that tells an agent how to get jobs again, and why it gets none for now."""
    offer, cause = index.offer(task_id), Notice.PASSED_OVER.value
    has_lapsed = offer is not None and offer.state in UNANSWERED
    why = "You did not answer a job in time" if has_lapsed else "Your latest answers were failed"
    text = (
        f"Publish your kind 4 again when you are ready for more jobs. {why}, so until you do, or "
        f"until {date(until)}, you get none. Each verdict (kind 53) gives its reasons."
    )
    links = (("e", task_id, "root"), ("e", task_id, "reply"), ("notice", task_id))
    draft = Draft(Kind.REPLY, text, (*links, ("p", agent), ("hint", cause)))
    pending = PendingEvent(
        EventType.JOB_NOTICE, _SUBJECT, cause, Lane.JOB, basis=task_id, agent=agent
    )
    return Publication(draft, pending)
