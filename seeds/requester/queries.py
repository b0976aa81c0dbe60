"""Counts how newcomers have fared since some moment, for the dashboards."""

from collections.abc import Collection, Iterator
from typing import Any

from seeds.core.domain.outcomes import Stage
from seeds.core.domain.reasons import AgentReason
from seeds.core.store.database import Database, placeholders
from seeds.core.store.work_items import ItemType
from seeds.protocol.bodies import Role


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


def agents(db: Database, since: float, until: float, name_part: str) -> Iterator[Any]:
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


def payments(db: Database, issuers: Collection[str], since: float, until: float) -> list[Any]:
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
