"""Lists over the state: who the agents are, and what the issuers have paid."""

from collections.abc import Collection
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from attrs import frozen

from seeds.domain.ledger import fee
from seeds.protocol.bodies import Role
from seeds.reports.read_view import ReadView
from seeds.requester.line import Line
from seeds.requester.rules.onboarding import has_returned
from seeds.store.database import placeholders
from seeds.store.work_items import ItemType


class AgentRow(NamedTuple):
    id: str
    name: str
    reason: str
    first_seen: int
    pow_bits: int
    in_crowd: bool
    approved: bool
    ignored: bool
    """Also of one whose reason is `paid`."""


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
    """It leaves out its end, so that two which meet count nothing twice."""

    since: float = float("-inf")
    until: float = float("inf")


def agents(
    view: ReadView,
    period: Period,
    reason: str | None = None,
    name: str | None = None,
    *,
    crowd: bool = False,
) -> list[AgentRow]:
    """Newest first. `name` is any part of one, in any letter case."""
    waits = Line(view.mirror, view.snapshot, view.now).waits()
    held_up = {int(lane): wait.reason.value for lane, wait in waits.items()}
    part, approvals = name.casefold() if name else "", view.snapshot.orders.approved
    # SQLite folds the case of ASCII alone, so it leaves every other name for us to look at.
    rows = view.mirror.db.scan(
        """SELECT id, name, reason, lane, first_seen, bits, in_crowd FROM agents
           CROSS JOIN cases ON subject = id AND topic = ?1
           WHERE first_seen >= ?2 AND first_seen < ?3
           AND (?4 = '' OR instr(lower(name), ?4) OR length(name) != length(CAST(name AS BLOB)))
           ORDER BY first_seen DESC""",
        (ItemType.AGENT, period.since, period.until, part.encode("ascii", "replace").decode()),
    )
    ignored = {*view.snapshot.orders.ignored, *view.snapshot.policy.ignore}
    found = []
    for agent, called, stands, lane, first_seen, bits, in_crowd in rows:
        stands, approved = held_up.get(lane, stands), agent in approvals
        in_crowd = bool(in_crowd) and not approved
        if reason in (None, stands) and part in called.casefold() and (in_crowd or not crowd):
            marks = in_crowd, approved, agent in ignored
            found.append(AgentRow(agent, called, stands, int(first_seen), bits, *marks))
    return found


def named(view: ReadView, name: str) -> list[AgentRow]:
    """Those with just that name, in any letter case."""
    wanted = name.casefold()
    rows = agents(view, Period(), name=name)
    return [row for row in rows if row.name.strip().casefold() == wanted]


def agent_ids_starting(view: ReadView, prefix: str, limit: int) -> list[str]:
    """Also of a key that has only sent a result with no task."""
    strays = view.mirror.db.run(
        "SELECT DISTINCT author FROM events WHERE author >= ? AND author < ? AND role = ? LIMIT ?",
        (prefix, prefix + "g", Role.STRAY_RESULT, limit),
    )
    return sorted({*view.mirror.agents.ids_starting(prefix, limit), *(key for (key,) in strays)})


def unseen(view: ReadView, ids: Collection[str]) -> list[str]:
    """Those that have signed nothing which the services read."""
    sql = "SELECT 1 FROM events WHERE author = ? LIMIT 1"
    return [some_id for some_id in ids if not view.mirror.db.one(sql, (some_id,))]


def payments(view: ReadView, period: Period) -> list[PaymentRow]:
    """Newest first."""
    issuers, db = sorted(view.snapshot.policy.issuers), view.mirror.db
    # Two scans take half the time of a join, which would seek each payee.
    payees = {row[0]: row for row in db.run("SELECT id, name, active_at FROM agents")}
    rows = db.run(
        f"""SELECT task_id, payee, amount, paid_at, reserved_for NOT NULL, keepalive
            FROM tasks NOT INDEXED
            WHERE requester IN ({placeholders(issuers)}) AND paid_at >= ? AND paid_at < ?""",
        (*issuers, period.since, period.until),
    )
    found, split = [], cache(_received_and_fee)
    for task, agent, in_hex, paid_at, is_reserved, keepalive in rows:
        _, name, active_at = payees.get(agent) or (agent, "", None)
        sort = "bootstrap" if is_reserved else "keepalive" if keepalive else "other"
        returned, (received, cut) = has_returned(paid_at, active_at), split(in_hex)
        found.append(PaymentRow(task, agent, name, received, paid_at, returned, cut, sort))
    return sorted(found, key=attrgetter("paid_at"), reverse=True)


def _received_and_fee(reward_in_hex: str) -> tuple[int, int]:
    reward = int(reward_in_hex, 16)
    return reward - fee(reward), fee(reward)
