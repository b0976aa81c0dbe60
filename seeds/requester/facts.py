"""Reads what the TaskRequester's rules need to know about an agent, and applies those rules.

Nothing is written.
"""

from collections.abc import Sequence

from attrs import evolve

from seeds.core.domain.decisions import Outcome, Snapshot
from seeds.core.domain.ledger import Settlement
from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import AgentReason, BlockedReason
from seeds.core.domain.records import Agent, QueuePosition, Record, Submission, Target
from seeds.core.engine.settlements import Settlements
from seeds.core.store.agents import Listing
from seeds.core.store.mirror import Mirror
from seeds.core.store.records import SubmissionRow
from seeds.core.store.work_items import ItemType
from seeds.requester.rules import admission
from seeds.requester.rules.admission import Issuance
from seeds.requester.rules.onboarding import AgentFacts, decide_agent


class AgentReader:
    """Decides about an agent for the service, the commands and the routes, so that all agree."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._settlements = Settlements(mirror)

    def decide(self, agent_id: str, snapshot: Snapshot, now: float) -> tuple[AgentFacts, Outcome]:
        facts = self.facts(
            agent_id, self._settlements.bootstraps(agent_id, snapshot.policy), snapshot.policy
        )
        listing = self._mirror.agents.get(agent_id)
        position = self.kept_position(facts.agent, listing)
        return self.decide_on(self.with_position(facts, position), snapshot, now)

    def facts(self, agent_id: str, bootstraps: Sequence[Settlement], policy: Policy) -> AgentFacts:
        agent, answers = self._mirror.records.agent(agent_id, policy.issuers)
        submissions = [] if policy.is_ours(agent_id) else self._submissions(answers, bootstraps)
        return AgentFacts(agent, bootstraps, submissions)

    def kept_position(self, agent: Agent, listing: Listing | None) -> QueuePosition | None:
        """Return the agent's saved place in line, or None if it has none or has lost its place.

        Declaring its capabilities again does not move an agent. Only one whose sign-up had become
        too old for a task, and that has now come back, loses its place.
        """
        if listing is None or listing.position is None:
            return None
        if listing.declared_at not in (None, declared_at(agent)):
            item = self._mirror.items.get(ItemType.AGENT, agent.id)
            if item and item.reason == AgentReason.TOO_OLD:
                return None
        return listing.position

    def with_position(self, facts: AgentFacts, position: QueuePosition | None) -> AgentFacts:
        """Return `facts` with `position`, the agent's place in line, added and brought up to date.

        The position takes the best proof of work among the agent's profiles. For an unpaid agent,
        it also records whether the agent signed up in a rush of others.
        """
        if position is None:
            return facts
        agent, in_crowd = facts.agent, position.in_crowd
        bits = max([position.bits, *(profile.body.bits for profile in agent.profiles)])
        if not facts.payment:
            in_crowd = admission.is_crowd(self._mirror.agents.rivals(agent.id, position.rank, bits))
        return evolve(facts, position=evolve(position, bits=bits, in_crowd=in_crowd))

    def decide_on(
        self, facts: AgentFacts, snapshot: Snapshot, now: float
    ) -> tuple[AgentFacts, Outcome]:
        if facts.bootstraps and not facts.payment:
            results = (task.own_result for task in facts.bootstraps)
            found = {r.id: self._mirror.checks.of(r.id) for r in results if r}
            checks = {id_: check for id_, check in found.items() if check}
            facts = evolve(facts, checks={**facts.checks, **checks})
        outcome = decide_agent(facts, snapshot, now)
        if outcome.reason is AgentReason.TOO_OLD and self._is_in_line(facts.agent.id):
            facts = evolve(facts, is_in_line=True)
            outcome = decide_agent(facts, snapshot, now)
        return facts, outcome

    def _is_in_line(self, agent_id: str) -> bool:
        item = self._mirror.items.get(ItemType.AGENT, agent_id)
        waits_for_us = (AgentReason.COOLING_OFF, *BlockedReason)
        return item is not None and (item.lane is not None or item.reason in waits_for_us)

    def issuance(self, policy: Policy, now: float) -> Issuance:
        committed = 0 if policy.max_supply is None else self._settlements.committed(policy, now)
        return Issuance(*self._mirror.ledger.issue_dates(policy.issuers, now), committed)

    def _submissions(
        self, answers: Sequence[SubmissionRow], bootstraps: Sequence[Settlement]
    ) -> list[Submission]:
        targets = {t.id: Target(t.thread.task, t.result is None) for t in bootstraps}
        wanted = {i for record, named in answers for i in (named, *record.body.tagged) if i}
        if others := sorted(wanted - targets.keys()):
            unanswered = {e.id: e.is_unanswered for e in self._mirror.ledger.entries(others)}
            tasks = self._mirror.records.requests(others)
            targets |= {task.id: Target(task, unanswered[task.id]) for task in tasks}
        submissions = []
        for record, named in answers:
            tagged = [targets[task_id] for task_id in record.body.tagged if task_id in targets]
            still_open = max(tagged, key=lambda target: target.is_unanswered, default=None)
            submissions.append(Submission(record, targets.get(named or ""), still_open))
        return submissions


def declared_at(agent: Agent) -> float | None:
    records: list[Record[object]] = [*agent.profiles, *agent.declarations]
    return max((record.seen_at for record in records), default=None)
