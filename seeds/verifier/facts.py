"""Read what the Verifier's rules need to know about a task, and apply them. Nothing is written."""

from collections.abc import Sequence

from attrs import evolve

from seeds.core.domain.decisions import Action, Outcome, Snapshot
from seeds.core.domain.ledger import Settlement, own_verdicts
from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import BlockedReason
from seeds.core.domain.records import QueuePosition
from seeds.core.engine.settlements import Settlements
from seeds.core.store.mirror import Mirror
from seeds.verifier.rules.entitlement import TaskFacts
from seeds.verifier.rules.judging import decide_task


class TaskReader:
    """Decides about a task for the service, the commands and the routes, so that all agree."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._settlements = Settlements(mirror)

    def decide(self, task: Settlement, snapshot: Snapshot, now: float) -> tuple[TaskFacts, Outcome]:
        """Return the task's facts, and the outcome that the rules give for them."""
        siblings = self._settlements.siblings(task, snapshot.policy)
        newcomer = task.thread.task.body.newcomer
        listing = self._mirror.agents.get(newcomer) if siblings and newcomer else None
        return self.decide_on(task, siblings, listing.position if listing else None, snapshot, now)

    def decide_on(
        self,
        task: Settlement,
        siblings: Sequence[Settlement],
        position: QueuePosition | None,
        snapshot: Snapshot,
        now: float,
    ) -> tuple[TaskFacts, Outcome]:
        """Do as `decide` does, for a caller that has already read the siblings and the position.

        Few decisions need the saved check or our earlier hints, so those are read only when the
        first outcome shows that they matter, and the rules are then applied again.
        """
        request, policy, mirror = task.thread.task, snapshot.policy, self._mirror
        if task.payee is None:
            facts = TaskFacts(task, siblings, position)
        elif task.origin.is_funded_by_us:
            voted = policy.trust_votes and mirror.records.has_vote(task.payee, policy.verifiers)
            exceeded = not own_verdicts(task, policy) and self._is_over_supply(policy, now)
            facts = TaskFacts(task, siblings, position, supply_exceeded=exceeded, voted=voted)
        else:
            has_trust = request.body.min_trust is not None and mirror.records.has_vote(task.payee)
            trust = mirror.moderation.trust_of(task.payee) if has_trust else 0
            facts = TaskFacts(
                task,
                buyer_balance=mirror.ledger.account(request.author).balance,
                buyer_has_standing=mirror.ledger.has_standing(request.author, policy.issuers),
                payee_trust=trust,
            )
        outcome = decide_task(facts, snapshot, now)
        if outcome.reason is BlockedReason.CHECKING and task.result:
            facts = evolve(facts, check=mirror.checks.of(task.result.id))
            outcome = decide_task(facts, snapshot, now) if facts.check else outcome
        if outcome.action is Action.NOTIFY:
            facts = evolve(
                facts, notices_sent=mirror.records.notices_sent(task.id, policy.verifiers)
            )
            outcome = decide_task(facts, snapshot, now)
        return facts, outcome

    def _is_over_supply(self, policy: Policy, now: float) -> bool:
        return (
            policy.max_supply is not None
            and self._settlements.committed(policy, now) > policy.max_supply
        )
