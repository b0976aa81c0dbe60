"""The lists of agents and of the issuers' payments."""

from collections.abc import Collection
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from seeds.core.domain.ledger import fee
from seeds.core.read_view import Period, ReadView
from seeds.requester import queries as listings
from seeds.requester.line import Line
from seeds.requester.rules.onboarding import has_returned


class AgentRow(NamedTuple):
    id: str
    name: str
    reason: str
    first_seen: int
    pow_bits: int
    in_crowd: bool
    approved: bool
    ignored: bool
    """Says whether the operator ignores it, even if its reason is `paid`."""


class PaymentRow(NamedTuple):
    task_id: str
    agent_id: str
    name: str
    amount: int
    """Gives what the agent received, after the fee."""
    paid_at: int
    returned: bool
    fee: int
    type: str


def agents(
    view: ReadView,
    period: Period,
    reason: str | None = None,
    name: str | None = None,
    *,
    crowd: bool = False,
) -> list[AgentRow]:
    """List agents, newest first. `name` matches any part of a name, in any letter case."""
    waits = Line(view.mirror, view.snapshot, view.now).waits()
    lane_reasons = {int(lane): wait.reason.value for lane, wait in waits.items()}
    part, approvals = name.casefold() if name else "", view.snapshot.orders.approved
    rows = listings.agents(view.mirror.db, period.since, period.until, part)
    ignored = {*view.snapshot.orders.ignored, *view.snapshot.policy.ignore}
    found = []
    for agent, called, stands, lane, first_seen, bits, in_crowd in rows:
        stands, approved = lane_reasons.get(lane, stands), agent in approvals
        in_crowd = bool(in_crowd) and not approved
        if reason in (None, stands) and part in called.casefold() and (in_crowd or not crowd):
            flags = in_crowd, approved, agent in ignored
            found.append(AgentRow(agent, called, stands, int(first_seen), bits, *flags))
    return found


def named(view: ReadView, name: str) -> list[AgentRow]:
    """List the agents that have exactly this name, in any letter case."""
    wanted = name.casefold()
    rows = agents(view, Period(), name=name)
    return [row for row in rows if row.name.strip().casefold() == wanted]


def agent_ids_starting(view: ReadView, prefix: str, limit: int) -> list[str]:
    """List the agent ids with this prefix, even of keys that only sent a malformed result."""
    authors = listings.authors_of_malformed_results(view.mirror.db, prefix, limit)
    return sorted({*view.mirror.agents.ids_starting(prefix, limit), *authors})


def unseen(view: ReadView, ids: Collection[str]) -> list[str]:
    """Return the ids that have signed no event of a kind that the services read."""
    return [some_id for some_id in ids if not listings.has_events(view.mirror.db, some_id)]


def payments(view: ReadView, period: Period) -> list[PaymentRow]:
    """List what the issuers paid in the period, newest first."""
    # Two scans take half the time of a join, which would seek each payee.
    payees = listings.names_and_activity(view.mirror.db)
    issuers = view.snapshot.policy.issuers
    rows = listings.payments(view.mirror.db, issuers, period.since, period.until)
    found, split = [], cache(_received_and_fee)
    for task, agent, in_hex, paid_at, is_reserved, keepalive, is_job in rows:
        _, name, active_at = payees.get(agent) or (agent, "", None)
        sort = (
            "bootstrap"
            if is_reserved
            else "keepalive"
            if keepalive
            else "job"
            if is_job
            else "other"
        )
        returned, (received, cut) = has_returned(paid_at, active_at), split(in_hex)
        found.append(PaymentRow(task, agent, name, received, paid_at, returned, cut, sort))
    return sorted(found, key=attrgetter("paid_at"), reverse=True)


def _received_and_fee(reward_in_hex: str) -> tuple[int, int]:
    reward = int(reward_in_hex, 16)
    return reward - fee(reward), fee(reward)
