"""The economy's figures. Those that a scrape reads come from running counts, at a fixed cost."""

from collections import defaultdict

from attrs import frozen

from seeds.economy.lanes import Lane
from seeds.economy.outcomes import Service, Stage
from seeds.economy.policy import DAY, HOUR
from seeds.economy.reasons import AGENT_REASONS, ISSUE_REASONS, TASK_REASONS, AgentReason
from seeds.monitoring.status import CreditStatus, IssuanceStatus
from seeds.queries import lists
from seeds.queries.facts import Facts
from seeds.queries.line import Line
from seeds.queries.viewpoint import Viewpoint
from seeds.store.cases import Topic

_TOPICS = {Service.REQUESTER: Topic.AGENT, Service.VERIFIER: Topic.TASK}
_A_HABIT = 2


@frozen
class Thief:
    id: str
    name: str
    tasks: int
    newcomers: list[str]


def credit(view: Viewpoint) -> CreditStatus:
    mirror, policy, now = view.mirror, view.snapshot.policy, view.now
    return CreditStatus(
        supply=mirror.ledger.supply(policy.issuers),
        locked=mirror.ledger.locked(policy.issuers, now),
        treasury=mirror.ledger.account(policy.treasury).balance,
        max_supply=policy.max_supply,
    )


def issuance(view: Viewpoint) -> IssuanceStatus:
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


def reasons(view: Viewpoint, service: Service) -> dict[str, int]:
    mirror = view.mirror
    possible = AGENT_REASONS if service is Service.REQUESTER else TASK_REASONS
    counts = {reason.value: mirror.cases.count(_TOPICS[service], reason) for reason in possible}
    if service is Service.REQUESTER:
        for lane, wait in Line(mirror, view.snapshot, view.now).waits().items():
            for reason in ISSUE_REASONS:
                held_up = mirror.cases.count_in(lane, reason)
                counts[reason] -= held_up
                counts[wait.reason] += held_up
    return counts


def oldest_waiting(view: Viewpoint, service: Service) -> float:
    since = view.mirror.cases.longest_waiting_since(_TOPICS[service])
    return 0 if since is None else max(view.now - since, 0)


def unjudged(view: Viewpoint, longer_than: float) -> list[str]:
    """Newcomers whose answers have had no verdict for that long, wherever the Verifier runs."""
    facts, policy, found = Facts(view.mirror), view.snapshot.policy, []
    if view.mirror.cases.count(Topic.AGENT, AgentReason.AWAITING_VERDICT):
        for agent in lists.agents(view, lists.Period(), AgentReason.AWAITING_VERDICT):
            tasks = facts.bootstraps(agent.id, policy)
            answered_at = (task.result.seen_at for task in tasks if task.result)
            if view.now - max(answered_at, default=view.now) > longer_than:
                found.append(agent.id)
    return found


def thieves(view: Viewpoint) -> list[Thief]:
    """Keys that have taken several reserved tasks in the past day, the worst first."""
    mirror, robbed = view.mirror, defaultdict(list)
    for thief, newcomer in mirror.ledger.thefts(view.snapshot.policy.issuers, view.now - DAY):
        robbed[thief].append(newcomer)
    found = []
    for thief, newcomers in robbed.items():
        if len(newcomers) >= _A_HABIT:
            listing = mirror.agents.get(thief)
            name = listing.name if listing else ""
            found.append(Thief(thief, name, len(newcomers), list(dict.fromkeys(newcomers))))
    return sorted(found, key=lambda thief: (-thief.tasks, thief.id))
