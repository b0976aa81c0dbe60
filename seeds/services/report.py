"""The economy's figures, from running counts. Nothing here grows with the length of the log."""

from seeds.economy import budget
from seeds.economy.onboarding import Stage
from seeds.economy.outcomes import Priority, Service
from seeds.economy.reasons import AGENT_REASONS, ISSUE_REASONS, TASK_REASONS
from seeds.monitoring.status import CreditStatus, IssuanceStatus
from seeds.services.inquiry import Inquiry


def credit(inquiry: Inquiry, now: float) -> CreditStatus:
    books, policy = inquiry.mirror.books, inquiry.policy
    return CreditStatus(
        supply=books.supply(),
        locked=books.locked(policy.issuers, now),
        treasury=books.account(policy.treasury).balance,
        max_supply=policy.max_supply,
    )


def issuance(inquiry: Inquiry, now: float) -> IssuanceStatus | None:
    if Service.REQUESTER not in inquiry.mirror.services:
        return None
    issued, policy = inquiry.issuance(now), inquiry.policy
    windows = {"hour": budget.HOUR, "day": budget.DAY}
    return IssuanceStatus(
        paused=inquiry.paused,
        funnel={stage.name.lower(): inquiry.mirror.cases.reached(stage) for stage in Stage},
        budget_used={name: budget.used(issued, length, now) for name, length in windows.items()},
        budget_limit={"hour": policy.tasks_per_hour, "day": policy.tasks_per_day},
    )


def reasons(inquiry: Inquiry, service: Service, now: float) -> dict[str, int]:
    possible = AGENT_REASONS if service is Service.REQUESTER else TASK_REASONS
    counts = {reason.value: inquiry.mirror.cases.count(service, reason) for reason in possible}
    if service is Service.REQUESTER:
        held = budget.hold_up(inquiry.issuance(now), inquiry.policy, now, reserved=True)
        for reason in ISSUE_REASONS if held else ():
            assert held is not None
            counts[held.reason] += counts[reason]
            counts[reason] = 0
    return counts


def oldest_waiting(inquiry: Inquiry, service: Service, now: float) -> float:
    first = inquiry.mirror.cases.first_in_line(service, Priority.NEWCOMER)
    return max(now - first[1], 0) if first else 0
