"""Gathering the facts from the mirror and taking a decision on them. It writes nothing.

The services, the commands and the routes all come through here, so they read the log alike.
"""

from collections.abc import Sequence

from attrs import evolve

from seeds.economy import admission
from seeds.economy.admission import Issuance
from seeds.economy.entitlement import own_verdicts
from seeds.economy.facts import Agent, Attempt, Place, Record, Target, Thread
from seeds.economy.judging import TaskFacts, decide_task, is_issuers
from seeds.economy.ledger import Settlement, settle
from seeds.economy.onboarding import AgentFacts, decide_agent, results_to_check
from seeds.economy.outcomes import Outcome
from seeds.economy.policy import Policy
from seeds.economy.reasons import AgentReason, Hold
from seeds.economy.snapshot import Snapshot
from seeds.store.agents import Listing
from seeds.store.cases import Topic
from seeds.store.ledger import Entry
from seeds.store.mirror import Mirror
from seeds.store.records import Answer


class Facts:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def settle(self, entry: Entry, policy: Policy) -> Settlement:
        thread = self._mirror.records.thread(entry.id, policy.verifiers)
        assert thread is not None
        thread.lacks = self._lacking(thread)
        result, since = entry.posted.passed_result, entry.posted.passed_at
        known = (result, since) if result and since is not None else None
        return settle(thread, policy.treasury, known)

    def settlement(self, task_id: str | None, policy: Policy) -> Settlement | None:
        entry = self._mirror.ledger.entry(task_id) if task_id else None
        return self.settle(entry, policy) if entry else None

    def bootstraps(self, agent_id: str, policy: Policy) -> list[Settlement]:
        entries = self._mirror.ledger.bootstraps(agent_id, policy.issuers)
        return [self.settle(entry, policy) for entry in entries]

    def siblings(self, task: Settlement, policy: Policy) -> list[Settlement]:
        """If it is a bootstrap: all of its newcomer's, itself included."""
        newcomer = task.thread.task.body.newcomer
        if newcomer is None or not is_issuers(task, policy):
            return []
        entries = self._mirror.ledger.bootstraps(newcomer, policy.issuers)
        return [task if entry.id == task.id else self.settle(entry, policy) for entry in entries]

    def agent(self, agent_id: str, snapshot: Snapshot, now: float) -> tuple[AgentFacts, Outcome]:
        facts = self.of_agent(agent_id, self.bootstraps(agent_id, snapshot.policy), snapshot.policy)
        listing = self._mirror.agents.get(agent_id)
        place = self.kept_place(facts.agent, listing)
        return self.decide_agent(self.with_place(facts, place), snapshot, now)

    def of_agent(
        self, agent_id: str, bootstraps: Sequence[Settlement], policy: Policy
    ) -> AgentFacts:
        agent, answers = self._mirror.records.agent(agent_id, policy.issuers)
        attempts = [] if policy.is_ours(agent_id) else self._attempts(answers, bootstraps)
        return AgentFacts(agent, bootstraps, attempts)

    def kept_place(self, agent: Agent, listing: Listing | None) -> Place | None:
        """Its place is kept, however often it declares itself again, until it has grown too old."""
        if listing is None or listing.place is None:
            return None
        if listing.declared_at not in (None, declared_at(agent)):
            case = self._mirror.cases.get(Topic.AGENT, agent.id)
            if case and case.reason == AgentReason.TOO_OLD:
                return None
        return listing.place

    def with_place(self, facts: AgentFacts, place: Place | None) -> AgentFacts:
        """With its present proof of work, and whether that leaves it in a crowd."""
        if place is None:
            return facts
        agent, in_crowd = facts.agent, place.in_crowd
        bits = max([place.bits, *(profile.body.bits for profile in agent.profiles)])
        if not facts.payment:
            in_crowd = admission.is_crowd(self._mirror.agents.rivals(agent.id, place.rank, bits))
        return evolve(facts, place=evolve(place, bits=bits, in_crowd=in_crowd))

    def decide_agent(
        self, facts: AgentFacts, snapshot: Snapshot, now: float
    ) -> tuple[AgentFacts, Outcome]:
        if facts.bootstraps and not facts.payment:
            results = (task.result for task in results_to_check(facts, snapshot.policy, now))
            found = {r.id: self._mirror.checks.of(r.id) for r in results if r}
            checks = {id_: check for id_, check in found.items() if check}
            facts = evolve(facts, checks={**facts.checks, **checks})
        return facts, decide_agent(facts, snapshot, now)

    def task(self, task: Settlement, snapshot: Snapshot, now: float) -> tuple[TaskFacts, Outcome]:
        siblings = self.siblings(task, snapshot.policy)
        newcomer = task.thread.task.body.reserved_for
        listing = self._mirror.agents.get(newcomer) if siblings and newcomer else None
        return self.decide_task(task, siblings, listing.place if listing else None, snapshot, now)

    def decide_task(
        self,
        task: Settlement,
        siblings: Sequence[Settlement],
        place: Place | None,
        snapshot: Snapshot,
        now: float,
    ) -> tuple[TaskFacts, Outcome]:
        request, policy, mirror = task.thread.task, snapshot.policy, self._mirror
        if task.payee is None:
            facts = TaskFacts(task, siblings, place)
        elif is_issuers(task, policy):
            voted = policy.trust_votes and mirror.records.has_vote(task.payee, policy.verifiers)
            exceeded = not own_verdicts(task, policy) and self._is_over_supply(policy, now)
            facts = TaskFacts(task, siblings, place, supply_exceeded=exceeded, voted=voted)
        else:
            has_trust = request.body.min_trust is not None and mirror.records.has_vote(task.payee)
            trust = mirror.marks.trust_of(task.payee) if has_trust else 0
            facts = TaskFacts(
                task, requester=mirror.ledger.account(request.author), payee_trust=trust
            )
        outcome = decide_task(facts, snapshot, now)
        if outcome.reason is Hold.CHECKING and task.result:
            facts = evolve(facts, check=mirror.checks.of(task.result.id))
            outcome = decide_task(facts, snapshot, now) if facts.check else outcome
        return facts, outcome

    def issuance(self, policy: Policy, now: float) -> Issuance:
        committed = 0 if policy.max_supply is None else self._committed(policy, now)
        return Issuance(*self._mirror.ledger.issue_dates(policy.issuers, now), committed)

    def _committed(self, policy: Policy, now: float) -> int:
        ledger = self._mirror.ledger
        return ledger.supply(policy.issuers) + ledger.locked(policy.issuers, now - policy.grace)

    def _is_over_supply(self, policy: Policy, now: float) -> bool:
        return policy.max_supply is not None and self._committed(policy, now) > policy.max_supply

    def _lacking(self, thread: Thread) -> Sequence[str]:
        passes = (v for v in thread.verdicts if v.body.verdict == "passed" and not v.hidden)
        cited = {result for verdict in passes for result in verdict.body.evidence[:1]}
        unseen = sorted(cited.difference(result.id for result in thread.results))
        if not unseen:
            return ()
        known = self._mirror.events.held(unseen) | self._mirror.wanted.absent(unseen)
        return [result for result in unseen if result not in known]

    def _attempts(
        self, answers: Sequence[Answer], bootstraps: Sequence[Settlement]
    ) -> list[Attempt]:
        targets = {t.id: Target(t.thread.task, t.result is None) for t in bootstraps}
        wanted = {i for record, named in answers for i in (named, *record.body.tagged) if i}
        if others := sorted(wanted - targets.keys()):
            unanswered = {e.id: e.is_unanswered for e in self._mirror.ledger.entries(others)}
            tasks = self._mirror.records.requests(others)
            targets |= {task.id: Target(task, unanswered[task.id]) for task in tasks}
        attempts = []
        for record, named in answers:
            tagged = [targets[task_id] for task_id in record.body.tagged if task_id in targets]
            still_open = max(tagged, key=lambda target: target.is_unanswered, default=None)
            attempts.append(Attempt(record, targets.get(named or ""), still_open))
        return attempts


def declared_at(agent: Agent) -> float | None:
    records: list[Record[object]] = [*agent.profiles, *agent.declarations]
    return max((record.seen_at for record in records), default=None)
