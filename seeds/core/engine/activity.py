"""Writes the log lines and counters that tell an operator what happened to whom.

Every line about an agent has its full id, so a search for that id finds all that happened to it.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Protocol

import trio
from attrs import Factory, define, frozen

from seeds.core.domain.decisions import EventType, PendingEvent
from seeds.core.domain.lanes import Lane, Wait
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import AgentReason, Reason, TaskReason, verdict_of
from seeds.core.logs import log
from seeds.core.metrics import Metrics
from seeds.core.store.events import Arrival
from seeds.protocol.bodies import Order
from seeds.protocol.events import Defect, Event
from seeds.wording import amount, date

_IDS_PER_LINE = 100  # A longer line would be split by journald.
_REPEAT_AFTER = 600


@frozen
class SignedUp:
    agent: str
    name: str
    in_crowd: bool


@frozen
class Paid:
    agent: str
    task: str
    amount: int
    """Gives what the agent received, after the fee."""
    waited: float | None
    """Gives the seconds since the agent signed up, if this is a newcomer's first credit."""


@frozen
class Reversed:
    agent: str
    task: str
    amount: int


@frozen
class Stolen:
    agent: str
    task: str
    thief: str


@frozen
class GivenUp:
    agent: str
    reason: Reason


StateChange = SignedUp | Paid | Reversed | Stolen | GivenUp


class Leadership(Protocol):
    @property
    def is_held(self) -> bool:
        """Say whether this process may publish at this very moment."""


@define(eq=False)
class ActivityLog:
    _metrics: Metrics
    _services: Collection[Service]
    _leadership: Leadership
    is_cold: bool
    """Is set while an empty mirror makes its first catch-up, so that no old change is logged."""
    dry_run: bool = False
    _held_up_at: dict[AgentReason, float] = Factory(dict)
    totals: Counter[tuple[Service, EventType, str]] = Factory(Counter)
    _reversals: dict[str, Reversed] = Factory(dict)
    taken_back: list[Reversed] = Factory(list)
    """Lists the payments that a dry run's own verdicts would reverse."""

    def read(self, arrivals: Collection[Arrival]) -> None:
        for kind, count in Counter(arrival.event.kind for arrival in arrivals).items():
            self._metrics.events_by_kind[kind].inc(count)
        if malformed := sum(not arrival.reading.well_formed for arrival in arrivals):
            self._metrics.events_rejected.labels(Defect.BAD_CONTENT).inc(malformed)

    def record(self, changes: Iterable[StateChange], live: bool) -> None:
        for change in () if self.is_cold else changes:
            self._log(change)
            # Only the live leader counts a change. A catch-up would distort the waiting times, and
            # a standby would count each change a second time.
            if live and Service.REQUESTER in self._services and self._leadership.is_held:
                self._count(change)

    def ordered(self, order: Order, was_paused: bool, is_paused: bool, is_local: bool) -> None:
        if is_local or not self.is_cold:
            for start in range(0, max(len(order.ids), 1), _IDS_PER_LINE):
                agents = order.ids[start : start + _IDS_PER_LINE]
                log.info("an order holds", order=order.verb, count=len(agents), agents=agents)
            if self._leadership.is_held and Service.REQUESTER in self._services:
                self._metrics.orders.inc()
        if is_paused != was_paused:
            log.warning("issuance is paused" if is_paused else "issuance has resumed")

    def held_up(self, wait: Wait, in_line: int) -> None:
        """Warn that newcomers wait for the budget, at most once in ten minutes for each reason.

        `in_line` is the number of newcomers that wait. A wait that is due to a pause is not logged.
        """
        now = trio.current_time()
        is_due = now > self._held_up_at.get(wait.reason, -math.inf) + _REPEAT_AFTER
        if is_due and wait.reason is not AgentReason.PAUSED:
            self._held_up_at[wait.reason] = now
            until = wait.until and date(wait.until)
            log.warning("a budget is spent", reason=wait.reason.value, waiting=in_line, until=until)

    def published(self, service: Service, event: Event, pending: PendingEvent, now: float) -> None:
        self.totals[service, pending.event_type, pending.reason] += 1
        self._count_published(pending, now)
        message = "would publish" if self.dry_run else "published"
        log.info(message, kind=event.kind, **_about(service, event, pending))
        if pending.event_type is EventType.VERDICT and verdict_of(pending.reason) == "failed":
            why = TaskReason(pending.reason).meaning
            about = {"agent": pending.agent or None, "task": pending.subject}
            log.info("a task failed", **about, reason=pending.reason, why=why)
            if loss := self._reversals.pop(pending.subject, None):
                self.taken_back.append(loss)
                taken = {"agent": loss.agent, "amount": amount(loss.amount), "task": loss.task}
                log.warning("would take back credit", **taken)

    def dropped(self, service: Service, event: Event, pending: PendingEvent) -> None:
        log.warning("dropped an unsent event", **_about(service, event, pending))
        self._metrics.outbox_dropped.labels(service).inc()

    def _log(self, change: StateChange) -> None:
        match change:
            case SignedUp(agent, name, in_crowd):
                log.info("an agent signed up", agent=agent, name=name, in_crowd=in_crowd)
            case Paid(agent, task, credit):
                message = "would pay" if self.dry_run else "paid"
                log.info(message, agent=agent, amount=amount(credit), task=task)
            case Reversed(task=task) if self.dry_run:
                # The reversal is reported only if one of our own verdicts turns out to cause it.
                self._reversals[task] = change
            case Reversed(agent, task, credit):
                log.warning("a payment was reversed", agent=agent, amount=amount(credit), task=task)
            case Stolen(agent, task, thief):
                log.warning("a task was stolen", agent=agent, thief=thief, task=task)
            case GivenUp(agent, reason):
                log.warning("an agent gets no more tasks", agent=agent, reason=reason.value)

    def _count(self, change: StateChange) -> None:
        match change:
            case SignedUp(in_crowd=in_crowd):
                self._metrics.signups.inc()
                if in_crowd:
                    self._metrics.crowd_signups.inc()
            case Paid(waited=waited) if waited is not None:
                self._metrics.time_to_first_credit.observe(max(waited, 0))
            case Stolen():
                self._metrics.thefts.inc()

    def _count_published(self, pending: PendingEvent, now: float) -> None:
        metrics, reason = self._metrics, pending.reason
        waited = None if pending.waiting_since is None else max(now - pending.waiting_since, 0)
        match pending.event_type:
            case EventType.TASK | EventType.KEEPALIVE | EventType.JOB:
                metrics.tasks_issued.labels(reason).inc()
                if reason == AgentReason.FIRST_TASK and waited is not None:
                    metrics.time_to_task.observe(waited)
            case EventType.VERDICT:
                origin = "open" if pending.lane is Lane.OPEN_VERDICT else "issuer"
                metrics.verdicts.labels(origin, verdict_of(reason), reason).inc()
                if waited is not None:
                    metrics.time_to_verdict.observe(waited)
            case EventType.HINT | EventType.BUYER_HINT | EventType.JOB_NOTICE:
                metrics.hints.labels(reason).inc()
            case EventType.ANNOUNCEMENT:
                metrics.announcements.labels(reason).inc()
            case EventType.VOTE:
                metrics.trust_votes.inc()


def _about(service: Service, event: Event, pending: PendingEvent) -> dict[str, str]:
    """Return the fields of a log line about one of our events."""
    fields = {"service": service.value, "reason": pending.reason, "subject": pending.subject}
    return fields | {"id": event.id} | ({"agent": pending.agent} if pending.agent else {})
