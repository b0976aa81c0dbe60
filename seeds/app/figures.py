"""Reads the figures that `status` reports: the credit, the budget, and who waits for what.

Most come from counts that the mirror keeps up to date, so a long log does not slow them.
"""

from seeds.app.status import CreditStatus, IssuanceStatus, ProcessState
from seeds.core.domain.decisions import Stage
from seeds.core.domain.lanes import Lane
from seeds.core.domain.policy import DAY, HOUR, Service
from seeds.core.domain.reasons import AGENT_REASONS, ISSUE_REASONS, TASK_REASONS, AgentReason
from seeds.core.store.mirror import ReadView
from seeds.core.store.work_items import ItemType
from seeds.requester.line import Line
from seeds.requester.reports import NewcomerQueries

_ITEM_TYPES = {Service.REQUESTER: ItemType.AGENT, Service.VERIFIER: ItemType.TASK}


def credit(view: ReadView) -> CreditStatus:
    mirror, policy, now = view.mirror, view.snapshot.policy, view.now
    return CreditStatus(
        supply=mirror.ledger.supply(policy.issuers),
        locked=mirror.ledger.locked(policy.issuers, now),
        treasury=mirror.ledger.account(policy.treasury).balance,
        max_supply=policy.max_supply,
    )


def issuance(view: ReadView) -> IssuanceStatus:
    mirror, snapshot = view.mirror, view.snapshot
    line, policy = Line(mirror, snapshot, view.now), snapshot.policy
    return IssuanceStatus(
        paused=snapshot.orders.paused,
        funnel={stage.name.lower(): mirror.agents.reached(stage) for stage in Stage},
        budget_used={"hour": line.used(HOUR), "day": line.used(DAY)},
        budget_limit={"hour": policy.tasks_per_hour, "day": policy.tasks_per_day},
        crowd=line.length(Lane.CROWD),
        bits_to_pass=line.advice(),
    )


def reasons(view: ReadView, service: Service) -> dict[str, int]:
    """Count the TaskRequester's agents, or the Verifier's tasks, by the name of their state."""
    mirror = view.mirror
    possible = AGENT_REASONS if service is Service.REQUESTER else TASK_REASONS
    counts = {reason.value: mirror.items.count(_ITEM_TYPES[service], reason) for reason in possible}
    if service is Service.REQUESTER:
        for lane, cause in Line(mirror, view.snapshot, view.now).waits().items():
            for reason in ISSUE_REASONS:
                held_up = mirror.items.count_in(lane, reason)
                counts[reason] -= held_up
                counts[cause] += held_up
    return counts


def oldest_waiting(view: ReadView, service: Service) -> float:
    since = view.mirror.items.longest_waiting_since(_ITEM_TYPES[service])
    return 0 if since is None else max(view.now - since, 0)


def awaiting_verdict(view: ReadView) -> dict[str, float]:
    """Return the seconds for which each newcomer's answer has lacked a verdict, by agent id.

    This works even if the Verifier runs in another process.
    """
    if not view.mirror.items.count(ItemType.AGENT, AgentReason.AWAITING_VERDICT):
        return {}
    answers = NewcomerQueries(view.mirror.db, view.snapshot.policy.issuers).unjudged()
    return {agent: max(view.now - at, 0) for agent, at in answers.items()}


def issuing_state(view: ReadView) -> ProcessState:
    """Say whether a newcomer who signed up now would get a task, or why none would come.

    A wait for the gradual release of the reserve is short, so it counts as `PAYING`.
    """
    wait = Line(view.mirror, view.snapshot, view.now).wait(Lane.FIRST_TASK)
    if wait is None or wait.reason is AgentReason.AWAITING_RESERVE:
        return ProcessState.PAYING
    return ProcessState.PAUSED if wait.reason is AgentReason.PAUSED else ProcessState.OUT_OF_BUDGET
