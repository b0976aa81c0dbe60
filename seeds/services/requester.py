"""The TaskRequester: newcomers' tasks first, then a keep-alive task, then hints."""

import math

from attrs import evolve

from seeds.economy import budget, hints, messages
from seeds.economy.hints import Slip
from seeds.economy.outcomes import Priority, Service
from seeds.economy.reasons import HINT_REASONS, Reason
from seeds.protocol.events import Kind
from seeds.protocol.keys import Key
from seeds.relay.publisher import Job
from seeds.services.duty import FRESH_FOR, Duty, Workplace
from seeds.store.outbox import Entry, Outbox, Purpose

_KEEPALIVE = "keepalive"
_MAX_SLIPS = 1000


class Requester(Duty):
    service = Service.REQUESTER

    def __init__(self, key: Key, outbox: Outbox, workplace: Workplace) -> None:
        super().__init__(key, outbox, workplace)
        self._settings = settings = workplace.settings.requester
        self._catalogue = workplace.catalogue
        self._slips: dict[str, Slip] = {}
        if settings.hints and settings.hints_per_hour:
            self.reviewer.on_slip = self._note_slip

    def next_work(self, lowest: Priority, now: float) -> Job | float:
        wake_at = math.inf
        sources = [self._bootstrap]
        if lowest is Priority.COURTESY:
            sources += [self._keepalive, self._hint]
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
            return self._keepalive_due() <= now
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
        task_input = self._catalogue.draw(capability)
        if task_input is None:
            self.reviewer.hold(subject, reason, Reason.PLUGIN_FAILED, now)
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
        due = max(self._keepalive_due(), self.reviewer.held_until(_KEEPALIVE))
        if due > now:
            return due
        if until := self._held_up_until(now, reserved=False):
            return until
        job = self._task(_KEEPALIVE, Reason.KEEPALIVE, self._catalogue.any_name(), now)
        return job or self.reviewer.held_until(_KEEPALIVE)

    def _keepalive_due(self) -> float:
        if not self._settings.keepalive:
            return math.inf
        books, settlement = self.mirror.books, self.inquiry.settlement
        latest = settlement(books.latest_task())
        due = budget.keepalive_due(
            latest.thread.task if latest else None,
            settlement(books.latest_task(keepalive=True)),
            self.policy,
        )
        return math.inf if due is None else due

    def _note_slip(self, slip: Slip) -> None:
        subject = f"{slip.cause} {slip.agent}"
        if subject in self._slips or len(self._slips) < _MAX_SLIPS:
            self._slips[subject] = slip

    def _hint(self, now: float) -> Job | float:
        if not self._slips:
            return math.inf
        sent = self.mirror.log.dates_by(self.key.id, now - budget.HOUR, [Kind.REPLY])
        unconfirmed = sum(e.event.kind == Kind.REPLY for e in self.outbox.entries.values())
        if len(sent) + unconfirmed >= self._settings.hints_per_hour:
            return sent[0] + budget.HOUR + 1 if sent else math.inf
        wake_at = math.inf
        for subject, slip in list(self._slips.items()):
            if slip.due > now:
                wake_at = min(wake_at, slip.due)
                continue
            del self._slips[subject]
            if subject not in self.outbox.subjects() and self._is_owed(slip, now):
                draft = messages.hint(slip, self._catalogue.output_example(slip.capability))
                purpose = Purpose(subject, slip.cause, Priority.COURTESY, FRESH_FOR, slip.event.id)
                return Job(draft, purpose)
            return now  # one look per turn, so that a crowd of slips delays nobody
        return wake_at

    def _is_owed(self, slip: Slip, now: float) -> bool:
        if not self.mirror.log.has(slip.event.id):  # the relay was restored from a backup
            return False
        sent = self.mirror.log.hints_to(slip.agent, self.policy.issuers)
        if not hints.is_owed(slip, {hint.body.cause for hint in sent}, self.policy, now):
            return False
        if slip.cause is Reason.NOT_YOUR_TASK:
            return True
        standing = self.inquiry.slips(*self.inquiry.agent(slip.agent, now))
        return any(other.cause is slip.cause for other in standing)
