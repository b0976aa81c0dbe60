"""Hands the publisher the TaskRequester's next task, or its next revocation of a task.

A task is a bootstrap for a newcomer, or a keep-alive, which is open to anyone and is issued so that
a quiet relay does not look dead.
"""

import math
from functools import partial

from attrs import define

from seeds.capabilities.builtin import keepalive_capabilities
from seeds.core.domain.decisions import TASK_EVENTS, EventType, PendingEvent, Snapshot
from seeds.core.domain.lanes import BULK_LANES, REPEAT_LANES, SUPPLY_RECHECK, Lane, Pace, Wait
from seeds.core.domain.reasons import AgentReason, BlockedReason, TaskReason
from seeds.core.engine.parts import Engine
from seeds.core.engine.retries import revocation_subject
from seeds.core.publishing.sources import Publication, publication_or_retry
from seeds.core.store.work_items import ItemKey, ItemType
from seeds.protocol.events import is_from_the_future
from seeds.requester import messages
from seeds.requester.facts import AgentReader
from seeds.requester.line import Line
from seeds.requester.messages import task
from seeds.requester.rules import admission, keepalive
from seeds.requester.rules.revocation import must_revoke
from seeds.requester.task_inputs import TaskInputPool

_KEEPALIVE = "keepalive"
_FRESH_FOR = 600


@define(eq=False)
class Bootstraps:
    _engine: Engine
    _inputs: TaskInputPool

    event_types = (EventType.TASK,)

    def next_event(self, slowest: Pace, snapshot: Snapshot, now: float) -> Publication | float:
        items, soonest = self._engine.mirror.items, math.inf
        heads = items.heads(ItemType.AGENT, skip={p.subject for p in snapshot.unconfirmed})
        filed_in = {head.subject: head.lane for head in heads}
        for agent, lane, _ in admission.contenders(heads):
            if lane.pace > slowest:
                break
            if wait := Line(self._engine.mirror, snapshot, now).wait(lane):
                self._engine.activity.held_up(wait, items.in_line(ItemType.AGENT))
                soonest = min(soonest, seconds_to_wait(wait, now))
            else:
                build = partial(self._publication, agent, filed_in[agent], lane, snapshot, now)
                return publication_or_retry(self._engine, ItemKey(agent), build)
        return soonest

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool | None:
        facts, outcome = AgentReader(self._engine.mirror).decide(pending.subject, snapshot, now)
        if isinstance(outcome.reason, BlockedReason):
            return None
        wanted = facts.bootstraps[-1].id if facts.bootstraps else "", outcome.capability
        if outcome.lane is None or wanted != (pending.basis, pending.capability):
            return False
        # A repeat may have been admitted among the first tasks, for its proof of work.
        was_promoted = outcome.lane in REPEAT_LANES
        lane = min(pending.lane, outcome.lane) if was_promoted else outcome.lane
        return _is_admitted(self._engine, pending, lane, snapshot, now)

    def _publication(
        self, agent: str, filed: Lane, lane: Lane, snapshot: Snapshot, now: float
    ) -> Publication | None:
        """Build the agent's task. Return None if its work item is stale or no input is ready."""
        facts, outcome = AgentReader(self._engine.mirror).decide(agent, snapshot, now)
        if outcome.lane is not filed:
            return None
        policy = snapshot.policy
        last = facts.bootstraps[-1].thread.task if facts.bootstraps else None
        pending = PendingEvent(
            EventType.TASK,
            agent,
            outcome.reason.value,
            lane,
            fresh_for(policy.deadline),
            basis=last.id if last else "",
            agent=agent,
            amount=policy.reward,
            waiting_since=outcome.waiting_since,
            capability=outcome.capability,
        )
        task_input = self._inputs.draw(pending)
        if task_input is None:
            return None
        after = last.created_at if last and not is_from_the_future(last.created_at, now) else 0
        draft = task(
            outcome.capability,
            task_input,
            self._inputs.output_example(outcome.capability),
            reward=policy.reward,
            deadline=max(int(now), after + 1) + policy.deadline,
            reserved_for=agent,
            quiet=outcome.quiet,
            replaces=pending.basis if outcome.quiet else "",
            bulk=lane in BULK_LANES,
            after=after,
        )
        return Publication(draft, pending)


