"""Gathering the facts from the mirror and taking a decision on them. It writes nothing.

The services and `explain` both come through here, so they read the log alike.
"""

from collections.abc import Callable, Mapping, Sequence

from attrs import evolve

from seeds.capabilities import Assessment, Result, Task
from seeds.capabilities.builtin import BUILT_IN
from seeds.economy import hints
from seeds.economy.budget import Issuance
from seeds.economy.hints import Slip
from seeds.economy.judging import TaskFacts, decide_task, own_verdicts
from seeds.economy.ledger import Account, Settlement, settle
from seeds.economy.onboarding import AgentFacts, decide_agent, results_to_check
from seeds.economy.outcomes import Outcome
from seeds.economy.reasons import Reason
from seeds.protocol.bodies import result_output, task_input
from seeds.store.mirror import Mirror
from seeds.store.outbox import Purpose

_NOBODY = Account()


class Inquiry:
    def __init__(self, mirror: Mirror) -> None:
        self.mirror = mirror
        self.policy = mirror.policy
        self.paused = False
        self.reissues: Mapping[str, int] = {}
        self.unconfirmed: Callable[[], Sequence[Purpose]] = tuple
        """What this process has signed that the log does not yet have."""
        self._last_check: tuple[str, Assessment] | None = None
        """A result is checked on arrival, and nearly always next when its verdict is signed."""

    def settlement(self, task_id: str | None) -> Settlement | None:
        thread = self.mirror.log.thread(task_id) if task_id else None
        return settle(thread, self.policy.treasury) if thread else None

    def bootstraps(self, agent_id: str) -> list[Settlement]:
        return list(filter(None, map(self.settlement, self.mirror.books.bootstraps(agent_id))))

    def agent(
        self, agent_id: str, now: float, bootstraps: Sequence[Settlement] | None = None
    ) -> tuple[AgentFacts, Outcome]:
        if bootstraps is None:
            bootstraps = self.bootstraps(agent_id)
        reissue = self.reissues.get(agent_id) == len(bootstraps)
        facts = AgentFacts(self.mirror.log.agent(agent_id), bootstraps, {}, reissue)
        outcome = decide_agent(facts, self.policy, now)
        if outcome.reason is Reason.CHECKING:
            tasks = results_to_check(facts, self.policy, now)
            checks = {t.result.id: check for t in tasks if t.result and (check := self.check(t))}
            facts = evolve(facts, checks=checks)
            outcome = decide_agent(facts, self.policy, now)
        return facts, outcome

    def task(
        self, task: Settlement, now: float, siblings: Sequence[Settlement] | None = None
    ) -> tuple[TaskFacts, Outcome]:
        request, policy, log = task.thread.task, self.policy, self.mirror.log
        if request.author in policy.issuers:
            if siblings is None:
                newcomer = self.mirror.books.newcomer_of(task.id)[1]
                siblings = self.bootstraps(newcomer) if newcomer else ()
            voter = policy.verifier if policy.trust_votes else None
            voted = bool(voter and task.payee and log.has_voted(voter, task.payee))
            awaits_us = task.result is not None and not own_verdicts(task, policy)
            facts = TaskFacts(task, siblings, _NOBODY, awaits_us and self._over_supply(now), voted)
        else:
            owed = Account(balance=-self.unconfirmed_spending(request.author, task.id))
            facts = TaskFacts(task, (), self.mirror.books.account(request.author) + owed)
        outcome = decide_task(facts, policy, now)
        if outcome.reason is Reason.CHECKING and (check := self.check(task)):
            facts = evolve(facts, check=check)
            outcome = decide_task(facts, policy, now)
        return facts, outcome

    def check(self, task: Settlement) -> Assessment | None:
        """Of the earliest result. None until a plug-in has answered."""
        assert task.result is not None
        request, log = task.thread.task, self.mirror.log
        capability = BUILT_IN.get(request.body.capability)
        if capability is None:
            return self.mirror.cases.plugin_check(task.result.id)
        if self._last_check is None or self._last_check[0] != task.result.id:
            assessment = capability.check(
                Task(task_input(log.content(task.id)), request.created_at),
                Result(result_output(log.content(task.result.id)), task.result.created_at),
                self.policy.strictness,
            )
            self._last_check = task.result.id, assessment
        return self._last_check[1]

    def slips(self, facts: AgentFacts, outcome: Outcome) -> list[Slip]:
        stray = facts.agent.stray_result
        tagged = filter(None, map(self.settlement, stray.body.tagged if stray else ()))
        ours = (task for task in tagged if task.thread.task.author in self.policy.issuers)
        return hints.own_slips(facts, outcome, next(ours, None))

    def issuance(self, now: float) -> Issuance:
        tasks = [purpose for purpose in self.unconfirmed() if purpose.amount and not purpose.payer]
        committed = 0
        if self.policy.max_supply is not None:
            committed = self._committed(now) + sum(task.amount for task in tasks)
        reserved = sum(task.reason is not Reason.KEEPALIVE for task in tasks)
        return Issuance(self.paused, self.mirror.books.issue_dates(now), reserved, committed)

    def unconfirmed_spending(self, payer: str, other_than: str) -> int:
        purposes = self.unconfirmed()
        return sum(p.amount for p in purposes if p.payer == payer and p.subject != other_than)

    def _committed(self, now: float) -> int:
        books = self.mirror.books
        return books.supply() + books.locked(self.policy.issuers, now - self.policy.grace)

    def _over_supply(self, now: float) -> bool:
        return self.policy.max_supply is not None and self._committed(now) > self.policy.max_supply
