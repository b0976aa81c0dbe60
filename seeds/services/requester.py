"""The TaskRequester: newcomers' tasks first, then a keep-alive task, then hints."""

import math

from attrs import evolve

from seeds.economy import budget, messages
from seeds.economy.outcomes import Priority, Service
from seeds.economy.reasons import HINT_REASONS, Reason
from seeds.protocol.events import Kind
from seeds.protocol.keys import Key
from seeds.relay.publisher import Job
from seeds.services.duty import FRESH_FOR, Duty, Workplace
from seeds.services.hint_queue import HintQueue
from seeds.store.outbox import Entry, Outbox, Purpose

_KEEPALIVE = "keepalive"


class Requester(Duty):
    service = Service.REQUESTER

    def __init__(self, key: Key, outbox: Outbox, workplace: Workplace) -> None:
        super().__init__(key, outbox, workplace)
        self._settings = settings = workplace.settings.requester
        self._catalogue = workplace.catalogue
        self._hints = HintQueue(
            self.inquiry, outbox, self._catalogue, key.id, settings.hints_per_hour
        )
        if settings.hints and settings.hints_per_hour:
            self.reviewer.on_slip = self._hints.note

    def next_work(self, lowest: Priority, now: float) -> Job | float:
        wake_at = math.inf
        sources = [self._bootstrap]
        if lowest is Priority.COURTESY:
            sources += [self._keepalive, self._hints.next_job]
        for source in sources:
            found = source(now)
            if isinstance(found, Job):
                return found
            wake_at = min(wake_at, found)
        return wake_at

    def job_for(self, subject: str, since: float, lowest: Priority, now: float) -> Job | None:
        facts, outcome = self.inquiry.agent(subject, now)
        if outcome.action is None:
            return None
        last = facts.bootstraps[-1].thread.task if facts.bootstraps else None
        after, basis = (last.created_at, last.id) if last else (0, "")
        job = self._task(subject, outcome.reason, outcome.capability, now, after)
        return job and Job(job.draft, evolve(job.purpose, basis=basis, waiting_since=since))

    def still_wants_work(self, purpose: Purpose, now: float) -> bool:
        if purpose.reason in HINT_REASONS:
            return self.mirror.log.has(purpose.basis)
        if self.inquiry.paused:
            return False
        if purpose.reason is Reason.KEEPALIVE:
            return self._keepalive_due(now) <= now
        facts, outcome = self.inquiry.agent(purpose.subject, now)
        last = facts.bootstraps[-1].id if facts.bootstraps else ""
        return outcome.action is not None and last == purpose.basis

    def count(self, entry: Entry, now: float) -> None:
        metrics, purpose = self.link.metrics, entry.purpose
        if entry.event.kind == Kind.TASK:
            metrics.tasks_issued.labels(purpose.reason).inc()
        if purpose.reason is Reason.FIRST_TASK:
            metrics.time_to_task.observe(now - purpose.waiting_since)
        if purpose.reason in HINT_REASONS:
            metrics.hints.labels(purpose.reason).inc()

    def _bootstrap(self, now: float) -> Job | float:
        if self.mirror.cases.first_in_line(self.service, Priority.NEWCOMER) is None:
            return math.inf
        return self._held_up_until(now, reserved=True) or self.first_in_line(Priority.NEWCOMER, now)

    def _held_up_until(self, now: float, *, reserved: bool) -> float | None:
        held = budget.hold_up(self.inquiry.issuance(now), self.policy, now, reserved=reserved)
        return None if held is None else held.due or math.inf

    def _task(
        self, subject: str, reason: Reason, capability: str, now: float, after: int = 0
    ) -> Job | None:
        task_input = self._catalogue.draw(capability, subject, reason)
        if task_input is None:
            return None
        reserved, policy = reason is not Reason.KEEPALIVE, self.policy
        lifetime = policy.deadline if reserved else budget.keepalive_lifetime(policy)
        draft = messages.task(
            capability,
            task_input,
            self._catalogue.output_example(capability),
            reward=policy.reward,
            deadline=max(int(now), after + 1) + lifetime,
            newcomer=subject if reserved else None,
            after=after,
        )
        priority = Priority.NEWCOMER if reserved else Priority.COURTESY
        # A task that reaches the log late must still leave most of its time to answer.
        fresh_for = min(FRESH_FOR, lifetime / 2)
        return Job(draft, Purpose(subject, reason, priority, fresh_for, amount=policy.reward))

    def _keepalive(self, now: float) -> Job | float:
        # An unconfirmed task of any sort means that the log is not quiet.
        if any(entry.event.kind == Kind.TASK for entry in self.outbox.entries.values()):
            return math.inf
        due = max(self._keepalive_due(now), self.reviewer.holds.until(_KEEPALIVE))
        if due > now:
            return due
        if until := self._held_up_until(now, reserved=False):
            return until
        job = self._task(_KEEPALIVE, Reason.KEEPALIVE, self._catalogue.any_name(), now)
        return job or self.reviewer.holds.until(_KEEPALIVE)

    def _keepalive_due(self, now: float) -> float:
        if not self._settings.keepalive:
            return math.inf
        books, settlement = self.mirror.books, self.inquiry.settlement
        latest = settlement(books.latest_task())
        due = budget.keepalive_due(
            latest.thread.task if latest else None,
            settlement(books.latest_task(keepalive=True)),
            self.policy,
        )
        if due is not None and due <= now:
            # A backdated result can reopen one that had lapsed.
            reopened = filter(None, map(settlement, books.answered_keepalives()))
            if any(budget.awaits_verdict(task, self.policy) for task in reopened):
                return math.inf
        return math.inf if due is None else due
