"""Lists over the state: who the agents are, and what the issuers have paid."""

from collections.abc import Iterator
from typing import NamedTuple

from attrs import frozen

from seeds.economy.ledger import fee
from seeds.economy.onboarding import has_returned
from seeds.queries.line import Line
from seeds.queries.viewpoint import Viewpoint
from seeds.store.cases import Topic
from seeds.store.database import placeholders


class AgentRow(NamedTuple):
    id: str
    name: str
    reason: str
    first_seen: int
    pow_bits: int
    in_crowd: bool


class PaymentRow(NamedTuple):
    task_id: str
    agent_id: str
    name: str
    amount: int
    """What the agent received."""
    paid_at: int
    returned: bool
    fee: int
    type: str


@frozen
class Period:
    since: float = float("-inf")
    until: float = float("inf")


def agents(
    view: Viewpoint, period: Period, reason: str | None = None, name: str | None = None
) -> Iterator[AgentRow]:
    """Newest first. `name` is any part of one, in any letter case."""
    waits = Line(view.mirror, view.snapshot, view.now).waits()
    held_up = {int(lane): wait.reason.value for lane, wait in waits.items()}
    part = name.casefold() if name else ""
    rows = view.mirror.db.scan(
        """SELECT id, name, reason, lane, first_seen, bits, in_crowd FROM agents
           JOIN cases ON subject = id AND topic = ? WHERE first_seen >= ? AND first_seen <= ?
           ORDER BY first_seen DESC""",
        (Topic.AGENT, period.since, period.until),
    )
    for agent, its_name, stands, lane, first_seen, bits, in_crowd in rows:
        stands = held_up.get(lane, stands)
        if reason in (None, stands) and part in its_name.casefold():
            yield AgentRow(agent, its_name, stands, int(first_seen), bits, bool(in_crowd))


def named(view: Viewpoint, name: str) -> list[AgentRow]:
    """Those with just that name, in any letter case."""
    wanted = name.casefold()
    return [row for row in agents(view, Period(), name=name) if row.name.casefold() == wanted]


def payments(view: Viewpoint, period: Period) -> Iterator[PaymentRow]:
    """Newest first."""
    issuers = sorted(view.snapshot.policy.issuers)
    rows = view.mirror.db.scan(
        f"""SELECT events.id, payee, name, amount, paid_at, active_at, reserved_for, keepalive
            FROM tasks NOT INDEXED JOIN events USING (seq) LEFT JOIN agents ON agents.id = payee
            WHERE requester IN ({placeholders(issuers)}) AND paid_at >= ? AND paid_at <= ?
            ORDER BY paid_at DESC""",
        (*issuers, period.since, period.until),
    )
    for task, agent, name, in_hex, paid_at, active_at, newcomer, keepalive in rows:
        reward = int(in_hex, 16)
        sort = "bootstrap" if newcomer else "keepalive" if keepalive else "other"
        returned, cut = has_returned(paid_at, active_at), fee(reward)
        yield PaymentRow(task, agent, name or "", reward - cut, paid_at, returned, cut, sort)
