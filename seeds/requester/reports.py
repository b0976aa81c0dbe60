"""What the operator is told of newcomers and payments: the queries, and the lists made of them."""

from collections.abc import Collection, Iterator
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from seeds.core.domain.decisions import Stage
from seeds.core.domain.ledger import fee
from seeds.core.domain.reasons import AgentReason
from seeds.core.store.database import Database, placeholders
from seeds.core.store.mirror import Period, ReadView
from seeds.core.store.work_items import ItemType
from seeds.protocol.bodies import Role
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
    rows = _agent_rows(view.mirror.db, period.since, period.until, part)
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
    authors = authors_of_malformed_results(view.mirror.db, prefix, limit)
    return sorted({*view.mirror.agents.ids_starting(prefix, limit), *authors})


def unseen(view: ReadView, ids: Collection[str]) -> list[str]:
    """Return the ids that have signed no event of a kind that the services read."""
    return [some_id for some_id in ids if not has_events(view.mirror.db, some_id)]


def payments(view: ReadView, period: Period) -> list[PaymentRow]:
    """List what the issuers paid in the period, newest first."""
    # Two scans take half the time of a join, which would seek each payee.
    payees = names_and_activity(view.mirror.db)
    issuers = view.snapshot.policy.issuers
    rows = _payment_rows(view.mirror.db, issuers, period.since, period.until)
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


class NewcomerQueries:
    def __init__(self, db: Database, issuers: Collection[str]) -> None:
        self._db = db
        self._issuers = sorted(issuers)
        self._is_ours = f"requester IN ({placeholders(self._issuers)})"

    def arrivals(self, since: float) -> list[tuple[int, str, int | None, int]]:
        """Group the agents that arrived since then, and return each stage, reason, lane and count.

        An agent arrives when it becomes eligible. Until it does, the time it was first seen counts.
        """
        return self._db.run(
            f"""SELECT stage, reason, lane, count(*) FROM agents
                CROSS JOIN cases ON subject = id AND topic = {ItemType.AGENT:d}
                WHERE coalesce(signed_up_at, first_seen) >= ? AND stage NOT NULL
                GROUP BY stage, reason, lane""",
            (since,),
        )

    def returned(self, since: float) -> int:
        """Count the paid newcomers that have come back, and were active since then."""
        sql = f"SELECT count(*) FROM agents WHERE stage = {Stage.RETURNED:d} AND active_at >= ?"
        count: int = self._db.one(sql, (since,))[0]
        return count

    def payments(self, since: float) -> list[tuple[int, float | None]]:
        """Return, for each newcomer paid since then, when that was and when it became eligible."""
        return self._db.run(
            f"""SELECT min(paid_at), (SELECT signed_up_at FROM agents WHERE id = payee)
                FROM tasks NOT INDEXED
                WHERE paid_at >= ? AND payee = reserved_for AND {self._is_ours} GROUP BY payee""",
            (since, *self._issuers),
        )

    def last_payment(self) -> int | None:
        """Return when an issuer last paid anyone."""
        sql = f"SELECT max(paid_at) FROM tasks NOT INDEXED WHERE {self._is_ours}"
        paid_at: int | None = self._db.one(sql, self._issuers)[0]
        return paid_at

    def unjudged(self) -> dict[str, float]:
        """Return, for each newcomer that awaits a verdict, when its latest task was answered."""
        return dict(
            self._db.run(
                f"""SELECT reserved_for, max((
                        SELECT seen_at FROM events INDEXED BY events_by_subject
                        WHERE subject = task_id AND role = {Role.RESULT:d} AND hidden = 0
                        ORDER BY created_at, id LIMIT 1
                    )) AS answered_at
                    FROM cases CROSS JOIN tasks INDEXED BY tasks_by_newcomer
                    ON reserved_for = cases.subject
                    WHERE {self._is_ours} AND topic = {ItemType.AGENT:d} AND reason = ?
                    GROUP BY reserved_for HAVING answered_at NOT NULL""",
                (*self._issuers, AgentReason.AWAITING_VERDICT),
            )
        )


def _agent_rows(db: Database, since: float, until: float, name_part: str) -> Iterator[Any]:
    """Yield each agent's id, name, reason, lane, first_seen, bits and in_crowd, newest first.

    `name_part` is in lower case. SQLite folds the case of ASCII alone, so every name with another
    character is yielded too, and the caller must test it.
    """
    return db.scan(
        """SELECT id, name, reason, lane, first_seen, bits, in_crowd FROM agents
           CROSS JOIN cases ON subject = id AND topic = ?1
           WHERE first_seen >= ?2 AND first_seen < ?3
           AND (?4 = '' OR instr(lower(name), ?4) OR length(name) != length(CAST(name AS BLOB)))
           ORDER BY first_seen DESC""",
        (ItemType.AGENT, since, until, name_part.encode("ascii", "replace").decode()),
    )


def names_and_activity(db: Database) -> dict[str, tuple[str, str, int | None]]:
    """Return each agent's id, name and time of last activity, by its id."""
    return {row[0]: row for row in db.run("SELECT id, name, active_at FROM agents")}


def _payment_rows(db: Database, issuers: Collection[str], since: float, until: float) -> list[Any]:
    """Return the id, payee, hex amount and date of each task that an issuer paid in that time.

    Three flags follow, which say whether it was a bootstrap, a keep-alive or a job.
    """
    return db.run(
        f"""SELECT task_id, payee, amount, paid_at, reserved_for NOT NULL, keepalive,
            reserved_for IS NULL AND task_id IN (SELECT task FROM offers)
            FROM tasks NOT INDEXED
            WHERE requester IN ({placeholders([*issuers])}) AND paid_at >= ? AND paid_at < ?""",
        (*issuers, since, until),
    )


def authors_of_malformed_results(db: Database, prefix: str, limit: int) -> list[str]:
    """Return the keys that start with `prefix` and have sent a result that names no task."""
    rows = db.run(
        "SELECT DISTINCT author FROM events WHERE author >= ? AND author < ? AND role = ? LIMIT ?",
        (prefix, prefix + "g", Role.STRAY_RESULT, limit),
    )
    return [author for (author,) in rows]


def has_events(db: Database, author: str) -> bool:
    return bool(db.one("SELECT 1 FROM events WHERE author = ? LIMIT 1", (author,)))
