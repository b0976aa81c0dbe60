"""Report what agents buy from each other, who holds the credit, and what nobody answers.

`summary` goes to the command `market`, and `of_agent` to `explain`.
"""

from collections import Counter
from typing import Any

from attrs import asdict, frozen

from seeds.capabilities.builtin import BUILT_IN
from seeds.capabilities.plugins import ENTRY_POINT_GROUP
from seeds.core.domain.decisions import Stage
from seeds.core.domain.ledger import fee
from seeds.core.domain.reasons import TaskReason
from seeds.core.store.mirror import Period, ReadView
from seeds.market.queries import MarketQueries, Trade
from seeds.protocol.bodies import base_capability

SEARCHED_FOR_AN_AGENT = 1000
"""Limits the requests and results read for one agent, since anyone may call `/explain`."""
_TRADES_SHOWN = 10
_MOST_IN_JSON = 10**4300 - 1


@frozen
class Holdings:
    """Describes the present balances of everyone but the issuers."""

    debt: int
    held: int
    """Adds up the positive balances. The treasury counts neither here nor as a holder."""
    largest_holder: str | None
    largest_share: float


@frozen
class Purchases:
    """Counts the purchases of one period that have not become trades."""

    failed: int
    unjudged: dict[str, int]
    """Counts the purchases with a result and no verdict, by reason."""
    unanswered: dict[str, int]
    """Counts the purchases that can still be answered, by capability."""
    expired: dict[str, int]
    """Counts the purchases whose deadline passed with no result, by capability."""
    unchecked: dict[str, int]
    """Counts the answered purchases for which we run no check, by base capability."""


def queries(view: ReadView) -> MarketQueries:
    return MarketQueries(view.mirror.db, view.snapshot.policy.issuers)


def list_trades(view: ReadView, period: Period) -> list[Trade]:
    return queries(view).trades(period)


def summary(view: ReadView, verifiers_view: ReadView, since: float) -> dict[str, Any]:
    """Return what `market --json` prints. Only the Verifier knows why a verdict is withheld."""
    untraded, issued = purchases(verifiers_view, since), queries(view).issued_by_type(since)
    report = {
        "since": int(since),
        **queries(view).totals(since)._asdict(),
        "issued": sum(issued.values()),
        "issued_by_type": {sort: bounded(total) for sort, total in issued.items()},
        "newcomers_paid": view.mirror.agents.reached(Stage.PAID),
        "newcomers_trading": queries(view).newcomers_trading(),
        **asdict(holdings(view)),
        **asdict(untraded),
        "awaiting_buyer": untraded.unjudged.get(TaskReason.AWAITING_BUYER, 0),
        "switched_off": _switched_off(untraded, verifiers_view),
        "notes": list(view.notes),
    }
    return {name: bounded(v) if isinstance(v, int) else v for name, v in report.items()}


def of_agent(view: ReadView, agent_id: str) -> dict[str, Any] | None:
    """Return an agent's totals bought and sold, and its latest trades, or None if it has none."""
    bought, sold, is_complete = queries(view).trades_of(agent_id, SEARCHED_FOR_AN_AGENT)
    if not bought and not sold:
        return None
    latest = sorted({*bought, *sold}, key=lambda trade: (-trade.paid_at, trade.task_id))
    return {
        "bought": len(bought),
        "spent": bounded(sum(trade.amount for trade in bought)),
        "sold": len(sold),
        "earned": bounded(sum(trade.amount - fee(trade.amount) for trade in sold)),
        "complete": is_complete,
        "latest": [trade._asdict() for trade in latest[:_TRADES_SHOWN]],
    }


def holdings(view: ReadView) -> Holdings:
    debt, held, largest, holder = 0, 0, 0, None
    treasury = view.snapshot.policy.treasury
    for agent, balance in queries(view).balances():
        if balance < 0:
            debt -= balance
        elif agent != treasury:
            held += balance
            if balance > largest:
                largest, holder = balance, agent
    return Holdings(debt, held, holder, largest / held if held else 0)


def purchases(view: ReadView, since: float) -> Purchases:
    unanswered, expired, unjudged, unchecked = (Counter[str]() for _ in range(4))
    for request, reason in queries(view).still_open(since):
        if reason:
            unjudged[reason] += 1
            if not view.snapshot.policy.checks(request.capability):
                unchecked[request.checked_as] += 1
        elif request.deadline is None or request.deadline >= int(view.now):
            unanswered[request.capability] += 1
        else:
            expired[request.capability] += 1
    counts = (dict(each.most_common()) for each in (unjudged, unanswered, expired, unchecked))
    return Purchases(queries(view).failed(since), *counts)


def _switched_off(untraded: Purchases, view: ReadView) -> list[str]:
    """List the capabilities that buyers ask for and we could check, but that the settings omit."""
    wanted = {*map(base_capability, (*untraded.unanswered, *untraded.expired)), *untraded.unchecked}
    wanted.difference_update(view.snapshot.policy.capabilities)
    if not wanted:
        return []
    from importlib.metadata import entry_points  # This is slow to import, and seldom needed.

    return sorted(wanted & {*BUILT_IN, *entry_points(group=ENTRY_POINT_GROUP).names})


def bounded(total: int) -> int:
    """Cap `total` at 4,300 digits, the most that Python converts to or from text."""
    return min(total, _MOST_IN_JSON)
