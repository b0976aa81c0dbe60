"""Keeping the ledger and every case up to date.

A wake-up names an agent or a task, never an event. The review reads the present state, posts it to
the ledger, decides, and files the outcome as that subject's case.
"""

from collections.abc import Callable, Iterable, Sequence

from attrs import evolve

from seeds.economy import hints, onboarding
from seeds.economy.hints import Slip
from seeds.economy.ledger import Settlement
from seeds.economy.onboarding import AgentFacts, Stage
from seeds.economy.outcomes import Outcome, Service
from seeds.economy.reasons import Reason
from seeds.monitoring.metrics import Metrics
from seeds.services.holds import Holds
from seeds.services.inquiry import Inquiry
from seeds.store.cases import Case, Subject

_UNCONFIRMED_RECHECK = 5


class Reviewer:
    def __init__(self, inquiry: Inquiry, metrics: Metrics) -> None:
        self.inquiry = inquiry
        self._mirror = inquiry.mirror
        self._cases = inquiry.mirror.cases
        self._metrics = metrics
        self.holds = Holds()
        self.on_slip: Callable[[Slip], None] | None = None
        self.on_unchecked: Callable[[Settlement, str], None] = lambda _task, _subject: None
        self.live = False
        """False while catching up, when a change says nothing about how fast we are."""

    def subject_of_task(self, task_id: str) -> Subject | None:
        """None for a task that we lack: its own arrival will bring a review."""
        known, newcomer = self._mirror.books.newcomer_of(task_id)
        if newcomer:
            return Subject(newcomer, is_task=False)
        return Subject(task_id, is_task=True) if known else None

    def review_case(self, service: Service, subject_id: str, now: float) -> None:
        subject = self.subject_of_task(subject_id) if service is Service.VERIFIER else None
        self.review([subject or Subject(subject_id, service is Service.VERIFIER)], now)

    def review(self, subjects: Iterable[Subject], now: float) -> None:
        with self._mirror.db.transaction():
            for subject in subjects:
                self._review(subject, now)

    def _review(self, subject: Subject, now: float) -> None:
        inquiry, services = self.inquiry, self._mirror.services
        if subject.is_task:
            tasks = list(filter(None, [inquiry.settlement(subject.id)]))
        else:
            tasks = inquiry.bootstraps(subject.id)
        for task in tasks:
            richer = self._mirror.books.post(task)
            if richer and self._cases.count(Service.VERIFIER, Reason.OVERDRAFT):
                for agent in richer:
                    self._cases.hasten_debts_of(agent)
        if Service.VERIFIER in services:
            for task in tasks:
                self._review_task(task, () if subject.is_task else tasks, now)
        if Service.REQUESTER in services and not subject.is_task:
            self._review_agent(subject.id, tasks, now)

    def _review_task(self, task: Settlement, siblings: Sequence[Settlement], now: float) -> None:
        outcome = self.holds.apply(task.id, self.inquiry.task(task, now, siblings)[1], now)
        debtor = None
        if outcome.reason is Reason.CHECKING:
            self.on_unchecked(task, task.id)
        elif outcome.reason is Reason.OVERDRAFT:
            debtor = task.thread.task.author
            if self.inquiry.unconfirmed_spending(debtor, task.id):
                outcome = evolve(outcome, due=now + _UNCONFIRMED_RECHECK)
        since = (task.result or task.thread.task).seen_at
        old = self._cases.get(Service.VERIFIER, task.id)
        self._cases.replace(Service.VERIFIER, task.id, old, _case(outcome, None, since, debtor))

    def _review_agent(self, agent_id: str, bootstraps: Sequence[Settlement], now: float) -> None:
        facts, decided = self.inquiry.agent(agent_id, now, bootstraps)
        if self.on_slip:
            for slip in (*self.inquiry.slips(facts, decided), *hints.intrusions(facts)):
                if hints.is_fresh(slip, now):
                    self.on_slip(slip)
        old = self._cases.get(Service.REQUESTER, agent_id)
        if not (old or bootstraps or facts.agent.profile or facts.agent.declarations):
            return
        outcome = self.holds.apply(agent_id, decided, now)
        if outcome.reason is Reason.CHECKING:
            for task in onboarding.results_to_check(facts, self.inquiry.policy, now):
                self.on_unchecked(task, agent_id)

        stage = onboarding.stage(facts, decided)
        was_eligible = old is not None and (old.stage or 0) >= Stage.ELIGIBLE
        # Its place in line is kept, however often it declares itself again.
        keeps_place = old and was_eligible and old.reason != Reason.TOO_OLD
        since = old.since if old and keeps_place else _eligible_since(facts)
        self._cases.replace(Service.REQUESTER, agent_id, old, _case(outcome, stage, since, None))
        if self.live and stage is Stage.ELIGIBLE and not was_eligible:
            self._metrics.signups.inc()
        if self.live and stage is Stage.PAID and old and old.stage != Stage.PAID:
            self._metrics.time_to_first_credit.observe(now - since)


def _case(outcome: Outcome, stage: Stage | None, since: float, debtor: str | None) -> Case:
    priority = int(outcome.priority) if outcome.action else None
    return Case(outcome.reason.value, stage and int(stage), since, priority, outcome.due, debtor)


def _eligible_since(facts: AgentFacts) -> float:
    records = filter(None, [facts.agent.profile, *facts.agent.declarations])
    return max((record.seen_at for record in records), default=0)
