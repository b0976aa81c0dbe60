"""Lists the events to look up by id, because we lack them or have kept only a part."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

from seeds.store.database import Database, placeholders


class Need(IntEnum):
    BEFORE_DECIDING = 0
    FOR_A_TASK = 1
    IN_TIME = 2
    ABSENT = 3
    """Records that the relay has no such event."""


class Wanted:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, ids: Iterable[str], need: Need, task: str = "") -> None:
        rows = [(event_id, need, task) for event_id in ids]
        self._db.run_many("INSERT OR IGNORE INTO wanted VALUES (?, ?, ?)", rows)

    def first(self, least: Need) -> str | None:
        row = self._db.one("SELECT id FROM wanted WHERE need <= ? ORDER BY need LIMIT 1", (least,))
        return row[0] if row else None

    def close(self, event_id: str, found: bool) -> list[str]:
        """Take the event off the list, and return the tasks that waited on it."""
        rows = self._db.run("SELECT task FROM wanted WHERE id = ? AND task != ''", (event_id,))
        self._db.run("DELETE FROM wanted WHERE id = ?", (event_id,))
        if not found:
            self.add([event_id], Need.ABSENT)
        return [task for (task,) in rows]

    def absent(self, ids: Sequence[str]) -> set[str]:
        sql = f"SELECT id FROM wanted WHERE +need = ? AND id IN ({placeholders(ids)})"
        return {event_id for (event_id,) in self._db.run(sql, (Need.ABSENT, *ids))}
