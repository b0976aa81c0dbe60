"""Chooses the TaskRequester's next reply (kind 2) to an agent.

Notices, which say what became of an agent's task, go first. Other hints follow, up to an hourly
cap.
"""

import math

from attrs import define

from seeds.core.domain.decisions import EventType, PendingEvent, Snapshot
from seeds.core.domain.lanes import Head, Lane, Pace
from seeds.core.domain.policy import HOUR
from seeds.core.engine import retries
from seeds.core.engine.parts import Engine
from seeds.core.publishing.sources import Publication, publication_or_retry
from seeds.core.store.work_items import ItemKey, ItemType
from seeds.protocol.bodies import Role
from seeds.protocol.events import is_from_the_future
from seeds.requester.facts import AgentReader
from seeds.requester.messages import hint
from seeds.requester.rules import hints
from seeds.requester.rules.hints import Message
from seeds.requester.task_inputs import TaskInputPool


@define(eq=False)
class Hinter:
    _engine: Engine
    _inputs: TaskInputPool

    event_types = (EventType.HINT,)

    def next_event(self, slowest: Pace, snapshot: Snapshot, now: float) -> Publication | float:
        busy = {p.agent for p in snapshot.unconfirmed if p.event_type is EventType.HINT}
        head = self._engine.mirror.items.first(ItemType.HINT, skip=busy)
        if head is None or head.lane.pace > slowest:
            return math.inf
        if until := self._capped_until(head.lane, snapshot, now):
            return until - now
        key = ItemKey(head.subject)
        return publication_or_retry(
            self._engine, key, lambda: self._publication(head, snapshot, now)
        )

    def _publication(self, head: Head, snapshot: Snapshot, now: float) -> Publication | None:
        """Build this agent's most pressing hint, or return None if its work item is out of date."""
        agent = head.subject
        message = next(iter(self._owed(agent, snapshot, now)), None)
        if message is None or message.lane is not head.lane:
            return None
        subject, cause = retries.hint_subject(agent), message.cause.value
        pending = PendingEvent(
            EventType.HINT, subject, cause, head.lane, basis=message.replies_to, agent=agent
        )
        example = self._inputs.output_example(message.capability)
        return Publication(hint(message, example, paused=snapshot.orders.paused), pending)

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool:
        owed = {(m.cause.value, m.replies_to) for m in self._owed(pending.agent, snapshot, now)}
        is_capped = self._capped_until(pending.lane, snapshot, now)
        return (pending.reason, pending.basis) in owed and not is_capped

    def _owed(self, agent: str, snapshot: Snapshot, now: float) -> list[Message]:
        owed = hints.owed(
            *AgentReader(self._engine.mirror).decide(agent, snapshot, now), snapshot, now
        )
        return [message for message in owed if hints.is_due(message, now)]

    def _capped_until(self, lane: Lane, snapshot: Snapshot, now: float) -> float | None:
        """Return until when the hourly cap on hints holds `lane` back, or None if it does not.

        Notices about an agent's own task have no cap. The budget for tasks already bounds them, and
        hints about strangers' mistakes must not crowd them out. A cap of 0 switches off hints and
        notices alike, and gives infinity.
        """
        if not snapshot.policy.hints_per_hour:
            return math.inf
        if lane is Lane.NOTICE:
            return None
        policy, events = snapshot.policy, self._engine.mirror.events
        sent = events.dates_by(policy.present_issuers, now - HOUR, [Role.HINT])
        if retired := policy.issuers & policy.retired:
            # Whoever holds a retired key must not be able to use up the cap for good.
            until = self._engine.mirror.records.first_appearance([policy.requester or ""]) or now
            sent += [d for d in events.dates_by(retired, now - HOUR, [Role.HINT]) if d <= until]
        sent = sorted(date for date in sent if not is_from_the_future(date, now))
        unconfirmed = sum(pending.lane is Lane.HINT for pending in snapshot.unconfirmed)
        return hints.capped_until(sent, unconfirmed, snapshot.policy.hints_per_hour)
