"""Hand the publisher the Verifier's next event, taking work items in the order of their lanes."""

import math
from functools import partial

from attrs import define, evolve

from seeds.core.domain.decisions import Action, EventType, PendingEvent, Snapshot
from seeds.core.domain.lanes import Pace
from seeds.core.domain.reasons import BlockedReason, Reason
from seeds.core.engine.parts import Engine
from seeds.core.publishing.sources import Publication, publication_or_retry
from seeds.core.store.work_items import ItemKey, ItemType
from seeds.market.notices import notice
from seeds.market.queries import known_seller
from seeds.protocol.events import is_from_the_future
from seeds.verifier import messages
from seeds.verifier.facts import TaskReader


@define(eq=False)
class Verdicts:
    _engine: Engine

    event_types = (EventType.VERDICT, EventType.ANNOUNCEMENT, EventType.BUYER_HINT, EventType.VOTE)

    def next_event(self, slowest: Pace, snapshot: Snapshot, now: float) -> Publication | float:
        """Return the most urgent event, or else the seconds to wait before asking again.

        The task is decided afresh. If its work item proves stale, it is reconciled instead.
        """
        under_way = {pending.subject for pending in snapshot.unconfirmed}
        head = self._engine.mirror.items.first(ItemType.TASK, skip=under_way)
        if head is None or head.lane.pace > slowest:
            return math.inf

        def build() -> Publication | None:
            found = self._publication(head.subject, snapshot, now)
            return (
                found
                if isinstance(found, Publication) and found.pending.lane is head.lane
                else None
            )

        return publication_or_retry(self._engine, ItemKey(head.subject, is_task=True), build)

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool | None:
        """Say whether a signed event is still the right one, or None if we cannot yet tell."""
        found = self._publication(pending.subject, snapshot, now)
        if isinstance(found, Publication):
            return (found.pending.reason, found.pending.basis) == (pending.reason, pending.basis)
        return None if isinstance(found, BlockedReason) else False

    def _publication(
        self, task_id: str, snapshot: Snapshot, now: float
    ) -> Publication | Reason | None:
        """Return the task's next event, or why none is due, or None if the task is unknown."""
        policy, mirror = snapshot.policy, self._engine.mirror
        task = self._engine.settlement(task_id)
        if task is None:
            return None
        facts, outcome = TaskReader(mirror).decide(task, snapshot, now)
        if outcome.lane is None:
            return outcome.reason
        reason = outcome.reason.value
        if outcome.notice:
            event_type, reason = EventType.BUYER_HINT, outcome.notice.value
            draft = notice(task, outcome.notice, partial(known_seller, mirror, task, snapshot))
        elif outcome.action is Action.ANNOUNCE:
            event_type, draft = EventType.ANNOUNCEMENT, messages.announcement(task, outcome, policy)
        elif outcome.action is Action.VOTE:
            event_type, draft = EventType.VOTE, messages.trust_vote(task.payee or "")
        else:
            event_type, draft = EventType.VERDICT, messages.verdict(facts, outcome, snapshot)
            draft = evolve(draft, after=0) if is_from_the_future(draft.after, now) else draft
        request = task.thread.task
        spends = outcome.action is Action.PASS and not task.pays
        pending = PendingEvent(
            event_type,
            task_id,
            reason,
            outcome.lane,
            basis=task.result.id if task.result else "",
            agent=(request.body.reserved_for if facts.siblings else task.payee) or "",
            payer=request.author,
            amount=(request.body.amount or 0) if spends else 0,
            waiting_since=None if task.verdicts else outcome.waiting_since,
        )
        return Publication(draft, pending)
