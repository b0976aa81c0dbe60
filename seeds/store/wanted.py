"""Events to ask the relay for by id: those that we lack, or hold only in part."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

from seeds.store.database import Database, placeholders


class Need(IntEnum):
    BEFORE_DECIDING = 0
    FOR_A_TASK = 1
    IN_TIME = 2
    ABSENT = 3
    """The relay has said that it has no such event."""


class Wanted:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, ids: Iterable[str], need: Need, task: str | None = None) -> None:
        rows = [(event_id, need, task) for event_id in ids]
        self._db.run_many("INSERT OR IGNORE INTO wanted VALUES (?, ?, ?)", rows)

    def first(self, least: Need) -> tuple[str, str | None] | None:
        """An event's id, and the task that waits on it."""
        sql = "SELECT id, task FROM wanted WHERE need <= ? ORDER BY need LIMIT 1"
        row = self._db.one(sql, (least,))
        return (row[0], row[1]) if row else None

    def close(self, event_id: str, found: bool) -> None:
        if found:
            self._db.run("DELETE FROM wanted WHERE id = ?", (event_id,))
        else:
            self._db.run("UPDATE wanted SET need = ? WHERE id = ?", (Need.ABSENT, event_id))

    def absent(self, ids: Sequence[str]) -> set[str]:
        sql = f"SELECT id FROM wanted WHERE +need = ? AND id IN ({placeholders(ids)})"
        return {event_id for (event_id,) in self._db.run(sql, (Need.ABSENT, *ids))}
