"""What the checks found, and the tasks whose results await one."""

import json

from attrs import asdict

from seeds.capabilities import Assessment
from seeds.store.database import Database


class Checks:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, result_id: str) -> Assessment | None:
        row = self._db.one("SELECT assessment FROM checks WHERE result = ?", (result_id,))
        return Assessment(**json.loads(row[0])) if row else None

    def save(self, result_id: str, assessment: Assessment) -> None:
        sql = "INSERT OR REPLACE INTO checks VALUES (?, ?)"
        self._db.run(sql, (result_id, json.dumps(asdict(assessment))))

    def forget(self) -> None:
        self._db.run("DELETE FROM checks")

    def request(self, task_id: str, capability: str, rank: int) -> None:
        self._db.run(
            "INSERT OR IGNORE INTO unchecked VALUES (?, ?, ?)", (task_id, capability, rank)
        )

    def first_requested(self, capability: str) -> str | None:
        sql = "SELECT task FROM unchecked WHERE capability = ? ORDER BY rank, rowid LIMIT 1"
        row = self._db.one(sql, (capability,))
        return row[0] if row else None

    def withdraw(self, task_id: str) -> None:
        self._db.run("DELETE FROM unchecked WHERE task = ?", (task_id,))
