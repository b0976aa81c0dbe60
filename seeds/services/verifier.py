"""The Verifier: verdicts, then announcements, with issuers' tasks before open ones."""

from seeds.economy import messages
from seeds.economy.outcomes import Action, Priority, Service
from seeds.economy.reasons import verdict_of
from seeds.protocol.events import Kind
from seeds.relay.publisher import Job
from seeds.services.duty import FRESH_FOR, Duty
from seeds.store.outbox import Entry, Purpose


class Verifier(Duty):
    service = Service.VERIFIER

    def next_work(self, lowest: Priority, now: float) -> Job | float:
        return self.first_in_line(lowest, now)

    def job_for(self, subject: str, since: float, lowest: Priority, now: float) -> Job | None:
        task = self.inquiry.settlement(subject)
        if task is None:
            return None
        facts, outcome = self.inquiry.task(task, now)
        if outcome.action is None or outcome.priority > lowest:
            return None
        if outcome.action is Action.ANNOUNCE:
            draft = messages.announcement(task, outcome, self.policy)
        elif outcome.action is Action.VOTE:
            draft = messages.trust_vote(task.payee or "")
        else:
            draft = messages.verdict(task, outcome, facts.check, self.policy)
        request = task.thread.task
        spends = outcome.action is Action.PASS and not task.pays
        purpose = Purpose(
            subject,
            outcome.reason,
            outcome.priority,
            FRESH_FOR,
            basis=task.result.id if task.result else "",
            payer=request.author,
            amount=(request.body.amount or 0) if spends else 0,
            waiting_since=0 if task.verdicts else since,
        )
        return Job(draft, purpose)

    def still_wants_work(self, purpose: Purpose, now: float) -> bool:
        job = self.job_for(purpose.subject, 0, Priority.COURTESY, now)
        wanted = job and (job.purpose.reason, job.purpose.basis)
        return wanted == (purpose.reason, purpose.basis)

    def count(self, entry: Entry, now: float) -> None:
        metrics, purpose = self.link.metrics, entry.purpose
        if entry.event.kind == Kind.VERDICT:
            issuers = purpose.priority is Priority.NEWCOMER
            origin = "issuer" if issuers else "open"
            metrics.verdicts.labels(origin, verdict_of(purpose.reason), purpose.reason).inc()
            if issuers and purpose.waiting_since:
                metrics.time_to_verdict.observe(now - purpose.waiting_since)
        elif entry.event.kind == Kind.PAYMENT:
            metrics.announcements.labels(purpose.reason).inc()
        elif entry.event.kind == Kind.TRUST_VOTE:
            metrics.trust_votes.inc()
