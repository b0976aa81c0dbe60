"""Counts how newcomers have fared since some moment, for the dashboards."""

from collections.abc import Collection

from seeds.domain.outcomes import Stage
from seeds.domain.reasons import AgentReason
from seeds.protocol.bodies import Role
from seeds.store.database import Database, placeholders
from seeds.store.work_items import ItemType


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

    def spent(self, since: float) -> int:
        """Add up what the issuers have paid since then, fees included."""
        rows = self._db.run(
            f"""SELECT amount, count(*) FROM tasks NOT INDEXED
                WHERE paid_at >= ? AND {self._is_ours} GROUP BY amount""",
            (since, *self._issuers),
        )
        return sum(int(amount, 16) * count for amount, count in rows)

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
