"""Holds the queries behind the lists of agents and payments."""

from collections.abc import Collection, Iterator
from typing import Any

from seeds.protocol.bodies import Role
from seeds.store.database import Database, placeholders
from seeds.store.work_items import ItemType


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
