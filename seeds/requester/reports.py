"""Read from the mirror what the operator is told of agents, newcomers and payments.

The lists go next to `cli/agents.py`, and the counts of `NewcomerQueries` to the dashboards.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from seeds.core.domain.decisions import Stage
from seeds.core.domain.ledger import fee
from seeds.core.domain.reasons import AgentReason
from seeds.core.store.database import Database, placeholders
from seeds.core.store.ledger import issued_by
from seeds.core.store.mirror import Period, ReadView
from seeds.core.store.work_items import ItemType
from seeds.market.queries import PAYMENT_TYPE
from seeds.market.report import bounded
from seeds.protocol.bodies import Role
from seeds.requester.line import Line
from seeds.requester.rules.onboarding import has_returned, is_ignored

# SQLite folds the case of ASCII alone, so this also yields every name with another character.
_AGENTS = f"""SELECT id, name, reason, lane, CAST(first_seen AS INTEGER), bits, in_crowd,
        (SELECT CAST(max(first_seen, coalesce(max(created_at), 0)) AS INTEGER)
         FROM events WHERE author = agents.id)
    FROM agents CROSS JOIN cases ON subject = id AND topic = {ItemType.AGENT:d}
    WHERE first_seen >= ?1 AND first_seen < ?2
    AND (?3 = '' OR instr(lower(name), ?3) OR length(name) != length(CAST(name AS BLOB)))
    ORDER BY first_seen DESC"""
_DONE = "SELECT agent, count(*) FROM jobs WHERE state = 'done' GROUP BY agent"
_FAILED = """SELECT agent, count(DISTINCT job) FROM offers NOT INDEXED
    WHERE state IN ('wrong', 'rejected') GROUP BY agent"""
_FEW = 500


class AgentRow(NamedTuple):
    id: str
    name: str
    reason: str
    first_seen: int
    pow_bits: int
    in_crowd: bool
    approved: bool
    ignored: bool
    """Says whether the operator ignores the agent, even if its reason is `paid`."""
    jobs_done: int
    """Counts the jobs whose answer the operator accepted, or the check knew to be right."""
    jobs_failed: int
    """Counts the jobs whose answer the check failed, or the operator rejected."""
    earned: int
    """Adds up all the credit that the agent has received, after fees."""
    last_seen: int
    """Gives the date of the agent's latest event, among the kinds that the services read."""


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
    view: ReadView, period: Period, reason: str | None, name: str | None, *, crowd: bool = False
) -> list[AgentRow]:
    """List agents, newest first. `name` matches any part of a name, in any letter case.

    Only those first seen in `period` are listed. `reason` keeps those in that state, and `crowd`
    keeps those that signed up in a rush and that the operator has not approved.
    """
    db, snapshot, part = view.mirror.db, view.snapshot, (name or "").casefold()
    waits = Line(view.mirror, snapshot, view.now).waits()
    rows = db.run(_AGENTS, (period.since, period.until, part.encode("ascii", "replace").decode()))
    done, failed, earned = dict(db.run(_DONE)), dict(db.run(_FAILED)), _earned(db, rows)
    found = []
    for agent, called, stands, lane, first, bits, in_crowd, last in rows:
        stands, approved = str(waits.get(lane, stands)), agent in snapshot.orders.approved
        in_crowd = bool(in_crowd) and not approved
        if reason in (None, stands) and part in called.casefold() and (in_crowd or not crowd):
            ignored = is_ignored(agent, snapshot)
            standing = agent, called, stands, first, bits, in_crowd, approved, ignored
            record = done.get(agent, 0), failed.get(agent, 0), earned.get(agent, 0), last
            found.append(AgentRow._make(standing + record))
    return found


def _earned(db: Database, agent_rows: Sequence[tuple[str, ...]]) -> dict[str, int]:
    """Return the credit that each agent has received after fees, by agent id.

    A few agents are looked up one by one. For more, a scan of all payments is quicker.
    """
    few = [row[0] for row in agent_rows] if len(agent_rows) <= _FEW else []
    which = f"WHERE payee IN ({placeholders(few)})" if few else "NOT INDEXED WHERE paid_at NOT NULL"
    earned: dict[str, int] = {}
    for payee, reward in db.scan(f"SELECT payee, amount FROM tasks {which}", few):
        received = _received_and_fee(reward)[0]
        earned[payee] = bounded(earned[payee] + received) if payee in earned else received
    return earned


def named(view: ReadView, name: str) -> list[AgentRow]:
    """List the agents that have exactly this name, in any letter case."""
    rows = agents(view, Period(), None, name)
    return [row for row in rows if row.name.strip().casefold() == name.casefold()]


