"""Takes the TaskRequester's step in the reconcile loop.

It decides about an agent, and saves the work items for the agent's task and hints. It also queues
the revocation of a task of ours that pays only because flags have hidden a verdict.
"""

from collections.abc import Iterator, Sequence

from seeds.core.checks.runner import CheckRunner
from seeds.core.domain.decisions import Outcome, Snapshot, Stage
from seeds.core.domain.lanes import CROWD_SPAN, Lane, merit
from seeds.core.domain.ledger import Settlement
from seeds.core.domain.reasons import AgentReason, BlockedReason, TaskReason
from seeds.core.domain.records import QueuePosition
from seeds.core.engine.activity import GivenUp, SignedUp, StateChange
from seeds.core.engine.reconciler import Batch
from seeds.core.engine.retries import RetryBackoff, hint_subject, revocation_subject
from seeds.core.store.agents import Listing
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemKey, ItemType, Turn, WorkItem
from seeds.requester.facts import AgentReader, declared_at
from seeds.requester.rules import hints, onboarding
from seeds.requester.rules.onboarding import AgentFacts
from seeds.requester.rules.revocation import must_revoke

_GIVEN_UP = (AgentReason.OUT_OF_ATTEMPTS, AgentReason.OUT_OF_TASKS)
_HINT_STATES = _OWED, _WAITING = "owed", "waiting"


class AgentDecisions:
    def __init__(self, mirror: Mirror, checks: CheckRunner, retries: RetryBackoff) -> None:
        self._mirror = mirror
        self._items = mirror.items
        self._reader = AgentReader(mirror)
        self._checks = checks
        self._retries = retries

    def file(
        self, agent_id: str, tasks: Sequence[Settlement], batch: Batch
    ) -> QueuePosition | None:
        snapshot, now = batch.snapshot, batch.now
        old = self._mirror.agents.get(agent_id)
        facts = self._reader.facts(agent_id, tasks, snapshot.policy)
        facts = self._reader.with_position(facts, self._position(facts, old, batch))
        facts, decided = self._reader.decide_on(facts, snapshot, now)
        outcome = decided
        if decided.reason is BlockedReason.CHECKING:
            unchecked = onboarding.results_to_check(facts, snapshot.policy, now)
            waits = [self._checks.start(task, facts.position, batch) for task in unchecked]
            facts, decided = self._reader.decide_on(facts, snapshot, now)
            outcome = next(filter(None, waits), decided)
        self._file_hint(facts, decided, batch)

        listing = _listing(facts, decided, old, snapshot)
        if old or listing.first_seen is not None or listing.active_at is not None:
            self._mirror.agents.replace(agent_id, old, listing)
        if listing.first_seen is None:
            return None
        outcome = self._retries.on(agent_id, outcome.reason, now) or outcome
        position, old_item = facts.position, self._items.get(ItemType.AGENT, agent_id)
        item = WorkItem.of(
            outcome, merit(position, snapshot.policy), position.rank if position else 0
        )
        if outcome.action and outcome.waiting_since is None:
            item = item._replace(waiting_since=(old_item and old_item.waiting_since) or now)
        self._items.replace(ItemType.AGENT, agent_id, old_item, item)

        is_waiting = not facts.payment and decided.reason is not AgentReason.TOO_OLD
        if not batch.live and listing.is_rival and is_waiting and not (old and old.is_rival):
            self._items.defer([ItemKey(agent_id)], Turn.AFTER_THE_REST)
        batch.changes += _changes(agent_id, old, listing, old_item, outcome)
        return position

    def file_task(self, task: Settlement, batch: Batch) -> None:
        """Queue the revocation of our task, if it pays only because flags have hidden a verdict."""
        request, policy, item = task.thread.task, batch.snapshot.policy, None
        if must_revoke(task, policy, batch.now):
            blocked = self._retries.on(revocation_subject(task.id), TaskReason.HIDDEN, batch.now)
            revoke = Outcome(TaskReason.HIDDEN, lane=Lane.REVOCATION)
            item = WorkItem.of(blocked or revoke, 0, request.seen_at)
        if item or any(record.marked_at for record in task.thread.verdicts):
            old = self._items.get(ItemType.ISSUED, task.id)
            self._items.replace(ItemType.ISSUED, task.id, old, item)

    def _position(
        self, facts: AgentFacts, old: Listing | None, batch: Batch
    ) -> QueuePosition | None:
        agent, policy, agents = facts.agent, batch.snapshot.policy, self._mirror.agents
        if kept := self._reader.kept_position(agent, old):
            return kept
        since = None if policy.is_ours(agent.id) else onboarding.signed_up_at(agent, policy)
        if since is None:
            return None
        if old and old.position:  # It had grown too old, and has come back.
            since = declared_at(agent) or since
        # A sweep finds the newest sign-ups first. If they were ranked by date, none would see the
        # earlier ones, and no crowd would be detected.
        is_new = batch.live and batch.now - since < CROWD_SPAN
        return QueuePosition(
            since, agents.next_rank(batch.now) if is_new else agents.rank_of(since), bits=0
        )

    def _file_hint(self, facts: AgentFacts, outcome: Outcome, batch: Batch) -> None:
        agent, now = facts.agent.id, batch.now
        owed = hints.owed(facts, outcome, batch.snapshot, now)
        if not owed and not any(
            self._items.count(ItemType.HINT, reason) for reason in _HINT_STATES
        ):
            return
        old, item = self._items.get(ItemType.HINT, agent), None
        if owed:
            message, rank = owed[0], old.rank if old else now
            held = self._retries.on(hint_subject(agent), message.cause, now)
            if held or not hints.is_due(message, now):
                item = WorkItem(_WAITING, rank=rank, due=held.due if held else message.due)
            else:
                item = WorkItem(_OWED, message.lane, rank=rank)
        self._items.replace(ItemType.HINT, agent, old, item)


def _listing(
    facts: AgentFacts, outcome: Outcome, old: Listing | None, snapshot: Snapshot
) -> Listing:
    agent, position = facts.agent, facts.position
    seen = [record.seen_at for record in (*agent.profiles, *agent.declarations)]
    seen += [task.thread.task.seen_at for task in facts.bootstraps]
    seen += [old.first_seen] if old and old.first_seen is not None else []
    name = agent.profile.body.name if agent.profile else ""
    return Listing(
        name=name.encode(errors="backslashreplace").decode(),  # SQLite takes no lone surrogate.
        first_seen=min(seen, default=None),
        declared_at=declared_at(agent),
        active_at=onboarding.last_active(facts),
        stage=onboarding.stage(facts, outcome) if seen else None,
        signed_up_at=position.signed_up_at if position else None,
        rank=position.rank if position else None,
        bits=position.bits if position else 0,
        in_crowd=bool(position and position.in_crowd),
        is_rival=position is not None and not onboarding.is_ignored(agent.id, snapshot),
    )


def _changes(
    agent: str, old: Listing | None, new: Listing, old_item: WorkItem | None, outcome: Outcome
) -> Iterator[StateChange]:
    if new.stage == Stage.ELIGIBLE and (old is None or old.signed_up_at != new.signed_up_at):
        yield SignedUp(agent, new.name, new.in_crowd)
    if outcome.reason in _GIVEN_UP and old_item and old_item.reason != outcome.reason:
        yield GivenUp(agent, outcome.reason)
