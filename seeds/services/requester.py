"""The TaskRequester's tasks: one for each newcomer that is admitted, and keep-alive tasks."""

import math
from collections.abc import Collection

from attrs import define

from seeds.economy import admission, keepalive, messages
from seeds.economy.admission import Wait
from seeds.economy.lanes import BULK_LANES, REPEAT_LANES, Lane, Pace
from seeds.economy.reasons import AgentReason, Hold
from seeds.economy.snapshot import Errand, Purpose, Snapshot
from seeds.protocol.events import is_from_the_future
from seeds.queries.facts import Facts
from seeds.relay.publisher import Job
from seeds.services.catalogue import Catalogue
from seeds.services.holds import Holds
from seeds.services.intake import Intake
from seeds.services.story import Story
from seeds.store.cases import Key, Topic
from seeds.store.mirror import Mirror

_KEEPALIVE = "keepalive"
_FRESH_FOR = 600


@define(eq=False)
class Bootstraps:
    _mirror: Mirror
    _intake: Intake
    _catalogue: Catalogue
    _story: Story

    @property
    def errands(self) -> Collection[Errand]:
        return (Errand.TASK,)

    def next_job(self, slowest: Pace, snapshot: Snapshot, now: float) -> Job | float:
        cases, soonest = self._mirror.cases, math.inf
        heads = cases.heads(Topic.AGENT, skip={p.subject for p in snapshot.unconfirmed})
        filed_in = {head.subject: head.lane for head in heads}
        for agent, lane, _ in admission.contenders(heads):
            if lane.pace > slowest:
                break
            if wait := _hold_up(self._mirror, lane, snapshot, now):
                self._story.held_up(wait, cases.in_line(Topic.AGENT))
                soonest = min(soonest, _seconds(wait, now))
            elif job := self._job(agent, filed_in[agent], lane, snapshot, now):
                return job
            else:
                self._intake.reconcile([Key(agent)])
                return 0
        return soonest

    def still_wants(self, purpose: Purpose, snapshot: Snapshot, now: float) -> bool | None:
        facts, outcome = Facts(self._mirror).agent(purpose.subject, snapshot, now)
        if isinstance(outcome.reason, Hold):
            return None
        wanted = facts.bootstraps[-1].id if facts.bootstraps else "", outcome.capability
        if outcome.lane is None or wanted != (purpose.basis, purpose.capability):
            return False
        # A repeat may have been admitted among the first tasks, for its proof of work.
        was_promoted = outcome.lane in REPEAT_LANES
        lane = min(purpose.lane, outcome.lane) if was_promoted else outcome.lane
        return _is_admitted(self._mirror, purpose, lane, snapshot, now)

    def _job(
        self, agent: str, filed: Lane, lane: Lane, snapshot: Snapshot, now: float
    ) -> Job | None:
        """None if its case is out of date, or its plug-in has no task ready."""
        facts, outcome = Facts(self._mirror).agent(agent, snapshot, now)
        if outcome.lane is not filed:
            return None
        policy = snapshot.policy
        last = facts.bootstraps[-1].thread.task if facts.bootstraps else None
        purpose = Purpose(
            Errand.TASK,
            agent,
            outcome.reason.value,
            lane,
            _fresh_for(policy.deadline),
            basis=last.id if last else "",
            agent=agent,
            amount=policy.reward,
            waiting_since=outcome.waiting_since,
            capability=outcome.capability,
        )
        task_input = self._catalogue.draw(purpose)
        if task_input is None:
            return None
        after = last.created_at if last and not is_from_the_future(last.created_at, now) else 0
        draft = messages.task(
            outcome.capability,
            task_input,
            self._catalogue.output_example(outcome.capability),
            reward=policy.reward,
            deadline=max(int(now), after + 1) + policy.deadline,
            newcomer=agent,
            quietly_replaces=purpose.basis if outcome.quiet else "",
            bulk=lane in BULK_LANES,
            after=after,
        )
        return Job(draft, purpose)


@define(eq=False)
class KeepAlives:
    _mirror: Mirror
    _catalogue: Catalogue
    _holds: Holds

    @property
    def errands(self) -> Collection[Errand]:
        return (Errand.KEEPALIVE,)

    def next_job(self, slowest: Pace, snapshot: Snapshot, now: float) -> Job | float:
        if Lane.KEEPALIVE.pace > slowest:
            return math.inf
        due_in = max(self._due(snapshot, now) - now, self._holds.remaining(_KEEPALIVE))
        if due_in > 0:
            return due_in
        if wait := _hold_up(self._mirror, Lane.KEEPALIVE, snapshot, now):
            return _seconds(wait, now)
        policy, name = snapshot.policy, self._catalogue.any_name()
        lifetime = keepalive.lifetime(policy)
        purpose = Purpose(
            *(Errand.KEEPALIVE, _KEEPALIVE, _KEEPALIVE, Lane.KEEPALIVE, _fresh_for(lifetime)),
            amount=policy.reward,
            capability=name,
        )
        task_input = self._catalogue.draw(purpose)
        if task_input is None:
            return self._holds.remaining(_KEEPALIVE)
        example, deadline = self._catalogue.output_example(name), int(now) + lifetime
        draft = messages.task(
            name, task_input, example, reward=policy.reward, deadline=deadline, newcomer=None
        )
        return Job(draft, purpose)

    def still_wants(self, purpose: Purpose, snapshot: Snapshot, now: float) -> bool:
        is_due = (
            self._due(snapshot, now) <= now and purpose.capability in snapshot.policy.capabilities
        )
        return is_due and _is_admitted(self._mirror, purpose, Lane.KEEPALIVE, snapshot, now)

    def _due(self, snapshot: Snapshot, now: float) -> float:
        policy, ledger, facts = snapshot.policy, self._mirror.ledger, Facts(self._mirror)
        # An unconfirmed task of any sort means that the log is not quiet.
        is_busy = any(p.errand in (Errand.TASK, Errand.KEEPALIVE) for p in snapshot.unconfirmed)
        if is_busy or not policy.keepalive:
            return math.inf
        latest = ledger.latest_task(policy.issuers)
        quiet_until = keepalive.quiet_until(*latest) if latest else 0
        if quiet_until > now:
            return quiet_until
        last = ledger.latest_task(policy.issuers, keepalive=True)
        # A backdated result can reopen one that had lapsed.
        candidates = [*ledger.answered_keepalives(policy.issuers), last[1] if last else None]
        earlier = filter(None, (facts.settlement(task_id, policy) for task_id in candidates))
        return max((keepalive.closes_at(task, policy) for task in earlier), default=0)


def _hold_up(mirror: Mirror, lane: Lane, snapshot: Snapshot, now: float) -> Wait | None:
    return admission.hold_up(lane, Facts(mirror).issuance(snapshot.policy, now), snapshot, now)


def _is_admitted(
    mirror: Mirror, purpose: Purpose, lane: Lane, snapshot: Snapshot, now: float
) -> bool:
    """A resend is admitted as a send is, and only with the reward that a send would have."""
    return purpose.amount == snapshot.policy.reward and not _hold_up(mirror, lane, snapshot, now)


def _seconds(wait: Wait, now: float) -> float:
    if wait.reason is AgentReason.MAX_SUPPLY:
        return admission.SUPPLY_RECHECK
    return math.inf if wait.until is None else wait.until - now


def _fresh_for(lifetime: int) -> float:
    """A task that reaches the log late must still leave most of its time to answer."""
    return min(_FRESH_FOR, lifetime / 2)