def agent_ids_starting(view: ReadView, prefix: str, limit: int) -> list[str]:
    """List the agent ids with this prefix, even of keys that only sent a malformed result."""
    sql = "SELECT DISTINCT author FROM events WHERE author >= ? AND author < ? AND role = ? LIMIT ?"
    authors = view.mirror.db.column(sql, (prefix, prefix + "g", Role.STRAY_RESULT, limit))
    return sorted({*view.mirror.agents.ids_starting(prefix, limit), *authors})


def unseen(view: ReadView, ids: Collection[str]) -> list[str]:
    """Return those of the agent ids `ids` that have signed no event in the mirror.

    The mirror has only the kinds of event that the services read.
    """
    sql = "SELECT 1 FROM events WHERE author = ? LIMIT 1"
    return [some_id for some_id in ids if not view.mirror.db.one(sql, (some_id,))]


def payments(view: ReadView, period: Period) -> list[PaymentRow]:
    """List what the issuers paid in the period, newest first."""
    db, issuers = view.mirror.db, sorted(view.snapshot.policy.issuers)
    sql = f"""SELECT task_id, payee, amount, paid_at, {PAYMENT_TYPE} FROM tasks NOT INDEXED
              WHERE {issued_by(issuers)} AND paid_at >= ? AND paid_at < ?"""
    # Two scans take half the time of a join, which would seek each payee.
    payees = {row[0]: row for row in db.run("SELECT id, name, active_at FROM agents")}
    found = []
    for task, agent, reward, paid_at, sort in db.run(sql, (*issuers, period.since, period.until)):
        _, name, active_at = payees.get(agent) or (agent, "", None)
        returned, (received, cut) = has_returned(paid_at, active_at), _received_and_fee(reward)
        found.append(PaymentRow(task, agent, name, received, paid_at, returned, cut, sort))
    return sorted(found, key=attrgetter("paid_at"), reverse=True)


@lru_cache  # Most rewards are the same.
def _received_and_fee(reward_in_hex: str) -> tuple[int, int]:
    reward = int(reward_in_hex, 16)
    return reward - fee(reward), fee(reward)


class NewcomerQueries:
    """Counts the newcomers' arrivals, payments and returns."""

    def __init__(self, db: Database, issuers: Collection[str]) -> None:
        self._db = db
        self._issuers = sorted(issuers)
        self._is_ours = issued_by(self._issuers)

    def arrivals(self, since: float) -> list[tuple[int, str, int | None, int]]:
        """Count the agents that arrived since `since`, in rows of stage, reason, lane and count.

        An agent arrives when it becomes eligible. Until it does, the time it was first seen counts.
        """
        sql = f"""SELECT stage, reason, lane, count(*) FROM agents
                  CROSS JOIN cases ON subject = id AND topic = {ItemType.AGENT:d}
                  WHERE coalesce(signed_up_at, first_seen) >= ? AND stage NOT NULL
                  GROUP BY stage, reason, lane"""
        return self._db.run(sql, (since,))

    def returned(self, since: float) -> int:
        """Count the paid newcomers that came back, and that have been active since `since`.

        A newcomer has come back if it was active a day or more after it was paid.
        """
        sql = f"SELECT count(*) FROM agents WHERE stage = {Stage.RETURNED:d} AND active_at >= ?"
        return int(self._db.one(sql, (since,))[0])

    def payments(self, since: float) -> list[tuple[int, float | None]]:
        """Return a pair of times for each newcomer paid since `since`: its payment and its sign-up.

        The second is None if we do not know when the newcomer became eligible.
        """
        sql = f"""SELECT min(paid_at), (SELECT signed_up_at FROM agents WHERE id = payee)
                  FROM tasks NOT INDEXED
                  WHERE paid_at >= ? AND payee = reserved_for AND {self._is_ours} GROUP BY payee"""
        return self._db.run(sql, (since, *self._issuers))

    def last_payment(self) -> int | None:
        """Return when one of our keys last paid anyone, or None if none has."""
        sql = f"SELECT max(paid_at) FROM tasks NOT INDEXED WHERE {self._is_ours}"
        paid_at: int | None = self._db.one(sql, self._issuers)[0]
        return paid_at

    def unjudged(self) -> dict[str, float]:
        """Return, for each newcomer that awaits a verdict, when its latest task was answered."""
        sql = f"""SELECT reserved_for, max((
                      SELECT seen_at FROM events INDEXED BY events_by_subject
                      WHERE subject = task_id AND role = {Role.RESULT:d} AND hidden = 0
                      ORDER BY created_at, id LIMIT 1
                  )) AS answered_at
                  FROM cases CROSS JOIN tasks INDEXED BY tasks_by_newcomer
                  ON reserved_for = cases.subject
                  WHERE {self._is_ours} AND topic = {ItemType.AGENT:d} AND reason = ?
                  GROUP BY reserved_for HAVING answered_at NOT NULL"""
        return dict(self._db.run(sql, (*self._issuers, AgentReason.AWAITING_VERDICT)))
