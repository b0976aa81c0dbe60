"""The Verifier's events: verdicts, announcements and votes, in the order of their lanes."""

import math
from collections.abc import Collection

from attrs import define, evolve

from seeds.economy import messages
from seeds.economy.lanes import Pace
from seeds.economy.outcomes import Action
from seeds.economy.reasons import Hold, Reason
from seeds.economy.snapshot import Errand, Purpose, Snapshot
from seeds.protocol.events import is_from_the_future
from seeds.queries.facts import Facts
from seeds.relay.publisher import Job
from seeds.services.intake import Intake
from seeds.store.cases import Key, Topic
from seeds.store.mirror import Mirror


@define(eq=False)
class Verdicts:
    _mirror: Mirror
    _intake: Intake

    @property
    def errands(self) -> Collection[Errand]:
        return Errand.VERDICT, Errand.ANNOUNCEMENT, Errand.VOTE

    def next_job(self, slowest: Pace, snapshot: Snapshot, now: float) -> Job | float:
        head = self._mirror.cases.first(Topic.TASK, skip={p.subject for p in snapshot.unconfirmed})
        if head is None or head.lane.pace > slowest:
            return math.inf
        job = self._job(head.subject, snapshot, now)
        if isinstance(job, Job) and job.purpose.lane is head.lane:
            return job
        self._intake.reconcile([Key(head.subject, is_task=True)])
        return 0

    def still_wants(self, purpose: Purpose, snapshot: Snapshot, now: float) -> bool | None:
        job = self._job(purpose.subject, snapshot, now)
        if isinstance(job, Job):
            return (job.purpose.reason, job.purpose.basis) == (purpose.reason, purpose.basis)
        return None if isinstance(job, Hold) else False

    def _job(self, task_id: str, snapshot: Snapshot, now: float) -> Job | Reason | None:
        """Or else why there is none, if we have the task."""
        queries, policy = Facts(self._mirror), snapshot.policy
        task = queries.settlement(task_id, policy)
        if task is None:
            return None
        facts, outcome = queries.task(task, snapshot, now)
        if outcome.lane is None:
            return outcome.reason
        if outcome.action is Action.ANNOUNCE:
            errand, draft = Errand.ANNOUNCEMENT, messages.announcement(task, outcome, policy)
        elif outcome.action is Action.VOTE:
            errand, draft = Errand.VOTE, messages.trust_vote(task.payee or "")
        else:
            errand, draft = Errand.VERDICT, messages.verdict(task, outcome, facts.check, policy)
            draft = evolve(draft, after=0) if is_from_the_future(draft.after, now) else draft
        request = task.thread.task
        spends = outcome.action is Action.PASS and not task.pays
        purpose = Purpose(
            errand,
            task_id,
            outcome.reason.value,
            outcome.lane,
            basis=task.result.id if task.result else "",
            agent=(request.body.reserved_for if facts.siblings else task.payee) or "",
            payer=request.author,
            amount=(request.body.amount or 0) if spends else 0,
            waiting_since=None if task.verdicts else outcome.waiting_since,
        )
        return Job(draft, purpose)