@define(eq=False)
class KeepAlives:
    _engine: Engine
    _inputs: TaskInputPool

    event_types = (EventType.KEEPALIVE,)

    def next_event(self, slowest: Pace, snapshot: Snapshot, now: float) -> Publication | float:
        if Lane.KEEPALIVE.pace > slowest:
            return math.inf
        key = ItemKey(_KEEPALIVE)
        found = self._engine.isolation.attempt(key, lambda: self._next(snapshot, now))
        return self._engine.isolation.delay(key) if found is None else found

    def _next(self, snapshot: Snapshot, now: float) -> Publication | float:
        due_in = max(self._due(snapshot, now) - now, self._engine.retries.remaining(_KEEPALIVE))
        if due_in > 0:
            return due_in
        if wait := Line(self._engine.mirror, snapshot, now).wait(Lane.KEEPALIVE):
            return seconds_to_wait(wait, now)
        policy, name = snapshot.policy, self._inputs.keepalive_name()
        lifetime = keepalive.lifetime(policy)
        pending = PendingEvent(
            *(EventType.KEEPALIVE, _KEEPALIVE, _KEEPALIVE, Lane.KEEPALIVE, fresh_for(lifetime)),
            amount=policy.reward,
            capability=name,
        )
        task_input = self._inputs.draw(pending)
        if task_input is None:
            return self._engine.retries.remaining(_KEEPALIVE)
        example, deadline = self._inputs.output_example(name), int(now) + lifetime
        draft = task(
            name, task_input, example, reward=policy.reward, deadline=deadline, reserved_for=None
        )
        return Publication(draft, pending)

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool:
        is_due = self._due(snapshot, now) <= now and snapshot.policy.checks(pending.capability)
        return is_due and _is_admitted(self._engine, pending, Lane.KEEPALIVE, snapshot, now)

    def _due(self, snapshot: Snapshot, now: float) -> float:
        policy, ledger = snapshot.policy, self._engine.mirror.ledger
        # An unconfirmed task of any sort means that the log is not quiet.
        is_busy = any(p.event_type in TASK_EVENTS for p in snapshot.unconfirmed)
        if is_busy or not policy.keepalive or not keepalive_capabilities(policy.capabilities):
            return math.inf
        latest = ledger.latest_task(policy.issuers)
        quiet_until = keepalive.quiet_until(*latest) if latest else 0
        if quiet_until > now:
            return quiet_until
        last = ledger.latest_task(policy.issuers, keepalive=True)
        # A backdated result can reopen one that had lapsed.
        candidates = [*ledger.answered_keepalives(policy.issuers), *([last[1]] if last else [])]
        earlier = filter(None, map(self._engine.settlement, candidates))
        return max((keepalive.closes_at(task, policy) for task in earlier), default=0)


def _is_admitted(
    engine: Engine, pending: PendingEvent, lane: Lane, snapshot: Snapshot, now: float
) -> bool:
    """Say whether a signed task may be resent: its reward is unchanged and within the budget."""
    is_unchanged = pending.amount == snapshot.policy.reward
    return is_unchanged and not Line(engine.mirror, snapshot, now).wait(lane)


def seconds_to_wait(wait: Wait, now: float) -> float:
    if wait.reason is AgentReason.MAX_SUPPLY:
        return SUPPLY_RECHECK
    return math.inf if wait.until is None else wait.until - now


def fresh_for(lifetime: int) -> float:
    """Return the seconds for which a signed task may be resent before it is signed afresh.

    This is at most half its lifetime, so that the agent still has time to answer.
    """
    return min(_FRESH_FOR, lifetime / 2)


@define(eq=False)
class Revocations:
    _engine: Engine

    event_types = (EventType.REVOCATION,)

    def next_event(self, slowest: Pace, snapshot: Snapshot, now: float) -> Publication | float:
        under_way = {p.basis for p in snapshot.unconfirmed if p.event_type in self.event_types}
        head = self._engine.mirror.items.first(ItemType.ISSUED, skip=under_way)
        if head is None or head.lane.pace > slowest:
            return math.inf
        key = ItemKey(head.subject, is_task=True)
        return publication_or_retry(self._engine, key, lambda: self._publication(key.id, now))

    def still_wants(self, pending: PendingEvent, snapshot: Snapshot, now: float) -> bool:
        return self._publication(pending.basis, now) is not None

    def _publication(self, task_id: str, now: float) -> Publication | None:
        """Build the kind 9 that revokes a task, or return None if that is no longer needed."""
        found, subject = self._engine.settlement(task_id), revocation_subject(task_id)
        if found is None or not must_revoke(found, self._engine.config.policy, now):
            return None
        about = EventType.REVOCATION, subject, TaskReason.HIDDEN.value, Lane.REVOCATION
        return Publication(messages.revocation(task_id), PendingEvent(*about, basis=task_id))
